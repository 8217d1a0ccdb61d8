"""The plan of a submit: what to push, what to park, and what each pull request should say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote

from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text, merge_text, new_body
from stacktool.stack.drafts import Drafts
from stacktool.stack.layouts import Ground
from stacktool.stack.parking import Parking, endangered, park
from stacktool.stack.slots import is_parking
from stacktool.stack.submit.placing import Placed, place
from stacktool.stack.submit.refusals import check_entry, check_lengths
from stacktool.stack.submit.rows import Surroundings, surroundings
from stacktool.stack.submit.snapshot import Entry, SubmitOptions, SubmitSnapshot
from stacktool.stack.table import BEGIN, Row, read_rows, with_table, without_table
from stacktool.stack.updates import Update


@dataclass(frozen=True, slots=True)
class Step:
    placed: Placed
    title: str
    body: str
    """Its table is added once every change has a number."""
    draft: bool
    reviewers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """Like `reviewers`, only those that are still missing."""
    diverged: bool = False
    own_diff: str | None = None


@dataclass(frozen=True, slots=True)
class SubmitPlan:
    snapshot: SubmitSnapshot
    options: SubmitOptions
    steps: tuple[Step, ...]
    drafts: tuple[Commit, ...]
    parkings: tuple[Parking, ...]
    surroundings: Surroundings
    obsolete: tuple[Update, ...]
    """Deletions of the branches that pull requests leave for their final bases."""

    @property
    def new_count(self) -> int:
        return sum(step.placed.entry.pull is None for step in self.steps)

    def bodies(self, numbers: Sequence[int]) -> list[str]:
        """Each step's body with its table, given each step's pull request."""
        own = [
            Row(number, title=step.title, own_diff=step.own_diff)
            for number, step in zip(numbers, self.steps, strict=True)
        ]
        rows = [*self.surroundings.landed, *own, *self.surroundings.above]
        preferences = self.snapshot.preferences
        if len(rows) == 1 and preferences.layout == "chain":
            body = self.steps[0].body
            return [without_table(body) if BEGIN in body and read_rows(body) else body]
        return [
            with_table(step.body, rows, number, preferences.table)
            for number, step in zip(numbers, self.steps, strict=True)
        ]

    def likely_numbers(self) -> list[int]:
        """As `bodies` wants them, with stand-ins for the pull requests not yet opened."""
        pulls = (step.placed.entry.pull for step in self.steps)
        return [pull.number if pull else 999_999_000 + at for at, pull in enumerate(pulls)]


def plan_submit(snapshot: SubmitSnapshot, options: SubmitOptions) -> SubmitPlan:
    for entry in snapshot.entries:
        check_entry(entry, snapshot, options)
    drafts = Drafts(snapshot.graph)
    floor = snapshot.entries[0].commit.parents[0]
    ground = Ground(
        drafts,
        snapshot.branches,
        snapshot.trunk,
        snapshot.trunk_tip,
        floor,
        cumulative=bool(snapshot.fork),
        afresh=options.force and _lacks_signatures(snapshot),
    )
    placed = place(snapshot, options, ground)
    updates = [update for change in placed for update in change.updates]
    parkings = tuple(
        park(pull, snapshot.branches, snapshot.preferences.branch_prefix)
        for pull in endangered(drafts.graph, snapshot.pulls.values(), snapshot.branches, updates)
    )
    steps = [_step(change, snapshot, options) for change in placed]
    plan = SubmitPlan(
        snapshot,
        options,
        steps=tuple(_from_fork(steps, snapshot, options) if snapshot.fork else steps),
        drafts=tuple(drafts.commits),
        parkings=parkings,
        surroundings=surroundings(snapshot, frozenset(p.pull.number for p in parkings)),
        obsolete=tuple(_obsolete(placed, parkings, snapshot)),
    )
    for step, body in zip(plan.steps, plan.bodies(plan.likely_numbers()), strict=True):
        if step.placed.is_ours:
            check_lengths(step.placed.entry, step.title, body, snapshot.preferences.most_title)
    return plan


def _lacks_signatures(snapshot: SubmitSnapshot) -> bool:
    """Where trunk requires them, one unsigned revision blocks a pull request for good."""
    own = (entry for entry in snapshot.entries if not snapshot.is_borrowed(entry))
    is_unsigned = any(not r.commit.signed for entry in own for r in entry.revisions)
    return snapshot.preferences.signs and is_unsigned


def _step(placed: Placed, snapshot: SubmitSnapshot, options: SubmitOptions) -> Step:
    entry, preferences = placed.entry, snapshot.preferences
    pull, local = entry.pull, commit_text(entry.commit)
    if pull and not placed.is_ours:
        return Step(placed, pull.title, pull.body, pull.draft)
    reviewers, labels = options.reviewers, options.labels
    # Without its trailer, a pull request may be one that an interrupted run had only just opened.
    if not entry.link.number:
        reviewers, labels = reviewers or preferences.reviewers, labels or preferences.labels
    if not pull:
        draft = preferences.draft if options.draft is None else options.draft
        body = new_body(local.description, snapshot.template)
        return Step(placed, local.title, body, draft, _less(reviewers, [snapshot.viewer]), labels)
    text = merge_text(
        entry.last_text, local, pull, snapshot.template, overwrite=options.update_fields
    )
    asked = [pull.author, *pull.requested_reviewers, *(review.author for review in pull.reviews)]
    return Step(
        placed,
        text.title,
        text.body,
        draft=pull.draft and options.draft is not False,
        reviewers=_less(reviewers, asked),
        labels=_less(labels, pull.labels),
        diverged=text.diverged,
    )


def _from_fork(
    steps: Sequence[Step], snapshot: SubmitSnapshot, options: SubmitOptions
) -> Iterator[Step]:
    """Each contains those below it, so it links to its own diff and is a draft until its turn."""
    wants_draft = snapshot.preferences.draft if options.draft is None else options.draft
    for below, step in zip([None, *steps], steps, strict=False):
        pull = step.placed.entry.pull
        if step.placed.is_ours and bool(below) != (bool(pull) and _was_upper(step.placed.entry)):
            step = replace(step, draft=bool(below) or wants_draft)
        elif below and pull:
            step = replace(step, draft=pull.draft)
        if below and below.placed.action != "borrowed":
            compared = f"{below.placed.branch}...{step.placed.branch}"
            step = replace(step, own_diff=f"{snapshot.fork}/compare/{quote(compared)}")
        yield step


def _was_upper(entry: Entry) -> bool:
    """The table is written together with the draft state, and so says what that was meant for."""
    rows = (
        [row.number for row in read_rows(entry.pull.body) if not row.landed] if entry.pull else []
    )
    return rows[0] != entry.pull.number if entry.pull and rows else entry.below is not None


def _less(names: Sequence[str], present: Sequence[str]) -> tuple[str, ...]:
    folded = {name.casefold() for name in present}
    return tuple(name for name in names if name.casefold() not in folded)


def _obsolete(
    placed: Sequence[Placed], parkings: Sequence[Parking], snapshot: SubmitSnapshot
) -> Iterator[Update]:
    tips = {**snapshot.branches, **{p.copy.branch: p.copy.new for p in parkings}}
    for change in placed:
        slot, pull = change.slot, change.entry.pull
        if not slot or not change.is_submitted:
            continue
        others = (p for p in snapshot.pulls.values() if p.is_open and p is not pull)
        in_use = {change.target, *(other.base for other in others)}
        for branch in (slot.parked, slot.base):
            is_spare = is_parking(branch) or snapshot.preferences.layout == "chain"
            if is_spare and branch in tips and branch not in in_use:
                yield Update(branch, tips[branch], None)
