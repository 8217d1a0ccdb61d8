"""Folds GitHub's rulesets, classic protection and its summary into one `TrunkRules`.

Rulesets are open to every reader. Of classic protection, an administrator sees everything, and
everyone else a summary that leaves out stale-review dismissal, approval of the last push and
strictness. The summary holds only what binds the viewer, so someone who may bypass reviews reads
that none are needed.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import Literal

import msgspec

from stacktool.forge.github.nodes import Identified, Node, Page, Partial, items
from stacktool.stack.pulls import (
    Bypass,
    MergeStyle,
    MessageRule,
    PullRequest,
    RequiredCheck,
    TrunkRules,
)
from stacktool.values import replace

_STYLES: dict[str, MergeStyle] = {"SQUASH": "squash", "MERGE": "merge", "REBASE": "rebase"}
_OPERATORS: dict[str, Literal["starts_with", "ends_with", "contains", "regex"]] = {
    "starts_with": "starts_with",
    "ends_with": "ends_with",
    "contains": "contains",
    "regex": "regex",
}
_PLAIN_RULES = {
    "UPDATE": TrunkRules(restricted=True),
    "LOCK_BRANCH": TrunkRules(restricted=True),
    "DELETION": TrunkRules(undeletable=True),
    "MERGE_QUEUE": TrunkRules(queue=True),
    "REQUIRED_SIGNATURES": TrunkRules(signatures=True),
    "REQUIRED_LINEAR_HISTORY": TrunkRules(linear=True),
    "REQUIRED_REVIEW_THREAD_RESOLUTION": TrunkRules(resolve_threads=True),
    # The next three need a run on the commit itself, so a landing cannot push its own commits.
    "WORKFLOWS": TrunkRules(pull_request=True),
    "CODE_SCANNING": TrunkRules(pull_request=True),
    "REQUIRED_DEPLOYMENTS": TrunkRules(pull_request=True),
}
_UNJUDGED = {
    "CODE_SCANNING": "Require code scanning results",
    "COMMIT_AUTHOR_EMAIL_PATTERN": "Restrict commit author email",
    "COMMITTER_EMAIL_PATTERN": "Restrict committer email",
    "REQUIRED_DEPLOYMENTS": "Require deployments to succeed",
    "WORKFLOWS": "Require workflows to pass",
}


class _Context(Node):
    context: str
    integration_id: int | None = None
    app: Identified | None = None

    def value(self) -> RequiredCheck:
        """Convert the response to a `RequiredCheck`, with the App that must report it."""
        return RequiredCheck(
            self.context, self.app.database_id if self.app else self.integration_id
        )


class _Parameters(Node):
    required_approving_review_count: int = 0
    require_code_owner_review: bool = False
    dismiss_stale_reviews_on_push: bool = False
    require_last_push_approval: bool = False
    required_review_thread_resolution: bool = False
    allowed_merge_methods: list[str] | None = None
    strict_required_status_checks_policy: bool = False
    required_status_checks: list[_Context] = msgspec.field(default_factory=list)
    operator: str = ""
    pattern: str = ""
    negate: bool = False


class Rule(Node):
    """One rule of a ruleset that applies to the branch."""

    type: str
    parameters: _Parameters | None = None
    repository_ruleset: Identified | None = None

    @property
    def ruleset(self) -> int | None:
        """The id of the ruleset that the rule belongs to, unless that is hidden."""
        return self.repository_ruleset.database_id if self.repository_ruleset else None

    def value(self) -> TrunkRules:
        """Return what this one rule demands, as `TrunkRules`."""
        given = self.parameters or _Parameters()
        if self.type == "PULL_REQUEST":
            methods = given.allowed_merge_methods or list(_STYLES)
            return TrunkRules(
                pull_request=True,
                approvals=given.required_approving_review_count,
                code_owners=given.require_code_owner_review,
                dismiss_stale=given.dismiss_stale_reviews_on_push,
                last_push_approval=given.require_last_push_approval,
                resolve_threads=given.required_review_thread_resolution,
                styles=frozenset(_STYLES[method] for method in methods if method in _STYLES),
            )
        if self.type == "REQUIRED_STATUS_CHECKS":
            return TrunkRules(
                checks=tuple(check.value() for check in given.required_status_checks),
                strict=given.strict_required_status_checks_policy,
            )
        if self.type == "COMMIT_MESSAGE_PATTERN" and (
            how := _OPERATORS.get(given.operator.lower())
        ):
            return TrunkRules(message_rules=(MessageRule(how, given.pattern, given.negate),))
        return _PLAIN_RULES.get(self.type, TrunkRules())


class _Summary(Node):
    """The summary of classic protection that GitHub shows to those who are not admins."""

    requires_code_owner_reviews: bool
    requires_conversation_resolution: bool
    requires_linear_history: bool
    requires_signatures: bool
    viewer_can_push: bool
    required_approving_review_count: int | None = None
    required_status_check_contexts: list[str | None] | None = None

    def value(self) -> TrunkRules:
        """Convert the summary to `TrunkRules`, with None for what it leaves out."""
        approvals, names = self.required_approving_review_count, self.required_status_check_contexts
        pull_request = approvals is not None or self.requires_code_owner_reviews
        # Required reviews or checks alone can be why the viewer may not push.
        is_explained = pull_request or bool(names)
        return TrunkRules(
            pull_request=pull_request,
            restricted=not (self.viewer_can_push or is_explained),
            may_be_restricted=not self.viewer_can_push and is_explained,
            hides_reviews=approvals == 0 and not self.requires_code_owner_reviews,
            approvals=approvals or 0,
            code_owners=self.requires_code_owner_reviews,
            dismiss_stale=None,
            last_push_approval=None,
            resolve_threads=self.requires_conversation_resolution,
            checks=tuple(RequiredCheck(name) for name in names or () if name),
            strict=None,
            signatures=self.requires_signatures,
            linear=self.requires_linear_history,
            undeletable=True,
        )


class _Classic(Node):
    """A branch's classic protection in full, which only an admin can read."""

    requires_approving_reviews: bool
    requires_code_owner_reviews: bool
    dismisses_stale_reviews: bool
    require_last_push_approval: bool
    requires_conversation_resolution: bool
    requires_status_checks: bool
    requires_strict_status_checks: bool
    requires_commit_signatures: bool
    requires_linear_history: bool
    lock_branch: bool
    required_approving_review_count: int | None = None
    required_status_checks: list[_Context] | None = None

    def value(self) -> TrunkRules:
        """Convert the protection to `TrunkRules`."""
        # GitHub keeps the details of a section that is switched off.
        reviewed, checked = self.requires_approving_reviews, self.requires_status_checks
        return TrunkRules(
            pull_request=reviewed,
            restricted=self.lock_branch,
            approvals=(self.required_approving_review_count or 0) if reviewed else 0,
            code_owners=self.requires_code_owner_reviews,
            dismiss_stale=self.dismisses_stale_reviews,
            last_push_approval=self.require_last_push_approval,
            resolve_threads=self.requires_conversation_resolution,
            checks=tuple(check.value() for check in self.required_status_checks or () if checked),
            strict=checked and self.requires_strict_status_checks,
            signatures=self.requires_commit_signatures,
            linear=self.requires_linear_history,
            undeletable=True,
        )


class _QueueSettings(Node):
    merge_method: str | None = None


class MergeQueue(Node):
    configuration: _QueueSettings | None = None

    @property
    def style(self) -> MergeStyle:
        """How the queue merges, which is taken to be by squashing if GitHub does not say."""
        return _STYLES.get((self.configuration and self.configuration.merge_method) or "", "squash")


class Protection(Partial):
    """All that GraphQL shows of one branch's rulesets and classic protection."""

    rules: Page[Rule] | None = None
    ref_update_rule: _Summary | None = None
    branch_protection_rule: _Classic | None = None

    @property
    def is_withheld(self) -> bool:
        """Whether the token was denied the classic protection, and got no summary.

        That can happen to an admin's.
        """
        return "branchProtectionRule" in self.denied and not self.ref_update_rule

    def assume_classic(self, checks: Sequence[str]) -> None:
        """Record that the branch has classic protection, of which only these checks are known."""
        self.ref_update_rule = _Summary(False, False, False, False, True, 0, [*checks])

    def may_spare(self, pull: PullRequest, *, is_admin: bool) -> bool:
        """Return whether a pull request shows signs of rules hidden from the viewer."""
        if self.branch_protection_rule or self.value(None).pull_request:
            return False
        if self.ref_update_rule and pull.review_decision is not None:
            return True
        return pull.viewer_may_bypass and not (is_admin or items(self.rules))

    def value(self, queue: MergeQueue | None) -> TrunkRules:
        """Combine classic protection, all rulesets and the merge queue into the strictest rules."""
        summary = self.ref_update_rule.value() if self.ref_update_rule else TrunkRules()
        if self.branch_protection_rule:
            classic = self.branch_protection_rule.value()
            restricted = classic.restricted or summary.restricted
            summary = replace(
                classic, restricted=restricted, may_be_restricted=summary.may_be_restricted
            )
        sources = [summary, *(rule.value() for rule in items(self.rules))]
        rules = reduce(_stricter, sources)
        # A bypass is for a whole ruleset. The server still enforces those that allow a push.
        bypassed = (rule for rule in items(self.rules) if rule.ruleset in self.barring_rulesets)
        unjudged = {_UNJUDGED[rule.type] for rule in bypassed if rule.type in _UNJUDGED}
        rules = replace(rules, unjudged=tuple(sorted(unjudged)))
        # GitHub holds a branch to being up to date only where it requires a check.
        rules = rules if rules.checks else replace(rules, strict=False)
        return replace(rules, queue=True, queue_style=queue.style) if queue else rules

    @property
    def barring_rulesets(self) -> list[int]:
        """The ids of the rulesets that forbid a direct push to the branch."""
        barring = (rule.ruleset for rule in items(self.rules) if rule.value().forbids_push)
        return sorted(set(filter(None, barring)))

    def bypass(self, queue: MergeQueue | None, modes: Mapping[int, str]) -> Bypass:
        """Return whether the viewer may merge and push in spite of the rules.

        `modes` has the `current_user_can_bypass` of each ruleset.
        """
        always = {ruleset for ruleset, mode in modes.items() if mode in ("always", "exempt")}
        in_pulls = {ruleset for ruleset, mode in modes.items() if mode == "pull_requests_only"}
        return Bypass(
            may_merge=not self._without(always | in_pulls, queue).restricted,
            may_push=not self._without(always, queue).forbids_push,
        )

    def _without(self, rulesets: Collection[int], queue: MergeQueue | None) -> TrunkRules:
        """Return the rules that would remain if these rulesets were bypassed."""
        rules = items(self.rules)
        kept: Page[Rule] = Page([rule for rule in rules if rule.ruleset not in rulesets])
        is_classic_queue = all(rule.type != "MERGE_QUEUE" for rule in rules)
        return msgspec.structs.replace(self, rules=kept).value(queue if is_classic_queue else None)


def _stricter(one: TrunkRules, other: TrunkRules) -> TrunkRules:
    """Combine two sets of rules into one that demands all that either does."""
    return TrunkRules(
        pull_request=one.pull_request or other.pull_request,
        restricted=one.restricted or other.restricted,
        approvals=max(one.approvals, other.approvals),
        code_owners=one.code_owners or other.code_owners,
        dismiss_stale=_either(one.dismiss_stale, other.dismiss_stale),
        last_push_approval=_either(one.last_push_approval, other.last_push_approval),
        resolve_threads=one.resolve_threads or other.resolve_threads,
        checks=tuple(dict.fromkeys(one.checks + other.checks)),
        strict=_either(one.strict, other.strict),
        signatures=one.signatures or other.signatures,
        linear=one.linear or other.linear,
        queue=one.queue or other.queue,
        styles=one.styles & other.styles,
        message_rules=tuple(dict.fromkeys(one.message_rules + other.message_rules)),
        undeletable=one.undeletable or other.undeletable,
        hides_reviews=one.hides_reviews or other.hides_reviews,
        may_be_restricted=one.may_be_restricted or other.may_be_restricted,
    )


def _either(one: bool | None, other: bool | None) -> bool | None:
    """Return True if either is, or else None if either is unknown, or else False."""
    return max(one, other, key=[False, None, True].index)
