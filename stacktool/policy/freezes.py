"""Merge freezes that the policy schedules: once, every week or every day, in a given time zone."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta

import msgspec

from stacktool.policy.toml import BadValue

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONDAY = datetime(2001, 1, 1)
_TIME = re.compile(r"(?:([a-z]{3,9}) +)?([0-9]{1,2}):([0-9]{2})")
_DATE = re.compile(r"[0-9-]+")
_FORMS = '"2031-12-23 18:00", "Fri 16:00" or "22:00"'


class Freeze(msgspec.Struct, frozen=True, kw_only=True):
    """One entry of `[bot.freezes]`: a time during which nothing is merged."""

    start: str
    """When it begins: `"22:00"` daily, `"Fri 16:00"` weekly, or `"2031-12-23 18:00"` once."""
    end: str
    """When it ends, in the same form. A date without a time includes that whole day."""
    timezone: str
    """The time zone of both, such as `"Europe/Berlin"`."""

    def __post_init__(self) -> None:
        """Refuse times that differ in form or are out of order, and an unknown time zone."""
        from zoneinfo import ZoneInfo

        (start, period), (end, other) = (
            _parse_time(self.start, "start"),
            _parse_time(self.end, "end"),
        )
        if period != other:
            raise BadValue("`start` and `end` must be written in the same form.", "end")
        if end == start or (end < start and not period):
            raise BadValue("`end` must come after `start`.", "end")
        try:
            ZoneInfo(self.timezone.strip())
        except (KeyError, ValueError, OSError):
            problem = '`timezone` must name a time zone, such as "Europe/Berlin" or "UTC".'
            raise BadValue(problem, "timezone") from None

    def ends(self, moment: float) -> datetime | None:
        """Return when the freeze ends if it is in force at `moment`, and otherwise None."""
        from zoneinfo import ZoneInfo

        zone = ZoneInfo(self.timezone.strip())
        now = datetime.fromtimestamp(moment, zone).replace(tzinfo=None)
        (start, period), (end, _) = _parse_time(self.start, "start"), _parse_time(self.end, "end")
        if period:
            start, length = now - (now - start) % period, (end - start) % period
            end = start + length
        return end.replace(tzinfo=zone) if start <= now < end else None


def in_force(freezes: Mapping[str, Freeze], moment: float) -> tuple[datetime, str] | None:
    """Return the end and the name of the freeze in force at `moment` that lasts longest, if any."""
    ends = ((end, name) for name, freeze in freezes.items() if (end := freeze.ends(moment)))
    return max(ends, default=None)


def _parse_time(text: str, key: str) -> tuple[datetime, timedelta | None]:
    """Parse the `start` or `end` of a freeze into a wall-clock time, and how often it recurs.

    The period is a day, a week, or None for a single date. `key` names the setting for an error.
    """
    try:
        if found := _TIME.fullmatch(text.strip().lower()):
            time = _MONDAY.replace(hour=int(found[2]), minute=int(found[3]))
            if not found[1]:
                return time, timedelta(days=1)
            [day] = (index for index, name in enumerate(_DAYS) if name.startswith(found[1]))
            return time + timedelta(days=day), timedelta(weeks=1)
        if not (once := datetime.fromisoformat(text.strip())).tzinfo:
            # "From the 24th to the 31st" takes in the 31st.
            is_last_day = key == "end" and _DATE.fullmatch(text.strip())
            return once + timedelta(days=bool(is_last_day)), None
    except (ValueError, OverflowError):
        pass
    raise BadValue(f"`{key}` must be a time such as {_FORMS}.", key)
