"""Reads the stack of a local commit: the commits above trunk, beside their pull requests."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from stacktool.errors import Refused
from stacktool.forge.protocol import Query
from stacktool.read.offline import numbers_in
from stacktool.read.pairing import each_with_commits
from stacktool.read.queries import asking_for_verdicts
from stacktool.read.reader import Reader, Wanted
from stacktool.read.remote import read_linked_stacks
from stacktool.read.trunk import TrunkFinder
from stacktool.read.trunk_candidates import RemoteBranches
from stacktool.read.trunk_evidence import (
    read_trunk_evidence,
    read_trunk_evidence_for_each,
    with_trunk_evidence,
)
from stacktool.stack.limits import MAX_CHANGES
from stacktool.stack.model import Stack
from stacktool.stack.rewrites import Position
from stacktool.stack.trunk_evidence import TrunkEvidence
from stacktool.workspace.context import Context


def read_local_stack(
    context: Context,
    top: str,
    *,
    also: Sequence[int] = (),
    trunk: str | None = None,
    verdicts: bool = False,
) -> Stack:
    """Read the stack that ends at the local commit `top`, from the clone and from the forge.

    `also` names more pull requests to include. `trunk` counts only where the pull requests do not
    name one. `verdicts` also reads reviews, checks and trunk's rules. Refuses more than
    `MAX_CHANGES` commits, unless the trunk is in doubt.
    """

    def read_on(presumed: str | None) -> Stack:
        """Read the stack, taking `presumed` for its trunk unless its pull requests name another."""
        reader = Reader(context, TrunkFinder(context, trunk, presumed), Wanted(tip=top, also=also))
        return reader.read(asking_for_verdicts(verdicts))

    evidence = read_trunk_evidence(context, top)
    stack = with_trunk_evidence(context, read_on(evidence.trunk), evidence, trunk, read_on)
    if stack.cut_off and not stack.trunk_evidence.rival:
        raise Refused(
            f"the stack has {MAX_CHANGES + stack.cut_off} commits on top of "
            f"{context.transport.name}/{stack.trunk}, and the limit is {MAX_CHANGES}",
            hint="If that is the wrong trunk, run `git config stacktool.trunk BRANCH`.",
        )
    return stack


def read_stack_to_push(
    context: Context,
    top: str,
    query: Query,
    *,
    also: Sequence[int] = (),
    trunk: str | None = None,
    fetch_trunk: bool = True,
) -> Stack:
    """Read the stack that ends at the local commit `top`, as a submit will push it.

    It differs from `read_local_stack` as `Wanted.to_push` says, and in that a `trunk` which the
    open pull requests contradict is refused. `query` has what else to ask in the same request.
    """
    evidence = TrunkEvidence() if trunk else read_trunk_evidence(context, top)
    wanted = Wanted(tip=top, also=also, to_push=True, fetch_trunk=fetch_trunk)
    stack = Reader(context, TrunkFinder(context, trunk, evidence.trunk), wanted).read(query)
    return with_trunk_evidence(context, stack, evidence, trunk)


def read_local_stacks(
    context: Context,
    branches: Mapping[str, Stack],
    *,
    trunk: str | None = None,
    heads: Iterable[str] = (),
    verdicts: bool = False,
) -> tuple[dict[str, Stack], Stack]:
    """Add the forge's half to each of these local branches, with one query for all on one trunk.

    Also return an empty stack on the usual trunk, whose view has the pull requests from `heads`.
    """
    places = [Position(ref, stack.tip or "") for ref, stack in branches.items()]
    remote = RemoteBranches(context.repo, context.memory)
    evidence = dict(
        zip(branches, read_trunk_evidence_for_each(context, remote, places), strict=True)
    )

    def read_on(presumed: str | None, refs: Sequence[str]) -> tuple[dict[str, Stack], Stack]:
        """Read the branches `refs`, and an empty stack, presuming that trunk for all of them."""
        groups = [numbers_in(branches[ref].local) for ref in refs]
        empty, *stacks = read_linked_stacks(
            context,
            [[], *groups],
            trunk=trunk,
            presumed=presumed,
            heads=() if presumed else heads,
            verdicts=verdicts,
        )
        stacks = each_with_commits(context, stacks, [branches[ref].tip for ref in refs])
        return dict(zip(refs, stacks, strict=True)), empty

    def read_one(ref: str, presumed: str) -> Stack:
        """Read the branch `ref` again, on another presumed trunk."""
        return read_on(presumed, [ref])[0][ref]

    found, usual = read_on(None, [ref for ref in branches if not evidence[ref].trunk])
    for name in sorted({one.trunk for one in evidence.values() if one.trunk}):
        found |= read_on(name, [ref for ref in branches if evidence[ref].trunk == name])[0]
    return {
        ref: with_trunk_evidence(context, found[ref], evidence[ref], trunk, partial(read_one, ref))
        for ref in branches
    }, usual
