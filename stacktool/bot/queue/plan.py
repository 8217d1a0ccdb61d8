"""The batch queue's one decision: what to land, what to throw out, and what to test next.

The ready changes stand in one line, and a trial tests the first few of them. What CI has to find
is the first bad change, so each trial ends where its result tells the most: the ends cut the
chance of that change's position into equal parts. The same rule sizes a fresh batch and bisects a
red one.
"""

import math
from collections.abc import Mapping

from stacktool.stack.pulls import CheckState
from stacktool.values import Value

MAX_BATCH = 64
_MEMORY = 0.995
"""How much of the record each further change leaves: about the last 200 count."""
_PRIOR_GOOD, _PRIOR_BAD = 19, 1


class Land(Value, frozen=True):
    count: int


class Eject(Value, frozen=True):
    """The first in line fails on trunk all by itself."""


class RunTrials(Value, frozen=True):
    trials: frozenset[int]
    """The lengths of those to keep or start. Any other is of no more use."""


class Odds(Value, frozen=True):
    """How recent changes fared."""

    good: float = 0
    bad: float = 0

    @property
    def failure_rate(self) -> float:
        return (self.bad + _PRIOR_BAD) / (self.good + self.bad + _PRIOR_GOOD + _PRIOR_BAD)

    def after(self, *, good: int = 0, bad: int = 0) -> "Odds":
        kept = _MEMORY ** (good + bad)
        return Odds(round(self.good * kept + good, 3), round(self.bad * kept + bad, 3))


def decide(
    waiting: int, trials: Mapping[int, CheckState], parallel: int, record: Odds
) -> Land | Eject | RunTrials:
    """`trials` has the outcome so far of each, by the number of changes that it holds."""
    if green := [length for length, state in trials.items() if state == "passed"]:
        return Land(max(green))
    red = min((length for length, state in trials.items() if state == "failed"), default=None)
    if red == 1:
        return Eject()
    longest = min(waiting, MAX_BATCH) if red is None else red - 1
    chosen = {n for n, state in trials.items() if state == "pending" and n <= longest}
    wanted = _ends(longest, red, parallel, 1 - record.failure_rate) - chosen
    while wanted and len(chosen) < parallel:
        # Next to a trial that is running, another would tell little.
        best = max(wanted, key=lambda n: (min((abs(n - c) for c in chosen), default=0), n))
        chosen.add(best)
        wanted.remove(best)
    return RunTrials(frozenset(chosen | ({red} if red else set())))


def _ends(longest: int, red: int | None, parallel: int, good: float) -> set[int]:
    if red and longest <= parallel:
        return set(range(1, longest + 1))
    doubt = 1 - good**red if red else 1
    shares = (doubt * part / (parallel + 1) for part in range(1, parallel + 1))
    ends = (round(math.log(1 - share) / math.log(good)) for share in shares)
    return {min(max(end, 1), longest) for end in ends} - {0}
