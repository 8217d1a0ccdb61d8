"""Edits trees in memory, and reads only the folders on the way, however large the rest."""

import re
from collections.abc import Callable, Mapping

from stacktool.stack.commits import encode
from stacktool.values import Value

_FOLDER = b"40000"
Entries = dict[bytes, tuple[bytes, bytes]]
"""The mode and the binary id of each name."""


class Trees(Value, frozen=True):
    read: Callable[[str, str], bytes | None]
    write: Callable[[str, bytes], str]

    def names(self, tree: str) -> list[bytes]:
        return list(self._entries(tree) or ())

    def with_files(self, tree: str, files: Mapping[str, bytes]) -> str:
        """The tree with new contents for files that it already has."""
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
        folders = [side[1].hex() for side in sides if side and side[0] == _FOLDER]
        tree = self.merge_disjoint(*folders) if len(folders) == len(sides) else None
        return (_FOLDER, bytes.fromhex(tree)) if tree else None

    def _entries(self, tree: str) -> Entries | None:
        data = self.read(tree, "tree")
        entry = re.compile(rb"([0-7]+) ([^\0]+)\0(.{%d})" % (len(tree) // 2), re.DOTALL)
        return None if data is None else {n: (m, id_) for m, n, id_ in entry.findall(data)}

    def _store(self, entries: Entries) -> str:
        names = sorted(entries, key=lambda name: name + b"/" * (entries[name][0] == _FOLDER))
        rows = (b"%s %s\0%s" % (entries[name][0], name, entries[name][1]) for name in names)
        return self.write("tree", b"".join(rows))
