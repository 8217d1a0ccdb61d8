"""`sync --all` and `status --all`."""

import pytest

from tools.harness.branch_pulls import on_the_sandbox
from tools.harness.looking import everything


def begin(developer, branch, *titles, submit=True):
    developer.git("switch", "-q", "-c", branch, "main")
    developer.stack(*titles)
    if submit:
        developer.run("submit")


def outcomes(run):
    return {one["branch"]: one["outcome"] for one in run.json["branches"]}


@pytest.fixture
def morning(ann, bob, origin):
    begin(ann, "done", "Done")
    begin(ann, "half", "Lower", "Upper")
    begin(ann, "fresh", "Fresh", submit=False)
    begin(ann, "current", "Current")
    bob.run("land", 1)
    bob.run("land", 2)
    return ann


def test_one_query_and_one_fetch_bring_every_stack_up_to_date(morning):
    morning.write({"notes.txt": "staged\n"})
    before = everything(morning)

    run = morning.run("sync", "--all", "--yes", "--json")

    assert outcomes(run) == {
        **dict.fromkeys(["current", "fresh", "half"], "rebased"),
        "done": "deleted",
        "main": "fast-forwarded",
    }
    traffic = morning.sandbox.traffic
    assert (len(traffic.requests), len(traffic.fetches), morning.wrote_nothing()) == (1, 1, True)
    assert (
        len(
            set(morning.git("rev-parse", "main", "origin/main", "half~", "fresh~", "HEAD~").split())
        )
        == 1
    )
    morning.run("undo")
    assert everything(morning) == before


def test_without_a_terminal_nothing_is_deleted_unasked(morning):
    tip, before = morning.git("rev-parse", "done"), everything(morning)
    morning.run("sync", "--all", "--yes", "--dry-run")
    assert everything(morning) == before

    assert "--yes" in morning.run("sync", "--all").stderr
    assert morning.git("rev-parse", "done") == tip


def test_what_cannot_be_rebased_is_named_and_the_rest_go_on(morning, origin, tmp_path):
    origin.commit("main", "bob", {"current.txt": "theirs\n"}, "Conflict")
    morning.git("worktree", "add", "-q", tmp_path / "elsewhere", "fresh")
    tips = morning.git("rev-parse", "current", "fresh")

    found = outcomes(morning.run("sync", "--all", "--json", status=4))

    assert [found[name] for name in ("current", "fresh", "half")] == [
        "conflict",
        "skipped",
        "rebased",
    ]
    assert morning.git("rev-parse", "current", "fresh") == tips
    assert morning.git("status", "--porcelain", "--branch") == "## current"


def test_an_ordinary_branch_is_never_rebased_and_goes_once_it_is_merged(ann, origin):
    on_the_sandbox(ann, "merged")
    ann.git("switch", "-q", "main")
    on_the_sandbox(ann, "open")
    ann.git("switch", "-q", "main")
    origin.merge(1, "bob", "squash")

    assert outcomes(ann.run("sync", "--all", "--yes", "--json")) == {
        "main": "fast-forwarded",
        "merged": "deleted",
        "open": "skipped",
    }


def test_status_names_each_branch_with_unsubmitted_and_ordinary_work(morning):
    morning.git("switch", "-q", "main")
    on_the_sandbox(morning, "plain")
    morning.git("switch", "-q", "current")
    morning.commit("On top")

    stacks = morning.run("status", "--all", "--json").json["stacks"]

    assert {
        s["branch"]: [c["title"] for c in s["changes"] if c["state"] != "landed"] for s in stacks
    } == {
        "plain": ["Add plain"],
        "current": ["Current", "On top"],
        "half": ["Upper"],
        "fresh": ["Fresh"],
    }
    steps = {stack["branch"]: stack["next"]["command"] for stack in stacks}
    assert (steps["fresh"], steps["current"]) == ("git switch fresh", "stacktool submit")


def test_with_the_server_down_status_still_draws_the_stack(ann):
    ann.submit("Lower")
    ann.commit("Upper")
    ann.git("remote", "set-url", "origin", "http://127.0.0.1:1/acme/project.git")

    run = ann.run("status", status=1)

    drawn = [" ".join(line.split()) for line in run.stdout.splitlines()]
    assert drawn == ["○ new Upper not submitted", "● #1 Lower unknown", "┴ main"]
    assert "Reviews, checks and what has landed are unknown" in run.stderr
