"""The arguments that name a change, a thread or a trunk, which commands spell the same way."""

from typing import Annotated

import typer

from stacktool.cli import completion

CHANGE = "A pull request (123, '#123', a URL), its commit (HEAD~1, a branch) or words of its title."
ChangeOrHead = Annotated[
    str | None,
    typer.Argument(
        metavar="[CHANGE]", autocompletion=completion.changes, help=f"{CHANGE} By default, HEAD."
    ),
]
ChangeOrStack = Annotated[
    str | None,
    typer.Argument(
        metavar="[CHANGE]",
        autocompletion=completion.changes,
        help=f"{CHANGE} By default, the whole stack.",
    ),
]
THREAD = "A thread's id, as `comments` shows it, or the URL of a comment in it."
Threads = Annotated[
    list[str], typer.Argument(metavar="ID...", autocompletion=completion.threads, help=THREAD)
]
Change = Annotated[
    str, typer.Argument(metavar="CHANGE", autocompletion=completion.changes, help=CHANGE)
]
NewStacksTrunk = Annotated[
    str | None,
    typer.Option(
        "--base",
        "-B",
        metavar="BRANCH",
        autocompletion=completion.remote_branches,
        help="The trunk of a new stack.",
    ),
]
