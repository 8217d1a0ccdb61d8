"""Searches and edits Markdown without touching its code blocks, and escapes text for it.

Patterns are passed as text, so that a command compiles only those that it uses.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

_MAY_HAVE_CODE = re.compile(r"```|~~~|    |\t")
_CODE_SPAN_OR_COMMENT = r"(?s)((?<!`)(`+)(?!`)[^\n]*?(?<!`)\2(?!`))|<!--.*?-->"


class _Block(NamedTuple):
    """Where a code block starts and ends in a text, and whether its fence is closed."""

    start: int
    end: int
    is_closed: bool


def edit_prose(text: str, edit: Callable[[str], str]) -> str:
    """Apply `edit` to each stretch of text between the code blocks, which stay byte for byte."""
    edges = [0, *(edge for block in _blocks(text) for edge in (block.start, block.end)), len(text)]
    pieces = (text[start:end] for start, end in pairwise(edges))
    return "".join(piece if at % 2 else edit(piece) for at, piece in enumerate(pieces))


def without_code(text: str) -> str:
    """Return `text` without its fenced and indented code blocks."""
    for block in reversed(_blocks(text)):
        text = text[: block.start] + text[block.end :]
    return text


def without_comments(text: str) -> str:
    """Return `text` without its HTML comments, apart from those inside code."""
    if "<!--" not in text:
        return text
    return edit_prose(text, lambda prose: re.sub(_CODE_SPAN_OR_COMMENT, r"\1", prose))


def tidy(text: str) -> str:
    """Return `text` without trailing spaces and runs of blank lines, apart from those in code."""
    return edit_prose(text, squeezed).strip("\n")


def squeezed(text: str) -> str:
    """Return `text` without trailing spaces and runs of blank lines, even in code."""
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n")))


def paragraphs(text: str) -> list[str]:
    """Split `text` at its blank lines, apart from those inside a code block."""
    gaps = (gap.span() for gap in find(r"\n{2,}", text))
    edges = [0, *(edge for gap in gaps for edge in gap), len(text)]
    return [text[start:end] for start, end in list(pairwise(edges))[::2] if start < end]


def find(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """Return the matches of `pattern` outside code blocks. `^` and `$` match at each line.

    A fence that is never closed does not count, or it would swallow what we add below it.
    """

    def is_quoted(at: int) -> bool:
        """Return whether the character at this position is inside a closed code block."""
        # Most tables have nothing above them, and a submit then has no need of the parser.
        return bool(_MAY_HAVE_CODE.search(text, 0, at + 4)) and any(
            block.is_closed and block.start <= at < block.end for block in _blocks(text)
        )

    matches = re.finditer(pattern, text, re.MULTILINE)
    return (m for m in matches if not (is_quoted(m.start()) and is_quoted(m.end() - bool(m[0]))))


def sub(pattern: str, new: str, text: str) -> str:
    """Return `text` with each match of `pattern` outside code blocks replaced by `new`."""
    for match in reversed(list(find(pattern, text))):
        text = text[: match.start()] + match.expand(new) + text[match.end() :]
    return text


def code(name: str) -> str:
    """Return `name` as inline code, in more backticks than it holds itself."""
    ticks = "`" * (max(map(len, re.findall(r"`+", name)), default=0) + 1)
    space = " " if name.startswith("`") or name.endswith("`") else ""
    return f"{ticks}{space}{name}{space}{ticks}"


def inert(text: str) -> str:
    """Return `text` escaped as one line of Markdown that pings, links and closes nothing."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", " ".join(text.split()))
    # Mentions and references, URLs with and without a scheme, and the names of emoji.
    live = r"[@#]|(?<=\bGH)-|:(?=/)|www(?=\.)|:(?=[\w\\+-]+:)"
    return re.sub(live, r"\g<0>&#8203;", escaped, flags=re.IGNORECASE)


@lru_cache(maxsize=64)
def _blocks(text: str) -> tuple[_Block, ...]:
    """Return the fenced and indented code blocks of a text, each as whole lines."""
    if not _MAY_HAVE_CODE.search(text):
        return ()
    from markdown_it import MarkdownIt

    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)", f"{text}\n")
    starts = [0, *accumulate(map(len, lines))]
    blocks = []
    for token in MarkdownIt("commonmark").disable("inline").parse("".join(lines)):
        if token.type in ("fence", "code_block") and token.map:
            first, after = token.map
            runs_on = token.type == "fence" and token.content.count("\n") == after - first - 1
            blocks.append(_Block(starts[first], starts[after] - 1, token.level > 0 or not runs_on))
    return tuple(blocks)
