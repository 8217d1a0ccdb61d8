"""What each pull request of a submit should say, and whom it should ask."""

from collections.abc import Iterator, Sequence

from stacktool.stack.branches import branches_of
from stacktool.stack.descriptions import (
    MergedText,
    Text,
    commit_text,
    merge_text,
    new_body,
    pull_text,
)
from stacktool.stack.folds import Fold, folds_in, with_folds
from stacktool.stack.model import Change
from stacktool.stack.other_tools import without_lists
from stacktool.stack.pulls import PullRequest
from stacktool.stack.submit.placing import Placed
from stacktool.stack.submit.snapshot import SubmitInputs
from stacktool.stack.table import read_rows, waits_for_another
from stacktool.values import Value, replace


class PullPlan(Value, frozen=True):
    placed: Placed
    title: str
    body: str
    """Its table is added once every change has a number."""
    draft: bool
    reviewers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """Like `reviewers`, only those that are still missing."""
    diverged: bool = False


def plan_pulls(placed: Sequence[Placed], inputs: SubmitInputs) -> tuple[PullPlan, ...]:
    steps = [_step(change, inputs) for change in placed]
    return tuple(_drafts_in_turn(steps, inputs) if inputs.fork else steps)


def _step(placed: Placed, inputs: SubmitInputs) -> PullPlan:
    change = placed.change
    pull, local = change.pull, commit_text(change.commit)
    if pull and not placed.is_ours:
        return PullPlan(placed, pull.title, pull.body, pull.draft)
    reviewers, labels = _requests(change, inputs)
    if not pull:
        draft = _starts_as_draft(inputs)
        body = with_folds(new_body(local.description, inputs.view.template), _folds(change, inputs))
        return PullPlan(
            placed, local.title, body, draft, _less(reviewers, [inputs.view.viewer]), labels
        )
    text = _merged(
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
        reviewers=_less(reviewers, asked),
        labels=_less(labels, pull.labels),
        diverged=text.diverged,
    )


def with_web_edit(step: PullPlan, now: PullRequest, inputs: SubmitInputs) -> PullPlan:
    """Plan the text again, for a pull request that was edited on the web after it was read."""
    change = step.placed.change
    if not change.pull:
        return replace(step, title=now.title, body=now.body)
    # `--update-fields` overwrites only the text that was there when the user gave it.
    last = (
        pull_text(change.pull, inputs.view.template)
        if inputs.options.update_fields
        else inputs.last_texts.get(change.commit.sha)
    )
    text = _merged(change, now, inputs, last, overwrite=False)
    return replace(step, title=text.title, body=text.body, diverged=text.diverged)


def _merged(
    change: Change, pull: PullRequest, inputs: SubmitInputs, last: Text | None, *, overwrite: bool
) -> MergedText:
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
    return [
        Fold(n, change.head or "")
        for n, heir in inputs.neighbours.inherited.items()
        if heir == change
    ]


def _requests(change: Change, inputs: SubmitInputs) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The reviewers and the labels that it should have."""
    options, preferences = inputs.options, inputs.preferences
    if not preferences.can_request:
        return (), ()
    # Without its trailer, a pull request may be one that an interrupted run had only just opened.
    if change.link.number:
        return options.reviewers, options.labels
    return options.reviewers or preferences.reviewers, options.labels or preferences.labels


def _starts_as_draft(inputs: SubmitInputs) -> bool:
    asked = inputs.options.draft
    return inputs.preferences.draft if asked is None else asked


def _drafts_in_turn(steps: Sequence[PullPlan], inputs: SubmitInputs) -> Iterator[PullPlan]:
    """From a fork each contains those below it, and so is a draft until it is the bottom."""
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
    """The table is written together with the draft state, and so says what that was meant for."""
    return bool(change.pull and waits_for_another(change.pull.body, change.pull.number))


def _lost_a_row(change: Change, inputs: SubmitInputs) -> bool:
    """Whether it stands on a change that its table lacks, as one that was abandoned."""
    rows = read_rows(change.pull.body) if change.pull else []
    listed = (inputs.view.pulls[row.number].head for row in rows if row.number in inputs.view.pulls)
    return change.below_branch is not None and change.below_branch not in listed


def _less(names: Sequence[str], present: Sequence[str]) -> tuple[str, ...]:
    folded = {name.casefold() for name in present}
    return tuple(name for name in names if name.casefold() not in folded)
