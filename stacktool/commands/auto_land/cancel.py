"""`land --cancel`: withdraw a landing from the background process, or from the bot."""

from collections.abc import Collection, Iterator
from typing import Literal

from stacktool.errors import StacktoolError
from stacktool.landing.by_bot import ask_to_cancel, merge_askers
from stacktool.landing.stacking import leave_merge_queue
from stacktool.read.queries import check_can_write
from stacktool.read.remote import read_remote_stack
from stacktool.stack.model import Stack
from stacktool.values import Value, replace
from stacktool.workspace.auto_landings import AutoFile, auto_landings
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import read_policy


class Withdrawal(Value, frozen=True):
    """One landing that was withdrawn."""

    number: int
    """The topmost pull request that it would have landed."""
    left_to: Literal["bot", "process", "queue"]
    """Who had it. `queue` is the forge's merge queue, where the process had put the change."""


class CancelResult(Value, frozen=True):
    """What `land --cancel` did. The field names are those of `--json`."""

    cancelled: tuple[Withdrawal, ...]
    landed: tuple[int, ...] = ()
    """The changes that the process had landed by then."""


def cancel_landing(
    context: Context, number: int, *, dry_run: bool = False, has_bot: bool | None = None
) -> CancelResult:
    """Withdraw what would land the pull request `number`, and the user's landings below it.

    A process is stopped before the first request, so that needs no network. `has_bot` says whether
    to look for commands to the bot, which by default depends on trunk's policy.
    """
    context = replace(context, forgives_settings=True)
    pinned: dict[AutoFile, Collection[int]] = {}
    try:
        pinned |= _stop_processes(context, [number], dry_run)
        context.progress.step("Reading the stack")
        stack = read_remote_stack(context, number)
        pinned |= _stop_processes(context, [c.number for c in stack.path], dry_run)
        numbers = sorted({one for pins in pinned.values() for one in pins})
        if pinned:
            # A process may have taken one more step before it stopped.
            stack = read_remote_stack(context, number, also=numbers)
        known = [stack.known[one] for one in numbers if one in stack.known]
        queued = [change.number for change in known if change.pull.queued]
        if queued and not dry_run:
            context.admit(stack.pulls)
            stack = leave_merge_queue(context, stack, queued)
        if has_bot is None:
            has_bot = read_policy(context, stack.trunk_tip).has_bot
        asked = [*_cancel_merges(context, stack, dry_run)] if has_bot else []
    except StacktoolError as error:
        error.result = CancelResult(_of_processes(pinned)) if pinned else None
        raise
    landed = tuple(change.number for change in known if stack.known[change.number].landed)
    left = (Withdrawal(one, "queue") for one in queued if one not in landed)
    return CancelResult((*_of_processes(pinned), *left, *asked), landed)


def _of_processes(files: Collection[AutoFile]) -> tuple[Withdrawal, ...]:
    """Return the withdrawals of the background landings that these files recorded."""
    return tuple(Withdrawal(file.number, "process") for file in files)


def _stop_processes(
    context: Context, numbers: Collection[int], dry_run: bool
) -> dict[AutoFile, Collection[int]]:
    """Stop and forget the background landings that pin any of `numbers`.

    Return those that had not ended, each with the changes that it was to land.
    """
    records = auto_landings(context, numbers)
    pinned: dict[AutoFile, Collection[int]] = {
        file: [*record.pins] for file, record in records.items() if record.state == "waiting"
    }
    named = (AutoFile.of(context, number) for number in numbers)
    pinned |= {f: [f.number] for f in named if f.path.exists() and f not in records}
    for file in () if dry_run else {*records, *pinned}:
        file.replace_with(None)
    return pinned


def _cancel_merges(context: Context, stack: Stack, dry_run: bool) -> Iterator[Withdrawal]:
    """Ask the bot to cancel each `merge` that would land the stack's top, and the user's below."""
    top = stack.path[-1]
    for change in (change for change in (*stack.path, *stack.above([top])) if change.is_pending):
        askers = merge_askers(context, stack, change)
        is_below = change in stack.path[:-1]
        if stack.view.viewer in askers or (askers and not is_below):
            check_can_write(stack.view)
            if not dry_run:
                ask_to_cancel(context, stack, change)
            yield Withdrawal(change.number, "bot")
