"""A bare repository and its refs.

The refs are mirrored in memory, because only the sandbox moves them. The files are laid out by
hand, as `git init` would take longer than most tests' whole set-up.
"""

import contextlib
import re
from pathlib import Path

from stacktool.sandbox.git.objects import Objects

HEADS = "refs/heads/"

_CONFIG = """\
[core]
    repositoryformatversion = {version}
    bare = true
    fsync = none
    compression = 1
[gc]
    auto = 0
[maintenance]
    auto = false
[pack]
    threads = 1
[receive]
    autogc = false
    unpackLimit = 2000
    advertisePushOptions = true
    hideRefs = refs/pull/
[uploadpack]
    allowAnySHA1InWant = true
    allowFilter = true
[http]
    receivepack = true
"""
_BAD_NAME = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$")


class BareRepository:
    def __init__(self, path: Path, objects: Objects, default_branch: str) -> None:
        self.path = path
        self.refs: dict[str, str] = {}
        self.environment = {"GIT_DIR": str(path), "GIT_OBJECT_DIRECTORY": str(objects.directory)}
        self._git = objects.git
        for folder in ("objects/info", "objects/pack", "refs/heads"):
            (path / folder).mkdir(parents=True)
        config = _CONFIG.format(version=int(objects.algorithm != "sha1"))
        if objects.algorithm != "sha1":
            config += f"[extensions]\n    objectformat = {objects.algorithm}\n"
        (path / "config").write_bytes(config.encode())
        self.point_head(default_branch)
        if objects.directory != path / "objects":
            (path / "objects/info/alternates").write_bytes(bytes(objects.directory) + b"\n")

    def point_head(self, branch: str) -> None:
        (self.path / "HEAD").write_bytes(f"ref: {HEADS}{branch}\n".encode())

    def accepts(self, ref: str) -> bool:
        """Return whether git allows a ref of this name beside the existing refs."""
        if not ref.startswith("refs/") or ref.count("/") < 2 or _BAD_NAME.search(ref):
            return False
        return ref in self.refs or not any(
            other.startswith(ref + "/") or ref.startswith(other + "/") for other in self.refs
        )

    def read_refs(self) -> dict[str, str]:
        listing = self._run("for-each-ref", "--format=%(refname) %(objectname)")
        return dict(line.split(" ") for line in listing.splitlines())

    def write(self, ref: str, sha: str | None) -> None:
        """Point a ref at `sha`, or delete it for None, on disk and in memory."""
        file = self.path / ref
        if sha is None:
            self._delete(ref)
        elif file.is_dir():
            self._run("update-ref", ref, sha)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = self.path / "draft"
            draft.write_bytes(f"{sha}\n".encode())
            draft.replace(file)
        self.remember(ref, sha)

    def remember(self, ref: str, sha: str | None) -> None:
        """Update only the in-memory copy of a ref, after it has changed on disk."""
        if sha:
            self.refs[ref] = sha
        else:
            del self.refs[ref]

    def _delete(self, ref: str) -> None:
        if (self.path / "packed-refs").exists():
            self._run("update-ref", "-d", ref)
            return
        (self.path / ref).unlink()
        with contextlib.suppress(OSError):
            for folder in Path(ref).parents[:-3]:
                (self.path / folder).rmdir()

    def _run(self, *arguments: str) -> str:
        return self._git.run(*arguments, env=self.environment).stdout.decode()
