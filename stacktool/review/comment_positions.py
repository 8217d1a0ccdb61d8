"""Where the lines that someone commented on are now.

They are followed a step at a time, each with git's own detection of renames:

    the revision that was reviewed -> the local commit -> each commit above -> the files

Whatever the steps say, a place counts only if it holds the very text that was commented on.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from typing import TypeVar

from stacktool.git.diffs import commit_patch, patches_of
from stacktool.review.line_ranges import LineRange, hunks_between, occurrences, split_lines
from stacktool.stack.commits import decode
from stacktool.stack.limits import MAX_FILE_BYTES
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.revisions import Record
from stacktool.stack.threads import Anchor
from stacktool.values import Value, replace
from stacktool.workspace.context import Context

K = TypeVar("K", bound=Hashable)


class Origin(Value, frozen=True):
    """The lines that a comment was made on, in the commit that the commenter saw."""

    commit: str
    spot: LineRange
    text: Sequence[str]
    """The whole file."""


class Place(Value, frozen=True):
    """Where a comment's lines are in a later version of their file."""

    spot: LineRange
    text: Sequence[str] | None
    """The whole file. None if it is gone."""
    is_local: bool
    """Whether that is the user's file, and not the one in the pull request."""
    origin: Origin


class PositionFinder:
    """Follows commented lines from the reviewed revision to later commits and the files."""

    def __init__(self, context: Context, stack: Stack) -> None:
        self._context, self._repo, self._stack = context, context.repo, stack
        self.text = cache(self._committed)
        self._on_disk = cache(self._read_file)
        self._renames = cache(self._read_renames)
        self._paths: set[str] = set()
        """All the paths that are being followed. Diffs of the same paths share a git process."""

    def origins(self, anchors: Mapping[K, tuple[Submitted, Anchor]]) -> dict[K, Origin]:
        """Return the lines that each comment was made on, fetching its revision if need be.

        A comment is left out if its revision is gone, or never had such lines.
        """
        commits = filter(None, (anchor.commit for _, anchor in anchors.values()))
        gone = self._context.transport.gone(commits)
        found = {
            key: self._origin(*pair) for key, pair in anchors.items() if pair[1].commit not in gone
        }
        self._paths.update(origin.spot.path for origin in found.values() if origin)
        return {key: origin for key, origin in found.items() if origin}

    def places(self, anchors: Mapping[K, tuple[Submitted, Anchor]]) -> dict[K, Place]:
        """Return where each comment's lines are now.

        That is in the working tree for a change that is checked out, or else in its pull request's
        head. A comment whose lines cannot be found in its own revision is left out.
        """
        origins, by_change = self.origins(anchors), defaultdict[int, dict[K, Origin]](dict)
        for key, origin in origins.items():
            by_change[anchors[key][0].number][key] = origin
        head, found = self._repo.resolve("HEAD"), dict[K, Place]()
        carried: dict[K, LineRange] = {}
        for change in self._stack.local:
            sha = change.commit.sha
            carried = self.carry(carried, change.commit.parents[0], sha) if carried else {}
            carried |= self.into(by_change.pop(change.link.number or 0, {}), sha)
            if sha in (head, self._stack.tip):
                # The changes above the one that the user stands on are not in the files.
                found |= self._in_files(carried, sha, origins)
                break
        for number, own in by_change.items():
            tip = self._stack.known[number].head
            for key, spot in self.into(own, tip).items():
                found[key] = checked_place(Place(spot, self.text(tip, spot.path), False, own[key]))
        return found

    def into(self, origins: Mapping[K, Origin], commit: str) -> dict[K, LineRange]:
        """Return where the lines of each origin are in `commit`."""
        by_commit = defaultdict[str, dict[K, LineRange]](dict)
        for key, origin in origins.items():
            by_commit[origin.commit][key] = origin.spot
        moved = (self.carry(spots, sha, commit) for sha, spots in by_commit.items())
        return {key: spot for spots in moved for key, spot in spots.items()}

    def carry(self, spots: Mapping[K, LineRange], old: str, new: str) -> dict[K, LineRange]:
        """Follow line ranges from the commit `old` to the commit `new`, through renames."""
        objects = self._repo.objects
        if not spots or objects.tree(old) == objects.tree(new):
            return dict(spots)
        self._paths.update(spot.path for spot in spots.values())
        patches = {one.old_path: one for one in patches_of(self._repo, old, new, self._paths)}

        def moved(spot: LineRange) -> LineRange:
            if not (patch := patches.get(spot.path)):
                return spot
            is_kept = patch.is_text or not spot.lines
            spot = spot.after(patch.hunks) if is_kept else replace(spot, is_intact=False)
            return replace(spot, path=patch.path)

        return {key: moved(spot) for key, spot in spots.items()}

    def _in_files(
        self, spots: Mapping[K, LineRange], sha: str, origins: Mapping[K, Origin]
    ) -> dict[K, Place]:
        """Follow line ranges from the commit `sha` into the working tree, if there is one."""
        repo, paths = self._repo, {spot.path for spot in spots.values()}
        if not repo.has_working_tree:
            return {
                k: checked_place(Place(s, self.text(sha, s.path), False, origins[k]))
                for k, s in spots.items()
            }
        lost = {path for path in paths if self._on_disk(path) is None}
        renamed = {p.old_path: p.path for p in patches_of(repo, sha, None, lost)} if lost else {}
        files = {path: self._on_disk(renamed.get(path, path)) for path in paths}
        edits = {p: hunks_between(self.text(sha, p) or [], files[p] or []) for p in paths}
        found = {}
        for key, spot in spots.items():
            moved = replace(spot.after(edits[spot.path]), path=renamed.get(spot.path, spot.path))
            found[key] = checked_place(Place(moved, files[spot.path], True, origins[key]))
        return found

    def _origin(self, change: Submitted, anchor: Anchor) -> Origin | None:
        """Return the commit and lines that a comment's anchor means, or None if there are none."""
        sha, path = anchor.commit, anchor.path
        # Anyone who can comment chooses the path.
        if not sha or "\0" in path or {"", ".", ".."} & {*path.split("/")}:
            return None
        is_deleted = not anchor.lines and self.text(sha, path) is None
        if anchor.side == "old" or is_deleted:
            if not (base := shown_base(self._context, self._stack, change, sha)):
                return None
            if self.text(base, path) is None:
                path = self._renames(base, sha).get(path, path)
            sha = base
        text = self.text(sha, path)
        is_there = text is not None and anchor.lines.stop <= len(text)
        return Origin(sha, LineRange(path, anchor.lines), text or []) if is_there else None

    def _committed(self, sha: str, path: str) -> list[str] | None:
        """Return the lines of a file in a commit, or None if the commit has no such file.

        A file that is too large for its lines to be compared has none.
        """
        data = self._repo.objects.file(sha, path, most=MAX_FILE_BYTES)
        return None if data is None else split_lines(decode(data))

    def _read_file(self, path: str) -> list[str] | None:
        """Return the lines of a file in the working tree, or None. A symlink gives its target."""
        file = self._repo.root / path
        if file.is_symlink():
            return [str(file.readlink())]
        is_inside = file.is_file() and file.resolve().is_relative_to(self._repo.root)
        if not is_inside:
            return None
        return (
            split_lines(decode(file.read_bytes())) if file.stat().st_size <= MAX_FILE_BYTES else []
        )

    def _read_renames(self, base: str, sha: str) -> dict[str, str]:
        """Return the path in `base` of each file that differs in `sha`, by its new path."""
        return {patch.path: patch.old_path for patch in commit_patch(self._repo, base, sha)}


def patch_at(context: Context, change: Submitted, sha: str | None) -> tuple[str, str] | None:
    """Return the base and head of a change's revision `sha`, or None if it is gone.

    A revision that a force-push has replaced is fetched.
    """
    if own := next((one.patch for one in change.revisions if one.sha == sha), None):
        return own
    if sha == change.head:
        return change.patch
    if not (sha and context.transport.can_get([sha])):
        return None
    commit = context.repo.objects.commit(sha)
    record = Record.parse(commit.message) if change.branches.takes_submits else None
    if record and not context.repo.history.outside(sha, [record.base]):
        return record.base, sha
    # A revision that `submit` made without a record is one commit on its base.
    is_single = change.branches.takes_submits and len(commit.parents) == 1
    base = commit.parents[0] if is_single else context.repo.history.merge_base(sha, change.base)
    return (base, sha) if base else None


def has_changed(
    context: Context, change: Submitted, sha: str | None, now: tuple[str, str] | None = None
) -> bool:
    """Return whether a change's patch differs from its revision `sha`, or that is gone."""
    then = patch_at(context, change, sha)
    return not (then and context.repo.objects.same_patch(then, now or change.patch))


def shown_base(context: Context, stack: Stack, change: Submitted, sha: str) -> str | None:
    """Return the commit that the web shows as the old side of the revision `sha`.

    For a pull request from a fork, that is below the whole stack. None if the revision is gone, or
    has no such base.
    """
    if change.shows_changes_below:
        return context.repo.history.merge_base(sha, stack.trunk_tip)
    patch = patch_at(context, change, sha)
    return patch[0] if patch else None


def checked_place(place: Place) -> Place:
    """Check that a place holds the commented text, and correct it or mark it as lost if not.

    Lines that were moved are found again if they occur only once in the file.
    """
    spot, text, origin = place.spot, place.text, place.origin
    wanted = origin.spot.of(origin.text)
    if text is None:
        return replace(place, spot=replace(spot, is_intact=False))
    if not wanted or (spot.is_intact and spot.of(text) == wanted):
        return place
    starts = occurrences(wanted, text)
    if len(starts) == len(occurrences(wanted, origin.text)) == 1 and "".join(wanted).strip():
        return replace(place, spot=LineRange(spot.path, range(starts[0], starts[0] + len(wanted))))
    near = max(min(spot.lines.start, len(text) - 1), 0)
    return replace(place, spot=LineRange(spot.path, range(near, near + 1), is_intact=False))
