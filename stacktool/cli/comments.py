"""`stacktool comments`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from stacktool.cli.command import READING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import (
    ChangeOrStack,
)
from stacktool.cli.terminal import Span, Terminal

if TYPE_CHECKING:
    from stacktool.commands.review.comments import CommentsResult


@command(READING)
def comments(
    invocation: Invocation,
    change: ChangeOrStack = None,
    every: Annotated[
        bool, Option("--all", "-a", help="Also show resolved threads, and what bots have said.")
    ] = False,
    form: Annotated[
        Literal["text", "quickfix"],
        Option("--format", help="quickfix prints one line for each thread, as a compiler would."),
    ] = "text",
) -> "CommentsResult":
    """Show reviewers' comments, with their lines in your files."""
    from stacktool.commands.review.comments import comments

    with invocation.context(writes=False) as context:
        return comments(context, change, every=every)


@comments.shows
def _show(
    invocation: Invocation, result: "CommentsResult", *, form: Literal["text", "quickfix"]
) -> None:
    from stacktool.cli.thread_drawing import quickfix

    terminal = invocation.terminal
    if form == "text":
        return _show_text(terminal, result)
    for line in (line for one in result.changes for line in quickfix(one, result.root)):
        terminal.say(line)
    return None


def _show_text(terminal: Terminal, result: "CommentsResult") -> None:
    """Print each change's reviews and threads, and then a count and the next command."""
    from stacktool.cli.thread_drawing import draw_change
    from stacktool.policy.verdicts import counted

    changes = [one for one in result.changes if one.threads or one.reviews or one.comments]
    for one in changes:
        terminal.say(*draw_change(one, result.root, terminal.width), "")
    threads = [thread for one in changes for thread in one.threads if not thread.resolved]
    yours, hidden = (
        [t for t in threads if t.awaits_you],
        sum(c.resolved_left_out for c in result.changes),
    )
    parts = [
        counted(len(threads), "unresolved thread") if threads else "No unresolved threads",
        f", {len(yours)} waiting for your answer." if yours else ".",
        f" `--all` shows {hidden} resolved." if hidden else "",
    ]
    terminal.say("".join(parts))
    if suggested := [t for t in yours if t.applicable and t.location.line and t.location.local]:
        terminal.tell(Span(f"Take a suggestion with `stacktool apply {suggested[0].id}`.", "dim"))
    if yours:
        terminal.tell(Span(f"Answer with `stacktool reply {yours[0].id} -m TEXT`.", "dim"))
    for one in (one for one in result.changes if one.pending_review):
        terminal.notice(f"Your own review of #{one.number} is still pending, at {one.url}/files.")
