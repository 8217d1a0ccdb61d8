"""Sorts the ready changes into lines that share no lane, and shares the CI runs among those.

Like `plan.py`, which decides within one line, this is pure. It only settles who waits for whom.
Whether a trial still vouches for what would land is checked on the commits, in `lines.py`.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from stacktool.bot.queue.plan import Line, Odds, RunTrials, Step, decide
from stacktool.values import Value, replace


class Candidate(Value, frozen=True):
    """A ready change, as `form_lines` sees it."""

    number: int
    lanes: frozenset[str]
    trial: int | None = None
    """A value that it shares with the changes that a running trial holds along with it."""
    may_mend: bool = False
    """Whether it is urgent, and so is tested even on a red trunk."""


class Group(Value, frozen=True):
    """Some changes in order, and the lanes that they take up together."""

    numbers: tuple[int, ...]
    lanes: frozenset[str]


def form_lines(candidates: Sequence[Candidate], red: frozenset[str]) -> list[Group]:
    """Sort the changes, which come in their turn, into lines that share no lane.

    A change that would tie two lines together is in none, until only one of them is left. Nor is
    any later change that shares a lane with it, so it is never starved. A change that trunk's `red`
    lanes hold takes up no others.
    """
    lines: list[Group] = []
    reserved: frozenset[str] = frozenset()
    for unit in _units(candidates, red):
        met = [at for at, line in enumerate(lines) if line.lanes & unit.lanes]
        if unit.lanes & reserved or len(met) > 1:
            reserved |= unit.lanes
        elif met:
            line = lines[met[0]]
            lines[met[0]] = Group(line.numbers + unit.numbers, line.lanes | unit.lanes)
        else:
            lines.append(unit)
    return lines


def _units(candidates: Sequence[Candidate], red: frozenset[str]) -> Iterator[Group]:
    """Yield each change by itself, except that those of a running trial stay together."""
    for _, members in groupby(
        candidates, lambda one: -one.number if one.trial is None else one.trial
    ):
        unit = [*members]
        lanes = (one.lanes if one.may_mend else one.lanes & red or one.lanes for one in unit)
        yield Group(tuple(one.number for one in unit), frozenset().union(*lanes))


def decide_all(
    lines: Sequence[Line], parallel: int, record: Odds, *, has_idle_lane: bool
) -> list[Step]:
    """Choose the next step of each line, so that at most `parallel` trials run in all.

    Free runners go first to the lines that have none, in their order. If the queue `has_idle_lane`,
    no line takes the last one for a second trial, so that a change in that lane can start at once.
    """
    lines = _with_room_for_reverts(lines, parallel)
    free = parallel - sum(len(line.running) for line in lines)
    steps = []
    for line in lines:
        steps.append(decide(line, min(len(line.running), parallel) or int(free > 0), record))
        free -= _runs(steps[-1], line) - len(line.running)
    free -= has_idle_lane
    # A line that has given up a doomed trial may have left a runner for one before it.
    for at in sorted(range(len(lines)), key=lambda at: _runs(steps[at], lines[at])):
        used = _runs(steps[at], lines[at])
        share = max(free, int(not used and free + has_idle_lane > 0))
        if share > 0:
            steps[at] = decide(lines[at], used + share, record)
            free -= _runs(steps[at], lines[at]) - used
    return steps


def _runs(step: Step, line: Line) -> int:
    """Return how many trials the line runs after this step."""
    return len(step.trials if isinstance(step, RunTrials) else line.running)


def _with_room_for_reverts(lines: Sequence[Line], parallel: int) -> list[Line]:
    """Return the lines, less the last trials of others where a revert would lack a runner."""
    lines = [*lines]
    needed = sum(line.has_revert and not (line.running or line.failures) for line in lines)
    for at in reversed(range(len(lines))):
        excess = needed + sum(len(line.running) for line in lines) - parallel
        if needed and excess > 0 and not lines[at].has_revert:
            lines[at] = replace(lines[at], running=frozenset(sorted(lines[at].running)[:-excess]))
    return lines
