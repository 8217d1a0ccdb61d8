"""A reverse proxy in front of the test's Gitea, which can lose replies and serve below a path.

With a `bend` it plays Forgejo or a later Gitea.
"""

import contextlib
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Proxy(ThreadingHTTPServer):
    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.client = httpx.Client(base_url=target, timeout=60, trust_env=False)
        self.root = ""
        self.requests = []
        """Each one's method, path and Authorization header."""
        self.losing = set()
        """The next write to a path with each of these endings is carried out, and gets a 502."""
        self.bend = lambda method, path, forward: forward(path)
        """Returns the reply to a request. `forward` sends it on to Gitea, under a path."""

    @contextlib.contextmanager
    def running(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        with self, self.client:
            yield self
            self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def forward(self):
        proxy, body = self.server, self.rfile.read(int(self.headers["Content-Length"] or 0))
        proxy.requests.append((self.command, self.path, self.headers["Authorization"]))
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        path = self.path.removeprefix(proxy.root)
        forward = partial(proxy.client.request, self.command, headers=headers, content=body)
        reply = proxy.bend(self.command, path, forward)
        lost = {end for end in proxy.losing if self.command != "GET" and path.endswith(end)}
        proxy.losing -= lost
        self.send_response(502 if lost else reply.status_code)
        if "x-total-count" in reply.headers:
            self.send_header("X-Total-Count", reply.headers["x-total-count"])
        self.end_headers()
        self.wfile.write(b"" if lost else reply.content)

    do_GET = do_POST = do_PATCH = forward

    def log_message(self, *args):
        pass
