"""The routes on the webhook's port, which anyone may be able to reach.

A webhook only says which repository to look at. Nothing else in it is believed, least of all an
address, and nothing of it is parsed before its signature has been checked.
"""

import hmac
from collections.abc import Callable
from typing import Annotated

import msgspec
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from stacktool.bot.server.accounts import Installation
from stacktool.bot.server.logs import log
from stacktool.bot.server.monitor import Monitor
from stacktool.bot.server.scheduler import Scheduler
from stacktool.workspace.bot_state import STATE_BRANCH

MAX_BYTES = 5 * 2**20
"""The largest webhook that is read. Only a huge push is bigger, and the next sweep makes up for it.
"""

_STATE_REF = f"refs/heads/{STATE_BRANCH}"
_FullName = Annotated[str, msgspec.Meta(pattern=r"(?a)\A\w[\w.-]*/(?!\.\.?\Z)[\w.-]+\Z")]


class _Repository(msgspec.Struct):
    full_name: _FullName


class _Installation(msgspec.Struct):
    id: int


class _Event(msgspec.Struct):
    repository: _Repository | None = None
    installation: _Installation | None = None
    ref: object = None


def web_app(
    secret: bytes,
    scheduler: Scheduler,
    monitor: Monitor,
    serves: Callable[[str, Installation], bool],
) -> Starlette:
    """Build the web application, with `/webhook` to wake the scheduler and `/healthz`.

    A webhook wakes a repository only if the server `serves` it. Gitea signs as GitHub does.
    """

    async def webhook(request: Request) -> JSONResponse:
        body = await _read(request)
        if body is None:
            return _refuse(request, 413, "the body is too large, or was cut off")
        expected = b"sha256=" + hmac.digest(secret, body, "sha256").hex().encode()
        given = request.headers.get("x-hub-signature-256", "").encode("latin-1")
        if not hmac.compare_digest(given, expected):
            return _refuse(request, 401, "the signature is missing or wrong")
        try:
            event = msgspec.json.decode(body, type=_Event)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return _refuse(request, 400, "the body is not the JSON of an event")
        name = event.repository.full_name if event.repository else None
        installation = event.installation.id if event.installation else None
        if not (name and serves(name, installation)) or event.ref == _STATE_REF:
            return JSONResponse({"woken": False})
        scheduler.wake(name, installation)
        return JSONResponse({"woken": True}, 202)

    async def health(request: Request) -> JSONResponse:
        (running, due), (ok, failing, stuck) = scheduler.load(), monitor.health()
        report = {"ok": ok, "running": running, "due": due, "failing": failing, "stuck": stuck}
        return JSONResponse(report, 200 if ok else 503)

    return Starlette(
        routes=[Route("/webhook", webhook, methods=["POST"]), Route("/healthz", health)]
    )


async def _read(request: Request) -> bytearray | None:
    """Read the request's body. Return None if it is too large, or the client has gone."""
    length = request.headers.get("content-length", "")
    if length.isdecimal() and int(length) > MAX_BYTES:
        return None
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BYTES:
                return None
    except ClientDisconnect:
        return None
    return body


def _refuse(request: Request, status: int, why: str) -> JSONResponse:
    """Log that a webhook was refused, and return the error response for it."""
    delivery = request.headers.get("x-github-delivery", "")[:64]
    log("webhook-refused", "warning", status=status, reason=why, delivery=delivery)
    return JSONResponse({"error": why}, status)
