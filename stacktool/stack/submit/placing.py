"""Decides, from the bottom up, which revision each change has after a submit."""

from itertools import count, pairwise
from typing import Literal

from stacktool.stack.branches import branches_of
from stacktool.stack.drafts import SignOffs
from stacktool.stack.layouts import Bases, Below, NewBase
from stacktool.stack.links import without_link
from stacktool.stack.revisions import RECORD_ONLY, Record
from stacktool.stack.scope import Update
from stacktool.stack.slots import Slot, branch_name_for
from stacktool.stack.submit.refusals import cannot_stand_in_fork, going_back
from stacktool.stack.submit.snapshot import Entry, SubmitOptions, SubmitSnapshot
from stacktool.stack.submit.surroundings import surroundings
from stacktool.values import Value

SubmitAction = Literal["created", "updated", "rebased", "unchanged", "skipped", "borrowed"]


class Placed(Value, frozen=True):
    entry: Entry
    action: SubmitAction
    branch: str
    head: str
    target: str
    updates: tuple[Update, ...] = ()
    """Of `base` and `head`, in that order."""
    replaces_history: bool = False
    """Whether it takes the earlier revisions out of the branches, so that their content is gone."""

    @property
    def slot(self) -> Slot | None:
        return self.entry.slot or Slot.of(self.branch, "head")

    @property
    def is_submitted(self) -> bool:
        """Whether the head will have the local commit's tree, by this user's doing."""
        return self.action not in ("skipped", "borrowed")

    @property
    def is_ours(self) -> bool:
        """Whether this submit may write to the pull request."""
        return self.is_submitted or (self.action == "skipped" and self.entry.selected)


def place(snapshot: SubmitSnapshot, options: SubmitOptions, bases: Bases) -> list[Placed]:
    prefix, user = snapshot.preferences.branch_prefix, branch_name_for(snapshot.view.viewer)
    free = count(max(snapshot.highest_slot, snapshot.view.project.newest_pull) + 1)
    # Replacing a head would pull the base from under a change above that this submit leaves out.
    is_linear = snapshot.preferences.native and not _leaves_out_one_above(snapshot)
    placed: list[Placed] = []
    for entry in snapshot.entries:
        below = placed[-1] if placed else None
        if held := _hold(entry, below, snapshot, options, bases):
            placed.append(held)
        else:
            slot = entry.slot or Slot(prefix, user, next(free))
            placed.append(_submit(entry, slot, below, snapshot, options, bases, is_linear))
    return placed


def _leaves_out_one_above(snapshot: SubmitSnapshot) -> bool:
    has_gap = any(low.selected and not high.selected for low, high in pairwise(snapshot.entries))
    return has_gap or bool(surroundings(snapshot, frozenset()).kept)


def _hold(
    entry: Entry,
    below: Placed | None,
    snapshot: SubmitSnapshot,
    options: SubmitOptions,
    bases: Bases,
) -> Placed | None:
    """The change as it is, if this submit is to leave its branches alone."""
    pull, head = entry.pull, entry.head
    if not pull or not head:
        return None
    if snapshot.is_borrowed(entry) and not (options.adopt and entry.slot):
        return Placed(entry, "borrowed", pull.head, head, pull.base)
    preferences = snapshot.preferences
    is_spared = (
        (
            (preferences.only_changed and entry is not snapshot.entries[-1])
            # A push would need it out of the queue, which tests it on trunk's tip anyway.
            or (preferences.can_skip and pull.queued)
        )
        and entry.same_patch
        and bases.keeps(head)
        and entry.commit.tree != bases.drafts.graph.tree(head)
        and _still_stands(entry, pull.base, below, bases)
    )
    if is_spared or not entry.selected:
        return Placed(entry, "skipped", pull.head, head, pull.base)
    return None


def _still_stands(entry: Entry, target: str, below: Placed | None, bases: Bases) -> bool:
    """Whether its place in the stack, and so its diff, outlasts what happens below it."""
    if entry.below != (below and below.branch):
        return False
    if below and target == below.branch:
        latest = entry.revisions[-1]
        return bases.drafts.graph.merge_bases(latest.sha, below.head) == [latest.base]
    return (not below and target == bases.trunk) or bool(entry.slot and target == entry.slot.base)


def _submit(
    entry: Entry,
    slot: Slot,
    below: Placed | None,
    snapshot: SubmitSnapshot,
    options: SubmitOptions,
    bases: Bases,
    is_linear: bool,
) -> Placed:
    commit, drafts, layout = entry.commit, bases.drafts, snapshot.preferences.layout
    graph = drafts.graph
    head = entry.head if entry.head and bases.keeps(entry.head) else None
    is_new_history = head != entry.head
    note, sign_offs = _note(entry, options, is_first=not head), SignOffs.of(commit)
    parent_tree = graph.tree(commit.parents[0])
    # `land` moves an isolated change onto trunk at its turn. Moving it back would cost approvals.
    is_on_trunk = not below and entry.pull and entry.pull.base == snapshot.view.trunk
    new_base = bases.new_base(
        "chain" if is_on_trunk else layout,
        slot.head,
        slot,
        parent_tree,
        _below(below, bases),
        note,
        sign_offs,
    )
    if snapshot.fork and new_base.target != snapshot.view.trunk:
        raise cannot_stand_in_fork(entry)
    # Plain commits are how a later submit knows that the stack is native.
    turns_native = is_linear and options.native and entry.has_generated_revisions
    can_stay = options.skip_unchanged and not turns_native
    if head and can_stay and _is_in_step(entry, new_base, bases, is_linear):
        action: SubmitAction = "unchanged" if entry.pull else "created"
        return Placed(entry, action, slot.head, head, new_base.target, new_base.updates)
    if head and not _can_follow(head, new_base, bases):
        if entry.pull and not options.force:
            raise going_back(entry, new_base.target)
        head = None
    if head and entry.below != new_base.record.below:
        head = _with_record(entry, head, bases, sign_offs)
    if is_linear or not (head or below or layout == "isolated"):
        # With the real message, a stack of one is an ordinary pull request.
        message = without_link(commit.message)
        head = drafts.add(commit.tree, [new_base.base], message, commit.author, commit.encoding)
    else:
        head = drafts.revise(head, commit.tree, new_base.record, note, layout, sign_offs)
    if head == entry.head:
        action = "unchanged" if entry.pull else "created"
        return Placed(entry, action, slot.head, head, new_base.target, new_base.updates)
    action = "created" if not entry.pull else "rebased" if entry.same_patch else "updated"
    updates = (*new_base.updates, Update(slot.head, entry.head, head))
    return Placed(entry, action, slot.head, head, new_base.target, updates, is_new_history)


def _with_record(entry: Entry, head: str, bases: Bases, sign_offs: SignOffs) -> str:
    """Once an imported branch has moved, nothing else would tell where its own commits begin."""
    change = entry.remote
    if not change or change.record or change.branches.starts_at_orig:
        return head
    record = Record(change.pull.head, change.base, entry.below, bases.trunk)
    tree = bases.drafts.graph.tree(head)
    return bases.drafts.revise(head, tree, record, RECORD_ONLY, "chain", sign_offs)


def _can_follow(head: str, new_base: NewBase, bases: Bases) -> bool:
    """Whether the head holds nothing of its target that is newer than the new base."""
    graph = bases.drafts.graph
    tips = [new_base.tip, bases.trunk_tip] if bases.cumulative else [new_base.tip]
    shared = (sha for tip in tips for sha in graph.merge_bases(head, tip))
    return all(graph.reaches(new_base.base, sha) for sha in shared)


def _is_in_step(entry: Entry, new_base: NewBase, bases: Bases, is_linear: bool) -> bool:
    graph, latest, wanted = bases.drafts.graph, entry.revisions[-1], new_base.record
    record = latest.current_record
    shown = graph.merge_bases(latest.sha, new_base.tip)
    return (
        latest.commit.tree == entry.commit.tree
        and (not bases.cumulative or graph.reaches(latest.sha, bases.merge_base))
        and (not is_linear or latest.commit.parents == (new_base.base,))
        and [graph.tree(sha) for sha in (latest.base, *shown)] == [graph.tree(new_base.base)] * 2
        and (not record or (record.below, record.trunk) == (wanted.below, wanted.trunk))
    )


def _below(placed: Placed | None, bases: Bases) -> Below | None:
    if not placed:
        return None
    pull = placed.entry.pull
    if placed.is_submitted:
        return Below(placed.branch, [placed.head])
    # A branch in a fork cannot be a base.
    can_be_base = not pull or branches_of(pull).head_here or bases.cumulative
    revisions = placed.entry.revisions if can_be_base else ()
    return Below(placed.branch, [r.sha for r in revisions if not bases.holds_purged(r.sha)])


def _note(entry: Entry, options: SubmitOptions, *, is_first: bool) -> str:
    if not is_first and entry.same_patch and options.skip_unchanged:
        return "Rebase only"
    return (options.message or "").strip() or (entry.commit.title if is_first else "Update")
