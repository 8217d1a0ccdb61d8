"""Lengths of time, as people write them."""

import re

from stacktool.errors import UsageError

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_duration(text: str) -> float:
    """Return the seconds in `90`, `90s`, `30m`, `2h` or `1d`."""
    if match := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhd]?)", text.strip().lower()):
        return float(match[1]) * _SECONDS[match[2]]
    raise UsageError(f"{text!r} is not a length of time", hint="Write it like 90s, 30m or 2h.")


def roughly(seconds: float) -> str:
    """Return a length of time in its two largest units, such as `5m`, `2h 10m` or `3d 4h`."""
    hours, minutes = divmod(max(int(seconds), 0) // 60, 60)
    if hours >= 24:
        return f"{hours // 24}d {hours % 24}h"
    return f"{hours}h {minutes}m" if hours else f"{minutes}m"
