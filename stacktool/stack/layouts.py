"""Decides what a change is based on, in either of the two layouts.

    chain       trunk ◄── A/head ◄── B/head
    isolated    A/base ◄── A/head        B/base ◄── B/head

A chain's change falls back on a `base` of its own when no revision below has its parent's tree,
which is so when the change below is a colleague's, or was left as it was to spare its CI.
"""

from collections.abc import Mapping, Sequence

from stacktool.stack.drafts import Drafts, SignOffs
from stacktool.stack.revisions import Record, base_message
from stacktool.stack.scope import Update
from stacktool.stack.slots import Layout, Slot
from stacktool.values import Value


class Below(Value, frozen=True):
    """The change below, as the push will leave it."""

    branch: str
    revisions: Sequence[str]
    """Its revisions that may serve as a base, oldest first. The last is its head."""


class NewBase(Value, frozen=True):
    """The base that a change is to have, and the pushes that create it."""

    target: str
    """The branch that the pull request targets."""
    tip: str
    """Where the target, or the head below, will be. The patch must be shown against this."""
    record: Record
    updates: tuple[Update, ...] = ()

    @property
    def base(self) -> str:
        """The commit that the change's patch will be measured from."""
        return self.record.base


class Bases(Value, frozen=True):
    """Chooses the base of each change, from what all the changes of a stack share."""

    drafts: Drafts
    branches: Mapping[str, str]
    trunk: str
    trunk_tip: str
    merge_base: str
    """The trunk commit that the stack stands on."""
    cumulative: bool = False
    """Whether every pull request targets trunk, as those from a fork must."""
    afresh: bool = False
    """Whether every branch starts a new history."""
    purged: frozenset[str] = frozenset()
    """Commits that a force-push took off trunk. A branch that has one starts a new history."""

    def holds_purged(self, sha: str) -> bool:
        """Return whether the history of `sha` has a commit that a force-push took off trunk."""
        return any(self.drafts.graph.reaches(sha, lost) for lost in self.purged)

    def keeps(self, tip: str) -> bool:
        """Return whether a branch with this tip keeps its history, and is only added to."""
        return not (self.afresh or self.holds_purged(tip))

    def new_base(
        self,
        layout: Layout,
        head: str,
        slot: Slot | None,
        parent_tree: str,
        below: Below | None,
        title: str,
        sign_offs: SignOffs,
    ) -> NewBase:
        """Return the base for the change on the branch `head`, whose parent has `parent_tree`.

        That is trunk, a revision of the change `below`, or a commit on the slot's own `base`
        branch, which is drafted if need be, and named after the change's `title`.
        """
        graph = self.drafts.graph
        under = below.branch if below else None
        if layout == "chain" or not slot:
            if not below:
                return NewBase(
                    self.trunk, self.trunk_tip, self._record(head, self.merge_base, None)
                )
            for revision in reversed(below.revisions):
                if graph.tree(revision) == parent_tree:
                    record = self._record(head, revision, under)
                    target = self.trunk if self.cumulative else below.branch
                    return NewBase(target, below.revisions[-1], record)
        assert slot, "an ordinary branch is only ever restacked onto the head below it"
        tip = self.branches.get(slot.base)
        old = new = tip if tip and self.keeps(tip) else None
        lacks_merge_base = not old or not graph.reaches(old, self.merge_base)
        if not new or graph.tree(new) != parent_tree or (lacks_merge_base and not below):
            parents = [*([old] if old else []), *([self.merge_base] if lacks_merge_base else [])]
            new = self.drafts.generate(parent_tree, parents, base_message(title), sign_offs)
        updates = (Update(slot.base, tip, new),) if new != tip else ()
        return NewBase(slot.base, new, self._record(head, new, under), updates)

    def _record(self, head: str, base: str, below: str | None) -> Record:
        """Return the record for a revision of the branch `head`, on this stack's trunk."""
        return Record(head, base, below, self.trunk)
