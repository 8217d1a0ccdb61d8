"""Runs git through GitPython's command runner, with argument lists and never a shell.

Only the runner is used. GitPython's own readers of refs, objects, diffs and config fail on reftable
and SHA-256 repositories, and drop commit headers that they do not know. So git is asked for those.
"""

import os
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen
from threading import Thread
from typing import IO

from stacktool.errors import StacktoolError, UsageError
from stacktool.progress import Progress
from stacktool.stack.commits import decode, encode
from stacktool.values import Value

_ENVIRONMENT = {
    # A replaced object would make us reason about a history that the forge does not have.
    "GIT_NO_REPLACE_OBJECTS": "1",
    # This would override the number of context lines in the diffs that we parse.
    "GIT_DIFF_OPTS": "",
    # This token is meant for stacktool alone, and git would hand it on to every hook.
    "STACKTOOL_TOKEN": "",
}


class Outcome(Value, frozen=True):
    """How a git command ended, and what it printed."""

    status: int
    stdout: str
    stderr: str


class GitFailed(StacktoolError):
    def __init__(self, command: str, outcome: Outcome, hint: str = "") -> None:
        super().__init__(
            f"git {command} failed",
            details=outcome.stderr.strip().splitlines(),
            rerun=hint or "Fix what git reports, and run the same command again.",
        )
        self.outcome = outcome


class Git:
    """Runs git commands in one folder."""

    def __init__(
        self, directory: Path, progress: Progress, env: Mapping[str, str] | None = None
    ) -> None:
        """`env` is added to the environment of every command.

        Windows drops empty variables on the way to a hook. So give a variable an empty value only
        where that means the same to git as no value.
        """
        program = shutil.which(os.environ.get("GIT_PYTHON_GIT_EXECUTABLE", "git"))
        if not program:
            raise UsageError(
                "git is not on the PATH", hint="Install git 2.38 or newer, and try again."
            )
        # Importing GitPython takes about 50 ms, which `--help` and completion should not pay.
        import git

        self.directory = directory
        self._runner = git.Git(directory)
        self._program = str(Path(program).absolute())
        self.env = {**_ENVIRONMENT, **(env or {})}
        self._progress = progress

    def run(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        """Run git and return its stdout, less the last newline. Raise `GitFailed` if it fails."""
        outcome = self.attempt(*args, stdin=stdin, env=env)
        if outcome.status:
            raise GitFailed(subcommand(args), outcome)
        return outcome.stdout.removesuffix("\n")

    def attempt(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> Outcome:
        """Run git and return its outcome, whether or not it has failed."""
        with self.start(args, env) as process:
            stdout, stderr = process.communicate(encode(stdin))
        return Outcome(process.returncode, decode(stdout), decode(stderr))

    def stream(
        self, *args: str, on_line: Callable[[str], None], env: Mapping[str, str] | None = None
    ) -> int:
        """Hand over each line that git prints as it comes, and return git's exit status."""

        def relay(stream: IO[bytes]) -> None:
            for line in map(decode, stream):
                on_line(line.rstrip("\r\n"))

        with self.start(args, env) as process:
            assert process.stdin and process.stdout
            process.stdin.close()
            other = Thread(target=relay, args=(process.stderr,), daemon=True)
            other.start()
            try:
                relay(process.stdout)
                other.join()
            except KeyboardInterrupt:
                # A hook can outlive git while it puts files back, so wait for its output to end.
                process.terminate()
                other.join()
                raise
            return process.wait()

    def version(self) -> str:
        """git's version, such as `2.43.0` or `2.39.3 (Apple Git-146)`."""
        return self.run("version").removeprefix("git version ")

    def run_on_terminal(self, *args: str, stdout: IO[str] | None) -> int:
        """Have git start the user's editor on their terminal, and return its exit status.

        This alone goes around GitPython, which always puts a pipe in the terminal's place.
        """
        env = os.environ | self.env
        return subprocess.call([self._program, *args], cwd=self.directory, env=env, stdout=stdout)

    @contextmanager
    def start(self, args: Sequence[str], env: Mapping[str, str] | None) -> Iterator[Popen[bytes]]:
        """Start git with three pipes, and report the command for `--verbose`.

        If git still runs when the block ends, it is stopped.
        """
        self._progress.trace(shlex.join(["git", *args]))
        started = self._runner.execute(
            [self._program, *args],
            istream=PIPE,
            as_process=True,
            env={**self.env, **_locale(), **(env or {})},
        )
        assert started.proc
        with started.proc as process:
            try:
                yield process
            finally:
                # Whoever cleans up after Ctrl-C must not race a git that is still writing.
                process.terminate()
                process.wait()


def _locale() -> dict[str, str]:
    """The variables that make git's messages English, since we read them.

    GitPython's own `LC_ALL=C` would also take the user's character set from hooks and pinentry.
    """
    given = (os.environ.get(name) for name in ("LC_ALL", "LC_CTYPE", "LANG"))
    characters = next(filter(None, given), "C")
    return {"LC_ALL": "", "LANGUAGE": "C", "LC_MESSAGES": "C", "LC_CTYPE": characters}


def subcommand(args: Sequence[str]) -> str:
    """The name of the git command in `args`, after any options that come before it."""
    return next(arg for arg in args if not arg.startswith("-") and "=" not in arg)
