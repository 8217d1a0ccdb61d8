"""Finds out whose approval counts: what each reviewer was shown, and who has worked on the change.

A reviewer saw a revision's diff against its merge base with the branch that the pull request then
targeted. The revision alone does not settle that: a new target, or a rewritten one, widens the diff
without a push, and the revision's record says whatever its author liked.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from stacktool.forge.guarded import Forge
from stacktool.forge.protocol import Push, Query
from stacktool.read.base_checks import patch_of
from stacktool.read.plain_reverts import why_not_plain_reverts
from stacktool.review.comment_positions import patch_at
from stacktool.stack.credits import askers_in
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import Review, Target, can_write
from stacktool.stack.revisions import Revision, read_revisions
from stacktool.values import replace
from stacktool.workspace.bot_state import BRANCH_PREFIX
from stacktool.workspace.context import Context


def is_of_same_patch(
    context: Context,
    stack: Stack,
    change: Submitted,
    review: Review,
    lower: Sequence[Submitted],
    *,
    thorough: bool,
) -> bool:
    """Tell whether `review` was given to the patch that `change` has now.

    The answer is False if that cannot be shown. `lower` are the changes that land first. `thorough`
    spends two requests to ask the forge where a former target branch was, where the revision's
    record would otherwise be taken at its word.
    """
    reviewed, target = review.commit, review.target
    if not reviewed:
        return False
    if reviewed == change.head and target and not target.is_past:
        return True
    if not context.transport.can_get([reviewed]):
        return False
    thorough = thorough or change.branches.may_predate_submit(_on_branch(change, reviewed))
    tips = _target_tips_at_review(context, stack, target, thorough) if target else None
    if _has_trusted_base(change, reviewed) and target and target.is_past and not thorough:
        # Trunk may have been rewound since, so its present tip says less than the record.
        tips = None
    if tips is None and reviewed == change.head:
        return True
    bases = _reviewed_bases(context, stack, change, review, lower, tips)
    return any(context.repo.objects.same_patch((base, reviewed), change.patch) for base in bases)


def _reviewed_bases(
    context: Context,
    stack: Stack,
    change: Submitted,
    review: Review,
    lower: Sequence[Submitted],
    tips: Sequence[str] | None,
) -> Iterator[str]:
    """Yield each commit that the reviewer is known to have seen the reviewed revision's diff from.

    `tips` are where the target branch was at the time of the review, or None if that is unknown.
    """
    assert review.commit
    revision = _find_revision(context, stack, change, review.commit)
    recorded = revision.base if revision else None
    if tips is None and _has_trusted_base(change, review.commit):
        if patch := patch_at(context, change, review.commit):
            yield patch[0]
        if revision:
            return
    # A diff against trunk also showed the changes below, as in a fork or after the merge button.
    saw_all = tips is None or (review.target and review.target.branch == stack.trunk)
    if recorded and saw_all and _is_current_lower_revision(context, stack, recorded, lower):
        yield recorded
    for tip in [change.base] if tips is None else tips:
        if base := _merge_base(context, stack, review.commit, tip):
            yield base


def _has_trusted_base(change: Submitted, sha: str) -> bool:
    """Tell whether `submit` chose the base of the revision `sha`, so that its record counts."""
    return change.branches.has_trusted_base(_on_branch(change, sha))


def _on_branch(change: Submitted, sha: str) -> Revision | None:
    """Return the revision with this id, if the head branch still has it."""
    return next((revision for revision in change.revisions if revision.sha == sha), None)


def _target_tips_at_review(
    context: Context, stack: Stack, target: Target, thorough: bool
) -> Sequence[str] | None:
    """Return where the target branch may have been during a review, or None if that is unknown.

    The present tip will do for a branch that has only grown, since its merge base is the same.
    """
    is_trunk = target.branch == stack.trunk
    if not target.is_past:
        tip = stack.trunk_tip if is_trunk else stack.view.branches.get(target.branch)
        return [tip] if tip else []
    tips = _past_tips(context.forge, target) if thorough else None
    if tips is None and is_trunk:
        return [stack.trunk_tip]
    return tips and [tip for tip in tips if context.transport.can_get([tip])]


@lru_cache(maxsize=256)
def _past_tips(forge: Forge, target: Target) -> tuple[str, ...] | None:
    """Ask the forge where a branch was at a past moment. Return None if it does not know.

    The answer is cached, since a landing gates a change at every step.
    """
    return forge.read(Query(past=target)).past_tips


def _merge_base(context: Context, stack: Stack, one: str, other: str) -> str | None:
    """Return a merge base of two commits, from the stack's graph if it has both, or from git."""
    if one in stack.graph and other in stack.graph:
        return next(iter(stack.graph.merge_bases(one, other)), None)
    return context.repo.history.merge_base(one, other)


def _is_current_lower_revision(
    context: Context, stack: Stack, base: str, lower: Sequence[Submitted]
) -> bool:
    """Tell whether `base` is a revision of a lower or landed change that has its latest patch."""
    return any(
        (revision := _find_revision(context, stack, other, base))
        and context.repo.objects.same_patch(revision.patch, patch_of(context, other))
        for other in (*reversed(lower), *(known for known in stack.known.values() if known.landed))
    )


def _find_revision(context: Context, stack: Stack, change: Submitted, sha: str) -> Revision | None:
    """Return the revision `sha` of a change, or None if that commit is not one of its revisions.

    In a fork's stack this also finds one that left the branch when a landing made the head one
    commit, as for a merge queue.
    """
    present = _on_branch(change, sha)
    if present or not change.branches.fork_to_push_to or change.record:
        return present
    graph = stack.graph if sha in stack.graph else context.transport.graph([sha], stack.trunk_tip)
    return next(reversed(read_revisions(graph, change.pull.head, sha)), None)


# Who has had a hand in a pull request, and so is no second person to review it.
#
# This goes by the server's record of pushes. The names in a commit are whatever its author typed.


class _NoRecord(Exception):
    """The record of pushes is hidden, or does not show the branch's tip yet."""


def co_authors(context: Context, stack: Stack, change: Submitted) -> frozenset[str] | None:
    """Return the logins, in lower case, that count as authors of the bot's pull request.

    The server takes the bot for its author, and so would let the real ones approve: whoever has
    changed its patch, and whoever asked for it. A revert that only goes back is not the work of the
    person who asked. The set is empty for any other pull request, and the result is None if the
    record of pushes does not say.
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
    """Return who pushed to the head last, and who last changed the patch. None if that is hidden.

    The two differ after a rebase, which anyone can have the bot do in its own name.
    """
    if not (pushes := _pushes(context, change)):
        return None
    return frozenset({pushes[-1].who.casefold(), next(_editors(context, change, pushes))})


def has_outsiders_work(context: Context, change: Submitted) -> bool:
    """Tell whether someone without write access opened the change, or may have pushed to it."""
    pull = change.pull
    if change.branches.only_writers_push or not pull.author_can_write:
        return not pull.author_can_write
    if not (pushes := _pushes(context, change)):
        return True
    others = {push.who for push in pushes} - {pull.author}
    return not all(who and can_write(context.forge.permission(who)) for who in sorted(others))


def _was_opened_by_bot(context: Context, stack: Stack, change: Submitted) -> bool:
    """Tell whether the merge bot opened the pull request, as it does for a revert or a backport.

    The bot knows its own account. Anyone else goes by the branch names and trailers that it leaves.
    """
    pull = change.pull
    if not change.branches.only_writers_push:
        return False
    if context.scope.is_bots and pull.author == stack.view.viewer:
        return True
    return pull.head.startswith(BRANCH_PREFIX) or bool(change.orig and askers_in(change.orig.text))


def _askers(context: Context, change: Submitted, pushes: Sequence[Push]) -> set[str]:
    """Return the logins, in lower case, of the people who asked the bot to open the pull request.

    They are also read from the commit as the bot first pushed it, since anyone may have reworded
    it.
    """
    commits = [change.orig] if change.orig else []
    orig = change.branches.orig
    first = (context.forge.past.pushes(orig) if orig else pushes)[:1]
    if context.transport.can_get([push.sha for push in first]):
        commits += (context.repo.objects.commit(push.sha) for push in first)
    return {login.casefold() for commit in commits for login in askers_in(commit.text)}


def _editors(context: Context, change: Submitted, pushes: Sequence[Push]) -> Iterator[str]:
    """Yield the login behind each push that changed the patch, latest first: one at least."""
    patch: tuple[str, str] | None = change.patch
    for at in reversed(range(len(pushes))):
        earlier = patch_at(context, change, pushes[at - 1].sha) if at else None
        if not (earlier and patch and context.repo.objects.same_patch(earlier, patch)):
            yield pushes[at].who.casefold()
        patch = earlier


def _pushes(context: Context, change: Submitted) -> Sequence[Push]:
    """Return the pushes to the head branch up to its present tip, oldest first.

    The list is empty if the forge's record does not show them.
    """
    try:
        return _pushes_up_to(context.forge, change.pull.fork, change.pull.head, change.head)
    except _NoRecord:
        return ()


@lru_cache(maxsize=256)
def _pushes_up_to(forge: Forge, fork: str | None, branch: str, tip: str) -> Sequence[Push]:
    """Ask the forge for the pushes to a branch up to `tip`. Raise `_NoRecord` if it lacks that
    push.

    A landing gates a change at every step, so a complete answer is cached.
    """
    pushes = forge.past.pushes(branch, fork)
    while pushes and pushes[-1].sha != tip:
        pushes.pop()
    if not pushes:
        raise _NoRecord
    return pushes
