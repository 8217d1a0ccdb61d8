"""Diffs between trees. Plumbing ignores the user's display settings, so every patch applies.

git is told to take a file beyond `MAX_FILE_BYTES` for a binary one, and so never reads it.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import groupby, takewhile
from pathlib import Path

from stacktool.git.isolation import as_options
from stacktool.git.objects import Conflict
from stacktool.git.repository import Repository
from stacktool.stack.absorbing import FilePatch, Hunk
from stacktool.stack.commits import decode, encode
from stacktool.stack.limits import MAX_DIFF_BYTES, MAX_DIFF_LINES, MAX_FILE_BYTES
from stacktool.values import Value

TOO_LARGE = "Files of this size are not shown, but these differ"
"""The line in place of a file's hunks. `git apply` takes it for a binary patch, and refuses."""
_DIFF = ("-r", "--find-renames", "--ignore-submodules=none")
_HEADER_LINES = (
    b"diff --git ",
    b"old ",
    b"new ",
    b"deleted ",
    b"similarity ",
    b"rename ",
    b"index ",
)
_SIZE_LIMIT = f"core.bigFileThreshold={MAX_FILE_BYTES}"
DEFAULT_DIFF_SETTINGS = (
    *("diff.indentHeuristic=true", "diff.renameLimit=1000", "diff.suppressBlankEmpty=false"),
    f"core.attributesFile={os.devnull}",
)
"""git's defaults for the few settings that change which lines even plumbing prints."""


class Comparison(Value, frozen=True):
    """Two commits or trees to diff, limited to the paths in `only` and without those in `but`."""

    old: str
    new: str
    only: Sequence[str] = ()
    but: Sequence[str] = ()

    @property
    def pathspecs(self) -> list[str]:
        """The last arguments for `git diff-tree`."""
        paths = [f":(literal){path}" for path in self.only]
        paths += [f":(literal,exclude){path}" for path in self.but]
        return ["--", *paths]


class FileChange(Value, frozen=True):
    """How many lines a diff adds to one file, and removes from it."""

    path: str
    added: int
    removed: int
    """The counts of added and removed lines are both 0 for a binary file."""
    too_large: bool = False
    """Whether the file is too large for its lines to be counted."""


def interdiff(repo: Repository, old: tuple[str, str], new: tuple[str, str]) -> list[Comparison]:
    """Return the diffs that show how one (base, head) patch differs from another.

    They leave out what the two bases differ in, except in files where the old patch conflicts with
    the new base.
    """
    replayed = repo.objects.replay(*old, onto=new[0])
    if isinstance(replayed, Conflict):
        return [
            Comparison(replayed.tree, new[1], but=replayed.paths),
            Comparison(old[1], new[1], only=replayed.paths),
        ]
    return [Comparison(replayed, new[1])]


def patch_text(repo: Repository, comparison: Comparison, settings: Sequence[str] = ()) -> str:
    """Return a comparison as a unified diff. `settings` are git settings, as `key=value`.

    A file that is too large, or would make the diff too large, has only its header and `TOO_LARGE`.
    """
    options = [*_DIFF, "--patch", *comparison.pathspecs]
    settings = ["core.quotePath=false", _SIZE_LIMIT, *settings]
    output = repo.objects.diff(comparison.old, comparison.new, options, settings=settings)
    shown: list[bytes] = []
    size = 0
    for lines in _by_file(output):
        start, size_before = len(shown), size
        for line in lines:
            shown.append(line)
            size += len(line)
            is_over = size > MAX_DIFF_BYTES or len(shown) > MAX_DIFF_LINES
            is_large = line.startswith(b"Binary files ") and _is_large(repo, shown[-2])
            if is_large or (is_over and not line.startswith(_HEADER_LINES)):
                header = takewhile(lambda one: one.startswith(_HEADER_LINES), shown[start:])
                shown[start:], size = [*header, encode(f"{TOO_LARGE}\n")], size_before
                break
    return decode(b"".join(shown))


def _by_file(lines: Iterable[bytes]) -> Iterator[Iterator[bytes]]:
    """Yield the lines of each file in a diff. Those that are left unread are skipped."""
    count = 0

    def number(line: bytes) -> int:
        """Return how many files have begun, up to this line."""
        nonlocal count
        count += line.startswith(b"diff --git ")
        return count

    return (group for _, group in groupby(lines, number))


def _is_large(repo: Repository, index_line: bytes) -> bool:
    """Return whether the `index` line of a diff names a file that is beyond the limit."""
    blobs = decode(index_line).split()[1].split("..")
    return any(repo.objects.size(blob) > MAX_FILE_BYTES for blob in blobs if blob.strip("0"))


def file_changes(repo: Repository, comparison: Comparison) -> list[FileChange]:
    """Return the files that a comparison changes, with their counts of lines."""
    options = [*_DIFF, "--raw", "--no-abbrev", "--numstat", "-z", *comparison.pathspecs]
    lines = repo.objects.diff(comparison.old, comparison.new, options, settings=[_SIZE_LIMIT])
    output = decode(b"".join(lines))
    rows, at = _raw_rows(output)
    fields, changes = iter(output[at:].split("\0")), []
    for row, path in rows:
        added, removed, name = next(fields).split("\t", 2)
        if not name:
            # A rename's two paths follow as fields of their own.
            next(fields), next(fields)
        if added == "-":
            changes.append(FileChange(path, 0, 0, _is_too_large(repo, row)))
        else:
            changes.append(FileChange(path, int(added), int(removed)))
    return changes


# Patches as hunks, read without an index.


_PATCH = (
    *("-r", "-z", "--raw", "--patch", "--unified=0", "--inter-hunk-context=0", "--full-index"),
    *("--no-abbrev", "--find-renames", "--no-ext-diff", "--no-textconv", "--irreversible-delete"),
)
_MAX_PATHS = 200
_RAW = re.compile(r":(\d+) (\d+) (\w+) (\w+) ([A-Z])\d*\0([^\0]*)\0")
_HEADER = re.compile(
    r"^(?:index (\w+)\.\.(\w+)|@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@)", re.MULTILINE
)


def patches_of(repo: Repository, old: str, new: str | None, paths: Set[str]) -> list[FilePatch]:
    """Return how `paths` changed from `old` to `new`, or to the index if `new` is None.

    The result may have other files too. Calls for commits with the same `paths` share a process.
    """

    def diff(only: Set[str]) -> list[FilePatch]:
        literal = [f":(literal){path}" for path in sorted(only)]
        return (
            commit_patch(repo, old, new, literal)
            if new
            else _index_patch(repo, old, "--", *literal)
        )

    # A rebase can span thousands of files. Only a rename needs to look at them all.
    found = diff(paths) if len(paths) <= _MAX_PATHS else None
    return diff(set()) if found is None or any(one.status in "DR" for one in found) else found


def staged_patch(repo: Repository, head: str) -> list[FilePatch]:
    """Return the staged edits, as hunks against the commit `head`."""
    return _index_patch(repo, "--ita-invisible-in-index", head, "--")


def _index_patch(repo: Repository, *arguments: str) -> list[FilePatch]:
    """Return the hunks that `git diff-index --cached` finds with these further arguments."""
    command = (*as_options(_SIZE_LIMIT), "diff-index", "--cached", *_PATCH)
    return _parse(repo, repo.git.run(*command, *arguments))


def commit_patch(
    repo: Repository, base: str, head: str, pathspecs: Sequence[str] = ()
) -> list[FilePatch]:
    """Return the diff between two commits or trees, as hunks."""
    lines = repo.objects.diff(base, head, [*_PATCH, "--", *pathspecs], settings=[_SIZE_LIMIT])
    return _parse(repo, decode(b"".join(lines)))


def paths_matching(repo: Repository, patch: tuple[str, str], pathspec: str) -> list[str]:
    """Return the paths that a patch changes and that match a pathspec which the user typed.

    The pathspec counts from the folder that the user is in.
    """
    options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    found = repo.git_in_current_folder.attempt("diff-tree", *options, *patch, "--", pathspec)
    return found.stdout.split("\0")[:-1]


def _parse(repo: Repository, output: str) -> list[FilePatch]:
    """Parse the output of a diff with both `--raw` and `--patch`.

    The paths come from the raw rows, which quote nothing, and blob ids tie the hunks to those rows.
    """
    rows, at = _raw_rows(output)
    hunks: dict[tuple[str, str], list[Hunk]] = {}
    current: list[Hunk] = []
    for header in _HEADER.finditer(output[at:]):
        if header[1]:
            current = hunks[header[1], header[2]] = []
        else:
            current.append(Hunk(_lines(header[3], header[4]), _lines(header[5], header[6])))
    return [
        FilePatch(
            status=row[5],
            old_path=row[6],
            path=path,
            modes=(row[1], row[2]),
            blobs=(row[3], row[4]),
            hunks=tuple(hunks.get((row[3], row[4]), ())),
            is_too_large=not hunks.get((row[3], row[4])) and _is_too_large(repo, row),
        )
        for row, path in rows
    ]


def _raw_rows(output: str) -> tuple[list[tuple[re.Match[str], str]], int]:
    """Return the `--raw` rows that start a diff, each with its new path, and where they end."""
    rows, at = [], 0
    while row := _RAW.match(output, at):
        path, at = row[6], row.end()
        if row[5] == "R":
            path = output[at : output.index("\0", at)]
            at += len(path) + 1
        rows.append((row, path))
    return rows, at


def _is_too_large(repo: Repository, row: re.Match[str]) -> bool:
    """Return whether a `--raw` row changes the content of a file that is beyond the limit."""
    blobs = (blob for mode, blob in (row.group(1, 3), row.group(2, 4)) if mode.startswith("100"))
    return row[3] != row[4] and any(repo.objects.size(blob) > MAX_FILE_BYTES for blob in blobs)


def _lines(first: str, count: str | None) -> range:
    """Turn the start and length in a hunk's header into a range of indexes from zero.

    git counts from one, and for an empty range names the line before it.
    """
    start, length = int(first), int(count or 1)
    return range(start - 1, start - 1 + length) if length else range(start, start)


def merge_lines(repo: Repository, base: str, ours: str, theirs: str) -> str | None:
    """Merge three texts as git merges files. Return None if they conflict."""
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, text in zip(paths, (ours, base, theirs), strict=True):
            path.write_bytes(encode(f"{text}\n"))
        outcome = repo.git.attempt("merge-file", "--stdout", *map(str, paths))
    return None if outcome.status else outcome.stdout.rstrip("\n")
