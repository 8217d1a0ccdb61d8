"""The local half of a stack: the commits from trunk up to a top, each beside its pull request.

Only the forge knows the stack's trunk, and only trunk tells which commits are the stack. The
clone's own guess breaks that circle, so that one request is enough whenever the guess was right.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from stacktool.errors import Refused
from stacktool.read.offline import numbers_in, read_commits
from stacktool.read.pairing import with_commits
from stacktool.read.remote import read_linked_stack, read_linked_stacks
from stacktool.read.trunk import guess_tip
from stacktool.read.trunk_evidence import (
    read_trunk_evidence,
    read_trunk_evidence_for_each,
    with_trunk_evidence,
)
from stacktool.stack.model import MAX_CHANGES, Stack
from stacktool.stack.rewrites import Position
from stacktool.workspace.context import Context


def read_local_stack(
    context: Context,
    top: str,
    *,
    also: Sequence[int] = (),
    trunk: str | None = None,
    verdicts: bool = False,
) -> Stack:
    """Both halves. `trunk` counts only where the pull requests do not say."""

    def read_on(presumed: str | None) -> Stack:
        guess = guess_tip(context, trunk or presumed) or f"{top}^@"
        guessed = read_commits(context.repo, top, [guess], context.forge.pull_number)
        asked = numbers_in(guessed.local)
        while True:
            stack = read_linked_stack(
                context, asked, also=also, trunk=trunk, presumed=presumed, verdicts=verdicts
            )
            if context.repo.is_shallow:
                context.transport.graph([top], stack.trunk_tip)
            stack = with_commits(context, stack, top)
            if set(asked).issuperset(numbers_in(stack.local)):
                return stack
            asked = list(dict.fromkeys([*numbers_in(stack.local), *asked]))

    evidence = read_trunk_evidence(context, top)
    stack = with_trunk_evidence(context, read_on(evidence.trunk), evidence, trunk, read_on)
    if stack.cut_off and not stack.trunk_evidence.rival:
        raise Refused(
            f"the stack has {MAX_CHANGES + stack.cut_off} commits on top of "
            f"{context.transport.name}/{stack.trunk}, and the limit is {MAX_CHANGES}",
            hint="If that is the wrong trunk, run `git config stacktool.trunk BRANCH`.",
        )
    return stack


def read_local_stacks(
    context: Context,
    branches: Mapping[str, Stack],
    *,
    trunk: str | None = None,
    heads: Iterable[str] = (),
    verdicts: bool = False,
) -> tuple[dict[str, Stack], Stack]:
    """Both halves for each of these local branches, with one query for all on one trunk.

    Also returns the usual trunk as an empty stack, whose view has the pull requests from `heads`.
    """
    places = [Position(ref, stack.tip or "") for ref, stack in branches.items()]
    evidence = dict(zip(branches, read_trunk_evidence_for_each(context, places), strict=True))

    def read_on(presumed: str | None, refs: Sequence[str]) -> tuple[dict[str, Stack], Stack]:
        groups = [numbers_in(branches[ref].local) for ref in refs]
        empty, *stacks = read_linked_stacks(
            context,
            [[], *groups],
            trunk=trunk,
            presumed=presumed,
            heads=() if presumed else heads,
            verdicts=verdicts,
        )
        pairs = zip(refs, stacks, strict=True)
        return {ref: with_commits(context, s, branches[ref].tip) for ref, s in pairs}, empty

    def read_one(ref: str, presumed: str) -> Stack:
        return read_on(presumed, [ref])[0][ref]

    found, usual = read_on(None, [ref for ref in branches if not evidence[ref].trunk])
    for name in sorted({evidence.trunk for evidence in evidence.values() if evidence.trunk}):
        found |= read_on(name, [ref for ref in branches if evidence[ref].trunk == name])[0]
    return {
        ref: with_trunk_evidence(context, found[ref], evidence[ref], trunk, partial(read_one, ref))
        for ref in branches
    }, usual
