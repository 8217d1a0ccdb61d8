"""`bot serve`: the tick for every repository that it serves, on a webhook and on a timer."""

import os
import signal
import socket
import threading
import time
import traceback
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import uvicorn
from msgspec import to_builtins
from prometheus_client import start_http_server

from stacktool import clock
from stacktool.bot.cache import default_caches, open_cache
from stacktool.bot.run import TickResult, run_tick
from stacktool.bot.server.accounts import Account, AppAccount, Installation, TokenAccount
from stacktool.bot.server.connections import LimitedConnection
from stacktool.bot.server.logs import Logged, log, start_logging
from stacktool.bot.server.monitor import Monitor
from stacktool.bot.server.scheduler import Scheduler, rest_after
from stacktool.bot.server.webhooks import web_app
from stacktool.errors import NotYet, StacktoolError, UsageError
from stacktool.policy.bot_secret import WEBHOOK_SECRET
from stacktool.stack.durations import parse_duration
from stacktool.values import Value

_METRICS_PORT = 9464
_GRACE_SECONDS = 25
"""How long running ticks get at shutdown: short of the 30 that service managers tend to allow."""


class ServerOptions(Value, frozen=True):
    app_id: str | None
    private_key: Path | None
    url: str
    host: str
    port: int
    metrics_host: str
    metrics_port: int | None
    interval: str
    caches: Path | None
    verbose: bool
    repositories: tuple[str, ...] = ()
    """The URLs of the repositories to serve with the user's token, in place of an App."""


def serve(options: ServerOptions) -> None:
    """Receive webhooks and run ticks for the repositories, until SIGINT or SIGTERM.

    It takes the webhook secret out of the environment, and also serves the metrics.
    """
    # Out of the environment, it reaches none of the programs that the bot starts.
    secret = os.environ.pop(WEBHOOK_SECRET, "").strip()
    if not secret:
        raise UsageError(
            "the server will not start without a webhook secret",
            hint=f"Set {WEBHOOK_SECRET} to a long random text, and give the webhook the same.",
        )
    interval = max(parse_duration(options.interval), 1)
    start_logging(verbose=options.verbose)
    with closing(_sign_in(options)) as account, _listen(options.host, options.port) as listener:
        monitor = Monitor()
        metrics_port = _serve_metrics(options, monitor)
        scheduler = Scheduler(partial(_tick, account, monitor))
        config = uvicorn.Config(
            web_app(os.fsencode(secret), scheduler, monitor, account.serves),
            http=LimitedConnection,
            ws="none",
            log_config=None,
            access_log=False,
            lifespan="off",
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        server, stopping = uvicorn.Server(config), threading.Event()
        # uvicorn raises the signal again once it has stopped, which must not end the ticks.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        scheduler.start()
        sweep = partial(_sweep, account, scheduler, monitor, interval, stopping)
        threading.Thread(target=sweep, daemon=True).start()
        port = listener.getsockname()[1]
        log("listening", host=options.host, port=port, metrics_port=metrics_port)
        server.run([listener])
        stopping.set()
        log("stopped", ticks_finished=scheduler.stop(_GRACE_SECONDS))


def _sign_in(options: ServerOptions) -> Account:
    """Return the account that the options name, once the forge has accepted it."""
    caches, app_id, key = options.caches or default_caches(), options.app_id, options.private_key
    if options.repositories and (app_id or key):
        raise UsageError(
            "--repo is for a token, and --app-id and --private-key are for a GitHub App",
            hint="Give only one kind, also in STACKTOOL_APP_ID and STACKTOOL_APP_KEY.",
        )
    if options.repositories:
        return TokenAccount(options.repositories, caches)
    if not (app_id and key):
        raise UsageError(
            "the server needs a GitHub App's id and its private key, or a repository and a token",
            hint="Give `--app-id ID --private-key FILE`, from the App's settings page. "
            "On Gitea, give `--repo URL` and set STACKTOOL_TOKEN.",
        )
    return AppAccount(options.url, app_id, key, caches)


def _listen(host: str, port: int) -> socket.socket:
    """Open the listening socket for webhooks."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise _cannot_listen(host, port, error, "`--host` or `--port`") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _serve_metrics(options: ServerOptions, monitor: Monitor) -> int:
    """Start the server for Prometheus, and return its port.

    Metrics name private repositories, so they do not share the webhook's port. If no port was given
    and the usual one is taken, it uses any free one.
    """
    host, port = options.metrics_host, options.metrics_port

    def start(port: int) -> int:
        """Start the metrics server on this port, or on a free one for 0, and return the port."""
        return start_http_server(port, host, monitor.registry)[0].server_port

    if port is None:
        # A second server on this machine must still start, so it takes any free port.
        with suppress(OSError):
            return start(_METRICS_PORT)
    try:
        return start(port or 0)
    except OSError as error:
        flags = "`--metrics-host` or `--metrics-port`"
        raise _cannot_listen(host, port or 0, error, flags) from None


def _cannot_listen(host: str, port: int, error: OSError, flags: str) -> UsageError:
    """Return the error for a port that cannot be opened, naming the `flags` that choose another."""
    return UsageError(
        f"cannot listen on {host}, port {port}",
        details=[error.strerror or str(error)],
        hint=f"Choose another with {flags}.",
    )


def _sweep(
    account: Account,
    scheduler: Scheduler,
    monitor: Monitor,
    interval: float,
    stopping: threading.Event,
) -> None:
    """Schedule a tick for each repository every `interval` seconds, until stopped.

    A forge never sends a webhook twice, and sends none when a time limit passes.
    """
    while not stopping.is_set():
        try:
            found = [
                _sweep_installation(account, scheduler, one) for one in account.installations()
            ]
            monitor.sweep_fails = bool(found) and all(names is None for names in found)
            if None not in found:
                monitor.keep_only({name.lower() for names in found for name in names or ()})
        except StacktoolError as error:
            monitor.sweep_fails = True
            log("sweep-failed", "error", **_described(error))
        stopping.wait(interval)


def _sweep_installation(
    account: Account, scheduler: Scheduler, installation: Installation
) -> list[str] | None:
    """Schedule a tick for each repository of one installation.

    Return their names, or None on error.
    """
    try:
        repositories = list(account.repositories(installation))
    except StacktoolError as error:
        account.forget(installation)
        log("sweep-failed", "error", installation=installation, **_described(error))
        return None
    for repository in repositories:
        scheduler.wake(repository, installation)
    return repositories


def _tick(account: Account, monitor: Monitor, repository: str, installation: Installation) -> float:
    """Run and log one tick on a repository, without raising.

    Return the seconds it should then rest. After a `StacktoolError` the installation's cached token
    is dropped.
    """
    target, started = account.target(repository, installation), time.monotonic()
    monitor.begin(repository)
    result: object = None
    failure: dict[str, object] = {}
    try:
        with open_cache(target, Logged(repository=repository)) as context:
            result = run_tick(context)
    except NotYet as waiting:
        result = waiting.result
    except StacktoolError as error:
        account.forget(installation)
        result, failure = error.result, _described(error)
    except Exception as fault:
        failure = {"error": repr(fault), "traceback": traceback.format_exc()}
    known = result if isinstance(result, TickResult) else None
    monitor.record(repository, known, failed=bool(failure))
    fields = to_builtins(known) if known else {"repository": repository}
    seconds = round(time.monotonic() - started, 2)
    rest = rest_after(known.rate_limit if known else None, clock.now())
    log(
        "tick", "error" if failure else "info", **fields, seconds=seconds, rest=int(rest), **failure
    )
    return rest


def _described(error: StacktoolError) -> dict[str, object]:
    """Return the error's message, details and hint as fields for the log."""
    return {"error": error.message, "details": error.details, "hint": error.hint}
