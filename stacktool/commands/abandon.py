"""`abandon`: close a change, and free those above it.

Restack, mend the tables, and close last. The abandoned pull request keeps its own table and its
branches, so a rerun still finds the rest of the stack, and reopening it loses nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from stacktool.commands.reshape import drop
from stacktool.errors import Refused, StacktoolError
from stacktool.forge.protocol import PullEdit, Query
from stacktool.landing.restack import Restack
from stacktool.read.landed import has_late_edits, holds, late_edits_hint
from stacktool.read.pairing import with_commits
from stacktool.read.queries import check_can_write
from stacktool.read.remote import read_remote_stack
from stacktool.rewrite.editor import Editor
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import can_write
from stacktool.stack.rewrites import RewriteResult
from stacktool.stack.table import read_rows, without_row, without_table
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.pending import stack_top


class FreedChange(Value, frozen=True):
    number: int
    url: str
    title: str
    action: Literal["restacked", "parked"]
    """A parked change keeps its diff, and waits for its author."""
    conflicts: tuple[str, ...] = ()


class AbandonResult(Value, frozen=True):
    number: int
    url: str
    title: str
    author: str
    is_own: bool
    was_open: bool
    above: tuple[FreedChange, ...]
    """Bottom first."""
    local_commit: str | None
    """The abandoned change's commit, if the current branch has one."""
    tables: tuple[int, ...]
    """The pull requests whose stack tables lose its row."""
    prunable: bool
    """Whether `prune` deletes its branches."""
    dropped: RewriteResult | None = None
    """How its commit was taken out of the stack, if that was asked for."""


def abandon(
    context: Context,
    number: int,
    *,
    dry_run: bool = False,
    confirm: Callable[[AbandonResult], None] | None = None,
) -> AbandonResult:
    """Close a pull request, after rebasing or parking the pull requests above it.

    `confirm` is shown the plan first, and raises to stop the command. It also takes its row out of
    the others' stack tables.
    """
    context.progress.step("Reading the stack")
    restack, result = _plan(context, number)
    _mention_late_edits(context, restack.stack, restack.stack.known[number])
    if dry_run:
        return result
    if confirm and (result.was_open or result.above):
        confirm(result)
        restack, result = _plan(context, number)
    known = restack.stack.known
    named = (number, *(freed.number for freed in result.above), *result.tables)
    context.admit(known[one].pull for one in named)
    if result.above and not _is_from_own_fork(restack.stack, restack.stack.known[number]):
        context.progress.step("Rebasing the pull requests above")
        restack.apply()
    _mend_tables(context, restack.stack, number, result.tables)
    if result.was_open:
        context.forge.close_pull(restack.stack.known[number].pull)
    context.memory.seen.pull(number).closed = True
    return result


def with_commit_dropped(editor: Editor, result: AbandonResult) -> AbandonResult:
    """Drop the abandoned change's local commit, and return `result` with that rewrite."""
    try:
        return replace(result, dropped=drop(editor, result.local_commit or "", is_closed=True))
    except StacktoolError as error:
        stopped = error.result if isinstance(error.result, RewriteResult) else None
        error.result = replace(result, dropped=stopped)
        raise


def _mention_late_edits(context: Context, stack: Stack, change: Submitted) -> None:
    """Tell the user if the change has landed, and trunk lacks its latest edits."""
    if change.landed and not holds(context.repo.objects, stack.trunk_tip, change.patch):
        context.progress.notice(
            f"#{change.number} has landed without its latest edits. "
            + late_edits_hint(change.number)
        )


def _plan(context: Context, number: int) -> tuple[Restack, AbandonResult]:
    """Read the stack, and return the restack that frees it and the result to expect.

    Refuses a change that cannot be abandoned.
    """
    stack = with_commits(context, read_remote_stack(context, number), stack_top(context.repo))
    change = stack.known[number]
    # What has landed keeps its row, and nothing has to be moved off it.
    only_closes = has_late_edits(context.repo.objects, change)
    above = [] if only_closes else stack.above([change])
    _check_can_abandon(stack, change, above, only_closes)
    above = [_without_false_base_problem(stack, other, change) for other in above]
    stack = stack.with_remotes(above)
    places = {other.number: change.below for other in above if other.below == number}
    restack = Restack(context, stack, _restack_base(stack, change, above), places)
    freed: dict[int, FreedChange] = {}
    for other in above:
        if other.below == number or _was_restacked(freed.get(other.below or 0)):
            freed[other.number] = _rebase_or_park(restack, other, change)
    pull, local = change.pull, stack.change(number).local
    return restack, AbandonResult(
        number=number,
        url=pull.url,
        title=pull.title,
        author=pull.author,
        is_own=_is_own(stack, change),
        was_open=pull.is_open,
        above=tuple(freed.values()),
        local_commit=local.sha if local and not only_closes else None,
        tables=() if only_closes else _tables_listing(stack, number),
        prunable=change.branches.takes_submits and change.branches.belongs_to(stack.view.viewer),
    )


def _is_own(stack: Stack, change: Submitted) -> bool:
    """Return whether the user opened the change's pull request."""
    return change.pull.author.casefold() == stack.view.viewer.casefold()


def _is_from_own_fork(stack: Stack, change: Submitted) -> bool:
    """Return whether the user opened this pull request from a fork.

    They need no write access to close it, and only their own `submit` can restack it.
    """
    return not change.branches.head_here and _is_own(stack, change)


def _check_can_abandon(
    stack: Stack, change: Submitted, above: Iterable[Submitted], only_closes: bool
) -> None:
    """Refuse if the user lacks access, the change has landed, or one is in the merge queue.

    A landed change passes with `only_closes`.
    """
    if not _is_from_own_fork(stack, change):
        check_can_write(stack.view)
    if change.landed and not only_closes:
        raise Refused(
            f"#{change.number} has landed on {stack.trunk}",
            hint=f"Run `stacktool revert {change.number} -m REASON` to take it out again.",
        )
    if queued := next((other.pull for other in (change, *above) if other.pull.queued), None):
        raise Refused(
            f"#{queued.number} is in the merge queue",
            rerun=f"Remove it from the queue at {queued.url}, and run the same command again.",
        )


def _without_false_base_problem(stack: Stack, change: Submitted, abandoned: Submitted) -> Submitted:
    """Clear the base problem that an interrupted `abandon` has left on a change.

    A run that stops between its push and its retarget leaves a base that only looks wrong.
    """
    below = stack.known.get(abandoned.below or 0)
    if change.base_problem and change.below == abandoned.number and below and change.record:
        bases = (revision.sha for revision in below.revisions)
        if change.record.below == below.pull.head and change.record.base in bases:
            return replace(change, base_problem=None)
    return change


def _restack_base(stack: Stack, change: Submitted, above: Iterable[Submitted]) -> str:
    """Return the trunk commit on which the changes above the abandoned one are rebuilt.

    It is their newest merge base, unless the change below has landed: `abandon` is no rebase, and a
    head cannot go back to an older trunk.
    """
    if change.below and stack.known[change.below].landed:
        return stack.trunk_tip
    merge_bases = {
        merge_base
        for other in above
        if (merge_base := stack.graph.merge_base_with_trunk(other.head))
    }
    newest = (
        one for one in merge_bases if all(stack.graph.reaches(one, other) for other in merge_bases)
    )
    return next(newest, stack.trunk_tip)


def _was_restacked(freed: FreedChange | None) -> bool:
    return freed is not None and freed.action == "restacked"


def _rebase_or_park(restack: Restack, change: Submitted, abandoned: Submitted) -> FreedChange:
    """Rebase a change off the abandoned one, or park it if that cannot be done."""
    pull = change.pull
    # Nothing can be pushed to a fork, and a retarget alone would hand it the abandoned patch.
    can_move = change.branches.can_be_pushed(restack.fork) and not change.base_problem
    if can_move and not _is_from_own_fork(restack.stack, abandoned):
        restack.move(change)
        if not restack.is_stuck(change):
            return FreedChange(pull.number, pull.url, pull.title, "restacked")
    if pull.base == abandoned.branches.head_here:
        restack.park(change)
    conflicts = restack.conflicts.get(change.number, ())
    return FreedChange(pull.number, pull.url, pull.title, "parked", conflicts)


def _tables_listing(stack: Stack, number: int) -> tuple[int, ...]:
    """Return the other open pull requests whose stack tables list `number`.

    Those that the user may not edit are left out.
    """
    return tuple(
        change.number
        for change in stack.known.values()
        if change.number != number
        and change.pull.is_open
        and (can_write(stack.view.project.permission) or _is_own(stack, change))
        and without_row(change.pull.body, number) != change.pull.body
    )


def _mend_tables(context: Context, stack: Stack, number: int, others: Sequence[int]) -> None:
    """Remove the row of `number` from the stack tables of the pull requests `others`."""
    if not others:
        return
    # Read again, so that what someone typed in the meantime is not written over.
    edits = []
    for pull in context.forge.read(Query(pulls=frozenset(others))).pulls.values():
        body = without_row(pull.body, number)
        is_alone = len(read_rows(body)) == 1 and stack.known[pull.number].layout == "chain"
        edits.append(PullEdit(pull, body=without_table(body) if is_alone else body))
    context.forge.edit_pulls(edits)
