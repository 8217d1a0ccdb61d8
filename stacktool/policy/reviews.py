"""Whose opinion counts. Only a review's state matters, never its words."""

from collections.abc import Iterator

from stacktool.policy.config import LandPolicy
from stacktool.policy.facts import Candidate, GateFacts, GateOptions
from stacktool.policy.verdicts import Reason, counted, listing
from stacktool.stack.pulls import PullRequest, Review
from stacktool.values import Value


class Approvals(Value, frozen=True):
    counting: tuple[str, ...]
    outdated: tuple[str, ...]
    """Those who approved another patch than the head's, whether that still counts or not."""
    of_head: bool
    """Whether anyone approved the newest revision itself."""

    @property
    def notes(self) -> tuple[str, ...]:
        return (f"changed since approval by {listing(self.outdated)}",) if self.outdated else ()


def opinions(pull: PullRequest, state: str) -> list[Review]:
    return [
        review
        for review in pull.reviews
        if review.state == state
        and review.by_writer
        and review.author.casefold() != pull.author.casefold()
    ]


def needs_same_patch(pull: PullRequest, policy: LandPolicy) -> bool:
    return policy.approvals_cover == "same-patch" or not pull.author_can_write


def approvals(candidate: Candidate, policy: LandPolicy) -> Approvals:
    pull = candidate.change.pull
    approved = {r.author: r.author in candidate.same_patch for r in opinions(pull, "approved")}
    exact = needs_same_patch(pull, policy)
    return Approvals(
        counting=tuple(login for login, same in approved.items() if same or not exact),
        outdated=tuple(login for login, same in approved.items() if not same),
        of_head=any(r.commit == candidate.change.head for r in opinions(pull, "approved")),
    )


def review_reasons(
    pull: PullRequest, found: Approvals, facts: GateFacts, options: GateOptions
) -> Iterator[Reason]:
    rules = facts.rules
    for review in opinions(pull, "changes-requested"):
        yield Reason(
            "changes-requested",
            f"{review.author} requested changes.",
            f"Ask {review.author} to approve, or have the review dismissed.",
        )
    asked = facts.policy.approvals
    needed = max(rules.approvals, options.default_approvals if asked is None else asked)
    if len(found.counting) < needed:
        lapsed = [login for login in found.outdated if login not in found.counting]
        text = f"It needs {counted(needed, 'approval')} and has {len(found.counting) or 'none'}."
        if lapsed:
            text += f" The patch has changed since {listing(lapsed)} approved."
        remedy = f"Ask {listing(lapsed)} to approve again." if lapsed else "Ask for a review."
        yield Reason("approvals", text, remedy)
    elif rules.last_push_approval and not found.of_head:
        yield Reason(
            "last-push-approval",
            f"{facts.trunk} requires an approval of the latest push, and that has none.",
            "Ask someone other than whoever pushed last to approve.",
        )
    if rules.resolve_threads and pull.unresolved_threads:
        yield Reason(
            "unresolved-threads",
            f"It has {counted(pull.unresolved_threads, 'unresolved conversation')}, "
            f"and {facts.trunk} allows none.",
            f"Resolve each at {pull.url}/files.",
        )
