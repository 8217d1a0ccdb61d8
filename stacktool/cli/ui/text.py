"""Makes text safe for Textual, which reads a `str` as markup and passes control codes on."""

from collections.abc import Iterable

from rich.text import Text

from stacktool.cli.terminal import Span
from stacktool.stack.plain import printable

MAX_LINES = 1500
MAX_LINE_LENGTH = 500


def styled(*parts: str | Span) -> Text:
    """Join strings and spans into one text, with control characters made visible."""
    text = Text()
    for span in (part if isinstance(part, Span) else Span(part) for part in parts):
        text.append(printable(span.text).expandtabs(4), span.style)
    return text


def page(lines: Iterable[Span], rest: str = "") -> Text:
    """Join lines into one text, cut to a size that is quick to draw.

    `rest` tells the user where to find what was cut.
    """
    every = list(lines)
    shown = [
        Span(line.text[:MAX_LINE_LENGTH] + "…" * (len(line.text) > MAX_LINE_LENGTH), line.style)
        for line in every[:MAX_LINES]
    ]
    if more := len(every) - len(shown):
        shown.append(Span(f"… and {more} more. {rest}", "bold"))
    return Text("\n").join(map(styled, shown))
