"""The shapes of GitHub's responses, and how each becomes one of stacktool's values.

Enumerations are read as plain strings, because GitHub adds members. A member that is unknown here
never counts as approval or as permission.
"""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from stacktool.forge.common import with_lf
from stacktool.forge.github.checks import CheckedCommit, Rollup
from stacktool.forge.github.nodes import Commit, Named, Node, Page, Partial, items
from stacktool.forge.github.remote import GitHubRemote
from stacktool.policy.workflow_triggers import WORKFLOWS_PATH
from stacktool.stack.pulls import (
    LandedChecks,
    MergeStyle,
    Permission,
    Project,
    PullRequest,
    PullState,
    Review,
    Target,
)


class TimelineItem(Node):
    """A review, which has an `id`, or something that happened to the base.

    GitHub stores a review's head and not its base. The timeline names the branch that the pull
    request targeted at the time, and the repository's activity says where that branch was.
    """

    id: str | None = None
    previous_ref_name: str | None = None
    old_base: str | None = None


def target_of(review: str, moment: float, base: str, timeline: Sequence[TimelineItem]) -> Target:
    """Return the branch that a pull request targeted when the review with this id was given.

    `base` is its present one. Times are whole seconds, so the order of the timeline decides.
    """
    start = next((at for at, item in enumerate(timeline) if item.id == review), 0)
    since = [item for item in timeline[start:] if not item.id]
    left = filter(None, (item.previous_ref_name or item.old_base for item in since))
    return Target(next(left, base), moment, is_past=bool(since))


PERMISSIONS: dict[str, Permission] = {
    "admin": "admin",
    "maintain": "write",
    "write": "write",
    "triage": "read",
    "read": "read",
}
_PULL_STATES: dict[str, PullState] = {"OPEN": "open", "MERGED": "merged"}
_GHOST = "ghost"
"""GitHub's own name for a deleted account."""


class Addressed(Node):
    url: str


class Ref(Node):
    target: Commit | None = None
    prefix: str = ""
    name: str = ""
    associated_pull_requests: Page[Addressed] | None = None


class Blob(Node):
    oid: str | None = None
    """The blob's id, or None if the path is a folder."""
    text: str | None = None
    is_truncated: bool = False


class File(Node):
    object: Blob | None = None


class Template(Node):
    filename: str | None = None
    body: str | None = None


class Actor(Node):
    kind: str = msgspec.field(name="__typename", default="User")
    login: str = ""
    combined_slug: str = ""
    database_id: int | None = None

    @property
    def name(self) -> str:
        """The login, with `[bot]` for an App, or `ORG/TEAM` for a team.

        GraphQL drops a bot's suffix, which would let a person's login pass for the bot's.
        """
        if self.kind == "Bot":
            return self.login.removesuffix("[bot]") + "[bot]"
        return self.login or self.combined_slug


class ReviewRequest(Node):
    requested_reviewer: Actor | None = None


class Opinion(Node):
    """A review, as GraphQL gives it."""

    state: str
    author_can_push_to_repository: bool
    author: Actor | None = None
    commit: Commit | None = None
    id: str = ""
    submitted_at: datetime | None = None

    def value(self, base: str, timeline: Sequence[TimelineItem]) -> Review | None:
        """Convert an approval or a request for changes to a `Review`. Return None for any other."""
        if self.author is None or self.state not in ("APPROVED", "CHANGES_REQUESTED"):
            return None
        moment = self.submitted_at.timestamp() if self.submitted_at else 0
        return Review(
            author=self.author.name,
            state="approved" if self.state == "APPROVED" else "changes-requested",
            commit=self.commit.oid if self.commit else None,
            by_writer=self.author_can_push_to_repository,
            target=target_of(self.id, moment, base, timeline),
        )


class Thread(Node):
    is_resolved: bool


class HeadRepository(Node):
    name_with_owner: str


class PullCommit(Node):
    commit: CheckedCommit


class Dated(Node):
    created_at: datetime


class LandedPull(Partial):
    base_ref_name: str
    commits: Page[PullCommit] | None = None

    def value(self) -> LandedChecks:
        """Return the checks of a merged pull request's last commit, or else of the one before.

        The last has none if a landing spared it the run.
        """
        found = (one.commit.checks() for one in reversed(items(self.commits)))
        return LandedChecks(self.base_ref_name, tuple(next(filter(None, found), ())))


def _seconds(moment: datetime | None) -> float:
    """Convert a time to epoch seconds, and None to 0."""
    return moment.timestamp() if moment else 0


class Pull(Partial):
    """A pull request, as GraphQL gives it."""

    id: str
    number: int
    url: str
    state: str
    title: str
    body: str
    is_draft: bool
    is_in_merge_queue: bool
    base_ref_name: str
    head_ref_name: str
    head_ref_oid: str
    is_cross_repository: bool
    maintainer_can_modify: bool = False
    author: Actor | None = None
    head_repository: HeadRepository | None = None
    base_ref: Ref | None = None
    head_ref: Ref | None = None
    merge_commit: Commit | None = None
    labels: Page[Named] | None = None
    review_requests: Page[ReviewRequest] | None = None
    latest_opinionated_reviews: Page[Opinion] | None = None
    review_threads: Page[Thread] | None = None
    status_check_rollup: Rollup | None = None
    timeline_items: Page[TimelineItem] | None = None
    created_at: datetime | None = None
    updated_at: datetime | None = None
    commits: Page[PullCommit] | None = None
    readied: Page[Dated] | None = None
    checked: CheckedCommit = msgspec.field(default_factory=CheckedCommit)
    """The pull request's head with all its checks, which `rest_of_pull` puts together."""
    review_decision: str | None = None
    viewer_can_merge_as_admin: bool = False
    is_merge_queue_enabled: bool | None = None

    def value(self) -> PullRequest:
        """Convert the response to stacktool's `PullRequest`."""
        fork = self.head_repository.name_with_owner if self.head_repository else f"{_GHOST}/deleted"
        asked = [request.requested_reviewer for request in items(self.review_requests)]
        opinions, timeline = items(self.latest_opinionated_reviews), items(self.timeline_items)
        reviews = [opinion.value(self.base_ref_name, timeline) for opinion in opinions]
        updated = _seconds(self.updated_at)
        # Whoever makes a commit chooses its date, which may lie in the future.
        committed = min(_seconds(self.checked.committed_date), updated)
        readied = (_seconds(event.created_at) for event in items(self.readied))
        return PullRequest(
            number=self.number,
            id=self.id,
            url=self.url,
            state=_PULL_STATES.get(self.state, "closed"),
            title=self.title,
            body=with_lf(self.body),
            author=self.author.name if self.author else _GHOST,
            base=self.base_ref_name,
            head=self.head_ref_name,
            head_sha=self.head_ref_oid,
            fork=fork if self.is_cross_repository else None,
            allows_edits=self.maintainer_can_modify,
            draft=self.is_draft,
            merge_commit=self.merge_commit.oid if self.merge_commit else None,
            labels=tuple(label.name for label in items(self.labels)),
            requested_reviewers=tuple(actor.name for actor in asked if actor and actor.name),
            queued=self.is_in_merge_queue,
            notation=GitHubRemote.notation,
            reviews=tuple(review for review in reviews if review),
            checks=tuple(self.checked.checks()),
            revised=max(_seconds(self.created_at), committed, *readied),
            updated=updated,
            unresolved_threads=sum(not thread.is_resolved for thread in items(self.review_threads)),
            review_decision=self.review_decision == "APPROVED" if self.review_decision else None,
            viewer_may_bypass=self.viewer_can_merge_as_admin,
        )


class Created(Node):
    pull_request: Pull | None = None


class Repository(Node):
    id: str
    name_with_owner: str
    url: str
    is_archived: bool
    delete_branch_on_merge: bool
    squash_merge_allowed: bool
    merge_commit_allowed: bool
    rebase_merge_allowed: bool
    viewer_permission: str | None = None
    default_branch_ref: Named | None = None

    def value(self, newest_pull: int) -> Project:
        """Convert the response to stacktool's `Project`."""
        allowed: dict[MergeStyle, bool] = {
            "squash": self.squash_merge_allowed,
            "merge": self.merge_commit_allowed,
            "rebase": self.rebase_merge_allowed,
        }
        # GitHub does not tell an App its permission. Its first write finds out.
        permission = PERMISSIONS.get((self.viewer_permission or "write").lower(), "none")
        return Project(
            name=self.name_with_owner,
            url=self.url,
            default_branch=self.default_branch_ref.name if self.default_branch_ref else "",
            permission="read" if self.is_archived else permission,
            styles=frozenset(style for style, is_allowed in allowed.items() if is_allowed),
            deletes_merged_heads=self.delete_branch_on_merge,
            newest_pull=newest_pull,
            workflow_folders=(WORKFLOWS_PATH,),
            notation=GitHubRemote.notation,
        )


class _Charge(Node):
    cost: int


class Identity(Node):
    """The viewer, the repository and the query's own cost, which every query reads."""

    viewer: Actor
    repository: Repository
    rate_limit: _Charge | None = None
    """None on an Enterprise server that has no rate limit."""


class Issue(Node, rename=None):
    """An entry in REST's list of issues, which also holds the pull requests."""

    number: int
    pull_request: object = None
