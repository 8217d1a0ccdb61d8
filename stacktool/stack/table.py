"""The stack table: the only part of a description that stacktool rewrites unasked.

It is a display. Its rows hint at which pull requests to read, and never decide an order.
"""

import re
from collections.abc import Sequence
from typing import Literal

from stacktool.stack import markdown
from stacktool.stack.tree import Tree
from stacktool.values import Value, replace

Style = Literal["list", "grid"]

BEGIN = "<!-- stacktool:stack -->"
END = "<!-- /stacktool:stack -->"
_HEADING = "Stack (oldest at bottom):"

_MARKED = rf"^{BEGIN}[ \t]*\n(?:(?!{BEGIN}).*\n)*?{END}[ \t]*$"
_PLACEHOLDER = rf"^{BEGIN}[ \t]*$"
# Only the mark on the current row tells ghstack's table from an author's own list of issues.
_GHSTACKS = (
    r"^Stack\b.*:(?:\n\* #\d.*)*+"
    r"\n\* (?:(?:\*\*|__->__ )#\d.*|(?:\*\*|__->__ )?\(to be filled\)$)"
    r"(?:\n\* (?:\*\*|__->__ )?(?:#\d.*|\(to be filled\)$))*(?:\n+----$)?"
)
_LIST_ROW = r"\* (?:\*\*|__->__ )?#(\d{1,9})\b( \(landed\))?(?: \(on #(\d{1,9})\))?.*"
_GRID_ROW = r"\|[^|]*\| #(\d{1,9})( \(landed\))?(?: \(on #(\d{1,9})\))? \|.*"
_MARKER = r"^(?=<!-- /?stacktool:(?:stack|template))"
_LIST_ITEM = r"\s*(?:[*+-]|\d+[.)])\s"


class Row(Value, frozen=True):
    """One pull request in a stack table."""

    number: int
    landed: bool = False
    title: str = ""
    own_diff: str | None = None
    """A link to its diff alone, for a pull request that also contains the changes below it."""
    on: int | None = None
    """The pull request that it stands on, where the stack forks and that is not the row below."""


def read_rows(body: str) -> list[Row]:
    """Return the rows of our or ghstack's table in a description, bottom first, without titles."""
    table = _find(body, _MARKED, _GHSTACKS)
    lines = table[0].split("\n") if table else []
    rows = map(_match_row, reversed(lines))
    return [Row(int(row[1]), bool(row[2]), on=int(row[3] or 0) or None) for row in rows if row]


def parents(rows: Sequence[Row]) -> dict[int, int | None]:
    """Return, by number, the pull request that each row stands on, or None for the bottom one."""
    previous = [None, *(row.number for row in rows)]
    return {row.number: row.on or below for row, below in zip(rows, previous, strict=False)}


def rows_below(rows: Sequence[Row], number: int) -> list[Row]:
    """Return the rows that `number` stands on, bottom first, without the stack's other sides."""
    below, wanted = parents(rows), {number}
    for row in reversed(rows):
        if row.number in wanted:
            wanted.add(below[row.number] or number)
    return [row for row in rows if row.number in wanted - {number}]


def arranged(line: Sequence[Row], sides: Sequence[Row]) -> list[Row]:
    """Return the rows of a table, bottom first, with `on` set only where the stack forks.

    Each row of `line` stands on the one before it, and each of `sides` on its `on`. The oldest side
    comes first, so that the table is the same in every pull request.
    """
    below = parents(line) | {row.number: row.on for row in sides}
    rows = sorted([*line, *sides], key=lambda row: row.number)
    places = {row.number: at for at, row in enumerate(rows)}
    tree = Tree(tuple(rows), tuple(places.get(below[row.number] or 0) for row in rows))
    ordered: list[Row] = []
    for row in tree.bottom_up():
        is_next = not ordered or ordered[-1].number == below[row.number]
        ordered.append(replace(row, on=None if is_next else below[row.number]))
    return ordered


def waits_for_another(body: str, number: int) -> bool:
    """Return whether the table in `body` shows `number` above a row not marked as landed.

    If the table does not list `number`, any row that has not landed makes it True.
    """
    rows = read_rows(body)
    is_listed = any(row.number == number for row in rows)
    return any(not row.landed for row in (rows_below(rows, number) if is_listed else rows))


def with_table(body: str, rows: Sequence[Row], current: int, style: Style) -> str:
    """Return `body` with a table of `rows`, in which the pull request `current` is marked.

    It goes where the last table or the template's placeholder is, or else at the top.
    """
    table = _find(body, _MARKED, _GHSTACKS, _PLACEHOLDER)
    before, after = (body[: table.start()], body[table.end() :]) if table else ("", f"\n\n{body}")
    lines = [BEGIN, *(_as_list if style == "list" else _as_grid)(rows[::-1], current), ""]
    if re.match(_LIST_ITEM, after):
        lines += ["---", ""]
    return (before + "\n".join([*lines, END]) + after).rstrip()


def without_table(body: str) -> str:
    """Return `body` without its stack table, or the placeholder for one."""
    table = _find(body, _MARKED, _GHSTACKS, _PLACEHOLDER)
    if not table:
        return body
    parts = body[: table.start()].rstrip("\n"), body[table.end() :].lstrip("\n")
    return "\n\n".join(filter(None, parts))


def with_landed(body: str, numbers: frozenset[int]) -> str:
    """Return `body` with the table's rows for `numbers` marked as landed."""
    table = _find(body, _MARKED, _GHSTACKS)
    if not table:
        return body

    def mark(line: str) -> str:
        """Return a line of the table, marked as landed if it is one of those rows."""
        row = _match_row(line)
        if not row or row[2] or int(row[1]) not in numbers:
            return line
        return f"{line[: row.end(1)]} (landed){line[row.end(1) :]}"

    marked = "\n".join(map(mark, table[0].split("\n")))
    return body[: table.start()] + marked + body[table.end() :]


def without_row(body: str, number: int) -> str:
    """Return `body` without the table's row for `number`. What stood on it moves down."""
    table = _find(body, _MARKED, _GHSTACKS)
    if not table:
        return body

    rows = read_rows(body)
    below = parents(rows)
    below = {n: below[number] if on == number else on for n, on in below.items()}
    left = [row.number for row in rows if row.number != number]
    previous = dict(zip(left, [None, *left], strict=False))

    def mended(line: str) -> str | None:
        """Return a table's line with its `(on #N)` put right, or None for the row to remove."""
        if not (row := _match_row(line)):
            return line
        if (own := int(row[1])) == number:
            return None
        start = max(row.end(1), row.end(2))
        on = _on(below[own] if below[own] != previous[own] else None)
        return line[:start] + on + line[max(start, row.end(3) + 1) :]

    kept = "\n".join(line for line in map(mended, table[0].split("\n")) if line is not None)
    return body[: table.start()] + kept + body[table.end() :]


def defused(description: str) -> str:
    """Return `description` with our markers indented, so that they start no table or template."""
    return markdown.sub(_MARKER, " ", description)


def _as_list(rows: Sequence[Row], current: int) -> list[str]:
    """Return the lines of a table in ghstack's style, a bulleted list. `rows` are top first."""
    # ghstack and its bots find this by `Stack.*:\r?\n(\* [^\r\n]+\r?\n)+`.
    items = (
        f"* {'__->__ ' if row.number == current else ''}{_name(row)}{_link(row)}" for row in rows
    )
    return [_HEADING, *items]


def _as_grid(rows: Sequence[Row], current: int) -> list[str]:
    """Return the lines of a table as a Markdown grid, with titles. `rows` are top first."""
    cells = (
        f"| {'→' if row.number == current else ''} | {_name(row)} "
        f"| {markdown.inert(row.title)}{_link(row)} |"
        for row in rows
    )
    return [_HEADING, "", "| | Pull request | Title |", "|---|---|---|", *cells]


def _link(row: Row) -> str:
    """Return the "own diff" link to put after a row, or nothing if it has none."""
    return f" ([own diff]({row.own_diff}))" if row.own_diff else ""


def _name(row: Row) -> str:
    """Return a row's number with its marks, as in `#12 (landed) (on #9)`."""
    return f"#{row.number}{' (landed)' if row.landed else ''}{_on(row.on)}"


def _on(number: int | None) -> str:
    """Return the ` (on #N)` for a row that stands on `number`, or nothing for None."""
    return f" (on #{number})" if number else ""


def _match_row(line: str) -> re.Match[str] | None:
    """Match a row in either style.

    The groups are its number, its landed mark and its `on`. None for any other line.
    """
    return re.fullmatch(_LIST_ROW, line) or re.fullmatch(_GRID_ROW, line)


def _find(body: str, *patterns: str) -> re.Match[str] | None:
    """Return the first match outside code of the first of `patterns` that has one.

    None if none has.
    """
    return next((match for pattern in patterns for match in markdown.find(pattern, body)), None)
