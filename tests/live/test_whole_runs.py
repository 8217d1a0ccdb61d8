"""Whole runs, on forges that behave."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.sandbox.contract import check_traffic
from tools.harness.gitea_repository import Repository
from tools.live import replay
from tools.live.__main__ import TRIALS
from tools.live.experiments import actions
from tools.live.ownership import README

NAMES = {trial.name for trial in TRIALS}


def test_all_holds_on_the_sandbox_and_its_recording_replays(sandbox, spare, live):
    run = live.run()
    assert run.skipped.keys() == {
        "contract/teams",
        "contract/an-open-issue-is-found-by-its-label",
        "contract/a-reader-is-known-as-one",
        "assumption/free-plan",
        "assumption/app-identity",
    }
    assert run.held.keys() == NAMES - run.skipped.keys()
    assert all("needs " in text for text in run.skipped.values())

    assert (list(spare.branches()), spare.files()) == (["main"], {"README.md": README})
    assert (spare.open_pulls(), spare.rules, spare.labels) == ([], [], {})
    assert not spare.settings.delete_on_merge
    assert not [update for update in spare.ref_log if update.forced and update.branch == "main"]
    assert [path.name for path in live.folder.parent.iterdir()] == [live.folder.name]
    if os.environ.get("STACKTOOL_TEST_DATA"):
        # One of each shape of request, held to GitHub's own schemas.
        shapes = {
            re.sub(r"\w*\d\w*", "N", f"{call.method} {call.path} {call.query} {call.body}"): call
            for call in sandbox.traffic.requests
            if not call.headers["user-agent"].startswith("stacktool")
        }
        assert len(shapes) > 40
        check_traffic(shapes.values())

    # The sandbox of the replay has no stand-ins for the workflows.
    need_ci = ("one-run-a-push", "no-green-gap", "job-log", "rerun-shows", "paths-of-a-new-branch")
    assert replay.differences(live.folder).keys() == {f"assumption/{name}" for name in need_ci}


@pytest.mark.long
def test_one_token_is_enough_and_a_used_repository_serves_again(spare, live):
    live.run("contract/merging-twice")
    live.tokens.pop()
    run = live.run("week/chain", "contract/comments", "contract/pull-requests")
    assert "without approvals" in run.held["week/chain"]
    assert "LIVE_SECOND_TOKEN" in run.skipped["contract/comments"]
    assert len(run.held) == 3


def test_a_reader_as_the_second_account(spare, live):
    spare.grant("bob", "read")
    assert len(live.run("contract/a-reader").held) == 1


@pytest.mark.long
def test_the_contract_and_the_week_hold_on_gitea(gitea_server, live_on_gitea):
    """tests/forge has the whole contract on Gitea. This is each thing that a live host does."""
    contract = ("a-read-", "labels", "verdicts", "merging-twice")
    run = live_on_gitea.run(*(f"contract/{name}" for name in contract), "week/chain", "assumption")
    assert {"week/chain", "assumption/reordering"} < run.held.keys() and len(run.held) == 7
    assert all("needs GitHub" in text for text in run.skipped.values())
    repo = Repository(gitea_server, urlsplit(live_on_gitea.url).path[1:])
    assert (list(repo.branches()), repo.open_pulls()) == (["main"], [])
    assert repo.git("ls-tree", "--name-only", "main") == "README.md"
    assert repo.call("GET", "labels").json() == []


def test_the_manual_lists_every_assumption():
    page = (Path(__file__).parents[2] / "docs/contributing/live.md").read_text()
    names = [name.partition("/")[2] for name in NAMES if name.startswith("assumption/")]
    assert [name for name in names if f"| `{name}` |" not in page] == []


def test_the_workflows_that_the_sandbox_cannot_run_are_valid(tools):
    for text in (actions.REVISION, actions.STAGES, actions.FAILING, actions.IDLE):
        done = subprocess.run(
            [tools / "actionlint", "-"], input=text, text=True, capture_output=True
        )
        assert not done.returncode, done.stdout
