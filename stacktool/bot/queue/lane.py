"""A lane of the batch queue, and its line: the ready changes as commits, one on top of another.

The line is built afresh from the patches in every round. A commit that the state names, and that CI
may have tested, is kept only if it is the very commit that its patch builds there.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import takewhile

from stacktool import clock
from stacktool.bot.queue.items import QueueItem
from stacktool.bot.queue.plan import MAX_BATCH, Odds
from stacktool.bot.queue.trials import Trials
from stacktool.bot.tick import Tick
from stacktool.errors import Refused
from stacktool.forge.common import digest
from stacktool.landing.by_push import build_commits
from stacktool.policy.config import LandPolicy
from stacktool.read.queries import existing_tip
from stacktool.stack.model import Submitted
from stacktool.values import Value, replace
from stacktool.workspace.bot_state import BatchEntry, LaneState, Request
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import changed_rule_files

_PATIENCE = 1800
"""For this many seconds, a request that cannot be read keeps its batch from changing."""


class LineEntry(Value, frozen=True):
    """One change in a lane's line, with its request and the commit that would land it."""

    item: QueueItem
    change: Submitted
    entry: BatchEntry
    rule_files: tuple[str, ...] = ()
    """The files that this change edits among those that say what may land."""


class Lane:
    """One line of requests, with the trials that test them and the branches those run on.

    The queue has a single lane, which holds every request. All that the batch decides goes by a
    lane and its `LaneState`, and nothing by the queue as a whole. A `Lane` lasts for one round.
    """

    def __init__(self, tick: Tick, state: LaneState) -> None:
        self._tick, self.state = tick, state

    @property
    def requests(self) -> list[Request]:
        """The requests that wait in this lane now, first in line first."""
        return self._tick.state.queue

    @cached_property
    def trials(self) -> Trials:
        """The lane's trials, with the checks on them that the round has read."""
        return Trials(self._tick, self.state)

    @property
    def record(self) -> Odds:
        """How many of the lane's recent changes were good and bad, which sizes its batches."""
        return Odds(self.state.recent_good, self.state.recent_bad)

    def count_outcome(self, *, good: int = 0, bad: int = 0) -> None:
        """Add changes that have landed (`good`) or were ejected (`bad`) to the lane's record."""
        record = self.record.after(good=good, bad=bad)
        self.state.recent_good, self.state.recent_bad = record.good, record.bad

    def set_batch(self, entries: Sequence[BatchEntry]) -> None:
        """Store these entries as the batch, up to the last one that has a branch.

        The commits behind that one are on no branch, so the next tick might not get them.
        """
        last = max((n for n, one in enumerate(entries, 1) if one.started is not None), default=0)
        self.state.batch = list(entries[:last])

    def stand_by(self, *, is_held: bool) -> None:
        """Give up the trials of a lane that has no ready request, unless the queue is held.

        Held requests keep their trials, so that they can land the moment that the hold ends.
        """
        wanted = {number for one in self.requests for number in one.pins if is_held}
        self.set_batch([*takewhile(lambda entry: entry.number in wanted, self.state.batch)])
        self.state.wake = None
        if self.state.trunk and not self.state.batch:
            self.state.trunk.settled = True

    def within_reach(self) -> Iterator[Request]:
        """Yield the requests that a batch has room for, and tell the others that they wait.

        A request with a priority, or with a change in the batch, is yielded whatever the room. One
        that waits has its `ready`, `facts` and `expected` reset.
        """
        tested, ahead = self.state.numbers, 0
        for request in self.requests:
            is_plain = request.priority == "normal" and tested.isdisjoint(request.pins)
            if ahead >= MAX_BATCH and is_plain:
                request.ready, request.facts, request.expected = False, "", None
                self._tick.replies.note_queued(request, "It waits its turn, behind a full batch.")
            else:
                yield request
                ahead += len(request.pins) if request.ready else 0

    def commits_to_watch(self) -> set[str]:
        """Return the commits whose checks the lane needs: trunk's tip, and each pushed trial."""
        if not (self.requests and self._tick.policy.bot.queue == "batch"):
            return set()
        trials = [*self.state.batch, *filter(None, [self.state.trunk])]
        return {existing_tip(self._tick.view), *(t.commit for t in trials if t.started is not None)}

    def digest(self) -> str:
        """Return a digest of the requests in or ready for the batch, to tell when to plan again."""
        return digest([(one.comment, one.facts, one.ready) for one in self._batched()])

    def has_unreadable_request(self) -> bool:
        """Return whether a request in the batch has begun to hit errors in the last half hour."""
        failing = (one.failing_since for one in self._batched() if one.failing_since)
        return any(clock.now() - since < _PATIENCE for since in failing)

    def _batched(self) -> list[Request]:
        """Return the requests that are ready for the batch, or have a change in it."""
        tested = self.state.numbers
        return [one for one in self.requests if one.ready or not tested.isdisjoint(one.pins)]


def build_line(
    tick: Tick, items: Sequence[QueueItem], earlier: Sequence[BatchEntry]
) -> list[LineEntry]:
    """Build a commit for each change of the ready `items`, each on top of the one before.

    Commits of the `earlier` batch are kept where they are unchanged, and a change that several
    requests share stands in the line once. One that conflicts with a change ahead is left out, with
    what is stacked on it. The line ends at a change to the rule files, so that those behind it are
    judged and tested by the new rules.
    """
    context, stored = tick.context, {entry.number: entry for entry in earlier}
    wanted = _in_order(items, earlier)
    line: dict[int, LineEntry] = {}
    onto = items[0].stack.trunk_tip
    for number, (item, change) in wanted.items():
        if change.below in wanted and change.below not in line:
            continue
        try:
            entry = _batch_entry(context, item, change, stored.get(number), tick.policy.land, onto)
        except Refused:
            continue
        rule_files = tuple(changed_rule_files(context, onto, entry.commit))
        line[number], onto = LineEntry(item, change, entry, rule_files), entry.commit
        if rule_files:
            break
    return list(line.values())


def _in_order(
    items: Sequence[QueueItem], earlier: Sequence[BatchEntry]
) -> dict[int, tuple[QueueItem, Submitted]]:
    """Return the items' changes by number, in the order in which they go into the line.

    Reverts come first, then what CI is testing, high priority, the rest of the batch, and the
    others.
    """
    wanted: dict[int, tuple[QueueItem, Submitted]] = {}
    for item in sorted(items, key=lambda item: ("revert", "high", "normal").index(item.rank)):
        for change in item.stack.unlanded:
            wanted.setdefault(change.number, (item, change))
    places = {entry.number: place for place, entry in enumerate(earlier)}
    running = max((places[entry.number] for entry in earlier if entry.is_running), default=-1)

    def turn(number: int) -> tuple[int, int]:
        """Return the key that sorts a change into the line: its group, and its earlier place."""
        rank, place = wanted[number][0].rank, places.get(number, len(places))
        if rank == "revert":
            return 0, place
        return (1 if place <= running else 2 if rank == "high" else 3), place

    return {number: wanted[number] for number in sorted(wanted, key=turn)}


def urgent_ends(line: Sequence[LineEntry]) -> list[int]:
    """Return the line's length up to the end of each revert or high-priority request."""
    ends = {
        place.item.request.comment: length
        for length, place in enumerate(line, 1)
        if place.item.rank != "normal"
    }
    return sorted(ends.values())


def _batch_entry(
    context: Context,
    item: QueueItem,
    change: Submitted,
    stored: BatchEntry | None,
    policy: LandPolicy,
    onto: str,
) -> BatchEntry:
    """Build the change's commit on top of `onto`, or return `stored` if that is the same commit."""
    verdict, objects = item.verdicts[change.number], context.repo.objects

    def build(approvers: tuple[str, ...]) -> str:
        """Create the commit that would land the change, crediting these approvers."""
        verdicts = {change.number: replace(verdict, approvers=approvers)}
        return build_commits(context, item.stack, [change], verdicts, policy, onto)[0]

    # One more approval is no reason to start CI again.
    if stored and set(stored.approvers) <= set(verdict.approvers):
        old, new = objects.commit(stored.commit), objects.commit(build(stored.approvers))
        if replace(old, sha=new.sha) == new:
            return stored
    return BatchEntry(
        number=change.number, commit=build(verdict.approvers), approvers=verdict.approvers
    )
