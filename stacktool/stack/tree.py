"""The shape of a stack that forks, and the order in which to draw it.

A tree is grown from ways: lists of changes from trunk up to a top, such as a branch's commits.

    ● D            The ways A, B, D and A, C share A.
    ● B
    │ ● C
    ├─╯
    ● A

`Stack.tree` is a tree of `Change`s. `with_nodes` gives the same shape to whatever is shown in their
place. A node is referred to by its place, which is its index in `nodes`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from stacktool.values import Value

Node = TypeVar("Node")
Other = TypeVar("Other")


class Way(Value, frozen=True):
    """One path up from trunk, through the nodes of a tree."""

    branch: str | None
    """The local branch that holds these changes, if one does."""
    places: tuple[int, ...]
    """The place of each change on the way, bottom first."""
    added: tuple[int, ...]
    """The places of the changes that no earlier way leads through."""


class Tree(Value, Generic[Node], frozen=True):
    """Nodes that each stand on trunk or on another node."""

    nodes: tuple[Node, ...] = ()
    parents: tuple[int | None, ...] = ()
    """For each node, the place of the one that it stands on, or None for trunk."""
    ways: tuple[Way, ...] = ()
    """The ways that the tree was grown from. The first is drawn as the main line."""

    def with_way(
        self,
        branch: str | None,
        nodes: Sequence[Node],
        is_same: Callable[[Node, Node], bool],
        is_based_on: Callable[[Node, Node], bool],
    ) -> "Tree[Node]":
        """Return the tree with one more way, whose `nodes` are given bottom first.

        A node that `is_same` as one in the tree is not added again. A new node stands on the one
        before it, unless it `is_based_on` another node of the way.
        """
        grown, places = list(self.nodes), []
        for node in nodes:
            same = (at for at, known in enumerate(self.nodes) if is_same(node, known))
            places.append(next(same, len(grown)))
            if places[-1] == len(grown):
                grown.append(node)
        parents = list(self.parents)
        for before, at in zip([None, *places], places, strict=False):
            if at >= len(self.nodes):
                bases = (other for other in places[::-1] if is_based_on(grown[at], grown[other]))
                parents.append(None if before is None else next(bases, before))
        way = Way(branch, tuple(places), tuple(range(len(self.nodes), len(grown))))
        return Tree(tuple(grown), tuple(parents), (*self.ways, way))

    def with_nodes(self, nodes: Iterable[Other]) -> "Tree[Other]":
        """Return a tree of the same shape, with each of `nodes` in the place of one of ours."""
        return Tree(tuple(nodes), self.parents, self.ways)

    def along(self, way: Way) -> tuple[Node, ...]:
        """Return the nodes on `way`, bottom first."""
        return tuple(self.nodes[at] for at in way.places)

    def above(self, place: int | None) -> list[int]:
        """Return the places of the nodes that stand directly on `place`, or on trunk for None."""
        return [at for at, parent in enumerate(self.parents) if parent == place]

    def lines(self, place: int | None = None, column: int = 0) -> Iterator[tuple[int, Node | None]]:
        """Yield the lines that draw the tree from the top down to `place`: a column and a node.

        A line without a node is where a side joins the column to its left.
        """
        for count, child in enumerate(self.above(place)):
            yield from self.lines(child, column + bool(count))
            if count:
                yield column, None
        if place is not None:
            yield column, self.nodes[place]

    def bottom_up(self) -> Iterator[Node]:
        """Yield each node after the one that it stands on, finishing each side before the next."""
        todo = self.above(None)
        while todo:
            place = todo.pop(0)
            yield self.nodes[place]
            todo[:0] = self.above(place)
