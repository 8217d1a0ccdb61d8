"""A throwaway repository that shares a clone's objects, and none of its settings or refs.

git has no switch that turns off `.git/info/attributes`, or that amends a commit other than `HEAD`.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from stacktool.git.runner import Git, Outcome
from stacktool.values import Value


class Isolated(Value, frozen=True):
    """A throwaway repository in the folder `root`, whose objects are those of the clone."""

    git: Git
    objects: Path
    root: Path

    def attempt(self, *args: str, stdin: str = "", env: Mapping[str, str] | None = None) -> Outcome:
        """Run git in the throwaway repository, with no user or system settings."""
        git_dir = self.root / ".git"
        own = {
            "GIT_DIR": str(git_dir),
            "GIT_COMMON_DIR": str(git_dir),
            "GIT_INDEX_FILE": str(git_dir / "index"),
            "GIT_WORK_TREE": str(self.root),
            "GIT_OBJECT_DIRECTORY": str(self.objects),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_COUNT": "0",
            "GIT_CONFIG_PARAMETERS": "",
            "GIT_ATTR_NOSYSTEM": "1",
        }
        # This repository has no refs, so `git gc` would take the clone's objects for garbage.
        settings = ("maintenance.auto=false", "gc.auto=0", f"core.attributesFile={os.devnull}")
        options = ("-C", str(self.root), *as_options(*settings))
        return self.git.attempt(*options, *args, stdin=stdin, env={**own, **(env or {})})

    def write(self, files: Mapping[str, bytes]) -> None:
        """Write files into the throwaway repository's folder, and never outside it."""
        for name, data in files.items():
            path = (self.root / name).resolve()
            # A tree from the server can hold any name, even `..`.
            if path.is_relative_to(self.root):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)


@contextmanager
def isolated(git: Git, objects: Path, head: str) -> Iterator[Isolated]:
    """Yield a throwaway repository with `HEAD` detached at `head`, an empty index and no files."""
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        root = Path(folder).resolve()
        (root / ".git" / "refs").mkdir(parents=True)
        (root / ".git" / "HEAD").write_text(f"{head}\n")
        (root / ".git" / "config").write_text(
            "[core]\nrepositoryFormatVersion = 1\n"
            "[extensions]\npreciousObjects = true\n"
            f"objectFormat = {'sha1' if len(head) == 40 else 'sha256'}\n"
        )
        yield Isolated(git, objects, root)


def as_options(*settings: str) -> list[str]:
    """Turn `key=value` settings into git's `-c` options."""
    return [arg for setting in settings for arg in ("-c", setting)]
