"""The developer of the tests, with a real account and none of the sandbox's inside knowledge."""

import base64
import os
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tools.harness.developer import Developer
from tools.live.account import Account

if TYPE_CHECKING:
    from tools.live.repository import Repository

EMAIL = "live@stacktool.invalid"
"""The committer of all that a run pushes."""


class Clone(Developer):  # type: ignore[misc]
    def __init__(self, origin: "Repository", account: Account, path: Path) -> None:
        self.origin, self.path = origin, path
        trace = origin.recording.trace(account.index)
        self.env = {"STACKTOOL_TOKEN": account.token, "GIT_TRACE_PACKET": str(trace)}
        secret = base64.b64encode(f"x-access-token:{account.token}".encode()).decode()
        # In the environment, the token stays out of files and of the list of processes.
        self._credentials = {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.{origin.remote.origin}/.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {secret}",
        }
        path.mkdir()

    def run(self, *args: object, status: int | None = 0) -> Any:
        words = [str(arg) for arg in args]
        run = self._in_process(words, self.path)
        self.origin.recording.note_pushes()
        if run.status == 130:
            raise KeyboardInterrupt
        command = " ".join(["stacktool", *words])
        assert status in (None, run.status), f"`{command}` left with {run.status}:\n{run.output}"
        return run

    def git(self, *args: object, stdin: str = "", env: dict[str, str] | None = None) -> str:
        done = subprocess.run(
            ["git", *map(str, args)],
            cwd=self.path,
            env=os.environ | self.env | self._credentials | (env or {}),
            input=stdin,
            capture_output=True,
            encoding="utf-8",
        )
        self.origin.recording.note_pushes()
        if done.returncode:
            raise GitFailed(done.stderr.strip())
        return done.stdout.rstrip("\n")

    def numbers(self, *options: object) -> list[int]:
        """Submits, and returns the pull requests, bottom first."""
        changes = self.run("submit", "--yes", "--json", *options).json["changes"]
        return [change["number"] for change in changes]


class GitFailed(Exception):
    pass
