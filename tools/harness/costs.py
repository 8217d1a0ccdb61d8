"""What a command spends on this machine, and quick ways to make its job large."""

import os
import subprocess
import sys

from tools.harness.developer import Run

# A process inherits its parent's peak of memory, so a small one in between does the measuring.
_MEASURE = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
status = subprocess.call(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak // (10**6 if sys.platform == "darwin" else 10**3), file=sys.stderr)
sys.exit(status)
"""


def git_commands(developer, *args):
    """Runs a command with `--verbose`, and returns the git processes that it started."""
    lines = developer.run(*args, "--verbose").stderr.splitlines()
    return [line for line in lines if line.startswith("git ")]


def run_capped(developer, *args, status=0, megabytes=100):
    """Runs a command that may take 20 seconds of CPU, and that much memory in any one process."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, sys.executable, "-m", "stacktool", *map(str, args)],
        cwd=developer.path,
        env=os.environ | developer.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    stderr, _, peak = done.stderr.rstrip().rpartition("\n")
    assert done.returncode == status, stderr[-2000:]
    assert int(peak) < megabytes, f"{args} took {peak} MB"
    return Run(status, done.stdout, stderr)


def import_commits(developer, commits):
    """Makes a commit for each (branch, start, message), with one git process for all.

    Without a `start`, it goes on from the branch's commit before.
    """
    script = []
    for branch, start, message in commits:
        name = message.partition("\n")[0].replace(" ", "-")
        script += [
            f"commit refs/heads/{branch}",
            f"committer Ann <{developer.user.email}> {1_800_000_000 + len(script)} +0000",
            f"data {len(message.encode())}\n{message}",
            *([f"from {start}"] if start else []),
            f"M 644 inline {name[-12:]}.txt\ndata {len(name)}\n{name}",
        ]
    developer.git("fast-import", "--quiet", stdin="\n".join([*script, ""]))
