"""Edits trees in memory, and reads only the folders on the way, however large the rest."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from stacktool.stack.commits import decode, encode
from stacktool.values import Value

_FOLDER = b"40000"
Entries = dict[bytes, tuple[bytes, bytes]]
"""A tree's entries: the mode and the binary object id, by name."""


class Trees(Value, frozen=True):
    """Reads and builds tree objects, given the functions that read and write any object."""

    read: Callable[[str, str], bytes | None]
    write: Callable[[str, bytes], str]

    def names(self, tree: str) -> list[bytes]:
        """Return the names at the top of a tree."""
        return list(self._entries(tree) or ())

    def listing(self, tree: str, folder: str) -> dict[str, str]:
        """Return the id of each file and folder that lies directly in `folder`, by path."""
        entries, steps = self._entries(tree) or {}, PurePosixPath(folder).parts
        for name in steps:
            inner = _folder_id(entries.get(encode(name)))
            entries = (self._entries(inner) if inner else None) or {}
        return {"/".join([*steps, decode(name)]): id_.hex() for name, (_, id_) in entries.items()}

    def of_one_file(self, name: str, data: bytes) -> str:
        """Write a tree that holds just this one file, and return its id."""
        blob = bytes.fromhex(self.write("blob", data))
        return self.write("tree", b"100644 %s\0%s" % (encode(name), blob))

    def with_files(self, tree: str, files: Mapping[str, bytes]) -> str:
        """Return the id of `tree` with new contents for files that it already has."""
        if not files:
            return tree
        entries = self._entries(tree) or {}
        for name in {path.partition("/")[0] for path in files}:
            mode, old = entries[encode(name)]
            if name in files:
                new = self.write("blob", files[name])
            else:
                inside = (path for path in files if path.startswith(f"{name}/"))
                new = self.with_files(old.hex(), {p[len(name) + 1 :]: files[p] for p in inside})
            entries[encode(name)] = mode, bytes.fromhex(new)
        return self._store(entries)

    def with_paths_of(self, tree: str, source: str, paths: Iterable[str]) -> str:
        """Return the id of `tree` with these paths as `source` has them, or lacks them."""
        entries = self._take(self._entries(tree) or {}, self._entries(source) or {}, paths)
        return self._store(entries)

    def attributes(self, tree: str, other: str, folder: str = "") -> Iterator[tuple[str, bytes]]:
        """Yield the `.gitattributes` files of `tree` that apply where `other` differs from it."""
        others = (self._entries(other) if other else None) or {}
        for name, (mode, id_) in (self._entries(tree) or {}).items():
            path = folder + decode(name)
            if name == b".gitattributes" and mode.startswith(b"100"):
                yield path, self.read(id_.hex(), "blob") or b""
            elif mode == _FOLDER and others.get(name) != (mode, id_):
                yield from self.attributes(id_.hex(), _folder_id(others.get(name)), f"{path}/")

    def merge_disjoint(self, base: str, ours: str, theirs: str) -> str | None:
        """Merge sides that touch no path in common, as in nearly every restack, or return None.

        A `git merge-tree` for each change would be most of what a long stack costs. But wherever
        both sides changed an entry, even alike, a rename may be in play, and only git can tell.
        """
        old, merged, new = self._entries(base), self._entries(ours), self._entries(theirs)
        if old is None or merged is None or new is None:
            return None
        for name in {name for name, _ in old.items() ^ new.items()}:
            entry = new.get(name)
            if merged.get(name) != old.get(name):
                entry = self._merge_folders(old.get(name), merged.get(name), entry)
                if not entry:
                    return None
            if entry:
                merged[name] = entry
            else:
                del merged[name]
        return self._store(merged) if merged else None

    def _merge_folders(self, *sides: tuple[bytes, bytes] | None) -> tuple[bytes, bytes] | None:
        """Merge the three versions of a tree entry if all are folders and no path clashes."""
        folders = [side[1].hex() for side in sides if side and side[0] == _FOLDER]
        tree = self.merge_disjoint(*folders) if len(folders) == len(sides) else None
        return (_FOLDER, bytes.fromhex(tree)) if tree else None

    def _take(self, entries: Entries, source: Entries, paths: Iterable[str]) -> Entries:
        """Return `entries` with these paths copied from `source`, or deleted if it lacks them."""
        below: dict[bytes, set[str]] = {}
        for first, _, rest in (path.partition("/") for path in paths):
            below.setdefault(encode(first), set()).add(rest)
        for name, rests in below.items():
            folders = _folder_id(entries.get(name)), _folder_id(source.get(name))
            if name in entries and not folders[0] and "" not in rests:
                continue
            ours, theirs = ((self._entries(id_) if id_ else None) or {} for id_ in folders)
            entries.pop(name, None)
            if inside := self._take(ours, theirs, rests - {""}):
                entries[name] = _FOLDER, bytes.fromhex(self._store(inside))
            elif "" in rests and name in source and not folders[1]:
                entries[name] = source[name]
        return entries

    def _entries(self, tree: str) -> Entries | None:
        """Parse a tree object. Return None if the clone lacks it."""
        data = self.read(tree, "tree")
        entry = re.compile(rb"([0-7]+) ([^\0]+)\0(.{%d})" % (len(tree) // 2), re.DOTALL)
        return None if data is None else {n: (m, id_) for m, n, id_ in entry.findall(data)}

    def _store(self, entries: Entries) -> str:
        """Write entries as a tree object, in git's order, and return its id."""
        names = sorted(entries, key=lambda name: name + b"/" * (entries[name][0] == _FOLDER))
        rows = (b"%s %s\0%s" % (entries[name][0], name, entries[name][1]) for name in names)
        return self.write("tree", b"".join(rows))


def _folder_id(entry: tuple[bytes, bytes] | None) -> str:
    """Return the id of a tree entry that is a folder, and an empty text for any other."""
    return entry[1].hex() if entry and entry[0] == _FOLDER else ""
