"""Git LFS uploads from the pre-push hook, so skipping that hook must not skip the upload."""

import hashlib
import os

import pytest

from stacktool.sandbox.http.lfs import stored
from tools.harness.hooks import install


@pytest.fixture
def ann(clone, origin, tools, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{tools}")
    origin.commit("main", "cat", {".gitattributes": "*.bin filter=lfs -text\n"})
    ann = clone("ann")
    ann.git("lfs", "install", "--local")
    return ann


def is_uploaded(origin, content):
    return stored(origin, hashlib.sha256(content.encode()).hexdigest()).exists()


@pytest.mark.parametrize("flags", [[], ["--no-verify"]], ids=str)
def test_objects_reach_the_remote_though_the_push_is_cut_up(ann, bob, origin, flags):
    origin.settings.max_refs_per_push = 2
    ann.commit("A", {"a.bin": "first"})
    ann.commit("B", {"b.bin": "second"})
    ann.run("submit", *flags)
    assert is_uploaded(origin, "first")
    assert is_uploaded(origin, "second")

    ann.reorder("B", "A")
    ann.amend("A", {"a.bin": "third"})
    ann.run("submit", *flags)
    assert is_uploaded(origin, "third")

    bob.run("land", "1", "--method", "push")
    assert ann.trunk_tree() == ann.tree()


def test_objects_reach_the_remote_where_other_hooks_have_displaced_its_own(ann, origin):
    ann.git("config", "core.hooksPath", "elsewhere")
    ann.commit("A", {"a.bin": "first"})
    (ann.path / "elsewhere" / "pre-push").unlink(missing_ok=True)

    ann.run("submit")

    assert is_uploaded(origin, "first")


def test_no_pointer_is_pushed_without_its_object(ann):
    ann.commit("A", {"a.bin": "first"})
    (ann.path / "a.bin").unlink()
    next(path for path in ann.path.glob(".git/lfs/objects/*/*/*")).unlink()

    assert "a.bin" in ann.run("submit", "--no-verify", status=1).stderr
    assert ann.wrote_nothing()


def test_a_commit_hook_in_mid_stack_sees_large_files_and_leaves_them_whole(ann, origin):
    ann.commit("A", {"a.bin": "first"})
    ann.commit("B", {"b.bin": "second"})
    ann.write({"a.bin": "third"})
    install(ann, "pre-commit", "grep -q third a.bin")

    ann.run("amend", "HEAD~")
    ann.run("submit")

    assert (ann.path / "b.bin").read_text() == "second" and ann.git("status", "--short") == ""
    assert is_uploaded(origin, "third")
