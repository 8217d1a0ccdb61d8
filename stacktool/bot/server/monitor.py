"""What the server knows of its own ticks: for `/healthz`, and for Prometheus."""

import threading
from collections.abc import Sequence
from functools import partial
from itertools import product

from prometheus_client import CollectorRegistry, Counter, Gauge

from stacktool import clock
from stacktool.bot.run import TickResult
from stacktool.commands.queue import LaneSummary

_STUCK_SECONDS = 30 * 60
"""The time that the bot's workflow allows a tick in GitHub Actions."""


class Monitor:
    """Keeps the Prometheus metrics of each repository, and knows whether the server is healthy."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._lock = threading.Lock()
        self._failing: dict[str, bool] = {}
        self._started: dict[str, float] = {}
        self.sweep_fails = False
        self._depth = self._gauge("queue_depth", "Requests in the queue.")
        self._oldest = self._gauge("queue_oldest_wait_seconds", "The age of its oldest request.")
        self._left = self._gauge("rate_limit_remaining", "What is left of the tightest limit.")
        self._failure = self._gauge("tick_failing", "1 if the last tick failed.")
        self._lanes: dict[str, set[str]] = {}
        self._lane_gauges = (
            self._gauge("lane_depth", "Requests in the lane.", "lane"),
            self._gauge("lane_oldest_wait_seconds", "The age of its oldest request.", "lane"),
            self._gauge("lane_trials", "Trials that are running its checks.", "lane"),
            self._gauge("lane_red", "1 if a red trunk holds the lane.", "lane"),
        )
        self._ejections = self._counter("ejections", "Requests that ended unlanded.", "cause")
        self._runs = self._counter("ci_runs", "Trials pushed for CI.")
        self._ticks = self._counter("ticks", "Ticks, by how they ended.", "outcome")

    def begin(self, repository: str) -> None:
        """Record that a tick has started on the repository, so that one that hangs is noticed."""
        with self._lock:
            self._started[repository] = clock.now()

    def record(self, repository: str, result: TickResult | None, *, failed: bool) -> None:
        """Record that a tick has ended, and update the repository's metrics from its result."""
        with self._lock:
            self._failing[repository] = failed
            self._started.pop(repository, None)
        self._failure.labels(repository).set(failed)
        self._ticks.labels(repository, "failed" if failed else "ok").inc()
        if result is None:
            return
        self._depth.labels(repository).set(result.waiting)
        self._oldest.labels(repository).set_function(partial(_age, result.oldest))
        self._record_lanes(repository, result.lanes)
        self._runs.labels(repository).inc(result.ci_runs)
        for cause in filter(None, (request.cause for request in result.requests)):
            self._ejections.labels(repository, cause).inc()
        if result.rate_limit:
            self._left.labels(repository).set(result.rate_limit.remaining)

    def _record_lanes(self, repository: str, lanes: Sequence[LaneSummary]) -> None:
        """Set the gauges of the repository's lanes, and drop those of lanes that are gone."""
        depth, oldest, trials, red = self._lane_gauges
        for lane in lanes:
            depth.labels(repository, lane.name).set(lane.waiting)
            oldest.labels(repository, lane.name).set_function(partial(_age, lane.oldest))
            trials.labels(repository, lane.name).set(len(lane.trials))
            red.labels(repository, lane.name).set(lane.red)
        names = {lane.name for lane in lanes}
        for name, gauge in product(self._lanes.pop(repository, set()) - names, self._lane_gauges):
            gauge.remove(repository, name)
        self._lanes[repository] = names

    def keep_only(self, repositories: set[str]) -> None:
        """Drop the gauges and failures of all other repositories, which the App was taken off."""
        with self._lock:
            for name in self._failing.keys() - repositories:
                del self._failing[name]
                for gauge in (self._depth, self._oldest, self._left, self._failure):
                    gauge.remove(name)
                self._record_lanes(name, ())

    def health(self) -> tuple[bool, int, int]:
        """Return whether the server is well, and how many repositories fail and hang.

        One repository's mistake must not get the server restarted for all. A tick that hangs must,
        since only a restart frees its worker and its repository.
        """
        with self._lock:
            failing = sum(self._failing.values())
            stuck = sum(clock.now() - at > _STUCK_SECONDS for at in self._started.values())
            all_fail = self.sweep_fails or 0 < failing == len(self._failing)
            return not (all_fail or stuck), failing, stuck

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        """Register a Prometheus gauge that is labelled by repository, and by `labels`."""
        return Gauge(f"stacktool_{name}", meaning, ["repository", *labels], registry=self.registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        """Register a Prometheus counter that is labelled by repository, and by `labels`."""
        return Counter(
            f"stacktool_{name}", meaning, ["repository", *labels], registry=self.registry
        )


def _age(moment: int | None) -> float:
    """Return the seconds since `moment`, or 0 if there is none."""
    return clock.now() - moment if moment else 0
