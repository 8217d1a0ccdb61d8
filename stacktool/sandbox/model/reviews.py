"""Reviews: asking for them, giving them and losing them."""

from collections.abc import Sequence

from stacktool.sandbox.model.owners import code_owners
from stacktool.sandbox.model.records import Pull, Review
from stacktool.sandbox.model.refusals import Invalid, Refusal

STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


def add_review(pull: Pull, who: str, state: str, body: str = "", sha: str | None = None) -> Review:
    review = Review(pull=pull, author=who, state="PENDING", sha=sha or pull.head_sha, body=body)
    return publish(review, state)


def publish(review: Review, state: str) -> Review:
    """Submit a review with this state, and clear its author's review request."""
    pull, repo, who = review.pull, review.pull.repo, review.author
    if state not in STATES.values():
        raise Invalid(f"A review is one of {', '.join(STATES.values())}.")
    if who == pull.author and state != "COMMENTED":
        verb = "approve" if state == "APPROVED" else "request changes on"
        raise Invalid(f"Can not {verb} your own pull request", resource="PullRequestReview")
    review.state = state
    pull.reviews.append(review if review.id else repo.site.register(review))
    pull.requested_reviewers = [r for r in pull.requested_reviewers if not repo.includes(r, who)]
    pull.touch()
    repo.announce("pull_request_review", "submitted", who, review)
    return review


def dismiss(review: Review, who: str, message: str) -> None:
    pull = review.pull
    pull.record("review_dismissed", who, review=review, state=review.state, message=message)
    review.state = "DISMISSED"
    pull.repo.announce("pull_request_review", "dismissed", who, review)


def dismiss_stale(pull: Pull, who: str, message: str, *, base_changed: bool) -> None:
    """Dismiss a pull request's approvals, if its rules say so after a push or a new base."""
    applying = pull.repo.rules_for(pull.governing_branch)
    if any(r.dismiss_stale or (base_changed and r.last_push_approval) for r in applying):
        for review in pull.reviews:
            if review.state == "APPROVED":
                dismiss(review, who, message)


def request(pull: Pull, who: str, names: Sequence[str]) -> None:
    for name in [_reviewer(pull, name) for name in names]:
        _add_request(pull, who, name)


def withdraw(pull: Pull, who: str, names: Sequence[str]) -> None:
    for name in [r for r in pull.requested_reviewers if r.lower() in map(str.lower, names)]:
        pull.requested_reviewers.remove(name)
        pull.record("review_request_removed", who, reviewer=name)


def request_code_owners(pull: Pull, who: str) -> None:
    """Request a review from each code owner who has not been asked before."""
    if pull.draft:
        return
    asked = {event.details.get("reviewer") for event in pull.events} | {pull.author}
    asked |= {review.author for review in pull.reviews}
    for owners in code_owners(pull):
        for owner in owners:
            if owner not in asked:
                _add_request(pull, who, owner)


def _reviewer(pull: Pull, name: str) -> str:
    """Return the login or team that `name` means, or refuse if it cannot be asked to review."""
    repo = pull.repo
    if team := repo.site.teams.get(name.lower()):
        return team.full_name
    user = repo.site.users.get(name.lower())
    if user and user.login == pull.author:
        raise Refusal(422, "Review cannot be requested from pull request author.")
    if user and repo.association(name) != "NONE":
        return user.login
    raise Refusal(
        422,
        "Reviews may only be requested from collaborators. One or more of the users or teams "
        f"you specified is not a collaborator of the {repo.full_name} repository.",
    )


def _add_request(pull: Pull, who: str, name: str) -> None:
    if name not in pull.requested_reviewers:
        pull.requested_reviewers.append(name)
        pull.record("review_requested", who, reviewer=name)
