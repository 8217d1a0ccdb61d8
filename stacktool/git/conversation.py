"""A long-lived git process that answers one question after another.

An answer costs a fiftieth of a new process, so whatever may be asked for each commit is asked here.
"""

import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from subprocess import Popen
from typing import IO

from stacktool.background import Background
from stacktool.git.runner import Git, GitFailed, Outcome, subcommand
from stacktool.stack.commits import decode, encode

_KEPT_ERROR_LINES = 20


class Answer:
    """What git prints in reply to one question. A read raises `EOFError` if git has ended."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def line(self) -> bytes:
        """Read the next line, with its line feed."""
        line = self._stream.readline()
        if not line.endswith(b"\n"):
            raise EOFError
        return line

    def read(self, size: int) -> bytes:
        """Read exactly this many bytes."""
        data = self._stream.read(size)
        if len(data) < size:
            raise EOFError
        return data


class Conversation:
    """A git command that starts at the first question, and again at the next after a `close`."""

    def __init__(self, git: Git, args: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self._git, self._args, self._env = git, args, env
        self._resources = ExitStack()
        self._running: tuple[Popen[bytes], Background[bytes]] | None = None

    def ask(self, line: str) -> str:
        """Send one line to git, and return the line that it answers with."""
        with self.asking(line) as answer:
            return decode(answer.line()[:-1])

    @contextmanager
    def asking(self, lines: str) -> Iterator[Answer]:
        """Send lines to git, and yield its answer, which the block must read to its end.

        If the block fails, git is ended, or the rest of this answer would pass for the next.
        """
        process, errors = self._running or self._start()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(encode(lines) + b"\n")
            process.stdin.flush()
            yield Answer(process.stdout)
        except (EOFError, OSError):
            self.close()
            outcome = Outcome(1, "", decode(errors.finish()))
            raise GitFailed(subcommand(self._args), outcome) from None
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """End the git process, if it runs."""
        running, self._running = self._running, None
        with suppress(OSError), self._resources:
            if running:
                process = running[0]
                assert process.stdin and process.stdout
                process.stdout.close()
                process.stdin.close()
                process.wait()

    def _start(self) -> tuple[Popen[bytes], Background[bytes]]:
        """Start git, and a thread that reads its warnings, so that they never fill the pipe."""
        process = self._resources.enter_context(self._git.start(self._args, self._env))
        assert process.stderr
        descriptor = os.dup(process.stderr.fileno())
        self._running = process, Background(lambda: _last_lines(descriptor))
        return self._running


def _last_lines(descriptor: int) -> bytes:
    """Read a pipe to its end, close it, and return the last lines that came through it."""
    with open(descriptor, "rb") as pipe:
        return b"".join(deque(pipe, _KEPT_ERROR_LINES))
