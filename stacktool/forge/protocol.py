"""What stacktool needs from a forge: `Forge`, and the parts that hang off it.

Reading is one call with one query, so that a forge that can answer it in a single request does.
Every write is safe to repeat: an implementation that loses a reply finds out whether the write
happened before it sends it again. Times are the server's own, in epoch seconds.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Protocol

from stacktool.errors import Denied, Refused, StacktoolError
from stacktool.stack.branches import BranchUse
from stacktool.stack.descriptions import MAX_TITLE
from stacktool.stack.pulls import (
    Check,
    CheckState,
    MergeStyle,
    NativeStack,
    Permission,
    Project,
    PullRequest,
    Target,
    View,
)
from stacktool.stack.threads import Annotation, NewReview, Thread
from stacktool.values import Value, field

if TYPE_CHECKING:
    from stacktool.policy.triage import Evidence


Detail = Literal["none", "who", "whole"]
"""`who` is enough to tell who has spoken, and who spoke last in each thread."""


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
    authors: bool = True
    """With `verdicts`, ask if a fork's author can write. That can cost a request for each."""
    discussion: Detail = "none"
    """How much to read of what people have said on `pulls`."""
    bypass: bool = False
    """With `verdicts`, also ask which rules spare the viewer. That can cost further requests."""
    lately_landed: bool = False
    """Read the checks of the last few pull requests that were merged."""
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
    """One in the conversation of a pull request or an issue."""

    id: int
    number: int
    author: str
    """Empty if the account is gone."""
    body: str
    created: float
    updated: float
    edited: bool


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


class BaseLocked(Refused):
    """A pull request cannot be retargeted while it is in a native stack."""


class DirectMerge(Value, frozen=True):
    style: MergeStyle
    title: str
    body: str
    bypass: bool = False
    """An admin means to override trunk's rules, for a forge that asks."""


class NativeStacks(Protocol):
    """A forge's own stacks, under which trunk's rules and workflows reach every layer."""

    def holding(self, numbers: Sequence[int]) -> list[NativeStack] | None:
        """The stacks that hold any of these, open or merged. None if the feature is off."""

    def register(self, numbers: Sequence[int]) -> None:
        """Make a stack of a chain, bottom first, or put its new top on the stack that it has."""

    def dissolve(self, stack: NativeStack) -> None: ...

    def merge(self, pull: PullRequest, *, head: str, how: DirectMerge | None) -> None:
        """Merge it with `head` pinned, or queue it if `how` is None, and wait for the outcome.

        Raises like `Forge.merge_pull`. The server then retargets and rebases what remains.
        """


class PullPast(Value, frozen=True):
    reopened: float | None = None
    """When it was last reopened."""
    was_retargeted: bool = False
    """Whether someone has changed its base. The server's own retargeting does not count."""
    former_bases: tuple[str, ...] = ()
    """The branches that it has targeted before, whoever moved it."""


class Push(Value, frozen=True):
    who: str
    """Empty if the account is gone."""
    sha: str


class Past(Protocol):
    """What a forge remembers and its present state does not show. Each answer costs a request."""

    def of_pull(self, number: int) -> PullPast: ...

    def pushes(self, branch: str, fork: str | None = None) -> list[Push]:
        """The pushes to a branch of this repository or of `fork`, oldest first.

        Empty if the viewer may not see the record, as for a private fork.
        """

    def checks(self, commits: Collection[str]) -> dict[str, Sequence[Check]]:
        """Those that the viewer may see, on commits that were once a pull request's head."""

    def former_tips(self, branch: str, since: float) -> list[str]:
        """Where the branch has been, with at least every tip that a force-push replaced.

        Older ones than `since` may be left out.
        """

    def new_name(self, branch: str) -> str | None:
        """What a branch that no longer exists was renamed to, if the forge knows."""


Reaction = Literal["+1", "confused"]


class BulkRead(Value, frozen=True):
    conversations: Mapping[int, Sequence[Comment]]
    """A pull request that does not exist is left out."""
    checks: Mapping[str, Sequence[Check]]


class RateLimit(Value, frozen=True):
    """One of the server's hourly budgets, as its last reply gave it."""

    limit: int
    remaining: int
    reset: float
    spent: int = 0
    """Since this client's first request."""


class BotForge(Protocol):
    """What the merge bot needs, beyond what every command does."""

    def comments_since(self, moment: float) -> list[Comment]:
        """All in the repository that were written or edited then or later.

        With few of them, this takes one request. `edited` may be a guess.
        """

    def conversation(self, number: int) -> list[Comment] | None:
        """Those on one pull request, oldest first. None if there is no such pull request."""

    def bulk_read(self, numbers: Collection[int], commits: Collection[str]) -> BulkRead:
        """These conversations, and the checks on these commits, in as few requests as can be."""

    def edit_comment(self, comment: int, body: str) -> None: ...

    def delete_comment(self, comment: int) -> None:
        """One that is gone already is no error."""

    def react(self, comment: int, reaction: Reaction) -> None: ...

    def head_at(self, pull: PullRequest, moment: float) -> str | None:
        """Its head at the end of that second, by the server's record of pushes.

        Empty if the branch came later. None if the viewer can see no record.
        """

    def target_at(self, pull: PullRequest, moment: float) -> Target:
        """What it targeted at the end of that second."""

    def author_edited_since(self, pull: PullRequest, moment: float) -> bool | None:
        """Whether its author has edited its title or description in that second or later.

        None if the forge's record cannot rule that out.
        """

    def open_issue_with(self, label: str) -> int | None:
        """The number of an open issue, not a pull request, that has the label."""

    def has_label(self, label: str) -> bool:
        """Whether the repository defines it."""


COVERAGE_STATUS = "stacktool/coverage"

EventKind = Literal["comment", "review", "review-request", "label", "unlabel", "other"]


class PullSummary(Value, frozen=True):
    """Just enough of a pull request to tell whether anything has happened to it."""

    is_open: bool
    updated: float
    digest: str
    """It changes with the pull request, and with the checks on its head."""
    checks: CheckState | None
    """Pending while any runs. None without checks."""


class Survey(Value, frozen=True):
    files: str
    """A digest of the default branch's copy of the files that were asked about."""
    newest: float
    """The `since` for the next survey."""
    summaries: Mapping[int, PullSummary] = field(default_factory=dict)
    commits: Mapping[str, str] = field(default_factory=dict)
    """A digest of the checks on each commit."""


class Event(Value, frozen=True):
    kind: EventKind
    actor: str
    at: float
    subject: str = ""
    """The comment's text, the label, or the login or `ORG/TEAM` that was asked for a review."""
    comment_id: int | None = None


class Timeline(Value, frozen=True):
    updated: float
    events: tuple[Event, ...]
    """Oldest first, with the opening and the last edit of the description, but without pushes."""
    last_edits: Mapping[str, float] = field(default_factory=dict)
    """When a comment of each author was last edited."""


class ChoresForge(Protocol):
    """What the bot's chores need, beyond what every command does."""

    def survey(
        self,
        *,
        since: float | None,
        pulls: Collection[int],
        commits: Collection[str],
        files: Sequence[str],
    ) -> Survey:
        """`pulls`, and at least every open pull request that was updated after `since`."""

    def timelines(self, numbers: Collection[int]) -> dict[int, Timeline]: ...

    def evidence(self, commits: Collection[str]) -> "dict[int, Evidence]":
        """By run id, for each failed run on these commits whose errors can all be read."""

    def remove_label(self, number: int, label: str) -> None: ...

    def rewrite_body(self, pull: PullRequest, rewrite: Callable[[str], str]) -> None:
        """Rewrite the description as it is now, and lose no edit that is made meanwhile."""

    def rerun(self, checks: Sequence[Check]) -> None:
        """Run again either one job, or all the failed jobs of one workflow run."""

    def set_status(self, sha: str, name: str, description: str) -> None:
        """Record a passing commit status."""


class ReviewForge(Protocol):
    """What authors and reviewers need. A write leaves alone what is there already."""

    def to_review(self) -> dict[int, bool]:
        """Other people's open pull requests that the viewer has reviewed, or (True) is asked to."""

    def annotations(self, commits: Collection[str]) -> dict[int, list[Annotation]]:
        """By run id, as far as the first 50 of each."""

    def log(self, check: Check) -> str | None:
        """The end of a job's log. None if the forge has none."""

    def reply(self, pull: PullRequest, thread: Thread, body: str) -> None: ...

    def can_resolve(self) -> bool:
        """Whether the server's API can resolve a thread, and not only its pages."""

    def resolve(self, pull: PullRequest, thread: Thread, resolved: bool) -> None: ...

    def submit(self, pull: PullRequest, review: NewReview) -> None:
        """All of it, or nothing."""

    def assign(self, pull: PullRequest, logins: Sequence[str]) -> list[str]:
        """Add these, and return who is assigned now. The forge may pass over some."""

    def workflow_run(self, check: Check) -> int | None:
        """The workflow run that the check is a job of, if the API can run that again."""

    def rerun(self, pull: PullRequest, checks: Sequence[Check]) -> None:
        """The failed jobs of one workflow run. This alone is not safe to repeat.

        Raises `Refused` if the server will not repeat this run, whatever it makes of others.
        """


class Environment(Value, frozen=True):
    """An environment of Actions. `secrets` and `variables` hold names, or None if hidden."""

    admits: Literal["all", "protected", "selected"]
    """Which branches can run a job in it."""
    secrets: frozenset[str] | None
    variables: frozenset[str] | None
    branches: tuple[str, ...] = ()
    """The selected ones, as patterns, like `tags`."""
    tags: tuple[str, ...] = ()
    exists: bool = True
    """A job creates the environment that it names, open to every branch."""


class Secrets(Protocol):
    """Where the secrets of Actions are kept. A method returns None if the token may not look."""

    def has_environments(self) -> bool:
        """False if the forge says that the repository's plan lacks them."""

    def of_repository(self) -> frozenset[str] | None: ...

    def of_organisation(self) -> frozenset[str] | None:
        """The names of those that this repository's workflows can read."""

    def environment(self, name: str) -> Environment | None:
        """One that does not exist yet is empty and admits all, as the first job will create it."""


class Forge(Protocol):
    @property
    def capabilities(self) -> Capabilities: ...

    @property
    def stacks(self) -> NativeStacks | None:
        """None for a kind of forge that never has native stacks."""

    @property
    def past(self) -> Past: ...

    @property
    def secrets(self) -> Secrets | None:
        """None for a kind of forge that cannot keep a secret from any branch."""

    @property
    def bot(self) -> BotForge:
        """Like `chores`, it is imported at its first use, since most commands need neither."""

    @property
    def chores(self) -> ChoresForge: ...

    @property
    def rate_limit(self) -> RateLimit | None:
        """The budget that is nearest to its end. It makes no request."""

    @property
    def review(self) -> ReviewForge: ...

    def pull_number(self, url: str, project: Project | None = None) -> int | None:
        """The number in a pull request's URL, or None if that is not one of this repository's.

        It makes no request. `project` adds the repository's present name to the remote's.
        """

    def read(self, query: Query) -> View: ...

    def branch_uses(self, names: Collection[str]) -> dict[str, BranchUse]:
        """What each of these branches is used for, and how it is protected."""

    def disabled_workflows(self) -> frozenset[str] | None:
        """The names of the files whose workflows are switched off. None if that is not known."""

    def opened_by(self, login: str) -> set[int]:
        """The open pull requests of one author."""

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

    def merge_pull(self, pull: PullRequest, *, head: str, how: DirectMerge) -> str:
        """Merge with `head` pinned, and return the commit. One that is merged yields its commit.

        Raises `HeadMoved`, `BaseMoved` or `MergeRefused`.
        """

    def enqueue_pull(self, pull: PullRequest, *, head: str) -> None:
        """Put it in trunk's merge queue, unless it is there. Raises like `merge_pull`."""

    def dequeue_pull(self, pull: PullRequest) -> bool:
        """Take it out of the merge queue, unless it has left. False if the queue has merged it."""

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
