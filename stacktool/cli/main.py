"""The commands, and the entry point.

A command's module imports typer and little else at the top, and its workflow only when it runs,
so that `--help` and completion stay quick.
"""

from typing import Annotated

import typer

from stacktool import __version__
from stacktool.cli import demo, land, revert, submit

app = typer.Typer(
    name="stacktool",
    help="Stacked pull requests: one for each commit, landed from the bottom up.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(submit.submit)
app.command()(land.land)
app.command()(revert.revert)
app.command()(demo.demo)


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
    app(args, prog_name="stacktool")
