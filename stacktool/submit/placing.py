"""Decides where each pull request stands after a submit. Nothing here does I/O.

`place` gives each local change its head and its base, from the bottom up. `surroundings` sorts the
other pull requests that the stack's tables list.
"""

from collections.abc import Mapping, Sequence
from itertools import count, pairwise
from typing import Literal

from stacktool.stack.branches import branches_of
from stacktool.stack.drafts import SignOffs
from stacktool.stack.layouts import Bases, Below, NewBase
from stacktool.stack.links import without_link
from stacktool.stack.model import Change
from stacktool.stack.notation import Notation
from stacktool.stack.pulls import PullRequest
from stacktool.stack.revisions import REBASE_ONLY, RECORD_ONLY, UPDATE, Record, titled
from stacktool.stack.scope import Update
from stacktool.stack.slots import Slot, branch_name_for, is_parking
from stacktool.stack.table import Row, parents, read_rows, rows_below
from stacktool.submit.inputs import SubmitInputs, newest_slot
from stacktool.submit.refusals import based_on_newer_commit, unsubmitted_below_in_fork
from stacktool.values import Value, replace

SubmitAction = Literal["created", "updated", "rebased", "unchanged", "skipped", "borrowed"]


class Placed(Value, frozen=True):
    """Where one local change will be after the submit: its branch, its head and its base branch."""

    change: Change
    action: SubmitAction
    branch: str
    """The name of the head branch."""
    head: str
    """The commit that `branch` will be at. It may be a draft, which is not written yet."""
    target: str
    """The branch that the pull request will target."""
    updates: tuple[Update, ...] = ()
    """The pushes that this takes: of the `base` branch and of the head, in that order."""
    replaces_history: bool = False
    """Whether the push takes the earlier revisions out of the branches, and their content too."""
    is_selected: bool = True
    """False for a change that was skipped because the command line leaves it out."""

    @property
    def slot(self) -> Slot | None:
        """The change's slot, whether it had that before or gets it in this submit.

        None for an ordinary branch that has none.
        """
        return self.change.slot or Slot.of(self.branch, "head")

    @property
    def is_submitted(self) -> bool:
        """Whether this submit brings the head in line with the local commit, or finds it so."""
        return self.action not in ("skipped", "borrowed")

    @property
    def is_ours(self) -> bool:
        """Whether this submit may write to the pull request, if only its text."""
        return self.is_submitted or (self.action == "skipped" and self.is_selected)


def place(inputs: SubmitInputs, bases: Bases) -> list[Placed]:
    """Decide each local change's head and base, bottom first.

    A new one gets a free slot. The revisions that it needs are drafted in `bases`.
    """
    prefix, user = inputs.preferences.branch_prefix, branch_name_for(inputs.view.viewer)
    newest = newest_slot(inputs.view)
    free = count(max(newest.number if newest else 0, inputs.view.project.newest_pull) + 1)
    # Replacing a head would pull the base from under a change above that this submit leaves out.
    is_linear = inputs.preferences.native and not _leaves_out_one_above(inputs)
    placed: list[Placed] = []
    for change in inputs.stack.local:
        below = placed[-1] if placed else None
        if held := _left_alone(change, below, inputs, bases):
            placed.append(held)
        else:
            slot = change.slot or Slot(prefix, user, next(free))
            placed.append(_with_new_revision(change, slot, below, inputs, bases, is_linear))
    return placed


def _leaves_out_one_above(inputs: SubmitInputs) -> bool:
    """Return whether this submit leaves out an open pull request above one that it submits."""
    has_gap = any(
        low and not high for low, high in pairwise(map(inputs.is_selected, inputs.stack.local))
    )
    return has_gap or bool(surroundings(inputs, frozenset()).kept)


def _left_alone(
    change: Change,
    below: Placed | None,
    inputs: SubmitInputs,
    bases: Bases,
) -> Placed | None:
    """Return the change where it is now if this submit does not touch its branches, or else None.

    That goes for a borrowed change, for one that was not selected, and for one that would only be
    rebased and may be skipped.
    """
    pull, head = change.pull, change.head
    if not pull or not head:
        return None
    if inputs.is_borrowed(change) and not (inputs.options.adopt and change.slot):
        return Placed(change, "borrowed", pull.head, head, pull.base)
    preferences = inputs.preferences
    is_spared = (
        (
            (preferences.only_changed and change is not inputs.stack.local[-1])
            # The merge queue tests on trunk's tip anyway, and a push would mean leaving it.
            or (preferences.can_skip and pull.queued)
        )
        and change.same_patch
        and bases.keeps(head)
        and change.commit.tree != bases.drafts.graph.tree(head)
        and _still_stands(change, pull.base, below, bases)
    )
    is_selected = inputs.is_selected(change)
    if is_spared or not is_selected:
        return Placed(change, "skipped", pull.head, head, pull.base, is_selected=is_selected)
    return None


def _still_stands(change: Change, target: str, below: Placed | None, bases: Bases) -> bool:
    """Return whether a change keeps its place and its diff without a push, whatever happens below.

    `target` is the branch that its pull request targets now.
    """
    if change.below_branch != (below and below.branch):
        return False
    if below and target == below.branch:
        latest = change.revisions[-1]
        return bases.drafts.graph.merge_bases(latest.sha, below.head) == [latest.base]
    return (not below and target == bases.trunk) or bool(change.slot and target == change.slot.base)


def _with_new_revision(
    change: Change,
    slot: Slot,
    below: Placed | None,
    inputs: SubmitInputs,
    bases: Bases,
    is_linear: bool,
) -> Placed:
    """Place a change on `below`, and draft a new revision for it unless its head is up to date.

    With `is_linear`, as in a native stack, the head is replaced by one plain commit. Refuses if the
    head is based on a newer commit, short of `--force`, or if a fork's change could not target
    trunk.
    """
    commit, drafts, layout = change.commit, bases.drafts, inputs.preferences.layout
    graph = drafts.graph
    head = change.head if change.head and bases.keeps(change.head) else None
    is_new_history = head != change.head
    note, sign_offs = _revision_note(change, inputs, is_first=not head), SignOffs.of(commit)
    parent_tree = graph.tree(commit.parents[0])
    # `land` moves an isolated change onto trunk at its turn. Moving it back would cost approvals.
    is_on_trunk = not below and change.pull and change.pull.base == inputs.view.trunk
    new_base = bases.new_base(
        "chain" if is_on_trunk else layout,
        slot.head,
        slot,
        parent_tree,
        _as_base(below, bases),
        commit.title,
        sign_offs,
    )
    if inputs.fork and new_base.target != inputs.view.trunk:
        raise unsubmitted_below_in_fork(change)
    # Plain commits are how a later submit knows that the stack is native.
    turns_native = is_linear and inputs.options.native and change.has_generated_revisions
    can_stay = inputs.options.skip_unchanged and not turns_native
    if head and can_stay and _is_in_step(change, new_base, bases, is_linear):
        action: SubmitAction = "unchanged" if change.pull else "created"
        return Placed(change, action, slot.head, head, new_base.target, new_base.updates)
    if head and not _can_follow(head, new_base, bases):
        if change.pull and not inputs.options.force:
            raise based_on_newer_commit(change, new_base.target)
        head = None
    if head and change.below_branch != new_base.record.below:
        head = _with_record(change, head, bases, sign_offs)
    if is_linear or not (head or below or layout == "isolated"):
        # With the real message, a stack of one is an ordinary pull request.
        message = without_link(commit.message)
        head = drafts.add(commit.tree, [new_base.base], message, commit.author, commit.encoding)
    else:
        head = drafts.revise(head, commit.tree, new_base.record, note, layout, sign_offs)
    if head == change.head:
        action = "unchanged" if change.pull else "created"
        return Placed(change, action, slot.head, head, new_base.target, new_base.updates)
    action = "created" if not change.pull else "rebased" if change.same_patch else "updated"
    updates = (*new_base.updates, Update(slot.head, change.head, head))
    return Placed(change, action, slot.head, head, new_base.target, updates, is_new_history)


def _with_record(change: Change, head: str, bases: Bases, sign_offs: SignOffs) -> str:
    """Return an imported branch's head with a commit on top that records its present base.

    Once the branch has moved, nothing else would tell where its own commits begin. Any other head
    is returned as it is.
    """
    remote = change.remote
    if not remote or remote.record or remote.branches.starts_at_orig:
        return head
    record = Record(remote.pull.head, remote.base, change.below_branch, bases.trunk)
    tree = bases.drafts.graph.tree(head)
    words = titled(change.commit.title, RECORD_ONLY)
    return bases.drafts.revise(head, tree, record, words, "chain", sign_offs)


def _can_follow(head: str, new_base: NewBase, bases: Bases) -> bool:
    """Return whether `head` can take a revision on `new_base`, having merged nothing newer."""
    graph = bases.drafts.graph
    tips = [new_base.tip, bases.trunk_tip] if bases.cumulative else [new_base.tip]
    shared = (sha for tip in tips for sha in graph.merge_bases(head, tip))
    return all(graph.reaches(new_base.base, sha) for sha in shared)


def _is_in_step(change: Change, new_base: NewBase, bases: Bases, is_linear: bool) -> bool:
    """Return whether the change's newest revision already shows the local commit on `new_base`."""
    graph, latest, wanted = bases.drafts.graph, change.revisions[-1], new_base.record
    record = latest.current_record
    shown = graph.merge_bases(latest.sha, new_base.tip)
    return (
        latest.commit.tree == change.commit.tree
        and (not bases.cumulative or graph.reaches(latest.sha, bases.merge_base))
        and (not is_linear or latest.commit.parents == (new_base.base,))
        and [graph.tree(sha) for sha in (latest.base, *shown)] == [graph.tree(new_base.base)] * 2
        and (not record or (record.below, record.trunk) == (wanted.below, wanted.trunk))
    )


def _as_base(placed: Placed | None, bases: Bases) -> Below | None:
    """Return the branch and the revisions of a placed change that the next one may be based on.

    None if `placed` is None.
    """
    if not placed:
        return None
    pull = placed.change.pull
    if placed.is_submitted:
        return Below(placed.branch, [placed.head])
    # A branch in a fork cannot be a base.
    can_be_base = not pull or branches_of(pull).head_here or bases.cumulative
    revisions = placed.change.revisions if can_be_base else ()
    return Below(placed.branch, [r.sha for r in revisions if not bases.holds_purged(r.sha)])


def _revision_note(change: Change, inputs: SubmitInputs, *, is_first: bool) -> str:
    """Return the words for a change's new revision: `--message`, or else the change's title."""
    title = change.commit.title
    if not is_first and change.same_patch and inputs.options.skip_unchanged:
        return titled(title, REBASE_ONLY)
    return (inputs.options.message or "").strip() or (title if is_first else titled(title, UPDATE))


class Surroundings(Value, frozen=True):
    """What becomes of the pull requests that the stack's tables list and its commits lack."""

    landed: tuple[Row, ...]
    """The rows that stay at the bottom of the table, marked as landed."""
    kept: tuple[Row, ...]
    """The open rows that stay: above a submit from mid-stack, or on another side. Each has `on`."""
    dropped: tuple[PullRequest, ...]
    """The pull requests that are still open, and are no longer in the stack."""


def surroundings(inputs: SubmitInputs, parked: frozenset[int]) -> Surroundings:
    """Decide which other rows of the stack's tables have landed, stay in them, or are dropped.

    `parked` are the pull requests that this submit parks, which do not stay.
    """
    known, pulls = inputs.view.pulls, [change.pull for change in inputs.stack.local if change.pull]
    own = {pull.number for pull in pulls}
    landed = {number for number, change in inputs.stack.known.items() if change.landed}
    others: dict[int, bool] = {}
    below: dict[int, int | None] = {}
    beneath: set[int] = set()
    is_forked = False
    for pull in pulls:
        rows = read_rows(pull.body)
        below |= parents(rows)
        is_forked |= any(row.on for row in rows)
        beneath.update(row.number for row in rows_below(rows, pull.number))
        for row in (row for row in rows if row.number not in own):
            others[row.number] = others.get(row.number) or row.landed or row.number in landed
    waiting = [
        number
        for number, has_landed in others.items()
        if not has_landed and number in known and known[number].is_open
        if number not in inputs.neighbours.closing
    ]
    above = _rows_above(inputs.stack.local[-1].pull, own)
    live = {*above, *inputs.neighbours.elsewhere, *(inputs.neighbours.unseen if is_forked else ())}
    live -= parked | inputs.neighbours.absorbed | {n for n in waiting if is_parking(known[n].base)}

    def row_for(number: int, on: int | None = None) -> Row:
        return Row(number, others[number], known[number].title if number in known else "", on=on)

    kept: dict[int, Row] = {}
    for number in (n for n in waiting if n in live and not _has_moved_away(inputs, n, own)):
        lower = _numbers_below(below, number)
        # A side stays only if it stands on this stack, and not just on landed changes.
        if on := next((n for n in lower if n in own or n in kept), None):
            kept[number] = row_for(number, on)
    return Surroundings(
        landed=tuple(
            row_for(number)
            for number, has_landed in others.items()
            if has_landed and (number in beneath or not is_forked)
        ),
        kept=tuple(kept.values()),
        dropped=tuple(known[number] for number in waiting if number not in live),
    )


def _has_moved_away(inputs: SubmitInputs, number: int, own: set[int]) -> bool:
    """Return whether a pull request that the tables list has gone to another stack since.

    Either this clone has moved its commit, or the forge no longer has it on one of `own`.
    """
    stack = inputs.stack
    if number in inputs.neighbours.moved:
        return True
    other = stack.known.get(number)
    return bool(other and own.isdisjoint(lower.number for lower in stack.path_to(other)))


def with_own_diffs(
    rows: Sequence[Row], branches: Mapping[int, str], fork: str, notation: Notation
) -> list[Row]:
    """Link each row to its diff against the row below, where the fork has both `branches`."""
    below = parents(rows)

    def link(row: Row) -> str | None:
        low, high = branches.get(below[row.number] or 0), branches.get(row.number)
        return notation.compare_url(fork, low, high) if low and high else None

    return [replace(row, own_diff=link(row)) for row in rows]


def _numbers_below(below: Mapping[int, int | None], number: int) -> list[int]:
    """Return what `number` stands on, nearest first. Tables can disagree, so a circle is cut."""
    chain = [number]
    while (lower := below.get(chain[-1])) and lower not in chain:
        chain.append(lower)
    return chain[1:]


def _rows_above(top: PullRequest | None, own: set[int]) -> list[int]:
    """Return the pull requests that the table of `top` lists above it.

    There are none above a new change, or above one that was moved up past others of `own`.
    """
    if not top:
        return []
    below = parents(read_rows(top.body))
    above = [number for number in below if top.number in _numbers_below(below, number)]
    return [] if own.intersection(above) else above
