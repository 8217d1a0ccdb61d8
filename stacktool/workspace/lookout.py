"""Decides when a command that waits reads the forge again, so that it can wait all day.

GitHub gives a user 5,000 points an hour, and one reading of a long stack can cost a hundred. So a
command that waits on such a stack only glances at it, and reads it again when that shows a change.
A glance only ever decides when to read. Nothing is judged by it.
"""

from collections.abc import Callable

from stacktool import clock
from stacktool.forge.guarded import Forge

POINTS_A_SECOND = 800 / 3600
_BURST = 150
"""How many points may be spent ahead of that rate. Together they stay under 1,000 in any hour."""
_READ_ANYWAY = 180
"""After this many seconds a reading is due without news, for what a glance cannot see."""

Glance = Callable[[], object]


class Lookout:
    """Keeps account of the points that one wait has spent, and of what its last glance saw."""

    def __init__(self, forge: Forge, interval: float) -> None:
        """`interval` is the seconds between two calls of `is_due`, once the wait has settled."""
        self._forge, self._interval = forge, interval
        self._counted, self._counted_at = forge.points, clock.now()
        self._debt = 0.0
        """The points that were spent beyond the steady rate, which time pays off."""
        self._cost = 0
        """What the last reading cost."""
        self._read_at: float | None = None
        """When the last reading was done. None while one is under way."""
        self._seen: object = None

    def begin_after_reading(self, glance: Glance) -> None:
        """Count all that the command has spent so far as one reading, and glance at its result."""
        self._counted = 0
        self._settle()
        if not self._is_cheap:
            self._seen = glance()

    def is_due(self, glance: Glance) -> bool:
        """Return whether to read again now. If it does, the caller must.

        A cheap reading is always due. A dear one is due when `glance` gives something new or
        minutes have passed, if the points allow it.
        """
        age = self._settle()
        if not self._is_cheap:
            if self._debt and self._debt + self._cost > _BURST:
                return False
            is_overdue, before = age >= _READ_ANYWAY and self._debt < 1, self._seen
            self._seen = glance()
            self._settle()
            if self._seen == before and not is_overdue:
                return False
        self._read_at = None
        return True

    def note_failure(self) -> None:
        """Record that a reading has failed, so that what was last glanced at counts as news."""
        self._seen = None

    @property
    def _is_cheap(self) -> bool:
        """Whether the last reading could be repeated at every interval."""
        return self._cost <= POINTS_A_SECOND * self._interval

    def _settle(self) -> float:
        """Bring the debt up to date, and return the seconds since the last reading."""
        now, spent = clock.now(), self._forge.points - self._counted
        if self._read_at is None:
            self._read_at, self._cost = now, spent
        self._debt = max(self._debt + spent - (now - self._counted_at) * POINTS_A_SECOND, 0)
        self._counted, self._counted_at = self._forge.points, now
        return now - self._read_at
