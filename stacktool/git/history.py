"""Questions about ancestry, asked of git in bulk."""

from collections.abc import Iterable, Sequence

from stacktool.git.objects import Objects
from stacktool.git.runner import Git, GitFailed
from stacktool.stack.commits import Commit
from stacktool.stack.graph import Graph


class History:
    def __init__(self, git: Git, objects: Objects) -> None:
        self._git = git
        self._objects = objects

    def between(self, exclude: Iterable[str], tips: Iterable[str]) -> list[str]:
        """What `tips` reach and `exclude` does not, parents first."""
        return self._list([*tips, *(f"^{sha}" for sha in exclude)], "--topo-order", "--reverse")

    def commits(self, exclude: str, tip: str) -> list[Commit]:
        return [self._objects.commit(sha) for sha in self.between([exclude], [tip])]

    def is_ancestor(self, ancestor: str, tip: str) -> bool:
        outcome = self._git.attempt("merge-base", "--is-ancestor", ancestor, tip)
        if outcome.status > 1:
            raise GitFailed("merge-base", outcome)
        return outcome.status == 0

    def merge_base(self, *tips: str) -> str | None:
        return self._git.attempt("merge-base", "--octopus", *tips).stdout.strip() or None

    def search(self, tip: str, patterns: Sequence[str], since: str | None = None) -> list[Commit]:
        """Commits with a line that matches an extended pattern, in any case, newest first."""
        greps = [f"--grep={pattern}" for pattern in patterns]
        revisions = [tip, f"^{since}"] if since else [tip]
        return [self._objects.commit(sha) for sha in self._list(revisions, "-E", "-i", *greps)]

    def graph(self, tips: Iterable[str], trunk: str) -> Graph:
        tips = set(tips)
        commits = [self._objects.commit(sha) for sha in self.between([trunk], tips)]
        hooks = tips.union(*(commit.parents for commit in commits))
        hooks -= {trunk, *(commit.sha for commit in commits)}
        # A shallow clone lacks the parents of its oldest commits.
        hooks -= self._objects.missing(hooks)
        graph = Graph()
        for sha, ancestors in self._relate(hooks).items():
            graph.add(self._objects.commit(sha), trunk_ancestors=ancestors)
        graph.add(self._objects.commit(trunk), trunk_ancestors=hooks)
        for commit in commits:
            graph.add(commit)
        return graph

    def _relate(self, shas: set[str]) -> dict[str, frozenset[str]]:
        """Each of `shas` with those of them that are its ancestors, oldest first."""
        if len(shas) < 2:
            return dict.fromkeys(shas, frozenset())
        root = self.merge_base(*shas)
        revisions = [*shas, f"^{root}"] if root else [*shas]
        start = frozenset({root} & shas if root else ())
        related: dict[str, frozenset[str]] = dict.fromkeys(start, frozenset())
        reached: dict[str, frozenset[str]] = {}
        for line in self._list(revisions, "--topo-order", "--reverse", "--parents"):
            sha, *parents = line.split()
            reached[sha] = start.union(*(reached.get(parent, ()) for parent in parents))
            if sha in shas:
                related[sha] = reached[sha]
                reached[sha] |= {sha}
        return related

    def _list(self, revisions: Sequence[str], *options: str) -> list[str]:
        stdin = "".join(f"{revision}\n" for revision in revisions)
        return self._git.run("rev-list", *options, "--stdin", stdin=stdin).splitlines()
