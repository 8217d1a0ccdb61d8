"""Refuses to land the server's version of a change that the user has since edited in this clone."""

from collections.abc import Collection, Sequence
from itertools import zip_longest

from stacktool.errors import Refused
from stacktool.git import heads
from stacktool.read.offline import numbers_in, read_commits
from stacktool.read.pairing import paired, with_commits
from stacktool.read.versions import read_versions
from stacktool.stack.descriptions import commit_text, pull_text
from stacktool.stack.model import Change, Stack, Submitted
from stacktool.stack.rewrites import branch_name
from stacktool.workspace.context import Context
from stacktool.workspace.pending import check_not_pending, stack_top


def check_submitted(
    context: Context, stack: Stack, changes: Sequence[Submitted], top: str, flags: str
) -> None:
    """Refuse if the local stack up to the commit `top` differs from `changes` on the forge.

    Whoever lands a local commit expects the patches, the messages and the order that it has.
    `flags` are those that the hint's `land` has to keep.
    """
    check_not_pending(context.repo)
    local = with_commits(context, stack, top).local
    if problem := _reshaped(changes, local, local_numbers(context, stack)):
        raise _unsubmitted_error(context, stack, flags, problem)
    numbers = {change.number for change in changes}
    for change in local:
        if change.link.number in numbers and (problem := _edited(context, stack, change)):
            raise _unsubmitted_error(context, stack, flags, problem, change.commit.label)


def check_no_edits(
    context: Context, stack: Stack, changes: Sequence[Submitted], flags: str = ""
) -> None:
    """Refuse if any local branch has edits of `changes` that were never submitted.

    This is for a landing by number. Versions of a change that were superseded do not count. It also
    refuses if the stack was reshaped locally, and no local version has the submitted shape.
    """
    repo, pending = context.repo, {c.number: c for c in changes if _is_comparable(c)}
    if not (pending and (head := repo.resolve("HEAD"))):
        return
    versions = read_versions(repo, context.memory, heads.place(repo))
    # At a conflict, the edit that a rewrite is carrying out is only in `HEAD`.
    tips = [(versions.current, tip) for tip in dict.fromkeys([stack_top(repo) or head, head])]
    tips += (
        (ref, other.tip)
        for ref, other in versions.stacks.items()
        if other.tip and ref != versions.current and pending.keys() & numbers_in(other.local)
    )
    visits = heads.visits_elsewhere(repo).values()
    tips += ((v.branch, v.head) for v in visits if v.branch in versions.stacks and v.left)
    # Only a clone that has submitted the stack can have reshaped it since.
    top = next((n for n in [*pending][-1:] if context.memory.seen.pull(n).source), 0)
    shapes: dict[str | None, str | None] = {}
    for ref, tip in tips:
        own = read_commits(repo, tip, [stack.trunk_tip], context.number_of(stack.view)).local
        local = [paired(context, c, pending.get(c.link.number or 0)) for c in own]
        superseded = [old.commit for old, _, _ in versions.newer(ref)]
        away = None if ref == versions.current else branch_name(ref)
        for change in (change for change in local if change.commit not in superseded):
            if problem := _edited(context, stack, change):
                raise _unsubmitted_error(
                    context, stack, flags, problem, change.commit.label, branch=away
                )
        tops = [change.commit for change in local if change.link.number == top]
        problem = _reshaped(changes, local, numbers_in(local)) if tops else None
        # Checking out the server's version, even an outdated one, is how the user asks for that.
        if tops and (tops[0] not in superseded or not (away or problem)):
            shapes[away] = problem
    # One branch that still has the server's order is enough. The others may be mere picks.
    if shapes and all(shapes.values()):
        away, problem = next(iter(shapes.items()))
        raise _unsubmitted_error(context, stack, flags, problem or "", branch=away)


def _reshaped(
    changes: Sequence[Submitted], local: Sequence[Change], kept: Collection[int]
) -> str | None:
    """Say which of `changes` the local commits have dropped or moved, if any.

    `kept` are the pull requests that the user's branch still has a commit for.
    """
    order = [c.link.number for c in local if c.remote and _is_comparable(c.remote)]
    for change, number in zip_longest(filter(_is_comparable, changes), order):
        if change and change.number != number:
            done = "moved in" if change.number in (*order, *kept) else "dropped from"
            return f"#{change.number} was {done} your stack since you submitted"
    return None


def _edited(context: Context, stack: Stack, change: Change) -> str | None:
    """Say that the local commit has a patch or a message that was never submitted, if it does."""
    if not ((remote := change.remote) and _is_comparable(remote)):
        return None
    if change.drift and change.drift.edited:
        return f"#{remote.number} has local edits that were never submitted"
    seen = context.memory.seen.pull(remote.number)
    submitted = [*filter(None, [seen.text, remote.orig and commit_text(remote.orig)])]
    known = (*submitted, *seen.outdated, pull_text(remote.pull, stack.view.template))
    if submitted and commit_text(change.commit) not in known:
        return f"#{remote.number} has a new message that was never submitted"
    return None


def local_numbers(context: Context, stack: Stack) -> list[int]:
    """Return the numbers of the pull requests that the checked-out stack has commits for."""
    return numbers_in(with_commits(context, stack, stack_top(context.repo)).local)


def _is_comparable(change: Submitted) -> bool:
    """Tell whether a change is still to land, and can have a local commit to compare."""
    return change.is_pending and bool(change.revisions) and change.branches.takes_submits


def _unsubmitted_error(
    context: Context,
    stack: Stack,
    flags: str,
    problem: str,
    *details: str,
    branch: str | None = None,
) -> Refused:
    """Return the refusal for local work that was never submitted. `branch` is where it is."""
    return Refused(
        f"{problem}, on the branch {branch}" if branch else problem,
        details=details,
        rerun=f"Run `stacktool submit` {'there ' if branch else ''}first, or land the server's "
        f"version with `stacktool land {stack.path[-1].number}{flags} --as-submitted`.",
        command=heads.command_to_reach(context.repo, branch) if branch else "stacktool submit",
    )
