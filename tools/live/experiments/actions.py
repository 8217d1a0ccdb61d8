"""When Actions runs, and who may push its files. Each workflow is on trunk for one experiment."""

from functools import partial
from typing import Any

from tools.live.account import Account
from tools.live.clone import GitFailed
from tools.live.repository import Repository, until
from tools.live.verdicts import Needs

_RUN_SECONDS = 600
_FILE = ".github/workflows/live.yml"
REVISION = """\
name: revision
on: pull_request
concurrency:
  group: revision-${{ github.event.number }}
  cancel-in-progress: true
jobs:
  diff:
    runs-on: ubuntu-latest
    timeout-minutes: 2
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - run: test "$(git diff --name-only HEAD^ HEAD | wc -l)" = 1
  later:
    needs: diff
    runs-on: ubuntu-latest
    timeout-minutes: 2
    strategy:
      matrix:
        part: [1, 2]
    steps:
      - run: "true"
"""
STAGES = """\
name: stages
on: pull_request
jobs:
  first:
    runs-on: ubuntu-latest
    timeout-minutes: 2
    steps:
      - run: sleep 10
  second:
    needs: first
    runs-on: ubuntu-latest
    timeout-minutes: 2
    steps:
      - run: "true"
"""
FAILING = """\
name: failing
on: pull_request
jobs:
  fail:
    runs-on: ubuntu-latest
    timeout-minutes: 2
    steps:
      - run: |
          echo "::error file=fail-1.txt,line=1::Wrong"
          echo "The last words"
          exit 1
"""
FILTERED = """\
name: filtered
on:
  push:
    paths: ["filtered-*"]
jobs:
  pass:
    runs-on: ubuntu-latest
    timeout-minutes: 2
    steps:
      - run: "true"
"""
_ATTEMPTS = """... on Commit { checkSuites(first: 20) { nodes {
    checkRuns(first: 20, filterBy: {checkType: ALL}) { nodes { conclusion } }
} } }"""
IDLE = STAGES.replace("pull_request", "workflow_dispatch")


def one_run_a_push(repo: Repository) -> None:
    """One push of a base and a head starts one run, which sees that change's diff alone."""
    _add_workflow(repo, REVISION)
    clone, numbers = repo.submit(repo.count(5), "Revise")
    _await_start(repo, repo.pull(numbers[0])["head"]["sha"])
    clone.amend("Revise 1")
    changes = clone.run("submit", "--json").json["changes"]
    for change in changes:
        until(partial(_runs, repo, change["head"]), repo.patience)
        until(partial(_have_ended, repo, change["head"]), _RUN_SECONDS, 10)
    for change in changes:
        ends = [run["conclusion"] for run in _runs(repo, change["head"])]
        assert ends == ["success"], f"the runs of #{change['number']} ended as {ends}"


def no_green_gap(repo: Repository) -> str:
    """Between a job and one that needs it, there is no moment when all checks have passed."""
    _add_workflow(repo, STAGES)
    _, [number] = repo.submit(1, "Stage")
    head = repo.pull(number)["head"]["sha"]
    _await_start(repo, head)
    if not repo.ann.send("GET", f"commits/{head}/check-runs").is_success:
        raise Needs("a classic LIVE_TOKEN or a public repository, to read the checks")

    def ended() -> list[str]:
        checks = repo.ann.call("GET", f"commits/{head}/check-runs")["check_runs"]
        if any(check["conclusion"] == "failure" for check in checks):
            raise Needs("Actions, with minutes left: a job that cannot fail did")
        is_over = all(check["status"] == "completed" for check in checks)
        return [check["name"] for check in checks] if is_over else []

    if not (names := until(ended, _RUN_SECONDS, 0.5)):
        raise Needs("a runner that finishes two short jobs in ten minutes")
    assert "second" in names, f"at one moment the only checks were {names}, and had passed"
    return "looking twice a second"


def job_log(repo: Repository) -> None:
    """A job has the id of its check, and its log needs no token once the API has redirected."""
    _add_workflow(repo, FAILING)
    clone, [number] = repo.submit(1, "Fail")
    head = repo.pull(number)["head"]["sha"]
    _await_start(repo, head)
    until(partial(_have_ended, repo, head), _RUN_SECONDS, 10)
    [change] = clone.run("checks", "--log", "--json").json["changes"]
    if change["hidden"]:
        raise Needs("a classic LIVE_TOKEN or a public repository, to read the checks")
    [check] = change["failing"]
    assert "The last words" in (check["log"] or [])[-2:], f"the log ends in {check['log']}"
    places = [note["location"] and note["location"]["line"] for note in check["annotations"]]
    assert 1 in places, f"the annotations are {check['annotations']}"


def rerun_shows(repo: Repository) -> None:
    """A red commit never looks green during a rerun, and its suite keeps the first attempt."""
    _add_workflow(repo, FAILING)
    clone, [number] = repo.submit(1, "Fail")
    head = repo.pull(number)["head"]["sha"]
    _await_start(repo, head)
    until(partial(_have_ended, repo, head), _RUN_SECONDS, 10)
    [change] = clone.run("checks", "--rerun", "--json").json["changes"]
    if change["hidden"]:
        raise Needs("a classic LIVE_TOKEN or a public repository, to read the checks")

    def has_failed_again() -> bool:
        counts = clone.run("checks", "--json").json["changes"][0]["checks"]
        assert counts["failed"] or counts["pending"], f"at one moment the checks were {counts}"
        return all(run["run_attempt"] > 1 and run["conclusion"] for run in _runs(repo, head))

    until(has_failed_again, _RUN_SECONDS, 1)
    suites = repo.ann.read(f'object(oid: "{head}") {{ {_ATTEMPTS} }}')["object"]["checkSuites"]
    ends = [run["conclusion"] for suite in suites["nodes"] for run in suite["checkRuns"]["nodes"]]
    assert ends == ["FAILURE", "FAILURE"], f"the suites list the attempts {ends}"


def paths_of_a_new_branch(repo: Repository) -> None:
    """A new branch with trunk's files passes a path filter by its diff from its pushed parent."""
    _add_workflow(repo, FILTERED)
    trial = repo.commit("live/trial", {"filtered-1.txt": "1\n"})
    _await_start(repo, trial)
    own = repo.own
    own.git("revert", "--no-edit", "HEAD")
    own.git("push", "origin", "HEAD:refs/heads/live/trunk-alone")
    alone = own.git("rev-parse", "HEAD")
    assert until(partial(_runs, repo, alone), repo.patience), "no run has started"


def workflow_scope(repo: Repository) -> str:
    """A restack that only carries trunk's edits to workflows needs no `workflow` scope."""
    if not repo.second or repo.second.role == "read" or _may_push_workflows(repo, repo.second):
        raise Needs("LIVE_SECOND_TOKEN, of a writer and without the `workflow` scope")
    clone = repo.clone(repo.second)
    clone.stack("Change 1", "Change 2")
    clone.run("submit")
    _add_workflow(repo, IDLE)
    clone.run("sync", "--submit")
    return "a push to a fork was not tried"


def _may_push_workflows(repo: Repository, account: Account) -> bool:
    try:
        repo.commit("live/workflow", {_FILE: f"{IDLE}# A probe\n"}, by=account)
    except GitFailed as refusal:
        if "workflow" not in str(refusal).replace("live/workflow", ""):
            raise
        return False
    return True


def _add_workflow(repo: Repository, text: str) -> None:
    try:
        repo.commit(repo.default_branch, {_FILE: text})
    except GitFailed as refusal:
        raise Needs(f"a LIVE_TOKEN that may push workflows\n{refusal}") from None


def _await_start(repo: Repository, head: str) -> None:
    may_read = repo.ann.send("GET", f"actions/runs?head_sha={head}").is_success
    if not may_read or not until(partial(_runs, repo, head), repo.patience):
        raise Needs("Actions switched on, and a LIVE_TOKEN that can read its runs")


def _runs(repo: Repository, head: str) -> Any:
    return repo.ann.call("GET", f"actions/runs?head_sha={head}")["workflow_runs"]


def _have_ended(repo: Repository, head: str) -> bool:
    return all(run["status"] == "completed" for run in _runs(repo, head))
