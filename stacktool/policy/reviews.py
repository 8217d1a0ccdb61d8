"""Decides whose review counts, and whether a change has enough of them.

Only a review's state matters, never its words.
"""

from collections.abc import Iterator

from stacktool.policy.facts import Candidate, GateFacts, GateOptions
from stacktool.policy.verdicts import Reason, counted, listing
from stacktool.stack.pulls import PullRequest, Review
from stacktool.values import Value


class Approvals(Value, frozen=True):
    """The people who have approved a change, sorted by whether that counts."""

    counting: tuple[str, ...]
    """The people whose approval counts."""
    outdated: tuple[str, ...]
    """The people who approved another patch than the head's, whether that still counts or not."""
    by_authors: tuple[str, ...]
    """The people whose approval does not count, because the work is their own."""

    @property
    def notes(self) -> tuple[str, ...]:
        """A note that names who approved an older patch, if anyone did."""
        return (f"changed since approval by {listing(self.outdated)}",) if self.outdated else ()


def opinions(pull: PullRequest, state: str) -> list[Review]:
    """Return the reviews in `state` that are by people with write access other than the author."""
    return [
        review
        for review in pull.reviews
        if review.state == state
        and review.by_writer
        and review.author.casefold() != pull.author.casefold()
    ]


def binds(rule: bool | None, pull: PullRequest, trunk: str, options: GateOptions) -> bool:
    """Tell whether the gate must enforce a rule on reviews, which is on, off or None.

    A rule that is hidden (None) is left to the forge, if that will judge the merge or has judged
    the reviews. For a change that is pushed unjudged, it has to be taken for switched on.
    """
    is_judged = pull.base == trunk and pull.review_decision is not None
    return rule if rule is not None else options.pushes and not is_judged


def approvals(candidate: Candidate) -> Approvals:
    """Sort a change's approvers into those who count, who saw an older patch, and authors."""
    approved = [review.author for review in opinions(candidate.change.pull, "approved")]
    own = [login for login in approved if login.casefold() in (candidate.co_authors or ())]
    outdated = [login for login in approved if login not in (*candidate.same_patch, *own)]
    void = {*own, *(outdated if candidate.needs_same_patch else ())}
    return Approvals(
        counting=tuple(login for login in approved if login not in void),
        outdated=tuple(outdated),
        by_authors=tuple(own),
    )


def review_reasons(
    candidate: Candidate, found: Approvals, facts: GateFacts, options: GateOptions
) -> Iterator[Reason]:
    """Yield the reasons from reviews: requested changes, too few approvals, and open threads."""
    pull, rules = candidate.change.pull, facts.rules
    for review in opinions(pull, "changes-requested"):
        yield Reason(
            "changes-requested",
            f"{review.author} requested changes.",
            f"Ask {review.author} to approve, or have the review dismissed.",
        )
    yield from _folded_reasons(candidate)
    asked = facts.policy.approvals
    needed = max(rules.approvals, options.default_approvals if asked is None else asked)
    if len(found.counting) < needed:
        yield _too_few_reason(found, needed)
    elif candidate.co_authors is None and found.counting:
        yield _unknown_pushers("The bot opened it, so whoever pushed to it cannot approve it")
    elif binds(rules.last_push_approval, pull, facts.trunk, options):
        yield from _last_push_reasons(candidate, found, facts, options)
    if rules.resolve_threads and pull.unresolved_threads:
        yield Reason(
            "unresolved-threads",
            f"It has {counted(pull.unresolved_threads, 'unresolved conversation')}, "
            f"and {facts.trunk} allows none.",
            f"Resolve each at {pull.files_url}.",
        )


def _too_few_reason(found: Approvals, needed: int) -> Reason:
    """Return the reason for fewer approvals than `needed`, saying which did not count."""
    lapsed = [login for login in found.outdated if login not in found.counting]
    text = f"It needs {counted(needed, 'approval')} and has {len(found.counting) or 'none'}."
    if lapsed:
        text += f" The patch has changed since {listing(lapsed)} approved."
    if found.by_authors:
        text += (
            f" The approval of {listing(found.by_authors)} does not count: in a pull request that "
            "the bot opened, whoever asked for it or pushed to it is its author."
        )
    remedy = f"Ask {listing(lapsed)} to approve again." if lapsed else "Ask for a review."
    return Reason("approvals", text, remedy)


def _last_push_reasons(
    candidate: Candidate, found: Approvals, facts: GateFacts, options: GateOptions
) -> Iterator[Reason]:
    """Yield a reason unless someone other than the last pusher has approved the latest push."""
    change, pushers = candidate.change, candidate.last_pushers
    is_shown = bool(facts.rules.last_push_approval)
    if not (is_shown or found.counting):
        return
    fresh = {
        review.author.casefold()
        for review in opinions(change.pull, "approved")
        if review.author in found.counting
        and (review.commit == change.head if is_shown else review.author in candidate.same_patch)
    }
    requires = "requires" if is_shown else "hides its rules from this account, and may require"
    demand = f"{facts.trunk} {requires} an approval of the latest push"
    if not fresh - (pushers or set()):
        has = f"only that of {listing(sorted(fresh))}, who pushed it" if fresh else "none"
        yield Reason(
            "last-push-approval",
            f"{demand}, and that has {has}.",
            "Ask someone other than whoever pushed last to approve.",
        )
    elif pushers is None and binds(None, change.pull, facts.trunk, options):
        yield _unknown_pushers(f"{demand} by someone other than whoever pushed it")


def _unknown_pushers(need: str) -> Reason:
    """Return the reason for a rule that cannot be judged, since the forge hides who has pushed.

    `need` is the start of the sentence, and states the rule.
    """
    return Reason(
        "pushes-hidden",
        f"{need}, and the server's record of pushes does not show who that is.",
        "Try again in a moment, or use the merge button.",
    )


def _folded_reasons(candidate: Candidate) -> Iterator[Reason]:
    """Yield the objections and open threads left on the pull requests that its code came from."""
    for folded in candidate.folded:
        how = "it was split off" if folded.is_split else "was folded into it"
        source = f"#{folded.number}, which {how}"
        for login in folded.objectors:
            yield Reason(
                "changes-requested",
                f"{login} requested changes on {source}.",
                f"Ask {login} to approve #{candidate.change.number}.",
            )
        if folded.unresolved_threads:
            yield Reason(
                "unresolved-threads",
                f"{source}, has {counted(folded.unresolved_threads, 'unresolved conversation')}.",
                f"Resolve each at {folded.files_url}.",
            )
