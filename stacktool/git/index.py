"""The index as a file. git works on a copy, which then replaces the real one in one step.

So a kill never leaves an index in which unstaged edits have become staged. While files are written
we hold git's own lock, so that a `git add` meanwhile fails, and is not overwritten.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from stacktool import clock
from stacktool.errors import StacktoolError

_COPY = "stacktool-index-"
_OUR_LOCK = b"stacktool is writing files. If it was killed, run it again.\n"
_HOUR = 3600
_TRIES = 20
_PAUSE = 0.1


class Index:
    """The index file of one worktree, and git's lock on it."""

    def __init__(self, git_dir: Path) -> None:
        self._git_dir = git_dir
        self._path, self._lock = git_dir / "index", git_dir / "index.lock"
        self._is_held = False

    @contextmanager
    def trial(self) -> Iterator[dict[str, str]]:
        """Copy the index, and yield the environment in which git works on that copy."""
        self._remove_old_copies()
        with tempfile.TemporaryDirectory(prefix=_COPY, dir=self._git_dir) as folder:
            copy = Path(folder, "index")
            if self._path.exists():
                # git tells from the index's own date which files it must read again.
                shutil.copy2(self._path, copy)
            yield {"GIT_INDEX_FILE": str(copy)}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold `index.lock` inside the block, so that no git writes the index. Blocks may nest."""
        if self._is_held:
            yield
            return
        while not self._take_lock():
            self.await_unlocked()
        self._is_held = True
        try:
            yield
        finally:
            self._is_held = False
            self._lock.unlink(missing_ok=True)

    def install(self, env: Mapping[str, str]) -> None:
        """Make the copy that `env` names the real index.

        Windows refuses that while any program reads the index, so it is tried several times.
        """
        assert self._is_held
        copy = Path(env["GIT_INDEX_FILE"])
        for _ in range(_TRIES):
            with suppress(PermissionError):
                copy.replace(self._path)
                return
            clock.sleep(_PAUSE)
        copy.replace(self._path)

    def await_unlocked(self) -> None:
        """Wait for another git, such as an editor's, to release the index. Raise if it does not.

        Only a command that holds the worktree's lock may call this. An `index.lock` that stacktool
        wrote must then be left from a killed command, and is removed.
        """
        for _ in range(_TRIES):
            try:
                with self._lock.open("rb") as lock:
                    is_stale = lock.read(len(_OUR_LOCK)) == _OUR_LOCK
            except FileNotFoundError:
                return
            if is_stale:
                self._lock.unlink()
                return
            clock.sleep(_PAUSE)
        raise StacktoolError(
            "another git process has locked the index",
            rerun=f"Let it finish, or delete {self._lock} if it has crashed, and try again.",
        )

    def _take_lock(self) -> bool:
        """Create `index.lock`. Return False if it exists already."""
        with suppress(FileExistsError), self._lock.open("xb") as lock:
            lock.write(_OUR_LOCK)
            return True
        return False

    def _remove_old_copies(self) -> None:
        """Delete the copies of the index that killed commands have left.

        A recent copy stays, since it may belong to a running command that takes no lock.
        """
        for folder in self._git_dir.glob(f"{_COPY}*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _HOUR:
                    shutil.rmtree(folder)
