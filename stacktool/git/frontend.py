"""The program with which the user manages a clone: git itself, or Jujutsu on top of git.

Both store the same commits. They differ in what `HEAD` and a branch are, so the rest of the code
asks a `Frontend` those questions, and never which program it is.
"""

from collections.abc import Iterable, Mapping
from typing import Protocol

from stacktool.git.runner import Git
from stacktool.stack.rewrites import Position
from stacktool.values import Value


class SetupCheck(Value, frozen=True):
    """What `doctor` says about the frontend's own settings. With a `remedy`, they need changing."""

    text: str
    remedy: str = ""


class Frontend(Protocol):
    switch_command: str
    """The command with which the user goes to another of their stacks."""
    owns_commits: bool
    """True if only the frontend may rewrite commits and write files. Git then makes mere copies."""
    wants_tracking_refs: bool
    """False if the remote-tracking refs of pushed branches would clutter what the user sees."""

    def to_git_revision(self, revision: str) -> str:
        """Translate a revision that the user typed into one that `git rev-parse` understands."""

    def current_branch(self) -> str | None:
        """Return the full name of the branch that is checked out, or None if there is none."""

    def branches(self, containing: Iterable[str]) -> dict[str, str]:
        """Return the tip of each local branch, by full name.

        Branches that have none of the commits in `containing` may be left out, if it names any.
        """

    def branch_at(self, here: Position, tips: Mapping[str, str]) -> str | None:
        """Return the branch that the user is working on, given the tips of all branches.

        None if there is none.
        """

    def change_ids(self, commits: Iterable[str]) -> dict[str, str]:
        """Return the id under which the frontend follows each commit through rewrites, if any."""

    def private(self, commits: Iterable[str]) -> set[str]:
        """Return those of `commits` that the user's settings forbid pushing."""

    def check_setup(self, branch_prefix: str) -> SetupCheck | None:
        """Check that the frontend's settings suit our branches. None if it has no such settings."""


class PlainGit:
    """The frontend of an ordinary clone."""

    switch_command = "git switch"
    owns_commits = False
    wants_tracking_refs = True

    def __init__(self, git: Git) -> None:
        self._git = git

    def to_git_revision(self, revision: str) -> str:
        return revision

    def current_branch(self) -> str | None:
        return self._git.attempt("symbolic-ref", "--quiet", "HEAD").stdout.strip() or None

    def branches(self, containing: Iterable[str]) -> dict[str, str]:
        filters = (f"--contains={sha}" for sha in containing)
        listing = self._git.run(
            "for-each-ref", "--format=%(refname) %(objectname) %(symref)", *filters, "refs/heads"
        )
        rows = (line.split(" ") for line in listing.split("\n") if line)
        return {name: sha for name, sha, symbolic in rows if not symbolic}

    def branch_at(self, here: Position, tips: Mapping[str, str]) -> str | None:
        return here.branch

    def change_ids(self, commits: Iterable[str]) -> dict[str, str]:
        return {}

    def private(self, commits: Iterable[str]) -> set[str]:
        return set()

    def check_setup(self, branch_prefix: str) -> SetupCheck | None:
        return None


class NoCheckout(PlainGit):
    """The frontend for commits that are built in memory: it has no `HEAD`, and no branches."""

    def __init__(self, git: Git, usual: Frontend) -> None:
        super().__init__(git)
        self.wants_tracking_refs = usual.wants_tracking_refs

    def to_git_revision(self, revision: str) -> str:
        return "" if revision == "HEAD" else revision

    def current_branch(self) -> str | None:
        return None

    def branches(self, containing: Iterable[str]) -> dict[str, str]:
        return {}
