"""Converts GitHub's check runs and statuses to `Check`s. An unknown outcome counts as a failure.

A commit's rollup lists them, but it does not tell all. It lacks a workflow run that has no job yet,
or that failed before its first. A rerun takes its jobs out of it for some seconds, and the attempts
that they replace for good. The commit's check suites make up for both.
"""

import math
from datetime import datetime

from stacktool.forge.github.nodes import Commit, Identified, Node, Page, Partial, items
from stacktool.stack.pulls import Check, CheckState
from stacktool.values import replace

_PASSES = frozenset({"SUCCESS", "NEUTRAL", "SKIPPED"})
_TESTING_EVENTS = frozenset({"push", "pull_request", "pull_request_target", "merge_group"})
"""The events whose runs test a commit. A run for a timer, say, only happens to hang on one."""
_RUN_ENDINGS = {
    "ACTION_REQUIRED": "waits for a maintainer to approve its run",
    "CANCELLED": "was cancelled",
    "STARTUP_FAILURE": "failed before its first job, as when its workflow file is not valid",
}


class Workflow(Identified):
    name: str = ""
    resource_path: str = ""


class WorkflowRun(Identified):
    event: str = ""
    run_attempt: int = 1
    url: str = ""
    workflow: Workflow | None = None


class CheckSuite(Partial):
    database_id: int | None = None
    status: str = "COMPLETED"
    conclusion: str | None = None
    created_at: datetime | None = None
    app: Identified | None = None
    workflow_run: WorkflowRun | None = None

    @property
    def is_workflow_run(self) -> bool:
        """Whether the suite is a run of Actions that tests the commit.

        Every other App that may report checks gets a suite too, which stays queued if it never
        does.
        """
        run = self.workflow_run
        return run.event in _TESTING_EVENTS if run else "workflowRun" in self.denied

    def check(self, name: str, status: str, conclusion: str | None) -> Check:
        """Build a `Check` of this suite, with the workflow and App that the suite names."""
        run = self.workflow_run
        workflow = run.workflow if run else None
        # Where its workflow or App is hidden, only a rerun in its own suite can replace a check.
        source = f"check suite {self.database_id}" if self.denied else ""
        return Check(
            name=name,
            state=_check_state(status == "COMPLETED", conclusion),
            source=f"{workflow.name} ({run.event})" if run and workflow else source,
            app_id=self.app.database_id if self.app else None,
            workflow_run_id=run.database_id if run else None,
            cancelled=conclusion in ("CANCELLED", "STALE"),
            skipped=conclusion == "SKIPPED",
            workflow=workflow.name if workflow else "",
            workflow_id=workflow.database_id if workflow else None,
            workflow_file=workflow.resource_path.rpartition("/")[2] if workflow else "",
            more_to_come=bool(run or "workflowRun" in self.denied) and self.status != "COMPLETED",
            is_app_hidden="app" in self.denied,
            is_workflow_hidden="workflowRun" in self.denied,
        )

    def whole_run(self) -> Check:
        """Build one `Check` for the whole run, for when its jobs do not show its state."""
        run = self.workflow_run
        name = run.workflow.name if run and run.workflow else "GitHub Actions"
        status = "WAITING" if self.conclusion == "ACTION_REQUIRED" else self.status
        return replace(
            self.check(name, status, self.conclusion),
            order=(self.created_at.timestamp() if self.created_at else 0, 0),
            url=run.url if run else "",
            summary=_RUN_ENDINGS.get(self.conclusion or "", ""),
            is_whole_run=True,
        )


class CheckRun(Node, tag_field="__typename", tag=True):
    name: str
    status: str
    check_suite: CheckSuite
    database_id: int | None = None
    conclusion: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    details_url: str | None = None
    title: str | None = None

    def value(self) -> Check:
        """Convert the check run to stacktool's `Check`."""
        # A rerun that still waits has no start, and must outrank the run that it replaces.
        unstarted = 0 if self.status == "COMPLETED" else math.inf
        started = self.started_at.timestamp() if self.started_at else unstarted
        return replace(
            self.check_suite.check(self.name, self.status, self.conclusion),
            order=(started, self.database_id or 0),
            url=self.details_url or "",
            summary=self.title or "",
            run_id=self.database_id,
            ended=self.completed_at.timestamp() if self.completed_at else 0,
        )


class StatusContext(Node, tag_field="__typename", tag=True):
    context: str
    state: str
    created_at: datetime
    target_url: str | None = None
    description: str | None = None

    def value(self) -> Check:
        """Convert the commit status to stacktool's `Check`."""
        return Check(
            name=self.context,
            state=_check_state(self.state not in ("PENDING", "EXPECTED"), self.state),
            kind="status",
            order=(self.created_at.timestamp(), 0),
            url=self.target_url or "",
            summary=self.description or "",
        )


def _check_state(is_done: bool, outcome: str | None) -> CheckState:
    """Turn GitHub's outcome of a check into pending, passed or failed."""
    if not is_done:
        return "pending"
    return "passed" if outcome in _PASSES else "failed"


Checks = Page[CheckRun | StatusContext]


class Rollup(Node):
    contexts: Checks
    commit: Commit | None = None


class CheckedCommit(Partial):
    """A commit with its checks and check suites. The lists grow as further pages are read."""

    oid: str = ""
    committed_date: datetime | None = None
    status_check_rollup: Rollup | None = None
    check_suites: Page[CheckSuite] | None = None
    failed_attempts: tuple[CheckRun, ...] = ()
    """The failed jobs, in any attempt, if one of the commit's workflows was run again."""

    @property
    def hides_checks(self) -> bool:
        """Whether the token was denied some or all of the commit's checks."""
        rollup = self.status_check_rollup
        return None in rollup.contexts.nodes if rollup else "statusCheckRollup" in self.denied

    @property
    def was_rerun(self) -> bool:
        """Whether any workflow run on the commit is past its first attempt."""
        runs = (suite.workflow_run for suite in items(self.check_suites))
        return any(run and run.run_attempt > 1 for run in runs)

    def checks(self) -> list[Check]:
        """Return the commit's checks, with replaced attempts and the runs that no job shows."""
        rows = self.status_check_rollup.contexts.items if self.status_check_rollup else []
        jobs: dict[int | None, list[CheckRun]] = {}
        for row in rows:
            if isinstance(row, CheckRun):
                jobs.setdefault(row.check_suite.database_id, []).append(row)
        # Until a rerun's job is back, its failed attempt must not pass for the newest.
        replaced = (
            attempt
            for attempt in self.failed_attempts
            for shown in [jobs.get(attempt.check_suite.database_id, [])]
            if any(job.name == attempt.name for job in shown)
            and all(job.database_id != attempt.database_id for job in shown)
        )
        untold = (
            suite.whole_run()
            for suite in items(self.check_suites)
            if suite.is_workflow_run and not _tell_of(suite, jobs.get(suite.database_id, []))
        )
        return [*(row.value() for row in (*replaced, *rows)), *untold]


def _tell_of(suite: CheckSuite, jobs: list[CheckRun]) -> bool:
    """Return whether the jobs show their run's state: some exist, and fail if it did."""
    has_failed = _check_state(suite.status == "COMPLETED", suite.conclusion) == "failed"
    return any(job.conclusion not in _PASSES for job in jobs) if has_failed else bool(jobs)
