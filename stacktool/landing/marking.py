"""Showing a pull request as merged, once trunk has its change by some other way.

A pull request turns merged when its own base reaches its head. So each is aimed at a `base` that
nothing else uses, which is then moved. One that still stays open is closed, with a link.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from stacktool.forge.protocol import (
    BaseMoved,
    DirectMerge,
    HeadMoved,
    MergeRefused,
    PullEdit,
    Query,
)
from stacktool.landing.messages import comment_once
from stacktool.landing.restack import Restack
from stacktool.read.landed import holds
from stacktool.stack.branches import branches_of
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import View
from stacktool.stack.revisions import base_message
from stacktool.stack.scope import Update
from stacktool.stack.slots import Slot
from stacktool.workspace.context import Context
from stacktool.workspace.waiting import poll


def slot_for(context: Context, change: Submitted) -> Slot:
    """Its own, or the spare one that holds the branches made for an ordinary pull request."""
    return change.branches.slot_or_spare(context.memory.seen.branch_prefix)


def throwaway_bases(context: Context, stack: Stack, changes: Iterable[Submitted]) -> list[Update]:
    """A `base` for each that has none, to be moved to its head once trunk has the change."""
    bases = ((slot_for(context, change).base, change.base) for change in changes)
    return [Update(name, None, sha) for name, sha in bases if name not in stack.view.branches]


def onto_own_bases(context: Context, stack: Stack, changes: Sequence[Submitted]) -> list[PullEdit]:
    unmarked = _unmarked(context, stack, changes)
    return [PullEdit(c.pull, base=base) for c, base, _ in unmarked if c.pull.base != base]


def mark_along_with(restack: Restack, changes: Sequence[Submitted]) -> None:
    """Apply the restack, and mark these changes within the same requests and pushes."""
    context, stack = restack.context, restack.stack
    changes = [change for change in changes if _may_copy_head(context, change)]
    created = throwaway_bases(context, stack, (change for change in changes if change.revisions))
    marks = [
        Update(base, tip, _joined(context, stack, tip, change.head))
        for change, base, tip in _unmarked(context, stack, changes)
        if context.forge.capabilities.marks_reachable_merged
    ]
    restack.apply(before=created, edits=onto_own_bases(context, stack, changes), along=marks)


def _may_copy_head(context: Context, change: Submitted) -> bool:
    """Marking copies a head to our own branches, where CI has secrets.

    A fork can have put anything beneath its patch since that landed, so trunk must have it all.
    """
    if change.branches.only_writers_push or not change.landed or change.base_is_on_trunk:
        return True
    start = context.repo.history.merge_base(change.head, change.landed)
    return bool(start and holds(context.repo.objects, change.landed, (start, change.head)))


def _unmarked(
    context: Context, stack: Stack, changes: Iterable[Submitted]
) -> Iterator[tuple[Submitted, str, str]]:
    """Each whose own `base` has not reached its head, with that branch and its tip."""
    for change in changes:
        base = slot_for(context, change).base
        tip = stack.view.branches.get(base, change.base)
        if change.revisions and not stack.graph.reaches(tip, change.head):
            yield change, base, tip


def _joined(context: Context, stack: Stack, base: str, head: str) -> str:
    """A base is append-only, and can have moved on without its head."""
    if stack.graph.reaches(head, base):
        return head
    message = base_message("Mark as merged")
    return context.repo.objects.create(stack.graph.tree(head), [base, head], message)


def await_marks(context: Context, query: Query, changes: Sequence[Submitted]) -> View:
    """The answer to `query`, once none of these is open unless someone has pushed to it."""

    def still_open(view: View) -> list[Submitted]:
        return [change for change in changes if view.pulls[change.number].is_open]

    if changes and not context.forge.capabilities.marks_reachable_merged:
        _merge_into_own_bases(context, context.forge.read(query), changes)
        view = context.forge.read(query)
    else:
        reason = "Waiting for the merges to show"
        view = poll(context, query, lambda view: not still_open(view), reason)
    stuck = [change for change in still_open(view) if is_unmoved(view, change)]
    for change in stuck:
        text = f"Landed on {view.trunk} as {view.project.url}/commit/{change.landed}."
        comment_once(context, view.viewer, change.number, text)
        context.forge.close_pull(change.pull)
    return context.forge.read(query) if stuck else view


def is_unmoved(view: View, change: Submitted) -> bool:
    """Whether nobody has pushed to it since it was read."""
    return branches_of(view.pulls[change.number]).branch_tip(view.branches) in (None, change.head)


def _merge_into_own_bases(context: Context, view: View, changes: Sequence[Submitted]) -> None:
    """For a forge on which only a merge marks one. The base is about to be deleted anyway."""
    styles = sorted(view.project.styles)
    for change in changes:
        pull = view.pulls[change.number]
        is_aimed = pull.is_open and pull.base == slot_for(context, change).base
        if styles and is_aimed and _may_copy_head(context, change):
            how = DirectMerge(styles[0], f"Landed on {view.trunk} as {change.landed}", "")
            with suppress(BaseMoved, HeadMoved, MergeRefused):
                context.forge.merge_pull(pull, head=change.head, how=how)
