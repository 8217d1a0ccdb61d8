"""`bot serve`: the tick for every repository of a GitHub App, on a webhook and on a timer."""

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
from stacktool.bot.cache import BotRepository, default_caches, open_cache
from stacktool.bot.run import TickResult, run_tick
from stacktool.bot.server.connections import LimitedConnection
from stacktool.bot.server.logs import Logged, log, start_logging
from stacktool.bot.server.monitor import Monitor
from stacktool.bot.server.scheduler import Scheduler, rest_after
from stacktool.bot.server.webhooks import web_app
from stacktool.errors import NotYet, StacktoolError, UsageError
from stacktool.forge.github.apps import App
from stacktool.forge.github.remote import GitHubRemote
from stacktool.forge.urls import locate
from stacktool.git.config import Config
from stacktool.git.runner import Git
from stacktool.stack.durations import parse_duration
from stacktool.values import Value

SECRET_VARIABLE = "STACKTOOL_WEBHOOK_SECRET"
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


def serve(options: ServerOptions) -> None:
    """Receive webhooks and run ticks for the App's repositories, until SIGINT or SIGTERM.

    It takes the webhook secret out of the environment, and also serves the metrics.
    """
    # Out of the environment, it reaches none of the programs that the bot starts.
    secret = os.environ.pop(SECRET_VARIABLE, "").strip()
    if not secret:
        raise UsageError(
            "the server will not start without a webhook secret",
            hint=f"Set {SECRET_VARIABLE} to the secret on the App's settings page.",
        )
    interval = max(parse_duration(options.interval), 1)
    start_logging(verbose=options.verbose)
    with closing(_sign_in(options)) as app, _listen(options.host, options.port) as listener:
        monitor = Monitor()
        metrics_port = _serve_metrics(options, monitor)
        scheduler = Scheduler(partial(_tick, options, app, monitor))
        config = uvicorn.Config(
            web_app(os.fsencode(secret), scheduler, monitor),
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
        sweep = partial(_sweep, app, scheduler, monitor, interval, stopping)
        threading.Thread(target=sweep, daemon=True).start()
        port = listener.getsockname()[1]
        log("listening", host=options.host, port=port, metrics_port=metrics_port)
        server.run([listener])
        stopping.set()
        log("stopped", ticks_finished=scheduler.stop(_GRACE_SECONDS))


def _sign_in(options: ServerOptions) -> App:
    """Load the GitHub App's private key, and check that GitHub accepts it."""
    if not (options.app_id and options.private_key):
        raise UsageError(
            "the server needs the App's id and its private key",
            hint="Give `--app-id ID --private-key FILE`. Both come from the App's settings page.",
        )
    try:
        key = options.private_key.read_bytes()
    except OSError as error:
        raise UsageError(
            f"cannot read the private key: {error.strerror}",
            hint="Give the path of the App's .pem file, and not the key itself.",
        ) from None
    config = Config(Git(Path.home(), Logged()))
    address = locate(
        _url(options, "any/any"),
        api_url=config.get("stacktool.apiurl"),
        allow_http=config.flag("stacktool.allowhttp"),
    )
    app = App(GitHubRemote.parse(address), options.app_id, key, Logged())
    app.installations()
    return app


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


def _url(options: ServerOptions, repository: str) -> str:
    """Return the git URL of the repository `OWNER/NAME` on the server's host."""
    return f"{options.url.rstrip('/')}/{repository}.git"


def _sweep(
    app: App, scheduler: Scheduler, monitor: Monitor, interval: float, stopping: threading.Event
) -> None:
    """Schedule a tick for each of the App's repositories every `interval` seconds, until stopped.

    GitHub never sends a webhook twice, and sends none when a time limit passes.
    """
    while not stopping.is_set():
        try:
            found = [_sweep_installation(app, scheduler, one) for one in app.installations()]
            monitor.sweep_fails = bool(found) and all(names is None for names in found)
            if None not in found:
                monitor.keep_only({name.lower() for names in found for name in names or ()})
        except StacktoolError as error:
            monitor.sweep_fails = True
            log("sweep-failed", "error", **_described(error))
        stopping.wait(interval)


def _sweep_installation(app: App, scheduler: Scheduler, installation: int) -> list[str] | None:
    """Schedule a tick for each repository of one installation.

    Return their names, or None on error.
    """
    try:
        repositories = list(app.repositories(installation))
    except StacktoolError as error:
        app.forget(installation)
        log("sweep-failed", "error", installation=installation, **_described(error))
        return None
    for repository in repositories:
        scheduler.wake(repository, installation)
    return repositories


def _tick(
    options: ServerOptions, app: App, monitor: Monitor, repository: str, installation: int
) -> float:
    """Run and log one tick on a repository, without raising.

    Return the seconds it should then rest. After a `StacktoolError` the installation's cached token
    is dropped.
    """
    caches, started = options.caches or default_caches(), time.monotonic()
    target = BotRepository(
        _url(options, repository), caches, app_token=partial(app.token, installation)
    )
    monitor.begin(repository)
    result: object = None
    failure: dict[str, object] = {}
    try:
        with open_cache(target, Logged(repository=repository)) as context:
            result = run_tick(context)
    except NotYet as waiting:
        result = waiting.result
    except StacktoolError as error:
        app.forget(installation)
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
