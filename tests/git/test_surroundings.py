"""Settings, variables and branches that git has opinions on."""

import json
import shutil
import sys
from contextlib import closing

import pytest

from stacktool.git.repository import Repository
from stacktool.git.text_editor import edit_file
from stacktool.progress import Silent


def test_a_pre_push_hook_that_loses_empty_variables_can_still_run_git(ann):
    """On Windows, pre-commit and PowerShell lose them."""
    code = (
        "import os, subprocess, sys; "
        "kept = {name: value for name, value in os.environ.items() if value}; "
        "sys.exit(subprocess.call(['git', 'rev-parse', '--git-dir'], env=kept))"
    )
    hook = ann.path / ".git" / "hooks" / "pre-push"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\nexec {json.dumps(sys.executable)} -c {json.dumps(code)}\n")
    hook.chmod(0o755)
    ann.stack("A")

    ann.run("submit", status=0)


def test_a_branch_where_a_folder_of_branches_belongs_is_named(ann, origin):
    origin.commit("gh", "bob", {"notes.txt": "Notes\n"}, "Take notes")
    ann.stack("A")

    assert "branch gh is in the way of gh/ann/1/" in ann.run("submit", status=3).output


def test_a_remote_that_pushes_to_another_repository_is_refused(ann, origin):
    ann.stack("A")
    url = ann.git("remote", "get-url", "origin").strip()
    ann.git("config", "remote.origin.pushurl", url.replace("/acme/", "/ann/"))

    assert "but pushes to ann/" in ann.run("submit", status=2).output

    ann.git("config", "remote.origin.pushurl", url.removesuffix(".git"))
    ann.run("submit")


def test_the_editor_opens_where_only_git_is_on_the_path(ann, tmp_path, monkeypatch):
    """As in PowerShell, where git finds its own shell and nothing else does."""
    folder = tmp_path / "only-git"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("GIT_EDITOR", "echo Thanks >")

    with closing(Repository(ann.path, Silent())) as repo:
        edit_file(repo, tmp_path / "reply.md")

    assert (tmp_path / "reply.md").read_text() == "Thanks\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_message_may_be_saved_as_windows_editors_save_it(ann, tmp_path, encoding):
    ann.commit("A")
    (tmp_path / "saved").write_bytes("Café\r\n\r\nDéjà vu.\r\n".encode(encoding))
    ann.env["GIT_EDITOR"] = f"cp '{tmp_path}/saved'"

    ann.run("amend", "HEAD", "--edit")

    assert ann.message().strip() == "Café\n\nDéjà vu."


def test_a_message_that_is_not_utf_8_is_refused_and_kept(ann, tmp_path):
    ann.commit("A")
    (tmp_path / "saved").write_bytes("Title\n\nDéjà vu.\n".encode("latin-1"))
    ann.env["GIT_EDITOR"] = f"cp '{tmp_path}/saved'"

    refusal = ann.run("amend", "HEAD", "--edit", status=2).stderr

    assert "COMMIT_EDITMSG:3 has a byte that is not UTF-8" in refusal and "is kept" in refusal
