import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest


def python(*args):
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("args", "shown"),
    [
        ("submit --help", "--only-changed"),
        ("--help", "Merge and clean up:\n  land "),
        ("help", "Example: stacktool amend HEAD~1"),
        ("help log", "Example: stacktool log 15"),
    ],
)
def test_help_imports_nothing_heavy(args, shown):
    run = python("-X", "importtime", "-m", "stacktool", *args.split())

    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert shown in run.stdout
    assert not imported & {"git", "httpx", "rich", "textual", "msgspec", "yaml", "pydantic"}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("ls", "status"), ("merge", "land"), ("create", "submit"), ("init", "doctor")],
)
def test_another_tools_command_points_to_ours(typed, meant):
    run = python("-m", "stacktool", typed)

    assert run.returncode == 2
    assert f"`stacktool {meant}`" in run.stderr


@pytest.mark.quick
def test_the_demo_lands_its_stack():
    run = python("-m", "stacktool", "demo")

    assert run.returncode == 0, run.stderr
    assert "  | * __->__ #2" in run.stdout
    assert "Explain how to run it (#3)" in run.stdout
    assert "Approved-by: bob" in run.stdout


def test_the_demos_shell_has_a_review_to_work_through():
    script = """set -e
        stacktool comments; stacktool checks --log
        sed 's/sys.argv.1./" ".join(sys.argv[1:])/' main.py > new; mv new main.py
        git add main.py; stacktool absorb; stacktool apply --all
        stacktool submit --rerequest; stacktool land
    """.replace("stacktool", f"{shlex.quote(sys.executable)} -m stacktool")
    command = [sys.executable, "-m", "stacktool", "demo", "--shell"]
    env = os.environ | {"SHELL": "sh"}

    run = subprocess.run(
        command, input=script, env=env, capture_output=True, text=True, timeout=120
    )

    for shown in (
        "bob: What if no name",
        "main.py:5: error: IndexError",
        "as applied",
        "landed  #3",
    ):
        assert shown in run.stdout, run.stdout + run.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("review 1 --print >/dev/full", "cannot write the output: No space left on device"),
        ("status --json >/dev/full", "cannot write the output: No space left on device"),
        ("--help >/dev/full", "cannot write the output: No space left on device"),
        ("status >&-", "stdout is closed, so nothing was done. Redirect it to /dev/null instead."),
    ],
)
def test_output_that_cannot_be_written_gives_one_line(ann, line, said):
    ann.submit("A")
    command = f"{shlex.quote(sys.executable)} -m stacktool {line}"

    done = subprocess.run(
        command, shell=True, cwd=ann.path, env=os.environ | ann.env, capture_output=True, text=True
    )

    assert (done.returncode, done.stderr) == (1, f"error: {said}\n")
