"""Whether an approval was given to the patch that a change has now.

A reviewer saw a revision's diff against its merge base with the branch that the pull request then
targeted. The revision alone does not settle that: a new target, or a rewritten one, widens the diff
without a push, and the revision's record says whatever its author liked.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from stacktool.forge.protocol import Forge, Query
from stacktool.read.base_checks import patch_of
from stacktool.read.following import patch_at
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import Review, Target
from stacktool.stack.revisions import Revision, read_revisions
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
    """What cannot be shown to be the same is not.

    `lower` are the changes that land first. `thorough` is worth two requests to ask the forge about
    a past target, where the record would otherwise be taken at its word.
    """
    reviewed, target = review.commit, review.target
    if not reviewed:
        return False
    if reviewed == change.head and target and not target.is_past:
        return True
    if not context.transport.can_get([reviewed]):
        return False
    thorough = thorough or change.branches.may_predate_submit(_on_branch(change, reviewed))
    tips = _tips_then(context, stack, target, thorough) if target else None
    if _has_recorded(change, reviewed) and target and target.is_past and not thorough:
        # Trunk may have been rewound since, so its present tip says less than the record.
        tips = None
    if tips is None and reviewed == change.head:
        return True
    bases = _bases(context, stack, change, review, lower, tips)
    return any(context.repo.objects.same_patch((base, reviewed), change.patch) for base in bases)


def _bases(
    context: Context,
    stack: Stack,
    change: Submitted,
    review: Review,
    lower: Sequence[Submitted],
    tips: Sequence[str] | None,
) -> Iterator[str]:
    """Each commit from which the reviewer is known to have seen all that the revision changes."""
    assert review.commit
    revision = _revision(context, stack, change, review.commit)
    recorded = revision.base if revision else None
    if tips is None and _has_recorded(change, review.commit):
        if patch := patch_at(context, change, review.commit):
            yield patch[0]
        if revision:
            return
    # A diff against trunk also showed the changes below, as in a fork or after the merge button.
    saw_all = tips is None or (review.target and review.target.branch == stack.trunk)
    if recorded and saw_all and _is_settled(context, stack, recorded, lower):
        yield recorded
    for tip in [change.base] if tips is None else tips:
        if base := _merge_base(context, stack, review.commit, tip):
            yield base


def _has_recorded(change: Submitted, sha: str) -> bool:
    """Whether `submit` chose that revision's base. Before an import, anyone may have."""
    return change.branches.has_trusted_base(_on_branch(change, sha))


def _on_branch(change: Submitted, sha: str) -> Revision | None:
    """Return the revision with this id, if the head branch still has it."""
    return next((revision for revision in change.revisions if revision.sha == sha), None)


def _tips_then(
    context: Context, stack: Stack, target: Target, thorough: bool
) -> Sequence[str] | None:
    """None where that is unknown. A branch that has only grown has the merge base that it had."""
    is_trunk = target.branch == stack.trunk
    if not target.is_past:
        tip = stack.trunk_tip if is_trunk else stack.view.branches.get(target.branch)
        return [tip] if tip else []
    tips = _past_tips(context.forge, target) if thorough else None  # type: ignore[arg-type]
    if tips is None and is_trunk:
        return [stack.trunk_tip]
    return tips and [tip for tip in tips if context.transport.can_get([tip])]


@lru_cache(maxsize=256)
def _past_tips(forge: Forge, target: Target) -> tuple[str, ...] | None:
    """A landing gates a change at every step, and the past does not change."""
    return forge.read(Query(past=target)).past_tips


def _merge_base(context: Context, stack: Stack, one: str, other: str) -> str | None:
    if one in stack.graph and other in stack.graph:
        return next(iter(stack.graph.merge_bases(one, other)), None)
    return context.repo.history.merge_base(one, other)


def _is_settled(context: Context, stack: Stack, base: str, lower: Sequence[Submitted]) -> bool:
    """Whether a base is a change that has landed, or must land first, as that change now is."""
    return any(
        (revision := _revision(context, stack, other, base))
        and context.repo.objects.same_patch(revision.patch, patch_of(context, other))
        for other in (*reversed(lower), *(known for known in stack.known.values() if known.landed))
    )


def _revision(context: Context, stack: Stack, change: Submitted, sha: str) -> Revision | None:
    """In a fork it may be one that went when the head became one commit, as for a merge queue."""
    present = _on_branch(change, sha)
    if present or not change.branches.fork_to_push_to or change.record:
        return present
    graph = stack.graph if sha in stack.graph else context.transport.graph([sha], stack.trunk_tip)
    return next(reversed(read_revisions(graph, change.pull.head, sha)), None)
