"""The requests and responses that Gitea copied from GitHub, which both clients therefore share."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime

import msgspec

from stacktool.errors import UsageError
from stacktool.forge.http import segment
from stacktool.forge.protocol import (
    BaseMoved,
    BotForge,
    ChoresForge,
    Client,
    Comment,
    HeadMoved,
    MergeRefused,
    RateLimit,
    Reaction,
)
from stacktool.forge.rest import RestApi, details_of
from stacktool.stack.pulls import PullRequest


class Account(msgspec.Struct):
    """A user or bot in a REST response."""

    login: str = ""
    email: str | None = None

    def shows(self, email: str) -> bool:
        """Return whether the account's profile shows this email address, ignoring case."""
        return (self.email or "").lower() == email.lower()


class Access(msgspec.Struct):
    """The REST response that gives a user's permission on the repository."""

    permission: str


class IssueComment(msgspec.Struct):
    """A comment on a pull request or an issue, in a REST response."""

    id: int
    issue_url: str
    created_at: datetime
    updated_at: datetime
    body: str = ""
    user: Account | None = None
    pull_request_url: str = ""
    original_author: str = ""
    """Set on a comment that Gitea imported, whose `user` is then whoever imported it."""

    def value(self) -> Comment:
        """Convert the response to stacktool's `Comment`."""
        return Comment(
            id=self.id,
            number=int((self.pull_request_url or self.issue_url).rpartition("/")[2]),
            author=self.user.login if self.user and not self.original_author else "",
            body=with_lf(self.body),
            created=self.created_at.timestamp(),
            updated=self.updated_at.timestamp(),
            edited=self.updated_at != self.created_at,
        )


class BaseClient(Client):
    """The part of a `Client` that is the same on GitHub and Gitea."""

    api: RestApi
    _unfit_reviewer: Collection[int]
    """The statuses with which the server turns a reviewer down."""

    @property
    def rate_limit(self) -> RateLimit | None:
        """The hourly limit with the smallest share left, as of the last response.

        None if no response has named one.
        """
        return min(self.api.limits.values(), key=lambda x: x.remaining / x.limit, default=None)

    def request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        """Request reviews from logins and teams. Raises `UsageError` for one that cannot review."""
        if not reviewers:
            return
        api, names = self.api, [name.removeprefix("@") for name in reviewers]
        teams = [name.partition("/") for name in names if "/" in name]
        # The server takes a team's name alone, and would ask this organisation's team of that name.
        said = [
            f"{org}/{name} is not a team of {api.owner}"
            for org, _, name in teams
            if org.lower() != api.owner.lower()
        ]
        if not said:
            request = {
                "reviewers": [name for name in names if "/" not in name],
                "team_reviewers": [name for _, _, name in teams],
            }
            response = api.call("POST", f"pulls/{pull.number}/requested_reviewers", request)
            if response.status not in self._unfit_reviewer:
                api.expect(response, object, f"request reviews of #{pull.number}")
                return
            said = details_of(response)
        raise UsageError(
            f"cannot ask {', '.join(names)} to review #{pull.number}",
            details=said,
            hint="Name logins and ORG/TEAM teams that have access, and not the author.",
        )

    def close(self) -> None:
        self.api.close()


class BaseBot(BotForge):
    """The writes of a `BotForge`, which are the same on GitHub and Gitea."""

    _api: RestApi

    def edit_comment(self, comment: int, body: str) -> None:
        self._write("PATCH", f"{comment}", {"body": body}, "edit a comment")

    def delete_comment(self, comment: int) -> None:
        self._write("DELETE", f"{comment}", None, "delete a comment")

    def react(self, comment: int, reaction: Reaction) -> None:
        self._write("POST", f"{comment}/reactions", {"content": reaction}, "react to a comment")

    def _write(self, method: str, path: str, body: object, action: str) -> None:
        """Send a request about a comment. A 404 is no error, since anyone may have deleted it."""
        response = self._api.call(method, f"issues/comments/{path}", body)
        if response.status != 404:
            self._api.check(response, action)


class BaseChores(ChoresForge):
    """The part of a `ChoresForge` that is the same on GitHub and Gitea."""

    _api: RestApi

    def set_status(self, sha: str, name: str, description: str) -> None:
        """Record a passing commit status with this name and description."""
        status = {"state": "success", "context": name, "description": description}
        response = self._api.call("POST", f"statuses/{segment(sha)}", status)
        self._api.check(response, f"set a status on {sha}")


def head_moved(pull: PullRequest, tip: str) -> HeadMoved:
    """Return the error for a pull request that was pushed to after it was checked."""
    return HeadMoved(
        f"#{pull.number} has a new head, {tip[:7]}, since it was checked",
        rerun="Review what was pushed, then run the same command again.",
    )


def base_moved(pull: PullRequest, new_base: str | None = None) -> BaseMoved:
    """Return the error for a pull request whose base moved, or was changed, during its merge."""
    moved = f"{pull.base} moved while #{pull.number} was being merged"
    text = f"#{pull.number} now targets {new_base}" if new_base else moved
    return BaseMoved(text, rerun="Run the same command again.")


def merge_refused(api: RestApi, pull: PullRequest, verb: str, said: Sequence[str]) -> MergeRefused:
    """Return the error for a merge or enqueue that the server refused in the words `said`."""
    return MergeRefused(
        f"{api.product} would not {verb} #{pull.number}",
        details=[line for text in said for line in text.splitlines() if line.strip()],
        rerun=f"See {pull.url} for what it waits on, then run the same command again.",
    )


def with_lf(text: str) -> str:
    """Turn the CRLF line endings of text typed on the web into LF."""
    return text.replace("\r\n", "\n")


def iso_time(moment: float) -> str:
    """Format epoch seconds as an ISO 8601 time in UTC, for a request."""
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def digest(value: object) -> str:
    """Return twelve hex digits of a hash of the value's JSON, to tell whether it has changed."""
    # Only the bot and a landing make digests, so other commands do not import hashlib.
    import hashlib

    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]
