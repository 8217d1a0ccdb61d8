"""Runs a fetch or a push: shows its progress, and gives it up if the server stops answering.

git by itself waits for ever. Over HTTP, curl counts the bytes and can be given a limit. Over ssh
nothing does, and ssh's keep-alives do not notice a server that is up while its git hangs. So there
we watch git's progress and its packet trace.
"""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from stacktool.background import Background
from stacktool.errors import StacktoolError
from stacktool.git.config import Config
from stacktool.git.runner import Git, Outcome
from stacktool.stack.commits import decode, encode

_SECONDS = 120
_SHOWN_AFTER_SECONDS = 1
_TRACES = ("GIT_TRACE_PACKET", "GIT_TRACE_PACKFILE", "GIT_LFS_PROGRESS")
_PROGRESS = re.compile(
    r"(?:^|(?<=[\r\n]))(?:[^\r\n]*\r(?!\n)|"
    r"(remote: )?([\w ]+: +\d.*, (done|completed with .*)\.|Total \d.*|Delta compression .*) *\n)"
)
"""The lines of a progress meter, which are no part of what git or the server has to say."""


class Stalled(StacktoolError):
    def __init__(self, command: str) -> None:
        super().__init__(
            f"git {command} was given up, because the server stopped answering",
            rerun="Check your connection, and run the same command again. "
            "It carries on where it stopped.",
        )


def http_limits(config: Config) -> dict[str, str]:
    """Return the variables that make curl give up a silent server, unless the user set them."""
    defaults = {
        "GIT_HTTP_LOW_SPEED_LIMIT": (".lowspeedlimit", "1"),
        "GIT_HTTP_LOW_SPEED_TIME": (".lowspeedtime", str(_SECONDS)),
    }
    return {
        variable: value
        for variable, (key, value) in defaults.items()
        if variable not in os.environ and not any(name.endswith(key) for name in config)
    }


def run_transfer(
    git: Git,
    config: Config,
    args: Sequence[str],
    *,
    stdin: str,
    env: Mapping[str, str],
    is_http: bool,
    show: Callable[[str], None],
) -> Outcome | None:
    """Run a git command that talks to a server. Return None if the server stopped answering.

    Once it has run for a second, `show` is given its progress, such as `receiving objects, 45%`.
    """
    chosen = os.environ.get("GIT_HTTP_LOW_SPEED_TIME") or config.get("http.lowspeedtime", "")
    # As for curl, 0 seconds means no limit.
    limit = 0 if is_http else int(chosen) if chosen.isdecimal() else _SECONDS
    with _trace_file() as trace:
        traced = dict.fromkeys(_TRACES, str(trace)) if limit else {}
        with git.start(args, {**env, **traced}) as process:
            assert process.stdin and process.stdout and process.stderr
            out, err = _Output(process.stdout), _Output(process.stderr)
            try:
                with suppress(OSError), process.stdin:
                    process.stdin.write(encode(stdin))
                if not _wait(out, err, trace, limit, show):
                    return None
                process.wait()
            finally:
                _stop(process)
    # An ssh that shares its connection can outlive git, and keep this pipe open.
    err.reader.wait(2)
    said = _PROGRESS.sub("", decode(bytes(err.data)))
    if process.returncode and "Operation too slow" in said:
        return None
    return Outcome(process.returncode, decode(bytes(out.data)), said)


class _Output:
    """Collects what a process writes to a pipe, as it comes."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self.data = bytearray()
        # With a descriptor of its own, the thread does not keep `pipe` from being closed.
        descriptor = os.dup(pipe.fileno())
        self.reader = Background(lambda: self._read(descriptor))

    def _read(self, descriptor: int) -> None:
        while chunk := os.read(descriptor, 65_536):
            self.data += chunk
        os.close(descriptor)


@contextmanager
def _trace_file() -> Iterator[Path]:
    """An empty file for git's traces, which grow while a transfer shows no other sign of life."""
    with tempfile.TemporaryDirectory(prefix="stacktool-", ignore_cleanup_errors=True) as folder:
        (trace := Path(folder, "trace")).touch()
        yield trace


def _wait(out: _Output, err: _Output, trace: Path, limit: int, show: Callable[[str], None]) -> bool:
    """Return True when git closes its stdout, or False once it is silent for `limit` seconds."""
    seen, began = 0, time.monotonic()
    since = began
    while not out.reader.wait(0.25):
        now = time.monotonic()
        if (size := len(err.data) + trace.stat().st_size) != seen:
            # The trace gets a copy of all that is fetched, which must not fill the disk.
            with suppress(OSError):
                os.truncate(trace, 0)
                size = len(err.data)
            seen, since = size, now
            if now - began >= _SHOWN_AFTER_SECONDS:
                _show_progress(bytes(err.data[-200:]), show)
        elif limit and now - since >= limit:
            return False
    return True


def _show_progress(stderr: bytes, show: Callable[[str], None]) -> None:
    """Put the last line of git's progress meter into words, with GitPython's parser."""
    from git.util import CallableRemoteProgress, RemoteProgress

    stages = {
        RemoteProgress.COUNTING: "counting objects",
        RemoteProgress.COMPRESSING: "compressing objects",
        RemoteProgress.WRITING: "writing objects",
        RemoteProgress.RECEIVING: "receiving objects",
        RemoteProgress.RESOLVING: "resolving deltas",
    }

    def update(code: int, count: float, total: float | str, speed: str) -> None:
        if total and (stage := stages.get(code & RemoteProgress.OP_MASK)):
            show(", ".join(filter(None, [stage, f"{count / float(total):.0%}", speed])))

    for line in decode(stderr).splitlines()[-1:]:
        CallableRemoteProgress(update).new_message_handler()(line)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End git and its ssh, if git is still running.

    They share our process group, so that ssh can ask for a passphrase, and must be found one by
    one.
    """
    if process.poll() is None:
        children = list(_descendants(process.pid, _parents()))
        process.terminate()
        for pid in children:
            with suppress(OSError):
                os.kill(pid, signal.SIGTERM)
        process.wait()


def _parents() -> dict[int, int]:
    """Return the parent of each running process, or nothing on a system without a POSIX `ps`."""
    with suppress(OSError, ValueError):
        listing = subprocess.run(["ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True)
        return {int(pid): int(up) for pid, up in map(bytes.split, listing.stdout.splitlines())}
    return {}


def _descendants(pid: int, parents: Mapping[int, int]) -> Iterator[int]:
    """Yield the children of a process, and their children in turn."""
    for child in (child for child, parent in parents.items() if parent == pid):
        yield child
        yield from _descendants(child, parents)
