"""The locks that keep the stacktool commands of one clone out of each other's way.

Each guards as little as it can, so that commands in different worktrees run side by side. The
operating system holds them, so a killed command leaves none behind. A command takes them in this
order: its worktree, a stack, the branches.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from stacktool import clock
from stacktool.errors import NotYet
from stacktool.progress import Progress
from stacktool.stack.commits import decode, encode

PATIENCE_SECONDS = 120
_QUIET_SECONDS = 1
_POLL_SECONDS = 0.05
_SHORT_WAIT_SECONDS = 5


class Locks:
    """The locks of one clone, as a command in one of its worktrees takes them."""

    def __init__(self, git_dir: Path, common_dir: Path, root: Path, progress: Progress) -> None:
        self._own, self._shared = git_dir / "stacktool", common_dir / "stacktool"
        self._root, self._progress = root, progress
        self._held: dict[Path, BaseFileLock] = {}
        self._releasing = threading.Lock()
        self.were_released = False
        """Whether other commands have been let in since this one began, by `released`."""

    def worktree(self) -> AbstractContextManager[None]:
        """Lock this worktree's `HEAD`, index and files, for a whole command that changes them."""
        return self._holding(self._own / "worktree.lock")

    def stack(self, name: str) -> AbstractContextManager[None]:
        """Lock one stack, so that two worktrees that share its commits do not both submit them."""
        return self._holding(self._shared / "locks" / sha256(encode(name)).hexdigest()[:4])

    def branches(self) -> AbstractContextManager[None]:
        """Lock what all worktrees share, the local branches and the undo log, for a moment."""
        return self._holding(self._shared / "lock")

    @contextmanager
    def released(self) -> Iterator[None]:
        """Let go of every lock inside the block, which waits for a person or for the server.

        They are taken again afterwards, unless the block raises.
        """
        if not self._releasing.acquire(blocking=False):
            yield
            return
        try:
            self.were_released |= bool(self._held)
            for lock in self._held.values():
                lock.release()
            yield
            for path, lock in self._held.items():
                self._acquire(path, lock)
        finally:
            self._releasing.release()

    @contextmanager
    def _holding(self, path: Path) -> Iterator[None]:
        """Hold the lock on a file inside the block. Blocks for the same file may nest."""
        if path in self._held:
            yield
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path, thread_local=False)
        self._acquire(path, lock)
        self._held[path] = lock
        try:
            yield
        finally:
            self._held.pop(path).release()

    def _acquire(self, path: Path, lock: BaseFileLock) -> None:
        """Take a lock, or wait for it and say for whom. Raise `NotYet` once patience runs out."""
        began, record = clock.now(), path.with_suffix(".holder")
        while True:
            with suppress(Timeout):
                lock.acquire(blocking=False)
                name = " ".join(["stacktool", *sys.argv[1:2]])
                record.write_bytes(encode(f"`{name}` in {self._root} (process {os.getpid()})"))
                return
            if clock.now() - began >= PATIENCE_SECONDS:
                raise NotYet(
                    f"{_holder(record)} is still running",
                    rerun="Let it finish, and run the same command again.",
                )
            if clock.now() - began >= _QUIET_SECONDS:
                self._progress.notice(f"Waiting for {_holder(record)}.")
            clock.sleep(_POLL_SECONDS)


def _holder(record: Path) -> str:
    """Return the words by which the command that holds a lock has named itself."""
    with suppress(OSError):
        if words := decode(record.read_bytes()):
            return words
    return "another stacktool command"


class ReleasingWhileWaiting:
    """A `Progress` that lets go of the locks for a long wait, such as for a rate limit to end."""

    def __init__(self, progress: Progress, locks: Locks) -> None:
        self._progress, self._locks = progress, locks

    def step(self, text: str) -> None:
        self._progress.step(text)

    def notice(self, text: str) -> None:
        self._progress.notice(text)

    def output(self, text: str) -> None:
        self._progress.output(text)

    def trace(self, text: str) -> None:
        self._progress.trace(text)

    def wait(self, seconds: float, reason: str) -> None:
        if seconds <= _SHORT_WAIT_SECONDS:
            self._progress.wait(seconds, reason)
            return
        with self._locks.released():
            self._progress.wait(seconds, reason)
