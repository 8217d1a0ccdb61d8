"""Gitea as a `BotForge`."""

from collections.abc import Collection, Iterable
from functools import partial

import msgspec

from stacktool.errors import Denied
from stacktool.forge.common import BaseBot, IssueComment, iso_time
from stacktool.forge.gitea import pulls, verdicts
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.past import pushes_since
from stacktool.forge.gitea.responses import Named
from stacktool.forge.protocol import BulkRead, Comment
from stacktool.stack.pulls import PullRequest, Target

_STAMP_SKEW = 1
"""Gitea stamps an event and its pull request one after the other, and in whole seconds."""


class _IssueSettings(msgspec.Struct):
    internal_tracker: dict[str, object] | None = None


class _Issue(msgspec.Struct):
    number: int
    labels: list[Named] | None = None


class GiteaBot(BaseBot):
    _api: Api

    def __init__(self, api: Api) -> None:
        self._api, self._retry = api, api.pacer.retry

    def comments_since(self, moment: float) -> list[Comment]:
        """List the repository's comments that were written or edited at `moment` or later."""
        since = iso_time(moment)
        listing = partial(self._api.items, "issues/comments", IssueComment, "list the comments")
        return self._retry(lambda: [one.value() for one in listing(since=since)])

    def conversation(self, number: int) -> list[Comment] | None:
        """Read a pull request's comments, oldest first. Return None if it does not exist."""
        if not self._retry(lambda: pulls.numbered(self._api, number)):
            return None
        return self._retry(lambda: pulls.conversation(self._api, number))

    def bulk_read(self, numbers: Collection[int], commits: Collection[str]) -> BulkRead:
        """Read these pull requests' comments and these commits' checks, one after another."""
        said = {number: self.conversation(number) for number in numbers}
        return BulkRead(
            {number: comments for number, comments in said.items() if comments is not None},
            {sha: self._retry(partial(verdicts.checks, self._api, sha)) for sha in commits},
        )

    def head_at(self, pull: PullRequest, moment: float) -> str | None:
        """Return the pull request's head at `moment`, from the repository's activity.

        Returns an empty string if the branch came later, and None if no activity can be seen.
        """
        repository = pull.fork or self._api.name
        pushes = self._retry(lambda: pushes_since(self._api, repository, pull.head, moment))
        earlier = (push.sha for push in reversed(pushes) if push.at <= moment)
        return next(earlier, "") if pushes else None

    def target_at(self, pull: PullRequest, moment: float) -> Target:
        """Return the branch that the pull request targeted at `moment`, from its timeline.

        Gitea does not record that a base was rewritten, so the result always allows for that.
        """
        left = (
            one.old_ref
            for one in self._retry(lambda: pulls.timeline(self._api, pull.number))
            if one.type == "change_target_branch" and one.created_at.timestamp() > moment
        )
        return Target(next(left, pull.base), moment, is_past=True)

    def author_edited_since(self, pull: PullRequest, moment: float) -> bool | None:
        """Return True if the author may have edited the title or description since, or else None.

        Gitea's API has no record of edits to a description, which only move `updated_at`. So an
        update that no event in the timeline accounts for is taken for such an edit.
        """
        now = self._retry(lambda: pulls.numbered(self._api, pull.number))
        timeline = self._retry(lambda: pulls.timeline(self._api, pull.number))
        events = [one for one in timeline if one.created_at.timestamp() >= moment]
        if any((one.type, one.actor) == ("change_title", pull.author) for one in events):
            return True
        last = max([moment, *(one.updated_at.timestamp() for one in events)])
        return True if now and now.updated_at.timestamp() > last + _STAMP_SKEW else None

    def open_issue_with(self, label: str) -> int | None:
        """Return the lowest number of an open issue that has the label, or None."""

        def attempt() -> int | None:
            """List the open issues once, and return the lowest that has the label."""
            filters = {"type": "issues", "state": "open", "labels": label}
            if self._api.send("GET", "issues?type=issues&limit=1").status == 404:
                self._check_has_no_issues()
            issues = self._api.items("issues", _Issue, "list the issues", **filters)
            # Gitea drops a filter whose label does not exist.
            marked = (one.number for one in issues if _among(label, one.labels or []))
            return min(marked, default=None)

        return self._retry(attempt) if self.has_label(label) else None

    def open_pulls_with(self, label: str) -> set[int]:
        """Return the numbers of the open pull requests that have the label."""

        def attempt() -> set[int]:
            """List them once. The repository and its organisation can each define the label."""
            ids = [one.id for one in pulls.all_labels(self._api) if _among(label, [one])]
            found = (pull for id_ in ids for pull in pulls.all_open(self._api, labels=str(id_)))
            return {pull.number for pull in found if _among(label, pull.labels or [])}

        return self._retry(attempt)

    def _check_has_no_issues(self) -> None:
        """Raise `Denied` if the repository has issues, which must then be hidden from the token.

        Gitea answers 404 whether issues are switched off or hidden.
        """
        api = self._api
        if api.expect(api.send("GET", ""), _IssueSettings, f"read {api.name}").internal_tracker:
            raise Denied(
                f"the token from {api.token.source} may not look for a freeze in the issues",
                hint=f"Give its account's team read access to Issues in {api.name}.",
            )

    def has_label(self, label: str) -> bool:
        """Return whether the repository or its organisation defines this label."""
        return _among(label, self._retry(lambda: pulls.all_labels(self._api)))


def _among(name: str, labels: Iterable[Named]) -> bool:
    """Return whether one of the labels has this name, ignoring case."""
    return any(label.name.casefold() == name.casefold() for label in labels)
