"""Gitea as a `ReviewForge`. Its API cannot resolve a thread, or run a job again."""

from collections.abc import Callable, Collection, Sequence
from urllib.parse import urlsplit

import msgspec

from stacktool.errors import Refused
from stacktool.forge.common import Account
from stacktool.forge.gitea import pulls
from stacktool.forge.gitea.api import PAGE, Api
from stacktool.forge.gitea.people import People
from stacktool.forge.gitea.threads import discussion, with_range
from stacktool.forge.gitea.verdicts import STATES, all_reviews
from stacktool.stack.pulls import Check, PullRequest
from stacktool.stack.threads import Annotation, Discussion, NewComment, NewReview, Thread
from stacktool.values import replace

_JOB_PAGES = 20
_EVENTS = {state: event for event, state in STATES.items()}


class _Home(msgspec.Struct):
    full_name: str


class _Issue(msgspec.Struct):
    number: int
    repository: _Home
    user: Account | None = None
    assignees: list[Account] | None = None


class _Job(msgspec.Struct):
    id: int
    html_url: str


class _Jobs(msgspec.Struct):
    jobs: list[_Job] | None = None


class GiteaReview:
    def __init__(self, api: Api, people: People) -> None:
        self._api, self._people, self._retry = api, people, api.pacer.retry

    def to_review(self) -> dict[int, bool]:
        viewer, api = self._retry(self._people.identify), self._api

        def search(kind: str) -> list[int]:
            filters = {"type": "pulls", "state": "open", "owner": api.owner, kind: "true"}
            found = api.items("/repos/issues/search", _Issue, "search pull requests", **filters)
            here = (one for one in found if one.repository.full_name.lower() == api.name.lower())
            return [one.number for one in here if not one.user or one.user.login != viewer]

        reviewed = dict.fromkeys(self._retry(lambda: search("reviewed")), False)
        return reviewed | dict.fromkeys(self._retry(lambda: search("review_requested")), True)

    def annotations(self, commits: Collection[str]) -> dict[int, list[Annotation]]:
        return {}

    def log(self, check: Check) -> str | None:
        """A status of Gitea's own Actions links to its job by numbers that are no ids."""
        path = urlsplit(check.url).path
        if f"/{self._api.name}/actions/runs/" not in path:
            return None
        for page in range(1, _JOB_PAGES + 1):
            listing = f"actions/jobs?status=failure&limit={PAGE}&page={page}"
            response = self._api.call("GET", listing)
            # Only an owner of the repository may list its jobs.
            if response.status in (403, 404):
                break
            found = self._api.expect(response, _Jobs, "read the jobs")
            if not found.jobs:
                break
            if job := next((j for j in found.jobs if urlsplit(j.html_url).path == path), None):
                return self._api.log(job.id)
        return None

    def reply(self, pull: PullRequest, thread: Thread, body: str) -> None:
        """A reply is one more comment on that line of that revision."""
        comment = NewComment(replace(thread.anchor, first=None), body)
        review = NewReview(thread.anchor.commit or pull.head_sha, "commented", "", (comment,))
        self._send(
            pull, review, lambda now, me: now.has_gained(pull.discussion, me, body, thread.key)
        )

    def resolve(self, pull: PullRequest, thread: Thread, resolved: bool) -> None:
        verb = "resolve" if resolved else "unresolve"
        raise Refused(
            f"Gitea's API cannot {verb} a thread", hint=f"Do that at {thread.remarks[0].url}."
        )

    def submit(self, pull: PullRequest, review: NewReview) -> None:
        self._send(pull, review, lambda now, me: now.has_review(me, review))

    def assign(self, pull: PullRequest, logins: Sequence[str]) -> list[str]:
        """Gitea replaces the list."""
        now = self._retry(lambda: pulls.numbered(self._api, pull.number))
        names = [*(one.login for one in (now and now.assignees) or ()), *logins]
        response = self._api.call("PATCH", f"issues/{pull.number}", {"assignees": names})
        issue = self._api.expect(response, _Issue, f"assign #{pull.number}")
        return [one.login for one in issue.assignees or ()]

    def rerun(self, pull: PullRequest, checks: Sequence[Check]) -> None:
        raise Refused(
            f"Gitea's API cannot run {checks[0].name} again", hint=f"Do that at {checks[0].url}."
        )

    def _send(
        self, pull: PullRequest, review: NewReview, is_in: Callable[[Discussion, str], bool]
    ) -> None:
        api, number = self._api, pull.number
        comments = [
            {
                "path": c.anchor.path,
                "body": with_range(c.anchor, c.body),
                f"{c.anchor.side}_position": c.anchor.last or 0,
            }
            for c in review.comments
        ]
        request = {
            "event": _EVENTS[review.verdict],
            "commit_id": review.commit,
            "body": review.body,
        }

        def attempt() -> None:
            response = api.send(
                "POST", f"pulls/{number}/reviews", {**request, "comments": comments}
            )
            api.check(response, f"take the review of #{number}")

        def has_arrived() -> bool:
            """Gitea adds the comments one by one to a pending review, and submits that last."""
            found, viewer = pulls.numbered(api, number), self._people.identify()
            now = (
                discussion(api, found, all_reviews(api, number), viewer) if found else Discussion()
            )
            if now.has_pending_review:
                raise Refused(
                    f"Gitea has kept part of the review of #{number} as pending",
                    hint=f"Finish or delete it at {pull.url}/files.",
                )
            return is_in(now, viewer)

        api.pacer.once(attempt, has_arrived)
