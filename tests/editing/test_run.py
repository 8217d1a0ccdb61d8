"""`run`: a command on every change."""

import os
import select
import shutil
import signal
import sys
import time

import pytest

from tests.day.looking import everything, lines, show

UPPER = "for f in ?.txt; do tr a-z A-Z <$f >tmp && mv tmp $f; done"


def sh(developer, line, *options, status=0):
    return developer.run("run", *options, "--", "sh", "-c", line, status=status)


def outcomes(run):
    return [change["outcome"] for change in run.json["changes"]]


def eventually(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("it never happened")


def test_it_runs_on_each_change_and_again_only_where_the_tree_is_new(abc, tmp_path):
    line = f"echo $(git log -1 --format=%s) ?.txt >>{tmp_path}/log; touch z.txt"
    abc.run("down")
    (abc.path / "a.txt").write_text("uncommitted\n")
    before = everything(abc)

    assert outcomes(sh(abc, line, "--json")) == ["passed"] * 3

    assert (tmp_path / "log").read_text() == "A a.txt\nB a.txt b.txt\nC a.txt b.txt c.txt\n"
    assert everything(abc) == before and not abc.sandbox.traffic.calls
    abc.run("move", 3, "--below", 2)
    assert outcomes(sh(abc, line, "--json", "-n")) == ["cached", "skipped", "cached"]
    assert outcomes(sh(abc, line, "--json")) == ["cached", "passed", "cached"]
    assert outcomes(sh(abc, line, "--json", "--no-cache")) == ["passed"] * 3


def test_the_lowest_failure_is_named_although_a_higher_one_ends_first(abc, tmp_path):
    abc.commit("D")
    line = f"""case $(git log -1 --format=%s) in
        B) until test -e {tmp_path}/c; do sleep 0.02; done; sleep 0.2; echo broken >&2; exit 7;;
        C) touch {tmp_path}/c; echo later; exit 1;;
        D) sleep 600;;
    esac"""

    run = sh(abc, line, "--jobs", 4, status=1)

    assert run.stderr.startswith("broken\n") and 'fails on #2 "B", with status 7' in run.stderr
    assert run.stdout.split()[0] == "skipped" and "stacktool goto 2" in run.stderr


def test_a_failure_takes_back_an_earlier_pass(abc, tmp_path):
    line = f"test ! -e {tmp_path}/broken"
    sh(abc, line)
    (tmp_path / "broken").touch()
    sh(abc, line, "--no-cache", status=1)

    assert outcomes(sh(abc, line, "--json", status=1)) == ["failed", "cached", "cached"]


def test_python_does_not_test_the_bytecode_of_the_change_below(ann):
    ann.commit("Good", {"value.py": "OK = 1\n", ".gitignore": "__pycache__\n"})
    ann.commit("Bad", {"value.py": "OK = 0\n"})
    code = "import sys; sys.path.append('.'); import value; assert value.OK"

    run = ann.run("run", "--json", "--", sys.executable, "-IS", "-c", code, status=1)

    assert outcomes(run) == ["passed", "failed"]


@pytest.mark.parametrize("ending", ["", "; git diff --quiet; s=$?; git add -u; exit $s"])
def test_fix_formats_changes_to_the_same_line_as_one_undo_step(abc, ending):
    abc.commit("D", {"a.txt": lines(l1="edited")})
    abc.run("goto", 2)
    before = everything(abc)
    assert "amend" in sh(abc, UPPER + ending, "--fix", "--dry-run").stdout
    assert everything(abc) == before

    fixed = sh(abc, UPPER + ending, "--fix", "--json").json["fixed"]

    assert fixed["cost"]["conflicts"] == [] and (abc.path / "b.txt").read_text() == lines().upper()
    assert abc.git("show", "work:a.txt") + "\n" == lines(l1="edited").upper()
    assert show(abc, "A", "a.txt") == lines().upper() and abc.titles() == ["A", "B"]
    abc.run("undo")
    assert everything(abc) == before


def test_edits_are_only_kept_with_fix_and_only_if_all_pass(abc):
    before = everything(abc)

    assert "`--fix` folds" in sh(abc, UPPER).stderr
    sh(abc, f"{UPPER}; test ! -e c.txt", "--fix", status=1)

    assert everything(abc) == before
    sh(abc, UPPER, "--fix")
    assert show(abc, "C", "c.txt") == lines().upper()


def test_fix_keeps_a_commit_that_was_made_meanwhile(abc):
    line = f"{UPPER}; git -C {abc.path} commit -q --allow-empty -m Meanwhile"

    assert "work has moved" in sh(abc, line, "--fix", status=3).stderr

    assert abc.titles()[-1] == "Meanwhile" and show(abc, "A", "a.txt") == lines()


def test_its_worktrees_hold_no_branch_and_survive_a_move_and_a_gc(abc):
    abc.git("branch", "other")
    sh(abc, "git switch -q other")
    assert len(abc.git("worktree", "list").splitlines()) == 1
    abc.git("switch", "-q", "other")
    abc.run("drop", 3)
    abc.git("gc", "-q", "--prune=now")
    abc.path = shutil.move(abc.path, abc.path.with_name("moved"))
    abc.env |= {"GIT_DIR": str(abc.path / ".git"), "GIT_WORK_TREE": str(abc.path)}
    before = everything(abc)

    sh(abc, "test ! -e c.txt && git rm -q a.txt")

    assert everything(abc) == before


def test_a_command_that_does_not_exist(abc):
    assert "sh -c" in abc.run("run", "--", "make && ./test", status=2).stderr
    assert "with status 127" in abc.run("run", "--", "./check", status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_commands_and_their_children(abc, tmp_path, number):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    line = f"exec 3>{pipe}; sleep 600 & touch {tmp_path}/started-$$; wait"
    process = abc.start("run", "-j2", "--", "sh", "-c", line)
    eventually(lambda: len([*tmp_path.glob("started-*")]) == 2)
    abc.run("drop", 3)

    process.send_signal(number)

    assert "interrupted" in process.communicate(timeout=30)[1] and process.returncode == 130
    assert select.select([reader], [], [], 30)[0] and os.read(reader, 1) == b""
    os.close(reader)
