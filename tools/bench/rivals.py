"""The edits of `rewrites`, against the real jj and git-revise, in a small and a large repository.

jj works in a colocated copy of the clone, with no file watcher. Each side must end with the same
trees. git-revise cannot drop a commit, and splits one only by asking about each hunk.
"""

import os
import shutil
import statistics
import subprocess
import time
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from tools.bench.rewrites import CHANGES, EDITS, Bench, path, text
from tools.bench.rig import STACKTOOL, open_rig

ROUNDS = int(os.environ.get("ROUNDS", 5))
SIZES = (2_000, 100_000)
_runs = count()


def seconds(command, folder):
    # jj refuses to make the very same commit twice, as two rounds within one second would.
    moment = (datetime.now(UTC) + timedelta(seconds=next(_runs))).isoformat()
    env = os.environ | {"GIT_EDITOR": "true", "JJ_EDITOR": "true", "JJ_TIMESTAMP": moment}
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return time.perf_counter() - start


class Rivals:
    def __init__(self, bench):
        self.bench, self.ann = bench, bench.ann
        self.jj = Path(os.environ["STACKTOOL_TEST_TOOLS"], "jj")
        self.revise = os.environ["STACKTOOL_TEST_REVISE"]
        self.shas = self.ann.git("rev-list", "--reverse", "origin/main..").split()
        self.fifth, self.file = self.shas[4], path(bench.edited[4])
        self.fixed = text(bench.edited[4], {2: "edited", 9: "fixed"})
        self.copy = self.ann.in_worktree(self.ann.path.with_suffix(".jj"))
        shutil.copytree(self.ann.path, self.copy.path)
        self.copy.git("update-index", "-q", "--refresh")
        self._jj("git", "init", "--colocate")
        self.operation = self._jj("op", "log", "-n1", "--no-graph", "-T", "id")

    def _jj(self, *args):
        options = {"cwd": self.copy.path, "capture_output": True, "text": True}
        return subprocess.run([self.jj, *args], check=True, **options).stdout

    def _trees(self, developer):
        return developer.git("log", f"-{CHANGES + 1}", "--format=%T")

    def with_git(self, command, edit):
        """The seconds of a command in the git clone, and the trees that it ends with."""
        if edit == "amend":
            self.ann.write({self.file: self.fixed})
        result = seconds(command, self.ann.path), self._trees(self.ann)
        self.ann.git("reset", "-q", "--hard", self.bench.start)
        return result

    def stacktool(self, edit):
        more = {"move": ["--top"], "split": [self.file, "-m", "Half"]}.get(edit, [])
        return self.with_git([STACKTOOL, edit, self.fifth, *more], edit)

    def git_revise(self, edit):
        if edit == "amend":
            return self.with_git([self.revise, self.fifth], edit)
        todo = [f"pick {sha}\n" for sha in self.shas]
        if edit == "move":
            todo.append(todo.pop(4))
        elif edit == "fold":
            todo[4] = f"fixup {self.fifth}\n"
        else:
            return None
        (listing := self.ann.path.with_suffix(".todo")).write_text("".join(todo))
        self.ann.git("config", "sequence.editor", f"cp {listing}")
        return self.with_git([self.revise, "-i", "origin/main"], edit)

    def jujutsu(self, edit):
        arguments = {
            "move": ["rebase", "-r", self.fifth, "--insert-after", "@-"],
            "fold": ["squash", "-r", self.fifth, "--use-destination-message"],
            "drop": ["abandon", self.fifth],
            "split": ["split", "-r", self.fifth, self.file, "-m", "Half"],
            "amend": ["squash", "--into", self.fifth, "--use-destination-message"],
        }[edit]
        if edit == "amend":
            (self.copy.path / self.file).write_text(self.fixed)
        taken = seconds([self.jj, "--ignore-immutable", *arguments], self.copy.path)
        trees = self._trees(self.copy)
        self._jj("op", "restore", self.operation)
        return taken, trees


def measure(files):
    """The median seconds of each edit, by tool."""
    with open_rig() as rig:
        rivals = Rivals(Bench(rig, files))
        tools = {
            "stacktool": rivals.stacktool,
            "jj": rivals.jujutsu,
            "git-revise": rivals.git_revise,
        }
        for edit in EDITS:
            rounds = [{name: run(edit) for name, run in tools.items()} for _ in range(ROUNDS)]
            assert len({one[1] for done in rounds for one in done.values() if one}) == 1, edit
            able = [name for name in tools if rounds[0][name]]
            yield edit, {name: statistics.median(one[name][0] for one in rounds) for name in able}


if __name__ == "__main__":
    for files in SIZES:
        print(f"{files:,} files")
        for edit, times in measure(files):
            ours = times.pop("stacktool")
            cells = (f"{name} {taken:.2f} s ({ours / taken:.2f})" for name, taken in times.items())
            print(f"  {edit:6} {ours:.2f} s   {'   '.join(cells)}", flush=True)
