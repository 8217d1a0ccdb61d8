"""Uncommitted work outlasts a move or an edit, also beside another git that is at work."""

from pathlib import Path

import pytest

from tools.harness.looking import everything, lines

TAKING_BACK = {
    "an unstaged deletion": lambda ann: (ann.path / "c.txt").unlink(),
    "a staged deletion": lambda ann: ann.git("rm", "-q", "c.txt"),
    "an unstaged line": lambda ann: (ann.path / "a.txt").write_text(lines(l1="mine")),
    "a staged line": lambda ann: ann.write({"a.txt": lines(l1="mine")}),
}


@pytest.fixture(params=TAKING_BACK)
def taken_back(request, abc):
    """An uncommitted edit takes back a part of C. One of them has another edit beside it."""
    abc.amend("C", {"a.txt": lines(l9="debug")})
    TAKING_BACK[request.param](abc)
    return abc


@pytest.mark.parametrize("command", ["down", "checkout 2"])
def test_no_visit_swallows_an_edit_that_its_commit_matches(taken_back, command):
    before = everything(taken_back)

    assert "would vanish" in taken_back.run(*command.split(), status=3).stderr

    assert everything(taken_back) == before


def test_undo_gives_back_an_edit_that_a_rewrite_has_made_too(taken_back):
    before = everything(taken_back)
    taken_back.run("drop", 3)
    after = everything(taken_back)

    for command, state in [("undo", before), ("redo", after), ("undo", before)]:
        taken_back.run(command)
        assert everything(taken_back) == state, command


def test_undo_swallows_no_edit_that_its_result_has_too(abc):
    abc.commit("D", {"a.txt": lines(l2="D")})
    abc.run("drop", "HEAD")
    (abc.path / "a.txt").write_text(lines(l2="D"))

    assert "would vanish" in abc.run("undo", status=3).stderr


def test_redo_swallows_no_edit_that_undo_did_not_give_back(abc):
    abc.commit("D", {"a.txt": lines(l2="D")})
    abc.run("drop", "HEAD")
    abc.run("undo")
    (abc.path / "a.txt").write_text(lines())

    assert "would vanish" in abc.run("redo", status=3).stderr


@pytest.mark.parametrize("command", ["down", "drop 3", "goto 1"])
def test_a_locked_index_stops_a_command_before_it_writes(abc, command):
    before, lock = everything(abc), abc.path / ".git/index.lock"
    lock.touch()

    said = abc.start(*command.split()).communicate()[1]

    lock.unlink()
    assert "has locked the index" in said and everything(abc) == before


def while_git_writes(developer, path, line):
    """Runs a line of shell while git writes that file, as a user might during an LFS download."""
    developer.git("config", "filter.slow.smudge", f"({line}) </dev/null >/dev/null 2>&1; cat")
    (developer.path / ".git/info").mkdir(exist_ok=True)
    (developer.path / ".git/info/attributes").write_text(f"{path} filter=slow\n")


@pytest.mark.parametrize("command", ["down", "drop HEAD"])
def test_a_git_add_fails_while_files_are_written_and_the_edit_stays(abc, command):
    abc.commit("D", {"a.txt": "new\n"})
    add = "env -u GIT_INDEX_FILE git add b.txt || touch ../refused"
    while_git_writes(abc, "a.txt", f"echo saved > b.txt; {add}")

    assert abc._in_process(command.split(), abc.path).status == 0

    assert (abc.path.parent / "refused").exists()
    assert abc.git("status", "--porcelain") == " M b.txt"


def test_a_file_that_is_saved_just_before_it_is_written_is_not_overwritten(abc):
    abc.commit("D", {"a.txt": "new\n"})
    (hook := abc.path / ".git/hooks/reference-transaction").parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\ngrep -q checkpoint && rm "$0" && echo saved > a.txt\n:\n')
    hook.chmod(0o755)

    run = abc._in_process(["down"], abc.path)

    assert (run.status, (abc.path / "a.txt").read_text()) == (3, "saved\n")
    assert "saved just now" in run.stderr


def test_the_index_is_replaced_once_no_other_program_has_it_open(abc, monkeypatch):
    """Windows refuses the rename until then."""
    replace, refusals = Path.replace, [PermissionError(), PermissionError()]

    def busy(path, target):
        if Path(target).name == "index" and refusals:
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", busy)
    abc.run("down")

    assert (refusals, abc.git("status", "--porcelain")) == ([], "")


@pytest.mark.parametrize("command", ["down", "drop HEAD"])
def test_what_is_saved_and_staged_while_the_index_is_awaited_is_kept(abc, monkeypatch, command):
    abc.commit("D", {"a.txt": lines(l1="D")})
    (lock := abc.path / ".git/index.lock").touch()

    def finish(seconds):
        lock.unlink()
        (abc.path / "a.txt").write_text(lines(l1="D", l9="saved"))
        abc.write({"new.txt": "new\n"})

    monkeypatch.setattr("stacktool.clock.sleep", finish)
    assert abc._in_process(command.split(), abc.path).status == 0

    assert (abc.path / "a.txt").read_text() == lines(l9="saved")
    assert "A  new.txt" in abc.git("status", "--porcelain")


def test_undo_brings_back_no_discarded_edit_of_another_file(abc):
    abc.commit("D", {"a.txt": lines(l5="debug")})
    abc.write({"a.txt": lines()})
    (abc.path / "a.txt").write_text(lines(l6="next to it"))
    (abc.path / "b.txt").write_text(lines(l2="other"))
    abc.run("drop", "HEAD")
    abc.git("restore", "b.txt")

    abc.run("undo")

    assert abc.git("status", "--porcelain") == "MM a.txt"


def test_an_absorbed_edit_is_on_record_before_the_branch_moves(taken_back):
    before, hook = everything(taken_back), taken_back.path / ".git/hooks/reference-transaction"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\n[ "$1" = committed ] && grep -q heads/work && kill -KILL 0\n:\n')
    hook.chmod(0o755)
    assert taken_back._as_process(["drop", "3"], taken_back.path).status == -9
    hook.unlink()

    taken_back._in_process(["undo"], taken_back.path)

    assert everything(taken_back) == before


@pytest.mark.parametrize(
    ("meanwhile", "status"),
    [
        ("sed 's/line 9/saved!/' a.txt > new; cat new > a.txt; rm new", " M a.txt"),
        ("git update-index --chmod=+x a.txt", "MM a.txt"),
    ],
    ids=["saved", "staged"],
)
def test_a_drop_keeps_what_is_done_while_it_builds_its_commits(abc, meanwhile, status):
    abc.commit("D", {"a.txt": lines(l1="D")})
    (hook := abc.path / ".git/hooks/reference-transaction").parent.mkdir(exist_ok=True)
    hook.write_text(f'#!/bin/sh\nrm "$0"; sleep 0.5; {meanwhile}\n')
    hook.chmod(0o755)

    assert abc._in_process(["drop", "HEAD"], abc.path).status == 0

    assert abc.git("status", "--porcelain", "--branch").splitlines()[1:] == [status]
    assert (abc.path / "a.txt").read_text().startswith("line 1\n")


@pytest.mark.parametrize("command", ["down", "drop 3", "amend -a", "undo"])
def test_a_locked_index_is_awaited_for_two_seconds_in_all(abc, monkeypatch, command):
    abc.run("drop", 2)
    (abc.path / ".git/index.lock").touch()
    monkeypatch.setattr("stacktool.clock.sleep", (waits := []).append)

    run = abc._in_process(command.split(), abc.path)

    assert (run.status, round(sum(waits), 1)) == (1, 2) and "has locked the index" in run.stderr
