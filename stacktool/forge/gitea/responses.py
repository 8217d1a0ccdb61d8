"""The shapes of Gitea's responses, and how each becomes one of stacktool's values.

An empty list can come as null.
"""

import re
from datetime import datetime

import msgspec

from stacktool.forge.common import Account, with_lf
from stacktool.forge.gitea.remote import GiteaRemote
from stacktool.stack.pulls import (
    Check,
    CheckState,
    MergeStyle,
    Permission,
    Project,
    PullRequest,
)

_STATUSES: dict[str, CheckState] = {"success": "passed", "skipped": "passed", "pending": "pending"}
_WORKFLOW_FOLDERS = (".forgejo/workflows", ".gitea/workflows", ".github/workflows")


class Named(msgspec.Struct):
    id: int
    name: str


class _Permissions(msgspec.Struct):
    admin: bool = False
    push: bool = False


class Repository(msgspec.Struct):
    full_name: str
    html_url: str
    default_branch: str
    permissions: _Permissions
    archived: bool = False
    open_pr_counter: int = 0
    allow_squash_merge: bool = False
    allow_merge_commits: bool = False
    allow_rebase: bool = False
    has_actions: bool = False

    @property
    def permission(self) -> Permission:
        """The viewer's access to the repository, which is only read if it is archived."""
        if self.archived or not self.permissions.push:
            return "read"
        return "admin" if self.permissions.admin else "write"

    def value(self, newest_pull: int) -> Project:
        """Convert the response to stacktool's `Project`."""
        styles: dict[MergeStyle, bool] = {
            "squash": self.allow_squash_merge,
            "merge": self.allow_merge_commits,
            "rebase": self.allow_rebase,
        }
        return Project(
            name=self.full_name,
            url=self.html_url,
            default_branch=self.default_branch,
            permission=self.permission,
            styles=frozenset(style for style, allowed in styles.items() if allowed),
            # The repository's setting only ticks a box, which a merge of ours leaves empty.
            deletes_merged_heads=False,
            newest_pull=newest_pull,
            closes_from_any_branch=True,
            notation=GiteaRemote.notation,
            workflow_folders=_WORKFLOW_FOLDERS if self.has_actions else (),
        )


class _Object(msgspec.Struct):
    sha: str


class Ref(msgspec.Struct):
    ref: str
    object: _Object


class _SideRepository(msgspec.Struct):
    full_name: str


class _Side(msgspec.Struct):
    """The head or the base of a pull request."""

    label: str
    """The branch's name, also once it is deleted."""
    ref: str
    sha: str
    repo_id: int
    repo: _SideRepository | None = None


class Pull(msgspec.Struct):
    number: int
    html_url: str
    state: str
    title: str
    body: str
    merged: bool
    base: _Side
    head: _Side
    created_at: datetime
    updated_at: datetime
    comments: int = 0
    assignees: list[Account] | None = None
    allow_maintainer_edit: bool = False
    user: Account | None = None
    draft: bool = False
    merge_commit_sha: str | None = None
    labels: list[Named] | None = None
    requested_reviewers: list[Account | None] | None = None
    requested_reviewers_teams: list[Named] | None = None

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def is_draft(self) -> bool:
        """Whether the pull request is a draft, by its flag or by a `WIP:` in its title."""
        return self.draft or bare_title(self.title) != self.title

    @property
    def fork(self) -> str | None:
        """`OWNER/NAME` of the repository that the head is in, or None for a branch of this one.

        A pull request that was pushed to `refs/for/` counts as a fork's: it has no branch, and its
        author may be only a reader.
        """
        if self.head.repo_id == self.base.repo_id and self.head.label:
            return None
        return self.head.repo.full_name if self.head.repo else "ghost/ghost"

    @property
    def source(self) -> str:
        """The head as a query names it: `BRANCH`, or `OWNER:BRANCH` in a fork."""
        return f"{self.fork.partition('/')[0]}:{self.head.label}" if self.fork else self.head.label

    @property
    def follows_branch(self) -> bool:
        """Whether `head.sha` is the branch's tip, as it is while the branch exists.

        That holds even after a merge.
        """
        return self.head.ref == self.head.label

    def value(self, head_sha: str | None = None) -> PullRequest:
        """Convert the response to a `PullRequest`, with `head_sha` as its head if given."""
        owner = self.base.repo.full_name.partition("/")[0] if self.base.repo else ""
        return PullRequest(
            number=self.number,
            id=str(self.number),
            url=self.html_url,
            state="merged" if self.merged else "open" if self.is_open else "closed",
            title=bare_title(self.title),
            body=with_lf(self.body),
            author=self.user.login if self.user else "",
            base=self.base.label,
            head=self.head.label or self.head.ref,
            head_sha=head_sha or self.head.sha,
            fork=self.fork,
            allows_edits=self.allow_maintainer_edit,
            draft=self.is_draft,
            notation=GiteaRemote.notation,
            merge_commit=self.merge_commit_sha if self.merged else None,
            labels=tuple(label.name for label in self.labels or ()),
            requested_reviewers=(
                *(one.login for one in self.requested_reviewers or () if one),
                *(f"{owner}/{team.name}" for team in self.requested_reviewers_teams or ()),
            ),
        )


class TimelineItem(msgspec.Struct):
    """An event in a pull request's timeline."""

    id: int
    type: str
    body: str
    created_at: datetime
    updated_at: datetime
    user: Account | None = None
    label: Named | None = None
    assignee: Account | None = None
    assignee_team: Named | None = None
    review_id: int = 0
    old_ref: str = ""

    @property
    def actor(self) -> str:
        """The login of whoever caused the event, or empty for a deleted account."""
        return self.user.login if self.user else ""


class Status(msgspec.Struct):
    id: int
    context: str
    status: str
    created_at: datetime
    target_url: str = ""
    description: str = ""

    def value(self, origin: str) -> Check:
        """Convert the commit status to a `Check`.

        A link that is only a path gets `origin` before it.
        """
        return Check(
            name=self.context,
            state=_STATUSES.get(self.status, "failed"),
            kind="status",
            order=(self.created_at.timestamp(), self.id),
            url=origin * self.target_url.startswith("/") + self.target_url,
            summary=self.description,
            # Older Giteas call a skipped job a success, and say so only in words.
            skipped=self.status == "skipped" or self.description == "Has been skipped",
        )


# Gitea has no draft flag: a draft is a pull request whose title starts with `WIP:`. The prefix is
# added and removed here, so that no other code ever sees it.
_PREFIX = "WIP: "
_MARK = re.compile(r"(?:(?:WIP:|\[WIP\])\s*)+(?=\S)", re.IGNORECASE)

MAX_TITLE = 255 - len(_PREFIX)
"""The longest title that leaves room for a draft's prefix. Gitea silently cuts a longer one."""


def bare_title(title: str) -> str:
    """Return the title without the `WIP:` or `[WIP]` that marks a draft on Gitea."""
    mark = _MARK.match(title)
    return title[mark.end() :] if mark else title


def marked_title(title: str, draft: bool) -> str:
    """Return the title with `WIP:` before it if it is for a draft and has no such mark yet."""
    return _PREFIX + title if draft and bare_title(title) == title else title
