"""A commit in which Jujutsu has recorded a conflict never reaches trunk."""

import os
import subprocess

import pytest


@pytest.fixture
def jj(ann, tools):
    def jj(*args):
        who = {"JJ_USER": "Ann", "JJ_EMAIL": ann.user.email}
        done = subprocess.run(
            [tools / "jj", *args],
            cwd=ann.path,
            env=os.environ | who,
            capture_output=True,
            text=True,
        )
        assert not done.returncode, done.stderr
        return done.stdout

    jj("git", "init", "--colocate")
    return jj


@pytest.fixture
def conflicted(ann, jj):
    for title, text in [("A", "one"), ("B", "two"), ("C", "three")]:
        (ann.path / "f.txt").write_text(f"{text}\n")
        jj("commit", "-m", title)
    jj("abandon", "@--")


def test_it_is_not_submitted(ann, conflicted):
    assert "jj resolve" in ann.run("submit", status=3).stderr
    assert ann.wrote_nothing()


def test_it_does_not_land_when_git_has_pushed_it(ann, origin, conflicted):
    ann.git("push", "-q", "origin", "HEAD:refs/heads/topic")
    origin.open_pull("ann", "topic")

    assert "Jujutsu has not resolved" in ann.run("land", 1, status=3).stderr
