"""GitHub as a `BotForge`.

Only REST can list a whole repository's comments, and only GraphQL says for certain whether one was
edited. So the first finds commands, and the second is asked before one is obeyed.
"""

from collections.abc import Collection
from datetime import datetime
from urllib.parse import urlencode

from stacktool.forge.common import BaseBot, IssueComment, iso_time, with_lf
from stacktool.forge.github import questions
from stacktool.forge.github.api import Api
from stacktool.forge.github.checks import CheckedCommit
from stacktool.forge.github.documents import BASE_HISTORY, PAGE
from stacktool.forge.github.nodes import Node, Page, items
from stacktool.forge.github.past import RefUpdate, activity
from stacktool.forge.github.reader import Reader, pages_of_pull
from stacktool.forge.github.responses import Actor, Issue, TimelineItem, target_of
from stacktool.forge.github.views import visible_checks
from stacktool.forge.http import segment
from stacktool.forge.protocol import BulkRead, Comment
from stacktool.stack.pulls import PullRequest, Target

_CONVERSATION = f"""page: comments(first: 100, after: $after) {{ {PAGE} nodes {{
    fullDatabaseId body createdAt updatedAt lastEditedAt author {{ __typename login }}
}} }}"""
_BASES = f"""page: timelineItems(first: 100, after: $after, {BASE_HISTORY}) {{ {PAGE} nodes {{
    ... on BaseRefChangedEvent {{ createdAt previousRefName }}
    ... on AutomaticBaseChangeSucceededEvent {{ createdAt oldBase }}
    ... on BaseRefForcePushedEvent {{ createdAt }}
    ... on BaseRefDeletedEvent {{ createdAt }}
}} }}"""

_EDITS = """
    titles: timelineItems(last: 100, itemTypes: [RENAMED_TITLE_EVENT]) { nodes {
        ... on RenamedTitleEvent { at: createdAt by: actor { __typename login } }
    } }
    bodies: userContentEdits(first: 100) { nodes { at: editedAt by: editor { __typename login } } }
"""


class _Edit(Node):
    at: datetime
    by: Actor | None = None


class _Edits(Node):
    titles: Page[_Edit]
    bodies: Page[_Edit] | None = None
    """Edits of the description, newest first.

    The oldest entry is the text that it was opened with.
    """


class _Comment(Node):
    full_database_id: int | str
    body: str
    created_at: datetime
    updated_at: datetime
    last_edited_at: datetime | None = None
    author: Actor | None = None

    def value(self, number: int) -> Comment:
        """Convert the response to stacktool's `Comment`, on the pull request `number`."""
        return Comment(
            id=int(self.full_database_id),
            number=number,
            author=self.author.name if self.author else "",
            body=with_lf(self.body),
            created=self.created_at.timestamp(),
            updated=self.updated_at.timestamp(),
            edited=self.last_edited_at is not None,
        )


class _BaseEvent(TimelineItem):
    created_at: datetime | None = None
    """When the base was changed. None if the item is a review."""


class GitHubBot(BaseBot):
    _api: Api

    def __init__(self, reader: Reader) -> None:
        self._reader, self._api = reader, reader.api

    def comments_since(self, moment: float) -> list[Comment]:
        """List the repository's comments that were written or edited at `moment` or later."""
        since = iso_time(moment)
        # In this order an edit between two pages can repeat a comment, but never hide one.
        query = urlencode({"since": since, "sort": "created", "direction": "asc", "per_page": 100})
        first = self._api.call("GET", f"issues/comments?{query}")
        return [one.value() for one in self._api.items(first, IssueComment, "list the comments")]

    def conversation(self, number: int) -> list[Comment] | None:
        """Read a pull request's comments, oldest first. Return None if it does not exist."""
        comments = self._reader.list_of_pull(number, _CONVERSATION, _Comment)
        return None if comments is None else [one.value(number) for one in comments]

    def bulk_read(self, numbers: Collection[int], commits: Collection[str]) -> BulkRead:
        """Read these pull requests' comments and these commits' checks, in batched GraphQL."""
        said: dict[int, list[_Comment]] = {}
        found = [CheckedCommit(oid=sha) for sha in commits]
        self._reader.ask(
            [
                *map(questions.checks, found),
                *(pages_of_pull(number, _CONVERSATION, _Comment, said) for number in numbers),
            ]
        )
        return BulkRead(
            {number: [one.value(number) for one in page] for number, page in said.items()},
            {commit.oid: visible_checks(self._api, commit) for commit in found},
        )

    def head_at(self, pull: PullRequest, moment: float) -> str | None:
        """Return the pull request's head at `moment`, from its branch's activity.

        Returns an empty string if the branch came later, and None if no activity can be seen.
        """
        response = activity(self._api, pull.fork or self._api.name, pull.head)
        if response.status in (403, 404):
            return None
        pushes = self._api.expect(response, list[RefUpdate], f"read the pushes to {pull.head}")
        earlier = (push.after for push in pushes if push.timestamp.timestamp() <= moment)
        return next(earlier, "") if pushes else None

    def target_at(self, pull: PullRequest, moment: float) -> Target:
        """Return the branch that the pull request targeted at `moment`, from its timeline."""
        events = self._reader.list_of_pull(pull.number, _BASES, _BaseEvent) or []
        later = [one for one in events if one.created_at and one.created_at.timestamp() > moment]
        return target_of("", moment, pull.base, later)

    def author_edited_since(self, pull: PullRequest, moment: float) -> bool | None:
        """Return whether the author has edited the title or description since `moment`.

        An edit by a deleted account counts too. None if the pull request cannot be found.
        """
        if not (found := self._reader.about_pull(pull.number, _EDITS, _Edits)):
            return None
        return any(
            edit.at.timestamp() >= moment and (not edit.by or edit.by.name == pull.author)
            for edit in (*found.titles.items, *items(found.bodies)[:-1])
        )

    def open_issue_with(self, label: str) -> int | None:
        """Return the lowest number of an open issue that has the label, or None."""
        issues = self._open_with(label)
        return min((issue.number for issue in issues if not issue.pull_request), default=None)

    def open_pulls_with(self, label: str) -> set[int]:
        """Return the numbers of the open pull requests that have the label."""
        return {issue.number for issue in self._open_with(label) if issue.pull_request}

    def _open_with(self, label: str) -> list[Issue]:
        """List the open issues and pull requests that have the label."""
        query = urlencode({"labels": label, "state": "open", "per_page": 100})
        first = self._api.call("GET", f"issues?{query}")
        return self._api.items(first, Issue, "list the issues")

    def has_label(self, label: str) -> bool:
        """Return whether the repository defines this label."""
        response = self._api.call("GET", f"labels/{segment(label)}")
        if response.status != 404:
            self._api.expect(response, object, "look up a label")
        return response.status != 404
