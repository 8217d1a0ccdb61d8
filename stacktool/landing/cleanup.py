"""Cleans up once trunk has a change: marks it merged, restacks the rest, and deletes its branches.

All of it is worked out from the forge, so it also finishes what a killed run, the merge button or
another tool left undone.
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
from stacktool.git.transport import BranchMoved
from stacktool.landing.dismissals import Approval, approvals_in, ask_again
from stacktool.landing.messages import comment_once
from stacktool.landing.restack import Restack
from stacktool.landing.result import Cleanup, Stranded
from stacktool.read.landed import holds, is_whole, late_edits_hint
from stacktool.read.remote import read_remote_stack
from stacktool.stack.branches import branches_of
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import View
from stacktool.stack.revisions import base_message
from stacktool.stack.scope import Update
from stacktool.stack.slots import Slot
from stacktool.stack.table import with_landed
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.waiting import poll

_ATTEMPTS = 4


def clean_up(
    context: Context, stack: Stack, approvals: frozenset[Approval] = frozenset()
) -> Cleanup:
    """Mark the landed changes as merged, restack those above them, and delete the landed branches.

    Then ask again for the approvals that all this has cost: those that `stack` shows, and the
    `approvals` that earlier readings did.
    """
    cleanup = _clean_up_despite_pushes(context, stack)
    return replace(cleanup, rerequested=ask_again(context, stack, approvals | approvals_in(stack)))


def _clean_up_despite_pushes(context: Context, stack: Stack) -> Cleanup:
    """Clean up. If someone pushes meanwhile, read the stack again and start over, a few times."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return _clean_up_once(context, stack)
        except BranchMoved:
            top = stack.path[-1].number
            stack = read_remote_stack(context, top, also=stack.known, trunk=stack.trunk)
            context.admit(change.pull for change in stack.rest)
    return _clean_up_once(context, stack)


def _clean_up_once(context: Context, stack: Stack) -> Cleanup:
    """Make one attempt at `clean_up`. Raises `BranchMoved` if someone else pushes meanwhile."""
    landed = [c for c in stack.known.values() if c.landed and _has_landed_whole(context, stack, c)]
    partly = [c for c in stack.known.values() if c.landed and c not in landed]
    _return_to_trunk(context, stack.view, partly)
    if not landed:
        return Cleanup(partly=_report_late_edits(context, stack, partly))
    gone = frozenset(change.number for change in landed)
    unmarked = [change for change in landed if change.pull.is_open]
    remaining = [change for change in (*stack.path, *stack.rest) if not change.landed]
    stood_on = {change.below for change in remaining}
    untidy = [
        change
        for change in landed
        if change.pull.is_open or change.number in stood_on or _has_branches(context, stack, change)
    ]
    # This has more than `remaining`: a change that an interrupted run has restacked no longer
    # stands on a landed one, and still needs its table updated.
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
        partly=_report_late_edits(context, stack, partly),
    )


def _has_landed_whole(context: Context, stack: Stack, change: Submitted) -> bool:
    """Tell whether trunk has all that was pushed to a landed change, even after it landed."""
    pull = change.pull
    tip = change.branches.branch_tip(stack.view.branches)
    is_gone = not (pull.is_open or (change.branches.slot and tip))
    return is_gone or is_whole(context.repo.objects, change, tip)


def _report_late_edits(
    context: Context, stack: Stack, partly: Sequence[Submitted]
) -> tuple[int, ...]:
    """Warn of landed changes whose branches have edits that trunk lacks. Return their numbers."""
    for change in partly:
        kept = "it stays open" if change.pull.is_open else "the branch was kept"
        context.progress.notice(
            f"#{change.number} has landed, but {change.pull.head} holds edits that {stack.trunk} "
            f"lacks, so {kept}. {late_edits_hint(change.number)}"
        )
    return tuple(change.number for change in partly)


def _return_to_trunk(context: Context, view: View, changes: Iterable[Submitted]) -> None:
    """Retarget to trunk the pull requests that were aimed at their own `base` and are still open.

    That happens to one that got a push as it was being marked merged, and it must not be merged
    into a dead end. Only the bottom of a chain goes back, since any other would show the changes
    below too.
    """
    marked = (change for change in changes if change.layout == "chain" and not change.below)
    pulls = ((view.pulls[change.number], slot_for(context, change).base) for change in marked)
    stranded = (pull for pull, base in pulls if pull.is_open and pull.base == base)
    context.forge.edit_pulls([PullEdit(pull, base=view.trunk) for pull in stranded])


def _plan_restack(
    restack: Restack, remaining: Sequence[Submitted], landed: Sequence[Submitted]
) -> None:
    """Add the `remaining` changes to `restack`, so that none stands on a `landed` one any longer.

    One that cannot be moved is parked, since the branch under it is about to be deleted.
    """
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
    """Mark the `gone` changes as landed in the stack tables of the `waiting` pull requests.

    A draft whose turn has now come is also made ready. `view` has to be fresh, so that text which
    was typed on the web meanwhile is kept.
    """

    def marked(view: View) -> dict[int, PullEdit]:
        """Return the edit of each waiting pull request whose table in `view` is out of date."""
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
    """Tell whether the remote still has a branch that stacktool made for the change."""
    return not stack.view.branches.keys().isdisjoint(slot_for(context, change).branches)


def _branches_query(
    context: Context, stack: Stack, landed: Sequence[Submitted], waiting: Sequence[Submitted]
) -> Query:
    """Return a query for these changes' branches, and the pull requests that use those branches."""
    changes = [*landed, *waiting]
    names = frozenset(name for change in changes for name in slot_for(context, change).branches)
    slots = filter(None, (change.branches.slot for change in landed))
    sources = (name for slot in slots for name in (slot.head, slot.orig))
    return Query(
        trunk=stack.trunk,
        pulls=frozenset(change.number for change in changes),
        branches=names,
        bases=names,
        open_heads=frozenset(sources),
        focus=frozenset(),
    )


def _delete_branches(
    context: Context, view: View, landed: Sequence[Submitted], waiting: Sequence[Submitted]
) -> tuple[str, ...]:
    """Delete the branches that stacktool made for the `landed` changes, and return their names.

    The `parked` branches that the `waiting` ones no longer need go too. A branch that holds new
    work, or that an open pull request uses, stays. `view` is the answer to `_branches_query`.
    """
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
    """Return the edits that make ready the drafts that only waited for the `landed` changes."""

    def is_next(change: Submitted) -> bool:
        """Tell whether a change in a fork's stack is now the lowest one that has not landed."""
        return change.has_just_become_bottom or (
            change.shows_changes_below and change.below in landed
        )

    return [PullEdit(c.pull, draft=False) for c in changes if c.pull.draft and is_next(c)]


# Showing a pull request as merged, once trunk has its change by some other way.
#
# A pull request turns merged when its own base reaches its head. So each is aimed at a `base` that
# nothing else uses, which is then moved. One that still stays open is closed, with a link.


def slot_for(context: Context, change: Submitted) -> Slot:
    """Return the change's own slot, or the spare one that a pull request without a slot gets."""
    return change.branches.slot_or_spare(context.memory.seen.branch_prefix)


def throwaway_bases(context: Context, stack: Stack, changes: Iterable[Submitted]) -> list[Update]:
    """Return the updates that create a `base` branch for each of `changes` that has none.

    It is moved to the change's head once trunk has the change, which marks the pull request merged.
    """
    bases = ((slot_for(context, change).base, change.base) for change in changes)
    return [Update(name, None, sha) for name, sha in bases if name not in stack.view.branches]


def onto_own_bases(context: Context, stack: Stack, changes: Sequence[Submitted]) -> list[PullEdit]:
    """Return the edits that retarget landed changes to their own `base` branches.

    They are to be marked merged there.
    """
    unmarked = _unmarked(context, stack, changes)
    return [PullEdit(c.pull, base=base) for c, base, _ in unmarked if c.pull.base != base]


def mark_along_with(restack: Restack, changes: Sequence[Submitted]) -> None:
    """Apply the restack, and mark these landed changes as merged in the same writes."""
    context, stack = restack.context, restack.stack
    changes = [change for change in changes if _may_copy_head(context, change)]
    created = throwaway_bases(context, stack, (change for change in changes if change.revisions))
    marks = [
        Update(base, tip, _base_reaching_head(context, stack, tip, change.head))
        for change, base, tip in _unmarked(context, stack, changes)
        if context.forge.capabilities.marks_reachable_merged
    ]
    restack.apply(before=created, edits=onto_own_bases(context, stack, changes), along=marks)


def _may_copy_head(context: Context, change: Submitted) -> bool:
    """Tell whether a landed change's head may be pushed to our own `base`, where CI has secrets.

    A fork can have put anything beneath its patch since that landed, so trunk must have it all.
    """
    if change.branches.only_writers_push or not change.landed or change.base_is_on_trunk:
        return True
    start = context.repo.history.merge_base(change.head, change.landed)
    return bool(start and holds(context.repo.objects, change.landed, (start, change.head)))


def _unmarked(
    context: Context, stack: Stack, changes: Iterable[Submitted]
) -> Iterator[tuple[Submitted, str, str]]:
    """Yield each change whose own `base` lacks its head, with that branch and its tip."""
    for change in changes:
        base = slot_for(context, change).base
        tip = stack.view.branches.get(base, change.base)
        if change.revisions and not stack.graph.reaches(tip, change.head):
            yield change, base, tip


def _base_reaching_head(context: Context, stack: Stack, base: str, head: str) -> str:
    """Return a commit that descends from both `base` and `head`: the head itself, or a new merge.

    A `base` branch is append-only, and can have moved on without its head.
    """
    if stack.graph.reaches(head, base):
        return head
    message = base_message("Mark as merged")
    return context.repo.objects.create(stack.graph.tree(head), [base, head], message)


def await_marks(context: Context, query: Query, changes: Sequence[Submitted]) -> View:
    """Wait until the landed `changes` show as merged, and return the forge's answer to `query`.

    One that stays open is closed with a link to its commit, unless someone has pushed to it. On a
    forge that does not mark them by itself, they are merged into their own bases instead.
    """

    def still_open(view: View) -> list[Submitted]:
        """Return the landed changes whose pull requests `view` still shows as open."""
        return [change for change in changes if view.pulls[change.number].is_open]

    if changes and not context.forge.capabilities.marks_reachable_merged:
        _merge_into_own_bases(context, context.forge.read(query), changes)
        view = context.forge.read(query)
    else:
        reason = "Waiting for the merges to show"
        view = poll(context, query, lambda view: not still_open(view), reason)
    stuck = [change for change in still_open(view) if is_unmoved(view, change)]
    for change in stuck:
        text = f"Landed on {view.trunk} as {view.project.commit_url(change.landed or '')}."
        comment_once(context, view.viewer, change.number, text)
        context.forge.close_pull(change.pull)
    return context.forge.read(query) if stuck else view


def is_unmoved(view: View, change: Submitted) -> bool:
    """Tell whether nobody has pushed to the change's head since it was read, going by `view`."""
    return branches_of(view.pulls[change.number]).branch_tip(view.branches) in (None, change.head)


def _merge_into_own_bases(context: Context, view: View, changes: Sequence[Submitted]) -> None:
    """Merge each landed pull request into its own `base`, on a forge where only a merge marks it.

    That branch is about to be deleted anyway. A merge that fails is passed over.
    """
    styles = sorted(view.project.styles)
    for change in changes:
        pull = view.pulls[change.number]
        is_aimed = pull.is_open and pull.base == slot_for(context, change).base
        if styles and is_aimed and _may_copy_head(context, change):
            how = DirectMerge(styles[0], f"Landed on {view.trunk} as {change.landed}", "")
            with suppress(BaseMoved, HeadMoved, MergeRefused):
                context.forge.merge_pull(pull, head=change.head, how=how)
