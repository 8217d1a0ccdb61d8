"""`stacktool reply`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stacktool.cli import completion
from stacktool.cli.command import WRITING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import (
    THREAD,
)
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.commands.review.answers import ReplyResult


@command(WRITING)
def reply(
    invocation: Invocation,
    thread: Annotated[
        str,
        Argument(
            metavar="ID",
            autocompletion=completion.threads,
            help=f"{THREAD} Or a change, to write in its conversation.",
        ),
    ],
    message: Annotated[
        list[str] | None,
        Option(
            "--message",
            "-m",
            metavar="TEXT",
            help="Repeat for paragraphs. Without it, the editor opens.",
        ),
    ] = None,
    resolve: Annotated[bool, Option("--resolve", help="Also resolve the thread.")] = False,
) -> "ReplyResult":
    """Answer a thread."""
    from stacktool.cli.drafting import editor
    from stacktool.commands.review.answers import reply

    terminal = invocation.terminal

    # Someone who is typing should not keep other commands out of the clone.
    with invocation.context(writes=False) as context:
        text = (
            "\n\n".join(message) if message else editor(terminal, context.repo, "Give `-m TEXT`.")
        )
        return reply(context, thread, text, resolve=resolve, dry_run=invocation.dry_run)


@reply.shows
def _show(invocation: Invocation, result: "ReplyResult") -> None:
    terminal = invocation.terminal
    verb = "Would reply" if invocation.dry_run else "Replied"
    start = f"{verb} to " if result.posted else "You have said that already in "
    end = (
        f", which {'would be' if invocation.dry_run else 'is'} resolved."
        if result.resolved
        else "."
    )
    terminal.say([start, Span(result.id or f"#{result.number}", "bold", result.url), end])
