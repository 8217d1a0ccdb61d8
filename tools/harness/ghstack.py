"""The real ghstack, set up so that it can reach only the sandbox.

Without a complete `.ghstackrc` it turns to github.com for a token and a login, and it speaks only
HTTPS. So it gets a home of its own, and an environment that is built up from nothing.
"""

import base64
import os
import subprocess
from pathlib import Path

from tools.harness.developer import Run


def trusting(sandbox):
    """The variables with which Python and git accept the sandbox's certificate."""
    return dict.fromkeys(("SSL_CERT_FILE", "GIT_SSL_CAINFO"), str(sandbox.ca_file))


class Ghstack:
    """ghstack as `login` would run it in the clone at `path`. `home` is a folder to fill."""

    def __init__(self, program, sandbox, login, path, home):
        assert sandbox.ca_file, "ghstack needs a sandbox with `tls=True`"
        self.program, self.path, home = program, Path(path).resolve(), Path(home)
        strays = [f for f in (self.path, *self.path.parents) if (f / ".ghstackrc").exists()]
        assert not strays, f"ghstack would prefer the .ghstackrc in {strays[0]} to ours"
        token = sandbox.add_user(login).token
        home.mkdir(parents=True, exist_ok=True)
        (home / ".ghstackrc").write_text(
            f"[ghstack]\ngithub_url = {sandbox.host}\n"
            f"github_oauth = {token}\ngithub_username = {login}\n"
        )
        secret = base64.b64encode(f"{login}:{token}".encode()).decode()
        (home / ".gitconfig").write_text(
            f'[http "{sandbox.url}"]\nextraHeader = Authorization: Basic {secret}\n'
            "[core]\nfsync = none\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
        )
        self.env = trusting(sandbox) | {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "LC_ALL": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
        }

    def run(self, *args, status=0):
        """Runs ghstack, and expects `status` (None for any)."""
        done = subprocess.run(
            [self.program, *map(str, args)],
            cwd=self.path,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=300,
        )
        run = Run(done.returncode, done.stdout, done.stderr)
        assert status in (None, run.status), f"ghstack {args} left with {run.status}:\n{run.output}"
        return run
