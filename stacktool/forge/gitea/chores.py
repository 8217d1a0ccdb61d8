"""Gitea as a `ChoresForge`.

Its checks are all commit statuses, so there are no logs to compare and no jobs to run again.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import takewhile

from stacktool.forge.common import BaseChores, digest, with_lf
from stacktool.forge.gitea import pulls, verdicts, writes
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.responses import Pull, TimelineItem
from stacktool.forge.protocol import (
    Event,
    EventKind,
    PullEdit,
    PullSummary,
    Query,
    Survey,
    Timeline,
)
from stacktool.policy.checks import newest
from stacktool.stack.pulls import CheckState, PullRequest, View

_KINDS: dict[str, EventKind] = {
    "comment": "comment",
    "review": "review",
    "review_request": "review-request",
    "label": "label",
    "change_title": "other",
    "reopen": "other",
}
_GRAVEST_FIRST: tuple[CheckState, ...] = ("pending", "failed", "passed")


class GiteaChores(BaseChores):
    _api: Api

    def __init__(self, api: Api, read: Callable[[Query], View]) -> None:
        self._api, self._read, self._retry = api, read, api.pacer.retry

    def survey(
        self,
        *,
        since: float | None,
        pulls: Collection[int],
        commits: Collection[str],
        files: Sequence[str],
    ) -> Survey:
        """Read digests of `files`, of `pulls`, and of the checks of `commits`.

        Pull requests that were updated after `since` are included.
        """
        texts = self._read(Query(files=frozenset(files))).files
        recent = {pull.number: pull for pull in self._retry(lambda: self._recent(since))}
        summaries: dict[int, PullSummary] = {}
        digests: dict[str, str] = {}

        def take_summary(number: int) -> None:
            """Read and store the summary of one pull request."""
            if summary := self._summary(number, recent.get(number)):
                summaries[number] = summary

        def take_digest(sha: str) -> None:
            """Read one commit's checks, and store their digest."""
            digests[sha] = digest([check.order for check in verdicts.checks(self._api, sha)])

        self._api.together(partial(take_summary, number) for number in {*recent, *pulls})
        self._api.together(partial(take_digest, sha) for sha in commits)
        latest = max((pull.updated_at.timestamp() for pull in recent.values()), default=0.0)
        return Survey(digest(texts), latest, summaries, digests)

    def timelines(self, numbers: Collection[int]) -> dict[int, Timeline]:
        """Read who did what, and when, on each of these pull requests."""
        found: dict[int, Timeline] = {}

        def take(number: int) -> None:
            """Read and store the timeline of one pull request, if it exists."""
            if pull := pulls.numbered(self._api, number):
                found[number] = self._timeline(pull)

        self._api.together(partial(take, number) for number in numbers)
        return found

    def remove_label(self, number: int, label: str) -> None:
        """Take a label off a pull request. One that is not on it is no error."""
        pull = self._retry(lambda: pulls.numbered(self._api, number))
        for one in (pull.labels or []) if pull else []:
            if one.name.casefold() == label.casefold():
                response = self._api.call("DELETE", f"issues/{number}/labels/{one.id}")
                self._api.check(response, f"unlabel #{number}")

    def rewrite_body(self, pull: PullRequest, rewrite: Callable[[str], str]) -> None:
        """Apply `rewrite` to the description, read at the last moment.

        Gitea shows no edit history, so an edit between that read and the write cannot be noticed.
        """

        def attempt() -> None:
            """Read the description once, and write it back if `rewrite` changes it."""
            now = pulls.numbered(self._api, pull.number)
            if now and (body := rewrite(with_lf(now.body))) != with_lf(now.body):
                writes.edit_pull(self._api, PullEdit(pull, body=body))

        self._retry(attempt)

    def _recent(self, since: float | None) -> list[Pull]:
        """List the open pull requests that were updated at `since` or later."""
        found = pulls.all_open(self._api, sort="recentupdate")
        return list(takewhile(lambda pull: pull.updated_at.timestamp() >= (since or 0), found))

    def _summary(self, number: int, known: Pull | None) -> PullSummary | None:
        """Summarise a pull request and its checks, reading it unless it is `known`.

        None if it is gone.
        """
        pull = known or pulls.numbered(self._api, number)
        if not pull:
            return None
        checks = verdicts.checks(self._api, pull.head.sha) if pull.is_open else []
        states = {check.state for check in newest(checks)}
        seen = [pull.updated_at, pull.title, pull.body, pull.labels, pull.comments, pull.base.label]
        return PullSummary(
            is_open=pull.is_open,
            updated=pull.updated_at.timestamp(),
            digest=digest([*seen, pull.head.sha, [check.order for check in checks]]),
            checks=next((state for state in _GRAVEST_FIRST if state in states), None),
        )

    def _timeline(self, pull: Pull) -> Timeline:
        """Read a pull request's timeline, and convert it to stacktool's `Timeline`."""
        items = [one for one in pulls.timeline(self._api, pull.number) if one.type in _KINDS]
        opening = Event("other", pull.value().author, pull.created_at.timestamp())
        edited = (one for one in items if one.type == "comment" and one.updated_at > one.created_at)
        return Timeline(
            updated=pull.updated_at.timestamp(),
            events=(opening, *(_event(one, self._api.owner) for one in items)),
            last_edits={
                one.actor: one.updated_at.timestamp()
                for one in sorted(edited, key=lambda one: one.updated_at)
            },
        )


def _event(item: TimelineItem, owner: str) -> Event:
    """Convert an item of Gitea's timeline to an `Event`.

    `owner` is the organisation of any team.
    """
    event = partial(Event, actor=item.actor, at=item.created_at.timestamp())
    if item.label:
        return event("label" if item.body else "unlabel", subject=item.label.name)
    if item.assignee_team:
        return event("review-request", subject=f"{owner}/{item.assignee_team.name}")
    if item.assignee:
        return event("review-request", subject=item.assignee.login)
    if item.type == "comment":
        return event("comment", subject=with_lf(item.body), comment_id=item.id)
    return event(_KINDS[item.type])
