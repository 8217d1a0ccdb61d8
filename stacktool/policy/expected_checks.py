"""Decides which checks a change is going to get, and has not got yet.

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
"""How many seconds after a push a check that is only likely is still awaited."""


class Expected(Value, frozen=True):
    """A check that has not reported on a head, and that there is reason to wait for."""

    name: str
    """The name of a workflow, or of a check that belongs to none."""
    is_certain: bool
    """A workflow file says that the check starts. Otherwise it is only likely to."""
    needs_trunk: bool = False
    """The check starts only once the pull request targets trunk."""
    is_overdue: bool = False
    """The check is not certain, and has not started within `PATIENCE`."""

    @property
    def as_check(self) -> Check:
        """A pending check of this name, to match against patterns such as `WORKFLOW / *`."""
        return Check(self.name, "pending", workflow=self.name)


def from_workflow(
    workflow: Workflow, pull: PullRequest, base: str, paths: Collection[str]
) -> Expected | None:
    """Return the run that a workflow will give a pull request once that targets `base`, if any.

    `paths` are the files that the pull request changes.
    """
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
    """Tell whether a workflow could run for a pull request, without evaluating its filters.

    This is for a file that the change itself brings, whose filters are a stranger's patterns.
    """
    push = workflow.triggers.get("push")
    return bool(workflow.on_revisions or (push and push.branches.only is None))


def usual_checks(landed: Iterable[LandedChecks], trunk: str) -> list[Check]:
    """Return the checks that most of the `landed` pull requests got, among those that got any.

    Pull requests into `trunk` are preferred as the sample, if there are any.
    """
    samples = [(one.base, ran) for one in landed if (ran := _that_ran(one.checks))]
    chosen = [ran for base, ran in samples if base == trunk] or [ran for _, ran in samples]
    counts = Counter(name for ran in chosen for name in ran)
    usual = {name for name, count in counts.items() if 2 * count > len(chosen)}
    return [check for ran in chosen for name, check in ran.items() if name in usual]


def unanswered(earlier: Iterable[Check], checks: Sequence[Check]) -> Iterator[Expected]:
    """Yield a likely check for each that ran among `earlier`, and has not run among `checks`.

    A job that was skipped has not run.
    """
    present = _that_ran(checks)
    return (Expected(name, is_certain=False) for name in _that_ran(earlier) if name not in present)


def _that_ran(checks: Iterable[Check]) -> dict[str, Check]:
    """Return the checks that were not skipped, by the name of their workflow or else their own.

    A workflow counts as one check, since its jobs differ from run to run.
    """
    return {check.workflow or check.name: check for check in checks if not check.skipped}
