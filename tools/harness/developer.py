"""A person with a clone and a terminal, so that tests read as what they type and what they see."""

import base64
import contextlib
import copy
import io
import itertools
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

from stacktool.cli.main import main
from tools.harness.promises import ForgePromises, keeping_promises

# Commits made within one second must still differ in their author dates, as real ones do.
_dates = itertools.count(1_700_000_000, 60)


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def output(self):
        return self.stdout + self.stderr


class Process(subprocess.Popen):
    """Checks the promises once it is seen to have ended."""

    promises = None

    def wait(self, timeout=None):
        status = super().wait(timeout)
        promises, self.promises = self.promises, None
        if promises:
            promises.check()
        return status


class Developer:
    def __init__(self, sandbox, origin, login, path):
        self.sandbox, self.origin, self.login, self.path = sandbox, origin, login, path
        self.user = sandbox.add_user(login)
        self.env = {"STACKTOOL_TOKEN": self.user.token}
        self.was_interrupted = False
        self.before_conflict = None
        """What was on disk before the rewrite that has stopped, if one has."""
        self.is_hasty = False
        """Otherwise the seconds that CI takes to start pass between one command and the next."""

    @classmethod
    def with_clone(cls, sandbox, origin, login, path, *options):
        developer = cls(sandbox, origin, login, path)
        path.mkdir(parents=True)
        identity = ["-c", f"user.name={login.title()}", "-c", f"user.email={developer.user.email}"]
        developer.git("clone", "-q", "--template=", *identity, *options, origin.clone_url, ".")
        return developer

    # The terminal

    def run(self, *args, status=0, process=False, cwd=None):
        """Runs stacktool, expects `status` (None for any), and checks the promises.

        Afterwards `sandbox.traffic` holds this command's calls and no others.
        """
        args = [str(arg) for arg in args]
        self._let_ci_start()
        with keeping_promises(self, args) as finished:
            self.sandbox.traffic.clear()
            run = (self._as_process if process else self._in_process)(args, cwd or self.path)
            assert status in (None, run.status), f"{args} left with {run.status}:\n{run.output}"
            finished(run)
        self.was_interrupted = run.status < 0 or (self.was_interrupted and run.status != 0)
        self._let_ci_start()
        return run

    def in_worktree(self, folder):
        """The same person, in another worktree of their clone."""
        there = copy.copy(self)
        there.path = folder
        return there

    def _let_ci_start(self):
        if not self.is_hasty:
            self.origin.start_runs()

    def start(self, *args, cwd=None):
        """Starts stacktool as a process of its own, to race it or to kill it."""
        args = [str(arg) for arg in args]
        self._let_ci_start()
        promises, self.was_interrupted = ForgePromises(self, args), True
        process = self._spawn(args, cwd or self.path)
        process.promises = promises
        return process

    def spawn(self, *args):
        """Starts stacktool beside others that write too, so its promises cannot be told apart."""
        return self._spawn([str(arg) for arg in args], self.path)

    def _spawn(self, args, cwd):
        return Process(
            [sys.executable, "-m", "stacktool", *args],
            cwd=cwd,
            env=os.environ | self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
        )

    def _as_process(self, args, cwd):
        process = self._spawn(args, cwd)
        stdout, stderr = process.communicate(timeout=120)
        return Run(process.returncode, stdout, stderr)

    def _in_process(self, args, cwd):
        stdout, stderr = io.StringIO(), io.StringIO()
        with (
            contextlib.chdir(cwd),
            mock.patch.dict(os.environ, self.env),
            contextlib.redirect_stdout(stdout),
            contextlib.redirect_stderr(stderr),
        ):
            try:
                main(args)
            except SystemExit as exit:
                return Run(exit.code or 0, stdout.getvalue(), stderr.getvalue())
        raise AssertionError("the command line always ends by exiting")

    def git(self, *args, stdin=None, check=True):
        secret = base64.b64encode(f"{self.login}:{self.user.token}".encode()).decode()
        date = {"GIT_AUTHOR_DATE": f"{next(_dates)} +0100", "GIT_EDITOR": "true"}
        result = subprocess.run(
            ["git", "-c", f"http.extraHeader=Authorization: Basic {secret}", *map(str, args)],
            cwd=self.path,
            env=os.environ | date | self.env,
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
        )
        assert not (check and result.returncode), result.stderr.decode(errors="replace")
        return result.stdout.decode(errors="surrogateescape").rstrip("\n")

    # Local work

    def write(self, files):
        """Writes and stages files. None removes one."""
        for name, text in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if text is None:
                path.unlink()
            else:
                path.write_bytes(text.encode() if isinstance(text, str) else text)
        self.git("add", "--", *files)

    def commit(self, message, files=None):
        """Without `files`, a commit adds one file that is named after its title."""
        self.write(files or {file_for(message): f"{title_of(message)}\n"})
        self.git("commit", "-q", "--cleanup=verbatim", "-F", "-", stdin=f"{message}\n")

    def stack(self, *messages):
        for message in messages:
            self.commit(message)

    def submit(self, *messages):
        """Commits and submits in one go."""
        self.stack(*messages)
        return self.run("submit")

    def amend(self, title, files=None, message=None):
        """Edits one commit, by default by adding a line to its file, and rebases those above.

        A new `message` keeps stacktool's trailers.
        """
        sha = self.sha(title)
        above = self.git("rev-list", "--reverse", f"{sha}..HEAD").split()
        self.git("reset", "-q", "--hard", sha)
        if files is None and message is None:
            files = {file_for(title): (self.path / file_for(title)).read_text() + "more\n"}
        if files:
            self.write(files)
        text = self.message()
        if message is not None:
            kept = re.findall(r"^(?:Pull-Request|ghstack-source-id): .*", text, re.MULTILINE)
            text = "\n".join([message, "", *kept]).rstrip()
        self.git("commit", "-q", "--amend", "--cleanup=verbatim", "-F", "-", stdin=f"{text}\n")
        if above:
            self.git("cherry-pick", *above)

    def reorder(self, *titles):
        """Rebuilds the stack from these commits, bottom first. Those left out are dropped."""
        shas = {title: sha for sha, title in self._log()}
        self.git("reset", "-q", "--hard", self.git("merge-base", "HEAD", self.upstream))
        if titles:
            self.git("cherry-pick", *(shas[title] for title in titles))

    def rebase(self):
        self.git("fetch", "-q", "origin")
        self.git("rebase", "-q", self.upstream)

    def forget(self):
        """Deletes stacktool's local state."""
        for path in (self.path / ".git" / "stacktool").glob("*"):
            path.unlink()

    # Looking

    @property
    def upstream(self):
        return f"origin/{self.origin.default_branch}"

    def _log(self):
        lines = self.git("log", "--reverse", "--format=%H %s", f"{self.upstream}..HEAD")
        return [tuple(line.split(" ", 1)) for line in lines.splitlines()]

    def titles(self):
        """The local stack, bottom first."""
        return [title for _, title in self._log()]

    def sha(self, title):
        return next(sha for sha, other in self._log() if other == title)

    def message(self, revision="HEAD"):
        return self.git("cat-file", "commit", revision).partition("\n\n")[2]

    def tree(self, revision="HEAD"):
        return self.git("rev-parse", f"{revision}^{{tree}}")

    def pull(self, title):
        return next(pull for pull in self.origin.pulls.values() if pull.title == title)

    def open_pull_requests(self):
        return [f"#{pull.number} {pull.title}" for pull in self.origin.open_pulls()]

    def table(self, number):
        """The rows of a pull request's stack table, top first."""
        return re.findall(r"^\* (.*#\d+.*?)\r?$", self.origin.pulls[number].body, re.MULTILINE)

    def slots(self):
        """The remote's `gh/` branches."""
        return [branch for branch in self.origin.branches() if branch.startswith("gh/")]

    def remote_git(self, *args):
        """Runs git in the sandbox's own copy of the repository."""
        return self.git("--git-dir", self.origin.path, *args)

    def trunk_log(self):
        """The titles on the remote trunk after its first commit, oldest first."""
        log = self.remote_git(
            "log", "--topo-order", "--reverse", "--format=%s", self.origin.default_branch
        )
        return log.splitlines()[1:]

    def trunk_tree(self):
        return self.origin.history.tree(self.origin.tip(self.origin.default_branch))

    def wrote_nothing(self):
        """Whether the last command left the forge alone."""
        return not self.sandbox.traffic.writes and not self.sandbox.traffic.pushes


def title_of(message):
    return message.partition("\n")[0].strip()


def file_for(message):
    return re.sub(r"\W+", "-", title_of(message).lower()).strip("-")[:40] + ".txt"
