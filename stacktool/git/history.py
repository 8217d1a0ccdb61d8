"""Questions about ancestry, asked of git in bulk."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from stacktool.git.objects import Objects
from stacktool.git.runner import Git, GitFailed
from stacktool.stack.commits import Commit
from stacktool.stack.graph import Graph


class History:
    def __init__(self, git: Git, objects: Objects) -> None:
        self._git = git
        self._objects = objects
        # A landing reads its stack at every step, and little of the history differs each time.
        self._related: dict[str, frozenset[str]] = {}
        self.search = lru_cache(maxsize=4)(self._search)

    def between(self, exclude: Iterable[str], tips: Iterable[str]) -> list[str]:
        """What `tips` reach and `exclude` does not, parents first."""
        return self._list([*tips, *(f"^{sha}" for sha in exclude)], "--topo-order", "--reverse")

    def parents(self, exclude: Iterable[str], tips: Iterable[str]) -> dict[str, list[str]]:
        """Those of each commit that `between` lists."""
        lines = self._list([*tips, *(f"^{sha}" for sha in exclude)], "--parents")
        return {sha: parents for sha, *parents in map(str.split, lines)}

    def commits(self, exclude: str, tip: str) -> list[Commit]:
        return [self._objects.commit(sha) for sha in self.between([exclude], [tip])]

    def is_ancestor(self, ancestor: str, tip: str) -> bool:
        outcome = self._git.attempt("merge-base", "--is-ancestor", ancestor, tip)
        if outcome.status > 1:
            raise GitFailed("merge-base", outcome)
        return outcome.status == 0

    def outside(self, tip: str, shas: Iterable[str]) -> set[str]:
        """Those of these commits that `tip` does not reach, or that the clone lacks."""
        shas = set(shas) - {tip}
        missing = self._objects.missing(shas)
        present = shas - missing
        return missing | (present and present.intersection(self.between([tip], present)))

    def former_tips(self, ref: str) -> list[str]:
        """Where a ref is and has been, by its reflog."""
        tips = self._git.attempt("rev-list", "--walk-reflogs", ref, "--").stdout.split()
        # A clone logs nothing, so its tip is only the old value of the oldest entry.
        first = f"{ref}@{{{len(tips)}}}" if tips else ref
        return [*tips, *self._git.attempt("rev-parse", "--verify", "--quiet", first).stdout.split()]

    def lookalikes(self, trunk: str, tip: str) -> list[str]:
        """The commits on either side whose `git patch-id` is also on the other."""
        marked = self._list([f"{trunk}...{tip}"], "--cherry-mark", "--no-merges")
        return [line[1:] for line in marked if line.startswith("=")]

    def fetched_by(self, emails: Iterable[str], since: int, exclude: str) -> list[Commit]:
        """These authors' commits on remote-tracking branches, from that time on."""
        authors = (f"--author=<{email}>" for email in emails)
        options = ("--remotes", "--fixed-strings", *authors, f"--max-age={since}")
        return [self._objects.commit(sha) for sha in self._list([f"^{exclude}"], *options)]

    def remote_branches_with(self, sha: str) -> list[str]:
        """Their names on their remotes."""
        options = (f"--contains={sha}", "--format=%(refname:lstrip=3)")
        return self._git.run("for-each-ref", *options, "refs/remotes").split()

    def remote_tips(self) -> dict[str, str]:
        """Of the remote-tracking branches, by their names here."""
        options = ("--format=%(refname:lstrip=2) %(objectname)", "refs/remotes")
        return dict(
            line.split(" ") for line in self._git.run("for-each-ref", *options).splitlines()
        )

    def commit_time(self, sha: str) -> int:
        return int(self._list([sha], "--no-walk", "--timestamp")[0].split()[0])

    def merge_base(self, *tips: str) -> str | None:
        return self._git.attempt("merge-base", "--octopus", *tips).stdout.strip() or None

    def _search(self, tip: str, patterns: tuple[str, ...], since: str | None) -> Sequence[Commit]:
        """Commits with a line that matches an extended pattern, in any case, newest first.

        `tip` and `since` are ids.
        """
        greps = [f"--grep={pattern}" for pattern in patterns]
        revisions = [tip, f"^{since}"] if since else [tip]
        return [self._objects.commit(sha) for sha in self._list(revisions, "-E", "-i", *greps)]

    def edits_of(self, tip: str, path: str, limit: int) -> list[str]:
        """The commits of a branch's own line that changed a file, newest first."""
        return self._list([tip, "--", path], "--first-parent", f"--max-count={limit}")

    def graph(self, tips: Iterable[str], trunk: str) -> Graph:
        tips = set(tips)
        commits = [self._objects.commit(sha) for sha in self.between([trunk], tips)]
        hooks = tips.union(*(commit.parents for commit in commits))
        hooks -= {trunk, *(commit.sha for commit in commits)}
        # A shallow clone lacks the parents of its oldest commits.
        hooks -= self._objects.missing(hooks)
        self._related = {**self._relate(hooks), trunk: frozenset(hooks)}
        graph = Graph()
        for sha, ancestors in self._related.items():
            graph.add(self._objects.commit(sha), trunk_ancestors=ancestors)
        for commit in commits:
            graph.add(commit)
        return graph

    def _relate(self, shas: set[str]) -> dict[str, frozenset[str]]:
        """Each of `shas` with those of them that are its ancestors, oldest first."""
        if len(shas) < 2:
            return dict.fromkeys(shas, frozenset())
        if shas <= self._related.keys():
            return {sha: older & shas for sha, older in self._related.items() if sha in shas}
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
