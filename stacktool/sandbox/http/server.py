"""uvicorn in a thread, on a free loopback port."""

import asyncio
import socket
import threading
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp, Scope
from uvicorn.protocols.http.h11_impl import H11Protocol


class Server:
    def __init__(self, port: int, certificate: Path | None) -> None:
        # asyncio turns Nagle's algorithm off only if the socket names its protocol.
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._socket.bind(("127.0.0.1", port))
        self._socket.listen(256)
        self._certificate = certificate
        self.host = f"127.0.0.1:{self._socket.getsockname()[1]}"
        self.url = f"{'https' if certificate else 'http'}://{self.host}"

    def start(self, app: ASGIApp) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http=H11Protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=3600,
            ssl_certfile=self._certificate,
        )
        config.load()
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._serve, name="sandbox", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._uvicorn.should_exit = True
        self._thread.join()

    def disconnect(self, scope: Scope) -> None:
        for transport in self._transports():
            if transport.get_extra_info("peername") == scope["client"]:
                transport.abort()

    def _transports(self) -> list[asyncio.Transport]:
        connections = self._uvicorn.server_state.connections
        return [c.transport for c in connections if isinstance(c, H11Protocol)]

    def _serve(self) -> None:
        asyncio.run(self._serve_until_stopped())

    async def _serve_until_stopped(self) -> None:
        serving = asyncio.create_task(self._uvicorn.serve([self._socket]))
        while not (self._uvicorn.should_exit or serving.done()):
            await asyncio.sleep(0.05)
        # An idle TLS client never answers a polite goodbye, and uvicorn would wait for it.
        for transport in self._transports():
            transport.abort()
        await serving
