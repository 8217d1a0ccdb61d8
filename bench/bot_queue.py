"""The batch queue's throughput on a simulated clock, beside testing one change at a time.

The decisions are the bot's own. Only CI is made up: a trial takes half an hour, and fails if and
only if it holds a bad change.
"""

import random
from dataclasses import dataclass

from stacktool.bot.queue.plan import Eject, Land, Odds, decide
from stacktool.stack.pulls import CheckState

STACKS = 100
CHANGES_IN_A_STACK = 3
BAD = 0.05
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


def waiting(chance: random.Random) -> list[Change]:
    stacks = (stack for stack in range(STACKS) for _ in range(CHANGES_IN_A_STACK))
    return [Change(stack, chance.random() < BAD) for stack in stacks]


def one_at_a_time(chance: random.Random) -> Tally:
    """What stands on a bad change leaves with it, untested, as it does in the batch queue."""
    landed, runs, broken = 0, 0, None
    for change in waiting(chance):
        if change.stack != broken:
            runs += 1
            landed += not change.is_bad
            broken = change.stack if change.is_bad else broken
    return Tally(landed, runs, runs * CI_HOURS)


class Simulation:
    def __init__(self, chance: random.Random) -> None:
        self.line = waiting(chance)
        self.trials: dict[int, float] = {}
        """When each ends, by the number of changes that it holds."""
        self.record = Odds()
        self.now, self.landed, self.runs = 0.0, 0, 0

    def run(self, parallel: int) -> Tally:
        while self.line:
            outcomes = {length: self._outcome(length) for length in self.trials}
            step = decide(len(self.line), outcomes, parallel, self.record)
            if isinstance(step, Land):
                self._land(step.count)
            elif isinstance(step, Eject):
                self._eject()
            else:
                self._test(step.trials, parallel)
        return Tally(self.landed, self.runs, self.now)

    def _outcome(self, length: int) -> CheckState:
        if self.trials[length] > self.now:
            return "pending"
        return "failed" if any(change.is_bad for change in self.line[:length]) else "passed"

    def _land(self, count: int) -> None:
        if any(change.is_bad for change in self.line[:count]):
            raise AssertionError("trunk went red")
        self.line, self.landed = self.line[count:], self.landed + count
        self.trials = {n - count: end for n, end in self.trials.items() if n > count}
        self.record = self.record.after(good=count)

    def _eject(self) -> None:
        culprit = self.line[0]
        if not culprit.is_bad:
            raise AssertionError("a good change was blamed")
        self.line = [change for change in self.line if change.stack != culprit.stack]
        self.trials, self.record = {}, self.record.after(bad=1)

    def _test(self, lengths: frozenset[int], parallel: int) -> None:
        self.runs += len(lengths - self.trials.keys())
        self.trials = {n: self.trials.get(n, self.now + CI_HOURS) for n in lengths}
        running = [end for end in self.trials.values() if end > self.now]
        if len(running) > parallel:
            raise AssertionError("too many CI runs at once")
        self.now = min(running)


def measure() -> dict[str, dict[str, float]]:
    """For each queue, over all seeds together, and the gain of its worst seed."""
    plain = [one_at_a_time(random.Random(seed)) for seed in range(SEEDS)]
    queues = {"one at a time": plain} | {
        f"batch, parallel {parallel}": [
            Simulation(random.Random(seed)).run(parallel) for seed in range(SEEDS)
        ]
        for parallel in (1, 4)
    }
    return {
        name: {
            "landed_an_hour": _speed(runs),
            "ci_runs_a_change": sum(run.ci_runs for run in runs) / sum(run.landed for run in runs),
            "gain": _speed(runs) / _speed(plain),
            "worst_gain": min(_speed([a]) / _speed([b]) for a, b in zip(runs, plain, strict=True)),
        }
        for name, runs in queues.items()
    }


def _speed(runs: list[Tally]) -> float:
    return sum(run.landed for run in runs) / sum(run.hours for run in runs)


if __name__ == "__main__":
    for name, figures in measure().items():
        print(f"{name:18}", ", ".join(f"{key} {value:.2f}" for key, value in figures.items()))
