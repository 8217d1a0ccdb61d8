"""The sandbox's time: the real one, until a test sets it."""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from stacktool.sandbox.model.refusals import Refusal


class Clock:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._source: Callable[[], float] = time.time
        self._offset = 0.0

    def now(self) -> float:
        return self._source() + self._offset

    def advance(self, seconds: float) -> None:
        self._offset += seconds
        self._on_change()

    def set(self, moment: float) -> None:
        """Stops the clock at these seconds since the epoch; only `advance` moves it on."""
        self._source, self._offset = lambda: moment, 0.0
        self._on_change()

    def reset(self) -> None:
        self._source, self._offset = time.time, 0.0


def timestamp(moment: float | None) -> str | None:
    return None if moment is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def parse_timestamp(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        raise Refusal(422, f"{text} is not a time in ISO 8601 format.") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
