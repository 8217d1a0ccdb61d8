"""Holds a change back where the token may not see its checks, trunk's rules or a team.

What the viewer may not see is never taken for absent, or for green.
"""

from collections.abc import Iterator, Sequence, Set

from stacktool.policy import owners
from stacktool.policy.config import POLICY_PATH
from stacktool.policy.facts import Candidate, GateFacts, GateOptions
from stacktool.policy.verdicts import Reason, counted
from stacktool.stack.markdown import code
from stacktool.stack.pulls import PullRequest
from stacktool.values import replace

_ABOUT_REVIEWS = frozenset(
    {"changes-requested", "approvals", "last-push-approval", "code-owners", "unknown-owner"}
)


def hidden_reasons(
    candidate: Candidate, found: Sequence[Reason], facts: GateFacts, options: GateOptions
) -> Iterator[Reason]:
    """Yield a reason for each thing that the token may not see, and that could decide this change.

    `found` are the reasons that the gate has drawn from what it can see.
    """
    pull, kinds = candidate.change.pull, {reason.kind for reason in found}
    if not options.admin and not kinds & _ABOUT_REVIEWS:
        yield from _hidden_rule_reasons(pull, facts, options)
    if facts.hidden_teams and kinds & {"unknown-owner", "code-owners", "merge-rule"}:
        involved = owners.lookups(replace(facts, candidates=(candidate,)))
        for team in sorted(involved & facts.hidden_teams.keys()):
            text = f"The members of {code(team)} are hidden."
            yield Reason("team-hidden", text, facts.hidden_teams[team])
    if pull.hidden_checks and (facts.rules.checks or not options.ignore_checks):
        yield Reason("checks-hidden", "Its checks are hidden.", pull.hidden_checks)
    elif pull.hidden_workflows and _workflow_names_matter(kinds, facts):
        text = "Its workflows are hidden, so no check is known by one, and no run replaces another."
        yield Reason("checks-hidden", text, pull.hidden_workflows)


def _hidden_rule_reasons(
    pull: PullRequest, facts: GateFacts, options: GateOptions
) -> Iterator[Reason]:
    """Yield the reasons that come from rules on reviews which the forge applies but does not show.

    The forge gives its own word on a change's reviews only once that targets trunk.
    """
    trunk = facts.trunk
    decision = pull.review_decision if pull.base == trunk else None
    is_unchecked = options.pushes or (pull.base == trunk and pull.viewer_may_bypass)
    if decision is False:
        text = f"It lacks a review that the rules of {trunk} require."
        yield Reason("approvals", text, f"Ask for a review. {pull.url} says what is missing.")
    elif facts.rules.hides_reviews and is_unchecked:
        if decision is None and facts.policy.approvals is None:
            yield Reason(
                "rules-hidden",
                f"{trunk} hides its rules on reviews from an account that may bypass them.",
                f"Set `approvals`, and `code_owners` if owners must approve, under [land] in "
                f"{POLICY_PATH}.",
            )
        if pull.unresolved_threads and not facts.rules.resolve_threads:
            yield Reason(
                "unresolved-threads",
                f"It has {counted(pull.unresolved_threads, 'unresolved conversation')}, "
                f"and {trunk} does not show whether it allows any.",
                f"Resolve each at {pull.url}/files, or have an admin replace the classic "
                f"protection of {trunk} with a ruleset, which hides nothing.",
            )


def _workflow_names_matter(kinds: Set[str], facts: GateFacts) -> bool:
    """Tell whether knowing each check's workflow could clear a failed or a missing check.

    `kinds` are the kinds of the reasons found so far.
    """
    may_be_named = any(rule.checks for rule in facts.merge_rules) or any(
        " / " in name for name in facts.policy.required_checks
    )
    return "check-failed" in kinds or ("check-missing" in kinds and may_be_named)
