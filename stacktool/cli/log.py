"""`stacktool log`."""

from datetime import datetime
from typing import TYPE_CHECKING

from stacktool.cli.fitting import cut, flow
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import ChangeOrHead, Json, Verbose
from stacktool.cli.terminal import Span, Terminal

if TYPE_CHECKING:
    from stacktool.commands.interdiff import LoggedRevision, LogResult

_REVIEWS = {
    "approved": ("✓ approved by {}", "green"),
    "changes-requested": ("✗ changes requested by {}", "red"),
    "commented": ("! comments by {}", "yellow"),
    "dismissed": ("- dismissed review by {}", "dim"),
}


def log(pull: ChangeOrHead = None, as_json: Json = False, verbose: Verbose = False) -> None:
    """List a pull request's revisions, and the reviews of each."""
    invocation = Invocation("log", as_json, verbose=verbose)

    def work() -> "LogResult":
        from stacktool.commands.interdiff import log
        from stacktool.read.naming import pull_number

        with invocation.context(writes=False) as context:
            return log(context, pull_number(context, pull))

    invocation.run(work, lambda result: show_log(invocation.terminal, result))


def show_log(terminal: Terminal, result: "LogResult") -> None:
    """Newest first."""
    terminal.say([Span(f"#{result.number}", "bold", result.url), " ", result.title])
    width, revisions = min(terminal.width, 100), result.revisions
    indent = max(len(str(one.revision)) for one in revisions)
    size = max(len(_size(one)) for one in revisions)
    author = min(max(len(one.author) for one in revisions), 12)
    for one in reversed(revisions):
        is_local = one.revision == "local"
        link = None if is_local else f"{result.url}/commits/{one.commit}"
        when = "" if is_local else f"{datetime.fromisoformat(one.date).astimezone():%Y-%m-%d %H:%M}"
        note = "Not submitted" if is_local else one.note
        terminal.say(
            [
                Span(str(one.revision).rjust(indent), "bold"),
                "  ",
                Span(one.commit[:7], "dim", link),
                Span(f"  {when:16}  {cut(one.author, author)}  ", "dim"),
                Span(_size(one).ljust(size), "dim" if one.kind == "rebase" else "cyan"),
                f"  {cut(note, max(width - indent - author - size - 33, 12))}",
            ]
        )
        marks = [(*_REVIEWS[review.state], review.author) for review in one.reviews]
        reviews = (Span(text.format(login), style) for text, style, login in marks)
        for line in flow(reviews, width - indent - 2, "  "):
            terminal.say([" " * (indent + 2), *line])


def _size(revision: "LoggedRevision") -> str:
    if revision.kind == "rebase":
        return "rebase"
    files = revision.files
    return f"+{sum(file.added for file in files)} -{sum(file.removed for file in files)}"
