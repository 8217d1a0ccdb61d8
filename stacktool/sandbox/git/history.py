"""Answers questions about ancestry, and merges.

Every push asks them of every open pull request. Commits never change, so the graph is kept in
memory, with each commit's depth to stop a walk early.
"""

import heapq
from collections.abc import Iterable, Iterator
from functools import cache, partial

from stacktool.sandbox.git import trees
from stacktool.sandbox.git.objects import Commit, Identity, Objects

_LEFT, _RIGHT, _BOTH, _BURIED = 1, 2, 3, 4
_NOBODY = Identity("sandbox", "sandbox@example.com", 0)


class History:
    def __init__(self, objects: Objects) -> None:
        self.objects = objects
        self._parents: dict[str, tuple[str, ...]] = {}
        self._depths: dict[str, int] = {}
        self.merge_base = cache(self._merge_base)
        self.merge_trees = cache(self._merge_trees)
        self.changed_files = cache(partial(trees.changed_files, objects))

    def tree(self, sha: str) -> str:
        return self.objects.commit(sha).tree

    def files(self, sha: str) -> trees.Files:
        return trees.Files(self.objects, self.tree(sha))

    def changed_paths(self, old: str | None, new: str) -> list[str]:
        return list(trees.compare(self.objects, old and self.tree(old), self.tree(new)))

    def contains(self, tip: str, sha: str) -> bool:
        """Return whether `sha` is `tip` or one of its ancestors."""
        return self.merge_base(tip, sha) == sha

    def between(self, known: Iterable[str], tip: str) -> list[Commit]:
        """Return the commits that `tip` reaches and none of `known` does, oldest first."""
        marks = {tip: _RIGHT} | dict.fromkeys(known, _BOTH | _BURIED)
        found = [sha for sha, mark in self._walk(marks) if mark == _RIGHT]
        return [self.objects.commit(sha) for sha in reversed(found)]

    def log(self, tip: str) -> list[str]:
        return [sha for sha, _ in self._walk({tip: _RIGHT})]

    def compare(self, base: str, head: str) -> tuple[str, list[Commit], int]:
        """Return how `head` stands to `base`: a word, the commits ahead, and how many behind."""
        ahead, behind = self.between([base], head), len(self.between([head], base))
        words = ("identical", "ahead", "behind", "diverged")
        return words[bool(ahead) + 2 * bool(behind)], ahead, behind

    def merge(self, ours: str, theirs: str) -> str | None:
        """Return the tree that merging two commits gives, or None if they cannot be merged."""
        base = self.merge_base(ours, theirs)
        if base is None:
            return None
        marks = self._walk({ours: _LEFT, theirs: _RIGHT})
        if ours != theirs and sum(mark == _BOTH for _, mark in marks) > 1:
            return self._ask_git(ours, theirs)
        return self.merge_trees(self.tree(base), self.tree(ours), self.tree(theirs))

    def _merge_trees(self, base: str, ours: str, theirs: str) -> str | None:
        """Merge two trees from a base, and return the merged tree or None at a conflict."""
        if base == ours or ours == theirs:
            return theirs
        if base == theirs:
            return ours
        mine, yours = (trees.compare(self.objects, base, side) for side in (ours, theirs))
        if _independent(mine, yours):
            return trees.edit(self.objects, ours, yours)
        # merge-tree takes no explicit base before git 2.40.
        commit = partial(self.objects.write_commit, message="", author=_NOBODY, committer=_NOBODY)
        root = commit(base, [])
        return self._ask_git(commit(ours, [root]), commit(theirs, [root]))

    def _ask_git(self, ours: str, theirs: str) -> str | None:
        """Merge two commits with `git merge-tree`, and return the tree or None at a conflict."""
        result = self.objects.run("merge-tree", "--write-tree", ours, theirs, check=False)
        return None if result.returncode else result.stdout.split()[0].decode()

    def _merge_base(self, left: str, right: str) -> str | None:
        if left == right:
            return left
        marks = self._walk({left: _LEFT, right: _RIGHT})
        return next((sha for sha, mark in marks if mark == _BOTH), None)

    def _walk(self, marks: dict[str, int]) -> Iterator[tuple[str, int]]:
        """Yield commits, children first, each marked with the starting points that reach it.

        The walk ends when only shared history is left.
        """
        waiting = sorted((-self._depth(sha), sha) for sha in marks)
        while any(not marks[sha] & _BURIED for _, sha in waiting):
            _, sha = heapq.heappop(waiting)
            mark = marks[sha]
            yield sha, mark
            if mark == _BOTH:
                mark |= _BURIED
            for parent in self._parents[sha]:
                if parent not in marks:
                    heapq.heappush(waiting, (-self._depths[parent], parent))
                marks[parent] = marks.get(parent, 0) | mark

    def _depth(self, tip: str) -> int:
        """Return the length of the longest path from a commit to a root, counting both."""
        todo = [tip]
        while tip not in self._depths:
            parents = self._load(todo[-1])
            if unknown := [parent for parent in parents if parent not in self._depths]:
                todo += unknown
            else:
                self._depths[todo.pop()] = 1 + max((self._depths[p] for p in parents), default=0)
        return self._depths[tip]

    def _load(self, sha: str) -> tuple[str, ...]:
        """Return a commit's parents, and cache them."""
        if sha in self._parents:
            return self._parents[sha]
        if self.objects.is_loose(sha):
            self._parents[sha] = self.objects.commit(sha).parents
        else:
            # A pack means a long history, which is quicker to read in one go.
            listing = self.objects.run("rev-list", "--parents", "--all", sha).stdout.decode()
            for child, *parents in map(str.split, listing.splitlines()):
                self._parents[child] = tuple(parents)
        return self._parents[sha]


def _independent(mine: trees.Edits, yours: trees.Edits) -> bool:
    """Return whether two sets of edits merge by applying both: no overlap and no rename."""
    if None in mine.values() or None in yours.values():
        return False
    if any(mine[path] != yours[path] for path in mine.keys() & yours.keys()):
        return False
    paths = mine.keys() | yours.keys()
    return not any(
        path[:index] in paths for path in paths for index, c in enumerate(path) if c == "/"
    )
