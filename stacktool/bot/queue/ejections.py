"""Leaves word of an ejection with the culprit: on its pull request, and for `status`."""

from collections.abc import Sequence
from contextlib import suppress

from stacktool.bot.comments.answers import Answer, numbered
from stacktool.bot.comments.authorship import marker
from stacktool.bot.queue.items import QueueItem
from stacktool.bot.queue.lane import Batched
from stacktool.bot.tick import Tick
from stacktool.errors import Refused, StacktoolError
from stacktool.read.remote import read_remote_stack
from stacktool.workspace.bot_state import Ejection

_MAX_KEPT = 50


def tell_culprit(tick: Tick, items: Sequence[QueueItem], place: Batched, error: Refused) -> None:
    """Unless a command was given there, whose reply says it."""
    number = place.change.number
    asked = [item.request.number for item in items if number in item.request.pins]
    if number in asked:
        return
    advice = f"When that is fixed, give the command on {numbered(asked)} again."
    answer = Answer("refused", f"Taken out of the queue: {error.message}.", error.details, advice)
    first = marker(f"ejected {place.entry.commit}")
    try:
        # A tick that was killed may have come this far.
        said = tick.forge.conversation(number) or []
        if not any(c.author == tick.view.viewer and c.body.startswith(first) for c in said):
            tick.context.forge.add_comment(number, f"{first}\n{answer.markdown}")
    except StacktoolError as failure:
        tick.context.progress.notice(f"#{number}: {failure.message}")


def record_ejection(tick: Tick, place: Batched, error: Refused) -> None:
    """Once its requests have ended, since that rebases it if changes below it have landed."""
    state, change = tick.state, place.change
    if any(one.landed for one in place.item.stack.known.values()):
        with suppress(StacktoolError):
            change = read_remote_stack(tick.context, change.number).known[change.number]
    ejection = Ejection(
        number=change.number,
        head=change.head,
        summary=error.message,
        details=error.details,
        commit=place.entry.commit,
        checks=place.entry.failures[-1].checks,
    )
    others = [one for one in state.ejections if one.number != change.number]
    state.ejections = [*others, ejection][-_MAX_KEPT:]
