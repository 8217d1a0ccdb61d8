"""Edits, files and commit headers come through every rewrite."""

import os
import shlex
import subprocess
import sys

import pytest

from tools.harness.looking import everything, lines, show


@pytest.mark.parametrize("also", [{}, {"a.txt": "A\nfixed\n"}], ids=["alone", "among-others"])
def test_amend_refuses_a_staged_edit_that_a_later_commit_would_undo(offline, also):
    ann = offline
    ann.commit("A", {"a.txt": "A\n", "app.py": "run()\n"})
    ann.commit("B", {"b.txt": "B\n", "app.py": "run()\nbreakpoint()\n"})
    ann.write({"app.py": "run()\n", **also})
    before = everything(ann)

    said = ann.run("amend", "HEAD~1", status=3).stderr

    assert "app.py" in said
    assert everything(ann) == before
    ann.run(*said.split("`")[-2].split()[1:])
    assert show(ann, "B", "app.py") == "run()\n"


def test_after_a_conflict_such_an_edit_stays_staged(offline):
    ann = offline
    ann.commit("A", {"f.txt": lines()})
    ann.commit("B", {"f.txt": lines(l2="b", l9="debug")})
    ann.write({"f.txt": lines(l2="staged")})
    ann.run("amend", "HEAD~", status=4)
    ann.write({"f.txt": lines(l2="new a")})
    ann.run("amend", "--continue", status=4)
    ann.write({"f.txt": lines(l2="new b", l9="debug")})

    assert "stay staged" in ann.run("amend", "--continue").stderr

    assert ann.git("status", "--porcelain") == "M  f.txt"
    assert (ann.path / "f.txt").read_text() == lines(l2="new b")


def test_a_deleted_file_that_trunk_changes_does_not_come_back(ann, origin):
    (ann.path / "README.md").unlink()
    origin.commit("main", "bob", {"README.md": "news\n"})

    assert "README.md" in ann.run("sync", status=3).stderr

    assert ann.git("status", "--porcelain") == " D README.md"


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_overlooks_is_kept(origin, clone, flag):
    origin.commit("main", "bob", {"f.txt": lines()})
    ann = clone("ann")
    ann.git("update-index", flag, "f.txt")
    (ann.path / "f.txt").write_text(lines(l1="mine"))
    origin.commit("main", "bob", {"f.txt": lines(l9="trunk")})

    for command in ann.run("sync", status=3).stderr.split("`")[1::2]:
        ann.git(*command.replace("FILE", "f.txt").split()[1:])
    ann.run("sync")

    assert (ann.path / "f.txt").read_text() == lines(l1="mine", l9="trunk")


def test_a_submodule_that_was_not_updated_does_not_hold_up_a_sync(ann):
    ann.git("init", "-q", "lib")
    commit = ("-C", "lib", "-c", "user.name=A", "-c", "user.email=a@b", "commit", "--allow-empty")
    for title in ("One", "Two"):
        ann.git(*commit, "-m", title)
        ann.git("add", "lib")
        ann.git("commit", "-m", title)
    ann.git("push", "origin", "main")
    ann.git("reset", "-q", "HEAD~")
    ann.git(*commit, "-m", "Three")

    ann.run("sync")

    assert ann.git("status", "--porcelain") == " M lib"


@pytest.mark.parametrize("index", ["--no-sparse-index", "--sparse-index"])
def test_a_conflict_outside_a_sparse_checkout(each_git, origin, clone, index):
    origin.commit("main", "bob", dict.fromkeys(["in/a.txt", "out/b.txt", "far/c.txt"], "1\n"))
    ann = clone("ann")
    ann.commit("A", {"out/b.txt": "mine\n", "far/new.txt": "new\n"})
    ann.git("sparse-checkout", "set", "--cone", index, "in")
    (ann.path / "in/a.txt").write_text("not committed\n")
    origin.commit("main", "bob", {"out/b.txt": "theirs\n", "far/c.txt": "2\n"})
    before = everything(ann)

    ann.run("sync", status=4)
    ann.run("sync", "--abort")
    assert everything(ann) == before

    add = ann.run("sync", status=4).stderr.split("`")[1]
    (ann.path / "out/b.txt").write_text("both\n")
    ann.git(*add.split()[1:], "out/b.txt")
    ann.run("sync", "--continue")

    assert ann.git("status", "--porcelain") == " M in/a.txt"
    assert show(ann, "A", "out/b.txt") == "both\n"
    assert not (ann.path / "far").exists()


@pytest.mark.parametrize("index", ["--no-sparse-index", "--sparse-index"])
def test_edits_outside_a_sparse_checkout_are_carried(each_git, origin, clone, index):
    origin.commit("main", "bob", dict.fromkeys(["in/a.txt", "out/b.txt", "out/c.txt"], lines()))
    ann = clone("ann")
    ann.write({"out/c.txt": lines(l1="staged")})
    ann.git("sparse-checkout", "set", "--cone", index, "in")
    (ann.path / "out").mkdir(exist_ok=True)
    (ann.path / "out/b.txt").write_text(lines(l1="unstaged"))
    origin.commit("main", "bob", dict.fromkeys(["out/b.txt", "out/c.txt"], lines(l9="trunk")))

    ann.run("sync")

    assert ann.git("status", "--porcelain") == " M out/b.txt\nM  out/c.txt"
    assert (ann.path / "out/b.txt").read_text() == lines(l1="unstaged", l9="trunk")
    assert ann.git("show", ":out/c.txt") + "\n" == lines(l1="staged", l9="trunk")


def test_a_submit_in_another_worktree_lets_a_stopped_sync_continue(ann, origin, tmp_path):
    ann.git("switch", "-q", "-c", "work")
    ann.commit("A", {"same.txt": "mine\n"})
    ann.git("worktree", "add", "-q", "-b", "copy", tmp_path / "second")
    origin.commit("main", "bob", {"same.txt": "theirs\n"})
    ann.run("sync", status=4)
    ann.run("submit", cwd=tmp_path / "second")
    ann.write({"same.txt": "both\n"})

    ann.run("sync", "--continue")

    ann.run("submit")
    assert ann.open_pull_requests() == ["#1 A"]
    assert origin.files(ann.pull("A").head)["same.txt"] == "both\n"


@pytest.mark.parametrize("is_gone", [False, True])
def test_the_way_to_free_a_branch_from_another_worktree_works(ann, tmp_path, is_gone):
    ann.submit("A")
    other = tmp_path / "it's here"
    ann.git("worktree", "add", "-q", "-b", "pr-1", other)
    if is_gone:
        other.rename(tmp_path / "moved")

    ann.git(*shlex.split(ann.run("checkout", 1, status=3).stderr.split("`")[1])[1:])

    ann.run("checkout", 1)
    assert ann.git("branch", "--show-current") == "pr-1"


def test_sync_goes_on_to_submit_from_a_folder_that_trunk_has_removed(ann, origin):
    origin.commit("main", "bob", {"old/file.txt": "old\n"})
    ann.git("pull", "-q")
    ann.submit("A")
    origin.commit("main", "bob", {"old/file.txt": None})

    ann.run("sync", "--submit", cwd=ann.path / "old", process=True)

    assert list((ann.path / "old").iterdir()) == []
    assert "old/file.txt" not in origin.files(ann.pull("A").head)


def test_a_current_folder_that_would_become_a_file_is_refused(ann, origin):
    origin.commit("main", "bob", {"old/file.txt": "old\n"})
    ann.git("pull", "-q")
    origin.commit("main", "bob", {"old/file.txt": None})
    origin.commit("main", "bob", {"old": "a file\n"})

    assert f"cd {ann.path}" in ann.run("sync", cwd=ann.path / "old", status=3).stderr

    ann.run("sync")
    assert (ann.path / "old").read_text() == "a file\n"


def test_a_current_folder_that_is_gone_is_named_as_the_trouble(ann):
    (ann.path / "gone").mkdir()
    command = ["sh", "-c", 'rmdir "$PWD" && exec "$0" -m stacktool status', sys.executable]

    done = subprocess.run(command, cwd=ann.path / "gone", capture_output=True, text=True)

    assert (done.returncode, "has been deleted" in done.stderr) == (2, True)


def test_a_submit_that_fails_after_a_sync_says_which_command_goes_on(ann, origin):
    ann.submit("A")
    origin.commit("gh/ann/1/head", "bob", {"a.txt": "theirs\n"})
    ann.amend("A")

    assert "only `stacktool submit` is left" in ann.run("sync", "--submit", status=3).stderr


@pytest.mark.parametrize("signed", [False, True])
def test_headers_of_other_tools_are_kept(each_git, ann, origin, request, signed):
    ann.stack("A", "B")
    head, _, message = ann.git("cat-file", "commit", "HEAD").partition("\n\n")
    kept = "change-id kkmpptxz\nx-review one\n \n two\nx-review three"
    text = f"{head}\nmergetag stale\n stale\n{kept}\ngpgsig stale\n stale\n\n{message}\n\n# kept\n"
    ann.git("reset", ann.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=text))
    if signed:
        key = request.getfixturevalue("signing")
        signers = key.with_name("signers")
        signers.write_text(f"{ann.user.email} {key.with_suffix('.pub').read_text()}")
        ann.git("config", "gpg.ssh.allowedSignersFile", signers)
        ann.git("config", "user.signingKey", os.path.relpath(key, ann.path))
    origin.commit("main", "bob", {"news.txt": "news\n"})

    for command in ("sync", "submit", "amend HEAD~ -m One", "undo", "unlink"):
        ann.run(*command.split())

        raw = ann.git("cat-file", "commit", "HEAD")
        assert f"\n{kept}\n" in raw
        assert head.split("\n")[2] in raw
        assert "stale" not in raw
        assert "\n\nB\n\n# kept" in raw
        assert ann.git("log", "-1", "--format=%G?") == ("G" if signed else "N")
        assert ann.git("status", "--porcelain") == ""


def test_a_conflicted_jujutsu_commit_is_not_rebased(ann, origin, tools):
    def jj(*args):
        env = os.environ | {"JJ_USER": "Ann", "JJ_EMAIL": ann.user.email}
        subprocess.run([tools / "jj", *args], cwd=ann.path, env=env, check=True)

    jj("git", "init", "--colocate")
    for title in "ABC":
        (ann.path / "f.txt").write_text(f"{title}\n")
        jj("commit", "-m", title)
    jj("abandon", "@--")
    origin.commit("main", "bob", {"news.txt": "news\n"})

    command = ann.run("sync", status=3).stderr.split("`")[1].split()

    jj(*command[1:], "--tool", ":theirs")
    ann.run("sync")
    assert ann.titles() == ["A", "C"]
    assert "\nchange-id " in ann.git("cat-file", "commit", "HEAD")
