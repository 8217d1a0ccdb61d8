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
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._git = repo.git
        self._objects = repo.objects

    def operation(self) -> str | None:
        """The git command that has stopped halfway here."""
        git_dir = self._repo.git_dir
        has_reftable = (self._repo.common_dir / "reftable").is_dir()
        for marker, name in _OPERATIONS.items():
            is_ref = has_reftable and marker in ("CHERRY_PICK_HEAD", "REVERT_HEAD")
            if self._repo.resolve(marker) if is_ref else (git_dir / marker).exists():
                return name
        return None

    def unmerged(self) -> list[str]:
        return unmerged(self._repo)

    def unstaged(self) -> list[str]:
        options = ("--name-only", "-z", "--ignore-submodules", "--no-ext-diff")
        return self._git.run("-c", "diff.autoRefreshIndex=true", "diff", *options).split("\0")[:-1]

    def is_dirty(self) -> bool:
        """Whether a tracked file differs from `HEAD`. It does not even refresh the index."""
        options = ("--porcelain", "--untracked-files=no", "--ignore-submodules", "--no-renames")
        return bool(self._git.attempt("--no-optional-locks", "status", *options).stdout)

    def staged_tree(self) -> str:
        with self._repo.index.trial() as env:
            return staged_tree(self._repo, self._git.attempt("write-tree", env=env))

    @contextmanager
    def writer(self, also: Iterable[str] = (), *, dry_run: bool = False) -> Iterator[FileWriter]:
        """Lock the index until the block ends, and read it and the files. A dry run only reads."""
        index = self._repo.index
        with nullcontext() if dry_run else index.locked(), index.trial() as env:
            yield FileWriter(self._repo, env, also)

    def snapshot(self) -> WorkState:
        with self.writer(dry_run=True) as found:
            return found.work

    def files(self, also: Iterable[str] = ()) -> str:
        """The tracked files as a tree, conflict markers and all, and those of `also` that exist."""
        with self.writer(also, dry_run=True) as found:
            return found.files

    def copies(self, tracked: str, tree: str) -> set[str]:
        """The files that `tree` adds to `tracked`, and that are here already, just the same."""
        added = self.added(tracked, tree)
        return added and added - self._differing(self.files(added), tree)

    def added(self, old: str, new: str) -> set[str]:
        return self._differing(old, new, "--diff-filter=A")

    def untrack(self, paths: Iterable[str]) -> None:
        if names := listed(paths):
            self._git.run("update-index", "--force-remove", "-z", "--stdin", stdin=names)

    def rebased(self, work: WorkState, old: str, new: str) -> WorkState | Conflict:
        """Work that was done on the tree `old`, as it would be on `new`."""
        index = self._objects.merge(old, new, work.index)
        if isinstance(index, Conflict):
            return index
        files = self._objects.merge(work.index, index, work.files)
        return files if isinstance(files, Conflict) else WorkState(index, files)

    def absorbed(self, work: WorkState, old: str, new: str) -> WorkState | None:
        """Of work done on `old`, the part that `new` has too. The way back would take it out."""
        there = self.rebased(work, old, new)
        if isinstance(there, Conflict) or (back := self.rebased(there, new, old)) == work:
            return None
        if isinstance(back, Conflict):
            back = WorkState(*(self._back(tree, new, old) for tree in (there.index, there.files)))
        merge = self._objects.merge_favouring_ours
        return WorkState(merge(back.index, work.index, old), merge(back.files, work.files, old))

    def restaged(self, work: WorkState, patch: tuple[str, str] | None) -> WorkState:
        """With a patch applied to the index alone, if it still applies. The files have it all."""
        index = self._objects.merge(patch[0], work.index, patch[1]) if patch else work.index
        return WorkState(index, work.files) if isinstance(index, str) else work

    def take_back(
        self, found: WorkState, targets: Sequence[WorkState], head: str, patch: str | None
    ) -> set[str]:
        """Return to `found` from anywhere on the way through `targets`.

        Files that were edited since stay as they are, and are returned.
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
        if (self._repo.git_dir / "MERGE_RR").exists():
            self._git.attempt("rerere", *(() if resolved else ("clear",)))

    def has_markers(self, tree: str, path: str, patch: str) -> bool:
        """Whether a file still has the markers that applying the commit `patch` left.

        The attribute `conflict-marker-size` can give them any length.
        """
        marker = rb"^>+ " + encode(patch[:4])
        return bool(re.search(marker, self._objects.file(tree, path) or b"", re.MULTILINE))

    def stash(self, work: WorkState, base: str, message: str) -> None:
        """Put work that was done on the tree `base` where `git stash pop` finds it."""
        self._git.run("stash", "store", "--message", message, self.as_stash(work, base))

    def as_stash(self, work: WorkState, base: str) -> str:
        """A commit that `git stash apply` takes."""
        objects = self._objects
        root = objects.scratch(base)
        return objects.scratch(work.files, root, objects.scratch(work.index, root))

    def _back(self, work: str, new: str, old: str) -> str:
        """In a file where an absorbed edit borders on another, the two cannot be told apart."""
        back = self._objects.merge(new, old, work)
        if isinstance(back, Conflict):
            return self._objects.trees.with_paths_of(back.tree, old, back.paths)
        return back

    def _is_our_doing(
        self, now: str, path: str, found: WorkState, targets: Sequence[WorkState], patch: str | None
    ) -> bool:
        """Whether git has removed the file, written only its start, or put markers in it."""
        data = self._objects.file(now, path) or b""
        wholes = (self._objects.file(each.files, path) or b"" for each in (found, *targets))
        # A write ends at a page's edge. Someone who deletes the last lines hardly ever does.
        is_cut = len(data) % _PAGE == 0 and any(whole.startswith(data) for whole in wholes)
        return is_cut or bool(patch and self.has_markers(now, path, patch))

    def _differing(self, old: str, new: str, *filters: str) -> set[str]:
        return set(self._objects.differences(old, new, "--name-only", *filters))
