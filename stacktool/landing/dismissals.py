"""Asks reviewers again whose approvals a landing has cost, so that nobody waits for them unasked.

Trunk's rules can dismiss an approval when its pull request is rebased or retargeted, and the forge
tells the reviewer nothing of that.
"""

from collections.abc import Iterator

from stacktool.errors import UsageError
from stacktool.forge.protocol import Query
from stacktool.policy.reviews import opinions
from stacktool.stack.branches import branches_of
from stacktool.stack.model import Stack
from stacktool.stack.pulls import PullRequest, View
from stacktool.values import Value
from stacktool.workspace.context import Context
from stacktool.workspace.waiting import poll


class Approval(Value, frozen=True, order=True):
    """One person's approval of one pull request."""

    number: int
    reviewer: str


def approvals_in(stack: Stack) -> frozenset[Approval]:
    """Return the approvals that stand in a stack which was read with `verdicts`."""
    pulls = (change.pull for change in stack.known.values() if change.is_pending)
    return frozenset(one for pull in pulls for one in _standing(pull, stack.view))


def _standing(pull: PullRequest, view: View) -> Iterator[Approval]:
    """Yield the pull request's approvals, but only of the last push where trunk asks for that."""
    wants_last = view.rules.last_push_approval and pull.base == view.trunk
    for review in opinions(pull, "approved"):
        if review.commit == pull.head_sha or not wants_last:
            yield Approval(pull.number, review.author)


def ask_again(context: Context, stack: Stack, given: frozenset[Approval]) -> tuple[Approval, ...]:
    """Request a review for each of the `given` approvals that this command's writes have ended.

    Return those whose reviewers were asked. Where no rule ends approvals, this costs no request.
    """
    pending = {number for number, change in stack.known.items() if change.is_pending}
    numbers = {one.number for one in given} & context.scope.written & pending
    if not (numbers and stack.view.rules.ends_approvals):
        return ()
    query = Query(trunk=stack.trunk, pulls=frozenset(numbers), verdicts=True)
    # An approval is dismissed only once the forge has taken note of the push.
    view = poll(context, query, _shows_pushes, "Waiting for the pull requests to show the push")
    asked = []
    for approval in sorted(one for one in given if one.number in numbers & view.pulls.keys()):
        pull, login = view.pulls[approval.number], approval.reviewer
        objectors = (review.author for review in opinions(pull, "changes-requested"))
        is_spared = login in (view.viewer, *pull.requested_reviewers, *objectors)
        if is_spared or not pull.is_open or approval in _standing(pull, view):
            continue
        try:
            context.forge.request_reviews(pull, [login])
            asked.append(approval)
        except UsageError as error:
            context.progress.notice(f"{login} was not asked about #{pull.number}: {error.message}.")
    return tuple(asked)


def _shows_pushes(view: View) -> bool:
    """Tell whether each pull request in `view` shows the tip of its head branch."""
    return all(p.head_sha == branches_of(p).tip(view.branches) for p in view.pulls.values())
