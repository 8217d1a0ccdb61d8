"""Checks, and a stand-in for Actions that starts them when GitHub would and at no other time."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from stacktool.sandbox.git.trees import Files
from stacktool.sandbox.model.checks import PASSING, Annotation, Check, CheckSuite, Status
from stacktool.sandbox.model.records import Pull
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.rules import glob
from stacktool.sandbox.model.site import ACTIONS
from stacktool.sandbox.model.state import RepositoryState

_SKIP = re.compile(r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]", re.IGNORECASE)


@dataclass(frozen=True)
class Outcome:
    conclusion: str
    title: str | None = None
    summary: str | None = None
    annotations: Sequence[Annotation] = ()
    log: str = ""


Verdict = bool | str | Outcome


@dataclass
class Workflow:
    """A workflow of one job, whose check has the same name."""

    name: str
    on: Sequence[str] = ("pull_request",)
    branches: Sequence[str] | None = None
    paths: Sequence[str] | None = None
    verdict: Callable[[Mapping[str, str]], Verdict] = lambda files: True
    pending: bool = False
    """Whether runs wait for `finish`."""
    duration: float = 0
    """How long a run takes on the sandbox's clock."""


@dataclass(eq=False)
class Run:
    workflow: Workflow = field(repr=False)
    check: Check
    event: str
    sha: str
    branch: str
    pull: int | None
    files: Mapping[str, str] = field(repr=False)

    @property
    def name(self) -> str:
        return self.workflow.name

    @property
    def conclusion(self) -> str | None:
        return self.check.conclusion

    def finish(self, verdict: Verdict | None = None) -> None:
        """Ends the run, by default as the workflow's own verdict says."""
        with self.check.suite.repo.site.lock:
            if self.conclusion:
                return
            if verdict is None:
                verdict = self.workflow.verdict(self.files)
            if isinstance(verdict, bool):
                verdict = "success" if verdict else "failure"
            conclude(self.check, Outcome(verdict) if isinstance(verdict, str) else verdict)


def add_check(suite: CheckSuite, name: str) -> Check:
    repo = suite.repo
    check = repo.site.register(Check(suite=suite, name=name))
    check.details_url = check.url
    suite.checks.append(check)
    suite.waiting.discard(name)
    repo.checks.setdefault(suite.sha, []).append(check)
    repo.announce("check_run", "created", suite.app, check)
    return check


def suite_for(repo: RepositoryState, sha: str, app: str, workflow: str | None) -> CheckSuite:
    for check in reversed(repo.checks.get(sha, [])):
        if (check.suite.app, check.suite.workflow) == (app, workflow):
            return check.suite
    return new_suite(repo, sha, app, workflow)


def new_suite(repo: RepositoryState, sha: str, app: str, workflow: str | None) -> CheckSuite:
    repo.site.app_ids.setdefault(app, repo.site.add_user(app).id)
    return repo.site.register(CheckSuite(repo=repo, sha=sha, app=app, workflow=workflow))


def conclude(check: Check, outcome: Outcome) -> None:
    suite, repo = check.suite, check.suite.repo
    check.conclusion, check.completed_at = outcome.conclusion.lower(), repo.site.clock.now()
    check.title, check.summary = outcome.title, outcome.summary
    check.annotations, check.log = list(outcome.annotations), outcome.log
    repo.announce("check_run", "completed", suite.app, check)
    if suite.conclusion:
        repo.announce("check_suite", "completed", suite.app, suite)
        if suite.workflow:
            repo.announce("workflow_run", "completed", suite.app, suite)


def add_status(status: Status) -> Status:
    repo = status.repo
    repo.statuses.setdefault(status.sha, []).append(repo.site.register(status))
    repo.announce("status", None, status.creator, status)
    return status


def start_for_pull(pull: Pull, who: str) -> None:
    """Runs on the test merge, so not at all when there is a conflict."""
    repo = pull.repo
    if not repo.workflows or _is_skipped(repo, pull.head_sha, who):
        return
    workflows = _triggered(repo, "pull_request", pull.governing_branch, lambda: pull.changed_paths)
    if workflows and (tree := repo.history.merge(pull.base_tip, pull.head_sha)):
        for workflow in workflows:
            _start(repo, workflow, "pull_request", pull.head_sha, pull.head, tree, pull.number)


def start_for_push(repo: RepositoryState, branch: str, old: str | None, new: str, who: str) -> None:
    if not repo.workflows or _is_skipped(repo, new, who):
        return
    before = old or repo.tip(repo.default_branch)
    for workflow in _triggered(
        repo, "push", branch, lambda: repo.history.changed_paths(before, new)
    ):
        _start(repo, workflow, "push", new, branch, repo.history.tree(new))


def start_for_group(pull: Pull, branch: str, sha: str) -> None:
    repo = pull.repo
    for workflow in _triggered(repo, "merge_group", pull.governing_branch, None):
        _start(repo, workflow, "merge_group", sha, branch, repo.history.tree(sha), pull.number)


def rerun(suite: CheckSuite, *, failed_only: bool = False, only: Check | None = None) -> None:
    """Runs the same commit again. The earlier attempts stay in the rollup."""
    if suite.conclusion is None:
        raise Refusal(403, "This workflow is already running")
    if suite.repo.site.clock.now() > suite.created_at + 30 * 24 * 3600:
        words = "Unable to retry this workflow run because it was created over a month ago"
        raise Refusal(403, words)
    checks = [only] if only else suite.latest
    checks = [check for check in checks if not failed_only or check.conclusion not in PASSING]
    if not checks:
        raise Refusal(403, "This workflow run cannot be retried")
    suite.attempt += 1
    for check in checks:
        again = add_check(suite, check.name)
        if run := next((run for run in suite.repo.runs if run.check is check), None):
            _launch(Run(run.workflow, again, run.event, run.sha, run.branch, run.pull, run.files))


def _is_skipped(repo: RepositoryState, sha: str, who: str) -> bool:
    return who == ACTIONS or bool(_SKIP.search(repo.objects.commit(sha).message))


def _triggered(
    repo: RepositoryState, event: str, branch: str, paths: Callable[[], list[str]] | None
) -> list[Workflow]:
    def passes(patterns: Sequence[str], names: list[str]) -> bool:
        return any(glob(pattern).fullmatch(name) for pattern in patterns for name in names)

    return [
        workflow
        for workflow in repo.workflows
        if event in workflow.on
        and (workflow.branches is None or passes(workflow.branches, [branch]))
        and (workflow.paths is None or paths is None or passes(workflow.paths, paths()))
    ]


def _start(
    repo: RepositoryState,
    workflow: Workflow,
    event: str,
    sha: str,
    branch: str,
    tree: str,
    pull: int | None = None,
) -> None:
    name = workflow.name
    suite = CheckSuite(repo=repo, sha=sha, app=ACTIONS, workflow=name, event=event, branch=branch)
    check = add_check(repo.site.register(suite), name)
    _launch(Run(workflow, check, event, sha, branch, pull, Files(repo.objects, tree)))


def _launch(run: Run) -> None:
    repo = run.check.suite.repo
    repo.runs.append(run)
    if run.workflow.duration:
        repo.site.set_alarm(run.workflow.duration, run.finish)
    elif not run.workflow.pending:
        run.finish()
