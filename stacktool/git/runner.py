"""Runs git through GitPython's command runner, with argument lists and never a shell.

GitPython's own ref and object readers are left alone: they fail on reftable and SHA-256
repositories.
"""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import IO, Any

from stacktool.errors import StacktoolError, UsageError
from stacktool.progress import Progress
from stacktool.stack.commits import decode, encode
from stacktool.values import Value

# A replaced object would make us reason about a history that the forge does not have.
_ENVIRONMENT = {"GIT_NO_REPLACE_OBJECTS": "1"}


class Outcome(Value, frozen=True):
    status: int
    stdout: str
    stderr: str


class GitFailed(StacktoolError):
    def __init__(self, command: str, outcome: Outcome, hint: str = "") -> None:
        super().__init__(
            f"git {command} failed",
            details=outcome.stderr.strip().splitlines(),
            hint=hint or "Fix what git reports, and run the same command again.",
        )
        self.outcome = outcome


class Conversation:
    """A long-lived git process that answers line by line, at a tenth of the cost of a new one."""

    def __init__(self, command: str, process: Any) -> None:
        self._command = command
        self._process = process
        self._answers: IO[bytes] = process.stdout

    def ask(self, line: str) -> str:
        try:
            self._process.stdin.write(encode(line) + b"\n")
            self._process.stdin.flush()
            answer = self._answers.readline()
        except OSError:
            answer = b""
        if not answer:
            raise GitFailed(self._command, Outcome(1, "", decode(self._process.stderr.read())))
        return decode(answer).removesuffix("\n")

    def read(self, size: int) -> bytes:
        return self._answers.read(size)

    def close(self) -> None:
        self._process.proc.communicate()


class Git:
    def __init__(self, directory: Path, progress: Progress) -> None:
        program = shutil.which(os.environ.get("GIT_PYTHON_GIT_EXECUTABLE", "git"))
        if not program:
            raise UsageError(
                "git is not on the PATH", hint="Install git 2.38 or newer, and try again."
            )
        self.directory = directory
        self._program = str(Path(program).absolute())
        self._runner = _command_module().Git(directory)
        self._progress = progress

    def run(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
        """What git printed, less the last newline. Raises if it fails."""
        outcome = self.attempt(*args, stdin=stdin, env=env)
        if outcome.status:
            raise GitFailed(_subcommand(args), outcome)
        return outcome.stdout.removesuffix("\n")

    def attempt(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> Outcome:
        process = self._start(args, env)
        try:
            stdout, stderr = process.proc.communicate(encode(stdin))
        except KeyboardInterrupt:
            # Whoever cleans up must not race a git that is still writing.
            process.proc.terminate()
            process.proc.wait()
            raise
        return Outcome(process.proc.returncode, decode(stdout), decode(stderr))

    def stream(
        self, *args: str, on_line: Callable[[str], None], env: Mapping[str, str] | None = None
    ) -> Outcome:
        """As `attempt`, and hand over each line of either stream as it comes."""

        def collector(lines: list[str]) -> Callable[[bytes], None]:
            def collect(data: bytes) -> None:
                lines.append(decode(data))
                on_line(lines[-1].rstrip("\r\n"))

            return collect

        stdout: list[str] = []
        stderr: list[str] = []
        process = self._start(args, env)
        process.stdin.close()
        pump = _command_module().handle_process_output
        pump(process, collector(stdout), collector(stderr), decode_streams=False)
        return Outcome(process.proc.wait(), "".join(stdout), "".join(stderr))

    def version(self) -> str:
        """Such as `2.43.0` or `2.39.3 (Apple Git-146)`."""
        return self.run("version").removeprefix("git version ")

    def converse(self, *args: str) -> Conversation:
        return Conversation(_subcommand(args), self._start(args, None))

    def _start(self, args: tuple[str, ...], env: Mapping[str, str] | None) -> Any:
        self._progress.trace(shlex.join(["git", *args]))
        return self._runner.execute(
            [self._program, *args],
            as_process=True,
            istream=subprocess.PIPE,
            env={**_ENVIRONMENT, **_locale(), **(env or {})},
        )


def _command_module() -> Any:
    """`git.cmd` without its package's start-up, which loads all of GitPython and runs git once.

    That would be a tenth of a quick command's time.
    """
    if "git" not in sys.modules and (spec := find_spec("git")):
        sys.modules["git"] = module_from_spec(spec)
    return import_module("git.cmd")


def _locale() -> dict[str, str]:
    """Messages in English, since we read them. Hooks and pinentry keep the user's character set."""
    given = (os.environ.get(name) for name in ("LC_ALL", "LC_CTYPE", "LANG"))
    return {"LC_ALL": "", "LC_MESSAGES": "C", "LC_CTYPE": next(filter(None, given), "C")}


def _subcommand(args: tuple[str, ...]) -> str:
    return next(arg for arg in args if not arg.startswith("-") and "=" not in arg)
