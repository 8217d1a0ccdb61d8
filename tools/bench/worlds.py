"""Seeded repositories on the sandbox and on a real Gitea, in which commands are run and metered."""

import itertools
import json
import os
import pty
import random
import signal
import string
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from tools.harness.developer import Developer
from tools.harness.gitea_repository import Repository

METERED = Path(__file__).with_name("metered.py")
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Size:
    """The usual size of each thing that a command's cost can depend on."""

    changes: int = 5
    files: int = 1000
    branches: int = 100
    pulls: int = 50
    """Other people's open pull requests."""
    threads: int = 10
    revisions: int = 20
    imported: int = 10
    megabytes: int = 5


@dataclass(frozen=True)
class Cost:
    seconds: float
    processes: int
    requests: int
    points: int | None
    megabytes: int

    def __str__(self):
        counts = (self.processes, self.requests, self.points, self.megabytes)
        return "/".join([f"{self.seconds:.2f}", *(str(n) for n in counts if n is not None)])


class OnSandbox:
    name, usual = "sandbox", Size()

    def __init__(self, sandbox):
        self.site = sandbox

    def repository(self):
        origin = self.site.add_repository(f"acme/bench-{next(_numbers)}")
        for login in ("ann", "bob"):
            origin.grant(login, "write")
        return origin

    def open_pull(self, origin, who, head, base):
        return origin.open_pull(who, head, base).number

    def comment_on_line(self, origin, number, path, line, text):
        origin.start_thread(number, "bob", path, text, line=line)

    def start_counting(self):
        self.site.traffic.clear()

    def points(self):
        return sum(call.points for call in self.site.traffic.requests)


class OnGitea:
    # Gitea takes a good part of a second to open a pull request.
    name, usual = "Gitea", Size(pulls=13, imported=3)

    def __init__(self, server):
        self._server = server
        self.site = SimpleNamespace(add_user=self._user)

    def _user(self, login):
        return SimpleNamespace(token=self._server.token(login), email=f"{login}@example.com")

    def repository(self):
        return Repository.create(self._server)

    def open_pull(self, origin, who, head, base):
        request = {"head": head, "base": base, "title": head}
        return origin.call("POST", "pulls", request, login=who).json()["number"]

    def comment_on_line(self, origin, number, path, line, text):
        comments = [{"path": path, "new_position": line, "body": text}]
        review = {"event": "COMMENT", "comments": comments}
        origin.call("POST", f"pulls/{number}/reviews", review, login="bob")

    def start_counting(self):
        pass

    def points(self):
        return None


class World:
    """A repository of random files, with a clone for Ann and one for Bob.

    `source` is the folder of the stacktool to run. `costs` has what each timed command took.
    """

    def __init__(self, forge, size, seed, folder, source):
        self.forge, self.size, self.costs = forge, size, {}
        self._random, self._folder = random.Random(seed), folder / f"world-{next(_numbers)}"
        self._source, self._seconds = source, itertools.count(int(time.time()) - 100_000)
        self.origin = forge.repository()
        self.ann = self._clone("ann")
        paths = (f"{self.word(1)}/{self.word(1)}/{self.word(10)}.txt" for _ in range(size.files))
        self.files = {path: self.text() for path in paths}
        self._unused = iter(self._random.sample(sorted(self.files), len(self.files)))
        self.commit(self.ann, [("trunk", "origin/main", self.files)])
        self.ann.git("push", "-q", "origin", "trunk:main")
        self.ann.git("merge", "-q", "--ff-only", "trunk")
        self.ann.git("branch", "-qD", "trunk")
        self.bob = self._clone("bob")

    def _clone(self, login):
        forge = f"stacktool.forge={'github' if self.forge.name == 'sandbox' else 'gitea'}"
        path = self._folder / login
        return Developer.with_clone(self.forge.site, self.origin, login, path, "-c", forge)

    def word(self, length=6):
        return "".join(self._random.choices(string.ascii_lowercase, k=length))

    def text(self, lines=12):
        return "".join(f"{self._random.randbytes(24).hex()}\n" for _ in range(lines))

    def new_files(self, count=1):
        return {f"new/{self.word(10)}.txt": self.text() for _ in range(count)}

    def edited_file(self):
        """One of trunk's files that nothing else edits, with a line added."""
        path = next(self._unused)
        return {path: self.files[path] + self.text(1)}

    def commit(self, developer, commits):
        """Makes many commits at once. Each is a branch, its start if it is new, and files."""
        script = []
        for branch, start, files in commits:
            title = f"Change {self.word()} {self.word()}\n"
            who = f"{developer.login.title()} <{developer.user.email}>"
            script += [
                f"commit refs/heads/{branch}\ncommitter {who} {next(self._seconds)} +0000\n",
                f"data {len(title)}\n{title}",
                f"from {start}\n" if start else "",
                *(
                    f"M 644 inline {name}\ndata {len(text)}\n{text}\n"
                    for name, text in files.items()
                ),
            ]
        developer.git("fast-import", "--quiet", stdin="".join(script))

    def stack(self, developer, branch, changes):
        """Checks out a new branch with a commit for each of `changes`, which are files."""
        starts = itertools.chain(["origin/main"], itertools.repeat(None))
        self.commit(developer, zip(itertools.repeat(branch), starts, changes))
        developer.git("switch", "-q", branch)

    def run(self, line, by=None, *, status=0):
        """Runs a command off the clock, and returns its output. `status=None` lets it wait."""
        command, options = self._command(line, by)
        done = subprocess.run(command, input="", capture_output=True, text=True, **options)
        assert done.returncode in ((0, 4) if status is None else (status,)), (
            f"{line}:\n{done.stdout[-2000:]}{done.stderr}"
        )
        return done.stdout

    def time(self, line, by=None, *, status=0, name=None):
        """Runs a command and records its cost, under `name` or else the command's words."""
        self.forge.start_counting()
        start = time.perf_counter()
        printed = self.run(line, by, status=status)
        self._record(name or line, time.perf_counter() - start)
        return printed

    def time_until(self, line, sign, name):
        """Times a command that does not end, on a terminal, until it has printed `sign`."""
        self.forge.start_counting()
        (screen, terminal), shown, start = pty.openpty(), b"", time.perf_counter()
        command, options = self._command(line, None)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        with subprocess.Popen(command, **streams, **options) as process:
            os.close(terminal)
            try:
                while sign.encode() not in shown:
                    shown += os.read(screen, 65536)
            except OSError:
                raise AssertionError(f"{line} has ended:\n{shown.decode()}") from None
            seconds = time.perf_counter() - start
            os.write(screen, b"q") if line == "ui" else process.send_signal(signal.SIGTERM)
            # The terminal fails to read once the command has closed it.
            try:
                while os.read(screen, 65536):
                    pass
            except OSError:
                os.close(screen)
        self._record(name, seconds)

    def _command(self, line, by):
        developer = by or self.ann
        env = {"PYTHONPATH": str(self._source), "STACKTOOL_WEBHOOK_SECRET": "unused"}
        env |= {"TERM": "xterm", "COLUMNS": "160", "LINES": "50"}
        command = [sys.executable, "-P", METERED, self._folder / "cost", *line.split()]
        return command, {"cwd": developer.path, "env": os.environ | developer.env | env}

    def _record(self, name, seconds):
        counts = json.loads((self._folder / "cost").read_text())
        self.costs[name] = Cost(seconds, points=self.forge.points(), **counts)
