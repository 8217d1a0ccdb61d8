"""Builds the batch queue's lines: the ready changes as commits, one on top of another.

The lines are built afresh from the patches in every round. A commit that the state names, and that
CI may have tested, is kept only if it is the very commit that its patch builds there, or lacks
nothing but what trunk has since gained in other lanes.
"""

from collections.abc import Mapping, Sequence

from stacktool.bot.queue.items import QueueItem
from stacktool.bot.queue.plan import URGENT_TRIES
from stacktool.bot.queue.schedule import Candidate, Group, form_lines
from stacktool.bot.tick import Tick
from stacktool.errors import Refused
from stacktool.landing.by_push import build_commits
from stacktool.read.queries import existing_tip
from stacktool.stack.model import Submitted
from stacktool.values import Value, replace
from stacktool.workspace.bot_state import BatchEntry, FailedRun
from stacktool.workspace.trunk_files import changed_rule_files

_Wanted = Mapping[int, tuple[QueueItem, Submitted]]


class Place(Value, frozen=True):
    """One change in a line, with its request and the trial that ends at it."""

    item: QueueItem
    change: Submitted
    commit: str
    """The commit that would land it. `entry.commit` is the one that CI is given."""
    entry: BatchEntry
    lanes: frozenset[str]
    """The change's own lanes. `entry.lanes` adds those of the changes ahead of it."""
    rule_files: tuple[str, ...] = ()
    """The files that this change edits among those that say what may land."""

    @property
    def earlier_failures(self) -> list[FailedRun]:
        """The runs in which the change failed alone on trunk, before it was set aside."""
        return self.item.request.suspects.get(self.change.number, [])

    @property
    def failures(self) -> list[FailedRun]:
        """Those earlier runs, and then the red runs of the trial that ends at the change."""
        return [*self.earlier_failures, *self.entry.failures]


class BuiltLine(Value, frozen=True):
    """Changes that are tested together and land in order, and the lanes that they take up."""

    places: Sequence[Place]
    lanes: frozenset[str]
    left_out: frozenset[int]
    """The changes that belong in the line, and could not be built there."""

    @property
    def entries(self) -> list[BatchEntry]:
        return [place.entry for place in self.places]

    @property
    def urgent_ends(self) -> tuple[int, ...]:
        """The line's length up to the end of each revert or high-priority request."""
        ends = {
            place.item.request.comment: length
            for length, place in enumerate(self.places, 1)
            if place.item.rank != "normal"
        }
        return tuple(sorted(ends.values()))

    @property
    def bystanders(self) -> list[int]:
        """The places of the changes that could go ahead of the first, and are no suspects.

        There are none if the first is urgent.
        """
        first = self.places[0]
        return [
            length
            for length, place in enumerate(self.places if first.item.rank == "normal" else (), 1)
            if not place.item.request.suspects and first.change.number not in place.item.lanes
        ]


def fetch_batches(tick: Tick) -> None:
    """Fetch the commits that are under test, and forget each batch that the server has lost."""
    state, transport = tick.state, tick.context.transport

    def can_get(entries: Sequence[BatchEntry]) -> bool:
        """Fetch the commits of those entries that have a branch, and tell if all are here."""
        return transport.can_get([one.commit for one in entries if one.started is not None])

    state.set_batches(state.batches if can_get(state.batch) else filter(can_get, state.batches))


def build_lines(tick: Tick, items: Sequence[QueueItem], red: frozenset[str]) -> list[BuiltLine]:
    """Sort the changes of the ready `items` into lines, and build a commit for each.

    The line with the request that is first in the queue comes first. A change that several requests
    share stands in a line once. `red` are the lanes whose checks trunk fails.
    """
    batch, running = tick.state.batch, tick.state.under_test()
    wanted = _in_order(items, [entry.number for entry in batch], running)
    # An entry without a branch may have been rebuilt on a newer trunk, and never been pushed.
    lost = tick.context.repo.objects.missing(entry.commit for entry in batch)
    stored = {entry.number: entry for entry in batch if entry.commit not in lost}
    candidates = [
        Candidate(n, item.lanes[n], running.get(n), _may_mend(item, stored))
        for n, (item, _) in wanted.items()
    ]
    lines = (_build_line(tick, group, wanted, stored) for group in form_lines(candidates, red))
    turns = {item.request.comment: turn for turn, item in enumerate(items)}
    return sorted(
        (line for line in lines if line.places),
        key=lambda line: min(turns[place.item.request.comment] for place in line.places),
    )


def _may_mend(item: QueueItem, stored: Mapping[int, BatchEntry]) -> bool:
    """Return whether the request is urgent, and has not yet used up its runs on a red trunk."""
    failures = (len(stored[number].failures) for number in item.lanes if number in stored)
    return item.rank != "normal" and max(failures, default=0) < URGENT_TRIES


def _in_order(
    items: Sequence[QueueItem], batched: Sequence[int], running: Mapping[int, int]
) -> _Wanted:
    """Return the items' changes by number, in the order in which they go into the lines.

    Reverts come first, then what CI is testing, high priority, the rest of the batches, and the
    others.
    """
    wanted: dict[int, tuple[QueueItem, Submitted]] = {}
    for item in sorted(items, key=lambda item: ("revert", "high", "normal").index(item.rank)):
        for change in item.stack.unlanded:
            wanted.setdefault(change.number, (item, change))
    places = {number: place for place, number in enumerate(batched)}

    def turn(number: int) -> tuple[int, int]:
        """Return the key that sorts a change into its line: its group, and its earlier place."""
        rank, place = wanted[number][0].rank, places.get(number, len(places))
        if rank == "revert":
            return 0, place
        return (1 if number in running else 2 if rank == "high" else 3), place

    return {number: wanted[number] for number in sorted(wanted, key=turn)}


def _build_line(
    tick: Tick, group: Group, wanted: _Wanted, stored: Mapping[int, BatchEntry]
) -> BuiltLine:
    """Build a commit for each change of the group, on top of the one before.

    One that conflicts with a change ahead is left out, with what is stacked on it. The line ends at
    a change to the rule files, so that those behind it are judged and tested by the new rules.
    """
    places: dict[int, Place] = {}
    for number in group.numbers:
        item, change = wanted[number]
        if change.below in wanted and change.below not in places:
            continue
        ahead = next(reversed(places.values()), None)
        try:
            places[number] = _build_place(tick, item, change, stored.get(number), ahead)
        except Refused:
            continue
        if places[number].rule_files:
            break
    return BuiltLine([*places.values()], group.lanes, frozenset(group.numbers) - {*places})


def _build_place(
    tick: Tick, item: QueueItem, change: Submitted, stored: BatchEntry | None, ahead: Place | None
) -> Place:
    """Build the change's commit on the one `ahead`, and keep a `stored` trial that holds."""
    context, verdict = tick.context, item.verdicts[change.number]
    objects, onto = context.repo.objects, ahead.commit if ahead else item.stack.trunk_tip

    def build(approvers: tuple[str, ...]) -> str:
        """Create the commit that would land the change, crediting these approvers."""
        verdicts = {change.number: replace(verdict, approvers=approvers)}
        return build_commits(context, item.stack, [change], verdicts, tick.policy.land, onto)[0]

    # One more approval is no reason to start CI again.
    if stored and not set(stored.approvers) <= set(verdict.approvers):
        stored = None
    approvers = stored.approvers if stored else verdict.approvers
    commit = build(approvers)
    # Where trunk has renamed a file, the commit changes another path than the patch does.
    lanes = item.lanes[change.number] | tick.lanes_between(onto, commit)
    needed = lanes.union(ahead.entry.lanes if ahead else ())
    if stored and replace(objects.commit(stored.commit), sha=commit) == objects.commit(commit):
        entry, commit = stored, stored.commit
    elif stored and _still_holds(tick, stored, commit, needed):
        entry = stored
    else:
        commit = commit if approvers == verdict.approvers else build(verdict.approvers)
        entry = BatchEntry(number=change.number, commit=commit, approvers=verdict.approvers)
    _set_lanes(entry, needed)
    rule_files = tuple(changed_rule_files(context, onto, commit))
    return Place(item, change, commit, entry, lanes, rule_files)


def _still_holds(tick: Tick, trial: BatchEntry, commit: str, lanes: frozenset[str]) -> bool:
    """Return whether a pushed trial speaks for `commit` in these lanes, although the two differ.

    It does if they differ only in other lanes, and only in files that the trial has as trunk once
    had them. So whoever forges the state cannot slip a file of their own into what CI runs.
    """
    repo = tick.context.repo
    if trial.started is None or tick.lanes_between(trial.commit, commit) & lanes:
        return False
    if repo.objects.commit(trial.commit).message != repo.objects.commit(commit).message:
        return False
    base = repo.history.merge_base(trial.commit, existing_tip(tick.view))
    differing = set(tick.paths_between(trial.commit, commit))
    return base is not None and differing.isdisjoint(tick.paths_between(base, trial.commit))


def _set_lanes(entry: BatchEntry, lanes: frozenset[str]) -> None:
    """Record which lanes' checks the trial needs, and forget its failures in any other.

    A trial needs fewer once the changes ahead have landed. If only their checks had failed, its own
    may still be running.
    """
    own = [failure for failure in entry.failures if lanes.intersection(failure.lanes)]
    if entry.failures and not own and entry.pushes < 2:
        entry.settled, entry.counted = False, []
    entry.lanes, entry.failures = tuple(sorted(lanes)), own
