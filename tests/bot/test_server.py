"""`bot serve`: its routes in this process, and the whole of it as an App on the sandbox."""

import asyncio
import hmac
import json
import os
import select
import signal
import socket
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from stacktool.bot.server.accounts import AppAccount
from stacktool.bot.server.app import _tick
from stacktool.bot.server.connections import MAX_CONNECTIONS, MAX_HELD_BYTES
from stacktool.bot.server.monitor import Monitor
from stacktool.bot.server.scheduler import Scheduler
from stacktool.bot.server.webhooks import MAX_BYTES, web_app
from stacktool.forge.github.apps import App
from stacktool.forge.urls import parse_remote
from stacktool.progress import Silent

SECRET = "It's a Secret to Everybody"


class Noting(Scheduler):
    """Never started, so its wake-ups stay due."""

    def __init__(self):
        super().__init__(tick=None)
        self.woken = []

    def wake(self, *wake_up):
        self.woken.append(wake_up)
        super().wake(*wake_up)


@pytest.fixture
def scheduler():
    return Noting()


@pytest.fixture
def account(app, key, sandbox, tmp_path):
    with closing(AppAccount(sandbox.url, str(app.id), key, tmp_path)) as account:
        yield account


@pytest.fixture
def client(scheduler, account):
    transport = httpx.ASGITransport(web_app(SECRET.encode(), scheduler, Monitor(), account.serves))
    client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")
    return lambda *request, **options: asyncio.run(client.request(*request, **options))


@pytest.fixture(scope="module")
def app(sandbox):
    return sandbox.add_app("lander", webhook_secret=SECRET)


@pytest.fixture
def key(app, tmp_path):
    (tmp_path / "key.pem").write_text(app.private_key)
    return tmp_path / "key.pem"


def post(client, body, signature=None):
    signature = signature or "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()
    return client("POST", "/webhook", content=body, headers={"X-Hub-Signature-256": signature})


async def without_a_length():
    yield b" " * MAX_BYTES
    yield b" "


def eventually(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("it did not happen within a minute")


def test_the_signature_is_checked_before_anything_is_parsed(client, scheduler):
    documented = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    event = b'{"repository": {"full_name": "acme/x"}, "installation": {"id": 1}}'

    assert post(client, b"Hello, World!", documented).status_code == 400
    for signature in (documented, "sha256=", b"sha256=\xff"):
        assert post(client, event, signature).status_code == 401
    assert client("POST", "/webhook", content=event).status_code == 401
    assert post(client, event.replace(b"acme/x", b"acme/..")).status_code == 400
    assert post(client, event + b" " * MAX_BYTES).status_code == 413
    assert client("POST", "/webhook", content=without_a_length()).status_code == 413
    assert scheduler.woken == []

    assert [post(client, event).status_code for _ in range(2)] == [202, 202]
    health = client("GET", "/healthz").json()
    assert health == {"ok": True, "running": 0, "due": 1, "failing": 0, "stuck": 0}


def test_a_tick_that_hangs_fails_the_health_check_until_it_ends(
    app, account, sandbox, origin, scheduler
):
    monitor, seen = Monitor(), []
    transport = httpx.ASGITransport(web_app(SECRET.encode(), scheduler, monitor, account.serves))
    client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")

    def look(minutes_later):
        sandbox.clock.advance(minutes_later * 60)
        reply = asyncio.run(client.get("/healthz"))
        seen.append((reply.status_code, reply.json()["stuck"]))

    sandbox.trap(lambda call: [look(0), look(31)])
    _tick(account, monitor, origin.full_name, app.install(origin))
    look(31)

    assert seen == [(200, 0), (503, 1), (200, 0)]
    del origin.roles[app.login]


def test_githubs_own_payloads_wake_their_repository(client, scheduler):
    if not (data := os.environ.get("STACKTOOL_TEST_DATA")):
        pytest.skip("needs npm's @octokit/webhooks-examples; point STACKTOOL_TEST_DATA at it")
    files = [json.loads(path.read_bytes()) for path in Path(data).glob("github/webhooks/*.json")]
    payloads = [
        one for file in files for one in (file.values() if isinstance(file, dict) else file)
    ]

    statuses = {post(client, json.dumps(one).encode()).status_code for one in payloads}

    assert statuses == {200, 202}
    assert scheduler.woken == [
        (one["repository"]["full_name"], one["installation"]["id"])
        for one in payloads
        if one.get("repository") and one.get("installation")
    ]


def test_a_burst_during_a_tick_makes_one_more_and_holds_up_no_other_repository():
    ticks, release = [], threading.Event()
    scheduler = Scheduler(
        lambda name, _: ticks.append(name) or (name == "a/b" and not release.wait())
    )
    scheduler.start()
    scheduler.wake("a/b", 1)
    eventually(lambda: ticks)

    for name in ["a/b", "A/B"] * 500 + ["c/d"]:
        scheduler.wake(name, 1)
    eventually(lambda: len(ticks) == 2)
    release.set()
    eventually(lambda: scheduler.load() == (0, 0))

    assert ticks == ["a/b", "c/d", "a/b"]
    assert scheduler.stop(10)


def test_an_installations_token_is_kept_and_renewed_before_it_expires(app, sandbox, origin):
    installation = app.install(origin)
    signed_in = App(parse_remote(origin.clone_url), str(app.id), app.private_key.encode(), Silent())
    first = signed_in.token(installation)

    sandbox.clock.advance(1800)
    assert signed_in.token(installation) == first
    sandbox.clock.advance(1500)
    assert signed_in.token(installation) != first
    assert origin.full_name in signed_in.repositories(installation)
    signed_in.close()
    del origin.roles[app.login]


def test_it_will_not_start_without_what_it_needs(bot, app, key, sandbox, monkeypatch):
    def complaint(app_id=app.id, key=key):
        options = ("--url", sandbox.url, "--port", 0, "--app-id", app_id, "--private-key", key)
        return bot.run("bot", "serve", *options, status=2).stderr

    assert "without a webhook secret" in complaint()
    bot.env["STACKTOOL_WEBHOOK_SECRET"] = SECRET
    assert "does not accept the token from the App's id and private key" in complaint(app_id=1)
    assert "not an unencrypted RSA key" in complaint(key=__file__)
    assert "PRIVATE" not in complaint(key=app.private_key)
    monkeypatch.setitem(sys.modules, "jwt", None)
    assert "needs the `bot` extra" in complaint()


@pytest.fixture
def serving(bot, app, key, sandbox):
    """Starts a server, and gives the entry of its log that names its ports."""
    bot.env = {"STACKTOOL_WEBHOOK_SECRET": SECRET}
    options = ("--url", sandbox.url, "--port", 0, "--app-id", app.id, "--private-key", key)

    @contextmanager
    def serving(*more):
        server = bot.start("bot", "serve", *options, *more)
        try:
            yield json.loads(server.stderr.readline())
        finally:
            server.send_signal(signal.SIGTERM)
            server.communicate(timeout=60)

    serving.options = options
    return serving


def on_port(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)


@pytest.mark.quick
def test_metrics_have_a_port_of_their_own_and_two_servers_can_share_a_machine(serving, bot):
    with serving() as first, serving() as second:
        for ports in (first, second):
            with on_port(ports["port"]) as public, on_port(ports["metrics_port"]) as private:
                assert public.get("/metrics").status_code == 404
                assert "stacktool_queue_depth" in private.get("/metrics").text
        taken = ("--metrics-port", first["metrics_port"])
        refusal = bot.run("bot", "serve", *serving.options, *taken, status=2).stderr

    assert first["metrics_port"] != second["metrics_port"]
    assert "cannot listen on 127.0.0.1" in refusal and "--metrics-port" in refusal


UPLOAD = f"POST /webhook HTTP/1.1\r\nHost: bot\r\nContent-Length: {MAX_BYTES}\r\n\r\n".encode()


@pytest.mark.parametrize(
    ("start", "count", "kept"),
    [
        (UPLOAD + bytes(MAX_BYTES - 1), 20, MAX_HELD_BYTES // MAX_BYTES),
        (b"POST /webhook HTTP/1.1\r\nHost: b", MAX_CONNECTIONS + 20, MAX_CONNECTIONS),
        (b"", MAX_CONNECTIONS + 20, MAX_CONNECTIONS),
    ],
    ids=["bodies", "headers", "silence"],
)
def test_unfinished_requests_are_dropped_and_keep_no_webhook_out(serving, start, count, kept):
    with serving() as ports, ExitStack() as stack:
        closed = select.poll()
        for _ in range(count):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", ports["port"])))
            closed.register(connection, select.POLLIN)
            with suppress(ConnectionError):
                connection.sendall(start)

        eventually(lambda: len(closed.poll(0)) >= count - kept)

        # More than the server may hold at once, on one connection that it must keep.
        github, largest = stack.enter_context(on_port(ports["port"])), b"{}".ljust(MAX_BYTES)
        assert [post(github.request, largest).status_code for _ in range(6)] == [200] * 6


def test_as_an_app_it_sweeps_obeys_signed_webhooks_and_stops_cleanly(
    bot, app, key, sandbox, origin
):
    bot.use_batches(pending=True)
    app.install(origin)
    bot.login, bot.env = app.login, {"STACKTOOL_WEBHOOK_SECRET": SECRET}
    bot.ask(bot.pull_request("Missed"))
    options = ("--url", sandbox.url, "--port", 0, "--app-id", app.id, "--private-key", key)
    server = bot.start("bot", "serve", *options, "--interval", "1h")
    try:
        port = json.loads(server.stderr.readline())["port"]
        app.webhook_url = f"http://127.0.0.1:{port}/webhook"
        eventually(bot.trials)
        origin.finish_runs()
        eventually(lambda: bot.reply(1).startswith("Merged") if bot.replies(1) else False)
        bot.ask(1, "help")
        eventually(lambda: len(bot.replies(1)) == 2)
    finally:
        app.webhook_url = None
        sandbox.webhooks.wait()
        server.send_signal(signal.SIGTERM)
        log = server.communicate(timeout=60)[1]

    assert server.returncode == 0
    assert bot.landed() == ["Missed (#1)"]
    assert {delivery.status for delivery in sandbox.webhooks.deliveries} == {200, 202}
    entries = [json.loads(line) for line in log.splitlines()]
    assert {entry["level"] for entry in entries} == {"info"}
    assert (entries[-1]["event"], entries[-1]["ticks_finished"]) == ("stopped", True)
