"""`sync` and `absorb` on ten changes in a repository of 100,000 files, against `git rebase`.

Both sides start from the same commits in the same clone, and must end with the same trees. The
rival of `sync` is `git fetch` and `git rebase`. That of `absorb` is `git rebase --autosquash`
alone: its ten fixup commits are made beforehand, off the clock.
"""

import base64
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

from bench.rig import NETWORK, STACKTOOL, open_rig
from stacktool.sandbox import Latency

FILES = 100_000
CHANGES = 10
RUNS = 5


@dataclass(frozen=True)
class Figures:
    """Medians, in seconds. CPU time is that of the command and its children."""

    ours: float
    gits: float
    ours_cpu: float
    gits_cpu: float

    @property
    def ratio(self):
        return self.ours / self.gits


def path(number):
    return f"area{number // 2500}/part{number // 50 % 50}/file{number}.txt"


def text(number, edits=()):
    return "".join(f"{dict(edits).get(line, 'line')} {line} of {number}\n" for line in range(12))


class Bench:
    def __init__(self, rig, files):
        self.rig, self.origin = rig, rig.repository()
        self.edited = range(0, files, files // CHANGES)
        self._import("Add the files", {path(n): text(n) for n in range(files)})
        self.ann = rig.developer(self.origin)
        for number in self.edited:
            self.ann.commit(f"Edit file {number}", {path(number): text(number, {2: "edited"})})
        self._run([STACKTOOL, "submit"])
        self.start, self.trunk = self.ann.git("rev-parse", "HEAD", "origin/main").split()
        self.news = range(1, files, files // 100)

    def sync(self, run):
        """Trunk gains a commit to 100 files, which each side has to fetch."""
        self._import("News", {path(n): text(n, {5: f"news {run}"}) for n in self.news})
        objects = self.ann.path / ".git" / "objects"
        known = set(objects.rglob("*"))
        gits = self._run(
            ["git", "fetch", "-q", "origin", "main"], ["git", "rebase", "-q", "origin/main"]
        )
        expected = self._trees()
        self._reset()
        for file in set(objects.rglob("*")) - known:
            if file.is_file():
                file.unlink()
        ours = self._run([STACKTOOL, "sync"])
        assert self._trees() == expected
        self._reset()
        return ours, gits

    def absorb(self, run):
        """One staged hunk for each of the ten commits."""
        fixes = {n: {path(n): text(n, {2: f"fixed {run}"})} for n in self.edited}
        for number, files in fixes.items():
            self.ann.commit(f"fixup! Edit file {number}", files)
        gits = self._run(["git", "rebase", "-q", "-i", "--autosquash", "origin/main"])
        expected = self._trees()
        self._reset()
        self.ann.write({name: data for files in fixes.values() for name, data in files.items()})
        ours = self._run([STACKTOOL, "absorb"])
        assert self._trees() == expected
        self._reset()
        return ours, gits

    def _trees(self):
        assert self.ann.git("status", "--porcelain") == ""
        return self.ann.git("log", f"-{CHANGES + 1}", "--format=%T")

    def _reset(self):
        self.ann.git("reset", "-q", "--hard", self.start)
        self.ann.git("update-ref", "refs/remotes/origin/main", self.trunk)
        # These would name the objects that are deleted to make the other side fetch too.
        self.ann.git("reflog", "expire", "--expire=now", "--all")
        self.ann.git("update-ref", "-d", "refs/stacktool/undo")
        (self.ann.path / ".git" / "stacktool" / "undo.json").unlink(missing_ok=True)

    def _import(self, message, files):
        script = [
            "commit refs/heads/main\ncommitter Bob <bob@example.com> 1700000000 +0000\n",
            f"data {len(message)}\n{message}\nfrom {self.origin.tip('main')}\n",
            *(f"M 644 inline {name}\ndata {len(data)}\n{data}\n" for name, data in files.items()),
        ]
        command = ["git", "--git-dir", self.origin.path, "fast-import", "--quiet"]
        subprocess.run(command, input="".join(script), text=True, check=True)
        self.origin.reload()

    def _run(self, *commands):
        """Wall and CPU seconds."""
        ann, sandbox = self.ann, self.rig.sandbox
        secret = base64.b64encode(f"ann:{ann.user.token}".encode()).decode()
        login = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader"}
        login |= {"GIT_CONFIG_VALUE_0": f"Authorization: Basic {secret}", "GIT_EDITOR": "true"}
        sandbox.latency, wall, cpu = NETWORK, time.perf_counter(), 0.0
        for command in commands:
            env = os.environ | (login if command[0] == "git" else ann.env)
            process = subprocess.Popen(command, cwd=ann.path, env=env, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            assert process.returncode == 0, command
            cpu += usage.ru_utime + usage.ru_stime
        sandbox.latency = Latency()
        return time.perf_counter() - wall, cpu


def measure(files=FILES, runs=RUNS):
    """The figures of `sync` and of `absorb`."""
    figures = {}
    with open_rig() as rig:
        bench = Bench(rig, files)
        for contest in (bench.absorb, bench.sync):
            samples = [(*ours, *gits) for ours, gits in map(contest, range(runs))]
            ours, ours_cpu, gits, gits_cpu = map(statistics.median, zip(*samples, strict=True))
            figures[contest.__name__] = Figures(ours, gits, ours_cpu, gits_cpu)
    return figures


if __name__ == "__main__":
    for name, of in measure(*map(int, sys.argv[1:])).items():
        print(
            f"{name}: {of.ours:.2f} s against git's {of.gits:.2f} s, a ratio of {of.ratio:.2f} "
            f"(CPU: {of.ours_cpu:.2f} s against {of.gits_cpu:.2f} s)"
        )
