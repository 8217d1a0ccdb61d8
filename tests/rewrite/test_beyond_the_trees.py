"""git's trees are not all that is on disk: ignored clones, what a filter strips, and modes."""

import re
from pathlib import Path

import pytest

from tools.harness.local_work import on_disk
from tools.harness.surroundings import OUTPUT, nested_clone, strip_notebooks


@pytest.fixture
def work(ann, origin):
    """Ann is on a branch of her own, where a filter strips the outputs of notebooks."""
    files = {".gitignore": "/vendor/\n", "study.nb": "code\n", "same.txt": "1\n", "key": "1\n"}
    origin.commit("main", "bob", files)
    ann.git("pull", "-q")
    ann.git("switch", "-q", "-c", "work")
    strip_notebooks(ann)
    return ann


@pytest.mark.parametrize("path", ["vendor/lib.py", "vendor/new.py", "vendor", "vendor/lib.py/x"])
def test_an_ignored_clone_in_the_way_stops_a_sync(work, origin, path):
    work.commit("A")
    nested_clone(work, "vendor")
    origin.commit("main", "bob", {path: "theirs\n"})
    before = on_disk(work.path)

    assert "vendor/" in work.run("sync", status=3).stderr
    assert on_disk(work.path) == before


def test_a_submodule_with_edits_is_not_replaced_by_a_file(work):
    work.commit("A", {"lib": "a file\n"})
    work.git("rm", "-q", "lib")
    edited = nested_clone(work, "lib")
    work.git("add", "lib")
    work.git("commit", "-q", "-m", "B")

    assert "lib/" in work.run("drop", "HEAD", status=3).stderr
    assert edited.exists()


def test_a_submodule_with_edits_stays_as_it_is_when_its_commit_goes(work):
    work.commit("A")
    edited = nested_clone(work, "lib")
    work.git("add", "lib")
    work.git("commit", "-q", "-m", "B")

    work.run("drop", "HEAD")
    work.run("undo")

    assert "not committed" in edited.read_text()


@pytest.mark.parametrize("ending", ["abort", "continue"])
@pytest.mark.parametrize("code", ["code\n", "code\nmore code\n"], ids=["clean", "edited"])
def test_a_notebook_and_a_mode_come_through_a_conflict(work, origin, ending, code):
    work.commit("A", {"same.txt": "mine\n"})
    work.commit("B", {"study.nb": "code\n\n", "key": "2\n"})
    (work.path / "study.nb").write_text(f"{code}\n{OUTPUT}")
    (work.path / "key").chmod(0o600)
    origin.commit("main", "bob", {"same.txt": "theirs\n"})
    before = on_disk(work.path)

    work.run("sync", status=4)
    work.write({"same.txt": "mine\n"})
    work.run(ending)

    assert on_disk(work.path) == before


def test_outputs_that_trunks_edit_overwrites_are_kept_and_come_back_with_undo(work, origin):
    work.commit("A")
    (work.path / "study.nb").write_text(f"code\n{OUTPUT}")
    origin.commit("main", "bob", {"study.nb": "better code\n"})

    said = work.run("sync").stderr
    copy = Path(re.search(r"kept as\s+(\S+)\.$", said, re.MULTILINE)[1])
    assert copy.read_text() == f"code\n{OUTPUT}"

    work.run("undo")
    assert (work.path / "study.nb").read_text() == f"code\n{OUTPUT}"
    assert work.git("status", "--porcelain") == ""


def test_a_visit_to_a_lower_change_gives_back_outputs_and_modes(work):
    work.commit("A")
    work.commit("B", {"new.nb": "code\n", "secret": "1\n", "key": "2\n"})
    (work.path / "new.nb").write_text(f"code\n{OUTPUT}")
    for name in ("secret", "key"):
        (work.path / name).chmod(0o600)
    before = on_disk(work.path)

    work.run("down")
    assert (work.path / "key").stat().st_mode & 0o777 == 0o600
    work.run("top")

    assert on_disk(work.path) == before


def test_a_commit_hook_costs_no_notebook_its_outputs(work):
    work.commit("A")
    (hook := work.path / ".git/hooks/pre-commit").parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\n")
    hook.chmod(0o755)
    work.write({"a.txt": "better\n"})
    (work.path / "study.nb").write_text(f"code\nmore code\n{OUTPUT}")

    assert "study.nb" not in work.run("amend").output
    assert OUTPUT in (work.path / "study.nb").read_text()


def test_line_ends_that_git_converts_need_no_copy(work, origin):
    work.git("config", "core.autocrlf", "true")
    (work.path / "same.txt").unlink()
    work.git("checkout", "same.txt")
    origin.commit("main", "bob", {"same.txt": "2\n"})

    assert "kept as" not in work.run("sync").stderr
    assert (work.path / "same.txt").read_bytes() == b"2\r\n"


@pytest.mark.parametrize("size", [3, 7, 32])
def test_staged_markers_are_refused_whatever_their_length(work, origin, size):
    (work.path / ".git/info/attributes").write_text(f"*.txt conflict-marker-size={size}\n")
    work.commit("A", {"same.txt": "mine\n"})
    origin.commit("main", "bob", {"same.txt": "theirs\n"})
    work.run("sync", status=4)
    work.git("add", "same.txt")

    assert "conflict markers are staged" in work.run("continue", status=4).stderr


def test_what_is_saved_after_continue_has_read_the_resolution_can_be_got_back(work, origin):
    work.commit("A", {"same.txt": "mine\n"})
    origin.commit("main", "bob", {"same.txt": "theirs\n"})
    work.run("sync", status=4)
    work.write({"same.txt": "both\n"})
    (hook := work.path / ".git/hooks/reference-transaction").parent.mkdir(exist_ok=True)
    hook.write_text('#!/bin/sh\nrm "$0"; echo late > key\n')
    hook.chmod(0o755)

    said = work._in_process(["continue"], work.path).output
    work.git("stash", "apply", re.search(r"stash apply (\w+)", said)[1])

    assert (work.path / "key").read_text() == "late\n"


def test_a_private_file_stays_private_under_its_old_name_and_so_does_a_folder(work):
    work.commit("A", {"secret": "1\n"})
    (work.path / "secret").chmod(0o600)
    work.git("mv", "secret", "renamed")
    work.commit("B", {"keys/deep/one": "2\n"})
    (work.path / "keys").chmod(0o700)

    work.run("down")
    assert (work.path / "secret").stat().st_mode & 0o777 == 0o600
    work.run("top")

    assert (work.path / "renamed").stat().st_mode & 0o777 == 0o600
    assert (work.path / "keys").stat().st_mode & 0o777 == 0o700
