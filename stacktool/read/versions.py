"""Tells which of two local branches has the current version of a change that both hold.

The reflogs tell: a branch that once had the other's version, and has since moved on, is ahead. That
holds for a rewrite by plain git as for one of ours, and needs no record of our own.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from stacktool.git import heads
from stacktool.git.reflogs import former_tips
from stacktool.git.repository import Repository
from stacktool.read.branches import LocalBranches, read_branches
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.model import Change, Stack
from stacktool.stack.rewrites import Position
from stacktool.values import Value
from stacktool.workspace.memory import Memory

DETACHED = "HEAD"
"""The name that stands for a detached `HEAD` among the branches."""
_MAX_PAST = 5000


class CatchUp(Value, frozen=True):
    """How a branch gets from older versions of its lower changes onto the current ones."""

    leader: str
    """The branch that has the current versions."""
    onto: Change
    """The leader's change that the branch should be rebased onto."""
    own: tuple[Change, ...]
    """The branch's other changes, which are to be rebased, bottom first."""


@dataclass(slots=True)
class Versions:
    """Compares the versions of changes across the local branches. Get one from `read_versions`."""

    repo: Repository
    branches: LocalBranches
    current: str
    """The branch that is checked out. Its version wins where nothing else decides."""
    _pasts: dict[str, dict[str, Commit]] = field(default_factory=dict)
    _holders: dict[object, set[str]] = field(default_factory=dict)
    """The branches that have, or have had, a change with each of the `_marks`."""

    def __post_init__(self) -> None:
        for ref in self.stacks:
            self._index(ref)

    @property
    def stacks(self) -> dict[str, Stack]:
        """The stack of each local branch, by the branch's full name."""
        return self.branches.stacks

    def sharing(self, ref: str) -> list[str]:
        """Return the other branches that hold some version of one of the changes of `ref`."""
        own = self.stacks[ref] if ref in self.stacks else Stack(())
        marks = {mark for change in own.local for mark in _marks(change)}
        alike = {name for mark in marks for name in self._holders[mark]} - {ref}
        return [
            name
            for name, other in (self.stacks.items() if alike else ())
            if name in alike
            and any(marks & _marks(c) and self._is_shared(c, name, ref) for c in other.local)
        ]

    def _index(self, ref: str) -> None:
        """Note the marks of a branch's changes, so that `sharing` need not look at every branch."""
        for change in self.stacks[ref].local:
            for mark in _marks(change):
                self._holders.setdefault(mark, set()).add(ref)

    def _is_shared(self, change: Change, holder: str, other: str) -> bool:
        """Return whether the branch `other` has a version of `change`, which `holder` has.

        An imported commit looks like the first commit of its old branch, and is no version of it.
        """
        commit, number = change.commit, change.link.number
        version = self.counterpart(change, self.stacks[holder], self.stacks[other])
        if not version or version.commit.sha == commit.sha:
            return bool(version)
        return bool(number and number == version.link.number) or self._parted(holder, other, commit)

    def counterpart(self, change: Change, own: Stack, other: Stack) -> Change | None:
        """Return the version that the stack `other` has of `change`, which is from `own`.

        None if it has none, or if it is unclear which.
        """
        commit, number = change.commit, change.link.number
        if number and (linked := [c for c in other.local if c.link.number == number]):
            return linked[0]
        alike = [
            c
            for c in other.local
            if c.commit.author == commit.author and not (number and c.link.number)
            if number or c.link.number or c.link.unlinked == change.link.unlinked
        ]
        if titled := [c for c in alike if c.commit.title == commit.title]:
            return titled[0]
        # A script gives many commits one date, so a retitled one counts only if no other has it.
        is_alone = len(alike) == 1 == sum(c.author == commit.author for c in own.commits)
        return alike[0] if is_alone and self._overlap(commit, alike[0].commit) else None

    def catch_up(self, ref: str) -> CatchUp | None:
        """Return how to move `ref` onto newer versions of its lower changes, if there are any.

        Of several branches that are ahead, the one that takes over the most changes is chosen.
        """
        found = (self._behind(ref, leader) for leader in self.sharing(ref))
        return min(filter(None, found), key=lambda one: len(one.own), default=None)

    def newer(self, ref: str) -> Iterator[tuple[Change, str, Change]]:
        """Yield each outdated change of `ref`, with the branch that is ahead and its version."""
        for leader in self.sharing(ref):
            for change, version in self._differing(ref, leader):
                if self._leads(leader, version.commit, ref, change.commit):
                    yield change, leader, version

    def diverged(self, ref: str) -> Iterator[tuple[Change, str]]:
        """Yield each change that both `ref` and another branch have edited, with that branch."""
        for other in self.sharing(ref):
            for ours, theirs in self._differing(ref, other):
                is_shared = self._parted(other, ref, ours.commit)
                if is_shared and not (
                    self._had(other, ours.commit) or self._had(ref, theirs.commit)
                ):
                    yield ours, other

    def move(self, ref: str, stack: Stack) -> None:
        """Pretend from now on that the branch `ref` holds `stack`, as a plan would leave it."""
        self._past(ref).update((commit.sha, commit) for commit in stack.commits)
        self.stacks[ref] = stack
        self._index(ref)

    def _differing(self, ref: str, other: str) -> Iterator[tuple[Change, Change]]:
        """Yield each change of `ref` that `other` has as a different commit, with that version."""
        own, theirs = self.stacks[ref], self.stacks[other]
        for change in own.local:
            version = self.counterpart(change, own, theirs)
            if version and version.commit.sha != change.commit.sha:
                yield change, version

    def _behind(self, ref: str, leader: str) -> CatchUp | None:
        """Return how to move `ref` onto newer versions that `leader` has, if it has any."""
        own, theirs = self.stacks[ref], self.stacks[leader]
        differing = {change.commit.sha: new for change, new in self._differing(ref, leader)}
        found, reached = None, -1
        for count, change in enumerate(own.local if differing else (), 1):
            commit = change.commit
            if not self._had(leader, commit):
                break
            version = self.counterpart(change, own, theirs)
            reached = max(reached, theirs.local.index(version) if version else -1)
            # After a split or a fold, only the tree tells which commit has all that this one had.
            # The lowest counts, since later work can come back to the same tree.
            same = (at for at, c in enumerate(theirs.commits) if c.tree == commit.tree)
            reached = next((at for at in same if at >= reached), reached)
            if commit.sha in differing and version:
                if not self._leads(leader, version.commit, ref, commit):
                    break
            elif version or reached < 0 or theirs.commits[reached].tree != commit.tree:
                continue
            found = CatchUp(leader, theirs.local[reached], own.local[count:])
        return found

    def _leads(self, leader: str, new: Commit, follower: str, old: Commit) -> bool:
        """Return whether `new`, on the branch `leader`, supersedes `old` on `follower`."""
        if not (self._parted(leader, follower, old) and self._had(leader, old)):
            return False
        merge_bases = self.stacks[follower].merge_base, self.stacks[leader].merge_base
        if not self._have_one_trunk(*merge_bases):
            return False
        if not self._had(follower, new):
            return True
        held = old.sha in self._past(leader), new.sha in self._past(follower)
        if held[0] != held[1]:
            return held[0]
        if merge_bases[0] != merge_bases[1]:
            return self.repo.history.is_ancestor(*merge_bases)
        if self.current in (leader, follower):
            return leader == self.current
        return self._is_same(old, new) and leader < follower

    def _parted(self, one: str, other: str, commit: Commit) -> bool:
        """Return whether both branches once held the very same version of this commit's change.

        A cherry-picked copy was never shared, and so is not a version.
        """
        shared = self._past(one).keys() & self._past(other)
        alike = [c for c in map(self._past(one).__getitem__, shared) if c.author == commit.author]
        # A script gives many commits one date.
        return any(
            c.title == commit.title or (c.parents and self._overlap(c, commit)) for c in alike
        )

    def _had(self, ref: str, commit: Commit) -> bool:
        """Return whether the branch `ref` has or once had `commit`, or a rebased copy of it."""
        past = self._past(ref)
        return commit.sha in past or any(self._is_same(old, commit) for old in past.values())

    def _is_same(self, one: Commit, other: Commit) -> bool:
        """Return whether two commits differ in nothing but their parents and our trailers."""
        if one.author != other.author or commit_text(one) != commit_text(other) or not one.parents:
            return False
        return self.repo.objects.same_patch(
            (one.parents[0], one.sha), (other.parents[0], other.sha)
        )

    def _have_one_trunk(self, *merge_bases: str) -> bool:
        """Return whether stacks with these merge bases are on one trunk, unlike a backport."""
        trunks, history = self.branches.trunks, self.repo.history
        if len(set(merge_bases)) == 1 or len(trunks) == 1:
            return True
        first, second = (
            {t for t in trunks if history.is_ancestor(merge_base, t)} for merge_base in merge_bases
        )
        default = self.branches.default
        return bool(first & second) and (default in first) == (default in second)

    def _overlap(self, one: Commit, other: Commit) -> bool:
        """Return whether two commits change a file in common."""
        ours, theirs = (self.repo.objects.changed_paths(c.parents[0], c.sha) for c in (one, other))
        return not set(ours).isdisjoint(theirs)

    def _past(self, ref: str) -> dict[str, Commit]:
        """Return, by id, every commit that the branch has or has had on top of trunk."""
        if ref not in self._pasts:
            repo, history = self.repo, self.repo.history
            tips = heads.detached_past(repo) if ref == DETACHED else former_tips(repo, ref)
            tips += heads.before_branching(self.repo, ref)
            shas = history.between(
                self.branches.trunks, filter(None, [*tips, self.stacks[ref].tip])
            )
            self._pasts[ref] = {sha: self.repo.objects.commit(sha) for sha in shas[-_MAX_PAST:]}
        return self._pasts[ref]


def read_versions(repo: Repository, memory: Memory, here: Position) -> Versions:
    """Read the stacks of all local branches, to compare them with the one at `here`."""
    current = here.branch or DETACHED
    tips = repo.branches()
    if (own := repo.frontend.branch_at(here, tips)) and own != current:
        del tips[own]
    tips[current] = here.commit
    return Versions(repo, read_branches(repo, memory, tips, own=current), current)


def _marks(change: Change) -> set[object]:
    """Return the cheap clues that versions of a change share: its author and pull request."""
    return {change.commit.author, change.link.number or change.commit.author}
