"""`bot serve` under a steady stream of signed webhooks, with real commands among them.

Each delivery has a connection of its own, as GitHub's do. Its delay counts from when it was due,
so a server that falls behind cannot slow the sender down to hide that.
"""

import hmac
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stacktool.sandbox import Repository, Sandbox

RATE = 200
SECONDS = 60
COMMANDS = 10
_SECRET = "a secret for the benchmark"
_PAYLOAD_BYTES = 12_000
_PATIENCE = 180


def measure(seconds: int = SECONDS) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as root, Sandbox(Path(root, "forge")) as sandbox:
        origin = sandbox.add_repository("acme/widgets")
        origin.grant("bob", "write")
        for number in range(1, COMMANDS + 1):
            origin.commit(f"topic-{number}", "ann", {f"{number}.txt": "text\n"})
            origin.review(origin.open_pull("ann", f"topic-{number}").number, "bob")
        app = sandbox.add_app("mergebot", webhook_secret=_SECRET)
        installation, key = app.install(origin), Path(root, "key.pem")
        key.write_text(app.private_key)
        options = ["--url", sandbox.url, "--port", "0", "--cache", root, "--interval", "1h"]
        options += ["--app-id", str(app.id), "--private-key", str(key)]
        with subprocess.Popen(
            [sys.executable, "-m", "stacktool", "bot", "serve", *options],
            env=os.environ | {"STACKTOOL_WEBHOOK_SECRET": _SECRET},
            stderr=subprocess.PIPE,
        ) as server:
            assert server.stderr
            try:
                port = json.loads(server.stderr.readline())["port"]
                app.webhook_url = f"http://127.0.0.1:{port}/webhook"
                delays = sorted(_stream(origin, installation, port, seconds))
                lost = _unanswered(origin)
            finally:
                app.webhook_url = None
                server.terminate()
                server.communicate()
    return {
        "webhooks": len(delays),
        "median_seconds": delays[len(delays) // 2],
        "slowest_seconds": delays[-1],
        "commands": COMMANDS,
        "commands_lost": lost,
    }


def _stream(origin: Repository, installation: int, port: int, seconds: int) -> list[float]:
    event = {"repository": {"full_name": origin.full_name}, "installation": {"id": installation}}
    body = json.dumps({**event, "check_run": {"summary": "x" * _PAYLOAD_BYTES}}).encode()
    signature = f"sha256={hmac.digest(_SECRET.encode(), body, 'sha256').hex()}"
    # Handing all deliveries to the senders takes a moment, which is not the server's.
    start = time.monotonic() + 3

    def sleep_until(due: float) -> None:
        time.sleep(max(due - time.monotonic(), 0))

    def deliver(index: int) -> float:
        due = start + index / RATE
        sleep_until(due)
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
        connection.request("POST", "/webhook", body, {"X-Hub-Signature-256": signature})
        status = connection.getresponse().status
        connection.close()
        if status != 202:
            raise AssertionError(f"a webhook was answered with {status}")
        return time.monotonic() - due

    with ThreadPoolExecutor(32) as senders:
        delays = senders.map(deliver, range(RATE * seconds))
        for number in origin.pulls:
            sleep_until(start + seconds * number / (COMMANDS + 1))
            origin.comment(number, "bob", "@stacktool merge")
        return list(delays)


def _unanswered(origin: Repository) -> int:
    deadline = time.monotonic() + _PATIENCE
    while origin.open_pulls() and time.monotonic() < deadline:
        time.sleep(0.2)
    return sum(pull.state != "merged" for pull in origin.pulls.values())


if __name__ == "__main__":
    print(f"{RATE} webhooks a second for {SECONDS} s: {measure()}")
