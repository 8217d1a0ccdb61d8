"""Whether some files hold any of the user's work.

It takes two answers, and each costs git a whole reading of the index. In a large repository that
is as long as all the planning of an edit, so a command that will change files asks meanwhile.
"""

import os
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial

from stacktool.background import Background
from stacktool.git.repository import Repository

MAX_PATHS = 100
"""They have to fit a command line."""


class Look:
    def __init__(self, repo: Repository, tree: str) -> None:
        """`tree` is what the index and the files would hold without any work."""
        self._repo, self._tree = repo, tree
        self._stamps = self._stamped([str(repo.git_dir / "index")])
        staged = partial(self._ask, "diff-index", "--cached", "--name-status", tree)
        self._staged = Background(staged)
        self._tagged: Background[list[str]]

    def at(self, paths: Callable[[], Collection[str]]) -> None:
        """Name the files, once, before any question."""
        self._tagged = Background(lambda: self._tag(paths()))

    def still_tells_of(self, tree: str, paths: Iterable[str]) -> bool:
        """Whether it has seen these files, and nothing that it has seen has been written since."""
        self._staged.finish()
        self._tagged.finish()
        has_seen = tree == self._tree and self._stamps.keys() >= set(paths)
        return has_seen and self._stamps == self._stamped(self._stamps)

    def finds_work(self, paths: Collection[str]) -> bool:
        """In these, or as a conflict anywhere."""
        staged = self._staged.finish()
        if "U" in staged[::2] or any(path in paths for path in staged[1::2]):
            return True
        # Any other tag is an edit, or a file that git was told to overlook.
        return any(row[0] != "H" for row in self._tagged.finish())

    def _tag(self, paths: Collection[str]) -> list[str]:
        if not 0 < len(paths) <= MAX_PATHS:
            return []
        self._stamps |= self._stamped(paths)
        return self._ask("ls-files", "-vcm", "--", *paths)

    def _ask(self, command: str, *args: str) -> list[str]:
        return self._repo.git.run("--literal-pathspecs", command, "-z", *args).split("\0")[:-1]

    def _stamped(self, paths: Iterable[str]) -> dict[str, tuple[int, ...]]:
        stamps: dict[str, tuple[int, ...]] = dict.fromkeys(paths, ())
        for path in stamps:
            with suppress(OSError):
                stat = os.lstat(self._repo.root / path)
                stamps[path] = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return stamps
