"""The plan of a submit: what to push, what to park, and what each pull request should say.

`plan_submit` makes it from the `SubmitInputs`, and does no I/O.
"""

from collections.abc import Iterator, Sequence

from stacktool.policy.globs import labels_matching
from stacktool.policy.reviews import opinions
from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import (
    MergedText,
    Text,
    commit_text,
    merge_text,
    new_body,
    pull_text,
)
from stacktool.stack.drafts import Drafts, SignOffs
from stacktool.stack.folds import Fold, folds_in, with_folds
from stacktool.stack.graph import Graph
from stacktool.stack.layouts import Bases
from stacktool.stack.model import Change
from stacktool.stack.other_tools import without_lists
from stacktool.stack.parking import Parking, endangered, park
from stacktool.stack.pulls import PullRequest
from stacktool.stack.scope import Update
from stacktool.stack.table import (
    BEGIN,
    Row,
    arranged,
    read_rows,
    waits_for_another,
    with_table,
    without_table,
)
from stacktool.submit.inputs import SubmitInputs
from stacktool.submit.placing import Placed, Surroundings, place, surroundings, with_own_diffs
from stacktool.submit.refusals import (
    check_change,
    check_lengths,
    check_may_be_pushed,
    check_may_dequeue,
)
from stacktool.values import Value, replace


class PullPlan(Value, frozen=True):
    """What one change's pull request should look like after the submit."""

    placed: Placed
    title: str
    body: str
    """The description without its stack table, which is added once every change has a number."""
    draft: bool
    reviewers: tuple[str, ...] = ()
    """The reviewers who are yet to be asked."""
    former_reviewers: tuple[str, ...] = ()
    """For a half of a split, the original's reviewers. Some may no longer be open to a request."""
    labels: tuple[str, ...] = ()
    """The labels that are yet to be added."""
    diverged: bool = False
    """Whether text that was edited on the web is kept, although the commit's message differs."""


def plan_pulls(placed: Sequence[Placed], inputs: SubmitInputs) -> tuple[PullPlan, ...]:
    """Plan the title, description, draft state, reviewers and labels of each placed change."""
    steps = [_with_former_reviewers(_plan_pull(change, inputs), inputs) for change in placed]
    return tuple(_drafts_in_turn(steps, inputs) if inputs.fork else steps)


def _plan_pull(placed: Placed, inputs: SubmitInputs) -> PullPlan:
    """Plan one pull request's text and requests. One that is not ours stays as it is."""
    change = placed.change
    pull, local = change.pull, commit_text(change.commit)
    if pull and not placed.is_ours:
        return PullPlan(placed, pull.title, pull.body, pull.draft)
    reviewers, labels = _wanted_requests(change, inputs)
    if not pull:
        draft = _starts_as_draft(inputs)
        body = with_folds(new_body(local.description, inputs.view.template), _folds(change, inputs))
        reviewers = _missing_from(reviewers, [inputs.view.viewer])
        return PullPlan(placed, local.title, body, draft, reviewers, labels=labels)
    text = _merged_text(
        change,
        pull,
        inputs,
        inputs.last_texts.get(change.commit.sha),
        overwrite=inputs.options.update_fields,
    )
    asked = [pull.author, *pull.requested_reviewers, *(review.author for review in pull.reviews)]
    return PullPlan(
        placed,
        text.title,
        text.body,
        draft=pull.draft and inputs.options.draft is not False,
        reviewers=_missing_from(reviewers, asked),
        labels=_missing_from(labels, pull.labels),
        diverged=text.diverged,
    )


def _with_former_reviewers(step: PullPlan, inputs: SubmitInputs) -> PullPlan:
    """Have each half of a split ask those who have reviewed the original, or were asked to."""
    pull, link = step.placed.change.pull, step.placed.change.link
    original = inputs.split.get(link.number or link.split_from or 0)
    if not (original and step.placed.is_submitted and inputs.preferences.can_request):
        return step
    looked = (who for who, look in original.discussion.last_looks().items() if not look.by_bot)
    names = [*dict.fromkeys([*original.requested_reviewers, *looked])]
    spared = [inputs.view.viewer, original.author, *step.reviewers]
    spared += pull.requested_reviewers if pull else ()
    return replace(step, former_reviewers=_missing_from(names, spared))


def with_web_edit(step: PullPlan, now: PullRequest, inputs: SubmitInputs) -> PullPlan:
    """Plan a step's text again, for a pull request that was edited on the web since it was read."""
    change = step.placed.change
    if not change.pull:
        return replace(step, title=now.title, body=now.body)
    # `--update-fields` overwrites only the text that was there when the user gave it.
    last = (
        pull_text(change.pull, inputs.view.template)
        if inputs.options.update_fields
        else inputs.last_texts.get(change.commit.sha)
    )
    text = _merged_text(change, now, inputs, last, overwrite=False)
    return replace(step, title=text.title, body=text.body, diverged=text.diverged)


def _merged_text(
    change: Change, pull: PullRequest, inputs: SubmitInputs, last: Text | None, *, overwrite: bool
) -> MergedText:
    """Merge the commit's message with the pull request's text, given the `last` message submitted.

    Another tool's list of the stack is taken out, and a line is added for each folded pull request.
    """
    text = merge_text(
        last,
        commit_text(change.commit),
        pull,
        inputs.view.template,
        overwrite=overwrite,
        comment=inputs.preferences.comment,
    )
    body = without_lists(text.body) if branches_of(pull).replaces_other_tables else text.body
    return replace(text, body=with_folds(body, [*folds_in(pull.body), *_folds(change, inputs)]))


def _folds(change: Change, inputs: SubmitInputs) -> list[Fold]:
    """Return the pull requests that pass an open review on to `change`, by a fold or a split."""
    inherited = inputs.neighbours.inherited
    folds = [Fold(n, change.head or "") for n, heir in inherited.items() if heir == change]
    for pull in _folded_into(change, inputs):
        folds += (fold for fold in folds_in(pull.body) if fold.objector)
    if original := _split_from(change, inputs):
        objections = opinions(original, "changes-requested")
        folds += (Fold(original.number, objector=review.author) for review in objections)
        folds += folds_in(original.body)
    return folds


def _folded_into(change: Change, inputs: SubmitInputs) -> list[PullRequest]:
    """Return the pull requests that this submit closes because they were folded into `change`."""
    return [inputs.view.pulls[n] for n, heir in inputs.neighbours.closing.items() if heir == change]


def _split_from(change: Change, inputs: SubmitInputs) -> PullRequest | None:
    """Return the pull request that `change` was split off since the last submit, if any."""
    return None if change.link.number else inputs.split.get(change.link.split_from or 0)


def _inherited_labels(change: Change, inputs: SubmitInputs) -> Iterator[str]:
    """Yield the blocking labels of the pull requests that `change` was split off or folded from."""
    for pull in filter(None, [_split_from(change, inputs), *_folded_into(change, inputs)]):
        yield from labels_matching(inputs.preferences.blocking_labels, pull.labels)


def _wanted_requests(
    change: Change, inputs: SubmitInputs
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the reviewers and the labels that a change's pull request should have.

    The user's standing settings apply only to a new pull request.
    """
    options, preferences = inputs.options, inputs.preferences
    if not preferences.can_request:
        return (), ()
    reviewers, labels = options.reviewers, options.labels
    # Without its trailer, a pull request may be one that an interrupted run had only just opened.
    if not change.link.number:
        reviewers, labels = reviewers or preferences.reviewers, labels or preferences.labels
    return reviewers, tuple(dict.fromkeys([*labels, *_inherited_labels(change, inputs)]))


def _starts_as_draft(inputs: SubmitInputs) -> bool:
    """Return whether a new pull request is opened as a draft, by the flag or the setting."""
    asked = inputs.options.draft
    return inputs.preferences.draft if asked is None else asked


def _drafts_in_turn(steps: Sequence[PullPlan], inputs: SubmitInputs) -> Iterator[PullPlan]:
    """Yield the steps of a fork's stack, with all but the bottom pull request turned into drafts.

    From a fork each pull request also contains those below it, and so must not be merged first.
    """
    for position, step in enumerate(steps):
        change, is_upper = step.placed.change, position > 0
        was_upper = _is_listed_as_upper(change) or (not is_upper and _lost_a_row(change, inputs))
        if step.placed.is_ours and is_upper != was_upper:
            draft = is_upper or _starts_as_draft(inputs)
            yield replace(step, draft=draft)
        elif is_upper and change.pull:
            yield replace(step, draft=change.pull.draft)
        else:
            yield step


def _is_listed_as_upper(change: Change) -> bool:
    """Return whether the pull request's table shows it waiting for an unlanded change below.

    The table is written together with the draft state, and so tells why that was set.
    """
    return bool(change.pull and waits_for_another(change.pull.body, change.pull.number))


def _lost_a_row(change: Change, inputs: SubmitInputs) -> bool:
    """Return whether the change stands on one that its table lacks, as after `abandon`."""
    rows = read_rows(change.pull.body) if change.pull else []
    listed = (inputs.view.pulls[row.number].head for row in rows if row.number in inputs.view.pulls)
    return change.below_branch is not None and change.below_branch not in listed


def _missing_from(names: Sequence[str], present: Sequence[str]) -> tuple[str, ...]:
    """Return those of `names` that are not among `present`, ignoring case."""
    folded = {name.casefold() for name in present}
    return tuple(name for name in names if name.casefold() not in folded)


class SubmitPlan(Value, frozen=True):
    """All that one submit will write."""

    inputs: SubmitInputs
    steps: tuple[PullPlan, ...]
    """One for each local change, bottom first."""
    drafts: tuple[Commit, ...]
    """The commits to write before the push, under stand-in ids."""
    parkings: tuple[Parking, ...]
    """The pull requests to retarget before the push, which would otherwise merge them."""
    surroundings: Surroundings
    obsolete: tuple[Update, ...]
    """The deletions of branches that no pull request needs once it has its final base."""
    keeping_history: tuple[PullRequest, ...]
    """The other open pull requests whose branches still have history that this submit replaces."""

    @property
    def new_count(self) -> int:
        """How many pull requests the submit opens."""
        return sum(step.placed.change.pull is None for step in self.steps)

    @property
    def pulls(self) -> list[PullRequest]:
        """The pull requests that exist already and that the submit may write to."""
        own = (step.placed.change.pull for step in self.steps if step.placed.is_ours)
        others = map(self.inputs.view.pulls.__getitem__, self.inputs.neighbours.closing)
        sides = (pull for pull, _ in self.sides(self.likely_numbers()))
        return [*filter(None, own), *(parking.pull for parking in self.parkings), *others, *sides]

    @property
    def branches(self) -> list[str]:
        """The names of the branches that the submit may push to or delete."""
        slots = (step.placed.slot for step in self.steps if step.placed.is_submitted)
        return [branch for slot in slots if slot for branch in slot.branches]

    @property
    def leaving_queue(self) -> dict[int, PullRequest]:
        """The queued pull requests that the submit changes, parks or closes, by number.

        GitHub locks the head of a pull request in its merge queue, so these are dequeued first.
        """
        changed = (
            placed.change.pull
            for step in self.steps
            if (placed := step.placed).is_submitted
            and placed.change.pull
            and (
                placed.head != placed.change.head
                or placed.target != placed.change.pull.base
                or step.draft
            )
        )
        closed = map(self.inputs.view.pulls.__getitem__, self.inputs.neighbours.closing)
        pulls = (*changed, *(parking.pull for parking in self.parkings), *closed)
        return {pull.number: pull for pull in pulls if pull.queued}

    def bodies(self, numbers: Sequence[int]) -> list[str]:
        """Return each step's description with its stack table, given each step's number."""
        rows = self._rows(numbers)
        preferences = self.inputs.preferences
        if len(rows) == 1 and preferences.layout == "chain":
            body = self.steps[0].body
            return [without_table(body) if BEGIN in body and read_rows(body) else body]
        return [
            with_table(step.body, rows, number, preferences.table)
            for number, step in zip(numbers, self.steps, strict=True)
        ]

    def sides(self, numbers: Sequence[int]) -> list[tuple[PullRequest, str]]:
        """Return the user's pull requests on the stack's other sides, with their new bodies."""
        rows, view = self._rows(numbers), self.inputs.view
        others = (view.pulls[row.number] for row in self.surroundings.kept)
        return [
            (pull, with_table(pull.body, rows, pull.number, self.inputs.preferences.table))
            for pull in others
            if branches_of(pull).is_submitted_by(view.viewer)
            and any(r.on for r in (*rows, *read_rows(pull.body)))
        ]

    def likely_numbers(self) -> list[int]:
        """Return each step's pull request number, with a stand-in for any not opened yet."""
        pulls = (step.placed.change.pull for step in self.steps)
        return [pull.number if pull else 999_999_000 + at for at, pull in enumerate(pulls)]

    def _rows(self, numbers: Sequence[int]) -> list[Row]:
        """Return the stack table's rows, bottom first, given each step's pull request number."""
        inputs, landed, kept = self.inputs, self.surroundings.landed, self.surroundings.kept
        pairs = list(zip(numbers, self.steps, strict=True))
        rows = [*landed, *(Row(number, title=step.title) for number, step in pairs)]
        rows = arranged(rows, kept)
        if not inputs.fork:
            return rows
        branches = {n: step.placed.branch for n, step in pairs if step.placed.action != "borrowed"}
        branches |= {row.number: inputs.view.pulls[row.number].head for row in kept}
        return with_own_diffs(rows, branches, inputs.fork, inputs.view.project.notation)


def plan_submit(inputs: SubmitInputs) -> SubmitPlan:
    """Return the plan of a submit, or raise the first reason to refuse it."""
    for change in inputs.stack.local:
        check_change(change, inputs)
    drafts = Drafts(inputs.stack.graph, _reusable_tips(inputs))
    bases = Bases(
        drafts,
        inputs.stack.tips,
        inputs.view.trunk,
        inputs.stack.trunk_tip,
        inputs.stack.merge_base,
        cumulative=bool(inputs.fork),
        afresh=inputs.options.rewrite_history
        or (inputs.options.force and (_lacks_signatures(inputs) or _lacks_sign_offs(inputs))),
        purged=inputs.purged_history,
    )
    placed = place(inputs, bases)
    check_may_be_pushed(_reaching_the_remote(placed), inputs)
    updates = [update for one in placed for update in one.updates]
    parkings = tuple(
        park(pull, inputs.stack.tips, inputs.preferences.branch_prefix)
        for pull in endangered(drafts.graph, inputs.view.pulls.values(), inputs.stack.tips, updates)
    )
    plan = SubmitPlan(
        inputs,
        steps=plan_pulls(placed, inputs),
        drafts=tuple(drafts.commits),
        parkings=parkings,
        surroundings=surroundings(inputs, frozenset(p.pull.number for p in parkings)),
        obsolete=tuple(_obsolete_branches(placed, parkings, inputs, bases)),
        keeping_history=_keeping_history(placed, inputs, drafts.graph),
    )
    for step, body in zip(plan.steps, plan.bodies(plan.likely_numbers()), strict=True):
        if step.placed.is_ours:
            check_lengths(step.placed.change, step.title, body, inputs.preferences.max_title)
    for pull in plan.leaving_queue.values():
        check_may_dequeue(pull, inputs)
    return plan


def _reaching_the_remote(placed: Sequence[Placed]) -> list[Change]:
    """Return the changes up to the topmost submitted one, since its branches hold them all."""
    count = max((at for at, one in enumerate(placed, 1) if one.is_submitted), default=0)
    return [one.change for one in placed[:count]]


def _reusable_tips(inputs: SubmitInputs) -> list[Commit]:
    """Return the branch tips that `--rewrite-history` keeps if it would write the same again."""
    if not (inputs.options.rewrite_history and inputs.options.skip_unchanged):
        return []
    names = (name for e in inputs.stack.local if e.slot for name in (e.slot.head, e.slot.base))
    tips = (inputs.stack.graph[sha] for name in names if (sha := inputs.stack.tips.get(name)))
    return [tip for tip in tips if tip.signed or not inputs.preferences.signs]


def _keeping_history(
    placed: Sequence[Placed], inputs: SubmitInputs, graph: Graph
) -> tuple[PullRequest, ...]:
    """Return the other open pull requests that still hold revisions which are being replaced."""
    old = graph.off_trunk(c.change.head for c in placed if c.replaces_history and c.change.head)
    kept = {commit.sha for commit in graph.off_trunk(c.head for c in placed if c.is_submitted)}
    gone = {commit.sha for commit in old} - kept
    own = [one.change.pull for one in placed if one.is_submitted]
    return tuple(
        pull
        for number, pull in sorted(inputs.view.pulls.items())
        if pull.is_open and pull not in own and number not in inputs.neighbours.closing
        if any(graph.reaches(branches_of(pull).tip(inputs.stack.tips), sha) for sha in gone)
    )


def _lacks_signatures(inputs: SubmitInputs) -> bool:
    """Return whether git signs commits now, and one of the user's revisions is unsigned.

    Where trunk requires signatures, that blocks the pull request until its history is replaced.
    """
    own = (change for change in inputs.stack.local if not inputs.is_borrowed(change))
    is_unsigned = any(not r.commit.signed for change in own for r in change.revisions)
    return inputs.preferences.signs and is_unsigned


def _lacks_sign_offs(inputs: SubmitInputs) -> bool:
    """Return whether a commit is signed off and one of its earlier revisions is not.

    A sign-off check then fails until the pull request's history is replaced.
    """
    return any(
        len(revision.commit.parents) == 1 and not SignOffs.of(revision.commit).signers
        for change in inputs.stack.local
        if SignOffs.of(change.commit).signers and not inputs.is_borrowed(change)
        for revision in change.revisions
    )


def _obsolete_branches(
    placed: Sequence[Placed], parkings: Sequence[Parking], inputs: SubmitInputs, bases: Bases
) -> Iterator[Update]:
    """Yield the deletions of the slots' `parked` and `base` branches that are no longer needed."""
    tips = {**inputs.stack.tips, **{p.copy.branch: p.copy.new for p in parkings}}
    for one in placed:
        slot, pull = one.slot, one.change.pull
        if not slot or not one.is_submitted:
            continue
        others = (p for p in inputs.view.pulls.values() if p.is_open and p is not pull)
        in_use = {one.target, *(other.base for other in others)}
        spare = (slot.parked, slot.base) if inputs.preferences.layout == "chain" else (slot.parked,)
        for branch in slot.branches:
            tip = None if branch in {*in_use, slot.head, slot.orig} else tips.get(branch)
            if tip and (branch in spare or not bases.keeps(tip)):
                yield Update(branch, tip, None)
