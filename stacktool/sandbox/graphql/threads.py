"""Review threads and their comments."""

from stacktool.sandbox.graphql.views import ObjectAt, View
from stacktool.sandbox.model import records, threads


class PullRequestReviewThread(View[records.Thread]):
    def is_resolved(self) -> bool:
        return self.it.resolved

    def is_outdated(self) -> bool:
        return self.it.line is not None and self.line() is None

    def subject_type(self) -> str:
        return "line" if self.it.line else "file"

    def diff_side(self) -> str:
        return self.it.side

    def start_diff_side(self) -> str | None:
        return self.it.start_side

    def line(self) -> int | None:
        """A comment on a whole file has the line 1."""
        return threads.present_line(self.it) if self.it.line else 1

    def start_line(self) -> int | None:
        first, last, now = self.it.start_line, self.it.line, self.line()
        return now - (last - first) if first and last and now else None

    def original_line(self) -> int:
        return self.it.line or 1

    def original_start_line(self) -> int | None:
        return self.it.start_line

    def viewer_can_resolve(self) -> bool:
        return not self.it.resolved and threads.may_resolve(self.it, self.me)

    def viewer_can_unresolve(self) -> bool:
        return self.it.resolved and threads.may_resolve(self.it, self.me)

    def comments(self) -> list[records.ReviewComment]:
        return self.it.seen_by(self.me)


class PullRequestReviewComment(View[records.ReviewComment]):
    def path(self) -> str:
        return self.it.thread.path

    def author_association(self) -> str:
        return self.it.pull.repo.association(self.it.author)

    def state(self) -> str:
        return "pending" if self.it.review.state == "PENDING" else "submitted"

    def diff_hunk(self) -> str:
        return self.it.thread.hunk

    def original_commit(self) -> ObjectAt:
        return ObjectAt(self.it.pull.repo, self.it.thread.sha)

    def pull_request_review(self) -> records.Review:
        return self.it.review

    def reply_to(self) -> records.ReviewComment | None:
        first = self.it.thread.comments[0]
        return None if first is self.it else first
