"""Markdown: where a text has code, and how to show a name as it is.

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
    start: int
    end: int
    is_closed: bool


def edit_prose(text: str, edit: Callable[[str], str]) -> str:
    """Edit each stretch between the blocks of code, which stay byte for byte."""
    edges = [0, *(edge for block in _blocks(text) for edge in (block.start, block.end)), len(text)]
    pieces = (text[start:end] for start, end in pairwise(edges))
    return "".join(piece if at % 2 else edit(piece) for at, piece in enumerate(pieces))


def without_code(text: str) -> str:
    for block in reversed(_blocks(text)):
        text = text[: block.start] + text[block.end :]
    return text


def without_comments(text: str) -> str:
    if "<!--" not in text:
        return text
    return edit_prose(text, lambda prose: re.sub(_CODE_SPAN_OR_COMMENT, r"\1", prose))


def tidy(text: str) -> str:
    """Without spaces at the ends of lines, or runs of blank lines."""
    return edit_prose(text, squeezed).strip("\n")


def squeezed(text: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n")))


def paragraphs(text: str) -> list[str]:
    """A blank line in code does not end one."""
    gaps = (gap.span() for gap in find(r"\n{2,}", text))
    edges = [0, *(edge for gap in gaps for edge in gap), len(text)]
    return [text[start:end] for start, end in list(pairwise(edges))[::2] if start < end]


def find(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """The matches that code does not quote. `^` and `$` match at each line.

    A fence that is never closed quotes nothing, or it would swallow what we add below it.
    """

    def is_quoted(at: int) -> bool:
        # Most tables have nothing above them, and a submit then has no need of the parser.
        return bool(_MAY_HAVE_CODE.search(text, 0, at + 4)) and any(
            block.is_closed and block.start <= at < block.end for block in _blocks(text)
        )

    matches = re.finditer(pattern, text, re.MULTILINE)
    return (m for m in matches if not (is_quoted(m.start()) and is_quoted(m.end() - bool(m[0]))))


def sub(pattern: str, new: str, text: str) -> str:
    """Replace the matches that code does not quote."""
    for match in reversed(list(find(pattern, text))):
        text = text[: match.start()] + match.expand(new) + text[match.end() :]
    return text


def code(name: str) -> str:
    """A name in backticks, and in more of them than it holds itself."""
    ticks = "`" * (max(map(len, re.findall(r"`+", name)), default=0) + 1)
    space = " " if name.startswith("`") or name.endswith("`") else ""
    return f"{ticks}{space}{name}{space}{ticks}"


def inert(text: str) -> str:
    """One line of Markdown that shows `text`, and pings, links and closes nothing."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", " ".join(text.split()))
    # Mentions and references, URLs with and without a scheme, and the names of emoji.
    live = r"[@#]|(?<=\bGH)-|:(?=/)|www(?=\.)|:(?=[\w\\+-]+:)"
    return re.sub(live, r"\g<0>&#8203;", escaped, flags=re.IGNORECASE)


@lru_cache(maxsize=64)
def _blocks(text: str) -> tuple[_Block, ...]:
    """Fenced and indented code, each from the start of its first line to the end of its last."""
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
