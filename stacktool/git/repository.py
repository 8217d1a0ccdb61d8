"""A clone: where it is, its refs, and the parts that read its objects and its history."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from stacktool.errors import NoClone, Refused
from stacktool.git.config import Config
from stacktool.git.history import History
from stacktool.git.objects import Objects
from stacktool.git.runner import Git
from stacktool.progress import Progress
from stacktool.stack.commits import decode


class Repository:
    def __init__(
        self, directory: Path, progress: Progress, env: Mapping[str, str] | None = None
    ) -> None:
        self.git_in_current_folder = Git(directory, progress, env)
        found = self.git_in_current_folder.attempt(
            *("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"),
            *("--git-path", "hooks", "--git-path", "objects"),
            *("--is-inside-work-tree", "--show-cdup"),
        )
        if found.status:
            is_absent = "not a git repository" in found.stderr
            raise NoClone(
                "this folder is not in a git repository" if is_absent else "git cannot work here",
                details=() if is_absent else found.stderr.strip().splitlines(),
                hint="Change to your clone, or run `stacktool demo` to try stacktool without one.",
            )
        git_dir, common_dir, hooks, objects, has_files, up = found.stdout.split("\n")[:6]
        self.git_dir, self.common_dir, self.hooks = Path(git_dir), Path(common_dir), Path(hooks)
        self.has_working_tree = has_files == "true"
        # From a subfolder, git would list only that folder's paths.
        self.root = (directory / up).resolve()
        self.git = Git(self.root, progress, env)
        self._output = progress.output
        self.config = Config(self.git)
        self.objects = Objects(self.git, self.config, Path(objects))
        self.history = History(self.git, self.objects)

    def close(self) -> None:
        self.objects.close()

    @property
    def state_dir(self) -> Path:
        return self.common_dir / "stacktool"

    @property
    def is_shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    def resolve(self, revision: str) -> str | None:
        """The commit that `revision` names."""
        options = ("--verify", "--quiet", "--end-of-options")
        found = self.git.attempt("rev-parse", *options, f"{revision}^{{commit}}")
        return None if found.status else found.stdout.strip()

    def current_branch(self) -> str | None:
        """The full name of the branch that is checked out."""
        return self.git.attempt("symbolic-ref", "--quiet", "HEAD").stdout.strip() or None

    def branches(self) -> dict[str, str]:
        """The tip of each local branch, by its full name."""
        listing = self.git.run(
            "for-each-ref", "--format=%(refname) %(objectname) %(symref)", "refs/heads"
        )
        rows = (line.split(" ") for line in listing.split("\n") if line)
        return {name: sha for name, sha, symbolic in rows if not symbolic}

    def has_hook(self, name: str) -> bool:
        return os.access(self.hooks / name, os.X_OK)

    def run_hook(self, name: str, *args: str) -> bool:
        """Run a hook that git itself never calls, show its output, and say whether it agreed."""
        # As an alias it gets git's own shell, and so works wherever git's hooks do.
        alias = f"alias.stacktool-hook=!{shlex.quote((self.hooks / name).as_posix())}"
        outcome = self.git.stream("-c", alias, "stacktool-hook", *args, on_line=self._output)
        return outcome.status == 0

    def follow(self, rewritten: Mapping[str, str], reason: str) -> dict[str, tuple[str, str]]:
        """Move what points at a rewritten commit, and return each ref's old and new commit.

        This leaves indexes and files alone, so each new commit must have the tree of the old.
        """
        refs = self.branches()
        current = self.current_branch()
        if current is None and (head := self.resolve("HEAD")):
            refs["HEAD"] = head
        # A stopped rewrite ends by moving its branch, and fails if someone else has.
        for branch in self.being_rebased() | (self._being_rewritten() - {current}):
            refs.pop(branch, None)
        moves = {ref: (sha, rewritten[sha]) for ref, sha in refs.items() if sha in rewritten}
        self.move_refs(moves, reason)
        return moves

    def being_rebased(self) -> set[str]:
        """The branches that `git rebase` has stopped on, in any worktree."""
        markers = self._in_each_worktree("rebase-*/head-name")
        return {decode(marker.read_bytes()).strip() for marker in markers}

    def _being_rewritten(self) -> set[str]:
        return {
            branch
            for marker in self._in_each_worktree("stacktool/pending-branches")
            if marker.with_name("pending.json").exists()
            for branch in decode(marker.read_bytes()).split("\n")
        }

    def _in_each_worktree(self, pattern: str) -> list[Path]:
        return [*self.common_dir.glob(pattern), *self.common_dir.glob(f"worktrees/*/{pattern}")]

    def move_refs(self, moves: Mapping[str, tuple[str, str]], reason: str) -> None:
        """Move each ref from its old commit to its new one: all of them, or none."""
        if moves:
            script = "".join(f"update {ref}\0{new}\0{old}\0" for ref, (old, new) in moves.items())
            self.git.run("update-ref", "-m", f"stacktool {reason}", "--stdin", "-z", stdin=script)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Keep other commands out. The system holds the lock, so a killed process leaves none."""
        from filelock import FileLock, Timeout

        self.state_dir.mkdir(exist_ok=True)
        lock = FileLock(self.state_dir / "lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise Refused(
                "another stacktool command is running in this clone",
                rerun="Let it finish, and run the same command again.",
            ) from None
        try:
            yield
        finally:
            lock.release()

    def stored_password(self, url: str) -> str | None:
        """What git's credential helpers hold for `url`. Nobody is prompted."""
        silent = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GCM_INTERACTIVE": "never"}
        found = self.git.attempt(
            "-c", "core.askPass=", "credential", "fill", stdin=f"url={url}\n\n", env=silent
        )
        fields = dict(line.partition("=")[::2] for line in found.stdout.splitlines())
        return fields.get("password") or None
