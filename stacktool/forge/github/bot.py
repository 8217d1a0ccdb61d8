"""GitHub as a `BotForge`.

Only REST can list a whole repository's comments, and only GraphQL says for certain whether one was
edited. So the first finds commands, and the second is asked before one is obeyed.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Generic, TypeVar
from urllib.parse import urlencode

import msgspec

from stacktool.forge.bot_protocol import Reaction, Remark
from stacktool.forge.github.documents import BASE_HISTORY, PAGE, Field, write
from stacktool.forge.github.merges import mutate
from stacktool.forge.github.nodes import Node, Page
from stacktool.forge.github.reader import Question, Reader
from stacktool.forge.github.reads import read_pull
from stacktool.forge.github.replies import Account, Actor, with_lf
from stacktool.forge.github.targets import Happening, target_of
from stacktool.forge.http import segment
from stacktool.stack.pulls import PullRequest, Target

_CONVERSATION = f"""pullRequest(number: $n) {{ page: comments(first: 100, after: $after) {{
    {PAGE}
    nodes {{ fullDatabaseId body createdAt updatedAt lastEditedAt author {{ __typename login }} }}
}} }}"""
_BASES = f"""pullRequest(number: $n) {{
    page: timelineItems(first: 100, after: $after, {BASE_HISTORY}) {{ {PAGE} nodes {{
        ... on BaseRefChangedEvent {{ createdAt previousRefName }}
        ... on AutomaticBaseChangeSucceededEvent {{ createdAt oldBase }}
        ... on BaseRefForcePushedEvent {{ createdAt }}
        ... on BaseRefDeletedEvent {{ createdAt }}
    }} }}
}}"""

Item = TypeVar("Item")


class _Listed(msgspec.Struct):
    id: int
    issue_url: str
    created_at: datetime
    updated_at: datetime
    body: str = ""
    user: Account | None = None

    def value(self) -> Remark:
        return Remark(
            id=self.id,
            number=int(self.issue_url.rpartition("/")[2]),
            author=self.user.login if self.user else "",
            body=with_lf(self.body),
            created=self.created_at.timestamp(),
            updated=self.updated_at.timestamp(),
            edited=self.updated_at != self.created_at,
        )


class _Comment(Node):
    full_database_id: int | str
    body: str
    created_at: datetime
    updated_at: datetime
    last_edited_at: datetime | None = None
    author: Actor | None = None

    def value(self, number: int) -> Remark:
        return Remark(
            id=int(self.full_database_id),
            number=number,
            author=self.author.name if self.author else "",
            body=with_lf(self.body),
            created=self.created_at.timestamp(),
            updated=self.updated_at.timestamp(),
            edited=self.last_edited_at is not None,
        )


class _BaseEvent(Happening):
    created_at: datetime | None = None
    """None for a review."""


class _Paged(Node, Generic[Item]):
    page: Page[Item]


class _Push(msgspec.Struct):
    after: str
    timestamp: datetime


class _Issue(msgspec.Struct):
    number: int
    pull_request: object = None


class GitHubBot:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._api = reader, reader.api

    def remarks_since(self, moment: float) -> list[Remark]:
        since = datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        # In this order an edit between two pages can repeat a comment, but never hide one.
        query = urlencode({"since": since, "sort": "created", "direction": "asc", "per_page": 100})
        first = self._api.call("GET", self._path(f"issues/comments?{query}"))
        return [one.value() for one in self._api.items(first, _Listed, "list the comments")]

    def conversation(self, number: int) -> list[Remark] | None:
        comments = self._all(number, _CONVERSATION, _Paged[_Comment])
        return None if comments is None else [one.value(number) for one in comments]

    def edit_remark(self, remark: int, body: str) -> None:
        self._write("PATCH", f"issues/comments/{remark}", {"body": body}, "edit a comment")

    def delete_remark(self, remark: int) -> None:
        self._write("DELETE", f"issues/comments/{remark}", None, "delete a comment")

    def react(self, remark: int, reaction: Reaction) -> None:
        path = f"issues/comments/{remark}/reactions"
        self._write("POST", path, {"content": reaction}, "react to a comment")

    def head_at(self, pull: PullRequest, moment: float) -> str | None:
        query = urlencode({"ref": f"refs/heads/{pull.head}", "per_page": 100})
        name = "/".join(map(segment, (pull.fork or self._reader.name).split("/")))
        response = self._api.call("GET", f"/repos/{name}/activity?{query}")
        if response.status in (403, 404):
            return None
        pushes = self._api.expect(response, list[_Push], f"read the pushes to {pull.head}")
        earlier = (push.after for push in pushes if push.timestamp.timestamp() <= moment)
        return next(earlier, "") if pushes else None

    def target_at(self, pull: PullRequest, moment: float) -> Target:
        events = self._all(pull.number, _BASES, _Paged[_BaseEvent]) or []
        later = [one for one in events if one.created_at and one.created_at.timestamp() > moment]
        return target_of("", moment, pull.base, later)

    def dequeue(self, pull: PullRequest) -> None:
        field = write("dequeuePullRequest", id=pull.id)
        if problems := self._api.pacer.retry(lambda: mutate(self._reader, "Dequeue", field)):
            now = read_pull(self._reader, pull.number)
            if now and now.is_in_merge_queue:
                action = f"take #{pull.number} out of the queue"
                raise self._api.graphql_error(problems, action, need="contents=write")

    def open_issue_with(self, label: str) -> int | None:
        query = urlencode({"labels": label, "state": "open", "per_page": 100})
        first = self._api.call("GET", self._path(f"issues?{query}"))
        issues = self._api.items(first, _Issue, "list the issues")
        return min((issue.number for issue in issues if not issue.pull_request), default=None)

    def has_label(self, label: str) -> bool:
        response = self._api.call("GET", self._path(f"labels/{segment(label)}"))
        if response.status != 404:
            self._api.expect(response, object, "look up a label")
        return response.status != 404

    def _all(self, number: int, selection: str, shape: type[_Paged[Item]]) -> list[Item] | None:
        """Every page of one of a pull request's lists. None if there is no such pull request."""
        pages: list[Page[Item]] = []

        def page_after(cursor: str | None) -> Question:
            variables = {"n": ("Int!", number), "after": ("String", cursor)}
            return Question(Field(selection, variables), shape, take)

        def take(found: _Paged[Item]) -> Iterator[Question]:
            pages.append(found.page)
            if found.page.cursor:
                yield page_after(found.page.cursor)

        self._reader.ask([page_after(None)])
        return [one for page in pages for one in page.items] if pages else None

    def _write(self, method: str, path: str, body: object, action: str) -> None:
        """Anyone with write access can delete a comment at any time, so a 404 is no error."""
        response = self._api.call(method, self._path(path), body)
        if response.status >= 300 and response.status != 404:
            raise self._api.error(response, action)

    def _path(self, rest: str) -> str:
        return f"/repos/{self._reader.name}/{rest}"
