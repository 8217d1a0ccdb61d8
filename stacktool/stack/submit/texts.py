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
from stacktool.stack.other_tools import without_lists
from stacktool.stack.pulls import PullRequest
from stacktool.stack.submit.placing import Placed
from stacktool.stack.submit.snapshot import Entry, Preferences, SubmitOptions, SubmitSnapshot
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


def plan_pulls(
    placed: Sequence[Placed], snapshot: SubmitSnapshot, options: SubmitOptions
) -> tuple[PullPlan, ...]:
    steps = [_step(change, snapshot, options) for change in placed]
    return tuple(_drafts_in_turn(steps, snapshot, options) if snapshot.fork else steps)


def _step(placed: Placed, snapshot: SubmitSnapshot, options: SubmitOptions) -> PullPlan:
    entry, preferences = placed.entry, snapshot.preferences
    pull, local = entry.pull, commit_text(entry.commit)
    if pull and not placed.is_ours:
        return PullPlan(placed, pull.title, pull.body, pull.draft)
    reviewers, labels = _requests(entry, preferences, options)
    if not pull:
        draft = _starts_as_draft(preferences, options)
        body = with_folds(
            new_body(local.description, snapshot.view.template), _folds(entry, snapshot)
        )
        return PullPlan(
            placed, local.title, body, draft, _less(reviewers, [snapshot.view.viewer]), labels
        )
    text = _merged(entry, pull, snapshot, entry.last_text, overwrite=options.update_fields)
    asked = [pull.author, *pull.requested_reviewers, *(review.author for review in pull.reviews)]
    return PullPlan(
        placed,
        text.title,
        text.body,
        draft=pull.draft and options.draft is not False,
        reviewers=_less(reviewers, asked),
        labels=_less(labels, pull.labels),
        diverged=text.diverged,
    )


def with_web_edit(
    step: PullPlan, now: PullRequest, snapshot: SubmitSnapshot, options: SubmitOptions
) -> PullPlan:
    """Plan the text again, for a pull request that was edited on the web after it was read."""
    entry = step.placed.entry
    if not entry.pull:
        return replace(step, title=now.title, body=now.body)
    # `--update-fields` overwrites only the text that was there when the user gave it.
    last = (
        pull_text(entry.pull, snapshot.view.template) if options.update_fields else entry.last_text
    )
    text = _merged(entry, now, snapshot, last, overwrite=False)
    return replace(step, title=text.title, body=text.body, diverged=text.diverged)


def _merged(
    entry: Entry, pull: PullRequest, snapshot: SubmitSnapshot, last: Text | None, *, overwrite: bool
) -> MergedText:
    text = merge_text(
        last,
        commit_text(entry.commit),
        pull,
        snapshot.view.template,
        overwrite=overwrite,
        comment=snapshot.preferences.comment,
    )
    body = without_lists(text.body) if branches_of(pull).replaces_other_tables else text.body
    return replace(text, body=with_folds(body, [*folds_in(pull.body), *_folds(entry, snapshot)]))


def _folds(entry: Entry, snapshot: SubmitSnapshot) -> list[Fold]:
    return [Fold(n, entry.head or "") for n, heir in snapshot.inherited.items() if heir == entry]


def _requests(
    entry: Entry, preferences: Preferences, options: SubmitOptions
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The reviewers and the labels that it should have."""
    if not preferences.can_request:
        return (), ()
    # Without its trailer, a pull request may be one that an interrupted run had only just opened.
    if entry.link.number:
        return options.reviewers, options.labels
    return options.reviewers or preferences.reviewers, options.labels or preferences.labels


def _starts_as_draft(preferences: Preferences, options: SubmitOptions) -> bool:
    return preferences.draft if options.draft is None else options.draft


def _drafts_in_turn(
    steps: Sequence[PullPlan], snapshot: SubmitSnapshot, options: SubmitOptions
) -> Iterator[PullPlan]:
    """From a fork each contains those below it, and so is a draft until it is the bottom."""
    for position, step in enumerate(steps):
        entry, is_upper = step.placed.entry, position > 0
        was_upper = _is_listed_as_upper(entry) or (not is_upper and _lost_a_row(entry, snapshot))
        if step.placed.is_ours and is_upper != was_upper:
            draft = is_upper or _starts_as_draft(snapshot.preferences, options)
            yield replace(step, draft=draft)
        elif is_upper and entry.pull:
            yield replace(step, draft=entry.pull.draft)
        else:
            yield step


def _is_listed_as_upper(entry: Entry) -> bool:
    """The table is written together with the draft state, and so says what that was meant for."""
    return bool(entry.pull and waits_for_another(entry.pull.body, entry.pull.number))


def _lost_a_row(entry: Entry, snapshot: SubmitSnapshot) -> bool:
    """Whether it stands on a change that its table lacks, as one that was abandoned."""
    rows = read_rows(entry.pull.body) if entry.pull else []
    listed = (
        snapshot.view.pulls[row.number].head for row in rows if row.number in snapshot.view.pulls
    )
    return entry.below is not None and entry.below not in listed


def _less(names: Sequence[str], present: Sequence[str]) -> tuple[str, ...]:
    folded = {name.casefold() for name in present}
    return tuple(name for name in names if name.casefold() not in folded)
