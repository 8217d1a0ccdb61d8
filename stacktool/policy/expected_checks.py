"""Which checks a change is going to get, and has not got yet.

No check on a head can mean that there is no CI, or that CI has not begun. A workflow file on trunk
settles that, and its run is awaited for as long as it takes. What earlier pull requests and
revisions got only suggests a check, so that one is given `PATIENCE` from the push.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from stacktool.policy.workflow_triggers import Workflow
from stacktool.stack.branches import branches_of
from stacktool.stack.pulls import Check, LandedChecks, PullRequest
from stacktool.values import Value

PATIENCE = 180
"""In seconds."""


class Expected(Value, frozen=True):
    name: str
    """That of a workflow, or of a check that belongs to none."""
    is_certain: bool
    """A workflow file says that it starts. Otherwise it is only likely to."""
    needs_trunk: bool = False
    """It starts only once the pull request targets trunk."""
    is_overdue: bool = False
    """It is not certain, and has had its time."""

    @property
    def as_check(self) -> Check:
        """To hold against the policy's names, which may be `WORKFLOW / *`."""
        return Check(self.name, "pending", workflow=self.name)


def from_workflow(
    workflow: Workflow, pull: PullRequest, base: str, paths: Collection[str]
) -> Expected | None:
    """Whether it runs for a pull request that changes `paths`, once that targets `base`."""
    triggers = workflow.on_revisions
    if any(trigger.starts_for(base, paths) for trigger in triggers):
        runs_now = any(trigger.starts_for(pull.base, paths) for trigger in triggers)
        return Expected(workflow.name, is_certain=True, needs_trunk=not runs_now)
    push = workflow.triggers.get("push") if branches_of(pull).head_here else None
    if push and push.starts_for(pull.head, paths):
        # A filter on paths sees only what the last push changed, and not the whole patch.
        return Expected(workflow.name, is_certain=push.paths.is_open)
    return None


def may_run(workflow: Workflow) -> bool:
    """For a file that the change brings. Its filters are a stranger's patterns, and are not run."""
    push = workflow.triggers.get("push")
    return bool(workflow.on_revisions or (push and push.branches.only is None))


def usual_checks(landed: Iterable[LandedChecks], trunk: str) -> list[Check]:
    """Those that most of the pull requests got, among the ones that got any."""
    samples = [(one.base, ran) for one in landed if (ran := _that_ran(one.checks))]
    chosen = [ran for base, ran in samples if base == trunk] or [ran for _, ran in samples]
    counts = Counter(name for ran in chosen for name in ran)
    usual = {name for name, count in counts.items() if 2 * count > len(chosen)}
    return [check for ran in chosen for name, check in ran.items() if name in usual]


def unanswered(earlier: Iterable[Check], checks: Sequence[Check]) -> Iterator[Expected]:
    """What ran there, and has not run here. A job that was skipped has not run."""
    present = _that_ran(checks)
    return (Expected(name, is_certain=False) for name in _that_ran(earlier) if name not in present)


def _that_ran(checks: Iterable[Check]) -> dict[str, Check]:
    """A workflow counts as one, since its jobs differ from run to run."""
    return {check.workflow or check.name: check for check in checks if not check.skipped}
