"""All that stacktool asks of Jujutsu, in a workspace that `jj` manages.

Only jj may rewrite its commits. A copy by git that keeps the `change-id` header is a second
version of the change, and one that drops it is another change.
"""

import json
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from stacktool.errors import StacktoolError, UsageError
from stacktool.git.frontend import SetupCheck
from stacktool.progress import Progress
from stacktool.stack.commits import decode, encode
from stacktool.stack.rewrites import Position

_TOP = 'coalesce(@ & ~empty() & ~description(exact:""), latest(@-))'
_PLAIN_OUTPUT = ("--no-pager", "--color=never", "--config=ui.log-word-wrap=false")
_IMMUTABLE = 'revset-aliases."immutable_heads()"'


def _workspace_root(directory: Path) -> Path | None:
    """Return the top of the repository that `directory` is in, if jj manages that repository."""
    for folder in (directory.resolve(), *directory.resolve().parents):
        if (folder / ".jj").is_dir():
            return folder
        if (folder / ".git").exists():
            break
    return None


def find_jujutsu(directory: Path, progress: Progress) -> "Jujutsu | None":
    """Return the jj workspace that `directory` is in, if any.

    Where jj is not installed, a colocated repository counts as an ordinary one of git's.
    """
    root = _workspace_root(directory)
    if root and (program := shutil.which("jj")):
        return Jujutsu(program, root, progress)
    if root and not (root / ".git").exists():
        raise UsageError(
            "this is a Jujutsu repository, and jj is not on the PATH", hint="Install jj."
        )
    return None


class Jujutsu:
    """The frontend of a jj workspace. It takes commits by git's ids, and changes by change id."""

    switch_command = "jj new"
    owns_commits = True
    # jj would take remote-tracking refs for bookmarks, and show them in its log.
    wants_tracking_refs = False

    def __init__(self, program: str, root: Path, progress: Progress) -> None:
        self._program, self.root, self._progress = program, root, progress
        self._top: str | None = None

    @property
    def git_dir(self) -> str:
        """The git directory in which jj stores its commits."""
        return self._ask("git", "root").strip()

    @cached_property
    def identity(self) -> dict[str, str]:
        """The user's name and address from jj's settings, as git's environment variables."""
        parts = {
            part.upper(): self._ask("config", "get", f"user.{part}").strip()
            for part in ("name", "email")
        }
        return {f"GIT_{role}_{p}": parts[p] for role in ("AUTHOR", "COMMITTER") for p in parts}

    @property
    def top(self) -> str:
        """The top of the user's stack.

        That is the working copy if it is described and not empty, and otherwise its parent.
        """
        if not self._top:
            self._top = self._run("log", "--no-graph", "-r", _TOP, "-T", "commit_id")
        return self._top

    def to_git_revision(self, revision: str) -> str:
        """Take a revset of one commit for that commit, and `HEAD` for the top of the stack."""
        if revision.startswith("refs/"):
            return revision
        if revision.startswith("HEAD"):
            return re.sub(r"^HEAD\b", self.top, revision)
        try:
            found = self._log(revision, "commit_id")
        except StacktoolError:
            return revision
        return found[0] if len(found) == 1 else revision

    def current_branch(self) -> str | None:
        """Return None, since jj never has a branch checked out."""
        return None

    def branches(self, containing: Iterable[str]) -> dict[str, str]:
        """Return the top of each stack as if it were a branch, named by a short change id."""
        revset = 'heads(mutable() & ~description(exact:"") & ~remote_bookmarks())'
        rows = self._log(revset, 'change_id.short(8) ++ " " ++ commit_id')
        return {f"refs/heads/{name}": sha for name, sha in map(str.split, rows)}

    def branch_at(self, here: Position, tips: Mapping[str, str]) -> str | None:
        return next((ref for ref, tip in tips.items() if tip == here.commit), None)

    def change_ids(self, commits: Iterable[str]) -> dict[str, str]:
        rows = self._log("|".join(commits) or "none()", 'commit_id ++ " " ++ change_id')
        return dict(row.split() for row in rows)

    def commits(self, changes: Iterable[str]) -> dict[str, str]:
        """Return the id of the commit that each of these changes has now."""
        return {change: commit for commit, change in self.change_ids(changes).items()}

    def private(self, commits: Iterable[str]) -> set[str]:
        """Return those of these commits that `jj git push` would refuse as private."""
        revset = self._ask("config", "get", "git.private-commits").strip()
        if revset == "none()":
            return set()
        return set(self._log(f"({revset}) & ({'|'.join(commits) or 'none()'})", "commit_id"))

    def describe(self, change: str, message: str) -> None:
        """Give a change a new message."""
        self._change("describe", "--stdin", change, stdin=message)

    def abandon(self, revisions: Iterable[str]) -> None:
        if names := list(revisions):
            self._change("abandon", *names)

    def rebase(self, change: str, onto: str) -> None:
        """Rebase the whole branch of changes that `change` is part of onto a commit."""
        self._change("rebase", "--branch", change, "--destination", onto)

    def restore(self, change: str, source: str) -> None:
        """Give a change the files of the commit `source`."""
        self._change("restore", "--from", source, "--into", change)

    def new(self, onto: str) -> None:
        """Start a new working-copy change on top of a commit."""
        self._change("new", onto)

    def conflicts(self, commit: str) -> list[str]:
        """Return the paths that have unresolved conflicts in a commit."""
        template = 'if(conflict, path ++ "\\n")'
        return self._ask("file", "list", "-r", commit, "-T", template).splitlines()

    def import_refs(self) -> None:
        """Have jj take notice of the refs that git has moved."""
        self._change("git", "import")

    def check_setup(self, branch_prefix: str) -> SetupCheck:
        """Check that `immutable_heads()` leaves out our branches, or jj would not edit a stack."""
        if f"{branch_prefix}/" in self._ask("config", "get", _IMMUTABLE):
            return SetupCheck(f"immutable_heads() leaves out {branch_prefix}/*")
        return SetupCheck(
            f"`jj git fetch` brings in the {branch_prefix}/* branches, "
            "and makes their commits immutable",
            f"Run `{_mutable_command(branch_prefix)}`.",
        )

    def _log(self, revset: str, template: str) -> list[str]:
        """Return one line for each commit of a revset, as `template` formats it."""
        # Reading the top takes in the working copy, which is needed only once.
        assert self.top
        return self._ask(
            "log", "--no-graph", f"--revisions={revset}", "-T", f'{template} ++ "\\n"'
        ).splitlines()

    def _ask(self, *args: str) -> str:
        """Run a jj command that only reads, without a snapshot of the working copy."""
        return self._run("--ignore-working-copy", *args)

    def _change(self, *args: str, stdin: str = "") -> None:
        """Run a jj command that changes commits, and forget the remembered top."""
        self._top = None
        self._run(*args, stdin=stdin)

    def _run(self, *args: str, stdin: str = "") -> str:
        """Run jj and return its stdout, or raise if it fails."""
        self._progress.trace(shlex.join(["jj", *args]))
        command = [self._program, *_PLAIN_OUTPUT, *args]
        done = subprocess.run(command, cwd=self.root, input=encode(stdin), capture_output=True)
        if done.returncode:
            raise StacktoolError(
                f"jj {next(arg for arg in args if arg[0] != '-')} failed",
                details=decode(done.stderr).strip().splitlines(),
                rerun="Fix what jj reports, and run the same command again.",
            )
        return decode(done.stdout)


def _mutable_command(prefix: str) -> str:
    """Return the command that sets `immutable_heads()` to jj's default, less our branches."""
    ours = f"remote_bookmarks(glob:{json.dumps(f'{prefix}/*')})"
    revset = f"present(trunk()) | tags() | (untracked_remote_bookmarks() ~ {ours})"
    return shlex.join(["jj", "config", "set", "--repo", _IMMUTABLE, revset])
