"""`run`: a command on every change."""

import os
import select
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from tools.harness.looking import everything, lines, show
from tools.harness.surroundings import nested_clone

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
    assert outcomes(sh(abc, line, "--json", "-n")) == ["cached", "skipped", "skipped"]
    assert outcomes(sh(abc, line, "--json")) == ["cached", "passed", "passed"]
    abc.run("submit")
    assert outcomes(sh(abc, line, "--json")) == ["cached"] * 3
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
    (tmp_path / "broken").mkdir()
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


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_ends_the_commands_and_their_children(abc, tmp_path, number):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    line = f"exec 3>{pipe}; sleep 600 & touch {tmp_path}/started-$$; wait"
    process = abc.start("run", "-j2", "--", "sh", "-c", line)
    eventually(lambda: len([*tmp_path.glob("started-*")]) == 2)
    abc.run("drop", 3)

    process.send_signal(number)

    said = process.communicate(timeout=30)[1]
    assert number == signal.SIGKILL or ("interrupted" in said and process.returncode == 130)
    assert select.select([reader], [], [], 30)[0] and os.read(reader, 1) == b""
    os.close(reader)


def test_a_program_that_outlives_a_killed_run_cannot_reach_the_next(abc, tmp_path):
    process = abc.start(
        "run", "--", "sh", "-c", f"pwd >{tmp_path}/x; mv {tmp_path}/x {tmp_path}/first; sleep 600"
    )
    eventually((tmp_path / "first").exists)
    process.kill()
    process.communicate()

    sh(abc, f"pwd >{tmp_path}/second")

    first, second = ((tmp_path / name).read_text().strip() for name in ("first", "second"))
    assert first != second and not Path(first).exists()


def test_real_ruff_does_not_find_the_settings_of_a_higher_change(ann):
    ann.commit("A", {"a.py": "import os\n"})
    ann.commit("B", {"ruff.toml": "[lint]\nselect = []\n"})

    run = ann.run("run", "--json", "--", sys.executable, "-m", "ruff", "check", status=1)

    assert outcomes(run) == ["failed", "skipped"]


def test_real_pytest_does_not_find_the_fixtures_of_a_higher_change(ann):
    ann.commit("A", {"test_a.py": "def test_a(thing): pass\n"})
    fixture = "import pytest\n@pytest.fixture\ndef thing(): pass\n"
    ann.commit("B", {"conftest.py": fixture, "pytest.ini": "[pytest]\n"})

    run = ann.run("run", "--json", "--", sys.executable, "-m", "pytest", status=1)

    assert "fixture 'thing' not found" in run.json["changes"][0]["output"]


def test_it_works_in_no_folder_that_tools_skip(ann):
    """jest, for one, sees no file whose path has `/.git/` in it."""
    ann.commit("A")

    sh(ann, "case $(pwd -P) in */.git/*) exit 1;; esac")


def test_a_cache_folder_inside_the_clone_is_refused(ann):
    ann.commit("A")
    ann.env["XDG_CACHE_HOME"] = str(ann.path / "cache")

    assert "XDG_CACHE_HOME" in sh(ann, "true", status=2).stderr


def test_a_change_that_was_reworded_is_looked_at_again(ann):
    ann.commit("A\n\nSigned-off-by: Ann <ann@example.com>")
    line = "git log -1 --format=%B | grep -q Signed-off-by"
    sh(ann, line)
    ann.git("commit", "-q", "--amend", "-m", "A")

    sh(ann, line, status=1)


@pytest.mark.parametrize("command", [["{}"], ["sh", "{}"], ["sh", "-c", "true && '{}'"], ["check"]])
def test_a_pass_does_not_outlast_an_edit_of_the_script(ann, tmp_path, command):
    ann.commit("A")
    ann.env["PATH"] = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    (script := tmp_path / "check").write_text("#!/bin/sh\ntrue\n")
    script.chmod(0o755)
    words = [word.format(script) for word in command]
    ann.run("run", "--", *words)
    script.write_text("#!/bin/sh\nfalse\n")

    ann.run("run", "--", *words, status=1)


def test_fix_takes_new_files_but_not_ignored_ones(ann):
    ann.commit("A", {"a.txt": "A\n", ".gitignore": "build\n"})
    sh(ann, "mv a.txt a.md; touch build")

    assert "a.md" in sh(ann, "mv a.txt a.md; touch build", "--fix").stderr

    assert ann.git("ls-files").split() == [".gitignore", "README.md", "a.md"]


def test_each_change_has_its_own_commit_of_a_submodule(ann, tmp_path):
    file = nested_clone(ann, "lib")
    ann.git("add", "lib")
    ann.commit("A", {".gitmodules": '[submodule "lib"]\npath = lib\nurl = ./lib\n'})
    file.write_text("v2\n")
    ann.git("-C", "lib", "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qam2")
    ann.git("commit", "-qam", "B")
    ann.git("submodule", "absorbgitdirs")
    file.write_text("not committed\n")

    sh(ann, f"cat lib/lib.py >>{tmp_path}/log; echo junk >>lib/lib.py")

    assert ((tmp_path / "log").read_text(), file.read_text()) == ("v1\nv2\n", "not committed\n")


def test_each_version_of_a_file_gets_a_second_of_its_own_without_a_wait(ann, tmp_path, monkeypatch):
    for number in range(5):
        ann.commit(f"C{number}", {"a.txt": f"{number}\n"})
    sleep, waits = time.sleep, []
    monkeypatch.setattr(time, "sleep", lambda seconds: (waits.append(seconds), sleep(seconds)))

    sh(ann, f"date -r a.txt +%s >>{tmp_path}/log")

    assert len({*(tmp_path / "log").read_text().split()}) == 5 and max(waits) < 0.1


def test_no_change_passes_on_ignored_files_that_an_earlier_one_has_built(ann):
    ann.commit("A", {".gitignore": "built\n", "make": "touch built\n"})
    ann.commit("B", {"make": "true\n"})
    line = "sh make && test -e built"

    assert outcomes(sh(ann, line, "--json", "--keep-ignored")) == ["passed", "passed"]
    assert outcomes(sh(ann, line, "--json", status=1)) == ["passed", "failed"]
