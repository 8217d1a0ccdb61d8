"""What workflows need from a forge.

Reading is one call with one query, so that a forge that can answer it in a single request does.
Every write is safe to repeat: an implementation that loses a reply finds out whether the write
happened before it sends it again.
"""

from collections.abc import Collection, Sequence
from typing import Literal, Protocol

from stacktool.errors import Denied, Refused, StacktoolError
from stacktool.forge.past import Past
from stacktool.forge.stacks import NativeStacks
from stacktool.stack.descriptions import MAX_TITLE
from stacktool.stack.pulls import (
    Check,
    MergeStyle,
    Permission,
    Project,
    PullRequest,
    Target,
    View,
)
from stacktool.values import Value


class Query(Value, frozen=True):
    trunk: str | None = None
    """None for the default branch."""
    pulls: frozenset[int] = frozenset()
    branches: frozenset[str] = frozenset()
    """Read the tips of these."""
    heads: frozenset[str] = frozenset()
    """Read the newest pull request, in any state, from each of these branches.

    One in a fork is `OWNER:BRANCH`.
    """
    open_heads: frozenset[str] = frozenset()
    """Read the newest open pull request from each of these branches, named like `heads`."""
    commits: frozenset[str] = frozenset()
    """Read the open pull requests that hold any of these, or at least whose head is one."""
    bases: frozenset[str] = frozenset()
    """Read every open pull request that targets one of these."""
    prefix: str | None = None
    """List every branch whose name starts with this, which ends in a slash."""
    listed_pulls: bool = False
    """Say which open pull requests come from each listed branch."""
    files: frozenset[str] = frozenset()
    """Read these from trunk's tip."""
    template: bool = False
    verdicts: bool = False
    """Read trunk's rules, and the reviews, checks and threads of `pulls`."""
    bypass: bool = False
    """With `verdicts`, also ask which rules spare the viewer. That can cost further requests."""
    past: Target | None = None
    """Ask where this branch was at that moment. That can cost a further request."""


class NewPull(Value, frozen=True):
    head: str
    """A branch, or `OWNER:BRANCH` in a fork."""
    base: str
    title: str
    body: str
    draft: bool = False
    fork: str | None = None
    """`OWNER/NAME`. The owner alone does not tell a fork within one organisation."""


class PullEdit(Value, frozen=True):
    """What to change on a pull request. None leaves a field alone."""

    pull: PullRequest
    title: str | None = None
    body: str | None = None
    base: str | None = None
    draft: bool | None = None


class Comment(Value, frozen=True):
    id: int
    author: str
    body: str


ReviewState = Literal["approved", "changes-requested", "commented", "dismissed"]


class PastReview(Value, frozen=True):
    author: str
    state: ReviewState
    commit: str | None
    """The revision that was reviewed, if the forge still has it."""


class Capabilities(Value, frozen=True):
    """Where forges differ. Workflows ask these, and never which forge they have."""

    marks_reachable_merged: bool = True
    """A pull request turns merged when its head becomes reachable from its base."""
    expands_references: bool = True
    """`#N` in a list is shown with that pull request's title."""
    max_title: int = MAX_TITLE


class HeadMoved(Refused):
    """The pull request's head is not the commit that the request pinned."""


class BaseMoved(StacktoolError):
    """The base moved during a merge. Reading again and retrying is safe."""


class MergeRefused(Refused):
    """The forge will not merge or queue the pull request. `details` holds its own words."""


class Forge(Protocol):
    @property
    def capabilities(self) -> Capabilities: ...

    @property
    def stacks(self) -> NativeStacks | None:
        """None for a kind of forge that never has native stacks."""

    @property
    def past(self) -> Past: ...

    def pull_number(self, url: str, project: Project | None = None) -> int | None:
        """The number in a pull request's URL, or None if that is not one of this repository's.

        It makes no request. `project` adds the repository's present name to the remote's.
        """

    def read(self, query: Query) -> View: ...

    def create_pulls(self, pulls: Sequence[NewPull]) -> list[PullRequest]:
        """Open these in order. A head that already has an open pull request yields that one."""

    def edit_pulls(self, edits: Sequence[PullEdit]) -> None:
        """Apply these in any order."""

    def request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        """Ask logins and `ORG/TEAM` names. Raises `UsageError` for one that cannot review."""

    def add_labels(self, number: int, labels: Sequence[str]) -> None: ...

    def close_pull(self, pull: PullRequest) -> None: ...

    def comments(self, number: int) -> list[Comment]: ...

    def reviews(self, number: int) -> list[PastReview]:
        """All that were submitted, oldest first."""

    def add_comment(self, number: int, body: str) -> Comment: ...

    def merge_pull(
        self,
        pull: PullRequest,
        *,
        head: str,
        style: MergeStyle,
        title: str,
        body: str,
        bypass: bool = False,
    ) -> str:
        """Merge with `head` pinned, and return the commit. One that is merged yields its commit.

        `bypass` says that an admin means to override trunk's rules, for a forge that asks.
        Raises `HeadMoved`, `BaseMoved` or `MergeRefused`.
        """

    def enqueue_pull(self, pull: PullRequest, *, head: str) -> None:
        """Put it in trunk's merge queue, unless it is there. Raises like `merge_pull`."""

    def commit_checks(self, sha: str) -> list[Check]: ...

    def permission(self, login: str) -> Permission: ...

    def team_members(self, team: str) -> frozenset[str] | None:
        """The logins in `ORG/TEAM`, or None if there is no such team that the viewer can see.

        Raises `Denied` if the token may not look.
        """

    def login_for_email(self, email: str) -> str | None: ...

    def void_owners(self, commit: str, names: Collection[str]) -> set[str]:
        """Those of CODEOWNERS' `names` at that commit that surely do not exist, or cannot write."""

    def probe(self, sha: str) -> list[Denied]:
        """What the token would be denied although no read fails yet. `sha` is any commit."""

    def close(self) -> None: ...
