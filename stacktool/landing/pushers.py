"""Who has had a hand in a pull request, and so is no second person to review it.

This goes by the server's record of pushes. The names in a commit are whatever its author typed.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from stacktool.forge.protocol import Forge, Push
from stacktool.read.following import patch_at
from stacktool.read.plain_reverts import why_not_plain_reverts
from stacktool.stack.credits import askers_in
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import can_write
from stacktool.values import replace
from stacktool.workspace.bot_state import BRANCH_PREFIX
from stacktool.workspace.context import Context


class _NoRecord(Exception):
    """The record of pushes is hidden, or does not show the branch's tip yet."""


def co_authors(context: Context, stack: Stack, change: Submitted) -> frozenset[str] | None:
    """Who else counts as its author. None if the record of pushes does not say.

    The server takes the bot for the author of what it opened, and so would let the real ones
    approve: whoever has changed its patch, and whoever asked for it. A revert that only goes back
    is not the work of the person who asked.
    """
    if not _was_opened_by_bot(context, stack, change):
        return frozenset()
    if not (pushes := _pushes(context, change)):
        return None
    askers = _askers(context, change, pushes)
    has_approved = askers & {review.author.casefold() for review in change.pull.reviews}
    if has_approved and not why_not_plain_reverts(context, replace(stack, top=change.number)):
        askers = set()
    return frozenset({*askers, *_editors(context, change, pushes)})


def last_pushers(context: Context, change: Submitted) -> frozenset[str] | None:
    """Whoever pushed last, and whoever last changed the patch. None if the record does not say.

    They differ after a rebase, which anyone can have the bot do in its own name.
    """
    if not (pushes := _pushes(context, change)):
        return None
    return frozenset({pushes[-1].who.casefold(), next(_editors(context, change, pushes))})


def has_outsiders_work(context: Context, change: Submitted) -> bool:
    """Whether someone without write access opened it, or may have pushed to it."""
    pull = change.pull
    if change.branches.only_writers_push or not pull.author_can_write:
        return not pull.author_can_write
    if not (pushes := _pushes(context, change)):
        return True
    others = {push.who for push in pushes} - {pull.author}
    return not all(who and can_write(context.forge.permission(who)) for who in sorted(others))


def _was_opened_by_bot(context: Context, stack: Stack, change: Submitted) -> bool:
    """The bot knows its own account. Anyone else goes by the marks that it leaves."""
    pull = change.pull
    if not change.branches.only_writers_push:
        return False
    if context.scope.is_bots and pull.author == stack.view.viewer:
        return True
    return pull.head.startswith(BRANCH_PREFIX) or bool(change.orig and askers_in(change.orig.text))


def _askers(context: Context, change: Submitted, pushes: Sequence[Push]) -> set[str]:
    """From the commit as the bot first pushed it, since anyone may have reworded it since."""
    commits = [change.orig] if change.orig else []
    orig = change.branches.orig
    first = (context.forge.past.pushes(orig) if orig else pushes)[:1]
    if context.transport.can_get([push.sha for push in first]):
        commits += (context.repo.objects.commit(push.sha) for push in first)
    return {login.casefold() for commit in commits for login in askers_in(commit.text)}


def _editors(context: Context, change: Submitted, pushes: Sequence[Push]) -> Iterator[str]:
    """Whoever made a push that was more than a rebase, latest first. It yields at least one."""
    patch: tuple[str, str] | None = change.patch
    for at in reversed(range(len(pushes))):
        earlier = patch_at(context, change, pushes[at - 1].sha) if at else None
        if not (earlier and patch and context.repo.objects.same_patch(earlier, patch)):
            yield pushes[at].who.casefold()
        patch = earlier


def _pushes(context: Context, change: Submitted) -> Sequence[Push]:
    """Those up to its present head, oldest first. Empty if the record does not show them."""
    try:
        return _pushes_up_to(context.forge, change.pull.fork, change.pull.head, change.head)  # type: ignore[arg-type]
    except _NoRecord:
        return ()


@lru_cache(maxsize=256)
def _pushes_up_to(forge: Forge, fork: str | None, branch: str, tip: str) -> Sequence[Push]:
    """A landing gates a change at every step. Only a complete answer is kept for the next."""
    pushes = forge.past.pushes(branch, fork)
    while pushes and pushes[-1].sha != tip:
        pushes.pop()
    if not pushes:
        raise _NoRecord
    return pushes
