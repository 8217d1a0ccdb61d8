"""The index as a file. git works on a copy, which then replaces the real one in one step.

So a kill leaves neither a lock nor an index in which unstaged edits have become staged.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from stacktool import clock
from stacktool.errors import StacktoolError
from stacktool.values import Value

_COPY = "stacktool-index-"
_HOUR = 3600
_LOCK_LOOKS = 20


class Index(Value, frozen=True):
    git_dir: Path

    @contextmanager
    def trial(self) -> Iterator[dict[str, str]]:
        """The environment in which git works on a copy."""
        self._remove_old_copies()
        with tempfile.TemporaryDirectory(prefix=_COPY, dir=self.git_dir) as folder:
            copy = Path(folder, "index")
            if self._path.exists():
                # git tells from the index's own date which files it must read again.
                shutil.copy2(self._path, copy)
            yield {"GIT_INDEX_FILE": str(copy)}

    def install(self, env: Mapping[str, str]) -> None:
        """Make the copy the real index, under git's own lock."""
        stamp = self._stamp()
        self.await_unlocked()
        self.check_unlocked()
        if self._stamp() != stamp:
            raise StacktoolError("another git process has written the index", rerun="Try again.")
        self._lock.touch(exist_ok=False)
        try:
            Path(env["GIT_INDEX_FILE"]).replace(self._lock)
        except BaseException:
            self._lock.unlink()
            raise
        self._lock.replace(self._path)

    def await_unlocked(self) -> None:
        """An editor's `git status` holds the lock for a moment. What was read before is stale."""
        for _ in range(_LOCK_LOOKS):
            if not self._lock.exists():
                return
            clock.sleep(0.1)

    def check_unlocked(self) -> None:
        if self._lock.exists():
            raise StacktoolError(
                "another git process has locked the index",
                rerun=f"Let it finish, or delete {self._lock} if it has crashed, and try again.",
            )

    @property
    def _path(self) -> Path:
        return self.git_dir / "index"

    @property
    def _lock(self) -> Path:
        return self.git_dir / "index.lock"

    def _stamp(self) -> int | None:
        return self._path.stat().st_mtime_ns if self._path.exists() else None

    def _remove_old_copies(self) -> None:
        """A kill leaves one behind. A recent one may belong to a command that takes no lock."""
        for folder in self.git_dir.glob(f"{_COPY}*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _HOUR:
                    shutil.rmtree(folder)
