"""Gives up a fetch or push whose server has stopped answering. git by itself waits for ever.

Over HTTP, curl counts the bytes. Over ssh nothing does, and ssh's keep-alives do not notice a
server that is up while its git hangs. So there we watch git's progress and its packet trace.
"""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from stacktool.errors import StacktoolError
from stacktool.git.config import Config
from stacktool.git.runner import Git, Outcome
from stacktool.stack.commits import decode, encode

_SECONDS = 120
_TRACES = ("GIT_TRACE_PACKET", "GIT_TRACE_PACKFILE", "GIT_LFS_PROGRESS")
_PROGRESS = re.compile(
    r"[^\r\n]*\r(?!\n)|"
    r"(remote: )?([\w ]+: +\d.*, (done|completed with .*)\.|Total \d.*|Delta compression .*) *\n"
)


class Stalled(StacktoolError):
    def __init__(self, command: str) -> None:
        super().__init__(
            f"git {command} was given up, because the server stopped answering",
            rerun="Check your connection, and run the same command again. "
            "It carries on where it stopped.",
        )


def http_limits(config: Config) -> dict[str, str]:
    """The variables that make curl give up a silent server, unless the user has set their own."""
    defaults = {
        "GIT_HTTP_LOW_SPEED_LIMIT": (".lowspeedlimit", "1"),
        "GIT_HTTP_LOW_SPEED_TIME": (".lowspeedtime", str(_SECONDS)),
    }
    return {
        variable: value
        for variable, (key, value) in defaults.items()
        if variable not in os.environ and not any(name.endswith(key) for name in config)
    }


def is_http_stall(outcome: Outcome) -> bool:
    return bool(outcome.status) and "Operation too slow" in outcome.stderr


def run_watched(
    git: Git, config: Config, args: Sequence[str], stdin: str, env: Mapping[str, str]
) -> Outcome | None:
    """Run git, and stop it and return None if it shows no progress for too long."""
    chosen = os.environ.get("GIT_HTTP_LOW_SPEED_TIME") or config.get("http.lowspeedtime", "")
    seconds = int(chosen) if chosen.isdecimal() else _SECONDS
    # Files and not pipes, since an ssh that outlives git would keep a pipe open.
    with tempfile.TemporaryDirectory(prefix="stacktool-", ignore_cleanup_errors=True) as folder:
        given, out, err, trace = (Path(folder, name) for name in ("in", "out", "err", "trace"))
        given.write_bytes(encode(stdin))
        trace.touch()
        with given.open("rb") as source, out.open("wb") as result, err.open("wb") as messages:
            traced = {**env, **dict.fromkeys(_TRACES, str(trace))}
            process = git.start(args, traced, (source, result, messages))
        try:
            if not _wait(process, err, trace, seconds):
                return None
        finally:
            _stop(process)
        said = _PROGRESS.sub("", decode(err.read_bytes()))
        return Outcome(process.returncode, decode(out.read_bytes()), said)


def _wait(process: subprocess.Popen[bytes], messages: Path, trace: Path, seconds: int) -> bool:
    """Return True when the process ends, or False once neither file has grown for `seconds`.

    As for curl, 0 seconds means no limit.
    """

    def size() -> int:
        return messages.stat().st_size + trace.stat().st_size

    seen, since = 0, time.monotonic()
    while not seconds or time.monotonic() - since < seconds:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.25)
            return True
        if size() != seen:
            # The trace gets a copy of all that is fetched, which must not fill the disk.
            with suppress(OSError):
                os.truncate(trace, 0)
            seen, since = size(), time.monotonic()
    return False


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End git and its ssh. They share our process group, so that ssh can ask for a passphrase."""
    if process.poll() is None:
        children = list(_descendants(process.pid, _parents()))
        process.terminate()
        for pid in children:
            with suppress(OSError):
                os.kill(pid, signal.SIGTERM)
        process.wait()


def _parents() -> dict[int, int]:
    """The parent of each process. Empty on a system without a POSIX `ps`."""
    with suppress(OSError, ValueError):
        listing = subprocess.run(["ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True)
        return {int(pid): int(up) for pid, up in map(bytes.split, listing.stdout.splitlines())}
    return {}


def _descendants(pid: int, parents: Mapping[int, int]) -> Iterator[int]:
    for child in (child for child, parent in parents.items() if parent == pid):
        yield child
        yield from _descendants(child, parents)
