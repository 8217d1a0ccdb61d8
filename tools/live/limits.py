"""Staying under GitHub's published rate limits, which one command cannot do for a whole run."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

# What is counted, in how many seconds, and how many. GitHub allows 80 creations a minute and 500
# an hour, and 900 points a minute, of which a write costs five.
_WINDOWS = (("creation", 60, 78), ("creation", 3600, 480), ("point", 60, 800))
_RESERVE = 100
"""Of the hourly budget, what is left to the account's owner and to the clean-up."""
_CREATION = re.compile(r"\b(?:createPullRequest|addComment|addPullRequestReview)\(")


class Limits:
    """One account's."""

    def __init__(self, now: Callable[[], float], wait: Callable[[float], None]) -> None:
        self._now, self._wait = now, wait
        self._spent: dict[str, list[float]] = defaultdict(list)
        self._resume = 0.0

    def admit(self, method: str, body: Any) -> None:
        """Waits until this request fits."""
        cost, start = _cost(method, body), self._resume
        for kind, seconds, most in _WINDOWS:
            if cost[kind] and (excess := len(self._spent[kind]) + cost[kind] - most) > 0:
                # The extra second is for the time that a request takes to arrive.
                start = max(start, self._spent[kind][excess - 1] + seconds + 1)
        if start > self._now():
            self._wait(start - self._now())
        for kind, count in cost.items():
            self._spent[kind] += [self._now()] * count

    def note(self, headers: Mapping[str, str]) -> None:
        remaining = headers.get("x-ratelimit-remaining", "")
        # Search has a budget of its own, which is smaller than the reserve.
        is_hourly = headers.get("x-ratelimit-resource") in ("core", "graphql")
        if is_hourly and remaining.isdecimal() and int(remaining) < _RESERVE:
            self._resume = max(self._resume, float(headers["x-ratelimit-reset"]) + 1)
        if headers.get("retry-after", "").isdecimal():
            self._resume = max(self._resume, self._now() + int(headers["retry-after"]))


def is_reading(method: str, body: Any) -> bool:
    return _cost(method, body)["point"] == 1


def _cost(method: str, body: Any) -> dict[str, int]:
    if isinstance(body, dict) and (document := body.get("query")):
        points = 5 if document.startswith("mutation") else 1
        return {"point": points, "creation": len(_CREATION.findall(document))}
    return {"point": 1 if method == "GET" else 5, "creation": int(method == "POST")}
