"""The one model of a stack, for every command and the bot. Only `read` builds it.

A `Change` is a local commit, a pull request, or both. The pull requests form a tree, which
`path_to` and `above` walk. The local commits have an order of their own until they are submitted,
and `Stack.tree` puts both together with the other local branches.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import dropwhile

from stacktool.stack.branches import Branches, branches_of
from stacktool.stack.commits import Commit, Identity, short
from stacktool.stack.graph import Graph
from stacktool.stack.links import Link
from stacktool.stack.pulls import Project, PullRequest, View
from stacktool.stack.revisions import Record, Revision, is_generated
from stacktool.stack.skip_markers import skip_marker
from stacktool.stack.slots import Layout, Slot
from stacktool.stack.table import waits_for_another
from stacktool.stack.tree import Tree
from stacktool.stack.trunk_evidence import TrunkEvidence
from stacktool.values import Value, field, replace

_OFFLINE = View("", Project("", "", "", "none", frozenset(), False, 0), "", None)


class Submitted(Value, frozen=True):
    """The forge's half of a change: its pull request, and what its branches show in git."""

    pull: PullRequest
    head: str
    """The tip of the head branch when it was read, which the pull request may not show yet."""
    base: str
    """The commit that the patch is measured from: the patch is the diff from here to `head`."""
    below: int | None
    """The number of the pull request that this one stands on, or None at the bottom."""
    layout: Layout
    author: Identity
    record: Record | None = None
    """The newest record in the head's history, if stacktool wrote any of that."""
    orig: Commit | None = None
    """The author's own commit, from the `orig` branch."""
    landed: str | None = None
    """The commit that brought the change to trunk."""
    merged_as: str | None = None
    """The change's own merge, if that was into a branch which `landed` took to trunk whole."""
    base_problem: str | None = None
    """Why `base` cannot be trusted, as a sentence. Such a change never lands."""
    base_is_on_trunk: bool = False
    below_branch: str | None = None
    """The head branch of the change below, which is named even if it has no pull request."""
    revisions: tuple[Revision, ...] = ()
    """The revisions, oldest first. There are none once the head itself is on trunk."""

    @property
    def number(self) -> int:
        return self.pull.number

    @property
    def branches(self) -> Branches:
        return branches_of(self.pull)

    @property
    def skip_marker(self) -> str | None:
        """The words in the head's message that keep CI from starting, if there are any."""
        return skip_marker(self.revisions[-1].commit.message) if self.revisions else None

    @property
    def was_never_submitted(self) -> bool:
        """Whether it is an ordinary branch for which `submit` has pushed no `orig`.

        An import alone does not change that. It says nothing of who else has pushed to the head.
        """
        return not (self.branches.made_by_submit or self.orig)

    @property
    def own_landing(self) -> str:
        """The commit that landed this change alone, which is the one to revert or to backport."""
        return self.merged_as or self.landed or ""

    @property
    def is_pending(self) -> bool:
        """Whether the pull request is open and has not landed."""
        return self.pull.is_open and not self.landed

    @property
    def shows_changes_below(self) -> bool:
        """Whether the pull request's diff also has the changes below, as in a fork's stack."""
        targets_trunk = bool(self.record and self.pull.base == self.record.trunk)
        return self.branches.stacks_on_trunk and targets_trunk and self.below is not None

    @property
    def has_just_become_bottom(self) -> bool:
        """Whether the change below has landed by a merge commit, and the table does not say so yet.

        This happens in a fork's stack, where that merge puts the change's very base on trunk.
        """
        is_bottom = self.branches.stacks_on_trunk and self.below is None
        return is_bottom and waits_for_another(self.pull.body, self.number)

    @property
    def patch(self) -> tuple[str, str]:
        """The two commits whose diff is the change's patch."""
        return self.base, self.head

    @property
    def label(self) -> str:
        """The pull request's number and title, as in `#12 Add a parser`."""
        return f"#{self.number} {self.pull.title}"


class AmbiguousTrunk(Value, frozen=True):
    """`pull` targets the head branch of `lower`, which may be a trunk or a change below."""

    pull: PullRequest
    lower: PullRequest


class Drift(Value, frozen=True):
    """How a local commit and its pull request's head differ."""

    same_patch: bool
    """The local patch is the head's, perhaps on another base."""
    edited: bool
    """The local patch is neither the head's nor the one last submitted from here."""
    foreign: tuple[Commit, ...]
    """Revisions whose edits the local commit lacks."""
    source: Revision | None
    """The newest revision that the local commit is known to have grown from."""


class UnopenedSlot(Value, frozen=True):
    """Branches that an interrupted submit pushed for a commit, and opened no pull request from."""

    slot: Slot
    revisions: tuple[Revision, ...]
    orig: Commit


class Change(Value, frozen=True):
    """One commit of a stack and its pull request. Either half can be missing."""

    local: Commit | None = None
    link: Link = Link()
    """What the local commit's trailers say."""
    remote: Submitted | None = None
    """None for a new commit, and for one that names a pull request that does not exist."""
    drift: Drift | None = None
    """None unless both halves exist, and also once the head itself is on trunk."""
    unopened: UnopenedSlot | None = None
    """Set in place of `remote`, and only in a stack that was read to be pushed."""

    @property
    def commit(self) -> Commit:
        """The local commit, for a change that is known to have one."""
        assert self.local
        return self.local

    @property
    def pull(self) -> PullRequest | None:
        """The pull request, if the change has one."""
        return self.remote.pull if self.remote else None

    @property
    def name(self) -> str:
        """`#12` for a change with a pull request, and otherwise its commit's short id."""
        return f"#{self.pull.number}" if self.pull else short(self.commit.sha)

    @property
    def slot(self) -> Slot | None:
        """The slot whose branches `submit` pushes the change to, if it has one yet."""
        if self.remote:
            return self.remote.branches.slot
        return self.unopened.slot if self.unopened else None

    @property
    def _pushed(self) -> Submitted | UnopenedSlot | None:
        """What holds the revisions that a submit would add to.

        An ended pull request does not. None if there are no revisions.
        """
        pushed = self.remote if self.remote and self.remote.pull.is_open else self.unopened
        return pushed if pushed and pushed.revisions else None

    @property
    def revisions(self) -> tuple[Revision, ...]:
        """The revisions that a submit would add to, oldest first."""
        return self._pushed.revisions if self._pushed else ()

    @property
    def head(self) -> str | None:
        """The id of the newest of `revisions`, or None if there are none."""
        return self.revisions[-1].sha if self.revisions else None

    @property
    def orig(self) -> Commit | None:
        """The author's own commit, as it was pushed together with `revisions`.

        None if none was pushed, or its pull request has ended.
        """
        return self._pushed.orig if self._pushed else None

    @property
    def below_branch(self) -> str | None:
        """The head branch of the change that its open pull request stands on.

        None on trunk, or without an open pull request.
        """
        return self.remote.below_branch if self.remote and self._pushed else None

    @property
    def same_patch(self) -> bool:
        """Whether the local commit has the same patch as the newest of `revisions`."""
        return bool(self._pushed and self.drift and self.drift.same_patch)

    @property
    def has_generated_revisions(self) -> bool:
        """Whether any of `revisions` is a generated commit, and not a copy of the author's own."""
        return any(is_generated(revision.commit.message) for revision in self.revisions)

    def is_version_of(self, other: "Change") -> bool:
        """Return whether both are the same change, perhaps as two branches hold it."""
        if self.remote and other.remote:
            return self.remote.number == other.remote.number
        ours, theirs = self.local, other.local
        return bool(ours and theirs and ours.fingerprint == theirs.fingerprint)

    def is_based_on(self, other: "Change") -> bool:
        """Return whether this change has no local commit, and the forge stacks it on `other`."""
        below = self.remote.below if self.remote and not self.local else None
        return bool(other.remote and other.remote.number == below)


class Stack(Value, frozen=True, dict=True):
    """The changes that belong together, with the forge's answer and the graph of their commits."""

    changes: tuple[Change, ...]
    """The local changes, bottom first, and then the pull requests that are tied to them.

    No command writes to a pull request that is not among these.
    """
    top: int | None = None
    """The pull request that was asked for, or else the topmost open one."""
    tip: str | None = None
    """The local commit that the stack was read from."""
    branch: str | None = None
    """The name of the local branch that holds the stack, where the caller has set it."""
    sides: Mapping[str, Sequence[Change]] = {}
    """By name, the changes of other local branches that share some with it. See `with_sides`."""
    cut_off: int = 0
    """How many local commits at the bottom were left out, being over the limit."""
    view: View = _OFFLINE
    """The forge's answer, which can have more pull requests than belong to the stack."""
    graph: Graph = field(default_factory=Graph)
    trunk_tip: str = ""
    former_names: frozenset[str] = frozenset()
    """Branches that are gone, and whose place trunk has taken."""
    ambiguous_trunk: AmbiguousTrunk | None = None
    """Set if a branch that was read as a change stacked by hand could be a trunk as well."""
    trunk_evidence: TrunkEvidence = TrunkEvidence()
    """What the local commits and their branch say about which branch is trunk."""

    @property
    def trunk(self) -> str:
        """The name of the branch that the stack lands on."""
        return self.view.trunk

    @cached_property
    def tips(self) -> Mapping[str, str]:
        """The tip of each branch that was read, and of trunk, by the branch's name."""
        return {**self.view.branches, self.trunk: self.trunk_tip}

    @property
    def is_for_default_branch(self) -> bool:
        """Whether the stack's trunk is the repository's default branch."""
        return self.trunk == self.view.project.default_branch

    @property
    def obeys_keywords(self) -> bool:
        """Whether a `fixes #12` in one of the stack's changes closes #12 when that lands."""
        return self.is_for_default_branch or self.view.project.closes_from_any_branch

    @cached_property
    def local(self) -> tuple[Change, ...]:
        """The changes that have a local commit, bottom first."""
        return tuple(change for change in self.changes if change.local)

    @property
    def commits(self) -> list[Commit]:
        """The local commits, bottom first."""
        return [change.commit for change in self.local]

    @property
    def merge_base(self) -> str:
        """The commit that the local commits stand on, or `tip` if there are none."""
        return next((sha for c in self.commits[:1] for sha in c.parents), self.tip or "")

    @cached_property
    def known(self) -> Mapping[int, Submitted]:
        """The forge's half of each change that has one, by pull request number."""
        return dict(sorted({c.remote.number: c.remote for c in self.changes if c.remote}.items()))

    @property
    def pulls(self) -> list[PullRequest]:
        """The pull requests of all changes, in the order of their numbers."""
        return [change.pull for change in self.known.values()]

    def change(self, number: int) -> Change:
        """Return the change that has the pull request `number`."""
        return [c for c in self.changes if c.remote and c.remote.number == number][-1]

    def path_to(self, change: Submitted) -> list[Submitted]:
        """Return `change` and all that the forge has below it, bottom first. A circle is cut."""
        path = {change.number: change}
        while (below := self.known.get(change.below or 0)) and below.number not in path:
            change = path[below.number] = below
        return [*path.values()][::-1]

    def above(self, changes: Iterable[Submitted]) -> list[Submitted]:
        """Return the open changes that stand on these, directly or not, from the bottom up."""
        reached = [change.number for change in changes]
        start, live = len(reached), [c for c in self.known.values() if c.pull.is_open]
        for number in reached:
            reached += [c.number for c in live if c.below == number and c.number not in reached]
        return [self.known[number] for number in reached[start:]]

    @cached_property
    def path(self) -> tuple[Submitted, ...]:
        """The changes from the bottom up to `top`, with those that have landed.

        A closed change stays on the path, and blocks those above it, until one of them lands.
        """
        path = self.path_to(self.known[self.top]) if self.top else []
        return tuple(
            change
            for at, change in enumerate(path)
            if change.pull.is_open or change.landed or not any(c.landed for c in path[at + 1 :])
        )

    @property
    def unlanded(self) -> tuple[Submitted, ...]:
        """The changes that landing `top` would land, bottom first."""
        return tuple(change for change in self.path if not change.landed)

    @cached_property
    def rest(self) -> list[Submitted]:
        """The open changes that would have to be restacked after `top` has landed."""
        landed = (c for c in self.known.values() if c.landed and c not in self.path)
        return self.above([*self.path, *landed])

    @property
    def line_of_commits(self) -> Tree[Change]:
        """The local changes and the open pull requests above them, as a tree with one way."""
        own = [change.remote for change in self.local if change.remote]
        above = (self.change(c.number) for c in self.above(own[-1:]) if c not in own)
        return _with_way(Tree(), self.branch, [*self.local, *above])

    @property
    def line_of_pulls(self) -> Tree[Change]:
        """The pull requests below and above `top`, as a tree with one way.

        If `branch` holds some of them, its unsubmitted commits go in above what they stand on.
        """
        line = [self.change(c.number) for c in (*self.path, *self.above(self.path[-1:]))]
        if self.branch and any(change.local for change in line):
            for below, change in zip([None, *self.local], self.local, strict=False):
                if not change.link.number and (below is None or below in line):
                    line.insert(line.index(below) + 1 if below else 0, change)
        return _with_way(Tree(), self.branch, line)

    @property
    def tree(self) -> Tree[Change]:
        """All that forks from the local changes.

        Its ways are `line_of_commits`, each of `sides`, and then the path to each open pull request
        that stands on a local change.
        """
        tree = self.line_of_commits
        for branch, changes in self.sides.items():
            tree = _with_way(tree, branch, changes)
        for upper in reversed(self.above(change.remote for change in self.local if change.remote)):
            path = (self.change(change.number) for change in self.path_to(upper))
            tree = _with_way(tree, None, [*dropwhile(lambda change: not change.local, path)])
        return tree

    def with_remotes(self, changed: Iterable[Submitted]) -> "Stack":
        """Return the stack with these in place of the remote halves that have their numbers."""
        new = {change.number: change for change in changed}
        changes = (
            replace(c, remote=new.get(c.remote.number, c.remote)) if c.remote else c
            for c in self.changes
        )
        return replace(self, changes=tuple(changes))


def _with_way(tree: Tree[Change], branch: str | None, changes: Sequence[Change]) -> Tree[Change]:
    """Return `tree` with one more way, in which a change is shared in whichever version."""
    return tree.with_way(branch, changes, Change.is_version_of, Change.is_based_on)
