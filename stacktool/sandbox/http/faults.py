"""A slow and unreliable network, on demand.

An interceptor is called with each call twice, `before` and `after` it is applied. It returns a
fault, or None to let the call pass. It runs outside the sandbox's lock, so it may change a
repository, run another client, or kill the one that is waiting.
"""

import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from stacktool.sandbox.http.smart_git import push_report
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
BAD_CREDENTIALS = Fault(401, {"message": "Bad credentials"})
HEAD_OUT_OF_DATE = Fault(
    409, {"message": "Head branch is out of date. Review and try the merge again."}
)

_FUMBLES = {
    "commit-refs": ("failure", "fatal error in commit_refs\n"),
    "server-error": ("Internal Server Error", "Internal Server Error\n"),
    "workflow-timeout": (
        "Unable to determine if workflow can be created or updated due to timeout; "
        "`workflows` scope may be required.",
        "",
    ),
}


def _fumble(reason: str, remarks: str, push: Call) -> Fault:
    """Return a fault that rejects every ref of a push with the same reason."""
    reply = push_report(["unpack ok", *(f"ng {ref} {reason}" for ref in push.names)], remarks)
    return Fault(reply.status, reply.body, reply.headers)


PUSH_FUMBLES = {name: partial(_fumble, *words) for name, words in _FUMBLES.items()}
"""Actions for a trap on a push: the ways in which GitHub rejects one, only to take it later."""


def unknown_pull(call: Call) -> Fault:
    """Return the fault of a server that has not yet heard of a new pull request."""
    message = "Could not resolve to a node with the global id of 'PR_kwDOAAAAAc4AAAAB'."
    if call.kind == "graphql":
        return _failed_fields(call, "NOT_FOUND", message)
    error = {"code": "unprocessable", "field": "data", "message": message}
    return Fault(422, {"message": "Validation Failed", "errors": [error]})


def single_sign_on(url: str, call: Call) -> Fault:
    """Return the fault for a token that must be authorised for the organisation at `url`."""
    message = (
        "Resource protected by organization SAML enforcement. "
        "You must grant your Personal Access token access to this organization."
    )
    headers = {"x-github-sso": f"required; url={url}"}
    if call.kind == "graphql":
        return replace(_failed_fields(call, "FORBIDDEN", message), headers=headers)
    return Fault(403, {"message": message}, headers)


def _failed_fields(call: Call, kind: str, message: str) -> Fault:
    """Return a GraphQL fault in which every top-level field of the call has this error."""
    errors = [{"type": kind, "path": [key], "message": message} for key in call.keys]
    return Fault(200, {"data": dict.fromkeys(call.keys), "errors": errors})


def secondary_limit(retry_after: float | None = 60, status: int = 403) -> Fault:
    """Return the fault of a secondary rate limit. Status 200 gives GraphQL's own form."""
    message = (
        "You have exceeded a secondary rate limit and have been temporarily blocked from "
        "content creation. Please retry your request again later."
    )
    body = {"errors": [{"message": message}]} if status == 200 else {"message": message}
    headers = {} if retry_after is None else {"retry-after": str(math.ceil(retry_after))}
    return Fault(status, body, headers)


def primary_limit(reset: float, *, graphql: bool) -> Fault:
    """Return the fault of an hourly rate limit that is used up until `reset`."""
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
        """Return the seconds by which a call is to be delayed."""
        if call.kind in ("handshake", "push"):
            return self.push * call.writes
        return self.request + self.write * call.writes
