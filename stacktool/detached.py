"""Starts a process that outlives stacktool, and the terminal that it was started in."""

import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from stacktool.background import Background

_LOOKS = 600
_LOOK_SECONDS = 0.05


def start(
    command: Sequence[str], folder: Path, env: Mapping[str, str], is_up: Callable[[], bool]
) -> bool:
    """Start a command without a terminal. Return True once it `is_up`, or has ended well."""
    process = _spawn(command, folder, env)
    ended = Background(process.wait)
    for _ in range(_LOOKS):
        if ended.wait(_LOOK_SECONDS):
            return ended.finish() == 0
        if is_up():
            return True
    process.kill()
    return False


def _spawn(
    command: Sequence[str], folder: Path, env: Mapping[str, str]
) -> "subprocess.Popen[bytes]":
    """Start the process in a session of its own, and with none of our streams."""
    flags = 0
    if sys.platform == "win32":
        # With no console at all, each git that it runs would open a window.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    return subprocess.Popen(
        command,
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=flags,
    )
