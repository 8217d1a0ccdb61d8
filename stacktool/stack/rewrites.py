"""The plan of a local rewrite: a commit to build on, and what to build there.

A plan holds ids and text and nothing else, so that it can wait in a file while the user resolves
a conflict.
"""

import shlex
from collections.abc import Sequence
from typing import Literal

from stacktool.errors import Refused
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import Text
from stacktool.stack.revisions import is_generated
from stacktool.values import Value, field

RewriteCommand = Literal["absorb", "amend", "checkout", "cherry-pick", "pull", "sync", "unlink"]
RewriteAction = Literal[
    "unchanged",
    "rebased",
    "amended",
    "reworded",
    "pulled",
    "added",
    "unlinked",
    "restored",
    "landed",
    "dropped",
    "emptied",
    "conflict",
    "waiting",
]

Patch = tuple[str, str]
"""Two trees. The patch is the diff from the first to the second."""


class Position(Value, frozen=True):
    branch: str | None
    """Its full name, or None for a detached `HEAD`."""
    commit: str

    @property
    def name(self) -> str:
        return branch_name(self.branch) or self.commit


class Step(Value, frozen=True):
    """One commit of the result, or one that is left out of it."""

    source: str
    """The commit that gives the author, and that is used as it is if nothing differs."""
    patches: tuple[Patch, ...]
    """Applied in turn to the commit below. Without any, the commit is left out."""
    action: RewriteAction = "rebased"
    number: int | None = None
    message: str | None = None
    """In place of the source's, and in its encoding unless `is_utf8`."""
    is_utf8: bool = False
    is_local: bool = True
    """Whether the source is a commit of the stack that is being rewritten."""


class Rewrite(Value, frozen=True):
    command: RewriteCommand
    start: Position
    onto: str
    steps: tuple[Step, ...]
    """Bottom first."""
    branch: str | None
    """The branch that gets the result, and that `HEAD` ends on."""
    replaces: str | None
    """That branch's tip, if it exists."""
    staged: str | None = None
    """The tree of `start` with the staged edits that the steps take in."""
    trunk: str | None = None
    repository: str = ""
    """The key in this clone's memory under which `texts` belong."""
    texts: dict[int, Text] = field(default_factory=dict)
    """What counts as each pull request's last pulled message once the rewrite is done."""
    notes: tuple[str, ...] = ()
    then_submit: bool = False


def in_place(command: RewriteCommand, start: Position, onto: str, steps: Sequence[Step]) -> Rewrite:
    """A rewrite of the branch that is checked out."""
    return Rewrite(command, start, onto, tuple(steps), start.branch, start.commit)


def branch_name(ref: str | None) -> str | None:
    return ref and ref.removeprefix("refs/heads/")


def check_straight(commits: Sequence[Commit], upstream: str) -> None:
    """Only the author's own commits, in one line, can be rebuilt one by one."""
    for commit in reversed(commits):
        if is_generated(commit.message):
            raise Refused(
                f"{commit.label} is a generated commit from a pull request's branch",
                hint="Run `stacktool checkout PR` to get the stack as the author's own commits.",
                command="stacktool checkout PR",
            )
        if len(commit.parents) > 1:
            rebase = f"git rebase {shlex.quote(upstream)}"
            raise Refused(
                f"{commit.label} is a merge commit, and a stack must be a straight line",
                hint=f"Run `{rebase}`, and try again.",
                command=rebase,
            )
        if not commit.parents:
            raise Refused(
                f"{commit.label} shares no history with {upstream}",
                hint="If that is the wrong trunk, run `git config stacktool.trunk BRANCH`.",
                command="git config stacktool.trunk BRANCH",
            )


# What a local rewrite reports. The field names are those of the JSON document.


class RewrittenChange(Value, frozen=True):
    action: RewriteAction
    number: int | None
    title: str
    before: str | None
    after: str | None
    """None for a commit that was left out, or that has not been written."""


class RewriteResult(Value, frozen=True):
    branch: str | None
    before: str
    after: str | None
    """None at a conflict, and in a dry run that would make new commits."""
    trunk: str | None = None
    changes: tuple[RewrittenChange, ...] = ()
    """Bottom first."""
    conflicts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Build(Value, frozen=True):
    tip: str
    tree: str
    """The tip's tree, with the first `applied` patches of the next step."""
    applied: int = 0
    done: tuple[RewrittenChange, ...] = ()
    """One for each finished step."""
    conflicts: tuple[str, ...] = ()
    """The paths at which the next patch does not apply."""
