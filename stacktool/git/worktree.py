"""The index and the files of one worktree.

Files only ever change through git's two-tree merge, which writes the paths that differ and no
others, and which refuses as a whole if that would overwrite anything it was not told about.
git makes an exception for ignored files, which can be the only copy of a secret. We do not.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from stacktool.errors import Refused
from stacktool.git.objects import Conflict
from stacktool.git.repository import Repository
from stacktool.git.runner import GitFailed, Outcome
from stacktool.stack.commits import Commit, encode
from stacktool.values import Value

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}
_IN_THE_WAY = ("would be overwritten", "would be removed", "would lose untracked", "not uptodate")
_HALFWAY = ("smudge filter", "unable to write file", "unable to create file")
_NOISE = ("Please ", "Aborting", "fatal: ")
_MOST_ARGUMENTS = 100


class Snapshot(Value, frozen=True):
    """Uncommitted work, as two trees. Untracked files are in neither, and are never touched."""

    index: str
    files: str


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
        entries = self._git.run("ls-files", "--unmerged", "-z").split("\0")[:-1]
        return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries))

    def unstaged(self) -> list[str]:
        options = ("--name-only", "-z", "--ignore-submodules", "--no-ext-diff")
        return self._git.run("-c", "diff.autoRefreshIndex=true", "diff", *options).split("\0")[:-1]

    def staged_tree(self) -> str:
        outcome = self._git.attempt("write-tree")
        if outcome.status:
            raise self._explain("write-tree", outcome)
        return outcome.stdout.strip()

    def snapshot(self) -> Snapshot:
        return Snapshot(self.staged_tree(), self.files())

    def files(self) -> str:
        """The tracked files as a tree, conflict markers and all."""
        with self._trial() as env:
            return self._stage_all(env)

    def added(self, old: str, new: str) -> set[str]:
        return self._differing(old, new, "--diff-filter=A")

    def untrack(self, paths: Iterable[str]) -> None:
        if names := _listed(paths):
            self._git.run("update-index", "--force-remove", "-z", "--stdin", stdin=names)

    def carry(self, old: str, new: str, *, dry_run: bool = False) -> None:
        """Go from one tree to another, with the uncommitted work, or refuse and change nothing."""
        if old == new:
            return
        self._spare_ignored(old, new)
        if not self._switch(old, new, dry_run=dry_run).status:
            return
        work = self.snapshot()
        carried = self.rebased(work, old, new)
        if isinstance(carried, Conflict):
            raise Refused(
                "your uncommitted edits conflict with the result",
                details=carried.paths,
                hint="Nothing was changed. Commit them or `git stash` them, and try again.",
            )
        try:
            self.replace(carried, dry_run=dry_run)
        except (GitFailed, KeyboardInterrupt):
            self.replace(work, dry_run=dry_run)
            raise

    def rebased(self, work: Snapshot, old: str, new: str) -> Snapshot | Conflict:
        """Work that was done on the tree `old`, as it would be on `new`."""
        index = self._objects.merge(old, new, work.index)
        if isinstance(index, Conflict):
            return index
        files = self._objects.merge(work.index, index, work.files)
        return files if isinstance(files, Conflict) else Snapshot(index, files)

    def replace(self, wanted: Snapshot, *, dry_run: bool = False) -> None:
        """Overwrite the index and the tracked files, whatever they hold."""
        with self._trial() as env:
            found = self._stage_all(env)
            self._spare_ignored(found, wanted.files)
            outcome = self._switch(found, wanted.files, dry_run=True, env=env)
        if not outcome.status and not dry_run:
            outcome = self._switch(self._stage_all(), wanted.files)
        if outcome.status:
            raise self._explain("read-tree", outcome)
        if wanted.index != wanted.files and not dry_run:
            self._unstage(wanted)

    def start_conflict(self, patch: Commit) -> None:
        """Have git itself apply a commit, so that conflict styles, drivers and rerere all work."""
        self._spare_ignored(patch.parents[0], patch.sha)
        outcome = self._git.attempt(
            *("-c", "merge.renames=true", "-c", "merge.directoryRenames=conflict"),
            *("cherry-pick", "--no-commit", patch.sha),
        )
        # git would offer the throwaway commit's message to the user's next commit.
        (self._repo.git_dir / "MERGE_MSG").unlink(missing_ok=True)
        if outcome.status > 1:
            raise self._explain("cherry-pick", outcome)

    def end_conflict(self, *, resolved: bool) -> None:
        if (self._repo.git_dir / "MERGE_RR").exists():
            self._git.attempt("rerere", *(() if resolved else ("clear",)))

    def has_markers(self, tree: str, path: str, patch: str) -> bool:
        """Whether a file still has the markers that applying the commit `patch` left."""
        return encode(f"\n>>>>>>> {patch[:4]}") in (self._objects.file(tree, path) or b"")

    def stash(self, work: Snapshot, base: str, message: str) -> None:
        """Put work that was done on the tree `base` where `git stash pop` finds it."""
        self._git.run("stash", "store", "--message", message, self.as_stash(work, base))

    def as_stash(self, work: Snapshot, base: str) -> str:
        """A commit that `git stash apply` takes."""
        objects = self._objects
        root = objects.scratch(base)
        return objects.scratch(work.files, root, objects.scratch(work.index, root))

    def _spare_ignored(self, old: str, new: str) -> None:
        """Refuse if an ignored file is where `new` adds a file, or needs a folder."""
        root, added = self._repo.root, self.added(old, new)
        folders = {str(folder) for path in added for folder in PurePosixPath(path).parents} - {"."}
        taken = {path for path in added | folders if os.path.lexists(root / path)}
        taken -= {p for p in taken & folders if (root / p).is_dir() and not (root / p).is_symlink()}
        if not taken:
            return
        # A list of paths can be too long for a command line, and `ls-files` reads none from stdin.
        paths = sorted(taken) if len(taken) <= _MOST_ARGUMENTS else []
        options = ("-z", "--others", "--ignored", "--exclude-standard", "--", *paths)
        ignored = self._git.run("--literal-pathspecs", "ls-files", *options).split("\0")[:-1]
        if lost := [
            path
            for path in ignored
            # One that ends in a slash is a repository, as a submodule is before git tracks it.
            if not path.endswith("/") and taken & {path, *map(str, PurePosixPath(path).parents)}
        ]:
            raise _in_the_way(lost)

    def _switch(
        self, old: str, new: str, *, dry_run: bool = False, env: Mapping[str, str] | None = None
    ) -> Outcome:
        options = ("-m", "-u", "--no-recurse-submodules", *(("--dry-run",) if dry_run else ()))
        outcome = self._git.attempt("read-tree", *options, old, new, env=env)
        if outcome.status and not dry_run and any(words in outcome.stderr for words in _HALFWAY):
            self._take_back(old, new)
            raise GitFailed("read-tree", outcome)
        return outcome

    def _take_back(self, old: str, new: str) -> None:
        """git has written some files and not the index. It had found all of them unedited."""
        index = self.staged_tree()
        touched = self._differing(old, new) & self._differing(index, new)
        added = touched & self.added(index, new)
        for path in (self._repo.root / name for name in added):
            if path.is_symlink() or path.is_file():
                path.unlink()
        self._git.attempt("checkout-index", "-fuz", "--stdin", stdin=_listed(touched - added))

    def _differing(self, old: str, new: str, *filters: str) -> set[str]:
        options = ("-r", "-z", "--name-only", "--no-renames", *filters)
        return set(self._git.run("diff-tree", *options, old, new).split("\0")[:-1])

    def _stage_all(self, env: Mapping[str, str] | None = None) -> str:
        self._git.run("-c", "core.safecrlf=false", "add", "--update", env=env)
        return self._git.run("write-tree", env=env)

    def _unstage(self, wanted: Snapshot) -> None:
        self._git.run("read-tree", "-m", "-i", wanted.index)
        # Only `git add --intent-to-add` makes a file that is tracked and yet not staged.
        if intended := _listed(self.added(wanted.index, wanted.files)):
            self._git.run(
                *("--literal-pathspecs", "add", "--intent-to-add", "--force"),
                *("--pathspec-from-file=-", "--pathspec-file-nul"),
                stdin=intended,
            )

    @contextmanager
    def _trial(self) -> Iterator[dict[str, str]]:
        """The environment in which git works on a copy of the index."""
        with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
            copy, index = Path(folder, "index"), self._repo.git_dir / "index"
            if index.exists():
                # git tells from the index's own date which files it must read again.
                shutil.copy2(index, copy)
            yield {"GIT_INDEX_FILE": str(copy)}

    def _explain(self, command: str, outcome: Outcome) -> Refused | GitFailed:
        if any(phrase in outcome.stderr for phrase in _IN_THE_WAY):
            lines = (line.removeprefix("error: ") for line in outcome.stderr.splitlines())
            return _in_the_way([line.strip() for line in lines if not line.startswith(_NOISE)])
        if command == "write-tree" and (paths := self.unmerged()):
            return unresolved(paths)
        return GitFailed(command, outcome)


def _listed(paths: Iterable[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


def _in_the_way(details: list[str]) -> Refused:
    return Refused(
        "files that git does not track are in the way",
        details=details,
        hint="Nothing was changed. Move them or delete them, and try again.",
    )


def unresolved(paths: list[str]) -> Refused:
    return Refused(
        "the index has unresolved conflicts",
        details=paths,
        hint="Resolve them and `git add` them, and try again.",
    )
