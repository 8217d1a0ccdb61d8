"""With the real `jj`, which keeps its change ids through everything."""

import shlex

import pytest

from tools.harness.jujutsu import Jj
from tools.harness.looking import lines, submitted


@pytest.fixture(params=["colocated", "plain"])
def jj(request, ann, tools):
    return Jj(ann, tools, request.param)


def test_submit_status_land_and_sync_keep_the_change_ids(jj, ann, origin):
    jj.commit("A")
    jj.commit("B")
    jj.write({"c.txt": "C\n"})
    ids = jj.log()
    assert submitted(ann) == ["created"] * 2
    jj("describe", "-m", "C")

    changes = ann.run("submit", "--json").json["changes"]

    assert [change["commit"] for change in changes] == jj.log("commit_id")
    assert jj.log() == jj.log(revset="mutable()") == ids
    jj.assert_healthy()
    ann.run("submit")
    assert ann.wrote_nothing()
    [stack] = ann.run("status", "--json").json["stacks"]
    assert [change["local"] for change in stack["changes"]] == ["in-step"] * 3
    jj.write({"c.txt": "edited\n"})
    assert "+edited" in ann.run("diff").stdout
    ann.run("land", ids[0])
    ann.run("sync", "--submit")
    assert jj.log() == ids[1:] and "Stack-Change-Id" not in origin.pulls[2].body
    jj.assert_healthy()


@pytest.mark.long
def test_a_backport_leaves_jjs_commits_alone(jj, ann, origin):
    origin.set_branch("release/1", "bob", "main")
    jj.commit("A")
    ann.run("submit")
    ann.run("land", 1)
    before = jj.log("commit_id")

    ann.run("backport", 1, "--onto", "release/1")

    assert ann.open_pull_requests() == ["#2 [release/1] A"] and jj.log("commit_id") == before


def test_the_half_with_the_recorded_change_id_keeps_the_pull_request(jj, ann):
    jj.commit("Both", {"one.txt": "1\n", "two.txt": "2\n"})
    ann.run("submit")
    [kept] = jj.log()
    ann.env["JJ_EDITOR"] = "true"
    jj("split", "-r", kept, "one.txt")

    changes = ann.run("submit", "--json").json["changes"]

    numbers = dict(zip(jj.log(), (change["number"] for change in changes), strict=True))
    assert numbers.pop(kept) == 1 and [*numbers.values()] == [2]
    assert submitted(ann) == ["unchanged"] * 2


def test_a_conflict_with_trunk_is_left_to_jj(jj, ann, origin):
    jj.commit("A", {"a.txt": lines()})
    origin.commit("main", "bob", {"a.txt": "theirs\n"})

    run = ann.run("sync", status=4)

    assert f"jj resolve -r {jj.log()[0][:8]}" in run.stderr and "a.txt" in run.output
    assert "jj resolve" in ann.run("submit", status=3).stderr


def test_a_fork_without_bookmarks_is_live_work(jj, ann):
    jj.commit("Shared")
    jj.commit("First")
    ann.run("submit")
    jj("new", "@--")
    jj.commit("Second")

    assert "abandon" not in ann.run("submit").output
    assert "├─╯" in ann.run("status").stdout


def test_editing_is_jjs_job_and_doctor_keeps_our_branches_mutable(jj, ann):
    jj.commit("A")
    for command, instead in (
        ("amend", "jj squash"),
        ("drop HEAD", "jj abandon"),
        ("undo", "jj undo"),
    ):
        assert instead in ann.run(*command.split(), status=3).stderr

    def finding():
        findings = ann.run("doctor", "--json").json["findings"]
        return next(one for one in findings if one["check"] == "jujutsu")

    jj(*shlex.split(finding()["remedy"].split("`")[1])[1:])
    assert finding()["level"] == "ok"
    ann.run("submit")
    jj("git", "fetch")
    assert not jj.log(revset="divergent() | (immutable() ~ ::trunk())")


def test_a_commit_that_jj_keeps_private_is_not_pushed(jj, ann):
    jj("config", "set", "--repo", "git.private-commits", "description(glob:'private:*')")
    jj.commit("private: my own settings", {"local.env": "KEY=hunter2\n"})
    jj.commit("A")

    def advice(*args):
        error = ann.run("submit", *args, "--json", status=3).json["error"]
        assert "private: my own settings is private" in error["message"] and ann.wrote_nothing()
        return shlex.split(error["hint"].split("`")[1])[1:]

    advice("--dry-run")
    jj(*advice())
    ann.run(*advice())

    assert ann.open_pull_requests() == ["#1 A"]
    assert ann.remote_git("log", "--branches", "--", "local.env") == ""


def test_jj_may_wrap_its_log_in_a_narrow_terminal(jj, ann):
    jj("config", "set", "--repo", "ui.log-word-wrap", "true")
    jj.commit("A")
    ann.env["COLUMNS"] = "30"

    assert submitted(ann) == ["created"]
