"""Decides when to send a request, when to wait and when to give up, for any forge.

A request is tried once by whoever builds it, and raises `TransientError` if it is worth another
try. All waiting happens here, in the caller's thread and with no request in flight, so that the
user sees one countdown and Ctrl-C works at once.
"""

import itertools
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from stacktool import clock
from stacktool.errors import StacktoolError
from stacktool.progress import Progress

T = TypeVar("T")

WIDTH = 4
"""How many requests may be in flight at once."""
CREATIONS_PER_MINUTE = 75
"""GitHub allows 80, and counts what the user does on the web meanwhile."""
LONGEST_WAIT = 20 * 60
_FAULT_RETRIES = 4
_LIMIT_RETRIES = 8

Job = Callable[[], Iterable["Job"]]
"""A function that tries some requests once, and returns the jobs that their responses call for."""


class TransientError(Exception):
    """A request failed, and another try may not. A write may have happened all the same."""

    def __init__(self, reason: str, details: Iterable[str] = ()) -> None:
        super().__init__(reason)
        self.reason = reason
        self.details = tuple(details)
        """The server's words and its id of the request, to show if the tries run out."""
        self.advanced = False
        """Part of the work got done, so the count of fruitless tries starts again."""


class TimedOut(TransientError):
    """The forge ran out of time or resources. A smaller request may fit."""


class Unauthorized(TransientError):
    """A 401 for a token that may well be valid. The request had no effect."""


class RateLimited(TransientError):
    """The forge asks us to slow down, perhaps saying for how many seconds."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Pacer:
    """Retries requests with backoff, runs a few at once, and stays under the limit on creations."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._creations: deque[float] = deque(maxlen=CREATIONS_PER_MINUTE)
        self.is_slowed = False
        """Once the forge has pushed back, requests go one at a time."""

    @property
    def width(self) -> int:
        """How many requests may be in flight together."""
        return 1 if self.is_slowed else WIDTH

    def retry(self, attempt: Callable[[], T]) -> T:
        """Call `attempt` until it raises no `TransientError`, waiting between tries, or give up."""
        backoff = _Backoff(self._progress)
        while True:
            try:
                return attempt()
            except TransientError as transient:
                self.is_slowed = True
                backoff.wait(transient)

    def once(self, write: Callable[[], object], has_arrived: Callable[[], bool]) -> None:
        """Retry a write that must not happen twice, asking `has_arrived` before each new try."""
        tries = itertools.count()
        self.retry(lambda: (next(tries) and has_arrived()) or write())

    def run(self, jobs: Iterable[Job]) -> None:
        """Run these jobs and all that they return, a few at once, with retries.

        A transient error slows the pacer down, and too many of them raise.
        """
        waiting = deque(jobs)
        backoff = _Backoff(self._progress)
        while waiting:
            wave = [waiting.popleft() for _ in range(min(self.width, len(waiting)))]
            failed = []
            for job, outcome in zip(wave, _try_together(wave), strict=True):
                if isinstance(outcome, TransientError):
                    failed.append(outcome)
                    waiting.appendleft(job)
                else:
                    backoff = _Backoff(self._progress)
                    # New jobs go first, so that halving requests to a dead server gives up early.
                    waiting.extendleft(reversed([*outcome]))
            if failed:
                self.is_slowed = True
                backoff.wait(max(failed, key=backoff.delay))

    def make_room(self, count: int) -> None:
        """Wait until `count` more pull requests or comments fit under the limit for a minute."""
        excess = len(self._creations) + count - CREATIONS_PER_MINUTE
        if excess > 0 and (seconds := self._creations[excess - 1] + 60 - clock.now()) > 0:
            self._progress.wait(
                seconds, "Staying under the limit on new pull requests and comments"
            )

    def count_creations(self, count: int) -> None:
        """Record that `count` things were just created, for `make_room`.

        Call this after the response, since the forge counted them no later than that.
        """
        self._creations.extend([clock.now()] * count)


def _try_together(jobs: Sequence[Job]) -> list[Iterable[Job] | TransientError]:
    """Run the jobs once, each in its own thread, and return their results or transient errors."""
    if len(jobs) == 1:
        return [_try(jobs[0])]
    from concurrent.futures import Future, wait

    def work(job: Job, outcome: Future[Iterable[Job] | TransientError]) -> None:
        """Run one job, and put its result or its error into the future."""
        try:
            outcome.set_result(_try(job))
        except Exception as error:
            outcome.set_exception(error)

    outcomes: list[Future[Iterable[Job] | TransientError]] = [Future() for _ in jobs]
    for pair in zip(jobs, outcomes, strict=True):
        # An executor's threads would hold up Ctrl-C until the server had answered.
        threading.Thread(target=work, args=pair, daemon=True).start()
    wait(outcomes)
    return [outcome.result() for outcome in outcomes]


def _try(job: Job) -> Iterable[Job] | TransientError:
    """Run a job once, and return its `TransientError` instead of raising it."""
    try:
        return job()
    except TransientError as transient:
        return transient


class _Backoff:
    """Counts the failed tries since anything last got done, and waits longer after each."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._faults = self._limits = 0
        self._waited = 0.0

    def delay(self, transient: TransientError) -> float:
        """Return the seconds to wait: what the server asked for, or a doubling time."""
        if not isinstance(transient, RateLimited):
            return 2.0**self._faults
        return 60 * 2.0**self._limits if transient.seconds is None else transient.seconds

    def wait(self, transient: TransientError) -> None:
        """Wait before the next try, or raise a `StacktoolError` if too many tries have failed."""
        if transient.advanced:
            self._faults, self._limits, self._waited = 0, 0, 0.0
        seconds = self.delay(transient)
        if isinstance(transient, RateLimited):
            self._limits += 1
            when = f"in {math.ceil(seconds / 60)} min"
        else:
            self._faults += 1
            when = "when the host is back"
        self._waited += seconds
        is_exhausted = self._faults > _FAULT_RETRIES or self._limits > _LIMIT_RETRIES
        if is_exhausted or self._waited > LONGEST_WAIT:
            raise StacktoolError(
                transient.reason,
                details=transient.details,
                rerun=f"Run the same command again {when}. It carries on where it stopped.",
            ) from None
        self._progress.wait(seconds, transient.reason)
