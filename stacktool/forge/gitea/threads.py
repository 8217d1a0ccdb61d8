"""Reads a discussion on Gitea, which has no threads: the comments on one line are grouped as one.

A comment has a single line, so the first of a range travels in its text.
"""

import re
from collections.abc import Sequence
from datetime import datetime

import msgspec

from stacktool.forge.common import Account, with_lf
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.responses import Pull
from stacktool.forge.gitea.verdicts import STATES, SubmittedReview
from stacktool.forge.protocol import Detail
from stacktool.stack.threads import Anchor, Discussion, GivenReview, Remark, Side, Thread
from stacktool.values import replace

_RANGE = re.compile(r"\A[^\n]*<!-- stacktool:from (new|old) ([0-9]{1,9}) -->\n\n")


class _Comment(msgspec.Struct):
    id: int
    body: str
    created_at: datetime
    html_url: str = ""
    user: Account | None = None
    resolver: Account | None = None
    path: str = ""
    position: int = 0
    original_position: int = 0
    """Despite its name, the line on the old side."""

    def remark(self) -> Remark:
        """Convert the comment to a `Remark`, without the mark that `with_range` added."""
        who, body = self.user or Account("Ghost"), _RANGE.sub("", with_lf(self.body))
        return Remark(who.login, body, self.created_at.timestamp(), self.html_url, who.email or "")

    def anchor(self, review: SubmittedReview) -> Anchor:
        """Return the file, line and side that the comment is on, at its review's commit.

        The comment's own `commit_id` is the one that last touched the line, and of no use.
        """
        side: Side = "old" if self.original_position else "new"
        line = self.original_position or self.position or None
        return Anchor(self.path, review.commit_id or None, line, side=side, first_side=side)


def with_range(anchor: Anchor, body: str) -> str:
    """Start a comment's text with its range's first line, since Gitea stores only one."""
    if not anchor.first:
        return body
    mark = f"<!-- stacktool:from {anchor.first_side} {anchor.first} -->"
    return f"From line {anchor.first}: {mark}\n\n{body}"


def discussion(
    api: Api, pull: Pull, reviews: Sequence[SubmittedReview], viewer: str, detail: Detail
) -> Discussion:
    """Read a pull request's threads and comments, and combine them with its `reviews`.

    This takes a request for each review that has comments, and does not retry.
    """

    def listed(path: str, count: int) -> list[_Comment]:
        """Read the comments at a path, without a request if `count` says there are none."""
        action = f"read the comments on #{pull.number}"
        return api.whole(path, _Comment, action) if count else []

    given = [review for review in reviews if review.state in STATES]
    # Only its threads tell whether a review without words is a real one, or wraps a reply.
    has_threads = detail != "reviews" or any(r.state == "COMMENT" and not r.body for r in given)
    comments = pull.comments if detail != "reviews" else 0
    said = [
        (comment, review)
        for review in (given if has_threads else ())
        for comment in listed(
            f"pulls/{pull.number}/reviews/{review.id}/comments", review.comments_count
        )
    ]
    groups: dict[Anchor, list[_Comment]] = {}
    openers: set[int] = set()
    for comment, review in sorted(said, key=lambda pair: pair[0].id):
        group = groups.setdefault(comment.anchor(review), [])
        openers |= set() if group else {review.id}
        group.append(comment)
    return Discussion(
        threads=tuple(_thread(anchor, group) for anchor, group in groups.items()),
        reviews=tuple(_review(review, review.id in openers) for review in given),
        comments=tuple(c.remark() for c in listed(f"issues/{pull.number}/comments", comments)),
        assignees=tuple(one.login for one in pull.assignees or ()),
        has_pending_review=any(
            r.state == "PENDING" and r.user and r.user.login == viewer for r in reviews
        ),
    )


def _thread(anchor: Anchor, comments: Sequence[_Comment]) -> Thread:
    """Make a `Thread` of the comments on one line, with the range that the first one names."""
    first = comments[0]
    if mark := _RANGE.match(with_lf(first.body)):
        anchor = replace(
            anchor, first=int(mark[2]), first_side="old" if mark[1] == "old" else "new"
        )
    return Thread(str(first.id), anchor, bool(first.resolver), tuple(c.remark() for c in comments))


def _review(review: SubmittedReview, opens_threads: bool) -> GivenReview:
    """Convert a review of Gitea's to stacktool's `GivenReview`."""
    return GivenReview(
        author=review.user.login if review.user else "Ghost",
        body=with_lf(review.body),
        created=review.submitted_at.timestamp() if review.submitted_at else 0,
        url=review.html_url,
        state="dismissed" if review.dismissed else STATES[review.state],
        commit=review.commit_id or None,
        opens_threads=opens_threads,
    )
