"""The arguments that name a change or a thread, which every command spells the same way."""

from typing import Annotated

import typer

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
