"""Questions about ancestry, asked of git in bulk.

What git says about commit ids cannot change, unless a shallow clone is deepened, and so is asked
only once. What it says about refs is never remembered here.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from stacktool.git.objects import Objects
from stacktool.git.runner import Git, GitFailed, Outcome
from stacktool.stack.commits import Commit, is_id
from stacktool.stack.graph import Graph
from stacktool.values import Value, field

# A Windows command line holds about 500 ids of SHA-256.
_MAX_ARGUMENTS = 400


class _Walk(Value, frozen=True):
    """What is known so far of the commits above some excluded ones, such as trunk's tip."""

    parents: dict[str, list[str]] = field(default_factory=dict)
    """The parents of each commit that the excluded ones do not reach."""
    asked: set[str] = field(default_factory=set)
    """The commits whose history has been walked. Those that `parents` lacks are excluded."""
    counts: dict[str, int] = field(default_factory=dict)
    """With one excluded commit, how many commits of its history each of some others lacks."""


class History:
    """Answers questions about the commits of one repository."""

    def __init__(self, git: Git, objects: Objects, shallow: Path) -> None:
        """`shallow` is the file in which git lists where a shallow clone's history is cut off."""
        self._git = git
        self._objects = objects
        self._shallow = shallow
        # A landing reads its stack at every step, and little of the history differs each time.
        self._related: dict[str, frozenset[str]] = {}
        self.search = lru_cache(maxsize=4)(self._search)
        self._walks = lru_cache(maxsize=32)(lambda exclude, cuts: _Walk())
        self._merge_bases = lru_cache(maxsize=1024)(lambda args, cuts: self._run_merge_base(args))

    def between(self, exclude: Iterable[str], tips: Iterable[str]) -> list[str]:
        """Return the commits that the ids `tips` reach and `exclude` does not, parents first."""
        return list(self.parents(exclude, tips))

    def parents(self, exclude: Iterable[str], tips: Iterable[str]) -> dict[str, list[str]]:
        """Return the parents of each commit that the ids `tips` reach and `exclude` does not.

        Parents come before their children. After one call for many tips, a call for any of their
        commits with the same `exclude` starts no process.
        """
        exclude, tips = frozenset(exclude), sorted(tips)
        walk = self._walk(exclude)
        if new := set(tips).difference(exclude, walk.asked):
            assert all(map(is_id, new)), new
            lines = self._list([*new, *(f"^{sha}" for sha in exclude)], "--parents")
            for sha, *parents in map(str.split, lines):
                walk.parents[sha] = parents
                walk.asked.update(parents)
            walk.asked.update(new)
        found: dict[str, list[str]] = {}
        while tips:
            due = [
                p for p in walk.parents.get(tips[-1], ()) if p in walk.parents and p not in found
            ]
            if due:
                tips.append(due[0])
            elif (sha := tips.pop()) in walk.parents:
                found[sha] = walk.parents[sha]
        return found

    def behind(self, tip: str, shas: Iterable[str]) -> dict[str, int]:
        """Return for each of the ids `shas` how many commits `tip` has that it lacks.

        After one call for many commits, a call for any of them starts no process.
        """
        shas, counts = set(shas), self._walk(frozenset([tip])).counts
        if new := sorted(shas - counts.keys()):
            root = self.merge_base(*new)
            exclude = [root] if root else []
            parents, wanted = self.parents(exclude, [tip, *new]), self.parents(exclude, [tip])
            # Each of the new commits is one bit, which it hands down to all its ancestors.
            holders = defaultdict(int, {sha: 1 << at for at, sha in enumerate(new)})
            for sha in reversed(parents):
                for parent in parents[sha]:
                    holders[parent] |= holders[sha]
            groups = Counter(holders[sha] for sha in wanted).items()
            for at, sha in enumerate(new):
                counts[sha] = sum(size for bits, size in groups if not bits >> at & 1)
        return {sha: counts[sha] for sha in shas}

    def commits(self, exclude: str, tip: str) -> list[Commit]:
        """Return the commits of the range `exclude..tip`, parents first."""
        return [self._objects.commit(sha) for sha in self.between([exclude], [tip])]

    def is_ancestor(self, ancestor: str, tip: str) -> bool:
        """Return whether `ancestor` is `tip` or in its history."""
        return ancestor == tip or not self._ask_merge_base("--is-ancestor", ancestor, tip).status

    def outside(self, tip: str, shas: Iterable[str]) -> set[str]:
        """Return those of `shas` that `tip` does not reach, or that the clone lacks."""
        shas = set(shas) - {tip}
        missing = self._objects.missing(shas)
        present = shas - missing
        return missing | (present and present.intersection(self.between([tip], present)))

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
        if len(set(tips)) == 1 and not self._objects.missing(tips):
            return tips[0]
        with suppress(GitFailed):
            if len(tips) <= _MAX_ARGUMENTS:
                return self._ask_merge_base("--octopus", *tips).stdout.strip() or None
            first = self.merge_base(*tips[:_MAX_ARGUMENTS])
            return first and self.merge_base(first, *tips[_MAX_ARGUMENTS:])
        return None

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

    def _walk(self, exclude: frozenset[str]) -> _Walk:
        """Return what is remembered of the commits above these, which is nothing above a ref."""
        return self._walks(exclude, self._cuts()) if all(map(is_id, exclude)) else _Walk()

    def _ask_merge_base(self, option: str, *commits: str) -> Outcome:
        """Return the outcome of `git merge-base`, which is remembered if it is about ids alone."""
        args, are_ids = (option, *commits), all(map(is_id, commits))
        return self._merge_bases(args, self._cuts()) if are_ids else self._run_merge_base(args)

    def _run_merge_base(self, args: Sequence[str]) -> Outcome:
        """Run `git merge-base`, and raise if it fails, as it does for a commit that is missing."""
        outcome = self._git.attempt("merge-base", *args)
        if outcome.status not in (0, 1):
            raise GitFailed("merge-base", outcome)
        return outcome

    def _cuts(self) -> bytes:
        """Return the list of commits at which this clone's history is cut off, if it is shallow."""
        with suppress(FileNotFoundError):
            return self._shallow.read_bytes()
        return b""

    def _list(self, revisions: Sequence[str], *options: str) -> list[str]:
        """Run `git rev-list` on these revisions, and return its lines."""
        stdin = "".join(f"{revision}\n" for revision in revisions)
        return self._git.run("rev-list", *options, "--stdin", stdin=stdin).splitlines()
