"""What reviewers have left open on the pull requests that were folded into others."""

from collections.abc import Collection, Iterable

from stacktool.forge.protocol import Query
from stacktool.policy.facts import FoldedReview
from stacktool.policy.reviews import opinions
from stacktool.stack.folds import Fold, folds_in
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import PullRequest
from stacktool.workspace.context import Context


def open_reviews(context: Context, numbers: Iterable[int]) -> list[FoldedReview]:
    """Those of these pull requests that have a request for changes, or an open conversation."""
    if not (wanted := frozenset(numbers)):
        return []
    query = Query(pulls=wanted, verdicts=True, authors=False, discussion="who")
    found = map(_review_of, context.forge.read(query).pulls.values())
    return [review for review in found if review.objectors or review.unresolved_threads]


def folded_reviews(
    context: Context, change: Submitted, same_patch: Collection[str]
) -> tuple[FoldedReview, ...]:
    """What still holds `change` back. `same_patch` are those who approved its present patch."""
    folds = {fold.number: fold for fold in folds_in(change.pull.body)}
    return tuple(
        FoldedReview(
            review.number,
            review.files_url,
            tuple(login for login in review.objectors if login not in satisfied),
            review.unresolved_threads,
        )
        for review in open_reviews(context, folds)
        for satisfied in [{*same_patch, *_approved_since(change, folds[review.number])}]
    )


def _review_of(pull: PullRequest) -> FoldedReview:
    objectors = tuple(review.author for review in opinions(pull, "changes-requested"))
    unresolved = sum(not thread.resolved for thread in pull.discussion.threads)
    return FoldedReview(pull.number, pull.files_url, objectors, unresolved)


def _approved_since(change: Submitted, fold: Fold) -> list[str]:
    """An approval from before the fold says nothing about the code that was folded in."""
    revisions = [revision.sha for revision in change.revisions]
    later = revisions[revisions.index(fold.before) + 1 :] if fold.before in revisions else revisions
    return [review.author for review in opinions(change.pull, "approved") if review.commit in later]
