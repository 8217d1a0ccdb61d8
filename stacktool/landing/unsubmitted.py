"""Refuses to land the server's version of a change that the user has since edited in this clone."""

from collections.abc import Sequence
from itertools import zip_longest
from shlex import quote

from stacktool.errors import Refused
from stacktool.git import heads
from stacktool.read.offline import numbers_in, read_commits
from stacktool.read.pairing import paired, with_commits
from stacktool.read.versions import read_versions
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.rewrites import branch_name
from stacktool.workspace.context import Context
from stacktool.workspace.pending import check_not_pending, stack_top


def check_submitted(context: Context, stack: Stack, changes: Sequence[Submitted], top: str) -> None:
    """Whoever lands the commit `top` expects the changes and the order that it has."""
    check_not_pending(context.repo)
    stack = with_commits(context, stack, top)
    local = {c.link.number: c for c in stack.local if c.remote and _is_pending(c.remote)}
    for change, number in zip_longest(filter(_is_pending, changes), local):
        if change is None:
            return
        if change.number != number:
            is_kept = change.number in (*local, *local_numbers(context, stack))
            done = "moved in" if is_kept else "dropped from"
            raise _unsubmitted(stack, f"#{change.number} was {done} your stack since you submitted")
        if (drift := local[number].drift) and drift.edited:
            raise _unsubmitted(stack, _edited(change.number), local[number].commit.label)


def check_no_edits(context: Context, stack: Stack, changes: Sequence[Submitted]) -> None:
    """Look for edits of these changes on every branch, except in versions that were superseded."""
    repo, pending = context.repo, {c.number: c for c in changes if _is_pending(c)}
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
    for ref, tip in tips:
        own = read_commits(repo, tip, [stack.trunk_tip], context.number_of(stack.view)).local
        for local in (paired(context, c, pending.get(c.link.number or 0)) for c in own):
            if not (local.remote and local.drift and local.drift.edited):
                continue
            if all(old.commit != local.commit for old, _, _ in versions.newer(ref)):
                away = None if ref == versions.current else branch_name(ref)
                problem = _edited(local.remote.number)
                raise _unsubmitted(stack, problem, local.commit.label, branch=away)


def local_numbers(context: Context, stack: Stack) -> list[int]:
    """The pull requests that the checked-out stack has commits for."""
    return numbers_in(with_commits(context, stack, stack_top(context.repo)).local)


def _is_pending(change: Submitted) -> bool:
    """An ordinary pull request has no local commit to compare with."""
    return change.is_pending and bool(change.revisions) and not change.is_ordinary


def _edited(number: int) -> str:
    return f"#{number} has local edits that were never submitted"


def _unsubmitted(stack: Stack, problem: str, *details: str, branch: str | None = None) -> Refused:
    return Refused(
        f"{problem}, on the branch {branch}" if branch else problem,
        details=details,
        rerun=f"Run `stacktool submit` {'there ' if branch else ''}first, or land the server's "
        f"version with `stacktool land {stack.path[-1].number} --as-submitted`.",
        command=f"git switch {quote(branch)}" if branch else "stacktool submit",
    )
