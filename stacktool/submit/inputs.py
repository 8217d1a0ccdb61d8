"""All that a submit is planned from: the `Stack`, the flags, and facts that only a submit needs."""

from collections.abc import Collection, Mapping, Sequence

from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import Text
from stacktool.stack.model import Change, Stack
from stacktool.stack.pulls import PullRequest, View
from stacktool.stack.slots import Layout, Slot
from stacktool.stack.table import Style
from stacktool.values import Value


class SubmitOptions(Value, frozen=True):
    """The arguments and flags of `stacktool submit`."""

    revisions: tuple[str, ...] = ()
    whole_stack: bool = True
    """Whether naming a revision also submits all the commits below it."""
    message: str | None = None
    update_fields: bool = False
    draft: bool | None = None
    """True opens new pull requests as drafts. False also marks the open ones ready."""
    reviewers: tuple[str, ...] = ()
    assignees: tuple[str, ...] = ()
    rerequest: bool = False
    labels: tuple[str, ...] = ()
    base: str | None = None
    layout: Layout | None = None
    force: bool = False
    skip_unchanged: bool = True
    only_changed: bool | None = None
    native: bool | None = None
    adopt: bool = False
    fetch_trunk: bool = True
    new: bool = False
    """Whether to open a pull request even for a commit that another one already has."""
    rewrite_history: bool = False
    """Whether to replace all revisions of each change with one that has its present commit."""
    trust: tuple[int, ...] = ()
    """The outsiders' pull requests whose work may be pushed to the repository's own branches."""


class Preferences(Value, frozen=True):
    """How to submit, after weighing the flags, the user's settings and the team's policy."""

    layout: Layout
    table: Style
    max_title: int
    branch_prefix: str
    draft: bool
    reviewers: tuple[str, ...]
    labels: tuple[str, ...]
    blocking_labels: tuple[str, ...]
    """The names and globs of the labels that keep a change from landing."""
    can_request: bool
    """Whether the forge lets the user ask for reviews, add labels and dequeue."""
    can_skip: bool
    """Whether a change that would only be rebased may be left as it is."""
    only_changed: bool
    native: bool
    signs: bool
    """Whether git is set to sign the commits that it makes."""
    comment: str
    """The text that starts a comment line in git's editor, which is usually `#`."""


class Origins(Value, frozen=True):
    """The local commits that look like the user's new work and are not, each by its id."""

    purged: Collection[str] = ()
    """The commits that a force-push took off trunk, and copies of such commits."""
    holders: Mapping[str, PullRequest] = {}
    """For a commit without a pull request of its own, an open one that already has it."""
    imported_as: Mapping[str, int] = {}
    """For a commit of an old branch, the pull request that `import` took it in with."""
    outsiders: Mapping[str, Sequence[PullRequest]] = {}
    """The outsiders' pull requests that a commit has work of, and that the user has not trusted."""


class Neighbours(Value, frozen=True):
    """What this clone knows of the pull requests around the stack that its commits do not name."""

    elsewhere: frozenset[int] = frozenset()
    """The open pull requests that another local branch holds, or that a checkout left out."""
    moved: frozenset[int] = frozenset()
    """Those of `elsewhere` that now belong to another stack, and not to a side of this one."""
    unseen: frozenset[int] = frozenset()
    """The open pull requests that this clone has never submitted."""
    absorbed: frozenset[int] = frozenset()
    """The pull requests above the top whose edits the top commit now holds, as after a squash."""
    closing: Mapping[int, Change | None] = {}
    """The pull requests to close, each with the change it was folded into, or None if dropped."""
    inherited: Mapping[int, Change] = {}
    """The folded pull requests with unfinished reviews, each with the change where those go on."""


class SubmitInputs(Value, frozen=True):
    """The stack, and the facts about this clone and this user that only a submit needs."""

    stack: Stack
    options: SubmitOptions
    preferences: Preferences
    fork: str | None
    """The URL of the user's fork, if the slots are there."""
    selected: Collection[str]
    """The commits that the command line asks for. The others keep their branches as they are."""
    later: tuple[Commit, ...]
    """The local commits above the stack's top, which only need new parents."""
    last_texts: Mapping[str, Text]
    """By commit, the message that this clone last submitted or pulled for that change."""
    adopted: Collection[int]
    """The pull requests that this clone has taken over from their authors."""
    private: Collection[str]
    """The commits that Jujutsu's `git.private-commits` covers."""
    conflicted: Collection[str]
    """The commits that hold a conflict which Jujutsu has not resolved."""
    origins: Origins
    purged_history: frozenset[str]
    """The commits in the history of the stack's branches that a force-push took off trunk."""
    neighbours: Neighbours
    split: Mapping[int, PullRequest]
    """The pull requests that new commits were split off, each with who has reviewed it."""

    @property
    def view(self) -> View:
        """The forge's answer, with the stack's pull requests and all that target them."""
        return self.stack.view

    def is_selected(self, change: Change) -> bool:
        """Return whether the command line asks for `change` to be submitted."""
        return change.commit.sha in self.selected

    def is_borrowed(self, change: Change) -> bool:
        """Return whether `change` has a pull request that this user's plain submit leaves alone.

        That is someone else's which the user has not adopted, or one with an ordinary branch.
        """
        remote = change.remote
        if not remote or remote.branches.is_submitted_by(self.view.viewer):
            return False
        return not (change.slot and remote.number in self.adopted)


def newest_slot(view: View) -> Slot | None:
    """Return the user's slot with the highest number, if `view` lists their branches."""
    return max(filter(None, map(Slot.of, view.listed)), default=None)
