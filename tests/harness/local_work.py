"""Staged, unstaged and untracked edits come through every command."""

import os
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
            old, file = _blob(developer, committed), _file(developer, path)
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
            now = _file(developer, edit.path)
        old, new, kept = ({*(text or b"").splitlines()} for text in (edit.old, edit.new, now))
        is_kept = (now is None) == (edit.new is None) and new - old <= kept and not kept & old - new
        assert is_kept, f"the {edit.kind} edit to {edit.path} was lost: {edit.new!r} is now {now!r}"


def _file(developer, name):
    path = developer.path / name
    if path.is_symlink():
        return bytes(path.readlink())
    return path.read_bytes() if path.is_file() else None


def _blob(developer, name):
    if not name.strip("0"):
        return None
    kind, _, text = developer.git("cat-file", "--batch", stdin=f"{name}\n").partition("\n")
    return None if kind.endswith(" missing") else text.encode(errors="surrogateescape")
