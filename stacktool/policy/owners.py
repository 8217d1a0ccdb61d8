"""Decides whether the right people have approved: code owners, and a merge rule's approvers.

A name that cannot be resolved never stands for anybody, and blocks the changes that its rule
applies to, so that a typing mistake is found and does not quietly weaken the rule.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from stacktool.policy.codeowners import OwnerRule
from stacktool.policy.facts import Candidate, GateFacts
from stacktool.policy.merge_rules import MERGE_RULES_PATH, MergeRule
from stacktool.policy.verdicts import Reason, listing
from stacktool.stack.markdown import code

_OWNER = re.compile(r"@[^@/]+(/[^@/]+)?|[^@/]+@[^@/]+")


def lookups(facts: GateFacts) -> set[str]:
    """Return the teams and e-mail addresses whose logins the gate needs in `GateFacts.members`."""
    names: set[str] = set()
    for candidate in facts.candidates:
        for rule in _owned(candidate, facts):
            names.update(filter(_OWNER.fullmatch, rule.owners))
        for covering in _covering(candidate, facts):
            names.update(approver.name for approver in covering.approvers)
    return {key for key in map(_key, names) if "/" in key or "@" in key}


def code_owner_reasons(
    candidate: Candidate, approvers: Collection[str], facts: GateFacts
) -> Iterator[Reason]:
    """Yield a reason for the files that no code owner has approved, and for each unknown owner."""
    unapproved: dict[tuple[str, ...], list[str]] = {}
    for rule, paths in _owned(candidate, facts).items():
        assert facts.code_owners
        unknown = [n for n in rule.owners if not _OWNER.fullmatch(n) or _is_unknown(n, facts)]
        approved = _includes((n for n in rule.owners if n not in unknown), approvers, facts)
        # Where only trunk asks for owners, the forge is the judge, and one good owner satisfies it.
        if unknown and (facts.policy.code_owners or not approved):
            yield from (
                _unknown_owner_reason(name, facts.code_owners.path, rule.line, facts)
                for name in unknown
            )
        elif not approved:
            unapproved.setdefault(rule.owners, []).extend(paths)
    for owners, paths in unapproved.items():
        author = candidate.change.pull.author.casefold()
        others = listing([name.removeprefix("@") for name in owners if _key(name) != author], "or")
        alone = "Its author is their only owner, and cannot approve. Name another one on trunk."
        yield Reason(
            "code-owners",
            f"No code owner of {listing(paths)} has approved.",
            f"Ask {others} for a review." if others else alone,
        )


def merge_rule_outcome(
    candidate: Candidate, approvers: Collection[str], facts: GateFacts
) -> tuple[list[Reason], list[MergeRule]]:
    """Judge a change by the merge rules. Return the reasons against it, and the rules that allow
    it.

    At most one of the two lists has entries. An allowing rule's checks still have to pass.
    """
    if not facts.merge_rules:
        return [], []
    covering = _covering(candidate, facts)
    if not covering:
        return [_uncovered_reason(candidate.paths, facts.merge_rules)], []
    if unknown := [
        _unknown_owner_reason(approver.name, MERGE_RULES_PATH, approver.line, facts)
        for rule in covering
        for approver in rule.approvers
        if _is_unknown(approver.name, facts)
    ]:
        return unknown, []
    if allowing := [
        rule
        for rule in covering
        if _includes((approver.name for approver in rule.approvers), approvers, facts)
        or (approvers and not rule.approvers)
    ]:
        return [], allowing
    nearest, *others = sorted(covering, key=_covers_everything)
    names = listing([approver.name for approver in nearest.approvers], "or")
    also = listing([code(rule.name) for rule in others], "or")
    reason = Reason(
        "merge-rule",
        f"The merge rule {code(nearest.name)} covers it, but none of its approvers has approved.",
        f"Ask {names or 'a writer'} for a review{f', or an approver of {also}' if also else ''}.",
    )
    return [reason], []


def _owned(candidate: Candidate, facts: GateFacts) -> dict[OwnerRule, list[str]]:
    """Group the change's files by their CODEOWNERS rule. Empty unless owners must approve."""
    wanted = facts.policy.code_owners or facts.rules.code_owners
    return facts.code_owners.owned(candidate.paths) if wanted and facts.code_owners else {}


def _covering(candidate: Candidate, facts: GateFacts) -> list[MergeRule]:
    """Return the merge rules that cover every file that the change touches."""
    return [rule for rule in facts.merge_rules if not rule.uncovered(candidate.paths)]


def _covers_everything(rule: MergeRule) -> bool:
    """Tell whether a merge rule covers every path, and so names the people of last resort."""
    return not rule.uncovered([""])


def _uncovered_reason(paths: Sequence[str], rules: Sequence[MergeRule]) -> Reason:
    """Return the reason for a change that no merge rule covers, naming the nearest rule."""
    nearest = min(rules, key=lambda rule: len(rule.uncovered(paths)))
    return Reason(
        "merge-rule",
        f"No merge rule covers all its files. The nearest, {code(nearest.name)}, "
        f"leaves out {listing(nearest.uncovered(paths))}.",
        f"Split the change, or extend {MERGE_RULES_PATH} on trunk.",
    )


def _key(name: str) -> str:
    """Return an owner's name in the form used for look-ups: in lower case, and without its `@`."""
    return name.removeprefix("@").casefold()


def _is_unknown(name: str, facts: GateFacts) -> bool:
    """Tell whether an owner's name is a team that could not be found or listed."""
    return "/" in name and facts.members.get(_key(name)) is None


def _includes(names: Iterable[str], logins: Collection[str], facts: GateFacts) -> bool:
    """Tell whether one of `logins` is among the owners `names`, directly or through a team."""
    people = {
        person.casefold() for key in map(_key, names) for person in facts.members.get(key) or [key]
    }
    return any(login.casefold() in people for login in logins)


def _unknown_owner_reason(name: str, path: str, line: int, facts: GateFacts) -> Reason:
    """Return the reason for an owner at `path` and `line` who is misspelt, missing or hidden."""
    if _key(name) in facts.hidden_teams:
        text = f"{path}:{line} names the team {code(_key(name))}, which this token cannot see."
        return Reason("unknown-owner", text, "Use one that can read the organisation's teams.")
    if re.fullmatch(r"[^@/]+/[^@/]+", name.removeprefix("@")) and (
        name.startswith("@") or path == MERGE_RULES_PATH
    ):
        return Reason(
            "unknown-owner",
            f"{path}:{line} names the team {code(name.removeprefix('@'))}, which cannot be found.",
            "Fix the name on trunk, or use a token that can read the organisation's teams.",
        )
    return Reason(
        "unknown-owner",
        f"{path}:{line} names {code(name)}, which is no @login, @org/team or e-mail address.",
        "Fix the line on trunk.",
    )
