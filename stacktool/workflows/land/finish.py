"""After trunk has a change: show it as merged, restack what remains, and then delete its slot.

All of it is worked out from the forge, so it also finishes what a killed run, the merge button or
another tool left undone.
"""

from collections.abc import Sequence

from stacktool.forge.protocol import PullEdit, View
from stacktool.git.transport import BranchMoved
from stacktool.stack.changes import Change
from stacktool.stack.table import with_landed
from stacktool.workflows.context import Context
from stacktool.workflows.land.forks import ready_edits
from stacktool.workflows.land.marking import await_marks, mark_along_with, throwaway_bases
from stacktool.workflows.land.result import Aftermath, Stranded
from stacktool.workflows.land.sweeping import has_branches, survey, sweep
from stacktool.workflows.landed import is_whole
from stacktool.workflows.remote_stack import RemoteStack, read_remote_stack
from stacktool.workflows.restack import Restack

__all__ = ["finish", "throwaway_bases"]

_ATTEMPTS = 4


def finish(context: Context, stack: RemoteStack) -> Aftermath:
    for _ in range(_ATTEMPTS - 1):
        try:
            return _finish(context, stack)
        except BranchMoved:
            top = stack.changes[-1].number
            stack = read_remote_stack(context, top, also=stack.known, trunk=stack.trunk)
            context.admit(change.pull for change in stack.above)
    return _finish(context, stack)


def _finish(context: Context, stack: RemoteStack) -> Aftermath:
    landed = [c for c in stack.known.values() if c.landed and _is_whole(context, stack, c)]
    if not landed:
        return Aftermath()
    gone = frozenset(change.number for change in landed)
    unmarked = [change for change in landed if change.pull.is_open]
    remaining = [change for change in (*stack.changes, *stack.above) if not change.landed]
    underfoot = {change.below for change in remaining}
    untidy = [
        change
        for change in landed
        if change.pull.is_open or change.number in underfoot or has_branches(context, stack, change)
    ]
    # More than `remaining`: what an interrupted run has restacked stands on no landed change.
    waiting = [c for c in stack.known.values() if c.pull.is_open and not c.landed]

    restack = Restack(context, stack, stack.trunk_tip)
    if untidy:
        context.progress.step("Restacking what remains" if remaining else "Marking as merged")
        _plan_restack(restack, remaining, landed)
        mark_along_with(restack, unmarked)
    view = await_marks(context, survey(context, stack, untidy, waiting), unmarked)
    _update_tables(context, view, waiting, gone)
    return Aftermath(
        restacked=tuple(restack.heads),
        stranded=tuple(Stranded(number, paths) for number, paths in restack.conflicts.items()),
        deleted=sweep(context, view, untidy, waiting),
    )


def _is_whole(context: Context, stack: RemoteStack, change: Change) -> bool:
    """What was pushed to its branch after it landed must not vanish."""
    pull = change.pull
    tip = change.head if pull.fork else stack.view.branches.get(pull.head)
    if not (pull.is_open or (change.slot and tip)) or is_whole(context.repo.objects, change, tip):
        return True
    context.progress.notice(
        f"#{change.number} has landed, but {pull.head} holds edits that {stack.trunk} lacks, "
        "so it was left as it is."
    )
    return False


def _plan_restack(restack: Restack, remaining: Sequence[Change], landed: Sequence[Change]) -> None:
    """One that cannot be moved is parked, since the branch under it is about to go."""
    doomed = {change.pull.head for change in landed if not change.pull.fork}
    for change in remaining:
        if change.below:
            restack.move(change)
        is_stuck = change.flaw or change.number in restack.conflicts
        if is_stuck and change.pull.base in doomed:
            restack.park(change)


def _update_tables(
    context: Context, view: View, waiting: Sequence[Change], gone: frozenset[int]
) -> None:
    edits = [
        PullEdit(pull, body=body)
        for pull in (view.pulls.get(change.number) for change in waiting)
        if pull and (body := with_landed(pull.body, gone)) != pull.body
    ]
    # A row is marked once, so a draft that someone asks for later stays one.
    marked = {edit.pull.number for edit in edits}
    context.forge.edit_pulls(ready_edits((c for c in waiting if c.number in marked), gone))
    context.forge.edit_pulls(edits)
