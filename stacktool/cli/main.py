"""The commands, and the entry point.

A command's module imports typer and little else at the top, and its workflow only when it runs,
so that `--help` and completion stay quick.
"""

import io
import sys
from typing import Annotated

import typer

from stacktool import __version__
from stacktool.cli import (
    abandon,
    absorb,
    amend,
    bot,
    checkout,
    cherry_pick,
    demo,
    diff,
    doctor,
    land,
    log,
    prune,
    pull,
    revert,
    status,
    submit,
    sync,
    undo,
    unlink,
)
from stacktool.cli.invocation import Invocation
from stacktool.errors import UsageError

app = typer.Typer(
    name="stacktool",
    help="Stacked pull requests: one for each commit, landed from the bottom up.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(submit.submit)
app.command()(status.status)
app.command()(diff.diff)
app.command()(log.log)
app.command()(sync.sync)
app.command()(pull.pull)
app.command()(amend.amend)
app.command()(absorb.absorb)
app.command()(undo.undo)
app.command()(checkout.checkout)
app.command()(cherry_pick.cherry_pick)
app.command()(unlink.unlink)
app.command()(land.land)
app.command()(revert.revert)
app.command()(abandon.abandon)
app.command()(prune.prune)
app.command()(doctor.doctor)
app.command()(demo.demo)
app.add_typer(bot.app, name="bot")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"stacktool {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", "-V", callback=_show_version, is_eager=True, help="Show the version."
        ),
    ] = False,
) -> None: ...


def main(args: list[str] | None = None) -> None:
    args = sys.argv[1:] if args is None else args
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A title may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="replace")
    if "--json" not in args:
        app(args, prog_name="stacktool")
    try:
        sys.exit(app(args, prog_name="stacktool", standalone_mode=False))
    except typer.TyperException as mistake:
        # A script that asked for JSON gets it, even if its command line does not parse.
        command = " ".join(args[: 2 if args[0] == "bot" else 1])
        error = UsageError(mistake.format_message(), hint="Run `stacktool --help`.")
        Invocation(command, as_json=True).print_json(None, error)
        sys.exit(error.exit_status)
