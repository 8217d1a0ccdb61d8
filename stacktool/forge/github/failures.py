"""GitHub's many ways of saying no, sorted into: try again, ask for less, or stop.

Messages are matched by substring, because their wording drifts. Only untyped errors are searched
for single words such as "timeout", since a typed one can quote a branch of that name.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from stacktool import clock
from stacktool.forge.http import Response
from stacktool.forge.pacing import RateLimited, TimedOut, TransientError
from stacktool.forge.rest import words_of

_SECONDARY = re.compile(r"secondary rate limit|abuse detection|submitted too quickly", re.I)
_TIMEOUT = re.compile(r"timeout|timed out|in time|something went wrong", re.I)
_LIMIT_TYPES = frozenset({"RATE_LIMITED", "RATE_LIMIT"})
_SIZE_TYPES = frozenset({"RESOURCE_LIMITS_EXCEEDED", "MAX_NODE_LIMIT_EXCEEDED"})
_FAULT_TYPES = frozenset({"SERVICE_UNAVAILABLE", "INTERNAL"})
_ACCESS_TYPES = frozenset({"FORBIDDEN", "INSUFFICIENT_SCOPES"})
_TOKEN = re.compile(r"not accessible by|required scopes|refusing to allow")
NOT_IN_PLAN = "Upgrade to GitHub"
"""The start of a refusal that means that the repository cannot have any rules."""


class TooBig(TimedOut):
    """GitHub said that the size was at fault, so there is no need to wait."""


class GraphqlError(msgspec.Struct, frozen=True):
    """An entry of a GraphQL reply's `errors`."""

    message: str = ""
    type: str | None = None
    path: tuple[str | int, ...] | None = None

    @property
    def is_denial(self) -> bool:
        return self.type in _ACCESS_TYPES


def http_transient(response: Response) -> TransientError | None:
    status, headers = response.status, response.headers
    if status in (403, 422, 429):
        said = " ".join(words_of(response))
        told = "retry-after" in headers or "rate limit" in said.lower()
        if status == 429 or _SECONDARY.search(said) or (status == 403 and told):
            return _limited(said, headers)
        if status == 403 and not said and headers.get("x-ratelimit-remaining") == "0":
            return _limited(said, headers)
    if status == 503 and "retry-after" in headers:
        return RateLimited("GitHub is unavailable", _seconds_to_wait(headers))
    if status in (502, 504):
        return TimedOut(f"GitHub answered {status}")
    return TransientError(f"GitHub answered {status}") if status >= 500 or status == 408 else None


def graphql_transient(
    problems: Sequence[GraphqlError], headers: Mapping[str, str]
) -> TransientError | None:
    """The gravest reason among these to try again, if there is one."""
    untyped = " ".join(problem.message for problem in problems if problem.type is None)
    types = {problem.type for problem in problems}
    said = " ".join(problem.message for problem in problems)
    if types & _LIMIT_TYPES or _SECONDARY.search(said) or "rate limit" in untyped.lower():
        return _limited(said, headers)
    if types & _SIZE_TYPES:
        return TooBig("GitHub found the request too big")
    if types & _FAULT_TYPES or _TIMEOUT.search(untyped):
        return TimedOut("GitHub did not finish the request")
    return None


def blames_token(said: Iterable[str]) -> bool:
    return any(map(_TOKEN.search, said))


def _limited(said: str, headers: Mapping[str, str]) -> RateLimited:
    if _SECONDARY.search(said):
        return RateLimited("GitHub asks to slow down", _seconds_to_wait(headers))
    return RateLimited("GitHub's rate limit is used up", _seconds_to_wait(headers))


def _seconds_to_wait(headers: Mapping[str, str]) -> float | None:
    if (after := headers.get("retry-after", "")).isdecimal():
        return max(int(after), 1)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        seconds = int(reset) + 1 - clock.now()
        # A reset in the past means that the two clocks disagree.
        return seconds if seconds > 0 else None
    return None
