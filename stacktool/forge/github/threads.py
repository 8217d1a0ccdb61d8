"""Reads a pull request's threads, reviews and comments, in the request that reads the stack."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from stacktool.forge.common import with_lf
from stacktool.forge.github.documents import PAGE, Field, on_pull
from stacktool.forge.github.nodes import Commit, Node, Page
from stacktool.forge.github.reader import Question, Reader
from stacktool.forge.github.responses import Actor
from stacktool.forge.protocol import Detail, ReviewState
from stacktool.stack.threads import Anchor, Discussion, GivenReview, Remark, Side, Thread
from stacktool.values import replace

_AUTHOR = "author { __typename login }"
_WHOLE = {
    "reviewThreads": """id isResolved path subjectType diffSide startDiffSide
        originalLine originalStartLine comments(first: 30) { ...Said }""",
    "reviews": f"id url body createdAt state commit {{ oid }} {_AUTHOR}",
    "comments": f"url body createdAt {_AUTHOR}",
    "assignees": "login",
}
_WHO = {
    "reviewThreads": f"id isResolved comments(last: 1) {{ nodes {{ {_AUTHOR} }} }}",
    "reviews": f"state {_AUTHOR}",
    "comments": f"body {_AUTHOR}",
}
_REST_OF_THREAD = """node(id: $id) { ... on PullRequestReviewThread {
    comments(first: 100, after: $after) { ...Said }
} }"""
# GitHub charges for each thread that could have come, and `status` is run all day.
_FEW_THREADS = 25
_STATES: dict[str, ReviewState] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes-requested",
    "DISMISSED": "dismissed",
}
_SIDES: dict[str | None, Side] = {"LEFT": "old"}


class _OwnReview(Node):
    """The review that a comment in a thread belongs to. Both have the same author."""

    id: str
    author_can_push_to_repository: bool


class _Said(Node):
    """A comment in a thread or in the conversation, or a review."""

    author: Actor | None = None
    id: str = ""
    url: str = ""
    body: str = ""
    state: str = ""
    created_at: datetime | None = None
    commit: Commit | None = None
    original_commit: Commit | None = None
    pull_request_review: _OwnReview | None = None

    def remark(self, host: str) -> Remark:
        """Convert the response to a `Remark`, with the author's no-reply address on `host`."""
        who, review = self.author or Actor(login="ghost"), self.pull_request_review
        return Remark(
            author=who.name,
            body=with_lf(self.body),
            created=self.created_at.timestamp() if self.created_at else 0,
            url=self.url,
            email=f"{who.database_id}+{who.name}@users.noreply.{host}" if who.database_id else "",
            by_writer=bool(review and review.author_can_push_to_repository),
        )

    def review(self, host: str, openers: set[str]) -> GivenReview:
        """Convert the response to a `GivenReview`.

        `openers` are the reviews that opened threads.
        """
        said = self.remark(host)
        review = GivenReview(said.author, said.body, said.created, said.url)
        return replace(
            review,
            state=_STATES.get(self.state, "commented"),
            commit=self.commit.oid if self.commit else None,
            opens_threads=self.id in openers,
        )


class _Thread(Node):
    id: str
    is_resolved: bool
    comments: Page[_Said]
    path: str = ""
    subject_type: str = "FILE"
    diff_side: str | None = None
    start_diff_side: str | None = None
    original_line: int | None = None
    original_start_line: int | None = None

    def value(self, host: str) -> Thread | None:
        """Convert the response to a `Thread`, or None if all its comments are pending."""
        said = [one for one in self.comments.items if one.state != "PENDING"]
        if not said:
            return None
        # `line` is null once GitHub calls a thread outdated. The original place always holds.
        commit, side = said[0].original_commit, _SIDES.get(self.diff_side, "new")
        anchor = Anchor(self.path, commit.oid if commit else None)
        if self.subject_type == "LINE":
            anchor = replace(
                anchor,
                last=self.original_line,
                first=self.original_start_line,
                side=side,
                first_side=_SIDES.get(self.start_diff_side or self.diff_side, "new"),
            )
        return Thread(self.id, anchor, self.is_resolved, tuple(one.remark(host) for one in said))


class _Talk(Node):
    review_threads: Page[_Thread] | None = None
    reviews: Page[_Said] | None = None
    comments: Page[_Said] | None = None
    assignees: Page[Actor] | None = None


class DiscussionReader:
    """Asks for one pull request's discussion, collects its pages, and builds a `Discussion`."""

    def __init__(self, number: int, detail: Detail) -> None:
        self._number, self._fields = number, _WHO if detail == "who" else _WHOLE
        self._threads: list[_Thread] = []
        self._reviews: list[_Said] = []
        self._comments: list[_Said] = []
        self._assignees: list[Actor] = []

    def question(self) -> Question:
        """Build the question for the first page of each of the discussion's lists."""
        few = {"reviewThreads": _FEW_THREADS} if self._fields is _WHO else {}
        lists = " ".join(self._list(name, f"first: {few.get(name, 100)}") for name in self._fields)
        return Question(on_pull(self._number, lists), _Talk, self._take, 1 if few else 5)

    def value(self, reader: Reader) -> Discussion:
        """Build the `Discussion` from the answers. The rest of a long thread costs a request."""
        host = reader.api.remote.host
        for thread in self._threads:
            while cursor := thread.comments.cursor:
                variables = {"id": ("ID!", thread.id), "after": ("String", cursor)}
                more = reader.at_root(Field(_REST_OF_THREAD, variables), _Talk, "read a thread")
                page = (more and more.comments) or Page()
                thread.comments = Page(thread.comments.nodes + page.nodes, page.page_info)
        firsts = (first for thread in self._threads for first in thread.comments.items[:1])
        openers = {first.pull_request_review.id for first in firsts if first.pull_request_review}
        given = [review for review in self._reviews if review.state != "PENDING"]
        return Discussion(
            threads=tuple(filter(None, (thread.value(host) for thread in self._threads))),
            reviews=tuple(review.review(host, openers) for review in given),
            comments=tuple(comment.remark(host) for comment in self._comments),
            assignees=tuple(one.name for one in self._assignees),
            has_pending_review=len(given) < len(self._reviews),
        )

    def _list(self, name: str, window: str) -> str:
        """Return the GraphQL selection for one of the lists, with these arguments for paging."""
        return f"{name}({window}) {{ {PAGE} nodes {{ {self._fields[name]} }} }}"

    def _take(self, talk: _Talk) -> Iterator[Question]:
        """Store one answer's lists, and yield a question for each that has a further page."""
        lists: list[tuple[str, Page[Any] | None, list[Any]]] = [
            ("reviewThreads", talk.review_threads, self._threads),
            ("reviews", talk.reviews, self._reviews),
            ("comments", talk.comments, self._comments),
            ("assignees", talk.assignees, self._assignees),
        ]
        for name, page, into in lists:
            into += page.items if page else []
            if page and page.cursor:
                rest = self._list(name, "first: 100, after: $after")
                field = on_pull(self._number, rest, after=("String", page.cursor))
                yield Question(field, _Talk, self._take, 25)
