"""Which commit a staged hunk belongs to, and what each commit's files then hold.

Every line gets an identity that lasts until a commit touches it. A hunk is then an edit of those
very lines wherever they stand, so no commit needs a merge, and none can conflict.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from stacktool.values import Value

WhyStaged = Literal[
    "untouched", "several", "not-text", "too-large", "whole-file", "mode", "no-newline"
]

_FILES = ("100644", "100755")


class Hunk(Value, frozen=True):
    old: range
    new: range
    """Line numbers, from zero."""


class FilePatch(Value, frozen=True):
    """The diff of one file, as hunks without context."""

    status: str
    """git's letter: A, D, M, R, T or U."""
    old_path: str
    path: str
    modes: tuple[str, str]
    blobs: tuple[str, str]
    hunks: tuple[Hunk, ...]
    is_too_large: bool = False
    """Whether it has no hunks because the file is too large for its lines to be compared."""

    @property
    def is_text(self) -> bool:
        """Whether this is an ordinary file, and the hunks tell all that changed in its content."""
        is_file = self.modes[1] in _FILES and self.status != "T"
        return is_file and (bool(self.hunks) or self.blobs[0] == self.blobs[1])


class HunkFate(Value, frozen=True):
    """Which commit a staged hunk goes to, or why it stays staged."""

    path: str
    line: int | None
    """Where the hunk starts in the staged file, from one. None for a file as a whole."""
    commits: tuple[int, ...] = ()
    """The positions in the stack of those that last touched its lines."""
    reason: WhyStaged | None = None
    """Why it stays staged."""


class Absorbed(Value, frozen=True):
    """What absorbing does with one staged file."""

    verdicts: tuple[HunkFate, ...]
    files: dict[int, tuple[str, bytes]]
    """The file's path and contents in each commit that it changes in, by position."""


class _Line(Value, frozen=True, eq=False):
    """A line of a file, which keeps its identity from commit to commit until one edits it."""

    author: int | None
    """The position of the commit that wrote it, or None for trunk."""
    text: bytes


class _Version(Value, frozen=True):
    path: str
    lines: list[_Line]


class _Edit(Value, frozen=True):
    """A staged hunk, as an edit of particular lines from the commit `commit` upwards."""

    commit: int
    anchors: Sequence[_Line]
    """The lines that it replaces, or else the one that it goes next to."""
    side: Literal["over", "before", "after"]
    text: Sequence[bytes]


ReadBlob = Callable[[str], bytes]


def absorb_file(
    staged: FilePatch, stack: Sequence[Sequence[FilePatch]], read: ReadBlob
) -> Absorbed:
    """Assign each staged hunk of a file to a commit, and return the file's new contents.

    `stack` has each commit's patch, bottom first.
    """
    if staged.status != "M" or not staged.is_text:
        why_not_text: WhyStaged = "too-large" if staged.is_too_large else "not-text"
        reason = why_not_text if staged.status == "M" else "whole-file"
        return Absorbed((HunkFate(staged.path, None, reason=reason),), {})
    versions = _versions(staged, stack, read)
    top, new = versions[len(stack) - 1].lines, _split(read(staged.blobs[1]))
    verdicts, edits = [], []
    for hunk in staged.hunks:
        commits, edit = _place(hunk, top, new[hunk.new.start : hunk.new.stop])
        why = _obstacle(edit, versions) if edit else "several" if commits else "untouched"
        verdicts.append(HunkFate(staged.path, hunk.new.start + 1, commits, why))
        edits += [edit] if edit and not why else []
    if staged.modes[0] != staged.modes[1]:
        verdicts.append(HunkFate(staged.path, None, reason="mode"))
    files = {
        at: (version.path, _apply(version.lines, due))
        for at, version in versions.items()
        if (due := [edit for edit in edits if edit.commit <= at])
    }
    return Absorbed(tuple(verdicts), files)


def _versions(
    staged: FilePatch, stack: Sequence[Sequence[FilePatch]], read: ReadBlob
) -> dict[int, _Version]:
    """Return the file's path and lines in each commit that has it, following renames."""
    path, blob = staged.path, staged.blobs[0]
    trail: list[tuple[int, str, FilePatch | None]] = []
    for at in reversed(range(len(stack))):
        patch = next((p for p in stack[at] if p.path == path and p.status != "D"), None)
        trail.insert(0, (at, path, patch))
        if patch and (patch.status == "A" or not patch.is_text):
            break
        if patch:
            path, blob = patch.old_path, patch.blobs[0]
    versions, lines = {}, [_Line(None, text) for text in _split(read(blob))]
    for at, path, patch in trail:
        if patch:
            lines = _after(lines, patch, at, _split(read(patch.blobs[1])))
        versions[at] = _Version(path, lines)
    return versions


def _after(lines: list[_Line], patch: FilePatch, at: int, texts: list[bytes]) -> list[_Line]:
    """Return a file's lines after the patch of commit `at`, which owns those it wrote."""
    if patch.status == "A" or not patch.is_text:
        return [_Line(at, text) for text in texts]
    lines = lines.copy()
    for hunk in reversed(patch.hunks):
        lines[hunk.old.start : hunk.old.stop] = (_Line(at, texts[number]) for number in hunk.new)
    return lines


def _place(hunk: Hunk, top: list[_Line], text: list[bytes]) -> tuple[tuple[int, ...], _Edit | None]:
    """Return the commits that wrote a hunk's lines, and its edit if there is just one.

    A hunk that only adds lines goes by the lines next to it.
    """
    start = hunk.old.start
    near = top[start : hunk.old.stop] or top[max(start - 1, 0) : start + 1]
    commits = tuple(sorted({line.author for line in near if line.author is not None}))
    if len(commits) != 1:
        return commits, None
    if hunk.old:
        return commits, _Edit(commits[0], near, "over", text)
    if start and near[0].author is not None:
        return commits, _Edit(commits[0], near[:1], "after", text)
    return commits, _Edit(commits[0], near[-1:], "before", text)


def _obstacle(edit: _Edit, versions: dict[int, _Version]) -> WhyStaged | None:
    """Return why an edit does not fit its commit or one above, or None if it fits all.

    Lines that a later commit deleted can stand between the hunk's lines, or after its last.
    """
    for lines in (version.lines for at, version in versions.items() if at >= edit.commit):
        start = lines.index(edit.anchors[0])
        stop = start + len(edit.anchors)
        if lines[start:stop] != edit.anchors:
            return "several"
        if edit.text and not edit.text[-1].endswith(b"\n") and stop < len(lines):
            return "no-newline"
    return None


def _apply(lines: list[_Line], edits: Sequence[_Edit]) -> bytes:
    """Return a file's contents with the edits made to its lines."""
    texts = {line: line.text for line in lines}
    for edit in edits:
        first, text = edit.anchors[0], b"".join(edit.text)
        if edit.side == "over":
            texts |= dict.fromkeys(edit.anchors, b"") | {first: text}
        else:
            texts[first] = text + texts[first] if edit.side == "before" else texts[first] + text
    return b"".join(texts.values())


def _split(data: bytes) -> list[bytes]:
    """Split bytes into lines with their ends. As in git, only a line feed ends a line."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)
