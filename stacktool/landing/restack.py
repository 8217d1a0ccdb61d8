"""Rebases pull requests on the forge, without a local checkout, and keeps each patch as it was."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from stacktool.forge.protocol import BaseLocked, PullEdit
from stacktool.git.drafts import Written
from stacktool.git.objects import Conflict
from stacktool.stack.drafts import Drafts, SignOffs
from stacktool.stack.layouts import Bases, Below, NewBase
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.parking import endangered, park
from stacktool.stack.pulls import PullRequest
from stacktool.stack.revisions import ONTO_TRUNK, REBASE_ONLY, RECORD_ONLY, Record, titled
from stacktool.stack.scope import Update
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.waiting import await_heads


@dataclass(slots=True)
class Restack:
    """A restack being planned. Call `move` for each change, bottom first, and then `apply`."""

    context: Context
    stack: Stack
    onto: str
    """The trunk commit that the lowest changes go onto. It must be in the stack's graph."""
    places: Mapping[int, int | None] = field(default_factory=dict)
    """For each change that is to stand on another than it does now, that one, or None for trunk."""
    fork: str | None = None
    """The fork whose changes may be pushed to. Those of any other are only retargeted."""
    heads: dict[int, str] = field(default_factory=dict)
    """The new revision of each change that gets one."""
    conflicts: dict[int, tuple[str, ...]] = field(default_factory=dict)
    """The files that keep each change from being moved."""
    unpushable: dict[int, str] = field(default_factory=dict)
    """Why each change whose head branch we must not push to was left as it is."""
    flattens: bool = False
    """Whether the restack replaces the history of a head with one commit."""
    _targets: dict[int, str] = field(default_factory=dict)
    _origs: dict[int, str] = field(default_factory=dict)
    _updates: list[Update] = field(default_factory=list)
    _fork_updates: list[Update] = field(default_factory=list)
    _records: list[Update] = field(default_factory=list)
    _parked: list[PullRequest] = field(default_factory=list)
    _bases: Bases = field(init=False)

    def __post_init__(self) -> None:
        """Start the plan from the branches and commits that the stack was read with."""
        stack = self.stack
        branches = {**stack.view.branches, stack.trunk: stack.trunk_tip}
        self._bases = Bases(Drafts(stack.graph), branches, stack.trunk, stack.trunk_tip, self.onto)

    def move(
        self, change: Submitted, *, to_trunk: bool = False, flat: str | None = None, note: str = ""
    ) -> None:
        """Plan to rebase a change onto the one below, or onto trunk if that has landed.

        `to_trunk` makes an isolated change target trunk. `flat` is the message of one commit that
        replaces the head's history. With a `note` the change gets a new revision that says so, even
        if it needs none. A change that cannot be moved is left as it is. The reason goes into
        `conflicts` or `unpushable`, if it is one of those. A bottom change whose head is out of
        reach is still retargeted to trunk.
        """
        below, branches = self._new_parent(change), change.branches
        if change.base_problem or change.pull.queued or (below and self.is_stuck(below)):
            return
        if not branches.can_be_pushed(self.fork):
            if not below:
                self._targets[change.number] = self.stack.trunk
            return
        if below and not below.branches.can_be_pushed(self.fork):
            # Following it would copy the fork's latest, unreviewed commits to our own branches.
            return
        if why := self._why_not_pushable(change):
            self.unpushable[change.number] = why
            return
        graph = self._bases.drafts.graph
        parent = self.heads.get(below.number, below.head) if below else self.onto
        tree = self._replay(change.patch, graph.tree(parent))
        if isinstance(tree, Conflict):
            self.conflicts[change.number] = tree.paths
            return
        is_on_trunk = not below and (to_trunk or change.pull.base == self.stack.trunk)
        is_out_of_reach = below and branches.head_here and not below.branches.head_here
        new_base = replace(self._bases, cumulative=not branches.head_here).new_base(
            "chain" if is_on_trunk else change.layout,
            change.pull.head,
            branches.head_slot,
            graph.tree(parent),
            Below(below.pull.head, [] if is_out_of_reach else [parent]) if below else None,
            _title(change),
            _sign_offs(change),
        )
        self._targets[change.number] = new_base.target
        self._revise(change, tree, new_base, flat, note)
        self._move_orig(change, below, tree)

    def is_stuck(self, change: Submitted) -> bool:
        """Tell whether `move` had to leave the change on its old base, for a conflict or a rule."""
        return change.number in self.conflicts or change.number in self.unpushable

    def park(self, change: Submitted) -> None:
        """Plan to retarget a change to a copy of its base branch, which is about to be deleted."""
        self._record_base(change)
        self._parked.append(change.pull)

    def apply(
        self,
        *,
        before: Sequence[Update] = (),
        edits: Sequence[PullEdit] = (),
        along: Sequence[Update] = (),
    ) -> None:
        """Push the planned revisions, and retarget the pull requests.

        The caller's own writes can ride along. `before` is part of the first push, `edits` go with
        the first retargets, and `along` is part of the push of the revisions. Those that the push
        would endanger are parked first. Afterwards `heads` has the real commit ids.
        """
        context, view, known = self.context, self.stack.view, self.stack.known
        prefix, branches = context.memory.seen.branch_prefix, self._bases.branches
        moves = {n: to for n, to in self._targets.items() if to != known[n].pull.base}
        # A retarget starts no CI and a push does, so a change reaches trunk before its push.
        early = {number: to for number, to in moves.items() if to == self.stack.trunk}
        staying = (pull for pull in view.pulls.values() if pull.number not in early)
        at_risk = endangered(self._bases.drafts.graph, staying, branches, self._updates)
        parkings = [park(pull, branches, prefix) for pull in (*self._parked, *at_risk)]
        late = {number: to for number, to in moves.items() if number not in early}
        late |= {p.number: self._targets[p.number] for p in at_risk if p.number in self.heads}
        early |= {parking.pull.number: parking.copy.branch for parking in parkings}
        written = Written(context.repo.objects, self._bases.drafts.commits)
        self.heads = {number: written[sha] for number, sha in self.heads.items()}

        first = [*before, *written.updates(self._records), *(p.copy for p in parkings)]
        updates = [*along, *written.updates(self._updates)]
        context.transport.prepare([*updates, *first])
        if fork := self.fork and context.transport.to_sibling(self.fork):
            fork.prepare(written.updates(self._fork_updates))
        context.transport.push(first)
        pulls = view.pulls
        self._edit([*edits, *(PullEdit(pulls[number], base=to) for number, to in early.items())])
        if fork:
            fork.push(written.updates(self._fork_updates))
        for note in filter(None, (known[number].branches.restack_note for number in self.heads)):
            context.progress.notice(note)
        context.transport.push(updates)
        await_heads(context, {n: self.heads[n] for n in late if n in self.heads})
        pulls = {n: replace(pulls[n], base=early.get(n, pulls[n].base)) for n in late}
        self._edit([PullEdit(pulls[number], base=to) for number, to in late.items()])

    def _why_not_pushable(self, change: Submitted) -> str | None:
        """Return why the scope would refuse a push to the change's head, if it would."""
        return self.context.scope.why_not_pushable(change.pull, self.stack.pulls)

    def _new_parent(self, change: Submitted) -> Submitted | None:
        """Return the change that `change` will stand on, or None if that is trunk."""
        below = self.stack.known.get(self.places.get(change.number, change.below) or 0)
        return None if below and below.landed else below

    def _replay(self, patch: tuple[str, str], onto: str) -> str | Conflict:
        """Return the tree `onto` with a patch applied, or the conflict that prevents that."""
        objects = self.context.repo.objects
        return objects.merge(objects.tree(patch[0]), onto, objects.tree(patch[1]))

    def _revise(
        self, change: Submitted, tree: str, new_base: NewBase, flat: str | None, note: str
    ) -> None:
        """Plan a revision with `tree` on `new_base`, unless the change is in place.

        `flat` and `note` are as for `move`, and either one forces a revision.
        """
        drafts, record = self._bases.drafts, change.revisions[-1].current_record
        is_in_place = change.base == new_base.base and record in (None, new_base.record)
        if is_in_place and not (flat or note):
            return
        old = change.head if new_base.target == change.pull.base else self._record_base(change)
        if flat:
            self.flattens = True
            head = drafts.add(tree, [new_base.base], flat, change.author)
        else:
            note = note or (ONTO_TRUNK if new_base.target == self.stack.trunk else REBASE_ONLY)
            words = titled(_title(change), note)
            head = drafts.revise(
                old, tree, new_base.record, words, change.layout, _sign_offs(change)
            )
        self.heads[change.number] = head
        updates = self._updates if change.branches.head_here else self._fork_updates
        updates += [*new_base.updates, Update(change.pull.head, old, head)]

    def _move_orig(self, change: Submitted, below: Submitted | None, head_tree: str) -> None:
        """Plan to rebase the change's `orig` branch too, onto the `orig` below it or onto trunk.

        Its source id stays, so that the author's own copy still counts as up to date.
        """
        orig, branch, objects = change.orig, change.branches.orig, self.context.repo.objects
        parent = self.onto if not below else below.orig and below.orig.sha
        parent = self._origs.get(below.number, parent) if below else parent
        if not (orig and branch and parent) or orig.parents in ((), (parent,)):
            return
        tree = self._replay((orig.parents[0], orig.sha), objects.tree(parent))
        moved = objects.rewrite(
            orig, tree=tree if isinstance(tree, str) else head_tree, parents=[parent]
        )
        self._origs[change.number] = moved
        self._updates.append(Update(branch, orig.sha, moved))

    def _record_base(self, change: Submitted) -> str:
        """Plan a revision that records the base, if need be, and return the head.

        It is needed before a retarget, where only the present target tells where the patch begins.
        """
        pull, below = change.pull, self.stack.known[change.below] if change.below else None
        has_own_base = pull.base == change.branches.base
        if not below or has_own_base or change.base_problem or change.record:
            return change.head
        if not change.branches.head_here or self._why_not_pushable(change):
            return change.head
        record = Record(pull.head, change.base, below.pull.head, self.stack.trunk)
        drafts = self._bases.drafts
        tree = drafts.graph.tree(change.head)
        words = titled(_title(change), RECORD_ONLY)
        head = drafts.revise(change.head, tree, record, words, change.layout, _sign_offs(change))
        self._records.append(Update(pull.head, change.head, head))
        return head

    def _edit(self, edits: Sequence[PullEdit]) -> None:
        """Send these edits of pull requests, which may give them new base branches.

        A native stack locks the bases of its pull requests, and so is taken apart if it is in the
        way.
        """
        forge = self.context.forge
        try:
            forge.edit_pulls(edits)
        except BaseLocked:
            assert forge.stacks
            for stack in forge.stacks.holding([edit.pull.number for edit in edits]) or ():
                forge.stacks.dissolve(stack)
            self.context.progress.notice(
                "The native stack was taken apart to move a base. "
                "`stacktool submit --native` registers it again."
            )
            forge.edit_pulls(edits)


def _title(change: Submitted) -> str:
    """Return the title that a new revision of the change begins with: its author's, if known."""
    return change.orig.title if change.orig else change.pull.title


def _sign_offs(change: Submitted) -> SignOffs:
    """Return the `Signed-off-by` lines that a new revision of the change has to carry."""
    return SignOffs.of(change.orig or change.revisions[0].commit)
