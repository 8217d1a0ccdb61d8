"""What people have said about a pull request, in words that fit every forge."""

import re
from collections.abc import Iterator, Sequence, Set
from typing import Literal
from zlib import crc32

from stacktool.stack import markdown
from stacktool.values import Value

Side = Literal["new", "old"]
Verdict = Literal["approved", "changes-requested", "commented"]

_BOT_MARKER = re.compile(r"\A<!-- stacktool:[^>\n]* -->\n*")


class Remark(Value, frozen=True):
    """A comment in a thread or in the conversation."""

    author: str
    body: str = ""
    created: float = 0
    url: str = ""
    email: str = ""
    """An address by which the forge credits a commit to the author."""
    by_writer: bool = False
    """True if the forge has said, along with the comment, that its author has write access."""

    @property
    def by_bot(self) -> bool:
        """Whether an app wrote the comment, or it has our bot's marker.

        With a token, our bot's account looks like a person's, and may be one's too.
        """
        return self.author.endswith("[bot]") or bool(_BOT_MARKER.match(self.body))

    @property
    def text(self) -> str:
        """The body, without the marker by which our bot knows its own comments."""
        return _BOT_MARKER.sub("", self.body)


class GivenReview(Remark, frozen=True):
    """A review that has been submitted."""

    state: Verdict | Literal["dismissed"] = "commented"
    commit: str | None = None
    opens_threads: bool = False

    @property
    def is_a_look(self) -> bool:
        """Whether this is a real review, and not the empty one that a forge wraps a reply in."""
        return self.state != "commented" or bool(self.body) or self.opens_threads


class Anchor(Value, frozen=True):
    """The file and lines that a comment was made on, in the revision that was shown."""

    path: str
    """The file's path: the new one, if the patch renames the file."""
    commit: str | None = None
    last: int | None = None
    """The last line, counted from one. None for the file as a whole."""
    first: int | None = None
    """The first line, if the comment is on several."""
    side: Side = "new"
    """Old lines count in the base of `commit`."""
    first_side: Side = "new"

    @property
    def lines(self) -> range:
        """The line indexes, from zero. A range that begins on the other side gives its last."""
        if self.last is None:
            return range(0)
        first = self.first if self.first and self.first_side == self.side else self.last
        return range(min(first, self.last) - 1, self.last)

    @property
    def place(self) -> tuple[object, ...]:
        """A key that is equal for anchors on the same path and lines, in any revision."""
        end = self.side, self.last
        return self.path, (self.first_side, self.first) if self.first else end, end


class Thread(Value, frozen=True):
    key: str
    """The forge's own id for the thread."""
    anchor: Anchor
    resolved: bool
    remarks: tuple[Remark, ...]
    """Oldest first, and never none."""

    def awaits(self, login: str) -> bool:
        """Return whether the thread is unresolved, and someone other than `login` spoke last."""
        return not self.resolved and self.remarks[-1].author != login


class Discussion(Value, frozen=True):
    """A pull request's threads, reviews and comments, oldest first, without pending ones."""

    threads: tuple[Thread, ...] = ()
    reviews: tuple[GivenReview, ...] = ()
    comments: tuple[Remark, ...] = ()
    assignees: tuple[str, ...] = ()
    has_pending_review: bool = False
    """The viewer has begun a review on the web, and whatever they send would join it."""

    def last_looks(self) -> dict[str, GivenReview]:
        """Return each reviewer's latest real review, by login."""
        return {review.author: review for review in self.reviews if review.is_a_look}

    def dismissed_reviewers(self) -> set[str]:
        """Return the people whose latest verdict was dismissed."""
        verdicts = {one.author: one.state for one in self.reviews if one.state != "commented"}
        return {login for login, state in verdicts.items() if state == "dismissed"}

    def unanswered(self, login: str) -> int:
        """Count the unresolved threads in which someone other than `login` spoke last."""
        return sum(thread.awaits(login) for thread in self.threads)

    def voices(self, but: Set[str]) -> tuple[str, ...]:
        """Return the people, other than `but`, who have commented in a review or a conversation."""
        reviews = (review for review in self.reviews if review.state != "dismissed")
        said = (one for one in (*reviews, *self.comments) if not one.by_bot)
        return tuple(dict.fromkeys(one.author for one in said if one.author not in but))

    def has_said(self, login: str, body: str, thread: str | None) -> bool:
        """Return whether `body` by `login` is the last word in a thread or the conversation."""
        if not (said := self._remarks(thread)):
            return False
        last = said[-1]
        is_answered = not thread and any(
            review.is_a_look and review.author != login and review.created > last.created
            for review in self.reviews
        )
        return (last.author, last.body.strip()) == (login, body.strip()) and not is_answered

    def times_said(self, login: str, body: str, thread: str | None) -> int:
        """Count the comments by `login` with this text, in a thread or in the conversation."""
        said = self._remarks(thread)
        return sum((one.author, one.body.strip()) == (login, body.strip()) for one in said)

    def has_gained(self, before: "Discussion", login: str, body: str, thread: str) -> bool:
        """Return whether a reply that was sent after `before` was read has arrived."""
        return self.times_said(login, body, thread) > before.times_said(login, body, thread)

    def _remarks(self, thread: str | None) -> tuple[Remark, ...]:
        """Return the comments of the thread with this key, or for None of the conversation."""
        if not thread:
            return self.comments
        return next((one.remarks for one in self.threads if one.key == thread), ())

    def has_review(self, login: str, review: "NewReview") -> bool:
        """Return whether the latest review by `login` is this one, with all its comments."""
        last = self.last_looks().get(login)
        said = {
            (t.anchor.place, r.body.strip())
            for t in self.threads
            for r in t.remarks
            if r.author == login
        }
        return (
            last is not None
            and (last.state, last.commit, last.body.strip())
            == (review.verdict, review.commit, review.body.strip())
            and all((c.anchor.place, c.body.strip()) in said for c in review.comments)
        )


class NewComment(Value, frozen=True):
    anchor: Anchor
    body: str


class NewReview(Value, frozen=True):
    commit: str
    verdict: Verdict
    body: str = ""
    comments: tuple[NewComment, ...] = ()


class Annotation(Value, frozen=True):
    """A message that a CI check has attached to a line of a file."""

    path: str
    line: int
    level: str
    message: str


def with_ids(number: int, threads: Sequence[Thread]) -> Iterator[tuple[str, Thread]]:
    """Yield each thread with its id, such as `12-3f9a`, which is alike in every clone.

    Where two ids would be the same, the later one is longer.
    """
    taken: set[str] = set()
    for thread in threads:
        digits = f"{crc32(thread.key.encode()):08x}{crc32(thread.key[::-1].encode()):08x}"
        own = next((digits[:n] for n in range(4, 16) if digits[:n] not in taken), digits)
        taken.add(own)
        yield f"{number}-{own}", thread


def suggestions(body: str) -> list[list[str]]:
    """Return the lines of each `suggestion` block in a comment, except for quoted ones."""
    if "suggestion" not in body:
        return []
    tokens = markdown.block_tokens(f"{body}\n")
    fences = (token for token in tokens if token.type == "fence" and not token.level)
    return [f.content.split("\n")[:-1] for f in fences if f.info.strip() == "suggestion"]


def last_suggestion(thread: Thread) -> tuple[Remark, list[list[str]]] | None:
    """Return a thread's latest comment that suggests a change, and its blocks of lines.

    None if no comment does.
    """
    found = ((remark, suggestions(remark.body)) for remark in reversed(thread.remarks))
    return next((pair for pair in found if pair[1]), None)
