"""After trunk has a change: show it as merged, restack what remains, and then delete its slot.

All of it is worked out from the forge, so it also finishes what a killed run, the merge button or
another tool left undone.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from stacktool.forge.protocol import BaseMoved, HeadMoved, MergeRefused, PullEdit, Query, View
from stacktool.git.transport import BranchMoved
from stacktool.stack.changes import Change
from stacktool.stack.slots import Slot, spare_slot
from stacktool.stack.table import with_landed
from stacktool.stack.updates import Update
from stacktool.workflows import reading
from stacktool.workflows.context import Context
from stacktool.workflows.land.forks import ready_edits
from stacktool.workflows.land.messages import comment_once
from stacktool.workflows.land.result import Aftermath, Stranded
from stacktool.workflows.remote_stack import RemoteStack, read_remote_stack
from stacktool.workflows.restack import Restack

_ATTEMPTS = 4


def finish(context: Context, stack: RemoteStack) -> Aftermath:
    for _ in range(_ATTEMPTS - 1):
        try:
            return _finish(context, stack)
        except BranchMoved:
            top = stack.changes[-1].number
            stack = read_remote_stack(context, top, also=stack.known, trunk=stack.trunk)
    return _finish(context, stack)


def throwaway_bases(
    context: Context, stack: RemoteStack, changes: Iterable[Change]
) -> list[Update]:
    """A `base` for each that has none, to be moved to its head once trunk has the change."""
    bases = ((_slot(context, change).base, change.base) for change in changes)
    return [Update(name, None, sha) for name, sha in bases if name not in stack.view.branches]


def _finish(context: Context, stack: RemoteStack) -> Aftermath:
    landed = [c for c in stack.known.values() if c.landed and _is_whole(context, stack, c)]
    unmarked = [change for change in landed if change.pull.is_open]
    remaining = [change for change in (*stack.changes, *stack.above) if not change.landed]
    leftovers = [c for c in landed if stack.view.branches.keys() & _slot(context, c).branches]
    gone = {change.number for change in landed}
    restack = Restack(context, stack, stack.trunk_tip)
    if leftovers or unmarked or any(change.below in gone for change in remaining):
        context.progress.step("Restacking what remains" if remaining else "Marking as merged")
        _plan_restack(restack, remaining, landed)
        _mark_and_restack(context, stack, unmarked, restack)
    # What an interrupted run has restacked already no longer stands on a landed change.
    waiting = [c for c in stack.known.values() if c.pull.is_open and not c.landed]
    view = _settle(context, stack, unmarked, [*leftovers, *unmarked, *waiting])
    edits = [
        PullEdit(pull, body=body)
        for pull in (view.pulls.get(change.number) for change in waiting)
        if pull and (body := with_landed(pull.body, frozenset(gone))) != pull.body
    ]
    # A row is marked once, so a draft that someone asks for later stays one.
    marked = {edit.pull.number for edit in edits}
    ready = ready_edits((change for change in waiting if change.number in marked), frozenset(gone))
    context.forge.edit_pulls(ready)
    context.forge.edit_pulls(edits)
    deletions = _deletions(context, view, [*leftovers, *unmarked], waiting)
    context.transport.push(deletions)
    return Aftermath(
        restacked=tuple(restack.heads),
        stranded=tuple(Stranded(number, paths) for number, paths in restack.conflicts.items()),
        deleted=tuple(update.branch for update in deletions),
    )


def _slot(context: Context, change: Change) -> Slot:
    return change.slot or spare_slot(context.memory.seen.branch_prefix, change.number)


def _is_whole(context: Context, stack: RemoteStack, change: Change) -> bool:
    """Whether trunk has all of it. What was pushed to its branch after that must not vanish."""
    assert change.landed
    objects, pull = context.repo.objects, change.pull
    tip = change.head if pull.fork else stack.view.branches.get(pull.head, change.head)
    if not change.revisions or (tip == change.head and not pull.is_open):
        return True
    is_recorded = change.slot or change.is_stacked_in_fork
    base = change.revisions[-1].base if is_recorded else change.base
    if objects.replay(base, tip, onto=change.landed) == objects.tree(change.landed):
        return True
    if change.slot or pull.is_open:
        context.progress.notice(
            f"#{change.number} has landed, but {pull.head} holds edits that {stack.trunk} lacks, "
            "so it was left as it is."
        )
    return not (change.slot or pull.is_open)


def _plan_restack(restack: Restack, remaining: Sequence[Change], landed: Sequence[Change]) -> None:
    doomed = {change.pull.head for change in landed if not change.pull.fork}
    for change in remaining:
        if change.below:
            restack.move(change)
        is_stuck = change.flaw or change.number in restack.conflicts
        if is_stuck and change.pull.base in doomed:
            restack.park(change)


def _mark_and_restack(
    context: Context, stack: RemoteStack, unmarked: Sequence[Change], restack: Restack
) -> None:
    """A pull request turns merged when its own base reaches its head."""
    unmarked = [change for change in unmarked if change.revisions]
    created = throwaway_bases(context, stack, unmarked)
    tips = {**stack.view.branches, **{update.branch: update.new for update in created}}
    bases = [(change, _slot(context, change).base) for change in unmarked]
    edits = [
        PullEdit(change.pull, base=base)
        for change, base in bases
        if change.pull.base != base and tips[base] != change.head
    ]
    marks = [Update(base, tips[base], c.head) for c, base in bases if tips[base] != c.head]
    is_enough = context.forge.capabilities.marks_reachable_merged
    restack.apply(before=created, edits=edits, along=marks if is_enough else ())


def _merge_into_own_bases(context: Context, view: View, changes: Sequence[Change]) -> None:
    """For a forge on which only a merge marks one. The base is about to be deleted anyway."""
    styles = sorted(view.project.styles)
    for change in changes:
        pull = view.pulls[change.number]
        if styles and pull.is_open and pull.base == _slot(context, change).base:
            title = f"Landed on {view.trunk} as {change.landed}"
            with suppress(BaseMoved, HeadMoved, MergeRefused):
                context.forge.merge_pull(
                    pull, head=change.head, style=styles[0], title=title, body=""
                )


def _settle(
    context: Context, stack: RemoteStack, unmarked: Sequence[Change], changes: Sequence[Change]
) -> View:
    """A fresh view in which no landed pull request is open, since a deletion would close it."""
    if not any(change.landed for change in stack.known.values()):
        return stack.view
    names = frozenset(name for change in changes for name in _slot(context, change).branches)
    numbers = frozenset(change.number for change in changes)
    query = Query(trunk=stack.trunk, pulls=numbers, branches=names, bases=names)

    def still_open(view: View) -> list[Change]:
        return [change for change in unmarked if view.pulls[change.number].is_open]

    if unmarked and not context.forge.capabilities.marks_reachable_merged:
        _merge_into_own_bases(context, context.forge.read(query), unmarked)
        view = context.forge.read(query)
    else:
        reason = "Waiting for the merges to show"
        view = reading.poll(context, query, lambda view: not still_open(view), reason)
    stuck = [c for c in still_open(view) if view.branches.get(c.pull.head, c.head) == c.head]
    for change in stuck:
        text = f"Landed on {stack.trunk} as {view.project.url}/commit/{change.landed}."
        comment_once(context, view.viewer, change.number, text)
        context.forge.close_pull(change.pull)
    return context.forge.read(query) if stuck else view


def _deletions(
    context: Context, view: View, landed: Sequence[Change], remaining: Sequence[Change]
) -> list[Update]:
    live = [pull for pull in view.pulls.values() if pull.is_open]
    in_use = {pull.base for pull in live} | {pull.head for pull in live if not pull.fork}
    names = [
        name
        for change in landed
        if not view.pulls[change.number].is_open
        and (not change.slot or view.branches.get(change.pull.head, change.head) == change.head)
        for name in _slot(context, change).branches
    ]
    names += [_slot(context, change).parked for change in remaining if landed]
    return [
        Update(name, view.branches[name], None)
        for name in dict.fromkeys(names)
        if name in view.branches and name not in in_use
    ]
