"""`review`: show a patch with its threads, and send what the reviewer made of it as one review.

The field names of the results are those of `--json`.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from stacktool.commands.review.answers import Edit, check_nothing_pending, checked
from stacktool.errors import Refused, StacktoolError, UsageError
from stacktool.git.diffs import DEFAULT_DIFF_SETTINGS, Comparison, interdiff, patch_text
from stacktool.git.text_editor import keeping
from stacktool.policy.files import own_text
from stacktool.read.remote import read_remote_stack
from stacktool.review.comment_positions import PositionFinder, has_changed, patch_at
from stacktool.review.draft import (
    Pin,
    QuotedThread,
    Row,
    Typed,
    parse,
    placed,
    rebased,
    render,
    rows_of,
    sections,
    with_verdict,
)
from stacktool.review.shown_revisions import ReviewNotes, draft_path, note_shown
from stacktool.review.threads import NamedThread, find_threads, threads_of, with_discussions
from stacktool.stack.commits import short
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import PullRequest
from stacktool.stack.table import without_table
from stacktool.stack.threads import NewComment, NewReview, Side, Verdict
from stacktool.values import Value, replace
from stacktool.workspace.context import Context


class ReviewOptions(Value, frozen=True):
    verdict: Verdict | None = None
    """The verdict from the flags. It overrules a file's, but not one typed in the editor."""
    message: str | None = None
    stack: bool = False
    since_review: bool = False
    dry_run: bool = False


class InlineComment(Value, frozen=True):
    path: str
    line: int | None
    start_line: int | None
    side: Side
    body: str


class ReviewedChange(Value, frozen=True):
    number: int
    url: str
    title: str
    commit: str
    """The revision that was shown, and that the review is pinned to."""
    action: Literal["printed", "sent", "already-sent", "empty"]
    verdict: Verdict | None = None
    comments: int = 0
    inline: tuple[InlineComment, ...] = ()
    replies: int = 0
    draft: str | None = None
    """What `--print` prints, and `--file` takes."""


class ReviewResult(Value, frozen=True):
    changes: tuple[ReviewedChange, ...]
    """Bottom first."""


class _Outgoing(Value, frozen=True):
    """A review and the replies to threads that are about to be sent for one change."""

    change: Submitted
    review: NewReview
    replies: tuple[tuple[NamedThread, str], ...]

    @property
    def is_review(self) -> bool:
        """Whether there is a verdict, a summary or an inline comment to send."""
        review = self.review
        return bool(review.body or review.comments or review.verdict != "commented")


class Reviewer:
    """One run of `review`, on a pull request and with `--stack` on others' changes below it."""

    def __init__(self, context: Context, number: int, options: ReviewOptions) -> None:
        self._context, self._number, self._options = with_discussions(context), number, options
        self._stack = self._read()
        self._done: list[ReviewedChange] = []
        top = self._stack.known[number]
        below = self._stack.path_to(top)[:-1] if options.stack else []
        others = (c for c in below if c.is_pending and c.pull.author != self._stack.view.viewer)
        self._changes = [*others, top]

    def show(self) -> ReviewResult:
        """Return a review draft for each change, to be printed."""
        for change in self._changes:
            text, pull = self._draft(change), change.pull
            self._done.append(
                ReviewedChange(
                    pull.number, pull.url, pull.title, change.head, "printed", draft=text
                )
            )
        return self._result()

    def give_verdict(self) -> ReviewResult:
        """Send the options' verdict on the revision last shown here, or else on the newest."""
        shown = ReviewNotes(self._context.repo).value.shown
        pins = (Pin(c.number, shown.get(c.pull.url, c.head)) for c in self._changes)
        self._send(
            [self._plan(pin, Typed(self._options.verdict or "commented"), []) for pin in pins]
        )
        for change in self._changes:
            if (path := self._path(change)).exists():
                self._context.progress.notice(f"The draft in {path} was not sent.")
        return self._result()

    def send_file(self, data: bytes, name: str) -> ReviewResult:
        """Send the reviews in a filled-in draft. `name` is the file's name, for errors."""
        self._send(self._plans(own_text(data, name), name, self._changes, self._options.verdict))
        return self._result()

    def edit(self, edit: Edit) -> ReviewResult:
        """Open each change's draft in the text editor, and send it before opening the next."""
        for change in self._changes:
            check_nothing_pending(change.pull)
        for number in [change.number for change in self._changes]:
            try:
                with keeping(self._path(self._stack.known[number])):
                    self._edit_one(self._stack.known[number], edit)
            except StacktoolError as error:
                error.result = self._result()
                raise
        return self._result()

    def _edit_one(self, change: Submitted, edit: Edit) -> None:
        """Let the user edit a change's new or saved draft, send it, and delete the file.

        An edited draft is kept after a failure or a dry run. The stack is read again before
        sending.
        """
        path, fresh = self._path(change), None
        if not path.exists():
            path.write_bytes(fresh := self._draft(change).encode())
        else:
            self._context.progress.notice(f"Going on with your draft for #{change.number}.")
            if verdict := self._options.verdict:
                path.write_bytes(with_verdict(own_text(path.read_bytes(), path), verdict).encode())
        try:
            edit(path)
            self._stack, text = self._read(), own_text(path.read_bytes(), path)
            plans = self._plans(text, path.name, [change], None) if text.strip() else []
            self._send(plans or [_Outgoing(change, NewReview(change.head, "commented"), ())])
            if not self._options.dry_run:
                path.unlink()
        finally:
            # With nothing typed, it would only hold the next review to an old revision.
            if path.exists() and path.read_bytes() == fresh:
                path.unlink()

    def _read(self) -> Stack:
        self._context.progress.step("Reading the pull request")
        stack = read_remote_stack(self._context, self._number)
        self._context.memory.offer()
        return stack

    def _result(self) -> ReviewResult:
        return ReviewResult(tuple(self._done))

    def _path(self, change: Submitted) -> Path:
        """Return the path of the file that holds the draft review of a change."""
        return draft_path(self._context.repo, f"review-{change.number}.diff")

    def _rows(self, change: Submitted, head: str, since: str | None) -> list[Row]:
        """Return the lines of the patch at revision `head`, or of its changes since `since`."""
        context = self._context
        new, old = patch_at(context, change, head), patch_at(context, change, since)
        if not new or (since and not old):
            raise Refused(
                f"the revision of #{change.number} that you were shown is gone",
                hint=f"Start again from `stacktool review {change.number} --print`.",
            )
        comparisons = interdiff(context.repo, old, new) if old else [Comparison(*new)]
        patches = (patch_text(context.repo, one, DEFAULT_DIFF_SETTINGS) for one in comparisons)
        return rows_of("".join(patches))

    def _draft(self, change: Submitted) -> str:
        """Return the text of a new review draft, and remember which revision it shows."""
        context, pull, options = self._context, change.pull, self._options
        about = [f"#{pull.number} {pull.title}", f"by {pull.author}, {pull.url}"]
        about += ["", text] if (text := without_table(pull.body).strip()) else []
        look = pull.discussion.last_looks().get(self._stack.view.viewer)
        since = look.commit if look and options.since_review else None
        if since and not patch_at(context, change, since):
            since = None
        rows = self._rows(change, change.head, since)
        if since:
            what = "Only what" if rows else "Nothing"
            about += ["", f"{what} has changed since your review of {short(since)}."]
        elif options.since_review:
            about += [
                "",
                "You have no earlier review to compare with, so this is all of it.",
            ]
        note_shown(context.repo, {pull.url: change.head})
        pin, verdict = Pin(pull.number, change.head, since), options.verdict or "commented"
        return render(pin, about, verdict, rows, list(self._threads(change)))

    def _threads(self, change: Submitted) -> Iterator[QuotedThread]:
        """Yield a change's threads, each with the line of the present patch that it is on."""
        named = threads_of(change.pull)
        finder = PositionFinder(self._context, self._stack)
        origins = finder.origins({one.id: (change, one.thread.anchor) for one in named})
        spots = finder.into(
            {
                t.id: origins[t.id]
                for t in named
                if t.id in origins and t.thread.anchor.side == "new"
            },
            change.head,
        )
        spots |= finder.into(
            {id_: origin for id_, origin in origins.items() if id_ not in spots}, change.base
        )
        for one in named:
            anchor, spot = one.thread.anchor, spots.get(one.id)
            path = spot.path if spot and anchor.side == "new" else anchor.path
            place = (
                (path, anchor.side, spot.lines.stop)
                if spot and spot.is_intact and spot.lines
                else None
            )
            yield QuotedThread(one.id, path, place, one.thread.resolved, one.thread.remarks)

    def _plans(
        self, text: str, name: str, changes: Sequence[Submitted], verdict: Verdict | None
    ) -> list[_Outgoing]:
        """Parse a filled-in draft into what is to be sent for each pull request in it."""
        plans, wanted = [], {change.number for change in changes}
        for pin, lines in sections(text, name):
            if pin.number not in wanted:
                raise UsageError(
                    f"{name} has a review of #{pin.number} that this command does not cover",
                    hint="Name that pull request, or give `--stack` as you did for `--print`.",
                )
            wanted.remove(pin.number)
            change = self._stack.known[pin.number]
            rows = self._rows(change, pin.head, pin.since)
            whole = self._rows(change, pin.head, None) if pin.since else rows
            typed = parse(lines, rows, name)
            plans.append(self._plan(pin, replace(typed, verdict=verdict or typed.verdict), whole))
        return plans

    def _plan(self, pin: Pin, typed: Typed, whole: Sequence[Row]) -> _Outgoing:
        """Turn what was typed for one revision into a checked review and replies.

        `whole` is that revision's full patch. After a mere rebase, the review goes to the new head.
        """
        change, options = self._stack.known[pin.number], self._options
        is_stale = has_changed(self._context, change, pin.head)
        if pin.head != change.head and not is_stale:
            # It was only rebased. A rule on the latest push would not count the older commit,
            # and GitHub takes no comments on one that a force-push has replaced.
            now = self._rows(change, change.head, None) if typed.notes else whole
            if (notes := rebased(typed.notes, whole, now)) is not None:
                pin, typed, whole = replace(pin, head=change.head), replace(typed, notes=notes), now
        has_old_side = not (pin.since or change.shows_changes_below)
        inline, loose = placed(typed.notes, whole, has_old_side=has_old_side)
        body = "\n\n".join(filter(None, [options.message, typed.summary, *loose]))
        comments = tuple(NewComment(one.anchor, checked(one.body)) for one in inline)
        review = NewReview(pin.head, typed.verdict, body and checked(body), comments)
        self._check(change, review, is_stale)
        threads = (
            find_threads(self._context, [id_], self._stack.view)[0] for id_, _ in typed.replies
        )
        replies = zip(threads, (checked(text) for _, text in typed.replies), strict=True)
        return _Outgoing(change, review, tuple(replies))

    def _check(self, change: Submitted, review: NewReview, is_stale: bool) -> None:
        """Refuse a review that the forge would reject, or an approval of an outdated patch.

        Any other review of an outdated patch gets a notice.
        """
        number, pull = change.number, change.pull
        check_nothing_pending(pull)
        if review.verdict != "commented" and pull.author == self._stack.view.viewer:
            raise Refused(
                f"#{number} is your own pull request", hint="You can only `--comment` on it."
            )
        if review.verdict != "commented" and not pull.is_open:
            raise Refused(f"#{number} is {pull.state}", hint="You can only `--comment` on it.")
        if review.verdict == "changes-requested" and not review.body:
            raise UsageError(
                "a request for changes needs a summary", hint="Say what should change, with `-m`."
            )
        if is_stale and review.verdict == "approved":
            raise Refused(
                f"#{number} has changed since it was shown to you, so nothing was approved",
                details=[f"You saw {short(review.commit)}, and it is now {short(change.head)}."],
                hint=f"Look again with `stacktool review {number} --print`. "
                "With the verdict `comment`, what you typed goes to the revision that you saw.",
            )
        if is_stale:
            self._context.progress.notice(
                f"#{number} has changed meanwhile. Your review is of {short(review.commit)}."
            )

    def _send(self, plans: Sequence[_Outgoing]) -> None:
        """Send the replies and reviews that the forge does not have yet, and record the outcome."""
        forge, viewer = self._context.forge, self._stack.view.viewer
        for plan in plans:
            pull, review = plan.change.pull, plan.review
            is_new = plan.is_review and not self._was_sent(pull, review)
            replies = [
                (t, b)
                for t, b in plan.replies
                if not pull.discussion.has_said(viewer, b, t.thread.key)
            ]
            self._context.admit([pull])
            if not self._options.dry_run:
                for named, body in replies:
                    forge.review.reply(pull, named.thread, body)
                if is_new:
                    forge.review.submit(pull, review)
            self._done.append(
                ReviewedChange(
                    number=pull.number,
                    url=pull.url,
                    title=pull.title,
                    commit=review.commit,
                    action="sent"
                    if is_new or replies
                    else "already-sent"
                    if plan.is_review or plan.replies
                    else "empty",
                    verdict=review.verdict if plan.is_review else None,
                    comments=len(review.comments),
                    inline=tuple(map(_inline, review.comments)),
                    replies=len(plan.replies),
                )
            )

    def _was_sent(self, pull: PullRequest, review: NewReview) -> bool:
        """Return whether the user has sent this review already, so that it need not be repeated.

        Someone who is asked again has to answer again, even in the same words.
        """
        viewer = self._stack.view.viewer
        is_asked = viewer in pull.requested_reviewers and not review.comments
        return pull.discussion.has_review(viewer, review) and not is_asked


def _inline(comment: NewComment) -> InlineComment:
    at = comment.anchor
    return InlineComment(at.path, at.last, at.first, at.side, comment.body)
