"""Merges the order of a stack three ways: as it was submitted, as it is here, as the forge has it.

No list of the first kind is stored. Each revision's base says which changes were beneath it, so
the revision that a local commit grew from tells what this clone knew.
"""

from collections.abc import Callable, Mapping, Sequence

from stacktool.stack.model import Stack, Submitted
from stacktool.stack.revisions import Revision, with_tree
from stacktool.values import Value


class Order(Value, frozen=True):
    """The order that a stack should have after a `pull`."""

    entries: tuple[int | Submitted, ...]
    """Bottom first, each as the index of a local commit or as a change that the clone lacks."""
    dropped: frozenset[int]
    """The pull requests that were taken out of the stack elsewhere."""
    diverged: bool
    """Whether both sides have reordered the stack, in which case the local order stays."""


class _Stacking:
    """Answers which changes are, or once were, below which others on the forge."""

    def __init__(self, stack: Stack) -> None:
        self.stack, self.graph, self.known = stack, stack.graph, stack.known

    def path(self, number: int) -> list[int]:
        """Return the unlanded changes up to `number`, as the pull requests are stacked now."""
        return [c.number for c in self.stack.path_to(self.known[number]) if not c.landed]

    def beneath(self, number: int, revision: Revision) -> set[int]:
        """Return the unlanded changes that were below `number` when `revision` was made."""
        found = {number}
        while lower := self._lower(revision, found):
            found.add(lower[0])
            revision = lower[1]
        return {other for other in found - {number} if not self.known[other].landed}

    def now_beneath(self, number: int) -> set[int]:
        """Return the unlanded changes that were below `number` at its newest revision."""
        return self.beneath(number, self.known[number].revisions[-1])

    def is_current(self, number: int) -> bool:
        """Return whether `number` is open, and was last submitted on the changes now below it."""
        is_open = self.known[number].pull.is_open
        return is_open and self.now_beneath(number) == set(self.path(number)[:-1])

    def _lower(self, revision: Revision, taken: set[int]) -> tuple[int, Revision] | None:
        """Return the change, not among `taken`, and the revision that `revision` is based on.

        None if it is based on trunk, or no change fits.
        """
        if self.graph.on_trunk(revision.base):
            return None
        tree, record = self.graph.tree(revision.base), revision.current_record
        others = [c for c in self.known.values() if c.revisions and c.number not in taken]
        named = [change for change in others if record and change.pull.head == record.below]
        for change in named or others:
            if (at := with_tree(change.revisions, tree)) is not None:
                return change.number, change.revisions[at]
        return (named[0].number, named[0].revisions[-1]) if named else None


def merge_order(
    stack: Stack,
    local: Sequence[tuple[int | None, Revision | None]],
    is_seen: Callable[[int], bool],
) -> Order:
    """Return the order of the stack that keeps both the local reordering and the forge's.

    `local` has, for each commit, its unlanded pull request and the revision that it grew from,
    where known. `is_seen` says whether this clone has ever submitted, pulled or passed over a
    change.
    """
    orders, numbers = _Stacking(stack), [number for number, _ in local if number]
    was = {n: orders.beneath(n, source) for n, source in local if n and source}
    theirs = _their_order(orders, numbers)
    ours = [number for number in numbers if number in theirs]
    shared = [number for number in theirs if number in numbers]
    we_moved, they_moved = _is_moved(ours, was), _is_moved(shared, was)

    position = {number: at for at, (number, _) in enumerate(local) if number}
    entries: list[int | Submitted] = list(range(len(local)))
    if they_moved and not we_moved:
        for old, new in zip(ours, shared, strict=True):
            entries[position[old]] = position[new]
    familiar = set(numbers).union(*was.values())
    at = 0
    for number in [*theirs, *_added_on_top(orders, theirs, is_seen)]:
        if number in position:
            at = entries.index(position[number]) + 1
        elif number not in familiar and orders.known[number].pull.is_open:
            entries.insert(at, orders.known[number])
            at += 1
    dropped = {
        number
        for above in set(shared) & was.keys()
        for number in was[above] - orders.now_beneath(above)
        if number in numbers and number not in theirs and above not in orders.now_beneath(number)
    }
    return Order(tuple(entries), frozenset(dropped), we_moved and they_moved and ours != shared)


def _their_order(orders: _Stacking, numbers: Sequence[int]) -> list[int]:
    """Return the forge's order of the stack that runs through the topmost local change."""
    paths = [orders.path(number) for number in reversed(numbers) if orders.is_current(number)]
    return max((path for path in paths if paths[0][-1] in path), key=len, default=[])


def _is_moved(order: Sequence[int], was: Mapping[int, set[int]]) -> bool:
    """Return whether `order` has a change above one that, by `was`, used to stand on it."""
    return any(was.get(number, set()) & set(order[at + 1 :]) for at, number in enumerate(order))


def _added_on_top(orders: _Stacking, path: list[int], is_seen: Callable[[int], bool]) -> list[int]:
    """Return the changes that the same author has put on top of `path`, unseen by this clone."""
    if not path or not is_seen(path[-1]):
        return []
    added: list[int] = []
    top = orders.known[path[-1]]
    while True:
        above = [
            change
            for change in orders.known.values()
            if change.below == top.number
            and change.pull.author == top.pull.author
            and change.revisions
            and change.number not in (*path, *added)
            and orders.is_current(change.number)
        ]
        if len(above) != 1 or is_seen(above[0].number):
            return added
        top = above[0]
        added.append(top.number)
