"""How long changes wait in four lanes, beside one line with the same runners and arrivals.

In one line every trial needs all four checks. The floor is what no queue can beat that keeps the
order within a lane: endless runners, no flakes, and bad changes that cost nobody any time.
"""

import random
import sys
from dataclasses import replace
from statistics import median

from tools.bench.queue_simulation import Change, Simulation, Tally

HOURS = {"docs": 5 / 60, "tools": 15 / 60, "web": 30 / 60, "server": 1.0}
WIDE, BAD, FLAKY = 0.2, 0.05, 0.15
CHANGES = 1000
SEEDS = range(3000, 3005)
"""None of these was looked at while the queue was tuned."""
LOADS = [(2, 2), (2, 4), (6, 4), (6, 8), (12.5, 8)]
"""Changes an hour, of which 12.5 make 300 a day, and `parallel`."""


def arrivals(seed: int, an_hour: float, count: int = CHANGES) -> list[Change]:
    """Each lane is as likely as any other, and a fifth of the changes are in two."""
    chance, changes, now = random.Random(seed), [], 0.0
    for number in range(1, count + 1):
        now += chance.expovariate(an_hour)
        lanes = chance.sample([*HOURS], 2 if chance.random() < WIDE else 1)
        breaks = lanes[0] if chance.random() < BAD else None
        changes.append(Change(number, number, frozenset(lanes), breaks, now))
    return changes


def in_lanes(changes: list[Change], parallel: int, seed: int) -> Tally:
    return Simulation(changes, HOURS, random.Random(f"CI {seed}"), FLAKY).run(parallel)


def in_one_line(changes: list[Change], parallel: int, seed: int) -> Tally:
    return in_lanes([replace(one, lanes=frozenset(HOURS)) for one in changes], parallel, seed)


def floor(changes: list[Change]) -> list[float]:
    """A change lands when its own slowest check ends, and not before those ahead in its lanes."""
    last, waits = dict.fromkeys(HOURS, 0.0), []
    for change in (change for change in changes if not change.breaks):
        lands = max(max(change.arrives + HOURS[lane], last[lane]) for lane in change.lanes)
        last |= dict.fromkeys(change.lanes, lands)
        waits.append(lands - change.arrives)
    return waits


def median_minutes(tallies: list[Tally]) -> float:
    return 60 * median(wait for tally in tallies for _, wait in tally.waits)


def measure(an_hour: float, parallel: int, seeds=SEEDS, count: int = CHANGES) -> dict[str, float]:
    days = {seed: arrivals(seed, an_hour, count) for seed in seeds}
    lanes, line = (
        [queue(changes, parallel, seed) for seed, changes in days.items()]
        for queue in (in_lanes, in_one_line)
    )
    return {
        "one line": median_minutes(line),
        "lanes": median_minutes(lanes),
        "floor": 60 * median(wait for changes in days.values() for wait in floor(changes)),
        "ratio": median_minutes(lanes) / median_minutes(line),
        "worst seed": max(
            median_minutes([a]) / median_minutes([b]) for a, b in zip(lanes, line, strict=True)
        ),
        "wronged in 1000": 1000 * sum(tally.wronged for tally in lanes) / count / len(days),
        "runs a change": sum(tally.ci_runs for tally in lanes) / count / len(days),
    }


if __name__ == "__main__":
    seeds = [int(seed) for seed in sys.argv[1:]] or SEEDS
    print(f"Median minutes from the command to trunk, over the seeds {[*seeds]}")
    for an_hour, parallel in LOADS:
        figures = measure(an_hour, parallel, seeds).items()
        load = f"{an_hour:4} an hour, parallel {parallel:2}:"
        print(load, ", ".join(f"{name} {value:.2f}" for name, value in figures), flush=True)
