"""Limits on what all connections together can make the server hold.

A webhook's signature covers its whole body, so until the last byte a stranger's upload looks like
GitHub's. Refusing newcomers at a limit would let idle uploads shut GitHub out. The server closes
the connection that has waited longest instead, since a real delivery is over in a moment.
"""

import asyncio
from typing import ClassVar

from uvicorn.protocols.http.h11_impl import H11Protocol

from stacktool.bot.server.webhooks import MAX_BYTES

MAX_HELD_BYTES = 4 * MAX_BYTES
MAX_CONNECTIONS = 256
"""Well below the usual limit of 1,024 open files, which the ticks need too."""


class LimitedConnection(H11Protocol):
    """An HTTP connection that closes the longest-waiting one when the server holds too much."""

    _held: ClassVar[dict["LimitedConnection", int]] = {}
    """The bytes of each connection's unanswered request, from the one that has waited longest."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._held[self] = 0
        if len(self._held) > MAX_CONNECTIONS:
            next(iter(self._held))._drop()

    def data_received(self, data: bytes) -> None:
        if not self._held[self]:
            self._move_to_back()
        self._held[self] += len(data)
        super().data_received(data)
        while sum(self._held.values()) > MAX_HELD_BYTES:
            next(connection for connection, size in self._held.items() if size)._drop()

    def on_response_complete(self) -> None:
        if self in self._held:
            self._move_to_back()
        super().on_response_complete()  # type: ignore[no-untyped-call,unused-ignore]

    def connection_lost(self, exc: Exception | None) -> None:
        self._held.pop(self, None)
        super().connection_lost(exc)

    def _move_to_back(self) -> None:
        """Reset the count of this connection's held bytes, and make it the last to be dropped."""
        del self._held[self]
        self._held[self] = 0

    def _drop(self) -> None:
        """Abort this connection, and stop counting it."""
        del self._held[self]
        self.transport.abort()
