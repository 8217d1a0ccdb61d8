"""The commits that are not on trunk, and the trunk commits that they hang from, in memory.

Plans ask many questions of ancestry, some about commits that do not exist yet. Each commit's
ancestors are the bits of one integer, so an answer costs next to nothing.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from stacktool.stack.commits import Commit


class Graph:
    """Commits by id, with quick answers on ancestry and on which of them trunk has."""

    def __init__(self) -> None:
        self._order: list[str] = []
        self._commits: dict[str, Commit] = {}
        self._bit: dict[str, int] = {}
        self._reach: dict[str, int] = {}
        self._trunk = 0

    def add(self, commit: Commit, *, trunk_ancestors: Iterable[str] | None = None) -> None:
        """Add a commit, after its ancestors.

        For a commit on trunk, `trunk_ancestors` are those of its ancestors that are in the graph.
        """
        bit = reach = 1 << len(self._order)
        for ancestor in commit.parents if trunk_ancestors is None else trunk_ancestors:
            reach |= self._reach.get(ancestor, 0)
        if trunk_ancestors is not None:
            self._trunk |= bit
        self._order.append(commit.sha)
        self._commits[commit.sha] = commit
        self._bit[commit.sha], self._reach[commit.sha] = bit, reach

    def copy(self) -> "Graph":
        """Return a graph that can be added to without changing this one."""
        copy = Graph()
        copy._order, copy._commits = self._order.copy(), self._commits.copy()
        copy._bit, copy._reach, copy._trunk = self._bit.copy(), self._reach.copy(), self._trunk
        return copy

    def __contains__(self, sha: str) -> bool:
        return sha in self._commits

    def __getitem__(self, sha: str) -> Commit:
        return self._commits[sha]

    def tree(self, sha: str) -> str:
        """Return the id of a commit's tree."""
        return self._commits[sha].tree

    def on_trunk(self, sha: str) -> bool:
        """Return whether trunk has this commit."""
        return bool(self._bit[sha] & self._trunk)

    def reaches(self, tip: str, ancestor: str) -> bool:
        """Return whether `ancestor` is `tip` or in its history."""
        return bool(self._reach[tip] & self._bit.get(ancestor, 0))

    def off_trunk(self, tips: Iterable[str]) -> list[Commit]:
        """Return the commits in the history of `tips` that trunk lacks, oldest first."""
        wanted = reduce(or_, (self._reach[tip] for tip in tips), 0) & ~self._trunk
        return [self._commits[sha] for sha in self._order if self._bit[sha] & wanted]

    def merge_bases(self, one: str, other: str) -> list[str]:
        """Return the best common ancestors of two commits, as `git merge-base --all` would."""
        return self._newest_among(self._reach[one] & self._reach[other])

    def merge_base_with_trunk(self, sha: str) -> str | None:
        """Return the newest trunk commit in a commit's history, if it has one."""
        return next(iter(self._newest_among(self._reach[sha] & self._trunk)), None)

    def oldest(self, shas: Iterable[str]) -> str | None:
        """Return the one of these commits that has none of the others in its history.

        None if there are no `shas`.
        """
        return min(shas, key=self._bit.__getitem__, default=None)

    def _newest_among(self, commits: int) -> list[str]:
        """Return those of `commits`, a set of bits, that are no ancestor of another of them."""
        found = []
        while commits:
            found.append(self._order[commits.bit_length() - 1])
            commits &= ~self._reach[found[-1]]
        return found
