"""The queue: each request in turn is gated, and then landed directly or handed to the batch."""

from collections.abc import Callable

from stacktool.bot.comments.answers import Answer
from stacktool.bot.comments.replies import Replies, queued
from stacktool.bot.queue import batch
from stacktool.bot.queue.items import (
    QueueItem,
    authorise,
    conclude,
    examine,
    landed_answer,
    marking_landed,
    obstacles,
    stack_of,
    stop_at,
)
from stacktool.bot.queue.pins import pins_of
from stacktool.bot.queue.plan import MAX_BATCH
from stacktool.bot.state import Request
from stacktool.commands.land import land
from stacktool.errors import NotYet, Refused
from stacktool.policy.landing import LandOptions

_MAX_ROUNDS = 8


def run_queue(replies: Replies, save: Callable[[], None]) -> None:
    """A round that moves trunk or throws a change out is followed by one that reads afresh."""
    for _ in range(_MAX_ROUNDS):
        if not batch.advance(replies, _ready_for_batch(replies)):
            return
        save()


def _ready_for_batch(replies: Replies) -> list[QueueItem]:
    """Deal with every request that is not, on the way."""
    requests = [request for request in replies.state.requests if request.pins]
    label = replies.session.policy.bot.freeze_label
    freeze = replies.session.forge.open_issue_with(label) if requests and label else None
    tested = {entry.number for entry in replies.state.batch}
    ready: list[QueueItem] = []
    for request in requests:
        is_full = sum(len(item.stack.unlanded) for item in ready) >= MAX_BATCH
        if is_full and tested.isdisjoint(request.pins):
            replies.note(request, queued(replies, request))
            continue
        with replies.handling(request):
            if item := _take_turn(replies, request, freeze):
                ready.append(item)
    return ready


def _take_turn(replies: Replies, request: Request, freeze: int | None) -> QueueItem | None:
    session, given = replies.session, replies.given(request)
    session.context.progress.step(f"Gating #{request.number}")
    stack = stack_of(replies, request)
    if not stack.unlanded:
        replies.note(request, conclude(replies, request, stack))
        return None
    if freeze and not given.command.is_urgent:
        request.waiting_since = None
        held = f"Merge started, and held until the freeze in #{freeze} is closed."
        replies.note(request, Answer("waiting", f"{held} {replies.place(request)}"))
        return None
    is_batched = session.policy.bot.queue == "batch" and stack.trunk == session.view.trunk
    with marking_landed(replies, request, stack):
        item = examine(replies, request, stack)
        if is_batched and not given.command.is_forced:
            stop_at(session, item, batch.obstacles_to_joining(replies, item))
            request.waiting_since = None
            return item
        # Some checks start only once a pull request targets trunk, which `land` sees to.
        found = obstacles(item)
        if any(reason.kind != "check-missing" for _, reason in found):
            stop_at(session, item, found)
    _land_directly(replies, item)
    return None


def _land_directly(replies: Replies, item: QueueItem) -> None:
    request, top = item.request, item.stack.path[-1].number
    authorise(replies, item)
    try:
        options = LandOptions(pins=pins_of(item.stack), gate=item.gate)
        result = land(replies.session.context, top, options)
    except (NotYet, Refused) as stop:
        # It may have come part of the way, and the bot has its own words for where it stands.
        stack = stack_of(replies, request)
        if len(stack.unlanded) < len(item.stack.unlanded):
            request.waiting_since = None
        if stack.unlanded:
            with marking_landed(replies, request, stack):
                item = examine(replies, request, stack)
                stop_at(replies.session, item, obstacles(item))
                raise stop from None
        replies.note(request, conclude(replies, request, stack))
    else:
        replies.note(
            request, landed_answer(request, item.given, stack_of(replies, request), result)
        )
