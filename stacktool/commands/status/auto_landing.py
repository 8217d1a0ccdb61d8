"""What `status` says of a stack that `land --auto` has left to a background process."""

from collections.abc import Sequence

from stacktool.commands.status.advice import WATCH
from stacktool.commands.status.result import AutoStatus, ChangeStatus, NextStep
from stacktool.values import replace
from stacktool.workspace.auto_landings import AutoFile, AutoLanding, auto_landings
from stacktool.workspace.context import Context


def auto_status(context: Context, changes: Sequence[ChangeStatus]) -> AutoStatus | None:
    """Return how the background landing of any of these changes stands, or None if there is none.

    One that has stopped is left out once its changes have landed in another way, or are closed.
    """
    numbers = {change.number for change in changes if change.number}
    still_open = {change.number for change in changes if change.is_open}
    has_landed = {change.number for change in changes if change.state == "landed"}
    found = [_describe(file, record) for file, record in auto_landings(context, numbers).items()]
    unfinished = [
        one
        for one in found
        # After its last merge, a process is still at work on the rest of the stack.
        if one.state == "waiting" or (one.state != "landed" and still_open & {*one.changes})
    ]
    if unfinished:
        last = unfinished[-1]
        to_land = tuple(one for one in last.changes if one not in has_landed)
        return replace(last, changes=to_land or last.changes)
    done = [one for one in found if one.state == "landed"]
    # A change that was moved above the top meanwhile has not landed with it.
    landed = [number for one in done[-1:] for number in one.changes if number not in still_open]
    # All of them seem open only if the landing has ended since the stack was read.
    return replace(done[-1], changes=tuple(landed) or done[-1].changes) if done else None


def _describe(file: AutoFile, record: AutoLanding) -> AutoStatus:
    """Return the status of one background landing, for which the lock tells if it is alive."""
    if record.state == "waiting" and not file.is_alive:
        # It may have ended since the record was read.
        record = file.read() or record
        if record.state == "waiting":
            return AutoStatus(file.number, tuple(record.pins), "gone", (), record.command)
    return AutoStatus(file.number, tuple(record.pins), record.state, record.news, record.command)


def step_with_auto(step: NextStep | None, auto: AutoStatus | None) -> NextStep | None:
    """Return the next step, given that a process is landing the stack, or was until it vanished."""
    if not (auto and step):
        return step
    words = step.command.split()
    is_landing = any(words[:3] == ["stacktool", "land", str(number)] for number in auto.changes)
    if auto.state == "waiting" and is_landing:
        return NextStep(WATCH, f"while #{auto.number} lands by itself")
    if auto.state == "gone" and (is_landing or step.command == WATCH):
        return NextStep(auto.command, "to start it again")
    return step
