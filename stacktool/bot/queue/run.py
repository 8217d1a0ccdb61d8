"""The queue: each request in turn is gated, and then landed directly or handed to the batch.

Reading a stack takes requests of its own. So a round first reads, in bulk, all that the requests
were judged on, and looks only at those for which something has changed.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from stacktool import clock
from stacktool.bot.comments.answers import Answer
from stacktool.bot.comments.replies import Replies, queued
from stacktool.bot.queue import batch
from stacktool.bot.queue.items import (
    SLOW_START,
    AtTheGate,
    QueueItem,
    authorise,
    conclude,
    describe,
    examine,
    is_batched,
    landed_answer,
    marking_landed,
    mends_settings,
    obstacles,
    stack_of,
    stop_at,
    why_no_plain_revert,
)
from stacktool.bot.queue.plan import MAX_BATCH
from stacktool.bot.queue.trials import Trials, commits_to_watch, up_to_last_trial
from stacktool.bot.session import read_session
from stacktool.commands.land import land
from stacktool.commands.queue import held_until
from stacktool.errors import Denied, NotYet, Refused
from stacktool.forge.common import digest
from stacktool.forge.protocol import Query
from stacktool.policy.landing_plan import LandOptions
from stacktool.values import replace
from stacktool.workspace.bot_state import Request, read_pause

_MAX_ROUNDS = 8
_LOOK_AGAIN = 900
"""The bulk read does not show who is in a team, or what became of a prerequisite."""
_LOOK_AGAIN_SOON = 60
_PATIENCE = 1800
"""For so long, a request that cannot be read keeps the batch that it is in as it is."""


def run_queue(replies: Replies, save: Callable[[], None]) -> None:
    """A round that moves trunk or throws a change out is followed by one that reads afresh."""
    state = replies.state
    for _ in range(_MAX_ROUNDS):
        if not (state.queue and _Round(replies).run()):
            break
        save()
    if not state.queue:
        state.batch, state.trunk, state.planned, state.wake = [], None, "", None
    replies.repeat()


class _Round:
    def __init__(self, replies: Replies) -> None:
        self._replies, self._state = replies, replies.state
        self._items: dict[int, QueueItem] = {}

    def run(self) -> bool:
        replies, state = self._replies, self._state
        try:
            trials = self._read([*self._within_reach()])
        except Denied as denial:
            for request in state.queue:
                replies.fail(request, denial)
            return False
        has_news = trials.take_in() or (state.wake or math.inf) <= clock.now()
        for request in self._within_reach():
            facts = self._facts(request)
            if not facts or facts != request.facts or (request.wake or math.inf) <= clock.now():
                self._look_at(request)
        if not (has_news or self._items) and state.planned == self._ready():
            return False
        state.planned = ""
        for request in [one for one in state.queue if one.ready and one.comment not in self._items]:
            self._look_at(request)
        if self._advance(trials):
            return True
        if not any(request.failing_since for request in state.queue):
            state.planned = self._ready()
        return False

    def _within_reach(self) -> Iterator[Request]:
        """One that a full batch leaves no room for is not even read."""
        tested, ahead = {entry.number for entry in self._state.batch}, 0
        for request in self._state.queue:
            is_plain = request.priority == "normal" and tested.isdisjoint(request.pins)
            if ahead >= MAX_BATCH and is_plain:
                request.ready, request.facts, request.expected = False, "", None
                full = "It waits its turn, behind a full batch."
                self._replies.note(request, queued(self._replies, request, full))
            else:
                yield request
                ahead += len(request.pins) if request.ready else 0

    def _read(self, requests: Sequence[Request]) -> Trials:
        replies, context = self._replies, self._replies.session.context
        query = Query(
            pulls=frozenset(number for request in requests for number in request.pins),
            branches=frozenset(request.trunk for request in requests if request.trunk),
            verdicts=True,
            authors=False,
        )
        replies.session = session = read_session(context, query)
        numbers = {request.number for request in requests}
        glance = session.forge.glance(numbers, commits_to_watch(session, self._state))
        replies.conversations = glance.conversations
        self._pause = read_pause(context, session.view)
        self._hold = held_until(context, session.policy.bot, self._pause)
        return Trials(session, self._state, glance.checks)

    def _facts(self, request: Request) -> str:
        """Empty unless they were all read."""
        view, said = self._replies.session.view, self._replies.conversations.get(request.number)
        if said is None or not request.pins.keys() <= view.pulls.keys():
            return ""
        # The bot's own replies count as updates.
        pulls = [replace(view.pulls[number], updated=0) for number in request.pins]
        branches = (request.trunk, *(name for pull in pulls for name in (pull.base, pull.head)))
        tips = [view.trunk_tip, *map(view.branches.get, branches)]
        command = [comment for comment in said if comment.id == request.comment]
        is_answered = self._replies.is_answered(request, said)
        return digest([pulls, tips, view.rules, self._hold, command, is_answered])

    def _ready(self) -> str:
        return digest([(one.comment, one.facts, one.ready) for one in self._batched()])

    def _batched(self) -> list[Request]:
        tested = {entry.number for entry in self._state.batch}
        return [one for one in self._state.queue if one.ready or not tested.isdisjoint(one.pins)]

    def _look_at(self, request: Request) -> None:
        replies, facts = self._replies, self._facts(request)
        request.facts, request.wake, request.expected = "", None, None
        with replies.handling(request):
            try:
                item = _take_turn(replies, request, self._hold, is_paused=bool(self._pause))
            except AtTheGate as stop:
                request.facts, request.wake = facts, _next_look(replies, request, stop)
                raise
            request.facts = facts
            if item:
                self._items[request.comment] = item
                replies.note(request, queued(replies, request))
        request.ready = request.comment in self._items

    def _advance(self, trials: Trials) -> bool:
        state = self._state
        items = [self._items[one.comment] for one in state.queue if one.comment in self._items]
        unread = (one.failing_since for one in self._batched() if one.failing_since)
        is_unsure = any(clock.now() - since < _PATIENCE for since in unread)
        if is_unsure and not any(item.rank == "revert" for item in items):
            blind = "The batch stays as it is, until all of it can be read again."
            for item in items:
                self._replies.note(item.request, queued(self._replies, item.request, blind))
            return False
        if items:
            return batch.advance(self._replies, trials, items)
        # What is held keeps its trials, so that it can land the moment that the hold ends.
        is_held = self._hold or self._replies.session.broken
        wanted = {number for one in state.queue for number in one.pins if is_held}
        kept = up_to_last_trial([*takewhile(lambda entry: entry.number in wanted, state.batch)])
        state.batch, state.wake = kept, None
        if state.trunk and not kept:
            state.trunk.settled = True
        return False


def _next_look(replies: Replies, request: Request, stop: AtTheGate) -> float:
    now, timeout = clock.now(), replies.session.policy.bot.timeout_seconds
    since = request.waiting_since or now
    soon = now + (_LOOK_AGAIN_SOON if stop.is_brief else _LOOK_AGAIN)
    moments = (soon, since + SLOW_START, since + timeout)
    return int(min(moment for moment in moments if moment >= now))


def _take_turn(
    replies: Replies, request: Request, hold: str | None, *, is_paused: bool
) -> QueueItem | None:
    """The item, if it is ready for the batch."""
    session, given = replies.session, replies.given(request)
    session.context.progress.step(f"Gating #{request.number}")
    stack = stack_of(replies, request)
    describe(request, given, stack)
    if not stack.unlanded:
        replies.note(request, conclude(replies, request, stack))
        return None
    unlike_revert = why_no_plain_revert(session.context, given, stack) if hold else None
    hold = None if given.command.is_urgent and not unlike_revert else hold
    why: tuple[str, ...] = (unlike_revert,) if unlike_revert else ()
    is_affected = session.broken and stack.trunk == session.view.trunk
    if session.broken and is_affected and not mends_settings(session.context, stack):
        hold = f"until the settings on {stack.trunk} can be read again"
        why = (session.broken.message, "A change that mends the file can land.")
        is_paused = False
    if hold:
        request.waiting_since = None
        headline = f"{replies.noun(request)} started, and held {hold}."
        replies.note(request, Answer("waiting", headline, why))
        request.paused = is_paused
        return None
    with marking_landed(replies, request, stack):
        item = examine(replies, request, stack)
        if is_batched(session, request) and stack.trunk == session.view.trunk:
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
        options = LandOptions(pins=item.stack.unlanded, gate=item.gate, via="self")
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
                if isinstance(stop, NotYet) and stack.unlanded[0].pull.queued:
                    raise AtTheGate(stop.message) from None
                raise stop from None
        replies.note(request, conclude(replies, request, stack))
    else:
        replies.note(
            request, landed_answer(request, item.given, stack_of(replies, request), result)
        )
