"""The commands, and the entry point.

Start-up is most of what a quick command costs. So only the command that runs is loaded, and its
module imports typer and little else at the top, and its workflow only when it is called.
"""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from stacktool import __version__
from stacktool.cli.invocation import Invocation
from stacktool.errors import UsageError

COMMANDS = (
    *("submit", "status", "diff", "log"),
    *("sync", "pull", "amend", "absorb", "undo", "checkout", "cherry-pick", "unlink"),
    *("land", "revert", "abandon", "prune", "doctor", "demo", "bot"),
)
"""Each is a module here, with a function of the same name or a group of commands as `app`."""


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="stacktool",
        help="Stacked pull requests: one for each commit, landed from the bottom up.",
        callback=_options,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name in names:
        identifier = name.replace("-", "_")
        module = import_module(f"stacktool.cli.{identifier}")
        if group := getattr(module, "app", None):
            app.add_typer(group, name=name, short_help=group.info.help)
        else:
            command = getattr(module, identifier)
            app.command(name, short_help=command.__doc__.partition("\n")[0])(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"stacktool {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", "-V", callback=_show_version, is_eager=True, help="Show the version."
        ),
    ] = False,
) -> None: ...


def main(args: list[str]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A title may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="replace")
    app = build_app((args[0],) if args and args[0] in COMMANDS else COMMANDS)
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
