"""Gathers the evidence that sorts failed checks, for the gate, `status` and the bot alike.

It costs no request unless a check has failed: then one for trunk's checks, and one more for the
annotations if the same check has also failed further down.
"""

from collections.abc import Mapping, Sequence

from stacktool.errors import Denied
from stacktool.policy.config import LandPolicy
from stacktool.policy.triage import (
    Evidence,
    Failure,
    Tested,
    broken_on_trunk,
    failed_alike,
    suspects,
    triage,
)
from stacktool.stack.commits import short
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import Check
from stacktool.workspace.context import Context


def triage_changes(
    context: Context, stack: Stack, changes: Sequence[Submitted], policy: LandPolicy
) -> dict[int, tuple[Failure, ...]]:
    """The failures of each of `changes`, from a stack that was read with `verdicts`."""
    unstable = policy.unstable_checks
    failing = {change.number: suspects(current_checks(change), unstable) for change in changes}
    floors = {c.number: trunk_commit(stack, c) for c in changes if failing[c.number]}
    trunks = {sha: _checks_on(context, sha) for sha in set(floors.values()) if sha}
    lower: dict[int, list[Tested]] = {}
    compared: set[str] = set()
    for change in changes:
        floor = floors.get(change.number)
        trunk = [Tested(None, floor, trunks[floor])] if floor else []
        below = (Tested(c.number, c.head, current_checks(c)) for c in stack.path_to(change)[:-1])
        lower[change.number] = [*trunk, *below]
        for tested in lower[change.number]:
            if any(c.kind == "run" and failed_alike(c, tested) for c in failing[change.number]):
                compared |= {change.head, tested.sha}
    evidence = _evidence(context, compared)
    return {
        change.number: triage(current_checks(change), lower[change.number], unstable, evidence)
        for change in changes
    }


def trunk_excuses(
    context: Context, stack: Stack, changes: Sequence[Submitted], policy: LandPolicy
) -> dict[tuple[int, str], str]:
    """For `GateOptions.excuses`."""
    if not policy.excuse_broken_trunk:
        return {}
    failures = triage_changes(context, stack, changes, policy)
    return {
        (change.number, name): f"broken on trunk at {short(trunk_commit(stack, change) or '')}"
        for change in changes
        for name in broken_on_trunk(failures[change.number])
    }


def trunk_commit(stack: Stack, change: Submitted) -> str | None:
    return stack.graph.merge_base_with_trunk(change.head) if change.head in stack.graph else None


def current_checks(change: Submitted) -> tuple[Check, ...]:
    """A pull request that trails its branch shows the checks of an older revision."""
    is_current = change.is_pending and change.pull.head_sha == change.head
    return change.pull.checks if is_current else ()


def _checks_on(context: Context, sha: str) -> list[Check]:
    """What is hidden excuses nothing."""
    try:
        return context.forge.commit_checks(sha)
    except Denied:
        return []


def _evidence(context: Context, commits: set[str]) -> Mapping[int, Evidence]:
    return context.forge.chores.evidence(commits) if commits else {}
