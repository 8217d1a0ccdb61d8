"""Worktrees of our own, in which a command runs on one commit after another.

git is not told of them. Each has a `HEAD` and an index, and finds the rest of the clone through a
`commondir` file. So `git worktree list` does not show them, they hold no branch and no commit, and
they can be deleted at any time. The paths are relative, so that the clone can be moved or copied.
"""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from locket import LockError, lock_file

from stacktool.errors import UsageError
from stacktool.git.isolation import as_options
from stacktool.git.repository import Repository

MAX_OUTPUT = 1_000_000
_GRACE_SECONDS = 2
_NOT_STARTED = 127
_OF_THE_CALLER = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
"""A hook or an alias has these, and they would lead git back to the user's own files."""


class Checkout:
    def __init__(self, repo: Repository, folder: Path) -> None:
        self._repo, self._git_dir, self._log = repo, folder / "git", folder / "output"
        self.root = folder / "files"
        self._process: subprocess.Popen[bytes] | None = None

    def switch(self, commit: str) -> None:
        """Only ignored files stay, so that a build can go on from the last one."""
        self._mend(commit)
        self._git("update-ref", "--no-deref", "HEAD", commit)
        self._await_new_second(commit)
        self._git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
        self._git("clean", "-ffdq")

    def start(self, command: Sequence[str]) -> None:
        env = {name: value for name, value in os.environ.items() if name not in _OF_THE_CALLER}
        with self._log.open("wb") as log:
            try:
                self._process = subprocess.Popen(
                    command,
                    cwd=self.root,
                    env=env | {"PWD": str(self.root)},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            except OSError as error:
                # A script of the project's own may only be missing from this commit.
                if " " in command[0] or "/" not in command[0]:
                    raise UsageError(
                        f"cannot run {command[0]!r}: {error.strerror}",
                        hint="Check its name. For a line of shell, use `-- sh -c 'LINE'`.",
                    ) from None
                log.write(os.fsencode(f"{command[0]}: {error.strerror}\n"))

    def poll(self) -> int | None:
        """The exit status as a shell gives it, once there is one."""
        status = self._process.poll() if self._process else _NOT_STARTED
        if status is None:
            return None
        self.stop()
        return status if status >= 0 else 128 - status

    def stop(self) -> None:
        """End the command, and whatever it has started."""
        if not (process := self._process):
            return
        try:
            _signal_group(process, "SIGTERM")
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
        finally:
            _signal_group(process, "SIGKILL")
            process.wait()
            self._process = None

    def output(self) -> str:
        with self._log.open("rb") as log:
            cut = log.seek(max(self._log.stat().st_size - MAX_OUTPUT, 0))
            start = f"(The first {cut} bytes are only in {self._log}.)\n" if cut else ""
            return start + log.read().decode(errors="replace")

    def tree(self) -> str:
        """The tracked files, as the command has left them."""
        self._git("-c", "core.safecrlf=false", "add", "--update")
        return self._git("write-tree")

    def untracked(self) -> list[str]:
        options = ("-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
        return self._git("ls-files", *options).split("\0")[:-1]

    def _mend(self, commit: str) -> None:
        """Make it, or put right what a kill or the last command has left."""
        self.root.mkdir(exist_ok=True)
        self._git_dir.mkdir(exist_ok=True)
        if (self._repo.common_dir / "reftable").is_dir():
            (self._git_dir / "reftable").mkdir(exist_ok=True)
        for lock in self._git_dir.glob("*.lock"):
            lock.unlink()
        (self._git_dir / "HEAD").write_text(f"{commit}\n")
        (self._git_dir / "commondir").write_text("../../../..\n")
        (self.root / ".git").write_text("gitdir: ../git\n")

    def _await_new_second(self, commit: str) -> None:
        """Python and some makes take a file for unchanged if it is rewritten within its second."""
        options = ("--cached", "-z", "--name-only", "--diff-filter=M")
        paths = self._git("diff-index", *options, commit, "--").split("\0")[:-1]
        files = (self.root / path for path in paths)
        newest = max((file.stat().st_mtime for file in files if file.is_file()), default=0)
        # A file's clock can be a tick behind.
        time.sleep(min(max(int(newest) + 1.02 - time.time(), 0), 1.02))

    def _git(self, *args: str) -> str:
        own = {"GIT_DIR": str(self._git_dir), "GIT_WORK_TREE": str(self.root)}
        settings = as_options("core.fsmonitor=false", "core.sparseCheckout=false")
        env = dict.fromkeys(_OF_THE_CALLER, "") | own | self._repo.hooks.disabling_env()
        return self._repo.git.run("-C", str(self.root), *settings, *args, env=env)


@contextmanager
def borrow_checkout(repo: Repository) -> Iterator[Checkout]:
    """The first that no other run is using."""
    for number in count(1):
        folder = repo.state_dir / "run" / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            try:
                held.enter_context(lock_file(folder / "lock", timeout=0))
            except LockError:
                continue
            checkout = Checkout(repo, folder)
            try:
                yield checkout
            finally:
                checkout.stop()
        return


def _signal_group(process: subprocess.Popen[bytes], name: str) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, getattr(signal, name))
        else:
            process.kill()
