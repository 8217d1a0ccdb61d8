"""The one decision on whether a change may land.

Every change is held to trunk's rules and the team's policy, whatever branch its pull request
targets. A verdict is about its change alone: that a blocked change holds up those above it is
for the caller to act on.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from stacktool.policy import owners
from stacktool.policy.checks import CheckDemands, judge_checks
from stacktool.policy.config import POLICY_PATH, LandPolicy
from stacktool.policy.dependencies import dependency_reasons, near_misses
from stacktool.policy.expected_checks import Expected
from stacktool.policy.facts import Candidate, GateFacts, GateOptions
from stacktool.policy.globs import labels_matching
from stacktool.policy.reviews import approvals, review_reasons
from stacktool.policy.verdicts import Reason, Verdict, listing
from stacktool.policy.visibility import hidden_reasons
from stacktool.stack.commits import short
from stacktool.stack.descriptions import differential_revision
from stacktool.stack.landed_message import landed_message
from stacktool.stack.markdown import code
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import MessageRule, TrunkRules, merged_in_vain
from stacktool.stack.table import read_rows
from stacktool.values import replace

_VERBS = {
    "starts_with": "start with",
    "ends_with": "end with",
    "contains": "contain",
    "regex": "match",
}


def gate(facts: GateFacts, options: GateOptions) -> dict[int, Verdict]:
    """Return the verdict on each candidate, by pull request: all reasons that it may not land.

    An admin who asks for it is spared trunk's own rules, and the verdict lists what was bypassed.
    """
    verdicts = _verdicts(facts, replace(options, admin=False))
    if not (options.admin and facts.permission == "admin"):
        return verdicts
    unruled = _verdicts(replace(facts, rules=TrunkRules()), options)
    return {number: _bypassing(verdict, verdicts[number]) for number, verdict in unruled.items()}


def _bypassing(verdict: Verdict, ruled: Verdict) -> Verdict:
    """Return an admin's `verdict`, noting as bypassed the reasons that only `ruled` has."""
    bypassed = tuple(reason for reason in ruled.reasons if reason not in verdict.reasons)
    return replace(verdict, bypassed=bypassed)


def _verdicts(facts: GateFacts, options: GateOptions) -> dict[int, Verdict]:
    """Return the verdict on each candidate, by pull request, under exactly the rules in `facts`."""
    return {one.change.number: _verdict(one, facts, options) for one in facts.candidates}


def _verdict(candidate: Candidate, facts: GateFacts, options: GateOptions) -> Verdict:
    """Return the verdict on one candidate: its state, labels, reviews, owners, checks and more.

    A change that has landed passes, and a closed one gets only that reason.
    """
    change = candidate.change
    if change.landed:
        return Verdict()
    if not change.pull.is_open:
        return Verdict((_closed_reason(change, facts.trunk),))
    found = approvals(candidate)
    unruly, allowing = owners.merge_rule_outcome(candidate, found.counting, facts)
    mandatory = [rule.checks for rule in allowing] or [()]
    checks = min(
        (_checks_verdict(candidate, parts, facts, options) for parts in mandatory),
        key=lambda verdict: len(verdict.reasons),
    )
    reasons = (
        *_state_reasons(candidate, facts),
        *_label_reasons(change.pull.labels, facts.policy),
        *_message_reasons(candidate, found.counting, facts),
        *review_reasons(candidate, found, facts, options),
        *owners.code_owner_reasons(candidate, found.counting, facts),
        *unruly,
        *dependency_reasons(
            change.number, candidate.depends_on, candidate.below, facts.prerequisites
        ),
        *(
            Reason("breaks-settings", f"It would break {problem}", "Correct that file.")
            for problem in candidate.breaks
        ),
        *(_bypass_reasons(candidate, facts, options) if options.pushes else ()),
        *checks.reasons,
        *([facts.freeze] if facts.freeze else []),
    )
    if change.pull.hidden_checks:
        reasons = tuple(reason for reason in reasons if reason.kind != "check-missing")
    reasons = (*reasons, *hidden_reasons(candidate, reasons, facts, options))
    closed = [n for n in candidate.closes if n not in (*candidate.below, *candidate.closes_changes)]
    closes = [f"a keyword in its text, such as `fixes`, closes {_listed(closed)}"] if closed else []
    notes = (*found.notes, *checks.notes, *closes, *near_misses(change.pull.body))
    return replace(
        checks,
        reasons=reasons,
        approvers=found.counting,
        inherited_objectors=tuple(who for folded in candidate.folded for who in folded.objectors),
        outdated=found.outdated,
        notes=notes,
    )


def _listed(numbers: Sequence[int]) -> str:
    """List pull request numbers in words, as in "#1, #2 and #3"."""
    return listing([f"#{number}" for number in numbers], limit=len(numbers))


def _closed_reason(change: Submitted, trunk: str) -> Reason:
    """Return the reason for a change that was closed, or merged but not into trunk."""
    if change.pull.state == "merged":
        return Reason(
            "closed",
            f"It {merged_in_vain(change.pull, trunk)}.",
            "Give the commit a new pull request: `stacktool unlink`, then `stacktool submit`.",
        )
    return Reason("closed", "It is closed.", "Reopen it, or drop it from the stack.")


def _state_reasons(candidate: Candidate, facts: GateFacts) -> Iterator[Reason]:
    """Yield the reasons that lie in the change itself, such as a conflict, a draft or an empty
    patch.
    """
    change = candidate.change
    if change.base_problem:
        remedy = change.branches.how_to_mend_base(facts.trunk)
        yield Reason("untrusted-base", change.base_problem, remedy)
    elif candidate.is_empty:
        yield Reason(
            "empty",
            f"It has nothing left to add to {facts.trunk}.",
            f"Close it with `stacktool abandon {change.number}`.",
        )
    if candidate.has_jj_conflict:
        yield Reason(
            "unresolved-conflict",
            "It holds a conflict that Jujutsu has not resolved.",
            f"Resolve it with `jj resolve`, and {change.branches.update_verb} again.",
        )
    if candidate.closes_changes:
        yield Reason(
            "closes-change",
            f"A keyword in it would close {_listed(candidate.closes_changes)}, of the same stack.",
            "In its description, take out the word, such as `fixes`, before that number.",
        )
    if change.pull.draft and not _awaits_its_turn(change):
        yield Reason("draft", "It is a draft.", "Mark it ready for review.")
    if candidate.conflicts:
        rebase = change.branches.how_to_rebase(facts.trunk)
        yield Reason(
            "conflict",
            f"It conflicts with {facts.trunk} in {listing(candidate.conflicts)}.",
            f"{rebase}, resolve the conflict, and {change.branches.update_verb} again.",
        )
    texts = [change.pull.body, change.orig.text if change.orig else ""]
    if facts.policy.phabricator == "refuse" and (name := differential_revision("\n".join(texts))):
        yield Reason(
            "phabricator",
            f"It is an export of {name}, which lands through Phabricator.",
            f'Land it there, or set `phabricator = "allow"` under [land] in {POLICY_PATH}.',
        )


def _bypass_reasons(
    candidate: Candidate, facts: GateFacts, options: GateOptions
) -> Iterator[Reason]:
    """Yield the reasons that the merge button would refuse, and a push to trunk would slip past."""
    rules, trunk = facts.rules, facts.trunk
    if rules.strict and rules.checks and not (candidate.is_current or options.in_batch):
        yield Reason(
            "behind",
            f"{trunk} requires checks on a branch that is up to date, and this one is behind.",
            f"Bring it up to date with {trunk}, or land with `--method merge`.",
        )
    for rule in rules.unjudged:
        yield Reason(
            "unjudged-rule",
            f"{trunk} has the rule {code(rule)}, which only the merge button can judge, "
            "and which a push would bypass.",
            'Land with `--method merge`, or set `queue = "direct"` for the bot.',
        )


def _awaits_its_turn(change: Submitted) -> bool:
    """Tell whether a change in a fork's stack is a draft only because those below have not landed.

    Each is made ready when its table marks the one below as landed, so a later draft is meant.
    """
    landed = {row.number for row in read_rows(change.pull.body) if row.landed}
    return change.has_just_become_bottom or (
        change.shows_changes_below and change.below not in landed
    )


def _label_reasons(labels: Sequence[str], policy: LandPolicy) -> Iterator[Reason]:
    """Yield a reason for each blocking label that is there, and each missing required one."""
    for label in labels_matching(policy.blocking_labels, labels):
        yield Reason("blocking-label", f"It has the label {code(label)}.", "Remove the label.")
    for pattern in policy.required_labels:
        if not labels_matching([pattern], labels):
            yield Reason(
                "missing-label", f"It needs a label that matches {code(pattern)}.", "Add one."
            )


def _message_reasons(
    candidate: Candidate, approvers: Sequence[str], facts: GateFacts
) -> Iterator[Reason]:
    """Yield a reason for each of trunk's rules on messages that the landed message breaks."""
    change, template, style = candidate.change, candidate.template, facts.policy.trailers
    for rule in facts.rules.message_rules:
        message = landed_message(change, approvers=approvers, style=style, template=template)
        if _breaks(message, rule):
            must = f"must {'not ' if rule.negate else ''}{_VERBS[rule.operator]}"
            yield Reason(
                "message-rule",
                f"A commit message on {facts.trunk} {must} {code(rule.pattern)}.",
                "Edit the title or the description, which the message is made from.",
            )


def _breaks(message: str, rule: MessageRule) -> bool:
    """Tell whether a commit message violates one of trunk's rules on messages.

    A regular expression that Python cannot read counts as obeyed.
    """
    message = message.rstrip("\n")
    if rule.operator == "regex":
        try:
            return bool(re.search(rule.pattern, message)) == rule.negate
        except re.error:
            return False  # GitHub's dialect is RE2. What only that understands is left to GitHub.
    holds = {
        "starts_with": message.startswith(rule.pattern),
        "ends_with": message.endswith(rule.pattern),
        "contains": rule.pattern in message,
    }
    return holds[rule.operator] == rule.negate


def _checks_verdict(
    candidate: Candidate, mandatory: Sequence[str], facts: GateFacts, options: GateOptions
) -> Verdict:
    """Return the verdict on the candidate's checks alone. `mandatory` are those of a merge rule."""
    change = candidate.change
    excuses = {**dict.fromkeys(options.waived, "waived"), **options.excuses}
    demands = CheckDemands(
        by_trunk=facts.rules.checks,
        by_policy=facts.policy.required_checks,
        by_merge_rule=mandatory,
        expected=candidate.expected,
        stalled=partial(_cannot_start, change, facts.trunk, options),
        unstable=facts.policy.unstable_checks,
        excuses={name: why for (number, name), why in excuses.items() if number == change.number},
        ignore=options.ignore_checks,
    )
    if change.pull.head_sha == change.head:
        return judge_checks(change.pull.checks, demands)
    # The pull request trails its branch, so its checks are those of an older revision.
    verdict = judge_checks((), demands)
    if verdict.reasons or options.ignore_checks or not change.pull.checks:
        return verdict
    text = f"No check has reported on its newest revision, {short(change.head)}."
    return Verdict((Reason("check-missing", text, "Wait for them."),))


def _cannot_start(
    change: Submitted, trunk: str, options: GateOptions, expected: Expected
) -> Reason | None:
    """Return the reason that an expected workflow will never start in this landing, if it will not.

    A landing by merge starts CI itself, by a retarget and a push to a branch that stacktool made.
    """
    name = code(expected.name)
    if expected.is_certain and expected.needs_trunk and options.pushes:
        return Reason(
            "check-cannot-start",
            f"The workflow {name} runs only for pull requests into {trunk}, "
            "so a landing by push would never start it.",
            "Land with `--method merge`.",
        )
    if (
        expected.is_certain
        and change.skip_marker
        and (options.pushes or change.branches.keeps_commits)
    ):
        return Reason(
            "check-cannot-start",
            f"The workflow {name} has not started, since the head commit says "
            f"{code(change.skip_marker)}.",
            "Push a commit without that, or land with `--ignore-checks`.",
        )
    return None
