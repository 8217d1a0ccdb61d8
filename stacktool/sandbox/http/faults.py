"""A slow and unreliable network, on demand.

An interceptor is called with each call twice, `before` and `after` it is applied. It returns a
fault, or None to let the call pass. It runs outside the sandbox's lock, so it may change a
repository, run another client, or kill the one that is waiting.
"""

import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from stacktool.sandbox.http.traffic import Call

Phase = Literal["before", "after"]


@dataclass(frozen=True)
class Fault:
    """The answer that a client gets instead of the real one. No status drops the connection."""

    status: int | None
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)


Interceptor = Callable[[Call, Phase], Fault | None]

DROP = Fault(None)
BAD_GATEWAY = Fault(502, {"message": "Server Error"})
GATEWAY_TIMEOUT = Fault(504, {"message": "We couldn't respond to your request in time."})
GRAPHQL_TIMEOUT = Fault(
    200,
    {
        "data": None,
        "errors": [
            {
                "message": "Something went wrong while executing your query. "
                "This may be the result of a timeout, or it could be a GitHub bug."
            }
        ],
    },
)


def secondary_limit(retry_after: float | None = 60, status: int = 403) -> Fault:
    """A status of 200 gives the form that only GraphQL has."""
    message = (
        "You have exceeded a secondary rate limit and have been temporarily blocked from "
        "content creation. Please retry your request again later."
    )
    body = {"errors": [{"message": message}]} if status == 200 else {"message": message}
    headers = {} if retry_after is None else {"retry-after": str(math.ceil(retry_after))}
    return Fault(status, body, headers)


def primary_limit(reset: float, *, graphql: bool) -> Fault:
    message = "API rate limit exceeded for this user."
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(round(reset))}
    if graphql:
        return Fault(200, {"errors": [{"type": "RATE_LIMITED", "message": message}]}, headers)
    return Fault(403, {"message": message}, headers)


@dataclass
class Trap:
    """An interceptor that springs on some calls: those that match, after skipping a few."""

    action: Fault | Callable[[Call], object]
    phase: Phase = "before"
    match: Callable[[Call], object] = lambda call: True
    skip: int = 0
    times: float = 1
    sprung: list[Call] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def __call__(self, call: Call, phase: Phase) -> Fault | None:
        if phase != self.phase or not self.match(call):
            return None
        with self._lock:
            self.skip -= 1
            if self.skip >= 0 or len(self.sprung) >= self.times:
                return None
            self.sprung.append(call)
        result = self.action(call) if callable(self.action) else self.action
        return result if isinstance(result, Fault) else None


@dataclass
class Latency:
    """Seconds added to calls. Those that run at the same time wait at the same time."""

    request: float = 0
    """For each API request, and each fetch."""
    write: float = 0
    """On top of that, for each write, batched or not."""
    push: float = 0

    def of(self, call: Call) -> float:
        if call.kind in ("handshake", "push"):
            return self.push * call.writes
        return self.request + self.write * call.writes
