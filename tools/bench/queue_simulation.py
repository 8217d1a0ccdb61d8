"""The batch queue on a simulated clock, for the benchmarks `bot_queue` and `bot_lanes`.

The decisions are the bot's own: `form_lines` and `decide_all`. Only CI is made up. Each lane has
one check, which takes a fixed time and fails if the trial holds a change that is bad in that lane.
A run of good code fails by chance, in one of its checks.
"""

import math
import random
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from stacktool.bot.queue.plan import (
    MAX_BATCH,
    Eject,
    Land,
    Line,
    Odds,
    RunTrials,
    SetAside,
    is_trunk_red,
)
from stacktool.bot.queue.schedule import Candidate, Group, decide_all, form_lines


@dataclass(frozen=True)
class Change:
    number: int
    stack: int
    lanes: frozenset[str]
    breaks: str | None = None
    """The lane whose check it fails, if it is bad."""
    arrives: float = 0


@dataclass(frozen=True)
class Failure:
    started: float
    lane: str


@dataclass
class Trial:
    holds: frozenset[int] = frozenset()
    base: int = 0
    """How many changes had landed when it was built."""
    lanes: frozenset[str] = frozenset()
    started: float | None = None
    """None unless it is running, or has passed."""
    red: frozenset[str] = frozenset()
    """The lanes whose checks are going to fail in this run."""
    has_passed: bool = False
    failures: list[Failure] = field(default_factory=list)

    @property
    def is_running(self) -> bool:
        return self.started is not None and not self.has_passed


@dataclass(frozen=True)
class Tally:
    landed: int
    ci_runs: int
    hours: float
    wronged: int = 0
    """Good changes that were blamed, with those that left because they stood on one."""
    waits: Sequence[tuple[Change, float]] = ()
    """Each change that landed, with its hours in the queue."""


class Simulation:
    def __init__(
        self,
        changes: Sequence[Change],
        hours: Mapping[str, float],
        chance: random.Random,
        flaky: float = 0,
    ) -> None:
        """`hours` says how long the check of each lane takes."""
        self.changes = {change.number: change for change in changes}
        self.hours, self.chance, self.flaky = hours, chance, flaky
        self.coming = deque(changes)
        self.queue: list[Change] = []
        self.trunk: list[Change] = []
        self.batches: list[list[int]] = []
        self.trials: dict[int, Trial] = {}
        """By the number of the change at which each ends."""
        self.trunk_trials: dict[str, Trial] = {lane: Trial() for lane in hours}
        self.trunk_passed = dict.fromkeys(hours, 0.0)
        self.suspects: dict[int, list[Failure]] = {}
        self.record, self.checks = Odds(), dict.fromkeys(hours, Odds())
        self.now, self.runs, self.wronged = 0.0, 0, 0
        self.waits: list[tuple[Change, float]] = []

    def run(self, parallel: int) -> Tally:
        while self.queue or self.coming:
            if not self._plan(parallel) and (self.queue or self.coming):
                self._wait()
        return Tally(len(self.trunk), self.runs, self.now, self.wronged, self.waits)

    def _plan(self, parallel: int) -> bool:
        """One round of the bot. Returns whether another follows at once."""
        groups = self._groups()
        lines = [self._line(group) for group in groups]
        self.batches = [[*group.numbers] for group in groups]
        self.trials = {n: self.trials[n] for b in self.batches for n in b if n in self.trials}
        busy = frozenset().union(*(change.lanes for change in self.queue))
        steps = decide_all(lines, parallel, self.record, has_idle_lane=busy != self.hours.keys())
        for group, step in zip(groups, steps, strict=True):
            if isinstance(step, Land):
                self._land(group.numbers[: step.count])
                return True
            if not isinstance(step, RunTrials):
                self._take_out(group, step)
                return True
        self._start(groups, steps)
        if (running := len(self._running())) > parallel:
            raise AssertionError(f"{running} CI runs at once")
        return False

    def _groups(self) -> list[Group]:
        running, batched = {}, []
        for line, batch in enumerate(self.batches):
            trials = [(at, self.trials[n]) for at, n in enumerate(batch, 1) if n in self.trials]
            live = max((at for at, one in trials if one.started is not None), default=0)
            running |= dict.fromkeys(batch[:live], line)
            batched += batch[: max((at for at, one in trials if one.failures), default=0)]
        ahead, ready = Counter[str](), {}
        for change in self.queue:
            if change.number in running or all(ahead[lane] < MAX_BATCH for lane in change.lanes):
                ready[change.number] = change
                ahead.update(change.lanes)
            elif len(ahead) == len(self.hours) and min(ahead.values()) >= MAX_BATCH:
                break
        order = [n for n in dict.fromkeys([*running, *batched, *ready]) if n in ready]
        candidates = [Candidate(n, ready[n].lanes, running.get(n)) for n in order]
        turns = {number: turn for turn, number in enumerate(ready)}
        lines = form_lines(candidates, frozenset(filter(self._is_red, self.hours)))
        return sorted(lines, key=lambda group: min(map(turns.__getitem__, group.numbers)))

    def _trunk_failures(self, lane: str) -> list[Failure]:
        """One run can test trunk for several lanes, and each goes by its own check."""
        return [failure for failure in self.trunk_trials[lane].failures if failure.lane == lane]

    def _is_red(self, lane: str) -> bool:
        failures = self._odds(self._trunk_failures(lane))
        return bool(failures) and is_trunk_red(Line(0, failures={0: failures}, trunk="unproven"))

    def _line(self, group: Group) -> Line:
        changes = dict(enumerate(map(self.changes.__getitem__, group.numbers), 1))
        known = [n for n, change in changes.items() if change.number in self.trials]
        trials = {n: trial for n in known if (trial := self._kept_trial(group, n))}
        trunks = [self.trunk_trials[lane] for lane in sorted(group.lanes)]
        worst = max(map(self._trunk_failures, sorted(group.lanes)), key=len)
        suspects = {n: runs for n, c in changes.items() if (runs := self.suspects.get(c.number))}
        red = [(n, failure) for n, trial in trials.items() for failure in trial.failures]
        runs = [*(failure for _, failure in red), *(f for one in suspects.values() for f in one)]
        first = {f.lane: f.started for f in sorted(runs, key=lambda failure: -failure.started)}
        is_proven = all(self.trunk_passed[lane] > at for lane, at in first.items())
        aside = {changes[1].stack, *(changes[place].stack for place in suspects)}
        failures = {0: worst} | {n: trial.failures for n, trial in trials.items()}
        return Line(
            waiting=len(changes),
            running=frozenset(n for n, one in trials.items() if one.is_running)
            | {0 for trunk in trunks if trunk.is_running},
            passed=frozenset(n for n, trial in trials.items() if trial.has_passed),
            failures={n: self._odds(runs) for n, runs in failures.items() if runs},
            trunk="proven" if is_proven and not worst else "unproven",
            is_trunk_due=True,
            alibis={
                place: self._odds([f for n, f in red if n >= place and f.lane not in change.lanes])
                for place, change in (changes.items() if red and len(group.lanes) > 1 else ())
            },
            suspects={place: self._odds(runs) for place, runs in suspects.items()},
            bystanders=[n for n, change in changes.items() if change.stack not in aside],
        )

    def _lanes(self, numbers: Sequence[int]) -> frozenset[str]:
        return frozenset().union(*(self.changes[number].lanes for number in numbers))

    def _kept_trial(self, group: Group, length: int) -> Trial | None:
        """The trial of the line's first changes, unless trunk has since moved in their lanes."""
        numbers = group.numbers[:length]
        trial, lanes = self.trials.pop(numbers[-1]), self._lanes(numbers)
        gained = self.trunk[trial.base :]
        unseen = (change for change in gained if change.number not in trial.holds)
        is_same = trial.holds.difference(change.number for change in gained) == {*numbers}
        if not is_same or any(change.lanes & lanes for change in unseen):
            return None
        self.trials[numbers[-1]] = trial
        trial.lanes, trial.failures = lanes, [f for f in trial.failures if f.lane in lanes]
        if trial.is_running and self._end(trial) <= self.now:
            self._finish(trial)
        return trial

    def _odds(self, failures: Sequence[Failure]) -> list[Odds]:
        return [self.checks[failure.lane] for failure in failures]

    def _land(self, numbers: Sequence[int]) -> None:
        changes = [self.changes[number] for number in numbers]
        trials = [self.trials.pop(number) for number in numbers if number in self.trials]
        if any(change.breaks for change in changes):
            raise AssertionError("a lane went red on trunk")
        flakes = [f for n in numbers for f in self.suspects.pop(n, ())]
        self._learn(flakes + [f for one in trials for f in one.failures], trials)
        for lane in trials[-1].lanes:
            self.trunk_trials[lane], self.trunk_passed[lane] = Trial(), self.now
        self.record = self.record.after(good=len(changes))
        self.trunk += changes
        self.waits += [(change, self.now - change.arrives) for change in changes]
        self.queue = [change for change in self.queue if change.number not in numbers]
        self.batches = [[n for n in batch if n not in numbers] for batch in self.batches]

    def _learn(self, flakes: Sequence[Failure], trials: Sequence[Trial]) -> None:
        for lane, odds in self.checks.items():
            good = sum(trial.has_passed and lane in trial.lanes for trial in trials)
            self.checks[lane] = odds.after(good=good, bad=sum(f.lane == lane for f in flakes))

    def _take_out(self, group: Group, step: Eject | SetAside) -> None:
        """Ejects the line's first change and what stands on it, or sets them aside."""
        first = self.changes[group.numbers[0]]
        leaving = [change for change in self.queue if change.stack == first.stack]
        self.queue = [change for change in self.queue if change.stack != first.stack]
        self.record = self.record.after(bad=first.number not in self.suspects)
        if isinstance(step, Eject):
            self.wronged += 0 if first.breaks else sum(not change.breaks for change in leaving)
        else:
            passing = group.numbers[: step.behind]
            end = max(at for at, one in enumerate(self.queue, 1) if one.number in passing)
            self.queue[end:end] = leaving
            self.suspects.setdefault(first.number, []).extend(self.trials[first.number].failures)
        self.trials = {n: trial for n, trial in self.trials.items() if n not in group.numbers}

    def _start(self, groups: Sequence[Group], steps: Sequence[RunTrials]) -> None:
        tested = set()
        for group, step in zip(groups, steps, strict=True):
            for length, number in enumerate(group.numbers, 1):
                if length in step.trials:
                    held = group.numbers[:length]
                    fresh = Trial(frozenset(held), len(self.trunk), self._lanes(held))
                    self._push(self.trials.setdefault(number, fresh))
                elif number in self.trials:
                    self.trials[number].started = None
                if step.is_trunk_red:
                    self.suspects.pop(number, None)
            if 0 in step.trials:
                tested |= group.lanes
                self._test_trunk(group)
        for trunk in self.trunk_trials.values():
            if tested.isdisjoint(trunk.lanes):
                trunk.started = None

    def _test_trunk(self, group: Group) -> None:
        trunks = [self.trunk_trials[lane] for lane in sorted(group.lanes)]
        if not any(trunk.is_running for trunk in trunks):
            own = [f for lane in sorted(group.lanes) for f in self._trunk_failures(lane)]
            trials = [Trial(failures=own), *filter(None, map(self.trials.get, group.numbers))]
            failed = {failure.lane for trial in trials for failure in trial.failures}
            failed |= {f.lane for number in group.numbers for f in self.suspects.get(number, ())}
            trunk = Trial(lanes=group.lanes & failed or group.lanes, failures=own)
            self.trunk_trials |= dict.fromkeys(trunk.lanes, trunk)
            self._push(trunk)

    def _push(self, trial: Trial) -> None:
        if trial.is_running:
            return
        red = {self.changes[number].breaks for number in trial.holds}
        if self.chance.random() < self.flaky:
            red.add(self.chance.choice(sorted(trial.lanes)))
        trial.started, trial.red = self.now, frozenset(filter(None, red))
        self.runs += 1

    def _running(self) -> list[Trial]:
        shared = {id(trial): trial for trial in self.trunk_trials.values()}
        return [trial for trial in (*self.trials.values(), *shared.values()) if trial.is_running]

    def _end(self, trial: Trial) -> float:
        """A run is over for the bot at its first failure, or when all its checks have passed."""
        failing = [self.hours[lane] for lane in trial.red & trial.lanes]
        return trial.started + min(failing or [max(map(self.hours.get, trial.lanes))])

    def _finish(self, trial: Trial) -> None:
        if red := sorted(trial.red & trial.lanes):
            trial.failures.append(Failure(trial.started, min(red, key=self.hours.get)))
            trial.started = None
            return
        trial.has_passed = True
        if not trial.holds:
            self._learn(trial.failures, [trial])
            trial.failures = []
            self.trunk_passed |= dict.fromkeys(trial.lanes, self.now)

    def _wait(self) -> None:
        running, arrival = self._running(), self.coming[0].arrives if self.coming else math.inf
        self.now = min([arrival, *map(self._end, running)])
        if self.now == math.inf:
            raise AssertionError("changes wait, and nothing is tested")
        for trial in running:
            if self._end(trial) <= self.now:
                self._finish(trial)
        while self.coming and self.coming[0].arrives <= self.now:
            self.queue.append(self.coming.popleft())
