"""What a forge implements, `Client` and its parts, and the values that they take and return.

Abstract methods are mandatory. All others, and every part but `past`, have a default that says
"this forge lacks that". Each class is split into its reads and its writes, because commands never
hold a `Client`: they hold the `Forge` of `guarded.py`, which reaches a write only through a check.

Reading is one call with one query, so that a forge that can answer it in a single request does.
Every write is safe to repeat: an implementation that loses a response finds out whether the write
happened before it sends it again. Times are the server's own, in epoch seconds.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from stacktool.errors import Denied, Refused, StacktoolError
from stacktool.stack.branches import BranchUse
from stacktool.stack.limits import MAX_TITLE
from stacktool.stack.pulls import (
    Check,
    CheckState,
    MergeStyle,
    NativeStack,
    Permission,
    PullRequest,
    Target,
    View,
)
from stacktool.stack.threads import Annotation, NewReview, Thread
from stacktool.values import Value, field

if TYPE_CHECKING:
    from stacktool.policy.triage import Evidence


Detail = Literal["none", "who", "reviews", "whole"]
"""How much of a discussion to read.

`who` tells who has spoken, and who spoke last in each thread. `reviews` has the whole reviews, and
may lack the rest.
"""


class Query(Value, frozen=True):
    """What one call of `read` should fetch, beyond the viewer, the project and trunk's tip."""

    trunk: str | None = None
    """The branch to read as trunk. None means the default branch."""
    pulls: frozenset[int] = frozenset()
    branches: frozenset[str] = frozenset()
    """Read the tips of these branches."""
    heads: frozenset[str] = frozenset()
    """Read the newest pull request, in any state, from each of these branches.

    One in a fork is `OWNER:BRANCH`.
    """
    open_heads: frozenset[str] = frozenset()
    """Read the newest open pull request from each of these branches, named like `heads`."""
    commits: frozenset[str] = frozenset()
    """Read the open pull requests that hold any of these commits, or at least have one as head."""
    bases: frozenset[str] = frozenset()
    """Read every open pull request that targets one of these branches."""
    prefix: str | None = None
    """List every branch whose name starts with this, which ends in a slash."""
    listed_pulls: bool = False
    """Say which open pull requests come from each listed branch."""
    files: frozenset[str] = frozenset()
    """Read the files at these paths from trunk's tip."""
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
    focus: frozenset[int] | None = None
    """Read `verdicts` and `discussion` only for these of `pulls`, and only while they are open.

    The others may also lack their labels and requested reviewers, and the project's `newest_pull`
    may be that of an earlier answer. None reads all in full.
    """
    reading: object = None
    """Any object that marks the queries of one reading, between which the caller writes nothing.

    The forge may answer them with what it has read for an earlier one, except for branches' tips.
    """

    def wants_in_full(self, number: int) -> bool:
        """Return whether this pull request is named, and is not left out by `focus`."""
        return number in self.pulls and (self.focus is None or number in self.focus)


class NewPull(Value, frozen=True):
    """A pull request to open."""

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
    """A comment in the conversation of a pull request or an issue."""

    id: int
    number: int
    author: str
    """The author's login, or empty if the account is gone."""
    body: str
    created: float
    updated: float
    edited: bool


ReviewState = Literal["approved", "changes-requested", "commented", "dismissed"]


class PastReview(Value, frozen=True):
    """A review that was submitted on a pull request, whether or not it still counts."""

    author: str
    state: ReviewState
    commit: str | None
    """The revision that was reviewed, if the forge still has it."""


class Capabilities(Value, frozen=True):
    """How a forge behaves where forges differ. Commands ask these, never which forge they have."""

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
    """How to merge a pull request at once, and not through a queue: the style and the message."""

    style: MergeStyle
    title: str
    body: str
    bypass: bool = False
    """Whether an admin means to override trunk's rules, for a forge that has to be told."""


class PullPast(Value, frozen=True):
    """What has happened to a pull request that its present state does not show."""

    reopened: float | None = None
    """When the pull request was last reopened."""
    was_retargeted: bool = False
    """Whether someone has changed its base. The server's own retargeting does not count."""
    former_bases: tuple[str, ...] = ()
    """The branches that it has targeted before, whoever moved it."""


class Push(Value, frozen=True):
    """One push in the forge's record of a branch: who pushed, and the new tip."""

    who: str
    """The pusher's login, or empty if the account is gone."""
    sha: str


Reaction = Literal["+1", "confused"]


class BulkRead(Value, frozen=True):
    """The comments of several pull requests and the checks of several commits, read together."""

    conversations: Mapping[int, Sequence[Comment]]
    """A pull request that does not exist is left out."""
    checks: Mapping[str, Sequence[Check]]


class RateLimit(Value, frozen=True):
    """One of the server's hourly limits on requests, as its last response gave it."""

    limit: int
    remaining: int
    reset: float
    spent: int = 0
    """How much of the limit has been used since this client's first request."""


COVERAGE_STATUS = "stacktool/coverage"

EventKind = Literal["comment", "review", "review-request", "label", "unlabel", "other"]


class PullSummary(Value, frozen=True):
    """Just enough of a pull request to tell whether anything has happened to it."""

    is_open: bool
    updated: float
    digest: str
    """A digest that changes with the pull request, and with the checks on its head."""
    checks: CheckState | None
    """The state of its checks together: pending while any runs, and None without checks."""


class Survey(Value, frozen=True):
    """Digests of a repository's recent state, by which the chores tell what has changed."""

    files: str
    """A digest of the default branch's copy of the files that were asked about."""
    newest: float
    """The `since` for the next survey."""
    summaries: Mapping[int, PullSummary] = field(default_factory=dict)
    commits: Mapping[str, str] = field(default_factory=dict)
    """A digest of the checks on each commit."""


class Event(Value, frozen=True):
    """One thing that somebody did on a pull request."""

    kind: EventKind
    actor: str
    at: float
    subject: str = ""
    """The comment's text, the label, or the login or `ORG/TEAM` that was asked for a review."""
    comment_id: int | None = None


class Timeline(Value, frozen=True):
    """Who did what on a pull request, and when it was last updated."""

    updated: float
    events: tuple[Event, ...]
    """Oldest first, with the opening and the last edit of the description, but without pushes."""
    last_edits: Mapping[str, float] = field(default_factory=dict)
    """When a comment of each author was last edited."""

    def labellings(self, label: str) -> list[Event]:
        """Return each time that the label was put on, oldest first, or none if it is off now."""
        events = [
            event
            for event in self.events
            if event.kind in ("label", "unlabel") and event.subject.casefold() == label.casefold()
        ]
        is_on = bool(events) and events[-1].kind == "label"
        return [event for event in events if is_on and event.kind == "label"]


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


class BranchRecord(Value, frozen=True):
    """What the forge has recorded of the pushes to one branch."""

    former_tips: tuple[str, ...]
    """Commits where the branch has been, at least all that a force-push replaced."""
    is_shown: bool
    """Whether any push since the branch's creation is on record, and the viewer may see it."""


class Past(ABC):
    """What a forge remembers and its present state does not show. Each answer costs a request."""

    @abstractmethod
    def of_pull(self, number: int) -> PullPast:
        """Return when the pull request was last reopened, and which bases it has had."""

    @abstractmethod
    def pushes(self, branch: str, fork: str | None = None) -> list[Push]:
        """Return the pushes to a branch of this repository or of `fork`, oldest first.

        The list is empty if the viewer may not see the record, as for a private fork.
        """

    @abstractmethod
    def checks(self, commits: Collection[str]) -> dict[str, Sequence[Check]]:
        """Return the checks that the viewer may see on commits that were once a head."""

    @abstractmethod
    def former_tips(self, branch: str, since: float) -> list[str]:
        """Return commits where the branch has been, at least all that a force-push replaced.

        Those from before `since` may be left out.
        """

    def of_pulls(self, numbers: Collection[int]) -> dict[int, PullPast]:
        """Return the past of many pull requests. A forge may read them with fewer requests."""
        return {number: self.of_pull(number) for number in numbers}

    def of_branches(self, branches: Collection[str]) -> dict[str, BranchRecord]:
        """Return the record of many branches. A forge may read them with fewer requests."""
        return {
            name: BranchRecord(tuple(self.former_tips(name, 0)), bool(self.pushes(name)))
            for name in branches
        }

    def new_name(self, branch: str) -> str | None:
        """Return what a branch that no longer exists was renamed to, if the forge knows."""
        return None


class StackReads(ABC):
    """The reads of `NativeStacks`."""

    @abstractmethod
    def holding(self, numbers: Sequence[int]) -> list[NativeStack] | None:
        """Return the native stacks that hold any of these pull requests, open or merged.

        Returns None if the feature is off for the repository.
        """


class NativeStacks(StackReads):
    """A forge's own stacks, under which trunk's rules and workflows reach every layer."""

    @abstractmethod
    def register(self, numbers: Sequence[int]) -> None:
        """Make a native stack of these pull requests, bottom first, or extend the one they have."""

    @abstractmethod
    def dissolve(self, stack: NativeStack) -> None:
        """Take the native stack apart, and leave its pull requests as they are."""

    @abstractmethod
    def merge(self, pull: PullRequest, *, head: str, how: DirectMerge | None) -> None:
        """Merge a layer with `head` pinned, or queue it if `how` is None, and wait for the outcome.

        Raises like `Client.merge_pull`. The server then retargets and rebases what remains.
        """


class BotReads(ABC):
    """The reads of `BotForge`."""

    @abstractmethod
    def comments_since(self, moment: float) -> list[Comment]:
        """Return all of the repository's comments that were written or edited at `moment` or later.

        With few of them, this takes one request. `edited` may be a guess.
        """

    @abstractmethod
    def conversation(self, number: int) -> list[Comment] | None:
        """Return a pull request's comments, oldest first, or None if it does not exist."""

    @abstractmethod
    def bulk_read(self, numbers: Collection[int], commits: Collection[str]) -> BulkRead:
        """Read these pull requests' comments and these commits' checks, in few requests."""

    @abstractmethod
    def head_at(self, pull: PullRequest, moment: float) -> str | None:
        """Return the pull request's head at the end of that second, by the record of pushes.

        Returns an empty string if the branch came later, and None if the viewer can see no record.
        """

    @abstractmethod
    def target_at(self, pull: PullRequest, moment: float) -> Target:
        """Return the branch that the pull request targeted at the end of that second."""

    @abstractmethod
    def author_edited_since(self, pull: PullRequest, moment: float) -> bool | None:
        """Return whether the author has edited the title or description in that second or later.

        Returns None if the forge's record cannot rule that out.
        """

    @abstractmethod
    def open_issue_with(self, label: str) -> int | None:
        """Return the number of an open issue, not a pull request, that has the label, or None."""

    @abstractmethod
    def open_pulls_with(self, label: str) -> set[int]:
        """Return the numbers of the open pull requests that have the label."""

    @abstractmethod
    def has_label(self, label: str) -> bool:
        """Return whether the repository defines this label."""


class BotForge(BotReads):
    """What the merge bot needs, beyond what every command does."""

    @abstractmethod
    def edit_comment(self, comment: int, body: str) -> None:
        """Replace the text of the comment with this id. One that is gone is no error."""

    @abstractmethod
    def delete_comment(self, comment: int) -> None:
        """Delete the comment with this id. One that is gone already is no error."""

    @abstractmethod
    def react(self, comment: int, reaction: Reaction) -> None:
        """Add an emoji reaction to the comment with this id. One that is gone is no error."""


class ChoresReads(ABC):
    """The reads of `ChoresForge`."""

    @abstractmethod
    def survey(
        self,
        *,
        since: float | None,
        pulls: Collection[int],
        commits: Collection[str],
        files: Sequence[str],
    ) -> Survey:
        """Return digests by which to tell what has changed, as cheaply as the forge allows.

        They cover `pulls` and at least every open pull request that was updated after `since`, the
        checks on `commits`, and the default branch's `files`.
        """

    @abstractmethod
    def timelines(self, numbers: Collection[int]) -> dict[int, Timeline]:
        """Return who did what, and when, on each of these pull requests."""

    def evidence(self, commits: Collection[str]) -> "dict[int, Evidence]":
        """Return the errors of each failed check run on these commits, by the run's id.

        A run whose errors cannot all be read is left out.
        """
        return {}


class ChoresForge(ChoresReads):
    """What the bot's chores need, beyond what every command does."""

    @abstractmethod
    def remove_label(self, number: int, label: str) -> None:
        """Take a label off a pull request. One that is not on it is no error."""

    @abstractmethod
    def rewrite_body(self, pull: PullRequest, rewrite: Callable[[str], str]) -> None:
        """Apply `rewrite` to the description as it is now, and lose no edit made meanwhile."""

    @abstractmethod
    def set_status(self, sha: str, name: str, description: str) -> None:
        """Record a passing commit status."""

    def rerun(self, checks: Sequence[Check]) -> None:
        """Run again either one job, or all the failed jobs of one workflow run."""
        raise StacktoolError(f"the bot cannot run {checks[0].name} again on this server")


class ReviewReads(ABC):
    """The reads of `ReviewForge`."""

    @abstractmethod
    def to_review(self) -> dict[int, bool]:
        """Return other people's open pull requests that the viewer has reviewed or is asked to.

        Each number maps to whether a review is requested now.
        """

    def annotations(self, commits: Collection[str]) -> dict[int, list[Annotation]]:
        """Return the first 50 annotations of each check run on these commits, by the run's id."""
        return {}

    def log(self, check: Check) -> str | None:
        """Return the end of the log of a check's job, or None if the forge has none."""
        return None

    @abstractmethod
    def can_resolve(self) -> bool:
        """Return whether the server's API can resolve a thread, and not only its web pages."""

    @abstractmethod
    def workflow_run(self, check: Check) -> int | None:
        """Return the id of the check's workflow run, if the API can run that again."""


class ReviewForge(ReviewReads):
    """What authors and reviewers need. A write leaves alone what is there already."""

    @abstractmethod
    def reply(self, pull: PullRequest, thread: Thread, body: str) -> None:
        """Add a comment to a review thread."""

    @abstractmethod
    def resolve(self, pull: PullRequest, thread: Thread, resolved: bool) -> None:
        """Mark a review thread as resolved, or as unresolved."""

    @abstractmethod
    def submit(self, pull: PullRequest, review: NewReview) -> None:
        """Submit a review with its comments: all of it, or nothing."""

    @abstractmethod
    def assign(self, pull: PullRequest, logins: Sequence[str]) -> list[str]:
        """Add these assignees, and return who is assigned now. The forge may pass over some."""

    @abstractmethod
    def rerun(self, pull: PullRequest, checks: Sequence[Check]) -> None:
        """Run the failed jobs of one workflow run again. This write alone is not safe to repeat.

        Raises `Refused` if the server will not repeat this run, whatever it makes of others.
        """


class Secrets(ABC):
    """Where the secrets of Actions are kept. A method returns None if the token may not look."""

    @abstractmethod
    def has_environments(self) -> bool:
        """Return False if the forge says that the repository's plan has no environments."""

    @abstractmethod
    def of_repository(self) -> frozenset[str] | None:
        """Return the names of the repository's own secrets.

        None if they are hidden.
        """

    @abstractmethod
    def of_organisation(self) -> frozenset[str] | None:
        """Return the names of the organisation's secrets that workflows here can read.

        None if they are hidden.
        """

    @abstractmethod
    def environment(self, name: str) -> Environment | None:
        """Return an environment's secrets and variables, and which branches may use it.

        One that does not exist yet is empty and admits all, since the first job will create it so.
        None if it is hidden.
        """


class Reads(ABC):
    """The reads of `Client`, which any command may make."""

    @property
    @abstractmethod
    def past(self) -> Past:
        """The forge's record of pushes and retargets."""

    @abstractmethod
    def read(self, query: Query) -> View:
        """Read the repository, and whatever else the query asks for, in few requests."""

    @abstractmethod
    def branch_uses(self, names: Collection[str]) -> dict[str, BranchUse]:
        """Return for each branch how it is protected, and the pull requests from and into it."""

    @abstractmethod
    def opened_by(self, login: str) -> set[int]:
        """Return the numbers of one author's open pull requests."""

    @abstractmethod
    def labels(self) -> list[str]:
        """Return the names of the labels that the repository's pull requests can be given."""

    @abstractmethod
    def comments(self, number: int) -> list[Comment]:
        """Return the comments in a pull request's conversation, oldest first."""

    @abstractmethod
    def reviews(self, number: int) -> list[PastReview]:
        """Return every review that was submitted on a pull request, oldest first."""

    @abstractmethod
    def commit_checks(self, sha: str) -> list[Check]:
        """Return the check runs and statuses on a commit, with earlier attempts."""

    @abstractmethod
    def permission(self, login: str) -> Permission:
        """Return the access that a login has to the repository."""

    @abstractmethod
    def close(self) -> None:
        """Close the connection to the server."""

    @property
    def capabilities(self) -> Capabilities:
        """How this forge behaves where forges differ."""
        return Capabilities()

    @property
    def rate_limit(self) -> RateLimit | None:
        """The hourly limit that is nearest to its end, as of the last response.

        None if the forge has named none.
        """
        return None

    @property
    def points(self) -> int:
        """What this client's reads have cost so far, on a forge that limits them by their size."""
        return 0

    def glance(self, pulls: Collection[int], branches: Collection[str]) -> str:
        """Return a digest that changes with these pull requests, their checks, and these branches.

        It costs a point or two, and may miss a change. A forge without `points` needs none.
        """
        return ""

    @property
    def secrets(self) -> Secrets | None:
        """The forge's store of secrets, or None if it cannot keep a secret from any branch."""
        return None

    def team_members(self, team: str) -> frozenset[str] | None:
        """Return the logins in `ORG/TEAM`, or None if the viewer can see no such team.

        Raises `Denied` if the token may not look.
        """
        return None

    def login_for_email(self, email: str) -> str | None:
        """Return the account whose profile shows this address, or None."""
        return None

    def void_owners(self, commit: str, names: Collection[str]) -> set[str]:
        """Return those of these names in a commit's CODEOWNERS that surely cannot write."""
        return set()

    def disabled_workflows(self) -> frozenset[str] | None:
        """Return the file names of the workflows that are switched off, or None if unknown."""
        return None

    def probe(self, sha: str) -> list[Denied]:
        """Return what the token would be denied although no read fails yet. `sha` is any commit."""
        return []


class Client(Reads):
    """One repository on one kind of forge. Its abstract methods are enough to submit and land."""

    @abstractmethod
    def create_pulls(self, pulls: Sequence[NewPull]) -> list[PullRequest]:
        """Open these pull requests in order. A head that has an open one already yields that."""

    @abstractmethod
    def edit_pulls(self, edits: Sequence[PullEdit]) -> None:
        """Change the title, description, base or draft state of pull requests, in any order."""

    @abstractmethod
    def merge_pull(self, pull: PullRequest, *, head: str, how: DirectMerge) -> str:
        """Merge a pull request with `head` pinned, and return the commit that it landed as.

        One that is merged already yields its commit. Raises `HeadMoved`, `BaseMoved` or
        `MergeRefused`.
        """

    @abstractmethod
    def close_pull(self, pull: PullRequest) -> None:
        """Close a pull request. One that is closed or merged already is no error."""

    @abstractmethod
    def add_comment(self, number: int, body: str) -> Comment:
        """Post a comment on a pull request, and return it."""

    @abstractmethod
    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        """Add labels to a pull request, and create any that the repository lacks."""

    @abstractmethod
    def request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        """Request reviews from logins and `ORG/TEAM` names.

        Raises `UsageError` for one that cannot review.
        """

    def enqueue_pull(self, pull: PullRequest, *, head: str) -> None:
        """Put a pull request in trunk's merge queue, unless it is there.

        Raises like `merge_pull`.
        """
        raise MergeRefused("this server has no merge queue", rerun="Land with `--method auto`.")

    def dequeue_pull(self, pull: PullRequest) -> bool:
        """Take a pull request out of the merge queue, unless it has left.

        Returns False if the queue has merged it.
        """
        return True

    @property
    def stacks(self) -> NativeStacks | None:
        """The part for native stacks, or None if this kind of forge never has any."""
        return None

    @property
    def review(self) -> ReviewForge | None:
        """The part for reviewing, or None. It is best imported at its first use."""
        return None

    @property
    def bot(self) -> BotForge | None:
        """The part for the merge bot, or None. It is best imported at its first use."""
        return None

    @property
    def chores(self) -> ChoresForge | None:
        """The part for the bot's chores, or None. It is best imported at its first use."""
        return None
