"""What both APIs do around a request: identify the caller, count, and let time pass."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from stacktool.sandbox.graphql import execution
from stacktool.sandbox.http import faults
from stacktool.sandbox.http.exchange import Exchange, Incoming, Reply
from stacktool.sandbox.http.traffic import Call
from stacktool.sandbox.model import background
from stacktool.sandbox.model.records import User
from stacktool.sandbox.model.refusals import Refusal, Throttled
from stacktool.sandbox.model.site import Site
from stacktool.sandbox.model.state import RepositoryState
from stacktool.sandbox.rest import dispatch

Handler = Callable[[User | None, list[RepositoryState]], Reply]
"""Answers for a viewer, and lists the repositories that it looked at."""


def rest(site: Site, incoming: Incoming) -> Exchange:
    """Prepare the log entry and the answer for a REST request."""
    call = incoming.call("rest", writes=int(incoming.method not in ("GET", "HEAD")))
    if call.path.startswith("/repos/"):
        call.repository = "/".join(call.path.split("/")[2:4])
    return _exchange(
        site, incoming, call, lambda viewer, seen: dispatch(site, incoming, viewer, seen)
    )


def graphql(site: Site, incoming: Incoming) -> Exchange:
    """Prepare the log entry and the answer for a GraphQL request."""
    call = incoming.call("graphql")

    def handle(viewer: User | None, seen: list[RepositoryState]) -> Reply:
        if viewer is None:
            raise Refusal(401, "This endpoint requires you to be authenticated.")
        access = site.access(incoming.token)
        charge = partial(setattr, call, "points")
        reply = execution.execute(site, viewer, access, document, call.variables, seen, charge)
        return Reply(200, reply)

    exchange = _exchange(site, incoming, call, handle)
    operation = call.body.get("operationName") if isinstance(call.body, dict) else None
    document = execution.prepare(call.document, str(operation) if operation else None)
    call.names, call.writes = document.fields, len(document.fields) * document.is_mutation
    call.keys = document.keys
    return exchange


def _exchange(site: Site, incoming: Incoming, call: Call, handler: Handler) -> Exchange:
    """Wrap an API handler with the site's lock, its background work and GitHub's headers."""
    with contextlib.suppress(Refusal):
        call.body = incoming.json()
        viewer = incoming.viewer(site)
        call.user = viewer.login if viewer else None

    def answer() -> Reply:
        with site.lock:
            site.ring_alarms()
            seen: list[RepositoryState] = []
            reply = _answer(site, incoming, call, handler, seen)
            for repo in dict.fromkeys(seen):
                call.repository = repo.full_name
                if not call.writes:
                    background.after_read(repo)
            headers = _budget_headers(site, call) | reply.headers
            headers["x-github-enterprise-version"] = "{}.{}.0".format(*site.version)
            if call.user and (access := site.access(incoming.token)).kind == "classic":
                headers["x-oauth-scopes"] = ", ".join(access.scopes)
            return replace(reply, headers=headers)

    return Exchange(call, answer)


def _answer(
    site: Site, incoming: Incoming, call: Call, handler: Handler, seen: list[RepositoryState]
) -> Reply:
    """Authenticate a request, charge its rate limit, and return its reply or its refusal."""
    try:
        if not incoming.headers.get("user-agent"):
            raise Refusal(403, "Please make sure your request has a User-Agent header.")
        # These routes take an App's JWT, which they check themselves.
        as_app = incoming.token and incoming.token.count(".") == 2 and call.kind == "rest"
        viewer = None if as_app else incoming.viewer(site)
        incoming.json()
        if call.path != "/rate_limit":
            site.limits.spend(call.user or "", _resource(call), site.clock.now())
        reply = handler(viewer, seen)
        if reply.status == 304:
            site.limits.budget(call.user or "", _resource(call), site.clock.now()).used -= 1
    except Refusal as refusal:
        return Reply(refusal.status, refusal.body, refusal.headers)
    except Throttled as limit:
        call.faulted = True
        if limit.primary:
            reset = site.clock.now() + limit.seconds
            fault = faults.primary_limit(reset, graphql=call.kind == "graphql")
        else:
            fault = faults.secondary_limit(limit.seconds)
        return Reply(fault.status or 403, fault.body, dict(fault.headers))
    return reply


def _resource(call: Call) -> str:
    """Return the name of the rate limit that a call counts against."""
    return "graphql" if call.kind == "graphql" else "core"


def _budget_headers(site: Site, call: Call) -> dict[str, str]:
    budget = site.limits.budget(call.user or "", _resource(call), site.clock.now())
    return {
        "x-ratelimit-limit": str(budget.limit),
        "x-ratelimit-remaining": str(budget.remaining),
        "x-ratelimit-used": str(budget.used),
        "x-ratelimit-reset": str(budget.reset),
        "x-ratelimit-resource": _resource(call),
    }
