"""The options that every command spells the same way."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, also for an error.")]
DryRun = Annotated[bool, typer.Option("--dry-run", "-n", help="Show the plan, and write nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before going ahead.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Show each request and git command.")
]
NoVerify = Annotated[bool, typer.Option("--no-verify", help="Skip the hooks.")]
CHANGE = "A pull request (123, '#123' in quotes, a URL) or its commit (HEAD~1, a SHA)."
ChangeOrHead = Annotated[
    str | None, typer.Argument(metavar="[CHANGE]", help=f"{CHANGE} By default, HEAD.")
]
ChangeOrStack = Annotated[
    str | None, typer.Argument(metavar="[CHANGE]", help=f"{CHANGE} By default, the whole stack.")
]
THREAD = "A thread's id, as `comments` shows it, or the URL of a comment in it."
Threads = Annotated[list[str], typer.Argument(metavar="ID...", help=THREAD)]
Change = Annotated[str, typer.Argument(metavar="CHANGE", help=CHANGE)]
