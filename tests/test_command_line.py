import subprocess
import sys


def python(*args):
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, timeout=120)


def test_help_imports_nothing_heavy():
    run = python("-X", "importtime", "-m", "stacktool", "submit", "--help")

    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "--only-changed" in run.stdout
    assert not imported & {"git", "httpx", "rich", "msgspec", "yaml", "pydantic"}


def test_the_demo_lands_its_stack():
    run = python("-m", "stacktool", "demo")

    assert run.returncode == 0, run.stderr
    assert "  | * __->__ #2" in run.stdout
    assert "Explain how to run it (#3)" in run.stdout
    assert "Approved-by: bob" in run.stdout
