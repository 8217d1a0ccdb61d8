"""Gathers what the reports on a stack say: the gate's verdicts, the triage, and coverage below."""

from collections.abc import Iterator, Sequence

from stacktool.bot.chores.coverage import Totals, recorded_totals
from stacktool.bot.chores.report import Facts
from stacktool.policy.gate import GateOptions
from stacktool.stack.changes import Change
from stacktool.workflows.context import Context
from stacktool.workflows.gating import judge, read_policy
from stacktool.workflows.remote_stack import RemoteStack
from stacktool.workflows.triaging import current_checks, triage_changes, trunk_commit


def gather_facts(
    context: Context, stack: RemoteStack, changes: Sequence[Change]
) -> Iterator[Facts]:
    """`changes` are open, and each comes after the one below it."""
    verdicts = judge(context, stack, changes, GateOptions(default_approvals=1))
    failures = triage_changes(context, stack, changes, read_policy(context, stack.trunk_tip).land)
    blocked: dict[int | None, tuple[int, ...]] = {}
    for change in changes:
        number, checks = change.number, current_checks(change)
        below = stack.known.get(change.below) if change.below else None
        below = None if stack.graph.on_trunk(change.base) else below
        is_closed = below and not below.landed and not below.pull.is_open
        waits_for = (below.number,) if below and is_closed else blocked.get(change.below, ())
        blocked[number] = waits_for if verdicts[number].passes else (*waits_for, number)
        has_totals = recorded_totals(checks) is not None
        yield Facts(
            number=number,
            checks_url=change.pull.checks_url,
            head=change.head,
            trunk=stack.trunk,
            merge_base=trunk_commit(stack, change),
            checks=checks,
            failures=failures[number],
            verdict=verdicts[number],
            waits_for=waits_for,
            below=below.number if below else None,
            base_totals=_base_totals(context, stack, change, below) if has_totals else None,
        )


def rests_on_trunk(facts: Facts) -> bool:
    """Whether a check that ends on the trunk commit could change the report."""
    has_failed = any(failure.kind not in ("flaky", "unstable") for failure in facts.failures)
    return has_failed or (facts.below is None and recorded_totals(facts.checks) is not None)


def _base_totals(
    context: Context, stack: RemoteStack, change: Change, below: Change | None
) -> Totals | None:
    """Those of the very revision that the change stands on, which may not be the newest."""
    if below is None:
        commit = trunk_commit(stack, change)
    else:
        tree = stack.graph.tree(change.base)
        commit = next((r.sha for r in below.revisions[::-1] if r.commit.tree == tree), change.base)
    if below and commit == below.pull.head_sha and below.pull.checks:
        return recorded_totals(below.pull.checks)
    return recorded_totals(context.forge.commit_checks(commit)) if commit else None
