"""The queue: each request in turn is gated, and then landed directly or handed to the batch."""

from collections.abc import Callable

from stacktool.bot.comments.answers import Answer
from stacktool.bot.comments.replies import Desk, queued
from stacktool.bot.queue import batch
from stacktool.bot.queue.items import (
    Case,
    authorise,
    conclude,
    examine,
    landed_answer,
    obstacles,
    read_stack,
    stop_at,
    winding_up,
)
from stacktool.bot.queue.pins import pins_of
from stacktool.bot.queue.plan import MOST_CHANGES
from stacktool.bot.state import Request
from stacktool.commands.land import land
from stacktool.errors import NotYet, Refused
from stacktool.policy.landing import LandOptions

_MOST_ROUNDS = 8


def run_queue(desk: Desk, save: Callable[[], None]) -> None:
    """A round that moves trunk or throws a change out is followed by one that reads afresh."""
    for _ in range(_MOST_ROUNDS):
        if not batch.advance(desk, _ready_for_batch(desk)):
            return
        save()


def _ready_for_batch(desk: Desk) -> list[Case]:
    """Deal with every request that is not, on the way."""
    requests = [request for request in desk.state.requests if request.pins]
    label = desk.session.policy.bot.freeze_label
    freeze = desk.session.forge.open_issue_with(label) if requests and label else None
    tested = {entry.number for entry in desk.state.batch}
    ready: list[Case] = []
    for request in requests:
        is_full = sum(len(case.stack.unlanded) for case in ready) >= MOST_CHANGES
        if is_full and tested.isdisjoint(request.pins):
            desk.note(request, queued(desk, request))
            continue
        with desk.attending(request):
            if case := _take_turn(desk, request, freeze):
                ready.append(case)
    return ready


def _take_turn(desk: Desk, request: Request, freeze: int | None) -> Case | None:
    session, order = desk.session, desk.order(request)
    session.context.progress.step(f"Gating #{request.number}")
    stack = read_stack(desk, request)
    if not stack.unlanded:
        desk.note(request, conclude(desk, request, stack))
        return None
    if freeze and not order.command.is_urgent:
        request.waiting_since = None
        held = f"Merge started, and held until the freeze in #{freeze} is closed."
        desk.note(request, Answer("waiting", f"{held} {desk.place(request)}"))
        return None
    is_batched = session.policy.bot.queue == "batch" and stack.trunk == session.view.trunk
    with winding_up(desk, request, stack):
        case = examine(desk, request, stack)
        if is_batched and not order.command.is_forced:
            stop_at(session, case, batch.obstacles_to_joining(desk, case))
            request.waiting_since = None
            return case
        # Some checks start only once a pull request targets trunk, which `land` sees to.
        found = obstacles(case)
        if any(reason.kind != "check-missing" for _, reason in found):
            stop_at(session, case, found)
    _land_directly(desk, case)
    return None


def _land_directly(desk: Desk, case: Case) -> None:
    request, top = case.request, case.stack.changes[-1].number
    authorise(desk, case)
    try:
        options = LandOptions(pins=pins_of(case.stack), gate=case.gate)
        result = land(desk.session.context, top, options)
    except (NotYet, Refused) as stop:
        # It may have come part of the way, and the bot has its own words for where it stands.
        stack = read_stack(desk, request)
        if len(stack.unlanded) < len(case.stack.unlanded):
            request.waiting_since = None
        if stack.unlanded:
            with winding_up(desk, request, stack):
                case = examine(desk, request, stack)
                stop_at(desk.session, case, obstacles(case))
                raise stop from None
        desk.note(request, conclude(desk, request, stack))
    else:
        desk.note(request, landed_answer(request, case.order, read_stack(desk, request), result))
