"""The one way in: every request is sorted, logged, delayed and intercepted here."""

import itertools
import json
import logging
import re
import threading
import time
from collections.abc import Callable
from email.utils import formatdate

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from stacktool.sandbox.http import api, lfs, logs, pages, smart_git
from stacktool.sandbox.http.exchange import Exchange, Incoming, Reply, at_once
from stacktool.sandbox.http.faults import Fault, Interceptor, Latency, Phase
from stacktool.sandbox.http.traffic import Call, Traffic
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.site import Site

_REPOSITORY = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?(/.*)?")


class Gateway:
    def __init__(self, site: Site, disconnect: Callable[[Scope], None]) -> None:
        self.traffic = Traffic()
        self.latency = Latency()
        self.interceptors: list[Interceptor] = []
        self.crashes: list[Exception] = []
        self._site = site
        self._disconnect = disconnect
        self._in_flight = 0
        self._request_ids = itertools.count(1)
        self._counting = threading.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            content = await request.body()
        except ClientDisconnect:
            return
        query = dict(request.query_params)
        incoming = Incoming(request.method, scope["path"], query, request.headers, content)
        response = await run_in_threadpool(self._respond, incoming)
        if response:
            await response(scope, receive, send)
            return
        if not incoming.path.startswith("/api/"):
            # curl quietly sends a request again if it has heard nothing at all.
            headers = [(b"content-length", b"1")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
        self._disconnect(scope)
        while (await receive())["type"] != "http.disconnect":
            pass

    def _respond(self, incoming: Incoming) -> Response | None:
        """Return the response to a request, or None if its connection is to be dropped."""
        try:
            exchange = self._route(incoming)
            reply = self._run(exchange.call, exchange) if exchange.call else exchange.answer()
        except Refusal as refusal:
            reply = Reply(refusal.status, refusal.body)
        except Exception as crash:
            logging.getLogger(__name__).exception("%s %s failed", incoming.method, incoming.path)
            self.crashes.append(crash)
            reply = Reply(500, {"message": f"The sandbox failed: {crash!r}"})
        if reply is None:
            return None
        headers = {"date": formatdate(self._site.clock.now(), usegmt=True), **reply.headers}
        headers["x-github-request-id"] = f"5A4D:{next(self._request_ids):08X}"
        if reply.body is None or isinstance(reply.body, bytes):
            return Response(reply.body, reply.status, headers)
        headers.setdefault("content-type", "application/json; charset=utf-8")
        return Response(json.dumps(reply.body).encode(), reply.status, headers)

    def _route(self, incoming: Incoming) -> Exchange:
        """Route a request to the API, git, LFS, the job logs or the web pages."""
        if incoming.path == "/api/graphql":
            return api.graphql(self._site, incoming)
        if incoming.path == "/api/v3" or incoming.path.startswith("/api/v3/"):
            return api.rest(self._site, incoming)
        if incoming.path.startswith(logs.PREFIX):
            return at_once(logs.serve(self._site, incoming))
        match = _REPOSITORY.fullmatch(incoming.path)
        name, rest = (match[1], match[2] or "") if match else ("", "")
        if rest in ("/info/refs", "/git-upload-pack", "/git-receive-pack"):
            return smart_git.receive(self._site, incoming, name, rest)
        if rest.startswith("/info/lfs/"):
            return lfs.receive(self._site, incoming, name, rest.removeprefix("/info/lfs/"))
        return at_once(pages.render(self._site, name, rest))

    def _run(self, call: Call, exchange: Exchange) -> Reply | None:
        """Log and delay a call, and answer it unless an interceptor gives a fault instead."""
        self.traffic.calls.append(call)
        self._count(call.is_api)
        try:
            if delay := self.latency.of(call):
                time.sleep(delay)
            if fault := self._intercept(call, "before"):
                return _deliver(call, fault)
            reply = exchange.answer()
            call.applied = True
            call.reply = None if isinstance(reply.body, bytes) else reply.body
            if fault := self._intercept(call, "after"):
                return _deliver(call, fault)
            call.status = reply.status
            return reply
        finally:
            self._count(-call.is_api)

    def _intercept(self, call: Call, phase: Phase) -> Fault | None:
        if call.kind == "handshake":
            return None
        faults = (interceptor(call, phase) for interceptor in list(self.interceptors))
        return next(filter(None, faults), None)

    def _count(self, change: int) -> None:
        """Adjust the number of API requests in flight, and record its peak."""
        with self._counting:
            self._in_flight += change
            self.traffic.most_at_once = max(self.traffic.most_at_once, self._in_flight)


def _deliver(call: Call, fault: Fault) -> Reply | None:
    """Mark a call as faulted, and return the fault's reply, or None to drop the connection."""
    call.faulted, call.status = True, fault.status
    return None if fault.status is None else Reply(fault.status, fault.body, dict(fault.headers))
