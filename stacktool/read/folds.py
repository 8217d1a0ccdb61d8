"""Reads what reviewers have left open on the pull requests that were folded into others."""

from collections.abc import Collection, Iterable, Mapping

from stacktool.forge.protocol import Query
from stacktool.policy.facts import FoldedReview
from stacktool.policy.reviews import opinions
from stacktool.stack.folds import Fold, folds_in
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import PullRequest
from stacktool.values import replace
from stacktool.workspace.context import Context


def open_reviews(context: Context, numbers: Iterable[int]) -> list[FoldedReview]:
    """Return the review of each of these pull requests that has an objection or an open thread."""
    found = map(_review_of, _read(context, numbers).values())
    return [review for review in found if review.objectors or review.unresolved_threads]


def folded_reviews(
    context: Context, change: Submitted, same_patch: Collection[str]
) -> tuple[FoldedReview, ...]:
    """Return the unfinished reviews of the pull requests whose code went into `change`.

    An objection is dropped if its author is in `same_patch`, having approved the present patch, or
    has approved a revision since the fold or the split.
    """
    folds = folds_in(change.pull.body)
    pulls, found = _read(context, (fold.number for fold in folds)), []
    for fold in (fold for fold in folds if fold.number in pulls):
        pull, satisfied = pulls[fold.number], {*same_patch, *_approved_since(change, fold)}
        review = _review_before_split(pull, fold.objector) if fold.objector else _review_of(pull)
        objectors = tuple(login for login in review.objectors if login not in satisfied)
        found.append(replace(review, objectors=objectors))
    return tuple(found)


def _read(context: Context, numbers: Iterable[int]) -> Mapping[int, PullRequest]:
    """Read these pull requests with their reviews and threads."""
    query = Query(pulls=frozenset(numbers), verdicts=True, authors=False, discussion="who")
    return context.forge.read(query).pulls if query.pulls else {}


def _review_before_split(pull: PullRequest, objector: str) -> FoldedReview:
    """Return the objection that `pull` had when it was split, unless that has been dismissed."""
    reviews = (review for review in pull.discussion.reviews if review.author == objector)
    stands = any(review.state == "changes-requested" for review in reviews)
    return FoldedReview(pull.number, pull.files_url, (objector,) * stands, 0, is_split=True)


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
