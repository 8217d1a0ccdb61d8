"""Runs git in an environment of its own.

The sandbox shares a process with tests that change the environment and the working directory,
so nothing is inherited after start-up.
"""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path


class Git:
    def __init__(self, program: str | Path, home: Path) -> None:
        found = shutil.which(program)
        if found is None:
            raise FileNotFoundError(f"The sandbox needs git, and cannot find {program}.")
        self._program = Path(found).absolute()
        self._home = home
        self._environment = {
            **{name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ},
            "PATH": os.pathsep.join([str(self._program.parent), os.defpath]),
            "HOME": str(home),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "LC_ALL": "C",
        }

    def start(self, *arguments: str, env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [self._program, *arguments],
            cwd=self._home,
            env={**self._environment, **env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # Ctrl-C in the demo's shell is meant for the client.
            start_new_session=True,
        )

    def run(
        self, *arguments: str, env: Mapping[str, str], stdin: bytes = b"", check: bool = True
    ) -> subprocess.CompletedProcess[bytes]:
        process = self.start(*arguments, env=env)
        output, complaint = process.communicate(stdin)
        if check and process.returncode:
            raise RuntimeError(f"git {arguments[0]} failed: {complaint.decode(errors='replace')}")
        return subprocess.CompletedProcess(arguments, process.returncode, output, complaint)
