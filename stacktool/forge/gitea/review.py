"""Gitea as a `ReviewForge`. Up to 1.25 its API cannot resolve a thread, or run a job again."""

import re
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import msgspec

from stacktool.errors import Denied, Refused
from stacktool.forge.common import Account
from stacktool.forge.gitea import pulls
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.people import People
from stacktool.forge.gitea.threads import discussion, with_range
from stacktool.forge.gitea.verdicts import STATES, all_reviews
from stacktool.forge.protocol import ReviewForge
from stacktool.stack.pulls import Check, PullRequest
from stacktool.stack.threads import Discussion, NewComment, NewReview, Thread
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


class GiteaReview(ReviewForge):
    def __init__(self, api: Api, people: People) -> None:
        self._api, self._people, self._retry = api, people, api.pacer.retry

    def to_review(self) -> dict[int, bool]:
        """Find others' open pull requests that the viewer reviewed (False) or is asked to."""
        viewer, api = self._retry(self._people.identify), self._api

        def search(kind: str) -> list[int]:
            """Return others' open pull requests here that match one of Gitea's filters."""
            filters = {"type": "pulls", "state": "open", "owner": api.owner, kind: "true"}
            found = api.items("/repos/issues/search", _Issue, "search pull requests", **filters)
            here = (one for one in found if one.repository.full_name.lower() == api.name.lower())
            return [one.number for one in here if not one.user or one.user.login != viewer]

        reviewed = dict.fromkeys(self._retry(lambda: search("reviewed")), False)
        return reviewed | dict.fromkeys(self._retry(lambda: search("review_requested")), True)

    def log(self, check: Check) -> str | None:
        """Download the end of the log of the Actions job that a check links to, or return None.

        Only an owner of the repository may list all its jobs, but a reader may list a run's.
        """
        if not (run := self._linked_run(check)):
            return None
        job = self._job(check, f"actions/runs/{run}/jobs")
        job = job or self._job(check, "actions/jobs", status="failure")
        try:
            return self._api.log(job.id) if job else None
        except Denied:
            return None

    def reply(self, pull: PullRequest, thread: Thread, body: str) -> None:
        """Reply to a thread, which on Gitea is one more review comment on its line and revision."""
        comment = NewComment(replace(thread.anchor, first=None), body)
        review = NewReview(thread.anchor.commit or pull.head_sha, "commented", "", (comment,))
        self._send(
            pull, review, lambda now, me: now.has_gained(pull.discussion, me, body, thread.key)
        )

    def can_resolve(self) -> bool:
        """Return whether this server's API has the route that resolves a thread."""
        return self._api.offers("pulls/comments/{}/resolve")

    def resolve(self, pull: PullRequest, thread: Thread, resolved: bool) -> None:
        """Resolve or unresolve a thread, through its first comment, whose id is its key.

        Refuses if the server's API cannot.
        """
        verb = "resolve" if resolved else "unresolve"
        response = self._api.call("POST", f"pulls/comments/{thread.key}/{verb}")
        if response.status in (404, 405):
            raise Refused(
                f"this server's API cannot {verb} the thread",
                hint=f"Do that at {thread.remarks[0].url}.",
            )
        self._api.check(response, f"{verb} a thread of #{pull.number}")

    def submit(self, pull: PullRequest, review: NewReview) -> None:
        """Submit a review with its comments, exactly once."""
        self._send(pull, review, lambda now, me: now.has_review(me, review))

    def assign(self, pull: PullRequest, logins: Sequence[str]) -> list[str]:
        """Add these assignees to the pull request's own, and return who is assigned now."""
        now = self._retry(lambda: pulls.numbered(self._api, pull.number))
        names = [*(one.login for one in (now and now.assignees) or ()), *logins]
        response = self._api.call("PATCH", f"issues/{pull.number}", {"assignees": names})
        issue = self._api.expect(response, _Issue, f"assign #{pull.number}")
        return [one.login for one in issue.assignees or ()]

    def workflow_run(self, check: Check) -> int | None:
        """Return the id of the check's workflow run, if this server's API can run that again."""
        run = self._linked_run(check)
        if not (run and self._api.offers("actions/runs/{}/rerun-failed-jobs")):
            return None
        return run if self._job(check, f"actions/runs/{run}/jobs") else None

    def rerun(self, pull: PullRequest, checks: Sequence[Check]) -> None:
        """Run again all the failed jobs of the workflow run that the first check links to."""
        name, run = checks[0].name, self._linked_run(checks[0])
        response = self._api.start_job(f"actions/runs/{run}/rerun-failed-jobs", name)
        self._api.check(response, f"run {name} again")

    def _linked_run(self, check: Check) -> int | None:
        """Return the run's number in a check's URL, or None if it links to no Actions run.

        Up to Gitea 1.25 that number is not the run's id. This does not check it.
        """
        pattern = rf"/{re.escape(self._api.name)}/actions/runs/([0-9]{{1,18}})/"
        link = re.search(pattern, urlsplit(check.url).path)
        return int(link[1]) if link else None

    def _job(self, check: Check, listing: str, **filters: str) -> _Job | None:
        """Find the job that the check links to in the list at `listing`.

        None if absent or hidden.
        """
        path = urlsplit(check.url).path

        def attempt() -> _Job | None:
            """Page through the list once, and return the job with the check's URL."""
            for response in islice(self._api.pages(listing, **filters), _JOB_PAGES):
                if response.status == 403:
                    break
                # Another server can answer here with a plain list, which is of no use.
                shape: Any = _Jobs | list[object]
                found = self._api.expect(response, shape, "read the jobs")
                if not (isinstance(found, _Jobs) and found.jobs):
                    break
                if job := next((j for j in found.jobs if urlsplit(j.html_url).path == path), None):
                    return job
            return None

        return self._retry(attempt)

    def _send(
        self, pull: PullRequest, review: NewReview, is_in: Callable[[Discussion, str], bool]
    ) -> None:
        """Post a review, and never post it twice.

        After a lost response, `is_in` is asked whether the viewer's post is in the discussion
        already.
        """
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
            """POST the review with its comments, once."""
            response = api.send(
                "POST", f"pulls/{number}/reviews", {**request, "comments": comments}
            )
            api.check(response, f"take the review of #{number}")

        def has_arrived() -> bool:
            """Return whether an earlier try has posted the review. Refuses if it is half posted.

            Gitea adds the comments one by one to a pending review, and submits that last.
            """
            found, viewer = pulls.numbered(api, number), self._people.identify()
            now = (
                discussion(api, found, all_reviews(api, number), viewer, "whole")
                if found
                else Discussion()
            )
            if now.has_pending_review:
                raise Refused(
                    f"Gitea has kept part of the review of #{number} as pending",
                    hint=f"Finish or delete it at {pull.files_url}.",
                )
            return is_in(now, viewer)

        api.pacer.once(attempt, has_arrived)
