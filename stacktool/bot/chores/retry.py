"""The chore that runs a failed job once more, which is the only evidence that the job is flaky."""

from collections.abc import Collection, Sequence

from stacktool.policy.checks import is_named, newest
from stacktool.policy.config import ChoresPolicy
from stacktool.policy.triage import attempts
from stacktool.stack.pulls import Check


def will_retry(policy: ChoresPolicy, checks: Sequence[Check], check: Check) -> bool:
    """Return whether the bot is going to rerun this failed check, given all `checks` on its commit.

    Only the first attempt of a workflow's job that the policy lists is rerun, and never a cancelled
    one.
    """
    return (
        check.state == "failed"
        and not (check.cancelled or check.is_whole_run)
        and check.workflow_run_id is not None
        and is_named(policy.retry, check)
        and len(attempts(check, checks)) == 1
    )


def reruns(
    policy: ChoresPolicy, checks: Sequence[Check], retried: Collection[str]
) -> list[list[Check]]:
    """Return the jobs to rerun now, as one list for each workflow run. `retried` has those done.

    A run that is going takes no rerun. So jobs go one at a time, unless all that failed are to go.
    """
    runs: dict[int | None, list[Check]] = {}
    for check in newest(checks):
        if check.state != "passed":
            runs.setdefault(check.workflow_run_id, []).append(check)
    found = []
    for jobs in runs.values():
        due = [j for j in jobs if job_key(j) not in retried and will_retry(policy, checks, j)]
        if due and all(job.state == "failed" for job in jobs):
            found.append(due if due == jobs else due[:1])
    return found


def job_key(check: Check) -> str:
    """Return the key by which a job is remembered as rerun: its workflow run and its name."""
    return f"{check.workflow_run_id}/{check.name}"
