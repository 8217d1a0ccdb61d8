"""Commits that a plan means to write.

A draft has a stand-in id and takes its place in the graph, so a plan can check every merge base
before anything is signed or pushed.
"""

from collections.abc import Sequence

from stacktool.stack.commits import Commit, Identity
from stacktool.stack.graph import Graph
from stacktool.stack.records import Record
from stacktool.stack.slots import Layout

COMMITTER = Identity("", "", "")
"""Stands for whoever applies the plan."""


class Drafts:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph.copy()
        self.commits: list[Commit] = []

    def add(
        self,
        tree: str,
        parents: Sequence[str],
        message: str,
        author: Identity = COMMITTER,
        encoding: str | None = None,
    ) -> str:
        sha = f"{len(self.commits) + 1:0{len(tree)}x}"
        self.commits.append(Commit(sha, tree, tuple(parents), author, message, encoding))
        self.graph.add(self.commits[-1])
        return sha

    def revise(self, head: str | None, tree: str, record: Record, note: str, layout: Layout) -> str:
        """Append a revision to `head`, or start a history if there is none."""
        parents = [head] if head else []
        if not head or not self.graph.reaches(head, record.base):
            parents.append(record.base)
        return self.add(tree, parents, record.message(note, poisoned=layout == "isolated"))
