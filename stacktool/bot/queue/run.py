"""Runs the queue: each request in turn is gated, and then merged directly or handed to a batch.

Reading a stack takes requests of its own. So a round first reads, in bulk, all that the requests
were judged on, and then reads together the stacks of those for which something has changed.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from stacktool import clock
from stacktool.bot.comments.answers import Answer
from stacktool.bot.handling import handling, note_fault
from stacktool.bot.intake import read_command
from stacktool.bot.queue import batch
from stacktool.bot.queue.items import (
    SLOW_START,
    QueueItem,
    WaitingAtGate,
    cleaning_up_on_stop,
    finish_landed,
    gate_request,
    landed_answer,
    mends_settings,
    obstacles,
    raise_for_obstacles,
    read_request_stack,
    recheck_command,
    record_summary,
    why_no_plain_revert,
)
from stacktool.bot.queue.pins import pins_of
from stacktool.bot.queue.plan import MAX_BATCH
from stacktool.bot.queue.trials import Trials
from stacktool.bot.tick import Tick
from stacktool.commands.land import land
from stacktool.commands.queue import held_until
from stacktool.errors import Denied, NotYet, Refused, StacktoolError
from stacktool.forge.common import digest
from stacktool.forge.protocol import Query
from stacktool.landing.state import pin_stack
from stacktool.policy.landing_plan import LandOptions
from stacktool.read.queries import existing_tip
from stacktool.read.remote import read_linked_stacks
from stacktool.stack.model import Stack
from stacktool.values import replace
from stacktool.workspace.bot_state import Request, read_pause

_MAX_ROUNDS = 8
_LOOK_AGAIN = 900
"""Seconds until a waiting request is gated anyway: the bulk read shows no teams or prerequisites.
"""
_LOOK_AGAIN_SOON = 60
_PATIENCE = 1800
"""For this many seconds, a request that cannot be read keeps the batches from changing."""


def run_queue(tick: Tick) -> None:
    """Move the queue as far as it can go now, in rounds.

    A round that moves trunk or ejects a change is saved, and followed by one that reads afresh.
    """
    state = tick.state
    for _ in range(_MAX_ROUNDS):
        if not (state.queue and _run_round(tick)):
            break
        tick.store.save()
    if not state.queue:
        state.drop_trials()
    tick.replies.keep_earlier_answers()


def _run_round(tick: Tick) -> bool:
    """Read the forge and run one round of the queue. Return whether another should follow."""
    try:
        tick = _read_in_bulk(tick)
        round_ = _Round(tick)
    except Denied as denial:
        for request in tick.state.queue:
            note_fault(tick, request, denial)
        return False
    return round_.run()


def _read_in_bulk(tick: Tick) -> Tick:
    """Return the tick with trunk, the queued pull requests and the trials' checks read afresh."""
    requests = [*_within_reach(tick)]
    query = Query(
        pulls=frozenset(number for request in requests for number in request.pins),
        branches=frozenset(request.trunk for request in requests if request.trunk),
        verdicts=True,
        authors=False,
    )
    tick = tick.refreshed(query)
    numbers = {request.number for request in requests}
    return replace(tick, bulk=tick.forge.bulk_read(numbers, _commits_to_watch(tick)))


def _within_reach(tick: Tick) -> Iterator[Request]:
    """Yield the requests that a batch has room for, and tell the others that they wait.

    A request with a priority, or with a change in a batch, is yielded whatever the room. One that
    waits has its `ready`, `facts` and `expected` reset.
    """
    tested, ahead = tick.state.numbers, Counter[str]()
    for request in tick.state.queue:
        is_plain = request.priority == "normal" and tested.isdisjoint(request.pins)
        if is_plain and any(ahead[lane] >= MAX_BATCH for lane in request.lanes):
            request.ready, request.facts, request.expected = False, "", None
            tick.replies.note_queued(request, "It waits its turn, behind a full batch.")
        else:
            yield request
            ahead.update(dict.fromkeys(request.lanes, len(request.pins) if request.ready else 0))


def _commits_to_watch(tick: Tick) -> set[str]:
    """Return the commits whose checks the batches need: trunk's tip, and each pushed trial."""
    state = tick.state
    if not (state.queue and tick.policy.bot.queue == "batch"):
        return set()
    trials = [*state.batch, *state.trunk_trials]
    return {existing_tip(tick.view), *(one.commit for one in trials if one.started is not None)}


class _Round:
    """One pass over the queue, on one reading of the forge. No request is gated twice in it."""

    def __init__(self, tick: Tick) -> None:
        self._tick = tick
        self._pause = read_pause(tick.context, tick.view)
        self._hold = held_until(tick.context, tick.policy.bot, self._pause)
        self._ready: dict[int, QueueItem] = {}
        """The requests that this round has found ready for a batch, by their comment's id."""
        self._stacks: dict[int, Stack] = {}
        """The stacks that have been read ahead, by the same ids."""

    def run(self) -> bool:
        """Gate the requests for which something has changed, and advance the batches.

        Return whether another round should follow at once. It first records the trials' results.
        The batches are left alone if nothing is new.
        """
        state, trials = self._tick.state, Trials(self._tick)
        has_news = trials.record_results() or _has_come(state.wake)
        self._read_ahead([*filter(self._is_due, _within_reach(self._tick))])
        for request in filter(self._is_due, _within_reach(self._tick)):
            self._gate(request)
        if not (has_news or self._ready) and state.planned == self._digest():
            return False
        state.planned = ""
        others = [r for r in state.queue if r.ready and r.comment not in self._ready]
        self._read_ahead(others)
        for request in others:
            self._gate(request)
        if self._advance(trials):
            return True
        if not any(request.failing_since for request in state.queue):
            state.planned = self._digest()
        return False

    def _is_due(self, request: Request) -> bool:
        """Return whether the request has to be gated, as something is new or its time has come."""
        facts = self._facts(request)
        return not facts or facts != request.facts or _has_come(request.wake)

    def _read_ahead(self, requests: Sequence[Request]) -> None:
        """Read in one go the stacks of those requests that wait for a batch, if there are several.

        Where that fails, or a stack is not simply what was pinned, the request reads its own.
        """
        tick = self._tick
        batched = [request for request in requests if tick.is_batched(request)]
        groups = [[*reversed(request.pins)] for request in batched]
        with suppress(StacktoolError):
            stacks = read_linked_stacks(tick.context, groups, verdicts=True) if groups[1:] else []
            self._stacks = {
                request.comment: stack
                for request, stack in zip(batched, stacks, strict=False)
                if pins_of(stack) == request.pins and all(c.pull.is_open for c in stack.unlanded)
            }

    def _batched(self) -> list[Request]:
        """Return the requests that are ready for a batch, or have a change in one."""
        state = self._tick.state
        tested = state.numbers
        return [one for one in state.queue if one.ready or not tested.isdisjoint(one.pins)]

    def _digest(self) -> str:
        """Return a digest of the requests in or ready for a batch, to tell when to plan again."""
        return digest([(one.comment, one.facts, one.ready) for one in self._batched()])

    def _facts(self, request: Request) -> str:
        """Return a digest of all that the request is judged on, or "" if some of it is unread."""
        tick = self._tick
        view, said = tick.view, tick.bulk.conversations.get(request.number)
        if said is None or not request.pins.keys() <= view.pulls.keys():
            return ""
        # The time of the last update is left out, since the bot's own replies change it.
        pulls = [replace(view.pulls[number], updated=0) for number in request.pins]
        branches = (request.trunk, *(name for pull in pulls for name in (pull.base, pull.head)))
        tips = [view.trunk_tip, *map(view.branches.get, branches)]
        command = [comment for comment in said if comment.id == request.comment]
        is_answered = tick.replies.is_answered(request, said)
        return digest([pulls, tips, view.rules, self._hold, command, is_answered])

    def _gate(self, request: Request) -> None:
        """Give the request its turn, and record what it was judged on and whether it is ready.

        The turn may merge or end it. An error becomes its answer, and is not raised.
        """
        tick, facts = self._tick, self._facts(request)
        request.facts, request.wake, request.expected = "", None, None
        stack = self._stacks.pop(request.comment, None)
        if not tick.is_batched(request):
            # A direct merge may move trunk.
            self._stacks = {}
        with handling(tick, request):
            try:
                item = _take_turn(tick, request, stack, self._hold, is_paused=bool(self._pause))
            except WaitingAtGate as stop:
                request.facts, request.wake = facts, _next_gate_time(tick, request, stop)
                raise
            request.facts = facts
            if item:
                self._ready[request.comment] = item
                tick.replies.note_queued(request)
        request.ready = request.comment in self._ready

    def _advance(self, trials: Trials) -> bool:
        """Take the next step with the ready requests, and return whether another may follow.

        While a request cannot be read, only a revert moves the batches.
        """
        tick = self._tick
        items = [self._ready[r.comment] for r in tick.state.queue if r.comment in self._ready]
        failing = (one.failing_since for one in self._batched() if one.failing_since)
        is_unreadable = any(clock.now() - since < _PATIENCE for since in failing)
        if is_unreadable and not any(item.rank == "revert" for item in items):
            for item in items:
                tick.replies.note_queued(
                    item.request, "The batch stays as it is, until all of it can be read again."
                )
            return False
        if items:
            return batch.advance(tick, trials, items)
        self._stand_by()
        return False

    def _stand_by(self) -> None:
        """Give up the trials of a queue that has no ready request, unless it is held.

        Held requests keep their trials, so that they can land the moment that the hold ends.
        """
        state, is_held = self._tick.state, self._hold or self._tick.session.broken
        wanted = {number for one in state.queue for number in one.pins if is_held}
        state.set_batches([*takewhile(lambda e: e.number in wanted, b)] for b in state.batches)
        state.wake = None
        for lane in state.lanes.values():
            lane.is_red &= bool(is_held)
        for trunk in state.trunk_trials if not state.batch else ():
            trunk.settled = True


def _has_come(moment: float | None) -> bool:
    """Return whether the moment is set, and is now or in the past."""
    return bool(moment and moment <= clock.now())


def _next_gate_time(tick: Tick, request: Request, stop: WaitingAtGate) -> float:
    """Return when a waiting request must be gated again, even if nothing about it changes."""
    now, timeout = clock.now(), tick.policy.bot.timeout_seconds
    since = request.waiting_since or now
    soon = now + (_LOOK_AGAIN_SOON if stop.is_brief else _LOOK_AGAIN)
    moments = (soon, since + SLOW_START, since + timeout)
    return int(min(moment for moment in moments if moment >= now))


def _take_turn(
    tick: Tick, request: Request, known: Stack | None, hold: str | None, *, is_paused: bool
) -> QueueItem | None:
    """Gate one request, and return its item if it is ready for the batch.

    Otherwise the request is finished, held or merged directly, or this raises why it waits or ends.
    `known` is its stack, if that was read ahead. `hold` says until when a pause or a freeze holds
    the queue.
    """
    given = read_command(tick, request)
    tick.context.progress.step(f"Gating #{request.number}")
    stack = read_request_stack(tick, request, known)
    record_summary(tick, request, given, stack)
    if not stack.unlanded:
        tick.replies.note(request, finish_landed(tick, request, stack))
        return None
    unlike_revert = why_no_plain_revert(tick.context, given, stack) if hold else None
    hold = None if given.command.is_urgent and not unlike_revert else hold
    why: tuple[str, ...] = (unlike_revert,) if unlike_revert else ()
    is_affected = tick.session.broken and stack.trunk == tick.view.trunk
    if tick.session.broken and is_affected and not mends_settings(tick.context, stack):
        hold = f"until the settings on {stack.trunk} can be read again"
        why = (tick.session.broken.message, "A change that fixes the file can land.")
        is_paused = False
    if hold:
        request.waiting_since = None
        headline = f"{tick.replies.noun(request)} is held {hold}."
        tick.replies.note(request, Answer("waiting", headline, why))
        request.paused = is_paused
        return None
    with cleaning_up_on_stop(tick, request, stack):
        item = gate_request(tick, request, stack)
        if tick.is_batched(request) and stack.trunk == tick.view.trunk:
            raise_for_obstacles(tick, item, batch.obstacles_to_joining(tick, item))
            request.waiting_since = None
            return item
        # Some checks start only once a pull request targets trunk, which `land` sees to.
        found = obstacles(item)
        if any(reason.kind != "check-missing" for _, reason in found):
            raise_for_obstacles(tick, item, found)
    _land_directly(tick, item)
    return None


def _land_directly(tick: Tick, item: QueueItem) -> None:
    """Merge the request's stack as `stacktool land` does, and record the answer.

    If it stops short, it cleans up and raises why.
    """
    request, top = item.request, item.stack.path[-1].number
    recheck_command(tick, item)
    try:
        options = LandOptions(pins=pin_stack(item.stack), gate=item.gate, via="self")
        result = land(tick.context, top, options)
    except (NotYet, Refused) as stop:
        # Part of the stack may have landed. Gate the rest, to say why it stopped.
        stack = read_request_stack(tick, request)
        if len(stack.unlanded) < len(item.stack.unlanded):
            request.waiting_since = None
        if stack.unlanded:
            with cleaning_up_on_stop(tick, request, stack):
                item = gate_request(tick, request, stack)
                raise_for_obstacles(tick, item, obstacles(item))
                if isinstance(stop, NotYet) and stack.unlanded[0].pull.queued:
                    raise WaitingAtGate(stop.message) from None
                raise stop from None
        tick.replies.note(request, finish_landed(tick, request, stack))
    else:
        tick.replies.note(
            request, landed_answer(request, item.given, read_request_stack(tick, request), result)
        )
