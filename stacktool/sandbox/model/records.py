"""The things that GitHub keeps. People are named by login, teams as `org/slug`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from stacktool.sandbox.git.objects import Commit
    from stacktool.sandbox.git.trees import ChangedFile
    from stacktool.sandbox.model.state import RepositoryState


@dataclass(kw_only=True, eq=False)
class Record:
    prefix: ClassVar[str]
    id: int = field(default=0, repr=False)
    created_at: float = field(default=0, repr=False)
    updated_at: float = field(default=0, repr=False)

    @property
    def node_id(self) -> str:
        return f"{self.prefix}_{self.id}"


@dataclass(kw_only=True, eq=False)
class User(Record):
    prefix = "U"
    login: str
    email: str
    token: str = field(default="", repr=False)

    @property
    def is_bot(self) -> bool:
        return self.login.endswith("[bot]")


@dataclass(kw_only=True, eq=False)
class Team(Record):
    prefix = "T"
    organization: str
    slug: str
    members: list[str]

    @property
    def full_name(self) -> str:
        return f"{self.organization}/{self.slug}"


@dataclass(kw_only=True, eq=False)
class Label(Record):
    prefix = "LA"
    name: str
    color: str = "ededed"
    description: str | None = None


@dataclass(kw_only=True, eq=False)
class Reaction(Record):
    prefix = "REA"
    author: str
    content: str


@dataclass(kw_only=True, eq=False)
class Comment(Record):
    prefix = "IC"
    issue: Issue = field(repr=False)
    author: str
    body: str
    editor: str | None = None
    last_edited_at: float | None = field(default=None, repr=False)
    reactions: list[Reaction] = field(default_factory=list)

    @property
    def url(self) -> str:
        return f"{self.issue.url}#issuecomment-{self.id}"


@dataclass(kw_only=True, eq=False)
class Review(Record):
    prefix = "PRR"
    pull: Pull = field(repr=False)
    author: str
    state: str
    sha: str
    body: str = ""

    @property
    def url(self) -> str:
        return f"{self.pull.url}#pullrequestreview-{self.id}"


@dataclass(kw_only=True, eq=False)
class Thread(Record):
    """A review thread.

    Its lines count in `sha`, or for the side `LEFT` in `base`. A thread without lines is on the
    whole file.
    """

    prefix = "PRRT"
    pull: Pull = field(repr=False)
    path: str
    base: str
    sha: str
    line: int | None = None
    side: str = "RIGHT"
    start_line: int | None = None
    start_side: str | None = None
    hunk: str = field(default="", repr=False)
    resolved: bool = False
    resolved_by: str | None = None
    comments: list[ReviewComment] = field(default_factory=list)

    def seen_by(self, login: str | None) -> list[ReviewComment]:
        """Return the comments that a user can see: pending ones show only to their author."""
        return [c for c in self.comments if c.review.state != "PENDING" or c.author == login]


@dataclass(kw_only=True, eq=False)
class ReviewComment(Record):
    prefix = "PRRC"
    thread: Thread = field(repr=False)
    review: Review = field(repr=False)
    author: str
    body: str

    @property
    def pull(self) -> Pull:
        return self.thread.pull

    @property
    def url(self) -> str:
        return f"{self.pull.url}#discussion_r{self.id}"


@dataclass(kw_only=True, eq=False)
class Event(Record):
    """A line of a timeline, under the name that the REST API gives it."""

    prefix = "E"
    issue: Issue = field(repr=False)
    kind: str
    actor: str
    details: dict[str, Any]


@dataclass(kw_only=True, eq=False)
class Issue(Record):
    prefix = "I"
    repo: RepositoryState = field(repr=False)
    number: int
    title: str
    body: str
    author: str
    state: str = "open"
    closed_at: float | None = field(default=None, repr=False)
    editor: str | None = field(default=None, repr=False)
    last_edited_at: float | None = field(default=None, repr=False)
    versions: list[tuple[str, float, str]] = field(default_factory=list, repr=False)
    """The author, time and text of each version of a body that has been edited."""
    labels: list[str] = field(default_factory=list)
    assignees: list[str] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list, repr=False)
    events: list[Event] = field(default_factory=list, repr=False)

    @property
    def url(self) -> str:
        return f"{self.repo.url}/issues/{self.number}"

    def touch(self) -> None:
        self.updated_at = self.repo.site.clock.now()

    def record(self, kind: str, actor: str, **details: Any) -> None:
        """Add an event to the timeline."""
        event = Event(issue=self, kind=kind, actor=actor, details=details)
        self.events.append(self.repo.site.register(event))
        self.touch()

    def announce(self, action: str, actor: str, **extra: Any) -> None:
        """Send the webhook for an action on this issue or pull request."""
        event = "pull_request" if isinstance(self, Pull) else "issues"
        self.repo.announce(event, action, actor, self, **extra)


@dataclass
class Lag:
    """A push that a pull request does not show yet."""

    reads: int
    pusher: str
    base_moved: bool = False


@dataclass(kw_only=True, eq=False)
class Pull(Issue):
    prefix = "PR"
    base: str
    head: str
    head_sha: str
    """The head that the pull request shows, which may trail its branch."""
    base_sha: str
    """The base's tip when the head or the base's name last changed."""
    head_repo: RepositoryState = field(repr=False)
    draft: bool = False
    maintainer_can_modify: bool = field(default=False, repr=False)
    last_pusher: str = field(repr=False)
    merge_sha: str | None = None
    merged_by: str | None = None
    requested_reviewers: list[str] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list, repr=False)
    pending_reviews: dict[str, Review] = field(default_factory=dict, repr=False)
    threads: list[Thread] = field(default_factory=list, repr=False)
    lag: Lag | None = field(default=None, repr=False)
    unknown_for_reads: int = field(default=0, repr=False)
    stack: Stack | None = field(default=None, repr=False)

    @property
    def url(self) -> str:
        return f"{self.repo.url}/pull/{self.number}"

    @property
    def merged_at(self) -> float | None:
        return self.closed_at if self.state == "merged" else None

    @property
    def base_changes(self) -> list[tuple[str, str]]:
        """Each retarget, as the old base and the new one."""
        return [(e.details["old"], e.details["new"]) for e in self.events if "old" in e.details]

    @property
    def governing_branch(self) -> str:
        """The branch whose rules, code owners and workflows apply."""
        return self.stack.base if self.stack else self.base

    @property
    def base_tip(self) -> str:
        return self.repo.tip(self.base) or self.base_sha

    @property
    def merge_base(self) -> str:
        base = self.base_tip if self.state == "open" else self.base_sha
        return self.repo.history.merge_base(base, self.head_sha) or base

    @property
    def changed_paths(self) -> list[str]:
        return self.repo.history.changed_paths(self.merge_base, self.head_sha)

    @property
    def changed_files(self) -> list[ChangedFile]:
        return self.repo.history.changed_files(self.merge_base, self.head_sha)

    @property
    def commits(self) -> list[Commit]:
        return self.repo.history.between([self.merge_base], self.head_sha)

    def diff(self) -> str:
        result = self.repo.objects.run("diff-tree", "-p", "-M", self.merge_base, self.head_sha)
        return result.stdout.decode(errors="replace")

    @property
    def queue_entry(self) -> QueueEntry | None:
        return next((entry for entry in self.repo.queue if entry.pull is self), None)


@dataclass(kw_only=True, eq=False)
class Stack(Record):
    prefix = "PRS"
    number: int
    base: str
    pulls: list[Pull]


@dataclass(kw_only=True, eq=False)
class QueueEntry(Record):
    prefix = "MQE"
    pull: Pull
    enqueuer: str
    jump: bool = False
    parent: str | None = None
    sha: str | None = None
    """The commit under test, built on `parent`."""
    branch: str | None = None


@dataclass(frozen=True)
class RefUpdate:
    ref: str
    who: str
    old: str | None
    new: str | None
    forced: bool
    time: float

    @property
    def branch(self) -> str | None:
        return self.ref.removeprefix("refs/heads/") if self.ref.startswith("refs/heads/") else None


@dataclass(frozen=True)
class Accident:
    """A pull request that ended although nobody merged or closed it."""

    number: int
    state: str
    cause: str
    """`reachable`, `base deleted`, `head deleted` or `head emptied`."""
    who: str
    base: str
    head_sha: str
    trunk_sha: str | None


@dataclass(kw_only=True, eq=False)
class Environment(Record):
    prefix = "EN"
    name: str
    protected_only: bool = False
    branches: list[str] | None = None
    """The patterns under "Selected branches and tags". None if that is not chosen."""
    tags: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
