"""All that a submit is planned from."""

from collections.abc import Mapping

from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit, short
from stacktool.stack.descriptions import Text
from stacktool.stack.model import Change, Stack
from stacktool.stack.pulls import PullRequest, View
from stacktool.stack.revisions import Revision, is_generated
from stacktool.stack.slots import Layout, Slot
from stacktool.stack.table import Style
from stacktool.values import Value


class SubmitOptions(Value, frozen=True):
    revisions: tuple[str, ...] = ()
    whole_stack: bool = True
    """Whether a revision stands for all below it too."""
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
    """Open a pull request even for a commit that another one holds."""
    rewrite_history: bool = False
    """Replace the revisions of each change with one that has its present commit."""
    trust: tuple[int, ...] = ()
    """The outsiders' pull requests whose work may be pushed to the repository's own branches."""


class Entry(Change, frozen=True):
    """A local change, with what only a submit has to know about it."""

    selected: bool = True
    slot: Slot | None = None
    """Set without `pull` when an interrupted run pushed the branches and got no further."""
    revisions: tuple[Revision, ...] = ()
    orig: Commit | None = None
    below: str | None = None
    """The head branch of the change that the forge has below it."""
    last_text: Text | None = None
    has_jj_conflict: bool = False
    is_private: bool = False
    """Whether Jujutsu's `git.private-commits` covers it."""
    is_purged: bool = False
    """Whether it is a commit that a force-push took off trunk, or a copy of one."""
    is_adopted: bool = False
    """Whether this clone has taken it over from its author."""
    imported_as: int | None = None
    """For a commit of an old branch: the pull request that `import` took it in with."""
    holder: PullRequest | None = None
    """For a commit without a pull request of its own: an open one that has it."""
    outsiders: tuple[PullRequest, ...] = ()
    """The outsiders' pull requests that it has work of, and that the user has not trusted."""

    @property
    def same_patch(self) -> bool:
        return bool(self.drift and self.drift.same_patch)

    @property
    def head(self) -> str | None:
        return self.revisions[-1].sha if self.revisions else None

    @property
    def has_generated_revisions(self) -> bool:
        return any(is_generated(revision.commit.message) for revision in self.revisions)

    @property
    def name(self) -> str:
        return f"#{self.pull.number}" if self.pull else short(self.commit.sha)


class Preferences(Value, frozen=True):
    """The settings, after the user's and the team's have been weighed."""

    layout: Layout
    table: Style
    max_title: int
    branch_prefix: str
    draft: bool
    reviewers: tuple[str, ...]
    labels: tuple[str, ...]
    can_request: bool
    """Whether the forge lets the user ask for reviews, add labels and dequeue."""
    can_skip: bool
    """Whether a change that would only be rebased may be left as it is."""
    only_changed: bool
    native: bool
    signs: bool
    comment: str
    """What starts the lines that git's editor strips from a message."""


class SubmitSnapshot(Value, frozen=True):
    stack: Stack
    entries: tuple[Entry, ...]
    """Bottom first."""
    later: tuple[Commit, ...]
    """Local commits above the last entry, which only need new parents."""
    branches: Mapping[str, str]
    landed: frozenset[int]
    absorbed: frozenset[int]
    """Those above the top whose edits the top now holds, as after a squash."""
    highest_slot: int
    preferences: Preferences
    fork: str | None
    """The URL of the user's fork, if the slots are there."""
    elsewhere: frozenset[int] = frozenset()
    """Rows of its tables that another local branch holds, or that a checkout left out."""
    unseen: frozenset[int] = frozenset()
    """Rows that this clone has never submitted."""
    closing: Mapping[int, Entry | None] = {}
    """The pull requests whose commits were dropped, or folded into that entry."""
    inherited: Mapping[int, Entry] = {}
    """The folded pull requests whose review is not finished, and goes on in that entry."""
    purged: frozenset[str] = frozenset()
    """The commits in the history of its branches that a force-push took off trunk."""

    @property
    def view(self) -> View:
        """It has the pull requests of the entries, their tables, and whatever targets them."""
        return self.stack.view

    def is_borrowed(self, entry: Entry) -> bool:
        """Whether it is someone else's change, or an ordinary pull request."""
        is_ours = not entry.pull or branches_of(entry.pull).is_submitted_by(self.view.viewer)
        return not (is_ours or (entry.slot and entry.is_adopted))
