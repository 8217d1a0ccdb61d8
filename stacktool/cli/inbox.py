"""`stacktool inbox`."""

from typing import TYPE_CHECKING

from stacktool.cli.command import READING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.terminal import Span, columns

if TYPE_CHECKING:
    from stacktool.commands.review.inbox import InboxResult, Waiting

_NEWS = {
    "new": Span("new to you", "cyan"),
    "changed": Span("changed since your review", "yellow"),
    "unchanged": Span("same patch, asked again", "dim"),
}


@command(READING)
def inbox(invocation: Invocation) -> "InboxResult":
    """List what waits for your review, stack by stack."""
    from stacktool.commands.review.inbox import inbox

    with invocation.context(writes=False) as context:
        return inbox(context)


@inbox.shows
def _show(invocation: Invocation, result: "InboxResult") -> None:
    terminal = invocation.terminal
    changes = [one for stack in result.stacks for one in stack.changes]
    if not changes:
        terminal.say("Nothing waits for your review.")
        return
    lines = iter(columns([_row(one) for one in changes], terminal.width, cut=1))
    for stack in result.stacks:
        for one in stack.changes:
            terminal.say(next(lines))
            for path in one.too_large:
                terminal.say(Span(f"   {path} is too large for its lines to be counted", "dim"))
        terminal.say("")
    flags = " --since-review" * (changes[0].news == "changed")
    terminal.say(["Next: ", Span(f"stacktool review {changes[0].number}{flags}", "bold")])


def _row(one: "Waiting") -> list[Span]:
    return [
        Span(f"#{one.number}", "bold", one.url),
        Span(one.title + " (draft)" * one.draft),
        Span(one.author, "dim"),
        Span(f"+{one.added} -{one.removed}"),
        Span(f"{one.files} file{'s' * (one.files != 1)}", "dim"),
        _NEWS[one.news],
    ]
