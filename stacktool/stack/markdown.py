"""Searches and edits Markdown without touching its code blocks, and escapes text for it.

Patterns are passed as text, so that a command compiles only those that it uses. Strangers write
the text and the bot reads it, so a pattern that fails must not have read far: it would be tried
again from every line. `tests/stack/test_hostile_text.py` holds the readers of text to that.
"""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MAY_HAVE_CODE = re.compile(r"```|~~~|    |\t")
_TICKS_OR_COMMENT = re.compile(r"`+|<!--")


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
    return _replaced(text, ((block.start, block.end, "") for block in _blocks(text)))


def without_comments(text: str) -> str:
    """Return `text` without its HTML comments, apart from those inside code."""
    if "<!--" not in text:
        return text
    return edit_prose(text, lambda prose: _replaced(prose, ((*c, "") for c in _comments(prose))))


def _comments(prose: str) -> Iterator[tuple[int, int]]:
    """Yield where each HTML comment starts and ends, apart from those in inline code."""
    # Inline code runs from some backticks to the next run of as many on the same line.
    code_ends: dict[int, int] = {}
    last: dict[str, int] = {}
    for run in re.finditer(r"`+|\n", prose):
        if run[0] == "\n":
            last = {}
            continue
        if run[0] in last:
            code_ends[last[run[0]]] = run.end()
        last[run[0]] = run.start()
    at = 0
    while found := _TICKS_OR_COMMENT.search(prose, at):
        if found[0] != "<!--":
            at = code_ends.get(found.start(), found.end())
        elif (end := prose.find("-->", found.end())) >= 0:
            at = end + len("-->")
            yield found.start(), at
        else:
            return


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
    first = _MAY_HAVE_CODE.search(text)

    def is_quoted(at: int) -> bool:
        """Return whether the character at this position is inside a closed code block."""
        # Most tables have nothing above them, and a submit then has no need of the parser.
        blocks = _blocks(text) if first and first.end() <= at + 4 else ()
        count = bisect(blocks, at, key=lambda block: block.start)
        return count > 0 and blocks[count - 1].is_closed and at < blocks[count - 1].end

    matches = re.finditer(pattern, text, re.MULTILINE)
    return (m for m in matches if not (is_quoted(m.start()) and is_quoted(m.end() - bool(m[0]))))


def sub(pattern: str, new: str, text: str) -> str:
    """Return `text` with each match of `pattern` outside code blocks replaced by `new`."""
    return _replaced(text, ((*match.span(), new) for match in find(pattern, text)))


def _replaced(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Return `text` with each stretch, given in order by its start and end, replaced."""
    pieces, at = [], 0
    for start, end, new in edits:
        pieces += [text[at:start], new]
        at = end
    return "".join([*pieces, text[at:]])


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


def block_tokens(text: str) -> list["Token"]:
    """Parse the blocks of a Markdown text, such as paragraphs and fences, and not their insides."""
    return _parser().parse(text)


@cache
def _parser() -> "MarkdownIt":
    """Return the parser of blocks, which is slow to import and to make."""
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline")


@lru_cache(maxsize=64)
def _blocks(text: str) -> tuple[_Block, ...]:
    """Return the fenced and indented code blocks of a text, each as whole lines."""
    if not _MAY_HAVE_CODE.search(text):
        return ()
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)", f"{text}\n")
    starts = [0, *accumulate(map(len, lines))]
    blocks = []
    for token in block_tokens("".join(lines)):
        if token.type in ("fence", "code_block") and token.map:
            first, after = token.map
            runs_on = token.type == "fence" and token.content.count("\n") == after - first - 1
            blocks.append(_Block(starts[first], starts[after] - 1, token.level > 0 or not runs_on))
    return tuple(blocks)
