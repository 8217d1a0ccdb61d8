"""Commands on different stacks run side by side, each in a worktree of its own."""

import json
import shlex
import sys

import pytest

from stacktool.sandbox import Fault
from tests.git.test_interruptions import MOMENTS, held_at


@pytest.fixture
def worktree(ann, tmp_path):
    """Makes a worktree on a new branch, with one commit for each title."""

    def worktree(name, *titles, start="origin/main"):
        folder = tmp_path / name
        ann.git("worktree", "add", "-q", "-b", name, folder, start)
        for title in titles:
            (folder / f"{title}.txt").write_text(f"{title}\n")
            ann.git("-C", folder, "add", ".")
            ann.git("-C", folder, "commit", "-qm", title)
        return folder

    return worktree


def all_at_once(developer, folders, *args):
    for process in [developer.in_worktree(folder).spawn(*args) for folder in folders]:
        _, said = process.communicate()
        assert process.returncode == 0, said


def titles(origin):
    return sorted(pull.title for pull in origin.pulls.values())


def test_four_submits_at_once_all_go_through(ann, origin, worktree):
    folders = [worktree(name, f"{name}1", f"{name}2") for name in "wxyz"]

    all_at_once(ann, folders, "submit")

    assert titles(origin) == [f"{name}{n}" for name in "wxyz" for n in (1, 2)]
    for folder in folders:
        ann.run("submit", cwd=folder)
        assert ann.wrote_nothing()


def test_two_worktrees_that_share_a_new_commit_open_it_once(ann, origin, worktree):
    one = worktree("one", "Shared", "One")
    two = worktree("two", "Two", start="one~")

    all_at_once(ann, [one, two], "submit")

    assert titles(origin) == ["One", "Shared", "Two"]


def test_what_one_worktree_decides_outlasts_a_submit_in_another(ann, origin, worktree):
    other = ann.in_worktree(worktree("agent", "Keep", "Drop"))
    other.run("submit")
    ann.commit("A")
    first, release = held_at(ann, MOMENTS["push"], "submit")

    try:
        other.run("drop", 2)
    finally:
        release()
    first.communicate()

    assert [one["number"] for one in other.run("submit", "--json").json["closed"]] == [2]


def test_a_landing_that_waits_holds_up_nothing(ann, origin):
    origin.protect("main", checks=["test"])
    ann.submit("A")
    landing, release = held_at(ann, MOMENTS["read"], "land", "--wait")

    try:
        ann.commit("B")
        ann.run("amend", "--title", "B, reworded")
    finally:
        landing.kill()
        release()
        landing.communicate()


def amending_meanwhile(developer):
    """A line of shell that rewords `HEAD` with a stacktool of its own."""
    return shlex.join([sys.executable, "-m", "stacktool", "amend", "--title", "Meanwhile"])


def test_an_open_editor_holds_no_lock_and_overwrites_nothing(ann):
    ann.commit("A")
    ann.env["GIT_EDITOR"] = f"{amending_meanwhile(ann)}; echo Typed >"

    refusal = ann.run("amend", "--edit", status=3).stderr

    assert "has moved in the meantime" in refusal and "Your message is kept" in refusal
    assert ann.titles() == ["Meanwhile"]


def test_a_wait_for_the_rate_limit_holds_no_lock(ann, sandbox, monkeypatch):
    ann.submit("A")
    ann.commit("B")
    limited = Fault(403, {"message": "secondary rate limit"}, headers={"retry-after": "60"})
    sandbox.trap(limited, match=MOMENTS["read"])
    amended = []

    def sleep(seconds):
        process = ann.start("amend", "--title", "B, reworded", "--json")
        amended.append(json.loads(process.communicate()[0])["ok"])
        sandbox.clock.advance(seconds)

    monkeypatch.setattr("stacktool.clock.sleep", sleep)
    refusal = ann._in_process(["sync"], ann.path).stderr

    assert amended == [True] and "has moved in the meantime" in refusal
    assert ann.titles() == ["A", "B, reworded"]


def test_advice_leads_to_the_worktree_that_has_the_branch(ann, worktree):
    folder = worktree("agent", "A")

    [stack] = ann.run("status", "--all", "--json").json["stacks"]

    assert shlex.split(stack["next"]["command"]) == ["cd", str(folder)]
