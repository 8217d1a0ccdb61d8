"""Finds which commits are each pull request's own, in a stack made by hand, for `import`.

A pull request shows everything since its merge base with the branch below. Once either branch has
been rewritten, or the lower one was squashed into trunk, that includes old commits of the lower
one. They are known by the lower branch's earlier heads, which the server and the reflogs record.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from stacktool.errors import Refused
from stacktool.forge.protocol import Query
from stacktool.git.reflogs import Reflogs
from stacktool.policy.verdicts import counted
from stacktool.read.landed import holds
from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit, short
from stacktool.stack.graph import Graph
from stacktool.stack.locating import pull_from
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import PullRequest
from stacktool.stack.slots import Slot
from stacktool.values import Value, replace
from stacktool.workspace.context import Context


class OwnWork(Value, frozen=True):
    """A stack whose pull requests have been narrowed to their own commits."""

    stack: Stack
    """The stack, in which the patch and the revisions of those changes are their own work only."""
    merge_bases: tuple[str, ...]
    """Trunk commits that the imported stack has to stand on."""
    notes: tuple[str, ...]
    """Sentences for the user, on commits that were left out."""


class _EarlierHeads(Value, frozen=True):
    """The commits that a pull request's branch has been at, as far as the clone can get them."""

    tips: set[str]
    is_whole: bool
    """Whether the server's record shows every one."""


class _Lower(Value, frozen=True):
    """A pull request that another stands on, or once stood on."""

    pull: PullRequest
    commits: Mapping[str, Commit]
    """All the commits that its branch is known to have had, apart from trunk's, by id."""
    by_fingerprint: Mapping[object, Sequence[str]]
    head: str | None
    """Its head commit, or None if the server no longer has that."""
    is_whole: bool
    """Whether the server's record shows every earlier head."""


def read_own_work(
    context: Context,
    stack: Stack,
    changes: Iterable[Submitted],
    answers: Mapping[int, str],
    command: str,
) -> OwnWork:
    """Narrow each of `changes` to its own commits, leaving out old commits of the branches below.

    `answers` has, by pull request, the commit after which the user says its own work begins. Where
    the evidence leaves that open, the refusal shows `command` with each possible answer.
    """
    changes = [change for change in changes if change.revisions]
    finder, narrowed = _OwnWorkFinder(context, stack, command), []
    finder.prepare([change for change in changes if change.number not in answers])
    for change in changes:
        base = answers.get(change.number) or finder.base_of(change)
        if context.repo.objects.tree(base) != stack.graph.tree(change.base):
            narrowed.append(_narrowed(context, stack, change, base))
    return OwnWork(stack.with_remotes(narrowed), tuple(finder.merge_bases), tuple(finder.notes))


def _narrowed(context: Context, stack: Stack, change: Submitted, base: str) -> Submitted:
    """Return `change` with its patch measured from `base`, and only the revisions after that."""
    if base not in stack.graph:
        stack.graph.add(context.repo.objects.commit(base))
    own = tuple(r for r in change.revisions if not stack.graph.reaches(base, r.sha))
    own = own or change.revisions
    author = own[0].commit.readable_author
    return replace(change, base=base, revisions=own, author=author, base_problem=None)


@dataclass(slots=True)
class _OwnWorkFinder:
    """Works out where each pull request's own commits begin, and caches what it asks the forge."""

    context: Context
    stack: Stack
    command: str
    merge_bases: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _former_bases: dict[int, tuple[str, ...]] = field(default_factory=dict)
    _earlier_heads: dict[int, _EarlierHeads] = field(default_factory=dict)
    _lowers: dict[tuple[int, bool], _Lower] = field(default_factory=dict)

    def prepare(self, changes: Sequence[Submitted]) -> None:
        """Read the past of these changes, and of all below them, in bulk."""
        below = {o.number: o.pull for c in changes for o in self.stack.path_to(c)[:-1]}
        self._read_bases({*below, *(change.number for change in changes)})
        self._read_earlier_heads(below.values())

    def base_of(self, change: Submitted) -> str:
        """Return the commit from which the diff to the change's head is its own work, or refuse."""
        below = [other.pull for other in self.stack.path_to(change)[:-1]]
        left = self._left_behind(change)
        lowers = [self._lower(pull, change) for pull in (*below, *left)]
        commits = self.context.repo.history.commits(self.stack.trunk_tip, change.head)
        graph = self.stack.graph
        sources = {c.sha: lower for c in commits if (lower := _lower_that_had(graph, c, lowers))}
        own = [commit for commit in commits if commit.sha not in sources]
        if not own:
            source = sources[change.head].pull
            why = f"{source.head} (#{source.number}) once had all its commits"
            raise self._unclear(change, change.revisions[-1].commit.parents[0], why)
        base = self._beneath(change, own)
        shown = [c for c in commits if not graph.reaches(change.base, c.sha)]
        for commit in (commit for commit in shown if commit.sha in sources):
            self._check_left_out(change, base, commit, sources[commit.sha], left)
        if len(own) > 1 and (unknown := next((o.pull for o in lowers if not o.is_whole), None)):
            why = f"the server does not show every earlier head of {unknown.head}"
            raise self._unclear(change, own[0].sha, why, widest=base)
        return base

    def _left_behind(self, change: Submitted) -> list[PullRequest]:
        """Return the pull requests outside the stack whose branches `change` once targeted."""
        known = {self.stack.trunk, *(other.pull.head for other in self.stack.path)}
        names = frozenset(n for n in self._bases(change.pull) if not (n in known or Slot.of(n)))
        pulls = self.context.forge.read(Query(heads=names)).pulls if names else {}
        return list(filter(None, (pull_from(name, pulls) for name in sorted(names))))

    def _bases(self, pull: PullRequest) -> tuple[str, ...]:
        """Return the names of the branches that `pull` has targeted in the past."""
        self._read_bases({pull.number})
        return self._former_bases[pull.number]

    def _read_bases(self, numbers: set[int]) -> None:
        """Ask the forge for the former bases of those pull requests for which they are unknown."""
        if new := sorted(n for n in numbers if n not in self._former_bases):
            pasts = self.context.forge.past.of_pulls(new)
            self._former_bases |= {number: past.former_bases for number, past in pasts.items()}

    def _read_earlier_heads(self, pulls: Iterable[PullRequest]) -> None:
        """Read where the ordinary branches of these pull requests have been, if that is unknown.

        It has both the forge's record and the reflogs. Missing commits are fetched where possible.
        """
        repo, transport = self.context.repo, self.context.transport
        ordinary = (pull for pull in pulls if not branches_of(pull).made_by_submit)
        if not (new := [pull for pull in ordinary if pull.number not in self._earlier_heads]):
            return
        records = self.context.forge.past.of_branches({pull.head for pull in new})
        reflogs = Reflogs(repo, (transport.tracking_ref(pull.head) for pull in new))
        lost = transport.gone(sha for record in records.values() for sha in record.former_tips)
        for pull in new:
            record = records[pull.head]
            tips = {*record.former_tips, *reflogs.former_tips(transport.tracking_ref(pull.head))}
            # The record of a deleted branch ends at its deletion, and so says nothing either way.
            is_whole = (record.is_shown or not pull.is_open) and lost.isdisjoint(tips)
            self._earlier_heads[pull.number] = _EarlierHeads(tips - lost, is_whole)
        every = (sha for one in self._earlier_heads.values() for sha in one.tips)
        repo.history.between([self.stack.trunk_tip], every)

    def _lower(self, pull: PullRequest, upper: Submitted) -> _Lower:
        """Return the commits that `pull` has had, in order to tell them from those of `upper`.

        If the two have swapped places, its earlier heads hold the work of `upper`, and are left
        out.
        """
        key = pull.number, upper.pull.head in self._bases(pull)
        if key not in self._lowers:
            self._lowers[key] = self._read_lower(pull, with_past=not key[1])
        return self._lowers[key]

    def _read_lower(self, pull: PullRequest, *, with_past: bool) -> _Lower:
        """Read a lower pull request's commits, and with `with_past` those of its earlier heads.

        Missing commits are fetched where possible.
        """
        repo, known = self.context.repo, self.stack.known
        head = known[pull.number].head if pull.number in known else pull.head_sha
        earlier = _EarlierHeads(set(), is_whole=True)
        if with_past:
            self._read_earlier_heads([pull])
            earlier = self._earlier_heads.get(pull.number, earlier)
        lost = self.context.transport.gone([head])
        shas = repo.history.between([self.stack.trunk_tip], {head, *earlier.tips} - lost)
        commits = {sha: repo.objects.commit(sha) for sha in shas}
        alike: dict[object, list[str]] = {}
        for commit in commits.values():
            alike.setdefault(commit.fingerprint, []).append(commit.sha)
        return _Lower(pull, commits, alike, None if lost else head, earlier.is_whole and not lost)

    def _beneath(self, change: Submitted, own: Sequence[Commit]) -> str:
        """Return the commit that the `own` commits stand on, or a new merge of several such.

        Such a merge is added to the stack's graph. Refuses if they conflict, or are mixed with
        `own`.
        """
        repo, graph = self.context.repo, self.stack.graph
        parents = {sha: None for commit in own for sha in commit.parents}
        edges = [sha for sha in parents if sha not in {commit.sha for commit in own}]
        base, *others = [a for a in edges if not any(a != b and graph.reaches(b, a) for b in edges)]
        if any(graph.reaches(edge, commit.sha) for edge in edges for commit in own):
            raise self._unclear(change, base, "its commits are mixed with those of a lower branch")
        for other in others:
            shared = repo.history.merge_base(base, other)
            tree = repo.objects.replay(shared, other, onto=base) if shared else None
            if not isinstance(tree, str):
                why = "it has merged conflicting versions of the branch below"
                raise self._unclear(change, edges[0], why)
            base = repo.objects.scratch(tree, base, other)
            graph.add(repo.objects.commit(base))
        return base

    def _check_left_out(
        self,
        change: Submitted,
        base: str,
        commit: Commit,
        lower: _Lower,
        left: Collection[PullRequest],
    ) -> None:
        """Refuse if it is unsafe to omit from `change` a `commit` that `lower` had first.

        Otherwise note the trunk commit that has it, or that the lower branch has dropped it. `left`
        are the pull requests that `change` no longer stands on.
        """
        pull, repo = lower.pull, self.context.repo
        if not any(self._is_same(commit, version) for version in lower.commits.values()):
            raise self._unclear(change, base, f"it has edited {commit.label} of #{pull.number}")
        if pull in left:
            merge = pull.merge_commit if pull.state == "merged" else None
            if not merge or repo.history.outside(self.stack.trunk_tip, [merge]):
                why = f"it has the commits of #{pull.number}, which has not landed"
                raise self._unclear(change, base, why)
            self.merge_bases.append(merge)
        if len(commit.parents) == 1 and not self._still_has(lower, commit):
            self.notes.append(
                f"{commit.label} is left out of #{change.number}: it was a commit of "
                f"{pull.head} (#{pull.number}), which no longer has it."
            )

    def _still_has(self, lower: _Lower, commit: Commit) -> bool:
        """Return whether the lower branch's head has `commit`, a copy of it or its patch."""
        repo = self.context.repo
        if not lower.head:
            return False
        present = repo.history.commits(self.stack.trunk_tip, lower.head)
        is_kept = any(other.fingerprint == commit.fingerprint for other in present)
        return is_kept or holds(repo.objects, lower.head, (commit.parents[0], commit.sha))

    def _is_same(self, commit: Commit, version: Commit) -> bool:
        """Return whether two commits are identical, or share their author, title and patch."""
        if commit.sha == version.sha:
            return True
        if commit.fingerprint != version.fingerprint or not (commit.parents and version.parents):
            return False
        old, new = ((one.parents[0], one.sha) for one in (version, commit))
        return self.context.repo.objects.same_patch(old, new)

    def _unclear(self, change: Submitted, base: str, why: str, widest: str = "") -> Refused:
        """Return the refusal for a pull request whose own commits are unclear, saying `why`.

        It offers two answers: after `base`, and after `widest` or else the pull request's present
        base.
        """

        def reading(start: str) -> str:
            """Return the line that offers the command which takes the commits after `start`."""
            count = len(self.context.repo.history.between([start], [change.head]))
            answer = f"{self.command} --after {change.number}:{short(start)}"
            return f"`{answer}` takes {counted(count, 'commit')} from the top."

        newest = [revision.commit.label for revision in reversed(change.revisions)]
        return Refused(
            f"it is unclear which commits are #{change.number}'s own: {why}",
            details=[*newest[:10], *map(reading, dict.fromkeys([base, widest or change.base]))],
            hint="Nothing was changed. Run one of these, or name another commit after which "
            "its own work begins.",
        )


def _lower_that_had(graph: Graph, commit: Commit, lowers: Sequence[_Lower]) -> _Lower | None:
    """Return the lowest pull request that has had `commit`, or else one that had its original.

    None if there is neither. A script can give many commits one fingerprint, so a commit is never
    taken for a copy of its own ancestor.
    """
    if exact := next((one for one in lowers if commit.sha in one.commits), None):
        return exact
    fingerprint = commit.fingerprint
    alike = ((one, sha) for one in lowers for sha in one.by_fingerprint.get(fingerprint, ()))
    return next((one for one, sha in alike if not graph.reaches(commit.sha, sha)), None)
