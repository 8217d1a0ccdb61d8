"""Diffs between trees. Plumbing ignores the user's display settings, so every patch applies."""

import os
import re
import tempfile
from collections.abc import Sequence, Set
from pathlib import Path

from stacktool.git.isolation import as_options
from stacktool.git.objects import Conflict
from stacktool.git.repository import Repository
from stacktool.stack.absorbing import FilePatch, Hunk
from stacktool.stack.commits import encode
from stacktool.values import Value

_DIFF = ("diff-tree", "-r", "--find-renames", "--ignore-submodules=none")
DEFAULT_DIFF_SETTINGS = (
    *("diff.indentHeuristic=true", "diff.renameLimit=1000", "diff.suppressBlankEmpty=false"),
    *("core.bigFileThreshold=512m", f"core.attributesFile={os.devnull}"),
)
"""git's defaults for the few settings that change which lines even plumbing prints."""


class Comparison(Value, frozen=True):
    """Two commits or trees to diff, limited to the paths in `only` and without those in `but`."""

    old: str
    new: str
    only: Sequence[str] = ()
    but: Sequence[str] = ()

    @property
    def arguments(self) -> list[str]:
        """The revisions and pathspecs for `git diff-tree`."""
        paths = [f":(literal){path}" for path in self.only]
        paths += [f":(literal,exclude){path}" for path in self.but]
        return [self.old, self.new, "--", *paths]


class FileChange(Value, frozen=True):
    """How many lines a diff adds to one file, and removes from it."""

    path: str
    added: int
    removed: int
    """The counts of added and removed lines are both 0 for a binary file."""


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
    """Return a comparison as a unified diff. `settings` are git settings, as `key=value`."""
    options = as_options("core.quotePath=false", *settings)
    args = (*options, *_DIFF, "--patch", *comparison.arguments)
    text = repo.git.run(*args)
    return text and f"{text}\n"


def file_changes(repo: Repository, comparison: Comparison) -> list[FileChange]:
    """Return the files that a comparison changes, with their counts of lines."""
    fields = iter(repo.git.run(*_DIFF, "--numstat", "-z", *comparison.arguments).split("\0")[:-1])
    changes = []
    for field in fields:
        added, removed, path = field.split("\t", 2)
        if not path:
            # A rename's two paths follow as fields of their own.
            _, path = next(fields), next(fields)
        changes.append(FileChange(path, *(0 if n == "-" else int(n) for n in (added, removed))))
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

    The result may have other files too.
    """

    def diff(only: Set[str]) -> list[FilePatch]:
        command = (
            ("diff-tree", *_PATCH, old, new) if new else ("diff-index", "--cached", *_PATCH, old)
        )
        literal = (f":(literal){path}" for path in sorted(only))
        return _parse(repo.git.run(*command, "--", *literal))

    # A rebase can span thousands of files. Only a rename needs to look at them all.
    found = diff(paths) if len(paths) <= _MAX_PATHS else None
    return diff(set()) if found is None or any(one.status == "D" for one in found) else found


def staged_patch(repo: Repository, head: str) -> list[FilePatch]:
    """Return the staged edits, as hunks against the commit `head`."""
    options = ("--cached", "--ita-invisible-in-index", *_PATCH)
    return _parse(repo.git.run("diff-index", *options, head, "--"))


def commit_patch(repo: Repository, base: str, head: str) -> list[FilePatch]:
    """Return the diff between two commits or trees, as hunks."""
    return _parse(repo.git.run("diff-tree", *_PATCH, base, head, "--"))


def paths_matching(repo: Repository, patch: tuple[str, str], pathspec: str) -> list[str]:
    """Return the paths that a patch changes and that match a pathspec which the user typed.

    The pathspec counts from the folder that the user is in.
    """
    options = ("-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    found = repo.git_in_current_folder.attempt("diff-tree", *options, *patch, "--", pathspec)
    return found.stdout.split("\0")[:-1]


def _parse(output: str) -> list[FilePatch]:
    """Parse the output of a diff with both `--raw` and `--patch`.

    The paths come from the raw rows, which quote nothing, and blob ids tie the hunks to those rows.
    """
    rows, at = [], 0
    while row := _RAW.match(output, at):
        path, at = row[6], row.end()
        if row[5] == "R":
            path = output[at : output.index("\0", at)]
            at += len(path) + 1
        rows.append((row, path))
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
        )
        for row, path in rows
    ]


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
