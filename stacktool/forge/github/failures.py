"""Sorts GitHub's errors into those to try again, those to ask less for, and those to stop at.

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
_TOKEN = re.compile(
    r"not accessible by|required scopes|refusing to allow|"
    r"Write access to repository not granted|Permission to \S+ denied"
)
# Only a missing pull request is worth a retry, and not another node, such as a hidden team.
_TOO_NEW = re.compile(r"to a node with the global id of 'PR_|^Issue not found")
NOT_IN_PLAN = "Upgrade to GitHub"
"""The start of the message by which GitHub says that the repository's plan has no rules."""


class TooBig(TimedOut):
    """GitHub said that the request was too big, so it can be halved without waiting."""


class GraphqlError(msgspec.Struct, frozen=True):
    """An entry of a GraphQL reply's `errors`."""

    message: str = ""
    type: str | None = None
    path: tuple[str | int, ...] | None = None

    @property
    def is_denial(self) -> bool:
        """Whether the error says that the token may not see or do this."""
        return self.type in _ACCESS_TYPES


def http_transient(response: Response) -> TransientError | None:
    """Return the error to retry for a rate limit or a passing fault, or else None."""
    status, headers = response.status, response.headers
    if status in (403, 422, 429):
        said = " ".join(words_of(response))
        told = "retry-after" in headers or "rate limit" in said.lower()
        if status == 429 or _SECONDARY.search(said) or (status == 403 and told):
            return _limited(said, headers)
        if status == 403 and not said and headers.get("x-ratelimit-remaining") == "0":
            return _limited(said, headers)
    if status == 422 and (too_new := _too_new(words_of(response), headers)):
        return too_new
    if status == 503 and "retry-after" in headers:
        return RateLimited("GitHub is unavailable", _seconds_to_wait(headers))
    if status < 500 and status != 408:
        return None
    kind = TimedOut if status in (502, 504) else TransientError
    return kind(f"GitHub answered {status}", _for_support(words_of(response), headers))


def graphql_transient(
    problems: Sequence[GraphqlError], headers: Mapping[str, str]
) -> TransientError | None:
    """Return the gravest reason among these GraphQL errors to try again, or None."""
    untyped = " ".join(problem.message for problem in problems if problem.type is None)
    types = {problem.type for problem in problems}
    messages = [problem.message for problem in problems]
    said = " ".join(messages)
    if types & _LIMIT_TYPES or _SECONDARY.search(said) or "rate limit" in untyped.lower():
        return _limited(said, headers)
    if types & _SIZE_TYPES:
        return TooBig("GitHub found the request too big", _for_support(messages, headers))
    if types & _FAULT_TYPES or _TIMEOUT.search(untyped):
        return TimedOut("GitHub did not finish the request", _for_support(messages, headers))
    return _too_new(messages, headers)


def blames_token(said: Iterable[str]) -> bool:
    """Return whether any of GitHub's messages says that the token lacks a permission or scope."""
    return any(map(_TOKEN.search, said))


def needs_sign_on(said: Iterable[str]) -> bool:
    """Return whether any of GitHub's messages says that the token needs SAML single sign-on."""
    return any(re.search(r"SAML (enforcement|SSO)", text) for text in said)


def _too_new(said: Sequence[str], headers: Mapping[str, str]) -> TransientError | None:
    """Return an error to retry if GitHub says that it does not know a pull request.

    For some seconds after a pull request is opened, not all of GitHub's servers know it.
    """
    if not any(map(_TOO_NEW.search, said)):
        return None
    return TransientError("GitHub does not know the pull request yet", _for_support(said, headers))


def _for_support(said: Iterable[str], headers: Mapping[str, str]) -> list[str]:
    """Return GitHub's messages, and the id by which its support can find the request."""
    words, request = list(dict.fromkeys(said)), headers.get("x-github-request-id")
    is_named = not request or any(request in text for text in words)
    return words if is_named else [*words, f"Request id: {request}"]


def _limited(said: str, headers: Mapping[str, str]) -> RateLimited:
    """Return the error for a primary or secondary rate limit, with GitHub's wait."""
    if _SECONDARY.search(said):
        return RateLimited("GitHub asks to slow down", _seconds_to_wait(headers))
    return RateLimited("GitHub's rate limit is used up", _seconds_to_wait(headers))


def _seconds_to_wait(headers: Mapping[str, str]) -> float | None:
    """Return how long a response's headers say to wait, or None if they do not say."""
    if (after := headers.get("retry-after", "")).isdecimal():
        return max(int(after), 1)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        seconds = int(reset) + 1 - clock.now()
        # A reset in the past means that the two clocks disagree.
        return seconds if seconds > 0 else None
    return None
