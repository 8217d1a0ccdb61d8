"""`stacktool bot`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from stacktool.cli.bot_coverage import coverage
from stacktool.cli.command import READING, WRITING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.terminal import Span
from stacktool.errors import NoClone, UsageError, WrongRemote

if TYPE_CHECKING:
    from stacktool.bot.init import InitResult
    from stacktool.bot.run import TickResult

app = Typer(
    help="The bot that lands a stack when you comment `@stacktool merge`.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

Cache = Annotated[
    Path | None,
    Option("--cache", metavar="DIR", help="Where the bot keeps its bare repositories."),
]
_STYLES = {"done": "green", "waiting": "yellow", "refused": "red", "failed": "bold red"}


@command(WRITING, name="bot run")
def run(
    invocation: Invocation,
    repo: Annotated[
        str | None, Option("--repo", metavar="URL", help="By default, this clone's remote.")
    ] = None,
    cache: Cache = None,
) -> "TickResult":
    """Run once: obey new commands, move the queue, do the chores. Exits 4 while one waits."""
    from stacktool.bot.cache import (
        REPO_HINT,
        BotRepository,
        default_caches,
        open_cache,
        target_of_clone,
    )
    from stacktool.bot.run import run_tick

    terminal = invocation.terminal

    try:
        if repo is None:
            target = target_of_clone(Path.cwd(), cache, terminal)
        else:
            target = BotRepository(repo, cache or default_caches())
        with open_cache(target, terminal) as context:
            return run_tick(context, dry_run=invocation.dry_run)
    except UsageError as error:
        # The shared advice is for people in a clone.
        if isinstance(error, NoClone) or (repo is not None and isinstance(error, WrongRemote)):
            error.hint = REPO_HINT
        raise


@command(WRITING, name="bot init")
def init(
    invocation: Invocation,
    source: Annotated[
        str | None,
        Option(
            "--source",
            metavar="URL",
            help="Where the workflow installs stacktool from, as git+https://HOST/PATH@COMMIT. "
            "By default, the repository variable STACKTOOL_SOURCE.",
        ),
    ] = None,
    batch: Annotated[bool, Option("--batch", help="Start with the batch queue.")] = False,
    force: Annotated[bool, Option("--force", help="Replace the bot's workflow files.")] = False,
) -> "InitResult":
    """Write a starter policy, and on GitHub the workflows. Says what else the bot needs."""
    from stacktool.bot.init import InitOptions, init

    options = InitOptions(source, batch, force)
    return init(Path.cwd(), options, invocation.terminal, dry_run=invocation.dry_run)


@command(READING, name="bot serve")
def serve(
    invocation: Invocation,
    repo: Annotated[
        list[str] | None,
        Option(
            "--repo",
            metavar="URL",
            help="A repository to serve with STACKTOOL_TOKEN, in place of an App. Repeatable.",
        ),
    ] = None,
    app_id: Annotated[
        str | None,
        Option("--app-id", metavar="ID", envvar="STACKTOOL_APP_ID", help="The App's id."),
    ] = None,
    private_key: Annotated[
        Path | None,
        Option("--private-key", metavar="FILE", envvar="STACKTOOL_APP_KEY", help="The App's key."),
    ] = None,
    url: Annotated[
        str, Option("--url", metavar="URL", help="The GitHub that the App is on.")
    ] = "https://github.com",
    host: Annotated[
        str, Option("--host", metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option("--port", metavar="PORT", min=0, max=65535, help="0 takes a free one.")
    ] = 8080,
    metrics_host: Annotated[
        str, Option("--metrics-host", metavar="ADDRESS", help="The address for /metrics.")
    ] = "127.0.0.1",
    metrics_port: Annotated[
        int | None,
        Option(
            "--metrics-port",
            metavar="PORT",
            min=0,
            max=65535,
            help="The port for /metrics. By default 9464, or a free one if that is taken.",
        ),
    ] = None,
    interval: Annotated[
        str,
        Option(
            "--interval",
            metavar="TIME",
            help="How often to check every repository, even without a webhook.",
        ),
    ] = "5m",
    cache: Cache = None,
) -> None:
    """Run as a server, woken by webhooks. Their secret comes from STACKTOOL_WEBHOOK_SECRET."""
    from importlib.util import find_spec

    if not all(
        map(find_spec, ("starlette", "uvicorn", "jwt", "cryptography", "prometheus_client"))
    ):
        raise UsageError(
            "the server needs the `bot` extra, which is not installed",
            hint='In a clone of stacktool, run `pip install ".[bot]"`.',
        )
    from stacktool.bot.server.app import ServerOptions, serve

    addresses, repos = (host, port, metrics_host, metrics_port), tuple(repo or ())
    serve(
        ServerOptions(
            app_id, private_key, url, *addresses, interval, cache, invocation.verbose, repos
        )
    )


for _subcommand in (run, init, serve, coverage):
    app.command(_subcommand.name.removeprefix("bot "))(_subcommand.for_typer())


@run.shows
def _show_tick(invocation: Invocation, result: "TickResult") -> None:
    terminal = invocation.terminal
    words = [*(one.status for one in result.requests), *(done.chore for done in result.chores)]
    width = max(map(len, words), default=0)
    shown: tuple[str, ...] = ()
    for request in result.requests:
        status = Span(request.status.ljust(width), _STYLES.get(request.status, "dim"))
        number = Span(f"#{request.number}", "bold", result.pull_urls[request.number])
        terminal.say([status, "  ", number, "  ", request.summary])
        # The requests of one batch all say the same about it.
        for detail in request.details if request.details != shown else ():
            terminal.say([" " * (width + 2), Span(detail, "dim")])
        shown = request.details
    for done in result.chores:
        number = Span(f"#{done.number}", "bold", result.pull_urls[done.number])
        text = f"{done.text} (the comment on its checks)" if done.chore == "report" else done.text
        terminal.say([Span(done.chore.ljust(width), "cyan"), "  ", number, "  ", text])
    for problem in result.problems:
        where = f"#{problem.number}: " if problem.number else ""
        terminal.tell([Span("warning:", "bold yellow"), f" {where}{problem.text}"])
    if not words:
        terminal.say(Span(f"Nothing to do in {result.repository}.", "dim"))


@init.shows
def _show_init(invocation: Invocation, result: "InitResult") -> None:
    terminal = invocation.terminal
    for file in result.files:
        style = "dim" if file.action == "kept" else "green"
        terminal.say([Span(file.action.ljust(7), style), "  ", file.path])
    terminal.say()
    terminal.say(Span("Next:", "bold"))
    for index, step in enumerate(result.steps, 1):
        terminal.say(f"{index}. {step}")
    terminal.say()
    terminal.say(result.cost)
    for warning in result.warnings:
        terminal.tell([Span("warning:", "bold yellow"), f" {warning}"])
