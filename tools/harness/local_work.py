"""Staged and unstaged edits, and all else that is on disk, come through every command."""

import os
import stat
from pathlib import Path
from typing import NamedTuple


class Edit(NamedTuple):
    kind: str
    path: str
    old: bytes | None
    new: bytes | None


def local_files(clone):
    """When each file of the working tree, and the index, was last written."""
    paths = [clone / ".git" / "index"]
    for folder, folders, names in os.walk(clone):
        folders[:] = set(folders) - {".git"}
        paths += [Path(folder, name) for name in names]
    return {path: path.lstat().st_mtime_ns for path in paths if path.is_file()}


def check_files(clone, before):
    """A hook of the user's own may add files."""
    touched = [path for path, _ in before.items() - local_files(clone).items()]
    assert not touched, f"local files were touched: {touched}"


def on_disk(clone):
    """The mode and the bytes of every file in the folder, whatever git makes of it."""
    found = {}
    for folder, folders, names in os.walk(clone):
        if Path(folder) == clone:
            folders[:], names = set(folders) - {".git"}, set(names) - {".git"}
        links = (name for name in folders if Path(folder, name).is_symlink())
        for path in (Path(folder, name) for name in (*names, *links)):
            mode = path.lstat().st_mode
            data = bytes(path.readlink()) if stat.S_ISLNK(mode) else path.read_bytes()
            found[path.relative_to(clone).as_posix()] = mode, data
    return found


class Disk:
    """A rewrite changes only the files in which its commits differ, and can give those back.

    Made before a command, and checked after it. At a conflict the tracked files are git's, so the
    developer keeps this until `abort`, which must bring all of them back.
    """

    def __init__(self, developer):
        self._developer = developer
        self._files = on_disk(developer.path)
        self._head = self._git("rev-parse", "--verify", "--quiet", "HEAD")
        self._tracked = set(self._git("ls-files", "-z").split("\0"))

    def check(self, *, is_halfway):
        now = on_disk(self._developer.path)
        if not (changed := [path for path, old in self._files.items() if now.get(path) != old]):
            return
        needed = self._git("diff-tree", "-r", "-z", "--name-only", self._head, "HEAD").split("\0")
        for path in changed:
            assert path in self._tracked, f"{path}, which git does not track, was overwritten"
            if not is_halfway:
                assert path in needed, f"{path} was changed for no reason"
                self._check_kept(path, now.get(path))

    def check_aborted(self):
        now = on_disk(self._developer.path)
        if self._git("rev-parse", "HEAD") == self._head:
            for path in self._tracked & self._files.keys():
                assert now.get(path) == self._files[path], f"{path} did not come back as it was"

    def _check_kept(self, path, new):
        """What git never saw of it must have a copy. `check_edits` looks after the rest."""
        mode, data = self._files[path]
        if new and stat.S_ISREG(mode) and stat.S_ISREG(new[0]):
            assert new[0] & 0o666 == mode & 0o666, f"{path} has lost its mode"
        if stat.S_ISREG(mode):
            blob = self._git("hash-object", "-w", "--stdin", f"--path={path}", stdin=data)
            by_git = self._git("cat-file", "--filters", f"--path={path}", blob)
            folder = Path(self._git("rev-parse", "--absolute-git-dir"), "stacktool", "overwritten")
            copies = (shelf / path for shelf in folder.glob("*"))
            kept = [by_git.encode(errors="surrogateescape")]
            kept += (copy.read_bytes().rstrip(b"\n") for copy in copies if copy.is_file())
            assert data.rstrip(b"\n") in kept, f"what git did not store of {path} was lost"

    def _git(self, *args, stdin=None):
        return self._developer.git(*args, stdin=stdin, check=False)


def local_edits(developer):
    """A clean clone costs one git. Files in conflict and submodules hold no edits."""
    options = "--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules"
    listing = developer.git("--no-optional-locks", "status", *options, check=False)
    edits = []
    for entry in listing.split("\0"):
        if entry.startswith("? "):
            edits.append(Edit("untracked", entry[2:], None, _file(developer, entry[2:])))
        elif entry.startswith("1 "):
            _, (staged, unstaged), *_, committed, indexed, path = entry.split(" ", 8)
            old, file = _blob(developer, committed), _as_stored(developer, path)
            if old != file:
                edits.append(Edit("staged" if unstaged == "." else "unstaged", path, old, file))
            if "." not in (staged, unstaged):
                edits.append(Edit("only staged", path, old, _blob(developer, indexed)))
    return edits


def check_edits(developer, edits):
    """An edit may move into a commit, and other lines may change around it."""
    for edit in edits:
        if edit.kind == "only staged":
            now = _blob(developer, f":0:{edit.path}")
        else:
            now = (_file if edit.kind == "untracked" else _as_stored)(developer, edit.path)
        old, new, kept = ({*(text or b"").splitlines()} for text in (edit.old, edit.new, now))
        is_kept = (now is None) == (edit.new is None) and new - old <= kept and not kept & old - new
        assert is_kept, f"the {edit.kind} edit to {edit.path} was lost: {edit.new!r} is now {now!r}"


def _file(developer, name):
    path = developer.path / name
    if path.is_symlink():
        return bytes(path.readlink())
    return path.read_bytes() if path.is_file() else None


def _as_stored(developer, name):
    """What a filter strips is no edit to git, and is left to `Disk`."""
    path = developer.path / name
    if path.is_symlink() or not path.is_file():
        return _file(developer, name)
    return _blob(developer, developer.git("hash-object", "-w", "--", name, check=False))


def _blob(developer, name):
    if not name.strip("0"):
        return None
    kind, _, text = developer.git("cat-file", "--batch", stdin=f"{name}\n").partition("\n")
    return None if kind.endswith(" missing") else text.encode(errors="surrogateescape")
