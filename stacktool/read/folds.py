"""Reads what reviewers have left open on the pull requests that were folded into others."""

from collections.abc import Collection, Iterable

from stacktool.forge.protocol import Query
from stacktool.policy.facts import FoldedReview
from stacktool.policy.reviews import opinions
from stacktool.stack.folds import Fold, folds_in
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import PullRequest
from stacktool.workspace.context import Context


def open_reviews(context: Context, numbers: Iterable[int]) -> list[FoldedReview]:
    """Return the review of each of these pull requests that has an objection or an open thread."""
    if not (wanted := frozenset(numbers)):
        return []
    query = Query(pulls=wanted, verdicts=True, authors=False, discussion="who")
    found = map(_review_of, context.forge.read(query).pulls.values())
    return [review for review in found if review.objectors or review.unresolved_threads]


def folded_reviews(
    context: Context, change: Submitted, same_patch: Collection[str]
) -> tuple[FoldedReview, ...]:
    """Return the unfinished reviews of the pull requests whose code went into `change`.

    An objection is dropped if its author is in `same_patch`, having approved the present patch, or
    has approved a revision since the fold.
    """
    folds = {fold.number: fold for fold in folds_in(change.pull.body)}
    return tuple(
        FoldedReview(
            review.number,
            review.files_url,
            tuple(login for login in review.objectors if login not in satisfied),
            0 if fold.is_split else review.unresolved_threads,
            fold.is_split,
        )
        for review in open_reviews(context, folds)
        for fold in [folds[review.number]]
        for satisfied in [{*same_patch, *_approved_since(change, fold)}]
    )


def _review_of(pull: PullRequest) -> FoldedReview:
    """Return who has requested changes on `pull`, and how many of its threads are unresolved."""
    objectors = tuple(review.author for review in opinions(pull, "changes-requested"))
    unresolved = sum(not thread.resolved for thread in pull.discussion.threads)
    return FoldedReview(pull.number, pull.files_url, objectors, unresolved)


def _approved_since(change: Submitted, fold: Fold) -> list[str]:
    """Return the logins that have approved a revision of `change` from after the fold."""
    revisions = [revision.sha for revision in change.revisions]
    later = revisions[revisions.index(fold.before) + 1 :] if fold.before in revisions else revisions
    return [review.author for review in opinions(change.pull, "approved") if review.commit in later]
