"""The pull requests that a stack's tables list besides its own, and what becomes of each."""

from collections.abc import Mapping, Sequence
from urllib.parse import quote

from stacktool.stack.pulls import PullRequest
from stacktool.stack.slots import is_parking
from stacktool.stack.submit.snapshot import SubmitInputs
from stacktool.stack.table import Row, parents, read_rows, rows_below
from stacktool.values import Value, replace


class Surroundings(Value, frozen=True):
    landed: tuple[Row, ...]
    kept: tuple[Row, ...]
    """Those above a submit from mid-stack, and the other sides of a fork. Each has its `on`."""
    dropped: tuple[PullRequest, ...]
    """Still open, and no longer in the stack."""


def surroundings(inputs: SubmitInputs, parked: frozenset[int]) -> Surroundings:
    known, pulls = inputs.view.pulls, [change.pull for change in inputs.stack.local if change.pull]
    own = {pull.number for pull in pulls}
    landed = {number for number, change in inputs.stack.known.items() if change.landed}
    others: dict[int, bool] = {}
    below: dict[int, int | None] = {}
    beneath: set[int] = set()
    is_forked = False
    for pull in pulls:
        rows = read_rows(pull.body)
        below |= parents(rows)
        is_forked |= any(row.on for row in rows)
        beneath.update(row.number for row in rows_below(rows, pull.number))
        for row in (row for row in rows if row.number not in own):
            others[row.number] = others.get(row.number) or row.landed or row.number in landed
    waiting = [
        number
        for number, has_landed in others.items()
        if not has_landed and number in known and known[number].is_open
        if number not in inputs.neighbours.closing
    ]
    above = _rows_above(inputs.stack.local[-1].pull, own)
    live = {*above, *inputs.neighbours.elsewhere, *(inputs.neighbours.unseen if is_forked else ())}
    live -= parked | inputs.neighbours.absorbed | {n for n in waiting if is_parking(known[n].base)}

    def row_for(number: int, on: int | None = None) -> Row:
        return Row(number, others[number], known[number].title if number in known else "", on=on)

    kept: dict[int, Row] = {}
    for number in (number for number in waiting if number in live):
        lower = _chain(below, number)
        # Once all that two sides shared has landed, each is a stack by itself.
        if on := next((n for n in lower if n in own or n in kept), None):
            kept[number] = row_for(number, on)
    return Surroundings(
        landed=tuple(
            row_for(number)
            for number, has_landed in others.items()
            if has_landed and (number in beneath or not is_forked)
        ),
        kept=tuple(kept.values()),
        dropped=tuple(known[number] for number in waiting if number not in live),
    )


def with_own_diffs(rows: Sequence[Row], branches: Mapping[int, str], fork: str) -> list[Row]:
    """Link each row to its diff against the one below, where the fork has both branches."""
    below = parents(rows)

    def link(row: Row) -> str | None:
        low, high = branches.get(below[row.number] or 0), branches.get(row.number)
        return f"{fork}/compare/{quote(f'{low}...{high}')}" if low and high else None

    return [replace(row, own_diff=link(row)) for row in rows]


def _chain(below: Mapping[int, int | None], number: int) -> list[int]:
    """What it stands on, nearest first. Tables can disagree, and so make a circle."""
    chain = [number]
    while (lower := below.get(chain[-1])) and lower not in chain:
        chain.append(lower)
    return chain[1:]


def _rows_above(top: PullRequest | None, own: set[int]) -> list[int]:
    """Nothing is above a new change, or above one that was moved to the top."""
    if not top:
        return []
    below = parents(read_rows(top.body))
    above = [number for number in below if top.number in _chain(below, number)]
    return [] if own.intersection(above) else above
