"""Fits text to the terminal. Widths are in cells, since many characters take two."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from stacktool.cli.terminal import Span, printable


def cells(text: str) -> int:
    from rich.cells import cell_len

    return cell_len(printable(text))


def cut(text: str, width: int) -> str:
    """`text` in exactly `width` cells."""
    from rich.cells import set_cell_size

    text = printable(text).replace("\t", " ")
    if cells(text) > width:
        text = set_cell_size(text, max(width - 1, 0)).rstrip() + "…"
    return set_cell_size(text, width)


def flow(pieces: Iterable[Span], width: int, gap: str) -> Iterator[list[Span]]:
    """Lines of whole pieces with `gap` between them."""
    line: list[Span] = []
    for piece in pieces:
        if line and cells("".join(span.text for span in line) + gap + piece.text) > width:
            yield line
            line = []
        line += [Span(gap, "dim"), piece] if line else [piece]
    if line:
        yield line


def wrap(spans: Sequence[Span], width: int) -> Iterator[list[Span]]:
    """Break between words. A long one, such as a URL, stays whole so that it can be copied."""
    words = (replace(span, text=word) for span in spans for word in span.text.split())
    for line in flow(words, width, " "):
        runs = line[:1]
        for word in line[2::2]:
            if replace(word, text="") == replace(runs[-1], text=""):
                runs[-1] = replace(word, text=f"{runs[-1].text} {word.text}")
            else:
                runs += [Span(" "), word]
        yield runs
