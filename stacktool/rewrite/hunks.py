"""The hunks of a change, by ids that outlast a rebase, and the tree that has only some of them."""

import re
from collections import Counter
from collections.abc import Collection
from hashlib import sha1

from stacktool.git.diffs import commit_patch
from stacktool.git.repository import Repository
from stacktool.stack.absorbing import FilePatch, Hunk
from stacktool.stack.commits import decode, encode, readable
from stacktool.stack.rewrites import Patch
from stacktool.values import Value, replace

_SUBMODULE = "160000"
_WHOLE = {"A": "new file", "D": "deleted file", "T": "new type of file"}


class ListedHunk(Value, frozen=True):
    """One part of a change that `split` can move, as `split --list` shows it."""

    id: str
    path: str
    line: int | None
    """The hunk's first line in the new file. None for a new mode, or an indivisible file."""
    summary: str
    """What happens to the file, for a hunk that has no line."""
    removed: tuple[str, ...]
    added: tuple[str, ...]


class Hunks:
    """The hunks of one patch, each with an id."""

    def __init__(self, repo: Repository, patch: Patch) -> None:
        self._objects, self._patch = repo.objects, patch
        self._places: dict[str, tuple[FilePatch, Hunk | None]] = {}
        self._alike: Counter[bytes] = Counter()
        files = (part for file in commit_patch(repo, *patch) for part in self._apart(file))
        self.listed = [one for file in files for one in self._list(file)]

    def in_paths(self, paths: Collection[str]) -> set[str]:
        """Return the ids of the hunks in these files."""
        places = self._places.items()
        return {id_ for id_, (file, _) in places if file.path in paths or file.old_path in paths}

    def between(self, chosen: Collection[str], *, above: bool) -> str:
        """Return the tree that cuts the patch with the chosen hunks below, or `above`."""
        files: dict[str, tuple[FilePatch, list[Hunk | None]]] = {}
        for id_, (file, hunk) in self._places.items():
            if (id_ in chosen) != above:
                files.setdefault(file.path, (file, []))[1].append(hunk)
        whole, parts = [], {}
        for file, hunks in files.values():
            if not _has_hunks(file):
                whole += [file.old_path, file.path]
                continue
            # The file comes from the side whose mode it is to have, and gets its lines below.
            whole += [file.path] * (None in hunks)
            old, new = self._lines(file)
            for hunk in filter(None, reversed(hunks)):
                old[hunk.old.start : hunk.old.stop] = new[hunk.new.start : hunk.new.stop]
            parts[file.path] = b"".join(old)
        trees = self._objects.trees
        return trees.with_files(trees.with_paths_of(*self._patch, whole), parts)

    def _apart(self, file: FilePatch) -> list[FilePatch]:
        """Turn the rename of an empty file into a deletion and an addition.

        git takes any two empty files, one deleted and one added, for a rename.
        """
        if file.status != "R" or file.modes[0] == _SUBMODULE or self._objects.size(file.blobs[0]):
            return [file]
        deleted = replace(file, status="D", path=file.old_path)
        return [deleted, replace(file, status="A", old_path=file.path)]

    def _list(self, file: FilePatch) -> list[ListedHunk]:
        """List the hunks of one file. A file that cannot be cut by lines counts as one hunk."""
        if not _has_hunks(file):
            other = "new mode" if file.blobs[0] == file.blobs[1] else "not a text file"
            other = "too large to cut into hunks" if file.is_too_large else other
            summary = (
                f"renamed from {readable(file.old_path)}"
                if file.status == "R"
                else _WHOLE.get(file.status, other)
            )
            return [ListedHunk(self._name(file, None, b""), file.path, None, summary, (), ())]
        (old, new), listed = self._lines(file), []
        if file.modes[0] != file.modes[1]:
            listed.append(
                ListedHunk(self._name(file, None, b""), file.path, None, "new mode", (), ())
            )
        for hunk in file.hunks:
            sides = old[hunk.old.start : hunk.old.stop], new[hunk.new.start : hunk.new.stop]
            id_ = self._name(file, hunk, b"\0".join(map(b"".join, sides)))
            removed, added = (
                tuple(readable(decode(line)).rstrip("\r\n") for line in s) for s in sides
            )
            listed.append(ListedHunk(id_, file.path, hunk.new.start + 1, "", removed, added))
        return listed

    def _name(self, file: FilePatch, hunk: Hunk | None, content: bytes) -> str:
        """Register a hunk under an id made from its path and content, and return that id."""
        key = encode(file.path) + b"\0" + content
        self._alike[key] += 1
        id_ = sha1(b"%s\0%d" % (key, self._alike[key]), usedforsecurity=False).hexdigest()[:8]
        self._places[id_] = file, hunk
        return id_

    def _lines(self, file: FilePatch) -> tuple[list[bytes], list[bytes]]:
        """Return the lines of a file before the patch, and after it."""
        blobs = (self._objects.read(blob, "blob") or b"" for blob in file.blobs)
        old, new = (re.findall(rb"[^\n]*\n|[^\n]+", blob) for blob in blobs)
        return old, new


def _has_hunks(file: FilePatch) -> bool:
    """Return whether a file's patch edits lines of text, and so can be taken in parts."""
    return file.status == "M" and file.is_text and bool(file.hunks)
