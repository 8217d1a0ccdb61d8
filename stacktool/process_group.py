"""A command with all that it starts, none of which outlives stacktool."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

_GRACE_SECONDS = 2
# Its input ends when stacktool does, however that comes about.
_GUARD = 'read line; kill -s KILL -- "-$1"'


class ProcessGroup:
    def __init__(
        self, command: Sequence[str], folder: Path, env: Mapping[str, str], output: IO[bytes]
    ) -> None:
        self._process = subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        self._guard: subprocess.Popen[bytes] | None = None
        if sys.platform != "win32":
            self._guard = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "guard", str(self._process.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def poll(self) -> int | None:
        """Return the command's exit status as a shell gives it, or None while it runs."""
        status = self._process.poll()
        return status if status is None or status >= 0 else 128 - status

    def stop(self) -> None:
        """End the command and all that it started: with SIGTERM, and then with SIGKILL."""
        try:
            if sys.platform != "win32":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_GRACE_SECONDS)
        finally:
            if self._guard:
                self._guard.communicate()
            self._process.kill()
            self._process.wait()
