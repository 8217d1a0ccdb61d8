"""Textual reads a `str` as markup, and passes control characters on. So all text comes this way."""

from collections.abc import Iterable

from rich.text import Text

from stacktool.cli.terminal import Span
from stacktool.stack.plain import printable

MAX_LINES = 1500
MAX_LINE_LENGTH = 500


def styled(*parts: str | Span) -> Text:
    text = Text()
    for span in (part if isinstance(part, Span) else Span(part) for part in parts):
        text.append(printable(span.text).expandtabs(4), span.style)
    return text


def page(lines: Iterable[Span], rest: str = "") -> Text:
    """As much as can be drawn at once. `rest` says where the remainder is."""
    every = list(lines)
    shown = [
        Span(line.text[:MAX_LINE_LENGTH] + "…" * (len(line.text) > MAX_LINE_LENGTH), line.style)
        for line in every[:MAX_LINES]
    ]
    if more := len(every) - len(shown):
        shown.append(Span(f"… and {more} more. {rest}", "bold"))
    return Text("\n").join(map(styled, shown))
