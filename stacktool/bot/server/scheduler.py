"""Folds any number of wake-ups into one tick at a time for each repository.

A wake-up during a tick asks for one more, since the running one may have read too early. A busy
repository gets a burst of prompt ticks and then one a minute, which keeps a stream of
check events from using up the rate limit. As that runs low, the gaps grow.
"""

import threading
import time
from collections.abc import Callable

from stacktool.bot.server.accounts import Installation
from stacktool.forge.protocol import RateLimit

WORKERS = 4
_GATHER_SECONDS = 0.3
_GAP_SECONDS = 60
_BURST = 20
_RESERVE = 0.05


def rest_after(budget: RateLimit | None, now: float) -> float:
    """Return the seconds to wait after a tick so that the rate limit lasts until it is renewed.

    That is 0 while at least half of the limit is left.
    """
    if not budget or budget.remaining * 2 >= budget.limit:
        return 0
    left = min(max(budget.reset - now, 0), 3600)
    return left * budget.spent / max(budget.remaining - budget.limit * _RESERVE, budget.spent, 1)


class Scheduler:
    """Runs ticks on a few worker threads, never two at once for one repository."""

    def __init__(self, tick: Callable[[str, Installation], float]) -> None:
        """`tick` takes a repository and its installation, and must not raise.

        It returns the seconds for which that repository is to get no other.
        """
        self._tick = tick
        self._changed = threading.Condition()
        self._due: dict[str, tuple[float, Installation]] = {}
        self._running: set[str] = set()
        self._next_slot: dict[str, float] = {}
        self._rested: dict[str, float] = {}
        self._is_stopping = False
        self._workers = [threading.Thread(target=self._work, daemon=True) for _ in range(WORKERS)]

    def start(self) -> None:
        """Start the worker threads."""
        for worker in self._workers:
            worker.start()

    def wake(self, repository: str, installation: Installation) -> None:
        """Schedule a tick for the repository, unless one is due already."""
        name = repository.lower()
        with self._changed:
            if name not in self._due:
                now = time.monotonic()
                slot = max(self._next_slot.get(name, -1e9), now - _BURST * _GAP_SECONDS)
                self._next_slot[name] = slot + _GAP_SECONDS
                self._due[name] = max(slot, now + _GATHER_SECONDS), installation
                self._changed.notify()

    def load(self) -> tuple[int, int]:
        """Return how many ticks are running, and how many are due."""
        with self._changed:
            return len(self._running), len(self._due)

    def stop(self, seconds: float) -> bool:
        """Start no more ticks, and return whether the running ones ended within `seconds`."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()
            return self._changed.wait_for(lambda: not self._running, seconds)

    def _work(self) -> None:
        """Run due ticks one after another, until the scheduler stops. This is one worker thread."""
        while turn := self._take():
            try:
                self._rested[turn[0]] = self._tick(*turn) + time.monotonic()
            finally:
                with self._changed:
                    self._running.remove(turn[0])
                    self._changed.notify_all()

    def _take(self) -> tuple[str, Installation] | None:
        """Wait until a repository is due, and return it with its installation.

        It is marked as running, and is no longer due. Returns None on stopping.
        """
        with self._changed:
            while not self._is_stopping:
                free = (
                    (max(at, self._rested.get(name, at)), name)
                    for name, (at, _) in self._due.items()
                )
                first = min((one for one in free if one[1] not in self._running), default=None)
                if first and first[0] <= time.monotonic():
                    self._running.add(first[1])
                    self._changed.notify()
                    return first[1], self._due.pop(first[1])[1]
                self._changed.wait(first[0] - time.monotonic() if first else None)
        return None
