"""Lengths of time, as people write them."""

import re

from stacktool.errors import UsageError

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_duration(text: str) -> float:
    """The seconds in `90`, `90s`, `30m`, `2h` or `1d`."""
    if match := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhd]?)", text.strip().lower()):
        return float(match[1]) * _SECONDS[match[2]]
    raise UsageError(f"{text!r} is not a length of time", hint="Write it like 90s, 30m or 2h.")
