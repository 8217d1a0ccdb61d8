"""After trunk has a change: show it as merged, restack what remains, and then delete its slot.

All of it is worked out from the forge, so it also finishes what a killed run, the merge button or
another tool left undone.
"""

from collections.abc import Iterable, Sequence

from stacktool.forge.protocol import PullEdit, Query
from stacktool.git.transport import BranchMoved
from stacktool.landing.marking import (
    await_marks,
    is_unmoved,
    mark_along_with,
    slot_for,
)
from stacktool.landing.restack import Restack
from stacktool.landing.result import Cleanup, Stranded
from stacktool.read.landed import is_whole, saving_late_edits
from stacktool.read.remote import read_remote_stack
from stacktool.stack.branches import branches_of
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import View
from stacktool.stack.scope import Update
from stacktool.stack.table import with_landed
from stacktool.workspace.context import Context

_ATTEMPTS = 4


def clean_up(context: Context, stack: Stack) -> Cleanup:
    for _ in range(_ATTEMPTS - 1):
        try:
            return _clean_up(context, stack)
        except BranchMoved:
            top = stack.path[-1].number
            stack = read_remote_stack(context, top, also=stack.known, trunk=stack.trunk)
            context.admit(change.pull for change in stack.rest)
    return _clean_up(context, stack)


def _clean_up(context: Context, stack: Stack) -> Cleanup:
    landed = [c for c in stack.known.values() if c.landed and _is_whole(context, stack, c)]
    partly = [c for c in stack.known.values() if c.landed and c not in landed]
    _return_to_trunk(context, stack.view, partly)
    if not landed:
        return Cleanup(partly=_reported(context, stack, partly))
    gone = frozenset(change.number for change in landed)
    unmarked = [change for change in landed if change.pull.is_open]
    remaining = [change for change in (*stack.path, *stack.rest) if not change.landed]
    underfoot = {change.below for change in remaining}
    untidy = [
        change
        for change in landed
        if change.pull.is_open
        or change.number in underfoot
        or _has_branches(context, stack, change)
    ]
    # More than `remaining`: what an interrupted run has restacked stands on no landed change.
    waiting = [c for c in stack.known.values() if c.is_pending]

    restack = Restack(context, stack, stack.trunk_tip)
    if untidy:
        context.progress.step("Rebasing what remains" if remaining else "Marking as merged")
        _plan_restack(restack, remaining, landed)
        mark_along_with(restack, unmarked)
    view = await_marks(context, _branches_query(context, stack, untidy, waiting), unmarked)
    partly += (change for change in unmarked if view.pulls[change.number].is_open)
    _update_tables(context, view, waiting, gone)
    _return_to_trunk(context, view, unmarked)
    return Cleanup(
        restacked=tuple(restack.heads),
        stranded=tuple(Stranded(number, paths) for number, paths in restack.conflicts.items()),
        deleted=_delete_branches(context, view, untidy, waiting),
        partly=_reported(context, stack, partly),
    )


def _is_whole(context: Context, stack: Stack, change: Submitted) -> bool:
    """What was pushed to its branch after it landed must not vanish."""
    pull = change.pull
    tip = change.branches.branch_tip(stack.view.branches)
    is_gone = not (pull.is_open or (change.branches.slot and tip))
    return is_gone or is_whole(context.repo.objects, change, tip)


def _reported(context: Context, stack: Stack, partly: Sequence[Submitted]) -> tuple[int, ...]:
    for change in partly:
        kept = "it stays open" if change.pull.is_open else "the branch was kept"
        context.progress.notice(
            f"#{change.number} has landed, but {change.pull.head} holds edits that {stack.trunk} "
            f"lacks, so {kept}. {saving_late_edits(change.number)}"
        )
    return tuple(change.number for change in partly)


def _return_to_trunk(context: Context, view: View, changes: Iterable[Submitted]) -> None:
    """One that got a push as it was being marked stays open, and must not merge into a dead end.

    Only the bottom can go back, since any other would show the changes below it too.
    """
    marked = (change for change in changes if change.layout == "chain" and not change.below)
    pulls = ((view.pulls[change.number], slot_for(context, change).base) for change in marked)
    stranded = (pull for pull, base in pulls if pull.is_open and pull.base == base)
    context.forge.edit_pulls([PullEdit(pull, base=view.trunk) for pull in stranded])


def _plan_restack(
    restack: Restack, remaining: Sequence[Submitted], landed: Sequence[Submitted]
) -> None:
    """One that cannot be moved is parked, since the branch under it is about to go."""
    doomed = {change.branches.head_here for change in landed}
    for change in remaining:
        if change.below:
            restack.move(change)
        is_stuck = change.base_problem or restack.is_stuck(change)
        if is_stuck and change.pull.base in doomed:
            restack.park(change)
    for number, why in restack.unpushable.items():
        restack.context.progress.notice(f"#{number} was not rebased, since {why}.")


def _update_tables(
    context: Context, view: View, waiting: Sequence[Submitted], gone: frozenset[int]
) -> None:
    """`view` has to be fresh, so that text which was typed on the web meanwhile is kept."""

    def marked(view: View) -> dict[int, PullEdit]:
        return {
            pull.number: PullEdit(pull, body=body)
            for pull in (view.pulls.get(change.number) for change in waiting)
            if pull and (body := with_landed(pull.body, gone)) != pull.body
        }

    edits = marked(view)
    # A row is marked once, so a draft that someone asks for later stays one.
    if ready := _ready_edits((change for change in waiting if change.number in edits), gone):
        context.forge.edit_pulls(ready)
        edits = marked(context.forge.read(Query(pulls=frozenset(edits))))
    context.forge.edit_pulls([*edits.values()])


# Deleting the branches of landed changes, but none that holds work or that a pull request uses.


def _has_branches(context: Context, stack: Stack, change: Submitted) -> bool:
    return not stack.view.branches.keys().isdisjoint(slot_for(context, change).branches)


def _branches_query(
    context: Context, stack: Stack, landed: Sequence[Submitted], waiting: Sequence[Submitted]
) -> Query:
    """Asks for these changes' branches, and for every pull request that a deletion would close."""
    changes = [*landed, *waiting]
    names = frozenset(name for change in changes for name in slot_for(context, change).branches)
    slots = filter(None, (change.branches.slot for change in landed))
    sources = (name for slot in slots for name in (slot.head, slot.orig))
    return Query(
        trunk=stack.trunk,
        pulls=frozenset(change.number for change in changes),
        branches=names,
        bases=names,
        heads=frozenset(sources),
    )


def _delete_branches(
    context: Context, view: View, landed: Sequence[Submitted], waiting: Sequence[Submitted]
) -> tuple[str, ...]:
    """`view` answers the survey. Returns what was deleted."""
    names = [
        name
        for change in landed
        if not view.pulls[change.number].is_open
        and (not change.branches.slot or is_unmoved(view, change))
        for name in slot_for(context, change).branches
    ]
    if landed:
        names += [slot_for(context, change).parked for change in waiting]
    live = [pull for pull in view.pulls.values() if pull.is_open]
    in_use = {pull.base for pull in live} | {branches_of(pull).head_here for pull in live}
    doomed = [name for name in dict.fromkeys(names) if name in view.branches.keys() - in_use]
    context.transport.push([Update(name, view.branches[name], None) for name in doomed])
    return tuple(doomed)


def _ready_edits(changes: Iterable[Submitted], landed: frozenset[int]) -> list[PullEdit]:
    """For those that were drafts only because it was not their turn."""

    def is_next(change: Submitted) -> bool:
        return change.has_just_become_bottom or (
            change.shows_changes_below and change.below in landed
        )

    return [PullEdit(c.pull, draft=False) for c in changes if c.pull.draft and is_next(c)]
