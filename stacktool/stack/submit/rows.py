"""What a stack's table has besides the stack's own pull requests."""

from collections.abc import Sequence
from urllib.parse import quote

from stacktool.stack.pulls import PullRequest
from stacktool.stack.slots import is_parking
from stacktool.stack.submit.snapshot import SubmitSnapshot
from stacktool.stack.table import Row, read_rows
from stacktool.values import Value, replace


class Surroundings(Value, frozen=True):
    landed: tuple[Row, ...]
    above: tuple[Row, ...]
    """Kept by a submit from the middle of a stack."""
    dropped: tuple[PullRequest, ...]
    """Still open, and no longer in the stack."""


def surroundings(snapshot: SubmitSnapshot, parked: frozenset[int]) -> Surroundings:
    pulls = [entry.pull for entry in snapshot.entries if entry.pull]
    own = {pull.number for pull in pulls}
    others: dict[int, bool] = {}
    for row in (row for pull in pulls for row in read_rows(pull.body) if row.number not in own):
        others[row.number] = others.get(row.number) or row.landed or row.number in snapshot.landed
    waiting = {
        number: pull
        for number, has_landed in others.items()
        if not has_landed and (pull := snapshot.pulls.get(number)) and pull.is_open
    }
    above = [
        number
        for number in _rows_above(snapshot.entries[-1].pull, own)
        if number in waiting
        and number not in parked | snapshot.absorbed
        and not is_parking(waiting[number].base)
    ]

    def row_for(number: int) -> Row:
        pull = snapshot.pulls.get(number)
        return Row(number, others[number], pull.title if pull else "")

    return Surroundings(
        landed=tuple(row_for(number) for number, has_landed in others.items() if has_landed),
        above=tuple(map(row_for, above)),
        dropped=tuple(pull for number, pull in waiting.items() if number not in above),
    )


def with_own_diffs(rows: Sequence[Row], branches: Sequence[str | None], fork: str) -> list[Row]:
    """Link each row to its diff against the one below, where the fork has both branches."""
    return [
        replace(row, own_diff=f"{fork}/compare/{quote(f'{low}...{high}')}") if low and high else row
        for row, low, high in zip(rows, [None, *branches], branches, strict=False)
    ]


def _rows_above(top: PullRequest | None, own: set[int]) -> list[int]:
    """Nothing is above a new change, or above one that was moved to the top."""
    numbers = [row.number for row in read_rows(top.body)] if top else []
    above = numbers[numbers.index(top.number) + 1 :] if top and top.number in numbers else []
    return [] if own.intersection(above) else above
