"""Tab offers what the clone knows, in a real bash and in the forms that zsh and fish take."""

import os
import subprocess
import sys

import pytest

from tools.harness.looking import lines


@pytest.fixture
def shell(ann, tmp_path):
    """Runs a line of bash in Ann's clone, with `stacktool` on the PATH and no token."""
    program = tmp_path / "bin" / "stacktool"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {sys.executable} -m stacktool "$@"\n')
    program.chmod(0o755)

    def run(line, **variables):
        env = os.environ | {"PATH": f"{program.parent}:{os.environ['PATH']}", **variables}
        ann.sandbox.traffic.clear()
        done = subprocess.run(["bash", "-c", line], cwd=ann.path, env=env, capture_output=True)
        assert not (done.stderr or ann.sandbox.traffic.requests)
        return done.stdout.decode()

    return run


def in_bash(shell, line):
    words = " ".join(f"'{word}'" for word in line.split(" "))
    return shell(
        'eval "$(_STACKTOOL_COMPLETE=source_bash stacktool)"; '
        f"COMP_WORDS=({words}); COMP_CWORD={line.count(' ')}; "
        '_stacktool_completion stacktool; echo "${COMPREPLY[@]}"'
    ).split()


def test_bash_gets_changes_threads_branches_and_labels(ann, origin, shell):
    origin.commit("release/1", "bob", {"version": "1\n"})
    ann.git("fetch", "-q")
    ann.git("switch", "-q", "-c", "work")
    ann.commit("A", {"a.txt": lines()})
    ann.submit("B")
    origin.label(1, "bob", "urgent")
    origin.start_thread(1, "bob", "a.txt", "Why?", line=2)
    [thread] = ann.run("comments", "--json").json["changes"][0]["threads"]

    assert in_bash(shell, "stacktool land ") == ["2", "1", "work"]
    assert in_bash(shell, "stacktool reply 1") == [thread["id"]]
    assert in_bash(shell, "stacktool submit --base r") == ["release/1"]
    assert in_bash(shell, "stacktool submit --label ") == ["urgent"]


@pytest.mark.parametrize("name", ["zsh", "fish"])
def test_titles_come_along_and_stay_text(ann, shell, name):
    ann.submit('Quote "$(touch owned)" and \\`id`')

    offered = shell(
        "stacktool",
        _STACKTOOL_COMPLETE=f"complete_{name}",
        _TYPER_COMPLETE_ARGS="stacktool goto 1",
        _TYPER_COMPLETE_FISH_ACTION="get-args",
    )

    assert "Quote (touch owned) and id" in offered


def test_outside_a_clone_nothing_is_offered(shell, tmp_path):
    assert in_bash(lambda line: shell(f"cd {tmp_path}; {line}"), "stacktool land ") == []
