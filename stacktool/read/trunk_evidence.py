"""Finds the trunk that local commits were cut from: the clone suggests, and the forge confirms.

A branch that was cut from the usual trunk has no candidates, and costs no request.
"""

from collections.abc import Callable, Collection, Sequence
from shlex import quote
from typing import Literal

from stacktool.errors import Refused
from stacktool.forge.protocol import Query
from stacktool.git import heads
from stacktool.read.trunk import ambiguous_trunk_error, former_defaults
from stacktool.read.trunk_candidates import RemoteBranches
from stacktool.stack.commits import short
from stacktool.stack.locating import pull_from
from stacktool.stack.model import Stack
from stacktool.stack.pulls import View
from stacktool.stack.rewrites import Position
from stacktool.stack.trunk_evidence import (
    Candidate,
    Rival,
    TrunkEvidence,
    is_named_like_a_trunk,
    weigh,
)
from stacktool.values import replace
from stacktool.workspace.context import Context


def read_trunk_evidence(context: Context, top: str) -> TrunkEvidence:
    """Return what the commits up to `top`, and the local branch that has them, say about trunk."""
    repo, remote = context.repo, RemoteBranches(context.repo, context.memory)
    if not remote.others:
        return TrunkEvidence()
    here = heads.place(repo)
    if top != here.commit and not repo.history.is_ancestor(top, here.commit):
        here = Position(next(iter(repo.branches(containing=[top])), None), top)
    return read_trunk_evidence_for_each(context, remote, [Position(here.branch, top)])[0]


def read_trunk_evidence_for_each(
    context: Context, remote: RemoteBranches, stacks: Sequence[Position]
) -> list[TrunkEvidence]:
    """Return what each of these local branches says about its trunk, with two requests for all."""
    found = remote.candidates(stacks)
    names = frozenset(one.name for candidates in found for one in candidates)
    if not names:
        return [TrunkEvidence() for _ in stacks]
    view, trunks = trunks_among(context, names)
    usual = context.settings.trunk or view.project.default_branch
    retired = former_defaults(context) - {view.project.default_branch}

    def checked(one: Candidate) -> Candidate:
        """Return the candidate with the forge's word on it: a trunk, or a pull request's head."""
        pull = pull_from(one.name, view.pulls)
        state: Literal["open", "ended"] | None = (
            None if not pull else "open" if pull.is_open else "ended"
        )
        return replace(one, is_trunk=one.name in trunks, pull=state)

    def counts(one: Candidate) -> bool:
        """Return whether a candidate still exists, and is more than a former default branch.

        A clone tracks the default branch of its day without anyone having chosen that.
        """
        is_present = one.name in view.branches and one.name != usual
        return is_present and (bool(one.held) or one.name not in retired)

    is_configured = bool(context.settings.trunk)
    return [weigh(map(checked, filter(counts, c)), is_configured=is_configured) for c in found]


def trunks_among(context: Context, names: Collection[str]) -> tuple[View, set[str]]:
    """Return a view with the pull requests from the branches `names`, and those that are trunks."""
    asked = frozenset(names)
    view = context.forge.read(Query(branches=asked, heads=asked, open_heads=asked))
    present = asked & view.branches.keys()
    trunks = {name for name in present if is_named_like_a_trunk(name)}
    for name, use in (
        context.forge.branch_uses(present - trunks).items() if present - trunks else ()
    ):
        pull = pull_from(name, view.pulls)
        # Branches that are stacked by hand are targeted too, but have pull requests of their own.
        has_outlived = pull and not pull.is_open and pull.head_sha != view.branches[name]
        is_targeted = use.has_taken_merges or bool(use.pulls_into)
        if use.is_default or use.is_protected or (is_targeted and (not pull or has_outlived)):
            trunks.add(name)
    return view, trunks


def with_trunk_evidence(
    context: Context,
    stack: Stack,
    evidence: TrunkEvidence,
    base: str | None,
    read_on: Callable[[str], Stack] | None = None,
) -> Stack:
    """Return `stack` with the local evidence on its trunk, less what its pull requests settle.

    A commit that was cherry-picked from another trunk still names its pull request there. If that
    has ended, `read_on` reads the stack again on the trunk that the commits stand on. `base` is the
    trunk that the command was given.
    """
    live = [change.remote for change in stack.local if change.remote and change.remote.pull.is_open]
    expected = evidence.trunk or context.settings.trunk or stack.view.project.default_branch
    rival = evidence.rival
    if base or live or (rival and rival.name == stack.trunk):
        rival = None
    if not base and expected != stack.trunk and _stands_on(context, stack, expected):
        if live:
            rival = Rival(
                expected, f"your commits are based on {expected}", against=live[-1].number
            )
        elif read_on:
            stack = read_on(expected)
    return replace(
        stack,
        trunk_evidence=replace(evidence, rival=rival, itself=None if live else evidence.itself),
    )


def _stands_on(context: Context, stack: Stack, branch: str) -> bool:
    """Return whether the stack has commits of `branch` that trunk and its pull requests lack."""
    history, tip = (
        context.repo.history,
        context.repo.resolve(context.transport.tracking_ref(branch)),
    )
    if not (tip and stack.tip):
        return False
    submitted = (c.remote.head for c in stack.local if c.remote and c.link.source)
    own = history.between([stack.trunk_tip, *submitted], [stack.tip])
    return not set(history.between([tip], [stack.tip])).issuperset(own)


def check_trunk_is_clear(context: Context, stack: Stack, command: str) -> None:
    """Refuse if the stack could have either of two trunks, and offer `command` for each."""
    if stack.ambiguous_trunk and not stack.ambiguous_trunk.lower.is_open:
        raise ambiguous_trunk_error(stack.ambiguous_trunk, command, stack.trunk)
    if not (rival := stack.trunk_evidence.rival):
        return
    if rival.against:
        raise _headed_elsewhere_error(context, stack, rival, rival.against)
    raise Refused(
        f"this stack's trunk is in doubt: it could be {rival.name} or {stack.trunk}",
        details=[
            f"{rival.why}. If it is the trunk, run `{command} --base {quote(rival.name)}`.",
            f"If {stack.trunk} is, run `{command} --base {quote(stack.trunk)}`.",
        ],
        hint="Nothing was changed. Run one of these.",
        command=f"{command} --base BRANCH",
    )


def _headed_elsewhere_error(context: Context, stack: Stack, rival: Rival, number: int) -> Refused:
    """Return the refusal for commits on `rival`, whose pull request targets another trunk."""
    unlink = f"stacktool unlink {short(stack.change(number).commit.sha)}"
    onto, start = (quote(f"{context.transport.name}/{name}") for name in (stack.trunk, rival.name))
    return Refused(
        f"#{number} is headed for {stack.trunk}, but {rival.why}",
        details=[
            f"If this is a copy for {rival.name}, `{unlink}` gives it a pull request of its own.",
            f"If it is meant for {stack.trunk}, run `git rebase --onto {onto} {start}`.",
        ],
        hint="Nothing was changed. Run one of these.",
        command=unlink,
    )
