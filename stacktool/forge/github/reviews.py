"""Every review of a pull request. The gate needs only each person's latest opinion."""

from collections.abc import Iterator

from stacktool.forge.github.documents import Field
from stacktool.forge.github.nodes import Node, Page
from stacktool.forge.github.reader import Question, Reader
from stacktool.forge.github.replies import Opinion
from stacktool.forge.protocol import PastReview, ReviewState

_STATES: dict[str, ReviewState] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes-requested",
    "COMMENTED": "commented",
    "DISMISSED": "dismissed",
}
_TEXT = "pullRequest(number: $n) { reviews(first: 100, after: $after) { ...Reviews } }"


class _Reviewed(Node):
    reviews: Page[Opinion]


def past_reviews(reader: Reader, number: int) -> list[PastReview]:
    found: list[Opinion] = []

    def ask(after: str | None) -> Question:
        variables = {"n": ("Int!", number), "after": ("String", after)}
        return Question(Field(_TEXT, variables), _Reviewed, take)

    def take(pull: _Reviewed) -> Iterator[Question]:
        found.extend(pull.reviews.items)
        if pull.reviews.cursor:
            yield ask(pull.reviews.cursor)

    reader.ask([ask(None)])
    # The viewer also sees the review that they are still writing.
    return [
        PastReview(one.author.name, _STATES[one.state], one.commit.oid if one.commit else None)
        for one in found
        if one.author and one.state in _STATES
    ]
