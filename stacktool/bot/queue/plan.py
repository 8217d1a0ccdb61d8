"""The decision for one line of the batch queue: what to land, throw out, or test next.

Ready changes that share lanes stand in one line, and a trial tests the first few of them. What CI
has to find is the first bad change. A green run proves that there is none in its trial. A red one
is only evidence, since it may be a flake, and trunk itself is a suspect too: the trial of no
changes.

So each place has a chance of being the first bad one, and each trial ends where its result tells
the most: the ends cut that chance into equal parts. The same rule sizes a fresh batch, bisects a
red one, and runs a suspect again until the blame is sure. That can take several runs, so a change
that is likely to blame lets the others go first.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Literal

from stacktool.values import Value, field

MAX_BATCH = 64
_SURE = 0.99
_DOOMED = 0.9
_LIKELY = 0.5
_MANY_RUNNERS = 5
"""With this many runs at once, a long line loses less by broken batches than by a suspect."""
URGENT_TRIES = 2
"""On a red trunk, more runs of a change that does not mend it would tell nothing."""
_MEMORY = 0.995
"""The weight that older outcomes keep with each new one, so that about the last 200 count."""
_PRIOR_GOOD, _PRIOR_BAD = 19, 1
_KINDS_OF_CHECK = {0.0005: 0.7, 0.05: 0.1, 0.15: 0.15, 0.4: 0.05}
"""For each flake rate, how likely a check is to have it before any of its runs is known."""

TrunkStanding = Literal["proven", "unproven", "suspect"]
"""`proven`: trunk has passed CI since the first failure.

`suspect`: it has failed, and never passed.
"""
_TRUNK_DOUBT: Mapping[TrunkStanding, float] = {"proven": 0, "unproven": 0.02, "suspect": 0.5}


class Odds(Value, frozen=True):
    """How recent changes fared, or one check's recent runs on code that turned out to be good."""

    good: float = 0
    bad: float = 0

    @property
    def failure_rate(self) -> float:
        """The estimated chance that the next change is bad, starting from one in twenty."""
        return (self.bad + _PRIOR_BAD) / (self.good + self.bad + _PRIOR_GOOD + _PRIOR_BAD)

    @property
    def flake_rate(self) -> float:
        """The estimated chance that the check fails on good code."""
        return _flake_rate(self.good, self.bad)

    def after(self, *, good: int = 0, bad: int = 0) -> "Odds":
        """Return the record with these outcomes added, and the older ones counting for less."""
        kept = _MEMORY ** (good + bad)
        return Odds(round(self.good * kept + good, 3), round(self.bad * kept + bad, 3))


@lru_cache(maxsize=4096)
def _flake_rate(good: float, bad: float) -> float:
    """Return the mean of the `_KINDS_OF_CHECK`, each weighted by how well it fits these runs."""
    logs = {
        rate: math.log(prior) + bad * math.log(rate) + good * math.log(1 - rate)
        for rate, prior in _KINDS_OF_CHECK.items()
    }
    weights = {rate: math.exp(log - max(logs.values())) for rate, log in logs.items()}
    return sum(rate * weight for rate, weight in weights.items()) / sum(weights.values())


class Line(Value, frozen=True):
    """What `decide` knows of a line of changes.

    A trial is named by how many changes it holds, and 0 is trunk.
    """

    waiting: int
    """How many changes stand in the line."""
    running: frozenset[int] = frozenset()
    passed: frozenset[int] = frozenset()
    failures: Mapping[int, Sequence[Odds]] = field(default_factory=dict)
    """For each red run of a trial, the record of the check that failed."""
    trunk: TrunkStanding = "proven"
    urgent: tuple[int, ...] = ()
    """The lengths at which each revert and each request of high priority ends."""
    has_revert: bool = False
    is_trunk_due: bool = False
    """Whether trunk, if it seems to be red, is to be tested again now."""
    alibis: Mapping[int, Sequence[Odds]] = field(default_factory=dict)
    """For a change's place, the red runs that held it and failed only in lanes that it is not in.
    """
    suspects: Mapping[int, Sequence[Odds]] = field(default_factory=dict)
    """For the place of each change that was set aside, the runs in which it failed before that."""
    bystanders: Sequence[int] = ()
    """The places of the changes that are no suspects, and could land without the first one."""


class Land(Value, frozen=True):
    """The decision to push the first `count` changes of the line to trunk."""

    count: int


class Eject(Value, frozen=True):
    """The decision that the first change in the line is to blame, and must leave the queue."""


class SetAside(Value, frozen=True):
    """The decision that the first change is likely to blame, and lets others go first."""

    behind: int
    """The place of the last change that goes ahead of it."""


class RunTrials(Value, frozen=True):
    """The decision to go on testing."""

    trials: frozenset[int]
    """The lengths of the trials to keep running or to start. Any other is of no more use."""
    is_trunk_red: bool = False
    """Whether trunk seems to fail by itself, so that only urgent requests are tested."""


Step = Land | Eject | SetAside | RunTrials


def decide(line: Line, parallel: int, record: Odds) -> Step:
    """Choose a line's next step: land what has passed, deal with a culprit, or run trials.

    No trial starts while `parallel` run, but for that of a red trunk. `record` is how recent
    changes fared.
    """
    if line.passed:
        return Land(max(line.passed))
    red = _chances_of_red(line, record.failure_rate)
    if _blames_trunk(line, red):
        mending = (n for n in line.urgent if len(line.failures.get(n, ())) < URGENT_TRIES)
        trunk = {0} if 0 in line.running or (line.is_trunk_due and parallel) else set()
        return RunTrials(_fill_slots(line.running - {0}, mending, parallel) | trunk, True)
    if line.failures.get(1) and red[1] - red[0] >= _SURE:
        return Eject()
    is_likely = line.failures.get(1) and red[1] > _LIKELY
    if is_likely and (passing := _letting_pass(line, parallel, record)):
        return SetAside(passing[-1])
    # Those whom a suspect has let pass are tested without it. It gets a runner that is left over.
    aside = sorted(n for n in line.suspects if n > 1)[:1]
    wanted = _trial_lengths(line, red[: min(aside, default=None)], parallel)
    kept = {n for n in line.running if red[n] < _DOOMED or n <= max([0, *wanted, *aside])}
    first_failure = min(line.failures, default=math.inf)
    urgent = (n for n in line.urgent if max(kept, default=0) < n < first_failure)
    # Next to a trial that is running, another would tell little.
    apart = sorted(wanted, key=lambda n: (min((abs(n - k) for k in kept), default=0), n))
    spare = (n for n in aside if n < first_failure)
    return RunTrials(_fill_slots(kept, [*urgent, *reversed(apart), *spare], parallel))


def is_trunk_red(line: Line) -> bool:
    """Return whether trunk seems to fail by itself. The line may be one of no changes."""
    return _blames_trunk(line, _chances_of_red(line, Odds().failure_rate))


def _blames_trunk(line: Line, red: Sequence[float]) -> bool:
    """Return whether trunk has failed, and the chances in `red` make a flake the less likely."""
    return bool(line.failures.get(0)) and red[0] > _LIKELY


def _letting_pass(line: Line, parallel: int, record: Odds) -> Sequence[int]:
    """Return the places of the changes that would gain by going ahead of the line's first.

    They are one batch at most, so that a flake is soon known, and counts in its check's odds.
    With a second suspect, trunk has to be cleared first, or all would fail in turn on a red one.
    """
    if line.suspects.keys() - {1} and line.trunk != "proven":
        return ()
    if parallel >= _MANY_RUNNERS:
        return line.bystanders[: batch_size(parallel, record)]
    return line.bystanders if len(line.bystanders) <= max(batch_size(1, record), 2) else ()


def batch_size(parallel: int, record: Odds) -> int:
    """Return how many changes one round of CI takes on while nothing fails."""
    line = Line(MAX_BATCH)
    return max(_trial_lengths(line, _chances_of_red(line, record.failure_rate), parallel))


def _chances_of_red(line: Line, failure_rate: float) -> list[float]:
    """Return, for each length of trial from 0 up, the chance that it holds something bad."""
    doubt = _TRUNK_DOUBT[line.trunk] if line.failures else 0
    weights, all_good, flakes = [], 1.0, 0
    for length in range(line.waiting + 1):
        rate = failure_rate if length else doubt
        # Failures in other lanes would have to be flakes, or the work of a second bad change.
        alibi = math.prod(check.flake_rate for check in line.alibis.get(length, ())) + failure_rate
        weights.append(all_good * rate * min(alibi, 1))
        all_good *= 1 - rate
        # If the first bad change comes later, these were all flakes, and each makes more likelier.
        earlier = line.suspects.get(length, ()) if length == 1 else ()
        for check in (*earlier, *line.failures.get(length, ())):
            all_good *= check.after(bad=flakes).flake_rate
            flakes += 1
    total = sum(weights) + all_good
    return [weight / total for weight in accumulate(weights)]


def _trial_lengths(line: Line, red: Sequence[float], parallel: int) -> set[int]:
    """Choose up to `parallel` lengths of trial that cut the chances in `red` into equal parts."""
    lengths = [n for n in range(min(len(red), MAX_BATCH + 1)) if red[n]]
    ends: set[int] = set()
    for part in range(1, parallel + 1 if lengths else 0):
        # A bisection has few places to choose from, and should leave no runner idle.
        free = [n for n in lengths if n not in ends and n <= min(line.failures, default=-1)]
        choice = (free if ends else None) or lengths
        ends.add(min(choice, key=lambda n: abs(red[n] - part / (parallel + 1))))
    return ends


def _fill_slots(kept: Iterable[int], wanted: Iterable[int], parallel: int) -> frozenset[int]:
    """Return the `kept` trials, and the first `wanted` ones that fit in `parallel`."""
    chosen = set(kept)
    for length in wanted:
        if len(chosen) < parallel:
            chosen.add(length)
    return frozenset(chosen)
