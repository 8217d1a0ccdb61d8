"""The options that every command spells the same way."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, also for an error.")]
DryRun = Annotated[bool, typer.Option("--dry-run", "-n", help="Show the plan, and write nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before going ahead.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Show each request and git command.")
]
PullName = Annotated[
    str | None,
    typer.Argument(
        metavar="[PR]", help="123, #123 or a URL. By default, that of HEAD.", show_default=False
    ),
]
