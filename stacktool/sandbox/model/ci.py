"""Checks, and a stand-in for Actions that starts them when GitHub would and at no other time."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from stacktool.sandbox.git.trees import Files
from stacktool.sandbox.model.checks import PASSING, Annotation, Check, CheckSuite, Status
from stacktool.sandbox.model.records import Pull
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.rules import glob
from stacktool.sandbox.model.site import ACTIONS
from stacktool.sandbox.model.state import RepositoryState

_SKIP = re.compile(r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]", re.IGNORECASE)
_RERUN_DELAY = 12


@dataclass(frozen=True)
class Outcome:
    conclusion: str
    title: str | None = None
    summary: str | None = None
    annotations: Sequence[Annotation] = ()
    log: str = ""


Verdict = bool | str | Outcome


@dataclass(eq=False)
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
    delay: float = 5
    """How long after its event a run starts. Until then, nothing shows that it will."""
    rerun_delay: float = _RERUN_DELAY
    disabled: bool = False

    @property
    def path(self) -> str:
        return f".github/workflows/{self.name}.yml"

    @property
    def text(self) -> str:
        """The contents of the workflow's file, in JSON, which is YAML too."""
        filters = {"branches": self.branches, "paths": self.paths}
        events = {event: {key: x for key, x in filters.items() if x} for event in self.on}
        job = {"runs-on": "ubuntu-latest", "steps": [{"run": "make"}]}
        return json.dumps({"name": self.name, "on": events, "jobs": {self.name: job}}) + "\n"


@dataclass(eq=False)
class Start:
    """A run or a rerun that is due."""

    workflow: Workflow | None
    sha: str
    action: Callable[[], None]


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
    suite.attempt = max(suite.attempt, 1 + sum(other.name == name for other in suite.checks))
    suite.checks.append(check)
    suite.waiting.discard(name)
    repo.checks.setdefault(suite.sha, []).append(check)
    repo.announce("check_run", "created", suite.app, check)
    return check


def suite_for(repo: RepositoryState, sha: str, app: str, workflow: str | None) -> CheckSuite:
    """Return the newest check suite of this App and workflow on a commit, or a new one."""
    for suite in reversed(repo.suites.get(sha, [])):
        if (suite.app, suite.workflow) == (app, workflow):
            return suite
    return new_suite(repo, sha, app, workflow)


def new_suite(repo: RepositoryState, sha: str, app: str, workflow: str | None) -> CheckSuite:
    repo.site.app_ids.setdefault(app, repo.site.add_user(app).id)
    suite = repo.site.register(CheckSuite(repo=repo, sha=sha, app=app, workflow=workflow))
    repo.suites.setdefault(sha, []).append(suite)
    return suite


def conclude(check: Check, outcome: Outcome) -> None:
    """Complete a check with an outcome, and send the webhooks for it."""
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
    """Start the `pull_request` workflows on the test merge, unless that has a conflict."""
    repo = pull.repo
    if not repo.workflows or _is_skipped(repo, pull.head_sha, who):
        return
    workflows = triggered(repo, "pull_request", pull.governing_branch, lambda: pull.changed_paths)
    if workflows and (tree := repo.history.merge(pull.base_tip, pull.head_sha)):
        for workflow in workflows:
            _start(repo, workflow, "pull_request", pull.head_sha, pull.head, tree, pull.number)


def start_for_push(repo: RepositoryState, branch: str, old: str | None, new: str, who: str) -> None:
    """Start the `push` workflows whose filters match this update of a branch."""
    if not repo.workflows or _is_skipped(repo, new, who):
        return

    def paths() -> list[str]:
        return repo.history.changed_paths(old or _fork_point(repo, branch, new), new)

    for workflow in triggered(repo, "push", branch, paths):
        _start(repo, workflow, "push", new, branch, repo.history.tree(new))


def _fork_point(repo: RepositoryState, branch: str, tip: str) -> str | None:
    """Return the commit that a new branch is compared with: the one below those pushed."""
    known = {update.new for update in repo.ref_log if update.new and update.branch != branch}
    pushed = repo.history.between(known, tip)
    shas = {commit.sha for commit in pushed}
    parents = (parent for commit in pushed for parent in commit.parents if parent not in shas)
    return next(parents, repo.tip(repo.default_branch))


def start_for_group(pull: Pull, branch: str, sha: str) -> None:
    """Start the `merge_group` workflows on a merge queue's commit."""
    repo = pull.repo
    for workflow in triggered(repo, "merge_group", pull.governing_branch, None):
        _start(repo, workflow, "merge_group", sha, branch, repo.history.tree(sha), pull.number)


def rerun(suite: CheckSuite, *, failed_only: bool = False, only: Check | None = None) -> None:
    """Run a suite's jobs again on the same commit. Until they start, the rollup omits them."""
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
    suite.is_queued = True
    runs = {run.check: run for run in suite.repo.runs}

    def begin() -> None:
        suite.is_queued = False
        attempts = [(runs.get(check), add_check(suite, check.name)) for check in checks]
        for run, again in attempts:
            if run:
                _launch(replace(run, check=again))

    workflow = next((runs[check].workflow for check in checks if check in runs), None)
    delay = workflow.rerun_delay if workflow else _RERUN_DELAY if suite.workflow else 0
    _schedule(suite.repo, delay, Start(workflow, suite.sha, begin))


def start_now(repo: RepositoryState, start: Start) -> None:
    if start in repo.starting:
        repo.starting.remove(start)
        start.action()


def _schedule(repo: RepositoryState, delay: float, start: Start) -> None:
    repo.starting.append(start)
    if delay:
        repo.site.set_alarm(delay, lambda: start_now(repo, start))
    else:
        start_now(repo, start)


def _is_skipped(repo: RepositoryState, sha: str, who: str) -> bool:
    """Return whether a push starts no CI: Actions made it, or its message has `[skip ci]`."""
    return who == ACTIONS or bool(_SKIP.search(repo.objects.commit(sha).message))


def triggered(
    repo: RepositoryState, event: str, branch: str, paths: Callable[[], list[str]] | None
) -> list[Workflow]:
    """Return the enabled workflows whose event, branch and path filters all match."""

    def passes(patterns: Sequence[str], names: list[str]) -> bool:
        return any(glob(pattern).fullmatch(name) for pattern in patterns for name in names)

    return [
        workflow
        for workflow in repo.workflows
        if event in workflow.on
        and not workflow.disabled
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
    """Schedule a run of a workflow, which gets its check after the workflow's delay."""

    def begin() -> None:
        suite = new_suite(repo, sha, ACTIONS, workflow.name)
        suite.event, suite.branch = event, branch
        check = add_check(suite, workflow.name)
        _launch(Run(workflow, check, event, sha, branch, pull, Files(repo.objects, tree)))

    _schedule(repo, workflow.delay, Start(workflow, sha, begin))


def _launch(run: Run) -> None:
    """Record a run, and finish it now, after its duration, or if pending not at all."""
    repo = run.check.suite.repo
    repo.runs.append(run)
    if run.workflow.duration:
        repo.site.set_alarm(run.workflow.duration, run.finish)
    elif not run.workflow.pending:
        run.finish()
