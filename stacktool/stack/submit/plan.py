"""The plan of a submit: what to push, what to park, and what each pull request should say."""

from collections.abc import Iterator, Sequence

from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit
from stacktool.stack.drafts import Drafts, SignOffs
from stacktool.stack.graph import Graph
from stacktool.stack.layouts import Bases
from stacktool.stack.parking import Parking, endangered, park
from stacktool.stack.pulls import PullRequest
from stacktool.stack.scope import Update
from stacktool.stack.submit.placing import Placed, place
from stacktool.stack.submit.refusals import (
    check_entry,
    check_lengths,
    check_may_be_pushed,
    check_may_dequeue,
)
from stacktool.stack.submit.snapshot import Entry, SubmitOptions, SubmitSnapshot
from stacktool.stack.submit.surroundings import Surroundings, surroundings, with_own_diffs
from stacktool.stack.submit.texts import PullPlan, plan_pulls
from stacktool.stack.table import (
    BEGIN,
    Row,
    arranged,
    read_rows,
    with_table,
    without_table,
)
from stacktool.values import Value


class SubmitPlan(Value, frozen=True):
    snapshot: SubmitSnapshot
    options: SubmitOptions
    steps: tuple[PullPlan, ...]
    drafts: tuple[Commit, ...]
    parkings: tuple[Parking, ...]
    surroundings: Surroundings
    obsolete: tuple[Update, ...]
    """Deletions of the branches that pull requests leave for their final bases."""
    keeping_history: tuple[PullRequest, ...]
    """The other open pull requests whose branches still have history that this submit replaces."""

    @property
    def new_count(self) -> int:
        return sum(step.placed.entry.pull is None for step in self.steps)

    @property
    def pulls(self) -> list[PullRequest]:
        """Those that are open already, and that it may write to."""
        own = (step.placed.entry.pull for step in self.steps if step.placed.is_ours)
        others = map(self.snapshot.view.pulls.__getitem__, self.snapshot.closing)
        sides = (pull for pull, _ in self.sides(self.likely_numbers()))
        return [*filter(None, own), *(parking.pull for parking in self.parkings), *others, *sides]

    @property
    def branches(self) -> list[str]:
        slots = (step.placed.slot for step in self.steps if step.placed.is_submitted)
        return [branch for slot in slots if slot for branch in slot.branches]

    @property
    def leaving_queue(self) -> dict[int, PullRequest]:
        """The pull requests in the merge queue that it changes, parks or closes, by number.

        GitHub locks the head of a queued pull request, so these have to be dequeued first.
        """
        changed = (
            placed.entry.pull
            for step in self.steps
            if (placed := step.placed).is_submitted
            and placed.entry.pull
            and (
                placed.head != placed.entry.head
                or placed.target != placed.entry.pull.base
                or step.draft
            )
        )
        closed = map(self.snapshot.view.pulls.__getitem__, self.snapshot.closing)
        pulls = (*changed, *(parking.pull for parking in self.parkings), *closed)
        return {pull.number: pull for pull in pulls if pull.queued}

    def bodies(self, numbers: Sequence[int]) -> list[str]:
        """Each step's body with its table, given each step's pull request."""
        rows = self._rows(numbers)
        preferences = self.snapshot.preferences
        if len(rows) == 1 and preferences.layout == "chain":
            body = self.steps[0].body
            return [without_table(body) if BEGIN in body and read_rows(body) else body]
        return [
            with_table(step.body, rows, number, preferences.table)
            for number, step in zip(numbers, self.steps, strict=True)
        ]

    def sides(self, numbers: Sequence[int]) -> list[tuple[PullRequest, str]]:
        """The user's pull requests on the other sides of a fork, each with its new body."""
        rows, view = self._rows(numbers), self.snapshot.view
        others = (view.pulls[row.number] for row in self.surroundings.kept)
        return [
            (pull, with_table(pull.body, rows, pull.number, self.snapshot.preferences.table))
            for pull in others
            if branches_of(pull).is_submitted_by(view.viewer)
            and any(r.on for r in (*rows, *read_rows(pull.body)))
        ]

    def likely_numbers(self) -> list[int]:
        """As `bodies` wants them, with stand-ins for the pull requests not yet opened."""
        pulls = (step.placed.entry.pull for step in self.steps)
        return [pull.number if pull else 999_999_000 + at for at, pull in enumerate(pulls)]

    def _rows(self, numbers: Sequence[int]) -> list[Row]:
        snapshot, landed, kept = self.snapshot, self.surroundings.landed, self.surroundings.kept
        pairs = list(zip(numbers, self.steps, strict=True))
        rows = [*landed, *(Row(number, title=step.title) for number, step in pairs)]
        rows = arranged(rows, kept)
        if not snapshot.fork:
            return rows
        branches = {n: step.placed.branch for n, step in pairs if step.placed.action != "borrowed"}
        branches |= {row.number: snapshot.view.pulls[row.number].head for row in kept}
        return with_own_diffs(rows, branches, snapshot.fork)


def plan_submit(snapshot: SubmitSnapshot, options: SubmitOptions) -> SubmitPlan:
    for entry in snapshot.entries:
        check_entry(entry, snapshot, options)
    drafts = Drafts(snapshot.stack.graph, _reusable(snapshot, options))
    merge_base = snapshot.entries[0].commit.parents[0]
    bases = Bases(
        drafts,
        snapshot.branches,
        snapshot.view.trunk,
        snapshot.stack.trunk_tip,
        merge_base,
        cumulative=bool(snapshot.fork),
        afresh=options.rewrite_history
        or (options.force and (_lacks_signatures(snapshot) or _lacks_sign_offs(snapshot))),
        purged=snapshot.purged,
    )
    placed = place(snapshot, options, bases)
    check_may_be_pushed(_pushed(placed), snapshot, options)
    updates = [update for change in placed for update in change.updates]
    parkings = tuple(
        park(pull, snapshot.branches, snapshot.preferences.branch_prefix)
        for pull in endangered(
            drafts.graph, snapshot.view.pulls.values(), snapshot.branches, updates
        )
    )
    plan = SubmitPlan(
        snapshot,
        options,
        steps=plan_pulls(placed, snapshot, options),
        drafts=tuple(drafts.commits),
        parkings=parkings,
        surroundings=surroundings(snapshot, frozenset(p.pull.number for p in parkings)),
        obsolete=tuple(_obsolete(placed, parkings, snapshot, bases)),
        keeping_history=_keeping_history(placed, snapshot, drafts.graph),
    )
    for step, body in zip(plan.steps, plan.bodies(plan.likely_numbers()), strict=True):
        if step.placed.is_ours:
            check_lengths(step.placed.entry, step.title, body, snapshot.preferences.max_title)
    for pull in plan.leaving_queue.values():
        check_may_dequeue(pull, snapshot)
    return plan


def _pushed(placed: Sequence[Placed]) -> list[Entry]:
    """The entries whose content goes to the remote: a change's branches also have all below it."""
    count = max((at for at, change in enumerate(placed, 1) if change.is_submitted), default=0)
    return [change.entry for change in placed[:count]]


def _reusable(snapshot: SubmitSnapshot, options: SubmitOptions) -> list[Commit]:
    """The branch tips that `--rewrite-history` keeps where it would only write them again."""
    if not (options.rewrite_history and options.skip_unchanged):
        return []
    names = (name for e in snapshot.entries if e.slot for name in (e.slot.head, e.slot.base))
    tips = (snapshot.stack.graph[sha] for name in names if (sha := snapshot.branches.get(name)))
    return [tip for tip in tips if tip.signed or not snapshot.preferences.signs]


def _keeping_history(
    placed: Sequence[Placed], snapshot: SubmitSnapshot, graph: Graph
) -> tuple[PullRequest, ...]:
    old = graph.off_trunk(c.entry.head for c in placed if c.replaces_history and c.entry.head)
    kept = {commit.sha for commit in graph.off_trunk(c.head for c in placed if c.is_submitted)}
    gone = {commit.sha for commit in old} - kept
    own = [change.entry.pull for change in placed if change.is_submitted]
    return tuple(
        pull
        for number, pull in sorted(snapshot.view.pulls.items())
        if pull.is_open and pull not in own and number not in snapshot.closing
        if any(graph.reaches(branches_of(pull).tip(snapshot.branches), sha) for sha in gone)
    )


def _lacks_signatures(snapshot: SubmitSnapshot) -> bool:
    """Where trunk requires them, one unsigned revision blocks a pull request for good."""
    own = (entry for entry in snapshot.entries if not snapshot.is_borrowed(entry))
    is_unsigned = any(not r.commit.signed for entry in own for r in entry.revisions)
    return snapshot.preferences.signs and is_unsigned


def _lacks_sign_offs(snapshot: SubmitSnapshot) -> bool:
    """The same goes for a sign-off check, when the commit was signed off only later."""
    return any(
        len(revision.commit.parents) == 1 and not SignOffs.of(revision.commit).signers
        for entry in snapshot.entries
        if SignOffs.of(entry.commit).signers and not snapshot.is_borrowed(entry)
        for revision in entry.revisions
    )


def _obsolete(
    placed: Sequence[Placed], parkings: Sequence[Parking], snapshot: SubmitSnapshot, bases: Bases
) -> Iterator[Update]:
    tips = {**snapshot.branches, **{p.copy.branch: p.copy.new for p in parkings}}
    for change in placed:
        slot, pull = change.slot, change.entry.pull
        if not slot or not change.is_submitted:
            continue
        others = (p for p in snapshot.view.pulls.values() if p.is_open and p is not pull)
        in_use = {change.target, *(other.base for other in others)}
        spare = (
            (slot.parked, slot.base) if snapshot.preferences.layout == "chain" else (slot.parked,)
        )
        for branch in slot.branches:
            tip = None if branch in {*in_use, slot.head, slot.orig} else tips.get(branch)
            if tip and (branch in spare or not bases.keeps(tip)):
                yield Update(branch, tip, None)
