"""The batch queue's throughput on a simulated clock, beside testing one change at a time.

The decisions are the bot's own. Only CI is made up: a trial takes half an hour, and fails if it
holds a bad change, or else by chance.
"""

import random
from dataclasses import dataclass

from stacktool.bot.queue.plan import Eject, Land, Line, Odds, decide

STACKS = 334
FIRST_STACKS = 100
"""A shorter run shows what it costs to learn how flaky CI is."""
CHANGES_IN_A_STACK = 3
BAD = 0.05
FLAKY = 0.15
CI_HOURS = 0.5
SEEDS = 20


@dataclass(frozen=True)
class Change:
    stack: int
    is_bad: bool


@dataclass(frozen=True)
class Tally:
    landed: int
    ci_runs: int
    hours: float
    wronged: int = 0
    """Good changes that were blamed, with those that left because they stood on one."""


def waiting(chance: random.Random, count: int) -> list[Change]:
    stacks = (stack for stack in range(count) for _ in range(CHANGES_IN_A_STACK))
    return [Change(stack, chance.random() < BAD) for stack in stacks]


def one_at_a_time(chance: random.Random, stacks: int = STACKS) -> Tally:
    """What stands on a bad change leaves with it, untested, as it does in the batch queue."""
    landed, runs, broken = 0, 0, None
    for change in waiting(chance, stacks):
        if change.stack != broken:
            runs += 1
            landed += not change.is_bad
            broken = change.stack if change.is_bad else broken
    return Tally(landed, runs, runs * CI_HOURS)


class Simulation:
    """A trial goes by the number of changes that it holds."""

    def __init__(self, chance: random.Random, flaky: float = 0, stacks: int = STACKS) -> None:
        self.line, self.chance, self.flaky = waiting(chance, stacks), chance, flaky
        self.running: dict[int, tuple[float, float]] = {}
        """When each started, and when it ends."""
        self.failed: dict[int, list[float]] = {}
        """When each red run started."""
        self.passed: set[int] = set()
        self.changes, self.check = Odds(), Odds()
        self.now = self.trunk_passed = 0.0
        self.landed = self.runs = self.wronged = 0

    def run(self, parallel: int) -> Tally:
        while self.line:
            step = decide(self._line(), parallel, self.changes)
            if isinstance(step, Land):
                self._land(step.count)
            elif isinstance(step, Eject):
                self._eject()
            else:
                # While it takes trunk for red, the bot tests trunk again.
                self._test(step.trials | ({0} if step.is_trunk_red else set()), parallel)
        return Tally(self.landed, self.runs, self.now, self.wronged)

    def _line(self) -> Line:
        first = min((start for starts in self.failed.values() for start in starts), default=0)
        return Line(
            waiting=len(self.line),
            running=frozenset(self.running),
            passed=frozenset(self.passed),
            failures={n: [self.check] * len(runs) for n, runs in self.failed.items()},
            trunk="proven" if self.trunk_passed > first else "unproven",
        )

    def _land(self, count: int) -> None:
        if any(change.is_bad for change in self.line[:count]):
            raise AssertionError("trunk went red")
        flakes = sum(len(runs) for n, runs in self.failed.items() if n <= count)
        self.check = self.check.after(good=len(self.passed), bad=flakes)
        self.changes = self.changes.after(good=count)
        self.line, self.landed = self.line[count:], self.landed + count
        self.running = {n - count: run for n, run in self.running.items() if n > count}
        self.failed = {n - count: runs for n, runs in self.failed.items() if n > count}
        self.passed, self.trunk_passed = set(), self.now

    def _eject(self) -> None:
        culprit = self.line[0]
        leaving = [change for change in self.line if change.stack == culprit.stack]
        self.wronged += 0 if culprit.is_bad else sum(not change.is_bad for change in leaving)
        self.line, self.changes = self.line[len(leaving) :], self.changes.after(bad=1)
        self.running, self.failed = {}, {}

    def _test(self, lengths: frozenset[int], parallel: int) -> None:
        if len(lengths - {0}) > parallel:
            raise AssertionError("too many CI runs at once")
        self.runs += len(lengths - self.running.keys())
        self.running = {n: self.running.get(n, (self.now, self.now + CI_HOURS)) for n in lengths}
        self.now = min(end for _, end in self.running.values())
        for length in sorted(n for n, (_, end) in self.running.items() if end == self.now):
            start, _ = self.running.pop(length)
            if any(one.is_bad for one in self.line[:length]) or self.chance.random() < self.flaky:
                self.failed.setdefault(length, []).append(start)
            elif length:
                self.passed.add(length)
            else:
                self.check = self.check.after(good=1, bad=len(self.failed.pop(0, ())))
                self.trunk_passed = self.now


def measure(stacks: int = STACKS) -> dict[str, dict[str, float]]:
    """For each queue, over all seeds together, and the gain of its worst seed."""
    plain = [one_at_a_time(random.Random(seed), stacks) for seed in range(SEEDS)]
    queues = {"one at a time": plain} | {
        f"parallel {parallel}, {flaky:.0%} flaky": [
            Simulation(random.Random(seed), flaky, stacks).run(parallel) for seed in range(SEEDS)
        ]
        for parallel in (1, 4)
        for flaky in (0, FLAKY)
    }
    thousands = SEEDS * stacks * CHANGES_IN_A_STACK / 1000
    return {
        name: {
            "landed_an_hour": _speed(runs),
            "ci_runs_a_change": sum(run.ci_runs for run in runs) / sum(run.landed for run in runs),
            "gain": _speed(runs) / _speed(plain),
            "worst_gain": min(_speed([a]) / _speed([b]) for a, b in zip(runs, plain, strict=True)),
            "wronged_in_1000": sum(run.wronged for run in runs) / thousands,
        }
        for name, runs in queues.items()
    }


def _speed(runs: list[Tally]) -> float:
    return sum(run.landed for run in runs) / sum(run.hours for run in runs)


if __name__ == "__main__":
    for stacks in (STACKS, FIRST_STACKS):
        print(f"{stacks} stacks")
        for name, figures in measure(stacks).items():
            print(f"  {name:22}", ", ".join(f"{key} {value:.2f}" for key, value in figures.items()))
