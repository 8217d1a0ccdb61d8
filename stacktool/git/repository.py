"""A clone: where it is, its refs, and the parts that read its objects and its history."""

import os
import re
from collections.abc import Iterable, Mapping
from copy import copy
from pathlib import Path

from stacktool.background import Background
from stacktool.errors import NoClone
from stacktool.git.config import Config
from stacktool.git.environment import repository_variables
from stacktool.git.frontend import Frontend, NoCheckout, PlainGit
from stacktool.git.history import History
from stacktool.git.hooks import Hooks
from stacktool.git.index import Index
from stacktool.git.jujutsu import find_jujutsu
from stacktool.git.locks import Locks
from stacktool.git.objects import Objects
from stacktool.git.overwritten import Overwritten
from stacktool.git.runner import Git
from stacktool.git.transfer import http_limits
from stacktool.progress import Progress
from stacktool.stack.commits import decode
from stacktool.stack.rewrites import BranchMove


class Repository:
    """An open clone, or the bot's bare repository. Close it to end its git processes."""

    def __init__(
        self,
        directory: Path,
        progress: Progress,
        env: Mapping[str, str] | None = None,
        *,
        verify: bool = True,
    ) -> None:
        """Find the repository that `directory` is in. `verify` is False under `--no-verify`.

        `env` points git at a repository of our own, such as the bot's.
        """
        self._progress = progress
        jj = None if env else find_jujutsu(directory, progress)
        if jj and not (jj.root / ".git").exists():
            env = {"GIT_DIR": jj.git_dir}
        env = env or repository_variables()
        self.git_in_current_folder = Git(directory, progress, env)
        config = Background(lambda: Config(self.git_in_current_folder))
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
        self.git_dir, self.common_dir = Path(git_dir), Path(common_dir)
        # From a subfolder, git would list only that folder's paths.
        self.root = (directory / up).resolve()
        self.git = Git(self.root, progress, env)
        self.config = config.finish()
        # Every git command gets the HTTP limits, since in a partial clone any may fetch.
        self.git.env |= http_limits(self.config)
        gits = self.git, self.git_in_current_folder
        self.hooks = Hooks(gits, self.config, Path(hooks), progress.output, verify=verify)
        if "stacktool.jj" in self.config and not self.config.flag("stacktool.jj"):
            jj = None
        if jj and "user.email" not in self.config:
            self.git.env |= jj.identity
        self.frontend: Frontend = jj or PlainGit(self.git)
        owns_commits = self.frontend.owns_commits
        self.has_working_tree = has_files == "true" and not owns_commits
        """Whether there are files that git may write. Under jj, those are jj's to write."""
        self.objects = Objects(self.git, self.config, Path(objects), writes_copies=owns_commits)
        self.history = History(self.git, self.objects, self.common_dir / "shallow")
        self.index = Index(self.git_dir)
        self.locks = Locks(self.git_dir, self.common_dir, self.root, progress)
        self.overwritten = Overwritten(self.git, self.objects, self.root, self.git_dir, progress)

    def close(self) -> None:
        self.objects.close()

    def without_checkout(self) -> "Repository":
        """Return the same repository as a bare one would look, whatever the user is doing in it."""
        bare = copy(self)
        bare.frontend, bare.has_working_tree = NoCheckout(self.git, self.frontend), False
        return bare

    def git_elsewhere(self, directory: Path) -> Git:
        """Return a runner for another repository, with nothing that points to this one."""
        return Git(directory, self._progress, http_limits(self.config))

    @property
    def state_dir(self) -> Path:
        """The folder of stacktool's state files, which all worktrees of the clone share."""
        return self.common_dir / "stacktool"

    @property
    def is_shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    def resolve(self, revision: str) -> str | None:
        """Return the id of the commit that `revision` names, or None if it names none."""
        revision = self.frontend.to_git_revision(revision)
        if re.fullmatch(r"[\w./-]*", revision):
            return self.objects.tip_of(revision)
        options = ("--verify", "--quiet", "--end-of-options")
        found = self.git.attempt("rev-parse", *options, f"{revision}^{{commit}}")
        return None if found.status else found.stdout.strip()

    def current_branch(self) -> str | None:
        """Return the full name of the branch that is checked out, or None if there is none."""
        return self.frontend.current_branch()

    @property
    def is_detached(self) -> bool:
        return not self.current_branch()

    def branches(self, containing: Iterable[str] = ()) -> dict[str, str]:
        """Return the tip of each local branch, or of those with any of these commits, by ref."""
        return self.frontend.branches(containing)

    def announce(self, rewritten: Mapping[str, str]) -> None:
        """Tell git of rewritten commits, given as old id to new, as `git rebase` does at its end.

        That copies their notes, and runs the `post-rewrite` hook.
        """
        pairs = "".join(f"{old} {new}\n" for old, new in rewritten.items() if old != new)
        if pairs and ("notes.rewriteref" in self.config or "GIT_NOTES_REWRITE_REF" in os.environ):
            self.git.attempt("notes", "copy", "--for-rewrite=rebase", stdin=pairs)
        if pairs:
            self.hooks.run("post-rewrite", "rebase", stdin=pairs)

    def follow(
        self,
        rewritten: Mapping[str, str],
        reason: str,
        current: str | None,
        visits: Mapping[str, str],
    ) -> None:
        """Move each branch that points at a rewritten commit to that commit's successor.

        `current` is the branch that is checked out. `visits` has the detached `HEAD`s of other
        worktrees, which move too. Indexes and files are left alone, so each new commit must have
        the tree of the old.
        """
        refs = {**self.branches(), **visits}
        if current is None and (head := self.resolve("HEAD")):
            refs["HEAD"] = head
        # A stopped rewrite ends by moving its branch, and fails if someone else has.
        for branch in self.being_rebased() | (self.being_rewritten() - {current}):
            refs.pop(branch, None)
        moves = {ref: (sha, rewritten[sha]) for ref, sha in refs.items() if sha in rewritten}
        self.move_refs(moves, reason)
        self.announce(rewritten)

    def being_rebased(self) -> set[str]:
        """Return the branches on which `git rebase` has stopped, in any worktree."""
        markers = self._in_each_worktree("rebase-*/head-name")
        return {decode(marker.read_bytes()).strip() for marker in markers}

    def being_rewritten(self) -> set[str]:
        """Return the branches on which any worktree's rewrite has stopped at a conflict."""
        return {
            branch
            for marker in self._in_each_worktree("stacktool/pending-branches")
            if marker.with_name("pending.json").exists()
            for branch in decode(marker.read_bytes()).split("\n")
        }

    def _in_each_worktree(self, pattern: str) -> list[Path]:
        """Return the files that match a glob in the git directory of any worktree."""
        return [*self.common_dir.glob(pattern), *self.common_dir.glob(f"worktrees/*/{pattern}")]

    def move_refs(self, moves: Mapping[str, BranchMove], reason: str) -> None:
        """Move, create or delete refs in one transaction, which fails if any has moved since."""
        if moves:
            nowhere = "0" * max(len(sha or "") for move in moves.values() for sha in move)
            script = "".join(
                f"update {ref}\0{new or nowhere}\0{old or nowhere}\0"
                for ref, (old, new) in moves.items()
            )
            self.git.run("update-ref", "-m", f"stacktool {reason}", "--stdin", "-z", stdin=script)

    def stored_password(self, url: str) -> str | None:
        """Return the password that git's credential helpers hold for `url`, without any prompt.

        None if they hold none.
        """
        silent = {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GCM_INTERACTIVE": "never"}
        found = self.git.attempt(
            "-c", "core.askPass=", "credential", "fill", stdin=f"url={url}\n\n", env=silent
        )
        fields = dict(line.partition("=")[::2] for line in found.stdout.splitlines())
        return fields.get("password") or None
