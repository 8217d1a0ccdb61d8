"""Which of the known changes make up one stack: those below its top, and those that stand on it."""

from collections.abc import Collection, Iterable, Mapping

from stacktool.stack.changes import Change
from stacktool.stack.slots import Slot
from stacktool.stack.table import read_rows
from stacktool.values import replace


def connected(
    known: Mapping[int, Change], roots: Iterable[int], elsewhere: Collection[int]
) -> set[int]:
    """The roots, and all that bases and tables tie to them. The rest are bystanders.

    Those that are headed `elsewhere` count only as roots, or as what another stands on.
    """
    found = [number for number in roots if number in known]
    for number in found:
        change = known[number]
        rows = read_rows(change.pull.body) if Slot.of(change.pull.head) else []
        above = (other.number for other in known.values() if other.below == number)
        near = {*above, *(row.number for row in rows), *_recorded_below(known, change)}
        tied = near.difference(elsewhere) | {change.below}
        found += [other for other in known if other in tied and other not in found]
    return set(found)


def _recorded_below(known: Mapping[int, Change], change: Change) -> list[int]:
    """What it has stood on. An ordinary pull request that has landed is in no table."""
    heads = {revision.record.below for revision in change.revisions if revision.record}
    return [other.number for other in known.values() if other.pull.head in heads]


def path_to(known: dict[int, Change], number: int) -> list[int]:
    """From the bottom up to `number`. A circle is cut, and flaws the change that closes it."""
    path = [number]
    while below := known[path[0]].below:
        if below in path:
            flaw = f"It is stacked on #{below}, which is stacked on it in turn."
            known[path[0]] = replace(known[path[0]], below=None, flaw=flaw)
        else:
            path.insert(0, below)
    return [n for at, n in enumerate(path) if not _was_left_behind(known, n, path[at + 1 :])]


def _was_left_behind(known: Mapping[int, Change], number: int, higher: Iterable[int]) -> bool:
    """A closed change blocks those above it, but not once one of them has landed all the same."""
    change = known[number]
    return not (change.pull.is_open or change.landed) and any(known[n].landed for n in higher)


def open_above(known: Mapping[int, Change], path: list[int]) -> list[int]:
    reached = [*path, *(n for n, change in known.items() if change.landed and n not in path)]
    start = len(reached)
    for number in reached:
        reached += [
            change.number
            for change in sorted(known.values(), key=lambda change: change.number)
            if change.below == number and change.pull.is_open and change.number not in reached
        ]
    return reached[start:]
