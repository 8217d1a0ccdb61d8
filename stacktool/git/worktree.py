"""The index and the files of one worktree.

Files change through git's two-tree merge, which writes the paths that differ and no others, and
which refuses as a whole if that would overwrite anything it was not told about. A few files that
are known to be unedited are simply restored, which spares a look at all the rest.
git makes an exception for ignored files, which can be the only copy of a secret. We do not.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from stacktool.background import Background
from stacktool.errors import Refused
from stacktool.git.index import Index
from stacktool.git.isolation import as_options
from stacktool.git.look import MAX_PATHS, Look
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
_IN_THE_WAY = ("would be overwritten", "would be removed", "would lose untracked")
_NOISE = ("Please ", "Aborting", "fatal: ")
_PLAIN_MODES = ("000000", "100644", "100755")
_PAGE = 4096


class WorkState(Value, frozen=True):
    """Uncommitted work, as two trees. Untracked files are in neither, and are never touched."""

    index: str
    files: str


class Worktree:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._git = repo.git
        self._objects = repo.objects
        self._index = Index(repo.git_dir)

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

    def is_dirty(self) -> bool:
        """Whether a tracked file differs from `HEAD`. It does not even refresh the index."""
        options = ("--porcelain", "--untracked-files=no", "--ignore-submodules", "--no-renames")
        return bool(self._git.attempt("--no-optional-locks", "status", *options).stdout)

    def staged_tree(self) -> str:
        outcome = self._git.attempt("write-tree")
        if outcome.status:
            raise self._explain("write-tree", outcome)
        return outcome.stdout.strip()

    def snapshot(self) -> WorkState:
        index, files = self.staged_tree(), self.files()
        if index != files:
            # A submodule that stands on another commit is no edit of ours to carry.
            edited = self._differing(index, files, "--ignore-submodules=all")
            files = self._objects.trees.with_paths_of(index, files, edited)
        return WorkState(index, files)

    def files(self, also: Iterable[str] = ()) -> str:
        """The tracked files as a tree, conflict markers and all, and those of `also` that exist."""
        with self._index.trial() as env:
            return self._stage_all(env, also)

    def copies(self, tracked: str, tree: str) -> set[str]:
        """The files that `tree` adds to `tracked`, and that are here already, just the same."""
        added = self.added(tracked, tree)
        return added and added - self._differing(self.files(added), tree)

    def added(self, old: str, new: str) -> set[str]:
        return self._differing(old, new, "--diff-filter=A")

    def untrack(self, paths: Iterable[str]) -> None:
        if names := _listed(paths):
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

    def replace(
        self, wanted: WorkState, *, also: Iterable[str] = (), dry_run: bool = False
    ) -> None:
        """Overwrite the index, the tracked files and those of `also`, whatever they hold."""
        with self._index.trial() as env:
            found = self._stage_all(env, also)
            self._spare_ignored(found, wanted.files)
            options = ("-m", "-u", "--no-recurse-submodules", *(("--dry-run",) if dry_run else ()))
            outcome = self._write_files("read-tree", *options, found, wanted.files, env=env)
            if outcome.status:
                raise self._explain("read-tree", outcome)
            if not dry_run:
                self._unstage(wanted, env)
                self._index.install(env)

    @contextmanager
    def shortcut(
        self, old: str, new: str, early: Look | None
    ) -> Iterator[Callable[[], None] | None]:
        """A call that takes the files from one tree to the other with no look at the rest.

        There is one if the trees differ in a few plain files that hold no work of the user's.
        """
        with (
            Background(partial(self._unedited_paths, old, new, early)) as found,
            self._index.trial() as env,
        ):
            paths = found.finish()
            yield partial(self._overwrite, paths, new, env) if paths else None

    def take_back(
        self, found: WorkState, targets: Sequence[WorkState], head: str, patch: str | None
    ) -> set[str]:
        """Return to `found` from anywhere on the way through `targets`.

        Files that were edited since stay as they are, and are returned.
        """
        trees = self._objects.trees
        touched = {path for each in targets for path in self._differing(found.files, each.files)}
        touched |= self._absent_edits(found)
        now = self.files(touched)
        edited = {path for path in touched if os.path.lexists(self._repo.root / path)}
        for each in (found, *targets):
            edited &= self._differing(now, each.files)
        edited = {
            path for path in edited if not self._is_our_doing(now, path, found, targets, patch)
        }
        if edited and (twice := edited & self._differing(head, found.files)):
            raise Refused(
                "these files were edited after a rewrite was interrupted, and also before it",
                details=sorted(twice),
                hint="Move them elsewhere, and try again: that brings back the earlier edits.",
            )
        staged = {path for each in targets for path in self._differing(found.index, each.index)}
        # The index may be locked, which can be why the rewrite failed.
        with self._index.trial() as env:
            index = found.index if self.unmerged() else self._git.run("write-tree", env=env)
        wanted = WorkState(
            trees.with_paths_of(index, found.index, staged),
            trees.with_paths_of(now, found.files, touched - edited),
        )
        self.replace(wanted, also=touched)
        return edited

    def start_conflict(self, patch: Commit) -> None:
        """Have git itself apply a commit, so that conflict styles, drivers and rerere all work."""
        self._spare_ignored(patch.parents[0], patch.sha)
        with self._index.trial() as env:
            outcome = self._write_files(
                *("-c", "merge.renames=true", "-c", "merge.directoryRenames=conflict"),
                *("cherry-pick", "--no-commit", patch.sha),
                env=env,
            )
            self._index.install(env)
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

    def _unedited_paths(self, old: str, new: str, look: Look | None) -> list[str] | None:
        raw = self._objects.differences(old, new)
        modes = {path: row[1:].split()[:2] for row, path in zip(raw[::2], raw[1::2], strict=True)}
        is_plain = all(mode in _PLAIN_MODES for pair in modes.values() for mode in pair)
        if len(modes) > MAX_PATHS or not is_plain or self._repo.config.flag("core.sparsecheckout"):
            return None
        root, added = self._repo.root, {path for path in modes if not int(modes[path][0])}
        folders = {str(folder) for path in added for folder in PurePosixPath(path).parents}
        real = {f for f in folders if (root / f).is_dir() and not (root / f).is_symlink()}
        if any(os.path.lexists(root / path) for path in added | (folders - real)):
            return None
        if not (look and look.still_tells_of(old, modes)):
            look = Look(self._repo, old)
            look.at(modes.keys)
        return None if look.finds_work(modes.keys() | folders) else [*modes]

    def _overwrite(self, paths: Iterable[str], tree: str, env: Mapping[str, str]) -> None:
        outcome = self._write_files(
            *as_options("core.preloadIndex=false"),
            *("restore", "--staged", "--worktree"),
            *(f"--source={tree}", "--", *(f":(top,literal){path}" for path in paths)),
            env={**env, **self._repo.hooks.disabling_env(), "GIT_LITERAL_PATHSPECS": ""},
        )
        if outcome.status:
            raise self._explain("restore", outcome)
        self._index.install(env)

    def _spare_ignored(self, old: str, new: str) -> None:
        """Refuse if an ignored file is where `new` adds a file, or needs a folder."""
        root, added = self._repo.root, self.added(old, new)
        folders = {str(folder) for path in added for folder in PurePosixPath(path).parents} - {"."}
        taken = {path for path in added | folders if os.path.lexists(root / path)}
        taken -= {p for p in taken & folders if (root / p).is_dir() and not (root / p).is_symlink()}
        if not taken:
            return
        # A list of paths can be too long for a command line, and `ls-files` reads none from stdin.
        paths = sorted(taken) if len(taken) <= MAX_PATHS else []
        options = ("-z", "--others", "--ignored", "--exclude-standard", "--", *paths)
        ignored = self._git.run("--literal-pathspecs", "ls-files", *options).split("\0")[:-1]
        if lost := [
            path
            for path in ignored
            # One that ends in a slash is a repository, as a submodule is before git tracks it.
            if not path.endswith("/") and taken & {path, *map(str, PurePosixPath(path).parents)}
        ]:
            raise _in_the_way(lost)

    def _write_files(self, *args: str, env: Mapping[str, str]) -> Outcome:
        # git spares the folder that it was started in, which the user's shell still needs.
        return self._repo.git_in_current_folder.attempt(*args, env=env)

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

    def _stage_all(self, env: Mapping[str, str], also: Iterable[str]) -> str:
        lenient = ("-c", "core.safecrlf=false")
        self._git.run(*lenient, "add", "--update", "--sparse", env=env)
        if names := _listed(path for path in also if _is_file(self._repo.root / path)):
            options = ("--add", "--replace", "-z", "--stdin")
            self._git.run(*lenient, "update-index", *options, stdin=names, env=env)
        return self._git.run("write-tree", env=env)

    def _unstage(self, wanted: WorkState, env: Mapping[str, str]) -> None:
        if wanted.index == wanted.files:
            return
        # A sparse checkout leaves out what looks unedited, as everything did while it was staged.
        if absent := _listed(self._absent_edits(wanted)):
            options = ("--ignore-skip-worktree-bits", "-z", "--stdin")
            self._git.run("checkout-index", *options, stdin=absent, env=env)
        self._git.run("read-tree", "-m", "-i", wanted.index, env=env)
        # Only `git add --intent-to-add` makes a file that is tracked and yet not staged.
        if intended := _listed(self.added(wanted.index, wanted.files)):
            self._git.run(
                *("--literal-pathspecs", "add", "--intent-to-add", "--force", "--sparse"),
                *("--pathspec-from-file=-", "--pathspec-file-nul"),
                stdin=intended,
                env=env,
            )

    def _absent_edits(self, work: WorkState) -> set[str]:
        edited = self._differing(work.index, work.files, "--diff-filter=d")
        return {path for path in edited if not os.path.lexists(self._repo.root / path)}

    def _explain(self, command: str, outcome: Outcome) -> Refused | GitFailed:
        lines = (line.removeprefix("error: ") for line in outcome.stderr.splitlines())
        details = [line.strip() for line in lines if not line.startswith(_NOISE)]
        # git's sentences about these files speak of a merge, which the user has not asked for.
        details = [re.sub(r"^[^']*'(.+)'.* merge\.$", r"\1", line) for line in details]
        if "not uptodate" in outcome.stderr:
            return Refused(
                "a file has edits that git was told to overlook",
                details=details,
                hint="Nothing was changed. Run `git update-index --no-assume-unchanged FILE` and "
                "`git update-index --no-skip-worktree FILE`, and try again.",
            )
        if "current working directory" in outcome.stderr:
            return Refused(
                "the folder that you are in would become a file",
                hint=f"Nothing was changed. Run `cd {shlex.quote(str(self._repo.root))}`, "
                "and try again.",
            )
        if any(phrase in outcome.stderr for phrase in _IN_THE_WAY):
            return _in_the_way(details)
        if command == "write-tree":
            self._index.check_unlocked()
            if paths := self.unmerged():
                return unresolved(paths)
        return GitFailed(command, outcome)


def _listed(paths: Iterable[str]) -> str:
    return "".join(f"{path}\0" for path in paths)


def _is_file(path: Path) -> bool:
    """As git sees it: a symbolic link is one, and nothing behind it is."""
    return (path.is_symlink() or path.is_file()) and path.parent.resolve() == path.parent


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
