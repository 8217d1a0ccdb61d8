"""Worktrees of our own, in which a command runs on one commit after another.

They lie in the user's cache folder. Inside the clone, tools would find its settings by looking
upwards, and inside `.git` some would skip every file.

git is not told of them. Each has a `HEAD` and an index, and finds the rest of the clone through a
`commondir` file. So `git worktree list` does not show them, they hold no branch and no commit, and
they can be deleted at any time.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from stacktool.errors import Refused, UsageError
from stacktool.git.isolation import as_options
from stacktool.git.repository import Repository
from stacktool.process_group import ProcessGroup
from stacktool.stack.commits import short
from stacktool.user_folders import cache_home

MAX_OUTPUT = 1_000_000
_NOT_STARTED = 127
_SUBMODULE = "160000 "


class _Files:
    """The files of one repository: the clone, or one of its submodules."""

    def __init__(self, repo: Repository, root: Path, git_dir: Path, source: Path) -> None:
        """The files go in `root`. `source` is the user's own folder of the same repository."""
        self._repo, self._root, self._git_dir, self._source = repo, root, git_dir, source
        self._common_dir = Path(self._ask_source("--path-format=absolute", "--git-common-dir"))
        self._seconds: dict[Path, int] = {}

    def switch(self, commit: str, *, keep_ignored: bool) -> list[str]:
        """Check out `commit` and delete every other file, except ignored ones with `keep_ignored`.

        Returns the submodules that stay empty, because the user has not checked them out either.
        """
        self._mend(commit)
        self.git("update-ref", "--no-deref", "HEAD", commit)
        options = ("--cached", "-z", "--name-only", commit, "--")
        changed = [self._root / path for path in self.git("diff-index", *options).split("\0")[:-1]]
        self._seconds |= {file: int(file.stat().st_mtime) for file in changed if _is_plain(file)}
        self.git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
        self.git("clean", "-ffdq", *([] if keep_ignored else ["-x"]))
        self._give_new_seconds(changed)
        has_submodules = (self._root / ".gitmodules").exists()
        return [*self._switch_submodules(keep_ignored)] if has_submodules else []

    def git(self, *args: str) -> str:
        """Run git on these files, with no hooks, and return its stdout."""
        own = {"GIT_DIR": str(self._git_dir), "GIT_WORK_TREE": str(self._root)}
        settings = as_options("core.fsmonitor=false", "core.sparseCheckout=false")
        env = own | self._repo.hooks.disabling_env()
        return self._repo.git_elsewhere(self._root).run(*settings, *args, env=env)

    def _switch_submodules(self, keep_ignored: bool) -> Iterator[str]:
        """Check out each submodule from the user's own copy, and yield those that stay empty."""
        for entry in self.git("ls-files", "--stage", "-z").split("\0"):
            if not entry.startswith(_SUBMODULE):
                continue
            commit, path = entry.split(" ")[1], entry.partition("\t")[2]
            if not (self._source / path / ".git").exists():
                yield path
                continue
            git_dir = self._git_dir / "modules" / _digest(path)
            inner = _Files(self._repo, self._root / path, git_dir, self._source / path)
            if not inner._ask_source("--verify", "--quiet", f"{commit}^{{commit}}"):
                raise Refused(
                    f"your copy of the submodule {path} lacks the commit {short(commit)}",
                    hint="Run `git submodule foreach --recursive git fetch`, and try again.",
                )
            empty = inner.switch(commit, keep_ignored=keep_ignored)
            yield from (f"{path}/{name}" for name in empty)

    def _ask_source(self, *options: str) -> str:
        """Run `git rev-parse` in the user's own copy of this repository."""
        is_nested = self._source != self._repo.root
        git = self._repo.git_elsewhere(self._source) if is_nested else self._repo.git
        return git.attempt("rev-parse", *options).stdout.removesuffix("\n")

    def _mend(self, commit: str) -> None:
        """Set up this checkout's git directory, or put right what the last command has left."""
        self._root.mkdir(exist_ok=True)
        self._git_dir.mkdir(parents=True, exist_ok=True)
        if (self._common_dir / "reftable").is_dir():
            (self._git_dir / "reftable").mkdir(exist_ok=True)
        for lock in self._git_dir.glob("*.lock"):
            lock.unlink()
        (self._git_dir / "HEAD").write_text(f"{commit}\n")
        (self._git_dir / "commondir").write_bytes(bytes(self._common_dir) + b"\n")
        (self._root / ".git").write_bytes(b"gitdir: %s\n" % bytes(self._git_dir))

    def _give_new_seconds(self, files: Sequence[Path]) -> None:
        """Date each rewritten file at least a second after its last version.

        Python and some makes take a file for unchanged if it is rewritten within the same second.
        """
        for file in filter(_is_plain, files):
            if int(file.stat().st_mtime) <= (last := self._seconds.get(file, 0)):
                os.utime(file, (last + 1, last + 1))


class Checkout:
    """A checkout outside the clone, and the user's command that runs in it."""

    def __init__(self, repo: Repository, folder: Path) -> None:
        self._root, self._log = folder / "files", folder / "output"
        self._files = _Files(repo, self._root, folder / "git", repo.root)
        self._group: ProcessGroup | None = None

    def switch(self, commit: str, *, keep_ignored: bool) -> list[str]:
        """Check out a commit, and return the submodules that stay empty."""
        return self._files.switch(commit, keep_ignored=keep_ignored)

    def start(self, command: Sequence[str]) -> None:
        """Start the user's command in the checkout, with its output going to a file."""
        env = os.environ | {"PWD": str(self._root)}
        with self._log.open("wb") as log:
            try:
                self._group = ProcessGroup(command, self._root, env, log)
            except OSError as error:
                # A script of the project's own may only be missing from this commit.
                if " " in command[0] or "/" not in command[0]:
                    raise UsageError(
                        f"cannot run {command[0]!r}: {error.strerror}",
                        hint="Check its name. For a line of shell, use `-- sh -c 'LINE'`.",
                    ) from None
                log.write(os.fsencode(f"{command[0]}: {error.strerror}\n"))

    def poll(self) -> int | None:
        """Return the command's exit status as a shell gives it, or None while it still runs."""
        status = self._group.poll() if self._group else _NOT_STARTED
        if status is not None:
            self.stop()
        return status

    def stop(self) -> None:
        """End the command, and whatever it has started."""
        group, self._group = self._group, None
        if group:
            group.stop()

    def output(self) -> str:
        """Return what the command has printed, cut to its last `MAX_OUTPUT` bytes."""
        with self._log.open("rb") as log:
            cut = log.seek(max(self._log.stat().st_size - MAX_OUTPUT, 0))
            start = f"(The first {cut} bytes are only in {self._log}.)\n" if cut else ""
            return start + log.read().decode(errors="replace")

    def tree(self, *, with_new_files: bool) -> str:
        """Return the files as the command has left them, as a tree.

        Ignored files are never in it.
        """
        self._files.git("-c", "core.safecrlf=false", "add", "-A" if with_new_files else "-u")
        return self._files.git("write-tree")


@contextmanager
def borrow_checkout(repo: Repository) -> Iterator[Checkout]:
    """Yield a checkout that no other `run` is using, and in which none was killed.

    A program that a killed run has left behind may still write to its checkout. So that checkout is
    deleted, and its path is never used again.
    """
    home = _home_of(repo)
    with ExitStack() as held:
        with FileLock(home / "lock"):
            idle = (folder for folder in sorted(home.glob("run-*")) if _is_idle(folder))
            folder = next(idle, None) or Path(tempfile.mkdtemp(prefix="run-", dir=home))
            held.enter_context(FileLock(folder / "lock"))
            (folder / "idle").unlink(missing_ok=True)
        checkout = Checkout(repo, folder)
        try:
            yield checkout
        finally:
            checkout.stop()
            (folder / "idle").touch()


def _is_idle(folder: Path) -> bool:
    """Return whether the checkout in `folder` is free to use. Delete it if its run was killed."""
    try:
        with FileLock(folder / "lock", timeout=0):
            if (folder / "idle").exists():
                return True
    except Timeout:
        return False
    shutil.rmtree(folder, ignore_errors=True)
    return False


def _home_of(repo: Repository) -> Path:
    """Return the folder for this clone's checkouts. Delete those of clones that are gone."""
    homes = cache_home().resolve() / "stacktool-run"
    if homes.is_relative_to(repo.root) or ".git" in homes.parts:
        raise UsageError(
            f"`run` needs a folder outside your clone, and {homes} is not",
            hint="Set XDG_CACHE_HOME to a folder that is.",
        )
    homes.mkdir(0o700, parents=True, exist_ok=True)
    for record in homes.glob("*/clone"):
        if (clone := record.read_bytes()) and not os.path.lexists(clone):
            shutil.rmtree(record.parent, ignore_errors=True)
    home = homes / _digest(str(repo.common_dir))
    home.mkdir(exist_ok=True)
    (home / "clone").write_bytes(bytes(repo.common_dir))
    return home


def _is_plain(file: Path) -> bool:
    """Return whether the path is a regular file, and no symbolic link."""
    return file.is_file() and not file.is_symlink()


def _digest(text: str) -> str:
    """Return a short hash of `text`, for the name of a folder."""
    return sha256(os.fsencode(text)).hexdigest()[:16]
