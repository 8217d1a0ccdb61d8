"""Runs git, with argument lists and never a shell."""

import os
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, Popen, call
from threading import Thread
from typing import IO

from stacktool.errors import StacktoolError, UsageError
from stacktool.progress import Progress
from stacktool.stack.commits import decode, encode
from stacktool.values import Value

_ENVIRONMENT = {
    # A replaced object would make us reason about a history that the forge does not have.
    "GIT_NO_REPLACE_OBJECTS": "1",
    # This token is meant for stacktool alone, and git would hand it on to every hook.
    "STACKTOOL_TOKEN": "",
}


class Outcome(Value, frozen=True):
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


class Conversation:
    """A long-lived git process that answers line by line, at a tenth of the cost of a new one."""

    def __init__(self, command: str, process: Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._command = command
        self._process = process
        self._questions, self._answers = process.stdin, process.stdout

    def ask(self, line: str) -> str:
        with suppress(OSError):
            self._questions.write(encode(line) + b"\n")
            self._questions.flush()
            if answer := self._answers.readline():
                return decode(answer).removesuffix("\n")
        assert self._process.stderr
        raise GitFailed(self._command, Outcome(1, "", decode(self._process.stderr.read())))

    def read(self, size: int) -> bytes:
        return self._answers.read(size)

    def close(self) -> None:
        self._process.communicate()


class Git:
    def __init__(
        self, directory: Path, progress: Progress, env: Mapping[str, str] | None = None
    ) -> None:
        """In `env`, here and in each call, an empty value unsets the variable.

        Windows drops empty variables on the way to a hook, so none may mean anything else.
        """
        program = shutil.which(os.environ.get("GIT_PYTHON_GIT_EXECUTABLE", "git"))
        if not program:
            raise UsageError(
                "git is not on the PATH", hint="Install git 2.38 or newer, and try again."
            )
        self.directory = directory
        self._program = str(Path(program).absolute())
        self.env = {**_ENVIRONMENT, **(env or {})}
        self._inherited, self._locale = dict(os.environ), _locale()
        self._progress = progress

    def run(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        """What git printed, less the last newline. Raises if it fails."""
        outcome = self.attempt(*args, stdin=stdin, env=env)
        if outcome.status:
            raise GitFailed(_subcommand(args), outcome)
        return outcome.stdout.removesuffix("\n")

    def attempt(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> Outcome:
        process = self.start(args, env)
        try:
            stdout, stderr = process.communicate(encode(stdin))
        except KeyboardInterrupt:
            # Whoever cleans up must not race a git that is still writing.
            process.terminate()
            process.wait()
            raise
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
        return process.returncode

    def version(self) -> str:
        """Such as `2.43.0` or `2.39.3 (Apple Git-146)`."""
        return self.run("version").removeprefix("git version ")

    def converse(self, *args: str) -> Conversation:
        return Conversation(_subcommand(args), self.start(args, None))

    def run_on_terminal(self, *args: str, stdout: IO[str] | None) -> int:
        """Run git with the user's own terminal and variables, and return its exit status."""
        return call([self._program, *args], cwd=self.directory, stdout=stdout)

    def start(
        self,
        args: Sequence[str],
        env: Mapping[str, str] | None,
        streams: Sequence[IO[bytes] | int] = (PIPE, PIPE, PIPE),
    ) -> Popen[bytes]:
        self._progress.trace(shlex.join(["git", *args]))
        ours = {**self.env, **self._locale, **(env or {})}
        whole = {k: v for k, v in {**self._inherited, **ours}.items() if v or k not in ours}
        command, (stdin, out, err) = [self._program, *args], streams
        return Popen(command, cwd=self.directory, env=whole, stdin=stdin, stdout=out, stderr=err)


def _locale() -> dict[str, str]:
    """Messages in English, since we read them. Hooks and pinentry keep the user's character set."""
    given = (os.environ.get(name) for name in ("LC_ALL", "LC_CTYPE", "LANG"))
    characters = next(filter(None, given), "C")
    return {"LC_ALL": "", "LANGUAGE": "C", "LC_MESSAGES": "C", "LC_CTYPE": characters}


def _subcommand(args: tuple[str, ...]) -> str:
    return next(arg for arg in args if not arg.startswith("-") and "=" not in arg)
