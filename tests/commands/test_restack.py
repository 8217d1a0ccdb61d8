"""A branch moves only when its owner would expect that, and its undo log goes where it goes."""

import os
import signal
import time

import pytest


def test_restack_leaves_a_backup_where_it_is_and_moves_what_has_work_on_top(abc):
    abc.git("branch", "backup")
    abc.git("switch", "-q", "-c", "side")
    abc.commit("Side")
    abc.git("switch", "-q", "work")
    kept = abc.git("rev-parse", "backup")
    abc.write({"a.txt": "an experiment\n"})
    abc.run("amend", 1)

    said = abc.run("restack").output

    assert abc.git("rev-parse", "backup", "side~").split() == [kept, abc.sha("C")]
    assert "stay as they are: backup" in said
    abc.run("restack", "--update-refs")
    assert abc.git("rev-parse", "backup") == abc.sha("C")


@pytest.mark.parametrize("command", ["restack", "top"])
def test_a_backup_stays_when_the_rest_is_put_back_on_an_edit_by_git(abc, command):
    abc.git("branch", "backup")
    kept = abc.git("rev-parse", "backup")
    abc.run("down")
    abc.write({"b.txt": "mended\n"})
    abc.git("commit", "-q", "--amend", "--no-edit")

    abc.run(command)

    assert abc.git("rev-parse", "backup") == kept


def test_a_backup_of_what_was_dropped_is_no_work_of_its_own(abc):
    abc.git("branch", "backup")
    kept = abc.git("rev-parse", "backup")
    abc.run("drop", 3)
    abc.write({"a.txt": "an experiment\n"})
    abc.run("amend", 1)

    abc.run("restack")

    assert abc.git("rev-parse", "backup") == kept


@pytest.fixture
def second(abc, tmp_path):
    """Another worktree, while the first stands on B."""
    abc.git("worktree", "add", "-q", tmp_path / "second", "main")
    abc.run("down")
    return tmp_path / "second"


def test_sync_all_in_another_worktree_does_not_strand_a_visit(abc, origin, second):
    origin.commit("main", "bob", {"app.py": "2\n"})

    assert "has checked out a commit" in abc.run("sync", "--all", cwd=second, status=None).output

    abc.write({"b.txt": "mended\n"})
    abc.run("amend")
    assert abc.git("show", "work:b.txt") == "mended"


def test_the_branch_of_a_visit_cannot_be_edited_from_another_worktree(abc, second):
    abc.git("-C", second, "switch", "-q", "work")

    assert "has checked out a commit" in abc._in_process(["drop", "1"], second).stderr


def test_a_submit_from_another_worktree_takes_a_visit_along(ann, tmp_path):
    ann.git("switch", "-q", "-c", "work")
    ann.stack("A", "B", "C")
    ann.git("worktree", "add", "-q", "-b", "side", tmp_path / "second", "work")
    ann.run("down")

    assert ann._in_process(["submit"], tmp_path / "second").status == 0

    assert ann.git("rev-parse", "HEAD") == ann.git("rev-parse", "work~")
    assert "in work" in ann.run("top").stdout


def test_the_undo_log_follows_a_renamed_branch_and_not_its_old_name(abc):
    abc.run("drop", 2)
    abc.git("branch", "-m", "better-name")
    abc.git("switch", "-q", "-c", "work", "main")
    assert "nothing to undo" in abc.run("undo", status=3).stderr
    abc.git("switch", "-q", "better-name")

    abc.run("undo")
    assert abc.titles() == ["A", "B", "C"]
    abc.git("branch", "-m", "best-name")
    abc.run("redo")
    assert abc.titles() == ["A", "C"]


def test_a_new_branch_does_not_inherit_the_rewrites_of_a_deleted_one(abc):
    abc.run("drop", 2)
    abc.git("switch", "-q", "main")
    abc.git("branch", "-D", "work")
    abc.git("switch", "-q", "-c", "work")
    abc.commit("Other")

    assert abc.run("undo", "--list", "--json").json["rewrites"] == []
    assert "nothing to undo" in abc.run("undo", status=3).stderr


@pytest.mark.parametrize(
    ("event", "condition", "titles", "words"),
    [
        ("post-rewrite", ":", ["A", "C"], "was done by then"),
        ("reference-transaction", "[ $1 = committed ] && grep -q heads/work", "AC", "was done by"),
        ("reference-transaction", "grep -q checkpoint", ["A", "B", "C"], "was not carried out"),
    ],
)
def test_after_ctrl_c_the_message_says_whether_the_edit_was_made(
    abc, tmp_path, event, condition, titles, words
):
    reached, hook = tmp_path / "reached", abc.path / ".git" / "hooks" / event
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{condition} || exit 0\nrm \"$0\"; touch '{reached}'; sleep 30\n")
    hook.chmod(0o755)
    process, deadline = abc.start("drop", "HEAD~1"), time.monotonic() + 60
    while not reached.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT)

    assert words in " ".join(process.communicate(timeout=60)[1].split())
    assert abc.titles() == list(titles)
    assert abc.git("status", "--porcelain") == ""


def test_restack_gives_a_branch_no_commits_of_another_that_cancel_each_other(abc):
    abc.git("switch", "-q", "-c", "side")
    abc.commit("Side")
    abc.git("switch", "-q", "work")
    abc.commit("Add debug", {"debug.txt": "a secret\n"})
    abc.git("rm", "-q", "debug.txt")
    abc.git("commit", "-q", "-m", "Remove debug")
    abc.run("move", 2, "--bottom")

    abc.run("restack")

    assert abc.git("log", "--format=%s", "-4", "side").split() == ["Side", "C", "A", "B"]
