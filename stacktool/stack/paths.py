"""Which of the known changes make up one stack: those below its top, and those that stand on it."""

from collections.abc import Iterable, Mapping

from stacktool.stack.changes import Change
from stacktool.values import replace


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
