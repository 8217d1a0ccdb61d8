"""Tells the patch's lines in a review draft from the reviewer's own quotations.

Both start with `>`, and can read the same: an empty line of the patch is a bare `>`, as is the gap
between two quoted paragraphs. So the draft is matched to the patch as a whole. The best reading
finds the most of the patch, and then cuts the reviewer's text into the fewest pieces.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

_END_MARKS = {"\t": "→", "\r": "␍"}
_SPACE_MARK = "·"
_FILE, _HUNK = "> diff --git ", "> @@ "
_LONGEST_QUOTATION = 100
"""A reading that has found this many lines fewer than another is dropped, to save time."""
# The length of short ids and the function's name in a hunk's header depend on git's settings.
_VARYING = re.compile(r"^(> index) [0-9a-f]+\.\.[0-9a-f]+|^(> @@ \S+ \S+ @@).*")


def visible_end(text: str) -> str:
    """Return the line with a mark in place of each whitespace character at its end."""
    bare = text.rstrip()
    return bare + "".join(_END_MARKS.get(space, _SPACE_MARK) for space in text[len(bare) :])


def _comparable(line: str) -> str:
    """Strip a quoted line of end marks and of what depends on git's settings."""
    unmarked = line.rstrip().rstrip("".join([*_END_MARKS.values(), _SPACE_MARK, " "]))
    return _VARYING.sub(r"\1\2", unmarked)


class Line(NamedTuple):
    """A line of the draft."""

    number: int
    text: str
    is_code: bool
    """Whether it stands in a fenced block."""


class Match(NamedTuple):
    """Which lines of a draft belong to the quoted patch."""

    rows: Mapping[int, int]
    """By the number of each line that is the patch's, its index in the patch."""
    doubt: Sequence[int]
    """The numbers of the lines that an equally good reading takes differently."""


class _Found(NamedTuple):
    """A draft line matched to a row of the patch, linked to the matches before it."""

    number: int
    row: int
    earlier: "_Found | None"


class _Cost(NamedTuple):
    """How unlikely a reading of the draft is. The fields are compared in order."""

    typed_quotes: int = 0
    rows_in_code: int = 0
    seams: int = 0
    """The places where typed text meets the patch."""
    gaps_as_rows: int = 0
    """Those at which quoted prose meets a bare `>`, which is likelier to be part of it."""


class _Reading(NamedTuple):
    """One way to divide the draft so far into the patch's lines and the reviewer's."""

    cost: _Cost
    found: _Found | None = None
    rival: "tuple[_Found | None, _Found | None] | None" = None
    """Two ways to read an earlier part of the draft that cost the same."""


_State = tuple[int, bool]
"""The row that comes next, and whether the line above was the patch's."""


class QuotedPatch:
    """A patch as a draft quotes it, against which an edited draft can be matched."""

    def __init__(self, rows: Sequence[tuple[str, str]]) -> None:
        """`rows` has the path and the quoted text of each line of the patch."""
        self._paths = [path for path, _ in rows]
        self._rows = [_comparable(text) for _, text in rows]
        self._texts = set(self._rows) - {">"}
        self._headers = defaultdict[str, list[int]](list)
        for row, text in enumerate(self._rows):
            if text.startswith((_FILE, _HUNK)):
                self._headers[text].append(row)

    def match(self, lines: Sequence[Line]) -> Match:
        """Return which of the draft's lines are the patch's, and which are in doubt."""
        lines = [line._replace(text=_comparable(line.text)) for line in lines if line.text.strip()]
        best = self._best(lines, slack=0)
        if quotes := best.cost.typed_quotes:
            best = self._best(lines, slack=min(quotes, _LONGEST_QUOTATION))
        one, other = map(_rows_by_number, best.rival or (None, None))
        doubt = sorted(one.keys() ^ other.keys())
        return Match(_rows_by_number(best.found), doubt)

    def has_remains(self, typed: Sequence[str], first: int, stop: int) -> bool:
        """Return whether quotations in `typed` may be edited forms of the missing rows."""
        quotes = {_comparable(line) for line in typed if line.startswith(">")}
        if self._rows[first] in self._headers:
            quotes &= set(self._rows[first:stop]) - {">"}
        return bool(quotes)

    def _best(self, lines: Sequence[Line], slack: int) -> _Reading:
        """Return the cheapest reading of the draft.

        A reading is dropped once it counts `slack` more quoted lines as typed than the best one.
        """
        readings: dict[_State, _Reading] = {(0, False): _Reading(_Cost())}
        above = ""
        for line in lines:
            following: dict[_State, _Reading] = {}
            for state, reading in readings.items():
                for new_state, new in self._steps(state, reading, line, above):
                    following[new_state] = _better(following.get(new_state), new)
            most = min(reading.cost.typed_quotes for reading in following.values()) + slack
            readings = {s: r for s, r in following.items() if r.cost.typed_quotes <= most}
            above = line.text
        # The end of the draft counts as a line of the patch.
        ended = [
            r if is_below_patch else r._replace(cost=self._with_seam(r.cost, above, ""))
            for (_, is_below_patch), r in readings.items()
        ]
        return reduce(_better, ended)

    def _steps(
        self, state: _State, reading: _Reading, line: Line, above: str
    ) -> Iterator[tuple[_State, _Reading]]:
        """Yield the reading extended with `line` as typed text and, if it fits, as the patch's."""
        (next_row, is_below_patch), (cost, found, rival) = state, reading
        typed = self._with_seam(cost, line.text, above) if is_below_patch else cost
        typed = _Cost(typed.typed_quotes + line.text.startswith(">"), *typed[1:])
        yield (next_row, False), _Reading(typed, found, rival)
        if (row := self._row_of(line.text, next_row)) is not None:
            cost = cost if is_below_patch else self._with_seam(cost, above, line.text)
            cost = cost._replace(rows_in_code=cost.rows_in_code + line.is_code)
            yield (row + 1, True), _Reading(cost, _Found(line.number, row, found), rival)

    def _row_of(self, text: str, next_row: int) -> int | None:
        """Return the index of the patch's row that a line can be, or None.

        That is the next row or a later header, since whole files and hunks may be deleted.
        """
        if self._rows[next_row : next_row + 1] == [text]:
            return next_row
        path = self._paths[next_row - 1] if next_row else None
        later = (row for row in self._headers.get(text, ()) if row > next_row)
        return next((r for r in later if text.startswith(_FILE) or self._paths[r] == path), None)

    def _with_seam(self, cost: _Cost, typed: str, row: str) -> _Cost:
        """Return the cost with one more place at which typed text meets the patch."""
        is_gap = row == ">" and typed.startswith(">") and typed not in self._texts
        return cost._replace(seams=cost.seams + 1, gaps_as_rows=cost.gaps_as_rows + is_gap)


def _better(one: _Reading | None, other: _Reading) -> _Reading:
    """Return the cheaper of two readings. A tie is recorded in the one that is returned."""
    if one and one.cost == other.cost:
        return one._replace(rival=one.rival or (one.found, other.found))
    return one if one and one.cost < other.cost else other


def _rows_by_number(found: _Found | None) -> dict[int, int]:
    """Turn a chain of matches into the patch's row for each line number of the draft."""
    rows = {}
    while found:
        rows[found.number], found = found.row, found.earlier
    return rows
