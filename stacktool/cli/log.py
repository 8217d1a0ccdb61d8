"""`stacktool log`."""

from datetime import datetime
from typing import TYPE_CHECKING

from stacktool.cli.command import READING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import ChangeOrHead
from stacktool.cli.terminal import Span, columns

if TYPE_CHECKING:
    from stacktool.commands.diff_and_log import LoggedRevision, LogResult

_REVIEWS = {
    "approved": ("✓ approved by {}", "green"),
    "changes-requested": ("✗ changes requested by {}", "red"),
    "commented": ("! comments by {}", "yellow"),
    "dismissed": ("- dismissed review by {}", "dim"),
}


@command(READING)
def log(invocation: Invocation, pull: ChangeOrHead = None) -> "LogResult":
    """List a pull request's revisions, and the reviews of each."""
    from stacktool.commands.diff_and_log import log
    from stacktool.read.naming import pull_number

    with invocation.context(writes=False) as context:
        return log(context, pull_number(context, pull))


@log.shows
def _show(invocation: Invocation, result: "LogResult") -> None:
    """Print a row for each revision, newest first, with its reviews below it."""
    terminal = invocation.terminal
    terminal.say([Span(f"#{result.number}", "bold", result.url), " ", result.title])
    revisions = result.revisions[::-1]
    lines = columns([_row(one, result.url) for one in revisions], terminal.width, cut=5)
    for one, line in zip(revisions, lines, strict=True):
        terminal.say(line)
        for file in (file for file in one.files if file.too_large):
            terminal.say(Span(f"   {file.path} is too large for its lines to be counted", "dim"))
        for review in one.reviews:
            text, style = _REVIEWS[review.state]
            terminal.say(Span(f"   {text.format(review.author)}", style))


def _row(one: "LoggedRevision", url: str) -> list[Span]:
    is_local = one.revision == "local"
    when = "" if is_local else f"{datetime.fromisoformat(one.date).astimezone():%Y-%m-%d %H:%M}"
    return [
        Span(str(one.revision), "bold"),
        Span(one.commit[:7], "dim", None if is_local else f"{url}/commits/{one.commit}"),
        Span(when, "dim"),
        Span(one.author[:12], "dim"),
        Span(_size(one), "dim" if one.kind == "rebase" else "cyan"),
        Span("Not submitted" if is_local else one.note),
    ]


def _size(revision: "LoggedRevision") -> str:
    """Return a revision's added and removed lines as "+3 -1", or else "rebase"."""
    if revision.kind == "rebase":
        return "rebase"
    files = revision.files
    return f"+{sum(file.added for file in files)} -{sum(file.removed for file in files)}"
