"""Local rewrites of ten changes in a repository of 100,000 files, against `git rebase`.

Both sides start from the same commits in the same clone, and must end with the same trees. The
rival of `sync` is `git fetch` and `git rebase`. That of `absorb` is `git rebase --autosquash`
alone: its ten fixup commits are made beforehand, off the clock. Each other edit runs against
one `git rebase -i` that does the same, with its list written beforehand.
"""

import base64
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import count, islice

from stacktool.sandbox import Latency
from tools.bench.rig import NETWORK, STACKTOOL, open_rig

FILES = 100_000
CHANGES = 10
STACKS = 20
RUNS = 5
EDITS = ("move", "fold", "drop", "split", "amend")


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
        self.rig, self.origin, self.files = rig, rig.repository(), files
        self.edited = range(0, files, files // CHANGES)
        self._import("Add the files", {path(n): text(n) for n in range(files)})
        self.ann = rig.developer(self.origin)
        for number in self.edited:
            numbers = (number, number + 2) if number == self.edited[4] else (number,)
            self.ann.commit(
                f"Edit file {number}", {path(n): text(n, {2: "edited"}) for n in numbers}
            )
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

    def edit(self, name):
        """Of the fifth change, which alone has two files."""
        shas = self.ann.git("rev-list", "--reverse", "origin/main..").split()
        todo, fifth, file = [f"pick {sha}" for sha in shas], shas[4], path(self.edited[4])
        fixed = {file: text(self.edited[4], {2: "edited", 9: "fixed"})}
        if name == "move":
            ours, todo = ["move", fifth, "--top"], [*todo[:4], *todo[5:], todo[4]]
        elif name == "fold":
            ours, todo[4] = ["fold", fifth], f"squash {fifth}"
        elif name == "drop":
            ours, todo[4] = ["drop", fifth], f"drop {fifth}"
        elif name == "split":
            ours = ["split", fifth, file, "-m", "Half"]
            todo.insert(
                5,
                f"exec git reset -q HEAD~ && git commit -qm Half {file} && git commit -qaC {fifth}",
            )
        else:
            ours, copy = ["amend", fifth], self.rig.folder / "fixed"
            copy.write_text(fixed[file])
            todo.insert(5, f"exec cp {copy} {file} && git commit -q --amend --no-edit {file}")
        (self.rig.folder / "todo").write_text("\n".join(todo) + "\n")
        editor = f"sequence.editor=cp {self.rig.folder / 'todo'}"
        gits = self._run(["git", "-c", editor, "rebase", "-q", "-i", "origin/main"])
        expected = self._trees()
        self._reset()
        if name == "amend":
            self.ann.write(fixed)
        ours = self._run([STACKTOOL, *ours])
        assert self._trees() == expected
        self._reset()
        return ours, gits

    def add_stacks(self):
        """Made in the index alone, and submitted without a checkout, to keep the set-up short."""
        ann, numbers = self.ann, iter(range(7, self.files, self.files // 100))
        ann.git("switch", "-q", "--detach", self.trunk)
        ann.git("branch", "-qf", "main", self.trunk)
        script, seconds = [], count(self._now())
        for stack in range(STACKS):
            script.append(f"reset refs/heads/stack-{stack}\nfrom {self.trunk}\n")
            for number in islice(numbers, 5):
                data, title = text(number, {2: "edited"}), f"Edit file {number}"
                script += [
                    f"commit refs/heads/stack-{stack}\n",
                    f"committer Ann <{ann.user.email}> {next(seconds)} +0000\n",
                    f"data {len(title)}\n{title}\n",
                    f"M 644 inline {path(number)}\ndata {len(data)}\n{data}\n",
                ]
        ann.git("fast-import", "--quiet", stdin="".join(script))
        for stack in range(STACKS):
            self.rig.sandbox.clock.advance(60)
            self._run([STACKTOOL, "submit", f"stack-{stack}"], latency=Latency())
        self.tips = ann.git(
            "for-each-ref", "--format=update %(refname) %(objectname)", "refs/heads"
        )

    def sync_all(self, run):
        """git fetches once, off the clock, so only its rebases count."""
        self._import("News", {path(n): text(n, {5: f"more news {run}"}) for n in self.news})
        names = [f"stack-{stack}" for stack in range(STACKS)]
        ann = self.ann

        def result():
            trees = [ann.git("log", "-6", "--format=%T", name) for name in names]
            ann.git("switch", "-q", "--detach", self.trunk)
            ann.git("update-ref", "--stdin", stdin=f"{self.tips}\n")
            return trees

        ann.git("switch", "-q", names[0])
        ours = self._run([STACKTOOL, "sync", "--all"])
        trees = result()
        gits = self._run(*(["git", "rebase", "-q", "origin/main", name] for name in names))
        assert result() == trees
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

    def _now(self):
        """git's walks go wrong where many commits are dated before their ancestors."""
        return int(self.rig.sandbox.clock.now())

    def _import(self, message, files):
        script = [
            f"commit refs/heads/main\ncommitter Bob <bob@example.com> {self._now()} +0000\n",
            f"data {len(message)}\n{message}\nfrom {self.origin.tip('main')}\n",
            *(f"M 644 inline {name}\ndata {len(data)}\n{data}\n" for name, data in files.items()),
        ]
        command = ["git", "--git-dir", self.origin.path, "fast-import", "--quiet"]
        subprocess.run(command, input="".join(script), text=True, check=True)
        self.origin.reload()

    def _run(self, *commands, latency=NETWORK):
        """Wall and CPU seconds."""
        ann, sandbox = self.ann, self.rig.sandbox
        secret = base64.b64encode(f"ann:{ann.user.token}".encode()).decode()
        login = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader"}
        login |= {"GIT_CONFIG_VALUE_0": f"Authorization: Basic {secret}", "GIT_EDITOR": "true"}
        sandbox.latency, wall, cpu = latency, time.perf_counter(), 0.0
        for command in commands:
            env = os.environ | (login if command[0] == "git" else ann.env)
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(command, cwd=ann.path, env=env, **quiet)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            assert process.returncode == 0, command
            cpu += usage.ru_utime + usage.ru_stime
        sandbox.latency = Latency()
        return time.perf_counter() - wall, cpu


def _medians(samples):
    columns = zip(*((*ours, *gits) for ours, gits in samples), strict=True)
    ours, ours_cpu, gits, gits_cpu = map(statistics.median, columns)
    return Figures(ours, gits, ours_cpu, gits_cpu)


def measure(files=FILES, runs=RUNS):
    """The figures of each command, and the peak memory of the edits in megabytes."""
    with open_rig() as rig:
        bench = Bench(rig, files)
        # These are over so soon that a stray moment of the machine's shows in five runs.
        figures = {name: _medians(bench.edit(name) for _ in range(3 * runs)) for name in EDITS}
        megabytes = max(rig.megabytes(bench.ann, *edit) for edit in (["drop", "HEAD~5"], ["undo"]))
        figures["absorb"] = _medians(map(bench.absorb, range(runs)))
        figures["sync"] = _medians(map(bench.sync, range(runs)))
        bench.add_stacks()
        figures["sync --all"] = _medians(map(bench.sync_all, range(min(runs, 3))))
    return figures, megabytes


if __name__ == "__main__":
    figures, megabytes = measure(*map(int, sys.argv[1:]))
    for name, of in figures.items():
        print(
            f"{name}: {of.ours:.2f} s against git's {of.gits:.2f} s, a ratio of {of.ratio:.3f} "
            f"(CPU: {of.ours_cpu:.2f} s against {of.gits_cpu:.2f} s)"
        )
    print(f"peak memory of an edit, or of a git under it: {megabytes:.0f} MB")
