"""`comments`: what people have said about the stack, at its place in the present files.

The field names are those of `--json`.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from stacktool.commands.review.apply import applicable
from stacktool.read.remote import read_remote_stack
from stacktool.review.comment_positions import Place, PositionFinder
from stacktool.review.shown_revisions import ReviewNotes
from stacktool.review.threads import NamedThread, read_changes, threads_of, with_discussions
from stacktool.stack.commits import readable
from stacktool.stack.folds import folds_in
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.threads import GivenReview, Remark, Side, last_suggestion
from stacktool.values import Value
from stacktool.workspace.context import Context

_AROUND = 2


class Said(Value, frozen=True):
    author: str
    body: str
    date: str
    url: str


class Summary(Said, frozen=True):
    state: Literal["approved", "changes-requested", "commented", "dismissed"]


class CodeLine(Value, frozen=True):
    line: int
    text: str
    commented: bool


class Location(Value, frozen=True):
    path: str
    """From the top of the clone."""
    state: Literal["present", "gone", "unknown"]
    """`unknown` if the revision that was commented on cannot be fetched."""
    local: bool = False
    """Whether it counts in the working tree, and not in the pull request's head."""
    line: int | None = None
    """None unless it is `present`, and for a file as a whole."""
    end_line: int | None = None
    near: int | None = None
    """Where lines that are `gone` used to be. None if their file is gone too."""


class ShownThread(Value, frozen=True):
    id: str
    url: str
    location: Location
    side: Side
    resolved: bool
    awaits_you: bool
    """Someone else spoke last, and you opened the pull request or have spoken in the thread."""
    suggestion: str | None
    applicable: bool
    """Whether `apply` would take its suggestion."""
    code: tuple[CodeLine, ...]
    """The commented code as it is now, or as it was if its lines are gone."""
    comments: tuple[Said, ...]


class CommentedChange(Value, frozen=True):
    number: int
    url: str
    title: str
    threads: tuple[ShownThread, ...]
    reviews: tuple[Summary, ...]
    comments: tuple[Said, ...]
    resolved_left_out: int
    pending_review: bool
    """You have begun a review on the web, which is not shown."""


class CommentsResult(Value, frozen=True):
    changes: tuple[CommentedChange, ...]
    """Bottom first."""
    root: str
    """The top of the clone."""


def comments(context: Context, name: str | None, *, every: bool = False) -> CommentsResult:
    """Return the threads, reviews and comments of the named change, or of the user's stack.

    `every` adds resolved threads, and what bots have said in the conversation.
    """
    stack, changes = read_changes(with_discussions(context), name)
    changes = [one for change in changes for one in (change, *_folded_into(context, change))]
    described = describe(context, stack, changes, every=every)
    _note_for_completion(context, described)
    return CommentsResult(described, str(context.repo.root))


def _note_for_completion(context: Context, changes: Sequence[CommentedChange]) -> None:
    """Keep the ids of the threads that are shown, for the shell to offer."""
    notes = ReviewNotes(context.repo)
    for change in changes:
        notes.value.threads.pop(change.url, None)
        if change.threads:
            gists = ((t.id, f"{t.location.path} {t.comments[0].body}") for t in change.threads)
            notes.value.threads[change.url] = {id_: gist[:100] for id_, gist in gists}
    notes.offer()


def _folded_into(context: Context, change: Submitted) -> list[Submitted]:
    """Return the pull requests that were folded into this change."""
    if not (numbers := [fold.number for fold in folds_in(change.pull.body) if not fold.objector]):
        return []
    known = read_remote_stack(with_discussions(context), change.number, also=numbers).known
    return [known[number] for number in numbers if number in known]


def describe(
    context: Context, stack: Stack, changes: Sequence[Submitted], *, every: bool
) -> tuple[CommentedChange, ...]:
    """Return what was said about each change, with its threads placed in the present files."""
    shown = {
        c.number: [t for t in threads_of(c.pull) if every or not t.thread.resolved] for c in changes
    }
    anchors = {t.id: (c, t.thread.anchor) for c in changes for t in shown[c.number]}
    places, viewer = PositionFinder(context, stack).places(anchors), stack.view.viewer
    to_apply = applicable(context, stack, [t for threads in shown.values() for t in threads])

    def is_shown(remark: Remark) -> bool:
        return bool(remark.body.strip()) and (every or not remark.by_bot)

    def of(change: Submitted) -> CommentedChange:
        pull, said = change.pull, change.pull.discussion
        threads = [_thread(t, places.get(t.id), viewer, to_apply) for t in shown[pull.number]]
        threads.sort(key=lambda t: (t.location.path, t.location.line or t.location.near or 0))
        return CommentedChange(
            number=pull.number,
            url=pull.url,
            title=pull.title,
            threads=tuple(threads),
            reviews=tuple(map(_summary, filter(is_shown, said.reviews))),
            comments=tuple(map(_said, filter(is_shown, said.comments))),
            resolved_left_out=len(said.threads) - len(threads),
            pending_review=said.has_pending_review,
        )

    return tuple(map(of, changes))


def location(path: str, place: Place | None) -> Location:
    """Turn the place of a comment's lines into the path and line numbers that are shown."""
    if not place:
        return Location(path, "unknown")
    spot, lines = place.spot, place.spot.lines
    if not spot.is_intact:
        near = lines.start + 1 if place.text is not None else None
        return Location(spot.path, "gone", place.is_local, near=near)
    numbers = (lines.start + 1, lines.stop) if lines else (None, None)
    return Location(spot.path, "present", place.is_local, *numbers)


def _thread(
    named: NamedThread, place: Place | None, viewer: str, to_apply: set[str]
) -> ShownThread:
    """Describe a thread for display, with its location, its code and its comments."""
    thread, suggested = named.thread, last_suggestion(named.thread)
    is_party = viewer in (named.pull.author, *(remark.author for remark in thread.remarks))
    return ShownThread(
        id=named.id,
        url=thread.remarks[0].url,
        location=location(thread.anchor.path, place),
        side=thread.anchor.side,
        resolved=thread.resolved,
        awaits_you=is_party and thread.awaits(viewer),
        suggestion=suggested and "".join(f"{line}\n" for line in suggested[1][0]),
        applicable=named.id in to_apply,
        code=_code(place) if place else (),
        comments=tuple(map(_said, thread.remarks)),
    )


def _code(place: Place) -> tuple[CodeLine, ...]:
    """Return the commented lines with some context, or as they were if they are gone."""
    shown = place if place.spot.is_intact else place.origin
    lines, text = shown.spot.lines, shown.text or []
    around = range(max(lines.start - _AROUND, 0), min(lines.stop + _AROUND, len(text)))
    return tuple(CodeLine(at + 1, readable(text[at]), at in lines) for at in around if lines)


def _said(remark: Remark) -> Said:
    date = datetime.fromtimestamp(remark.created, UTC).isoformat()
    return Said(remark.author, remark.text, date, remark.url)


def _summary(review: GivenReview) -> Summary:
    said = _said(review)
    return Summary(said.author, said.body, said.date, said.url, review.state)
