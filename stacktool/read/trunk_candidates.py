"""What the clone alone knows about trunks: which there are, and which a branch was cut from."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property

from stacktool.git import heads
from stacktool.git.reflogs import Reflogs, former_tips
from stacktool.git.repository import Repository
from stacktool.stack.links import read_source
from stacktool.stack.rewrites import Position, branch_name
from stacktool.stack.slots import Slot
from stacktool.stack.trunk_evidence import Candidate, is_named_like_a_trunk
from stacktool.values import Value
from stacktool.workspace.memory import Memory
from stacktool.workspace.settings import read_settings

_MAX_CANDIDATES = 20
_MERGE_QUEUES = ("stacktool/", "gh-readonly-queue/")


def known_trunks(repo: Repository, memory: Memory) -> list[str]:
    """Return the tracking refs of the branches seen as trunks so far, the usual one first."""
    settings = read_settings(repo.config)
    names = filter(None, dict.fromkeys([settings.trunk, "HEAD", *sorted(memory.trunks())]))
    return [f"refs/remotes/{settings.remote}/{name}" for name in names]


def trunk_tips(repo: Repository, memory: Memory) -> list[str]:
    """Return the tips of the known trunks, and then of the remote branches named like a trunk."""
    return RemoteBranches(repo, memory).trunk_tips


def usual_trunk(repo: Repository, memory: Memory) -> str | None:
    """Return the name of the configured trunk, or else of the default branch, if it is known."""
    settings = read_settings(repo.config)
    return settings.trunk or memory.seen.default_branch or heads.remote_head(repo, settings.remote)


class _Clues(Value, frozen=True):
    """What the clone knows about where one local branch was cut from."""

    here: Position
    upstream: str | None
    start: str | None
    """The branch that the reflogs say it was created from."""
    above: Sequence[str]
    """Its commits that the usual trunk lacks, bottom first."""
    held: Mapping[str, Sequence[str]]
    """Those of them that each remote branch has too, by its name."""

    def suspects(self, existing: Container[str]) -> list[str]:
        """Return the `existing` remote branches that the clues point to, the likeliest first."""
        named = dict.fromkeys([self.upstream, branch_name(self.here.branch), self.start])
        pointed = [name for name in named if name and name in existing]
        holders = sorted(
            self.held.keys() - pointed,
            key=lambda name: (not is_named_like_a_trunk(name), -len(self.held[name]), name),
        )
        return [*pointed, *holders][:_MAX_CANDIDATES]


class RemoteBranches:
    """The clone's remote-tracking branches as they were when this was made, and what they tell."""

    def __init__(self, repo: Repository, memory: Memory) -> None:
        self._repo, self._memory = repo, memory
        self._remote = read_settings(repo.config).remote
        self.of_all_remotes = repo.history.remote_tips()
        """The tip of every remote-tracking branch, by a name such as `origin/main`."""
        prefix = f"{self._remote}/"
        own = (
            (ref.removeprefix(prefix), tip)
            for ref, tip in self.of_all_remotes.items()
            if ref.startswith(prefix)
        )
        self.tips = {
            name: tip
            for name, tip in own
            if not (name == "HEAD" or Slot.of(name) or name.startswith(_MERGE_QUEUES))
        }
        """The tips of the remote's ordinary branches, by name."""
        self._held_by: dict[str, set[str]] = {}

    @property
    def trunk_tips(self) -> list[str]:
        """The tips of the known trunks, and then of the remote branches named like a trunk."""
        known = heads.existing(self._repo, known_trunks(self._repo, self._memory))
        named = (tip for name, tip in self.tips.items() if is_named_like_a_trunk(name))
        return list(dict.fromkeys([*known, *named]))

    @cached_property
    def usual(self) -> str | None:
        """The name of the configured trunk, or else of the default branch, if it is known."""
        return usual_trunk(self._repo, self._memory)

    @cached_property
    def others(self) -> dict[str, str]:
        """The tips of the remote's ordinary branches besides the usual trunk, by name."""
        return {name: tip for name, tip in self.tips.items() if name != self.usual}

    def candidates(self, places: Sequence[Position]) -> list[list[Candidate]]:
        """Return, for each place, the branches besides the usual trunk that it may be cut from.

        The likeliest comes first. A branch that was plainly cut from the usual trunk has none.
        """
        if not self.others:
            return [[] for _ in places]
        repo, history = self._repo, self._repo.history
        upstreams = {p.branch: heads.upstream(repo, p.branch, self._remote) for p in places}
        untracked = [ref for ref, upstream in upstreams.items() if ref and not upstream]
        starts = heads.created_from(repo, untracked, self._remote)
        aboves = self._above(self.usual, places)
        # Mostly no remote branch has any of the commits, which one walk shows for all places.
        bottoms = {shas[0] for shas in aboves if shas}
        bottoms = {sha for sha in bottoms if not read_source(repo.objects.commit(sha).message)}
        shared = bottoms.difference(history.between([*self.tips.values()], bottoms))
        clues = [
            _Clues(
                here,
                upstreams[here.branch],
                starts.get(here.branch or ""),
                above,
                self._commits_held(above) if shared.intersection(above[:1]) else {},
            )
            for here, above in zip(places, aboves, strict=True)
        ]
        suspects = [one.suspects(self.others) for one in clues]
        asking = defaultdict[str, list[Position]](list)
        for here, names in zip(places, suspects, strict=True):
            for name in names:
                asking[name].append(here)
        lacked = {
            (name, here.commit): shas
            for name, some in asking.items()
            for here, shas in zip(some, self._above(name, some), strict=True)
        }
        reflogs = Reflogs(repo, map(self._tracking_ref, asking))
        return [
            [self._candidate(one, name, lacked[name, one.here.commit], reflogs) for name in names]
            for one, names in zip(clues, suspects, strict=True)
        ]

    def _candidate(
        self, clues: _Clues, name: str, lacked: Sequence[str], reflogs: Reflogs
    ) -> Candidate:
        """Gather what the clone knows for and against the remote branch `name` being the trunk.

        `lacked` are the local commits which that branch does not have.
        """
        repo, own, local = self._repo, clues.held.get(name, ()), branch_name(clues.here.branch)
        email = repo.config.get("user.email", "").casefold()
        authors = (repo.objects.commit(sha).author.email.casefold() for sha in own)
        return Candidate(
            name,
            held=len(own),
            is_upstream=name == clues.upstream,
            is_namesake=name == local or (name == clues.upstream and name.endswith(f"/{local}")),
            is_start=name == clues.start,
            is_own=(bool(own) and all(author == email for author in authors))
            or reflogs.was_created_by_push(self._tracking_ref(name)),
            is_left=not set(clues.above).issuperset(lacked),
            is_trunk=is_named_like_a_trunk(name),
        )

    def _above(self, name: str | None, places: Sequence[Position]) -> list[list[str]]:
        """Return the commits of each place that the remote branch `name` lacks, with one walk.

        A clone that lacks the usual trunk has nothing to compare them with, and finds none.
        """
        if not (name and self.usual in self.tips):
            return [[] for _ in places]
        history, exclude = self._repo.history, [self.tips[name]]
        history.between(exclude, (here.commit for here in places))
        return [history.between(exclude, [here.commit]) for here in places]

    def _commits_held(self, above: Sequence[str]) -> dict[str, list[str]]:
        """Return, for each remote branch, those commits of `above` on its first-parent line.

        `above` are the local commits that the usual trunk lacks. A branch that has merged them is
        not one that they were cut from. Nor is one that only shares commits that a force-push took
        off the usual trunk.
        """
        history, tips, bottom = self._repo.history, self.others, above[0]
        if bottom not in self._held_by:
            self._held_by[bottom] = tips.keys() & history.remote_branches_with(bottom)
        names = self._held_by[bottom]
        parents = history.parents(self._former_usual_tips, (tips[name] for name in names))

        def line(sha: str) -> Iterator[str]:
            """Yield `sha` and its first parents, down to where the usual trunk once was."""
            while sha in parents:
                yield sha
                sha = next(iter(parents[sha]), "")

        wanted = set(above)
        found = {name: [sha for sha in line(tips[name]) if sha in wanted] for name in names}
        return {name: shas for name, shas in found.items() if shas}

    @cached_property
    def _former_usual_tips(self) -> list[str]:
        return former_tips(self._repo, self._tracking_ref(self.usual or "HEAD"))

    def _tracking_ref(self, name: str) -> str:
        return f"refs/remotes/{self._remote}/{name}"
