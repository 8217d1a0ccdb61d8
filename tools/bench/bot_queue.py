"""The batch queue's throughput on a simulated clock, beside testing one change at a time.

The decisions are the bot's own. Only CI is made up: a trial takes half an hour, and fails if it
holds a bad change, or else by chance.
"""

import random

from tools.bench.queue_simulation import Change, Simulation, Tally

STACKS = 334
FIRST_STACKS = 100
"""A shorter run shows what it costs to learn how flaky CI is."""
CHANGES_IN_A_STACK = 3
BAD = 0.05
FLAKY = 0.15
CI_HOURS = 0.5
SEEDS = 20


def waiting(chance: random.Random, count: int) -> list[Change]:
    stacks = enumerate((s for s in range(count) for _ in range(CHANGES_IN_A_STACK)), 1)
    lanes = frozenset({"all"})
    return [Change(n, s, lanes, "all" if chance.random() < BAD else None) for n, s in stacks]


def one_at_a_time(chance: random.Random, stacks: int = STACKS) -> Tally:
    """What stands on a bad change leaves with it, untested, as it does in the batch queue."""
    landed, runs, broken = 0, 0, None
    for change in waiting(chance, stacks):
        if change.stack != broken:
            runs += 1
            landed += not change.breaks
            broken = change.stack if change.breaks else broken
    return Tally(landed, runs, runs * CI_HOURS)


def in_batches(chance: random.Random, parallel: int, flaky: float, stacks: int = STACKS) -> Tally:
    return Simulation(waiting(chance, stacks), {"all": CI_HOURS}, chance, flaky).run(parallel)


def measure(stacks: int = STACKS) -> dict[str, dict[str, float]]:
    """For each queue, over all seeds together, and the gain of its worst seed."""
    plain = [one_at_a_time(random.Random(seed), stacks) for seed in range(SEEDS)]
    queues = {"one at a time": plain} | {
        f"parallel {parallel}, {flaky:.0%} flaky": [
            in_batches(random.Random(seed), parallel, flaky, stacks) for seed in range(SEEDS)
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
