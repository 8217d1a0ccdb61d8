"""Questions about ancestry, asked of git in bulk."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from stacktool.git.objects import Objects
from stacktool.git.runner import Git, GitFailed
from stacktool.stack.commits import Commit
from stacktool.stack.graph import Graph


class History:
    """Answers questions about the commits of one repository."""

    def __init__(self, git: Git, objects: Objects) -> None:
        self._git = git
        self._objects = objects
        # A landing reads its stack at every step, and little of the history differs each time.
        self._related: dict[str, frozenset[str]] = {}
        self.search = lru_cache(maxsize=4)(self._search)

    def between(self, exclude: Iterable[str], tips: Iterable[str]) -> list[str]:
        """Return the commits that `tips` reach and `exclude` does not, parents first."""
        return self._list([*tips, *(f"^{sha}" for sha in exclude)], "--topo-order", "--reverse")

    def parents(self, exclude: Iterable[str], tips: Iterable[str]) -> dict[str, list[str]]:
        """Return the parents of each commit that `tips` reach and `exclude` does not."""
        lines = self._list([*tips, *(f"^{sha}" for sha in exclude)], "--parents")
        return {sha: parents for sha, *parents in map(str.split, lines)}

    def commits(self, exclude: str, tip: str) -> list[Commit]:
        """Return the commits of the range `exclude..tip`, parents first."""
        return [self._objects.commit(sha) for sha in self.between([exclude], [tip])]

    def is_ancestor(self, ancestor: str, tip: str) -> bool:
        outcome = self._git.attempt("merge-base", "--is-ancestor", ancestor, tip)
        if outcome.status > 1:
            raise GitFailed("merge-base", outcome)
        return outcome.status == 0

    def outside(self, tip: str, shas: Iterable[str]) -> set[str]:
        """Return those of `shas` that `tip` does not reach, or that the clone lacks."""
        shas = set(shas) - {tip}
        missing = self._objects.missing(shas)
        present = shas - missing
        return missing | (present and present.intersection(self.between([tip], present)))

    def former_tips(self, ref: str) -> list[str]:
        """Return the commits that a ref has pointed at, by its reflog, newest first."""
        tips = self._git.attempt("rev-list", "--walk-reflogs", ref, "--").stdout.split()
        # A clone logs nothing, so its tip is only the old value of the oldest entry.
        first = f"{ref}@{{{len(tips)}}}" if tips else ref
        return [*tips, *self._git.attempt("rev-parse", "--verify", "--quiet", first).stdout.split()]

    def lookalikes(self, trunk: str, tip: str) -> list[str]:
        """Return the commits of `trunk...tip` whose `git patch-id` is also on the other side."""
        marked = self._list([f"{trunk}...{tip}"], "--cherry-mark", "--no-merges")
        return [line[1:] for line in marked if line.startswith("=")]

    def fetched_by(self, emails: Iterable[str], since: int, exclude: str) -> list[Commit]:
        """Return these authors' commits on remote-tracking branches, from the time `since` on.

        Commits that `exclude` reaches are left out.
        """
        authors = (f"--author=<{email}>" for email in emails)
        options = ("--remotes", "--fixed-strings", *authors, f"--max-age={since}")
        return [self._objects.commit(sha) for sha in self._list([f"^{exclude}"], *options)]

    def remote_branches_with(self, sha: str) -> list[str]:
        """Return the remote-tracking branches that contain a commit, without the remote's name."""
        options = (f"--contains={sha}", "--format=%(refname:lstrip=3)")
        return self._git.run("for-each-ref", *options, "refs/remotes").split()

    def remote_tips(self) -> dict[str, str]:
        """Return the tip of each remote-tracking branch, by a name such as `origin/main`."""
        options = ("--format=%(refname:lstrip=2) %(objectname)", "refs/remotes")
        return dict(
            line.split(" ") for line in self._git.run("for-each-ref", *options).splitlines()
        )

    def commit_time(self, sha: str) -> int:
        """Return a commit's committer date, in seconds since the epoch."""
        return int(self._list([sha], "--no-walk", "--timestamp")[0].split()[0])

    def merge_base(self, *tips: str) -> str | None:
        """Return the best common ancestor of all these commits, or None if they have none."""
        return self._git.attempt("merge-base", "--octopus", *tips).stdout.strip() or None

    def _search(self, tip: str, patterns: tuple[str, ...], since: str | None) -> Sequence[Commit]:
        """Return the commits of `since..tip` whose message fits a pattern, newest first.

        The patterns are extended regular expressions, and case does not count.
        """
        greps = [f"--grep={pattern}" for pattern in patterns]
        revisions = [tip, f"^{since}"] if since else [tip]
        return [self._objects.commit(sha) for sha in self._list(revisions, "-E", "-i", *greps)]

    def edits_of(self, tip: str, path: str, limit: int) -> list[str]:
        """Return the last `limit` first-parent commits that changed a file, newest first."""
        return self._list([tip, "--", path], "--first-parent", f"--max-count={limit}")

    def graph(self, tips: Iterable[str], trunk: str) -> Graph:
        """Build the `Graph` of the commits between `trunk` and `tips`.

        It also has the commits of trunk that those stand on, and knows their order.
        """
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
        """Return each of `shas` with those others of them that are its ancestors, oldest first."""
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
        """Run `git rev-list` on these revisions, and return its lines."""
        stdin = "".join(f"{revision}\n" for revision in revisions)
        return self._git.run("rev-list", *options, "--stdin", stdin=stdin).splitlines()
