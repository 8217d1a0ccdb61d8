"""`stacktool open`."""

import os
from typing import TYPE_CHECKING

from stacktool.cli.command import READING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import (
    ChangeOrHead,
)
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.commands.review.open import PageResult


@command(READING)
def open(invocation: Invocation, change: ChangeOrHead = None) -> "PageResult":
    """Open a pull request in the browser, and print its URL."""
    from stacktool.commands.review.open import page

    with invocation.context(writes=False) as context:
        return page(context, change)


@open.shows
def _show(invocation: Invocation, result: "PageResult") -> None:
    terminal = invocation.terminal
    import webbrowser

    terminal.say(Span(result.url, link=result.url))
    is_wanted = terminal.has_screen or os.environ.get("BROWSER")
    if is_wanted and result.url.startswith(("https://", "http://")):
        webbrowser.open(result.url)
