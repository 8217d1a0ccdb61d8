"""GitHub's two kinds of check, runs and statuses. An outcome that is unknown here is a failure."""

import math
from datetime import datetime

from stacktool.forge.github.nodes import Commit, Identified, Node, Page, Partial
from stacktool.stack.pulls import Check, CheckState

_PASSES = frozenset({"SUCCESS", "NEUTRAL", "SKIPPED"})


class Workflow(Identified):
    name: str = ""


class WorkflowRun(Identified):
    event: str = ""
    workflow: Workflow | None = None


class CheckSuite(Partial):
    database_id: int | None = None
    status: str = "COMPLETED"
    app: Identified | None = None
    workflow_run: WorkflowRun | None = None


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
        suite = self.check_suite
        app, run = suite.app, suite.workflow_run
        workflow = run and run.workflow
        # Where its workflow or App is hidden, only a rerun in its own suite can replace a check.
        source = f"check suite {suite.database_id}" if suite.denied else ""
        is_done = self.status == "COMPLETED"
        # A rerun that still waits has no start, and must outrank the run that it replaces.
        unstarted = 0 if is_done else math.inf
        started = self.started_at.timestamp() if self.started_at else unstarted
        return Check(
            name=self.name,
            state=_check_state(is_done, self.conclusion),
            order=(started, self.database_id or 0),
            source=f"{workflow.name} ({run.event})" if run and workflow else source,
            app_id=app.database_id if app else None,
            url=self.details_url or "",
            summary=self.title or "",
            run_id=self.database_id,
            workflow_run_id=run.database_id if run else None,
            cancelled=self.conclusion in ("CANCELLED", "STALE"),
            ended=self.completed_at.timestamp() if self.completed_at else 0,
            workflow=workflow.name if workflow else "",
            workflow_id=workflow.database_id if workflow else None,
            more_to_come=bool(run or "workflowRun" in suite.denied) and suite.status != "COMPLETED",
            is_app_hidden="app" in suite.denied,
            is_workflow_hidden="workflowRun" in suite.denied,
        )


class StatusContext(Node, tag_field="__typename", tag=True):
    context: str
    state: str
    created_at: datetime
    target_url: str | None = None
    description: str | None = None

    def value(self) -> Check:
        return Check(
            name=self.context,
            state=_check_state(self.state not in ("PENDING", "EXPECTED"), self.state),
            kind="status",
            order=(self.created_at.timestamp(), 0),
            url=self.target_url or "",
            summary=self.description or "",
        )


def _check_state(is_done: bool, outcome: str | None) -> CheckState:
    if not is_done:
        return "pending"
    return "passed" if outcome in _PASSES else "failed"


Checks = Page[CheckRun | StatusContext]


class Rollup(Node):
    contexts: Checks
    commit: Commit | None = None


class CheckedCommit(Partial):
    status_check_rollup: Rollup | None = None
