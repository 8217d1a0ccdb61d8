"""Settings, variables and branches that git has opinions on."""

import json
import sys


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
