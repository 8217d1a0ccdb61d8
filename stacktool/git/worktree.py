"""The index and the files of one worktree, and the uncommitted work that they hold."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from stacktool.errors import Refused
from stacktool.git.file_writer import (
    FileWriter,
    WorkState,
    absent_edits,
    listed,
    staged_tree,
    unmerged,
)
from stacktool.git.objects import Conflict
from stacktool.git.repository import Repository
from stacktool.stack.commits import encode

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}
_PAGE = 4096


class Worktree:
    """Reads and restores the uncommitted work of the worktree that a command runs in."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._git = repo.git
        self._objects = repo.objects

    def operation(self) -> str | None:
        """Return the git command that has stopped halfway here, such as `rebase`, if any."""
        git_dir = self._repo.git_dir
        has_reftable = (self._repo.common_dir / "reftable").is_dir()
        for marker, name in _OPERATIONS.items():
            is_ref = has_reftable and marker in ("CHERRY_PICK_HEAD", "REVERT_HEAD")
            if self._repo.resolve(marker) if is_ref else (git_dir / marker).exists():
                return name
        return None

    def unmerged(self) -> list[str]:
        """Return the paths that have unresolved conflicts in the index."""
        return unmerged(self._repo)

    def unstaged(self) -> list[str]:
        """Return the paths of the tracked files that have unstaged edits."""
        options = ("--name-only", "-z", "--ignore-submodules", "--no-ext-diff")
        return self._git.run("-c", "diff.autoRefreshIndex=true", "diff", *options).split("\0")[:-1]

    def is_dirty(self) -> bool:
        """Return whether any tracked file differs from `HEAD`, without writing to the index."""
        options = ("--porcelain", "--untracked-files=no", "--ignore-submodules", "--no-renames")
        return bool(self._git.attempt("--no-optional-locks", "status", *options).stdout)

    def staged_tree(self) -> str:
        """Return the index as a tree, or refuse if it has conflicts."""
        with self._repo.index.trial() as env:
            return staged_tree(self._repo, self._git.attempt("write-tree", env=env))

    @contextmanager
    def writer(self, also: Iterable[str] = (), *, dry_run: bool = False) -> Iterator[FileWriter]:
        """Lock the index until the block ends, and yield a writer that has read it and the files.

        The untracked files in `also` count as tracked. A dry run takes no lock, and must only read.
        """
        index = self._repo.index
        with nullcontext() if dry_run else index.locked(), index.trial() as env:
            yield FileWriter(self._repo, env, also)

    def snapshot(self) -> WorkState:
        """Return the index and the tracked files as they are now, as two trees."""
        with self.writer(dry_run=True) as found:
            return found.work

    def files(self, also: Iterable[str] = ()) -> str:
        """Return the tracked files, and those of `also` that exist, as a tree.

        Conflict markers stay.
        """
        with self.writer(also, dry_run=True) as found:
            return found.files

    def copies(self, tracked: str, tree: str) -> set[str]:
        """Return the files that `tree` adds to `tracked`, and that are the same on disk."""
        added = self.added(tracked, tree)
        return added and added - self._differing(self.files(added), tree)

    def added(self, old: str, new: str) -> set[str]:
        """Return the paths that the tree `new` has and the tree `old` lacks."""
        return self._differing(old, new, "--diff-filter=A")

    def untrack(self, paths: Iterable[str]) -> None:
        """Remove paths from the index, and leave their files on disk."""
        if names := listed(paths):
            self._git.run("update-index", "--force-remove", "-z", "--stdin", stdin=names)

    def rebased(self, work: WorkState, old: str, new: str) -> WorkState | Conflict:
        """Carry uncommitted work from the tree `old` over to the tree `new`, in memory."""
        index = self._objects.merge(old, new, work.index)
        if isinstance(index, Conflict):
            return index
        files = self._objects.merge(work.index, index, work.files)
        return files if isinstance(files, Conflict) else WorkState(index, files)

    def absorbed(self, work: WorkState, old: str, new: str) -> WorkState | None:
        """Return the part of the uncommitted work on `old` that the tree `new` has too, if any.

        Those edits vanish when `HEAD` moves to `new`, and going back would not restore them.
        """
        there = self.rebased(work, old, new)
        if isinstance(there, Conflict) or (back := self.rebased(there, new, old)) == work:
            return None
        if isinstance(back, Conflict):
            back = WorkState(*(self._back(tree, new, old) for tree in (there.index, there.files)))
        merge = self._objects.merge_favouring_ours
        return WorkState(merge(back.index, work.index, old), merge(back.files, work.files, old))

    def restaged(self, work: WorkState, patch: tuple[str, str] | None) -> WorkState:
        """Return `work` with a patch applied to its index alone, or as it is if that conflicts."""
        index = self._objects.merge(patch[0], work.index, patch[1]) if patch else work.index
        return WorkState(index, work.files) if isinstance(index, str) else work

    def take_back(
        self, found: WorkState, targets: Sequence[WorkState], head: str, patch: str | None
    ) -> set[str]:
        """Restore the index and the files to `found`, after an interrupted write towards `targets`.

        Files that the user has edited since stay as they are, and their paths are returned. Refuses
        if such a file also had edits from before.
        """
        touched = {path for each in targets for path in self._differing(found.files, each.files)}
        touched |= absent_edits(self._repo, found)
        with self.writer(touched) as writer:
            now, trees = writer.files, self._objects.trees
            edited = {path for path in touched if os.path.lexists(self._repo.root / path)}
            for each in (found, *targets):
                edited &= self._differing(now, each.files)
            edited = {p for p in edited if not self._is_our_doing(now, p, found, targets, patch)}
            if edited and (twice := edited & self._differing(head, found.files)):
                raise Refused(
                    "these files were edited after a rewrite was interrupted, and also before it",
                    details=sorted(twice),
                    hint="Move them elsewhere, and try again: that brings back the earlier edits.",
                )
            staged = {p for each in targets for p in self._differing(found.index, each.index)}
            index = found.index if self.unmerged() else writer.work.index
            writer.write(
                WorkState(
                    trees.with_paths_of(index, found.index, staged),
                    trees.with_paths_of(now, found.files, touched - edited),
                )
            )
        return edited

    def end_conflict(self, *, resolved: bool) -> None:
        """Have `git rerere` record the resolution of a conflict, or forget the conflict."""
        if (self._repo.git_dir / "MERGE_RR").exists():
            self._git.attempt("rerere", *(() if resolved else ("clear",)))

    def has_markers(self, tree: str, path: str, patch: str) -> bool:
        """Return whether a file in `tree` still has the markers from applying the commit `patch`.

        The attribute `conflict-marker-size` can give markers any length.
        """
        marker = rb"^>+ " + encode(patch[:4])
        return bool(re.search(marker, self._objects.file(tree, path) or b"", re.MULTILINE))

    def stash(self, work: WorkState, base: str, message: str) -> None:
        """Put work that was done on the tree `base` where `git stash pop` finds it."""
        self._git.run("stash", "store", "--message", message, self.as_stash(work, base))

    def as_stash(self, work: WorkState, base: str) -> str:
        """Write uncommitted work on the tree `base` as a commit that `git stash apply` takes."""
        objects = self._objects
        root = objects.scratch(base)
        return objects.scratch(work.files, root, objects.scratch(work.index, root))

    def _back(self, work: str, new: str, old: str) -> str:
        """Carry the tree `work` from `new` back to `old`. A file that conflicts is taken from
        `old`.

        That happens where an absorbed edit borders on another, and the two cannot be told apart.
        """
        back = self._objects.merge(new, old, work)
        if isinstance(back, Conflict):
            return self._objects.trees.with_paths_of(back.tree, old, back.paths)
        return back

    def _is_our_doing(
        self, now: str, path: str, found: WorkState, targets: Sequence[WorkState], patch: str | None
    ) -> bool:
        """Return whether an interrupted git, and not the user, has left a file as it is.

        git may have emptied it, written only its start, or put conflict markers in it.
        """
        data = self._objects.file(now, path) or b""
        wholes = (self._objects.file(each.files, path) or b"" for each in (found, *targets))
        # A write ends at a page's edge. Someone who deletes the last lines hardly ever does.
        is_cut = len(data) % _PAGE == 0 and any(whole.startswith(data) for whole in wholes)
        return is_cut or bool(patch and self.has_markers(now, path, patch))

    def _differing(self, old: str, new: str, *filters: str) -> set[str]:
        """Return the paths that differ between two trees.

        `filters` are options of `git diff-tree`.
        """
        return set(self._objects.differences(old, new, "--name-only", *filters))
