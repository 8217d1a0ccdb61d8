"""The one way in which a worktree's files are written.

Files change through git's two-tree merge, which writes the paths that differ and no others, and
refuses as a whole if one of those has been saved since it was read. git would overwrite an ignored
file, or delete an ignored clone, that is in the way. Either can be the only copy, so we refuse.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from stacktool.errors import Refused
from stacktool.git.overwritten import FileUpdate
from stacktool.git.repository import Repository
from stacktool.git.runner import GitFailed, Outcome
from stacktool.stack.commits import Commit
from stacktool.values import Value

_ABSENT, _SUBMODULE = "000000", "160000"
_IN_THE_WAY = ("would be overwritten", "would be removed", "would lose untracked")
_NOISE = ("Please ", "Aborting", "fatal: ")
_LENIENT = ("-c", "core.safecrlf=false")


class WorkState(Value, frozen=True):
    """Uncommitted work, as two trees. Untracked files are in neither, and are never touched."""

    index: str
    files: str


class FileWriter:
    """Reads the index and the tracked files once, and can then write once.

    `env` names a copy of the index. Whoever writes must have held the index's lock since before.
    """

    def __init__(self, repo: Repository, env: Mapping[str, str], also: Iterable[str] = ()) -> None:
        """Read the index and the files. The untracked files in `also` count as tracked."""
        self._repo, self._git, self._env = repo, repo.git, env
        self._staged = self._git.attempt("write-tree", env=env)
        self._git.run(*_LENIENT, "add", "--update", "--sparse", env=env)
        self._stage(path for path in also if _is_file(repo.root / path))
        self.files = self._git.run("write-tree", env=env)
        """The tree of the files as they were found, conflict markers and all."""
        self._checked: dict[str, list[FileUpdate]] = {}

    @property
    def work(self) -> WorkState:
        """The index and the files as they were found. It refuses if the index has conflicts."""
        index, files = staged_tree(self._repo, self._staged), self.files
        if index != files:
            # A submodule that stands on another commit is no edit of ours to carry.
            options = ("--name-only", "--ignore-submodules=all")
            edited = self._repo.objects.differences(index, files, *options)
            files = self._repo.objects.trees.with_paths_of(index, files, edited)
        return WorkState(index, files)

    def check(self, tree: str) -> list[FileUpdate]:
        """Refuse unless the files can safely become `tree`.

        Return the updates that this would take.
        """
        if tree not in self._checked:
            whole = "--ignore-submodules=none"
            updates = _parse(self._repo.objects.differences(self.files, tree, whole))
            _check_nothing_is_in_the_way(self._repo, updates)
            self._read_tree(tree, "--dry-run")
            self._checked[tree] = updates
        return self._checked[tree]

    def write(self, wanted: WorkState) -> None:
        """Make the files and the index what `wanted` says."""
        updates, overwritten = self.check(wanted.files), self._repo.overwritten
        modes = overwritten.save(updates, self._env)
        self._read_tree(wanted.files)
        overwritten.keep_modes(updates, modes)
        # git takes a file of another size for edited, until it has read it through its filter.
        self._stage(overwritten.put_back(updates))
        self._unstage(wanted)
        self._repo.index.install(self._env)

    def apply(self, patch: Commit, result: str) -> None:
        """Have git cherry-pick a commit into the files, so that conflict styles and rerere work.

        `result` is the tree that this is expected to leave, with its conflict markers. It also
        updates the index, and deletes `MERGE_MSG`. A conflict is no error.
        """
        updates, overwritten = self.check(result), self._repo.overwritten
        modes = overwritten.save(updates, self._env)
        outcome = self._write_files(
            *("-c", "merge.renames=true", "-c", "merge.directoryRenames=conflict"),
            *("cherry-pick", "--no-commit", patch.sha),
        )
        # A merge driver or rerere may have made something else of it.
        made = self._git.run("diff-index", "--cached", "-z", self.files, "--", env=self._env)
        overwritten.keep_modes(updates, modes)
        self._stage(overwritten.put_back(_parse(made.split("\0")[:-1])))
        self._repo.index.install(self._env)
        # git would offer the throwaway commit's message to the user's next commit.
        (self._repo.git_dir / "MERGE_MSG").unlink(missing_ok=True)
        if outcome.status > 1:
            raise self._explain("cherry-pick", outcome)

    def _read_tree(self, tree: str, *options: str) -> None:
        """Have git update the files from the tree it found to `tree`, or raise its refusal."""
        merge = ("-m", "-u", "--no-recurse-submodules", *options, self.files, tree)
        if (outcome := self._write_files("read-tree", *merge)).status:
            raise self._explain("read-tree", outcome)

    def _write_files(self, *args: str) -> Outcome:
        """Run a git command that writes files, from the folder that the user is in."""
        # git spares the folder that it was started in, which the user's shell still needs.
        return self._repo.git_in_current_folder.attempt(*args, env=self._env)

    def _stage(self, paths: Iterable[str]) -> None:
        """Add the present content of these files to the copy of the index."""
        if names := listed(paths):
            options = ("--add", "--replace", "-z", "--stdin")
            self._git.run(*_LENIENT, "update-index", *options, stdin=names, env=self._env)

    def _unstage(self, wanted: WorkState) -> None:
        """Set the copy of the index to `wanted.index`, so that unstaged edits stay unstaged."""
        if wanted.index == wanted.files:
            return
        git, env = self._git, self._env
        # A sparse checkout leaves out what looks unedited, as everything did while it was staged.
        if absent := listed(absent_edits(self._repo, wanted)):
            options = ("--ignore-skip-worktree-bits", "-z", "--stdin")
            git.run("checkout-index", *options, stdin=absent, env=env)
        git.run("read-tree", "-m", "-i", wanted.index, env=env)
        # Only `git add --intent-to-add` makes a file that is tracked and yet not staged.
        added = ("--name-only", "--diff-filter=A")
        if intended := listed(self._repo.objects.differences(wanted.index, wanted.files, *added)):
            git.run(
                *("--literal-pathspecs", "add", "--intent-to-add", "--force", "--sparse"),
                *("--pathspec-from-file=-", "--pathspec-file-nul"),
                stdin=intended,
                env=env,
            )

    def _explain(self, command: str, outcome: Outcome) -> Refused | GitFailed:
        """Turn git's refusal to write files into an error that names the cause and the way on."""
        lines = (line.removeprefix("error: ") for line in outcome.stderr.splitlines())
        details = [line.strip() for line in lines if not line.startswith(_NOISE)]
        # git's sentences about these files speak of a merge, which the user has not asked for.
        details = [re.sub(r"^[^']*'(.+)'.* merge\.$", r"\1", line) for line in details]
        if "not uptodate" in outcome.stderr:
            return Refused(
                "a file was saved just now, or has edits that git was told to overlook",
                details=details,
                hint="Nothing was changed. Try again. If that does not help, run `git update-index "
                "--no-assume-unchanged FILE` and `git update-index --no-skip-worktree FILE` first.",
            )
        if "current working directory" in outcome.stderr:
            return Refused(
                "the folder that you are in would become a file",
                hint=f"Nothing was changed. Run `cd {shlex.quote(str(self._repo.root))}`, "
                "and try again.",
            )
        if any(phrase in outcome.stderr for phrase in _IN_THE_WAY):
            return _in_the_way(details)
        return GitFailed(command, outcome)


def staged_tree(repo: Repository, written: Outcome) -> str:
    """Return the tree that a run of `git write-tree` printed, or raise why it failed."""
    if not written.status:
        return written.stdout.strip()
    paths = unmerged(repo)
    raise unresolved(paths) if paths else GitFailed("write-tree", written)


def unresolved(paths: list[str]) -> Refused:
    """Return the refusal for an index in which these paths have conflicts."""
    return Refused(
        "the index has unresolved conflicts",
        details=paths,
        hint="Resolve them and `git add` them, and try again.",
    )


def unmerged(repo: Repository) -> list[str]:
    """Return the paths that have unresolved conflicts in the index."""
    entries = repo.git.run("ls-files", "--unmerged", "-z").split("\0")[:-1]
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries))


def absent_edits(repo: Repository, work: WorkState) -> set[str]:
    """Return the files that have unstaged edits in `work`, and are not on disk."""
    edited = repo.objects.differences(work.index, work.files, "--name-only", "--diff-filter=d")
    return {path for path in edited if not os.path.lexists(repo.root / path)}


def listed(paths: Iterable[str]) -> str:
    """Join paths as git's `-z --stdin` takes them."""
    return "".join(f"{path}\0" for path in paths)


def _parse(fields: Sequence[str]) -> list[FileUpdate]:
    """Parse the fields of a diff in git's raw format."""
    rows = zip(fields[::2], fields[1::2], strict=True)
    return [FileUpdate(path, *row[1:].split()[:4]) for row, path in rows]


def _check_nothing_is_in_the_way(repo: Repository, updates: Sequence[FileUpdate]) -> None:
    """Refuse if something that git does not track is where a file or a folder is to be."""
    spelt = str.casefold if repo.config.flag("core.ignorecase") else str
    tracked = {spelt(one.path) for one in updates if one.old_mode not in (_ABSENT, _SUBMODULE)}
    new = [
        one for one in updates if one.old_mode in (_ABSENT, _SUBMODULE) and one.new_mode != _ABSENT
    ]
    # git leaves the folder of a submodule as it is, and only makes it if there is none.
    files = {one.path for one in new if one.new_mode != _SUBMODULE}
    folders = {str(folder) for one in new for folder in PurePosixPath(one.path).parents[:-1]}
    folders |= {one.path for one in new} - files
    taken = {found for path in files for found in _all_at(repo.root, path)}
    taken |= {folder for folder in folders if _is_file(repo.root / folder)}
    taken |= {f"{folder}/" for folder in _clones(repo, {one.path for one in new})}
    if strangers := sorted(path for path in taken if spelt(path) not in tracked):
        raise _in_the_way(strangers)


def _all_at(root: Path, path: str) -> Iterator[str]:
    """Yield the file at `path`, or every file in that folder. A nested clone counts as one."""
    place = root / path
    if place.parent.resolve() != place.parent or not os.path.lexists(place):
        return
    if place.is_symlink() or not place.is_dir():
        yield path
    elif os.path.lexists(place / ".git"):
        yield f"{path}/"
    else:
        for child in place.iterdir():
            yield from _all_at(root, f"{path}/{child.name}")


def _clones(repo: Repository, paths: Iterable[str]) -> Iterator[str]:
    """Yield the folders above these paths that are nested clones, with no file that we track."""
    folders = {str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1]}
    for folder in folders:
        if os.path.lexists(repo.root / folder / ".git"):
            inside = repo.git.run("--literal-pathspecs", "ls-files", "-z", "--", folder).split("\0")
            if inside[0] in ("", folder):
                yield folder


def _is_file(path: Path) -> bool:
    """Return whether git would take this path for a file.

    A symbolic link is one, and nothing that lies behind a link is.
    """
    return (path.is_symlink() or path.is_file()) and path.parent.resolve() == path.parent


def _in_the_way(details: list[str]) -> Refused:
    """Return the refusal to overwrite these untracked paths."""
    return Refused(
        "files that git does not track are in the way",
        details=details,
        hint="Nothing was changed. Move them or delete them, and try again.",
    )
