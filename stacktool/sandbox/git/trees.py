"""Looks into trees, compares them and edits them, without an index."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from stacktool.sandbox.git.objects import FILE_MODE, TREE_MODE, Entry, Objects

Edits = Mapping[str, Entry | None]
Contents = Mapping[str, str | bytes | None]


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: str
    additions: int
    deletions: int
    sha: str
    previous_path: str | None


class Files(Mapping[str, str]):
    """The text of each file in a tree, read on demand."""

    def __init__(self, objects: Objects, tree: str) -> None:
        self._objects = objects
        self._tree = tree

    def __getitem__(self, path: str) -> str:
        entry = find(self._objects, self._tree, path)
        if entry is None or entry.mode == TREE_MODE:
            raise KeyError(path)
        return self._objects.read(entry.sha)[1].decode(errors="replace")

    def __iter__(self) -> Iterator[str]:
        return iter(compare(self._objects, None, self._tree))

    def __len__(self) -> int:
        return len(compare(self._objects, None, self._tree))

    def __repr__(self) -> str:
        return repr(dict(self))


def find(objects: Objects, tree: str, path: str) -> Entry | None:
    entry: Entry | None = Entry(TREE_MODE, tree)
    for name in filter(None, path.split("/")):
        if entry is None or entry.mode != TREE_MODE:
            return None
        entry = objects.tree(entry.sha).get(name)
    return entry


def compare(objects: Objects, old: str | None, new: str | None, prefix: str = "") -> Edits:
    """Return the edits that turn one tree into another. A rename is a removal and an addition."""
    edits: dict[str, Entry | None] = {}
    if old == new:
        return edits
    before, after = objects.tree(old), objects.tree(new)
    for name in sorted({name for name, _ in before.items() ^ after.items()}):
        (old_file, old_tree), (new_file, new_tree) = (
            _file_or_subtree(before.get(name)),
            _file_or_subtree(after.get(name)),
        )
        if old_file != new_file:
            edits[prefix + name] = new_file
        edits.update(compare(objects, old_tree, new_tree, f"{prefix}{name}/"))
    return edits


def edit(objects: Objects, tree: str | None, edits: Edits) -> str:
    """Write the tree that results from setting or removing these paths, and return its id."""
    entries = dict(objects.tree(tree))
    nested: dict[str, dict[str, Entry | None]] = {}
    for path, entry in edits.items():
        name, _, rest = path.partition("/")
        if rest:
            nested.setdefault(name, {})[rest] = entry
        elif entry:
            entries[name] = entry
        else:
            entries.pop(name, None)
    for name, inner in nested.items():
        file, subtree = _file_or_subtree(entries.pop(name, None))
        subtree = edit(objects, subtree, inner)
        if objects.read(subtree)[1]:
            entries[name] = Entry(TREE_MODE, subtree)
        elif file:
            entries[name] = file
    return objects.write_tree(entries)


def write_files(objects: Objects, tree: str | None, files: Contents) -> str:
    """Write a tree with these files replaced, or removed for None, and return its id."""
    edits: dict[str, Entry | None] = {}
    for path, content in files.items():
        if content is None:
            edits[path] = None
        else:
            old = find(objects, tree, path) if tree else None
            blob = objects.write("blob", content.encode() if isinstance(content, str) else content)
            edits[path] = Entry(old.mode if old and old.mode != TREE_MODE else FILE_MODE, blob)
    return edit(objects, tree, edits)


def changed_files(objects: Objects, old: str, new: str) -> list[ChangedFile]:
    """Return the files that differ between two commits, with renames and line counts."""
    output = objects.run("diff-tree", "-r", "-z", "-M", "--raw", "--numstat", old, new).stdout
    fields = iter(output.decode(errors="replace").split("\0")[:-1])
    statuses = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
    listed, files = {}, []
    for field in fields:
        if field.startswith(":"):
            _, _, old_sha, new_sha, letter = field.split()
            previous = next(fields) if letter[0] == "R" else None
            sha = old_sha if letter == "D" else new_sha
            listed[next(fields)] = statuses[letter[0]], sha, previous
        else:
            added, deleted, path = field.split("\t", 2)
            if not path:
                _, path = next(fields), next(fields)
            status, sha, previous = listed[path]
            counts = (0, 0) if added == "-" else (int(added), int(deleted))
            files.append(ChangedFile(path, status, *counts, sha, previous))
    return files


def _file_or_subtree(entry: Entry | None) -> tuple[Entry | None, str | None]:
    """Return `(entry, None)` for a file, and `(None, id)` for a subtree."""
    return (None, entry.sha) if entry and entry.mode == TREE_MODE else (entry, None)
