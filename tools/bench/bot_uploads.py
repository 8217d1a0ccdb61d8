"""The memory of `bot serve` while many unsigned uploads stop one byte short of their end."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Thread

import httpx

from stacktool.sandbox import Sandbox

UPLOADS = 100
_BYTES = 5 * 2**20
_HEAD = (
    f"POST /webhook HTTP/1.1\r\nHost: bot\r\nContent-Length: {_BYTES}\r\n"
    f"X-Hub-Signature-256: sha256={'0' * 64}\r\n\r\n"
).encode()


def measure(uploads: int = UPLOADS) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as root, Sandbox(Path(root, "forge")) as sandbox:
        app, key = sandbox.add_app("mergebot"), Path(root, "key.pem")
        key.write_text(app.private_key)
        options = ["--url", sandbox.url, "--port", "0", "--cache", root]
        options += ["--app-id", str(app.id), "--private-key", str(key)]
        with subprocess.Popen(
            [sys.executable, "-m", "stacktool", "bot", "serve", *options],
            env=os.environ | {"STACKTOOL_WEBHOOK_SECRET": "secret"},
            stderr=subprocess.PIPE,
        ) as server:
            assert server.stderr
            try:
                port = json.loads(server.stderr.readline())["port"]
                Thread(target=server.stderr.read, daemon=True).start()
                before = _peak_megabytes(server.pid, port)
                with ExitStack() as connections:
                    for _ in range(uploads):
                        upload = socket.create_connection(("127.0.0.1", port))
                        with suppress(ConnectionError):
                            connections.enter_context(upload).sendall(_HEAD + bytes(_BYTES - 1))
                    after = _peak_megabytes(server.pid, port)
            finally:
                server.terminate()
    return {"uploads": uploads, "added_megabytes": after - before}


def _peak_megabytes(pid: int, port: int) -> float:
    httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).raise_for_status()
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return round(int(kilobytes) / 1024)


if __name__ == "__main__":
    print(measure())
