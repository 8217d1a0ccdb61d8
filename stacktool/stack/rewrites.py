"""The plan of a local rewrite: a commit to build on, and what to build there.

A plan holds ids and text and nothing else, so that it can wait in a file while the user resolves
a conflict.
"""

import shlex
from collections.abc import Sequence
from typing import Literal

from stacktool.errors import Refused
from stacktool.stack.commits import Commit, Identity
from stacktool.stack.descriptions import Text
from stacktool.stack.links import link_url
from stacktool.stack.revisions import is_generated
from stacktool.values import Value, field

RewriteCommand = Literal[
    "absorb",
    "amend",
    "apply",
    "backport",
    "checkout",
    "cherry-pick",
    "drop",
    "fold",
    "import",
    "move",
    "pull",
    "restack",
    "run",
    "split",
    "sync",
    "ui",
    "unlink",
]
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
    "folded",
    "moved",
    "emptied",
    "conflict",
    "waiting",
]

BRINGS_PULL_REQUESTS = ("backport", "checkout", "cherry-pick", "import", "pull")
"""The commands that write other people's work into the files, and therefore run no hook.

A pull request can bring a hook, or a file that an installed hook reads and runs.
"""
_TAKES_EDITS = ("absorb", "amend", "apply", "fold", "run", "split", "ui")
"""The commands that commit new content or new messages, as `git commit --amend` does."""

Patch = tuple[str, str]
"""Two trees. The patch is the diff from the first to the second."""


BranchMove = tuple[str | None, str | None]
"""Where a branch was, and where it goes. None is nowhere."""


class Position(Value, frozen=True):
    """Where the user stands: a branch and its tip, and any lower change that is checked out."""

    branch: str | None
    """Its full name, or None for a detached `HEAD`."""
    commit: str
    at: str | None = None
    """Set while the user stands on a lower change: `HEAD` is detached there, and `commit` is
    still the branch's tip."""
    left: str | None = None
    """The change that they stood on, once plain git has moved `HEAD` off the branch from there."""

    @property
    def name(self) -> str:
        return branch_name(self.branch) or self.commit

    @property
    def head(self) -> str:
        """The commit whose files are checked out."""
        return self.at or self.commit

    @property
    def for_git(self) -> "Position":
        """This position as git sees it, which on a lower change is a detached `HEAD`."""
        return Position(None, self.at) if self.at else self


class PendingClose(Value, frozen=True):
    """Why a pull request has no commit any more, so that the next submit closes it."""

    branch: str | None
    into: Identity | None = None
    """The author line of the commit that it was folded into. None if it was dropped."""
    into_title: str | None = None
    into_url: str | None = None
    """The pull request of the commit that it was folded into, if that had one."""

    @classmethod
    def folded(cls, branch: str | None, into: Commit) -> "PendingClose":
        """Return the record for a change of `branch` that was folded into the commit `into`."""
        return cls(branch, into.author, into.title, link_url(into.text))

    def survivors(self, commits: Sequence[Commit]) -> list[Commit]:
        """Return those of `commits` that the change may have been folded into.

        A link is the best evidence and the author line the weakest, as a script makes many commits
        a second.
        """
        if self.into_url:
            if linked := [c for c in commits if link_url(c.text) == self.into_url]:
                return linked
            commits = [c for c in commits if not link_url(c.text)]
        alike = [c for c in commits if c.author == self.into]
        return [c for c in alike if c.title == self.into_title] or alike


class Destination(Value, frozen=True):
    """Another branch, to whose top a commit moves."""

    branch: str
    """Its full name."""
    tip: str | None
    """Where the branch is now, or None if the move creates it."""
    onto: str
    """The commit to build on."""


class Step(Value, frozen=True):
    """One commit of the result, or one that is left out of it."""

    source: str
    """The commit that gives the author, and that is used as it is if nothing differs."""
    patches: tuple[Patch, ...]
    """Applied in turn to the commit below. Without any, the commit is left out."""
    action: RewriteAction = "rebased"
    number: int | None = None
    message: str | None = None
    """A message to replace the source's, in the source's encoding unless `is_utf8`."""
    is_utf8: bool = False
    is_local: bool = True
    """Whether the source is a commit of the stack that is being rewritten."""
    replaces: tuple[str, ...] = ()
    """Other local commits that it takes the place of, for whatever stands on them."""
    to: Destination | None = None
    """Set if the commit leaves for another branch. The next step then builds on the one before."""

    @property
    def olds(self) -> tuple[str, ...]:
        """The local commits whose place this step takes."""
        return (self.source, *self.replaces) if self.is_local else self.replaces


class Rewrite(Value, frozen=True):
    """The plan of a local rewrite: the commits to build, and the branches to move."""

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
    shown: dict[str, str] = field(default_factory=dict)
    """By the pull request's URL, the revision that it brings here, for a review to be pinned to."""
    notes: tuple[str, ...] = ()
    then_submit: bool = False
    imports: tuple[int, ...] = ()
    """The ordinary pull requests that `submit` may add to once the rewrite is done."""
    endings: dict[str, PendingClose] = field(default_factory=dict)
    """The pull requests that the next submit is to close, by URL."""
    unstaged: Patch | None = None
    """From the index to the files, if it takes in edits as if they had been staged."""
    update_refs: bool = False
    """Whether the branches that stand on the rewritten commits follow."""
    restacks_others: bool = False
    """Whether branches with work of their own on top follow. The rest may be backups."""
    others: dict[str, BranchMove] = field(default_factory=dict)
    """Further branches, whose new commits are built already."""
    to_top: bool = False
    """Whether a user who stood on a lower change ends on the branch."""
    verify: bool = True
    """False if the command was begun with `--no-verify`, which still holds after a conflict."""

    @property
    def destinations(self) -> list[Destination]:
        """The other branches that get one of the commits."""
        return [step.to for step in self.steps if step.to]

    def is_authored(self, step: Step) -> bool:
        """Return whether the user gives a step new content or a new message, and no mere rebase."""
        is_edited = step.action in ("amended", "added") or step.message is not None
        return is_edited and self.command in _TAKES_EDITS

    @property
    def is_switch(self) -> bool:
        """Whether the command checks out another stack, and does not rewrite the current one."""
        return self.command in ("backport", "checkout", "import")


def in_place(command: RewriteCommand, start: Position, onto: str, steps: Sequence[Step]) -> Rewrite:
    """Return a plan that rewrites the current branch as `steps` on top of `onto`."""
    return Rewrite(command, start, onto, tuple(steps), start.branch, start.commit)


def branch_name(ref: str | None) -> str | None:
    """Return a ref without `refs/heads/`, or None for None."""
    return ref and ref.removeprefix("refs/heads/")


def check_straight(commits: Sequence[Commit], upstream: str) -> None:
    """Refuse merges, root commits and generated commits, which cannot be rebuilt one by one."""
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
    moved_to: str | None = None
    """The other branch that has the commit now, if it has left this one."""


class MovedBranch(Value, frozen=True):
    branch: str
    before: str | None
    after: str | None
    """None if it was deleted, and in a dry run."""


class Cost(Value, frozen=True):
    """What an edit will cost, by what this clone last saw."""

    conflicts: tuple[str, ...] = ()
    """The titles of the changes that would conflict."""
    approved: tuple[int, ...] = ()
    """The approved pull requests whose patches would change."""
    reruns: tuple[int, ...] = ()
    """The pull requests that would run CI again."""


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
    others: tuple[MovedBranch, ...] = ()
    cost: Cost | None = None


class Build(Value, frozen=True):
    """How far the commits of a rewrite have been built: to the end, or to a conflict."""

    tip: str
    tree: str
    """The tip's tree, with the first `applied` patches of the next step."""
    applied: int = 0
    done: tuple[RewrittenChange, ...] = ()
    """One for each finished step."""
    conflicts: tuple[str, ...] = ()
    """The paths at which the next patch does not apply."""

    @property
    def line(self) -> list[str]:
        """The commits that have been built for the rewritten branch itself, bottom first."""
        return [row.after for row in self.done if row.after and not row.moved_to]


def successors(plan: Rewrite, build: Build) -> dict[str, str]:
    """Return the new commit for each old one. Of several new ones, the topmost counts."""
    pairs = zip(plan.steps, build.done, strict=False)
    stayed = ((step, row) for step, row in pairs if not step.to)
    return {old: row.after for step, row in stayed if row.after for old in step.olds}


def handed_over(plan: Rewrite, build: Build) -> dict[str, BranchMove]:
    """Return the moves of the other branches that get a commit of the plan."""
    pairs = zip(plan.steps, build.done, strict=False)
    return {
        step.to.branch: (step.to.tip, row.after) for step, row in pairs if step.to and row.after
    }


def end_of(plan: Rewrite, build: Build) -> Position:
    """Return where the user stands after a rewrite: on their change, or the next above it."""
    at = None if plan.is_switch or plan.to_top else plan.start.at
    if own := [index for index, step in enumerate(plan.steps) if at in step.olds]:
        above = (row.after for row in build.done[own[0] :] if row.after and not row.moved_to)
        at = successors(plan, build).get(at or "") or next(above, None)
    return Position(plan.branch, build.tip, None if at == build.tip else at)
