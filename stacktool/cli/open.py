"""`stacktool open`."""

import os
from typing import TYPE_CHECKING

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import (
    ChangeOrHead,
    Json,
    Verbose,
)
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.commands.review.page import PageResult


def open(change: ChangeOrHead = None, as_json: Json = False, verbose: Verbose = False) -> None:
    """Open a pull request in the browser, and print its URL."""
    invocation = Invocation("open", as_json, verbose=verbose)
    terminal = invocation.terminal

    def work() -> "PageResult":
        from stacktool.commands.review.page import page

        with invocation.context(writes=False) as context:
            return page(context, change)

    def show(result: "PageResult") -> None:
        import webbrowser

        terminal.say(Span(result.url, link=result.url))
        is_wanted = terminal.has_screen or os.environ.get("BROWSER")
        if is_wanted and result.url.startswith(("https://", "http://")):
            webbrowser.open(result.url)

    invocation.run(work, show)
