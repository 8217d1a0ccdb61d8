"""Comments on a diff: where they may go, the pending review that holds them, and outdating."""

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from stacktool.sandbox.git.objects import Objects
from stacktool.sandbox.model import reviews
from stacktool.sandbox.model.records import Pull, Review, ReviewComment, Thread
from stacktool.sandbox.model.refusals import Invalid, Refusal

_MAX_BODY = 65_536
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")

Places = dict[tuple[str, int], tuple[list[str], int]]
"""The hunk of each side and line, and its row in there."""


def review(
    pull: Pull,
    who: str,
    state: str | None,
    body: str,
    sha: str | None,
    drafts: Sequence[Mapping[str, Any]],
) -> Review:
    """Create a review with all its inline comments, or refuse it whole.

    Without a `state` it stays pending.
    """
    if who in pull.pending_reviews:
        raise Invalid("User can only have one pending review per pull request")
    if sha not in (None, pull.head_sha) and sha not in [commit.sha for commit in pull.commits]:
        raise Invalid("The commitOID is not part of the pull request")
    if state in ("COMMENTED", "CHANGES_REQUESTED") and not (body.strip() or drafts):
        raise Invalid("You need to leave a comment indicating the requested changes.")
    it = Review(pull=pull, author=who, state="PENDING", sha=sha or pull.head_sha, body=body)
    placed = [(place(pull, it.sha, **_without_body(d)), _checked(d["body"])) for d in drafts]
    if state:
        reviews.publish(it, state)
    else:
        pull.pending_reviews[who] = pull.repo.site.register(it)
    for thread, text in placed:
        add_comment(thread, it, text)
    return it


def submit_pending(pull: Pull, who: str, state: str, body: str | None = None) -> Review:
    if who not in pull.pending_reviews:
        raise Invalid("Could not submit the pull request review")
    it = reviews.publish(pull.pending_reviews[who], state)
    it.body = body or it.body
    return pull.pending_reviews.pop(who)


def place(
    pull: Pull,
    sha: str,
    path: str = "",
    line: int | None = None,
    side: str = "RIGHT",
    start_line: int | None = None,
    start_side: str = "RIGHT",
) -> Thread:
    """Return a new, empty thread on these lines, or refuse unless they are in one hunk."""
    base = pull.repo.history.merge_base(pull.base_tip, sha) or pull.base_sha
    places = _places(pull.repo.objects, base, sha).get(path)
    if places is None:
        raise Invalid("Path could not be resolved")
    if line is None or (side, line) not in places:
        raise Invalid("Line could not be resolved")
    hunk, row = places[side, line]
    if start_line is not None:
        first = places.get((start_side, start_line))
        if not first or first[0] is not hunk or first[1] >= row:
            raise Invalid("Start line must precede the end line, in the same hunk")
    thread = Thread(pull=pull, path=path, base=base, sha=sha, line=line, side=side)
    thread.start_line, thread.start_side = start_line, start_side if start_line else None
    thread.hunk = "\n".join(hunk[: row + 1])
    return thread


def on_file(pull: Pull, path: str) -> Thread:
    """Return a new, empty thread on a whole file."""
    return Thread(pull=pull, path=path, base=pull.merge_base, sha=pull.head_sha)


def comment(thread: Thread, who: str, body: str) -> ReviewComment:
    """Add a comment to a thread, in its author's pending review or in a review of its own."""
    pull, text = thread.pull, _checked(body)
    holder = pull.pending_reviews.get(who) or reviews.add_review(pull, who, "COMMENTED")
    return add_comment(thread, holder, text)


def add_comment(thread: Thread, holder: Review, body: str) -> ReviewComment:
    site = thread.pull.repo.site
    if not thread.comments:
        thread.pull.threads.append(site.register(thread))
    it = ReviewComment(thread=thread, review=holder, author=holder.author, body=body)
    thread.comments.append(site.register(it))
    return it


def may_resolve(thread: Thread, who: str) -> bool:
    return who == thread.pull.author or thread.pull.repo.allows(who, "write")


def resolve(thread: Thread, who: str, resolved: bool) -> None:
    if not may_resolve(thread, who):
        raise Refusal(403, f"{who} does not have the correct permissions to resolve this thread")
    thread.resolved, thread.resolved_by = resolved, who if resolved else None


def present_line(thread: Thread) -> int | None:
    """Return the present number of a thread's last line, or None if its lines have changed."""
    pull, is_left = thread.pull, thread.side == "LEFT"
    then, now = (thread.base, pull.merge_base) if is_left else (thread.sha, pull.head_sha)
    if thread.line is None or then == now:
        return thread.line
    old, new = (pull.repo.history.files(sha).get(thread.path, "") for sha in (then, now))
    first = thread.start_line or thread.line
    kept = (b - a for a, b, size in _matches(old, new) if a < first and thread.line <= a + size)
    return next((thread.line + shift for shift in kept), None)


def _without_body(draft: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in draft.items() if key != "body"}


def _checked(body: str) -> str:
    if not body.strip() or len(body) > _MAX_BODY:
        raise Invalid("Body can't be blank" if not body.strip() else "Body is too long")
    return body


@lru_cache(maxsize=256)
def _matches(old: str, new: str) -> Sequence[tuple[int, int, int]]:
    return SequenceMatcher(None, old.split("\n"), new.split("\n")).get_matching_blocks()


@lru_cache(maxsize=64)
def _places(objects: Objects, base: str, sha: str) -> dict[str, Places]:
    """Return, for each file of a diff, the lines on which a comment can be made."""
    patch = objects.run("diff-tree", "-p", "-M", base, sha).stdout.decode(errors="replace")
    names = objects.run("diff-tree", "-r", "-M", "-z", "--name-only", base, sha).stdout
    pieces = re.split(r"^(diff --git .*)\n", patch, flags=re.MULTILINE)[1:]
    # A file that becomes a link, or the reverse, has two parts under the same header.
    files: dict[str, Places] = {}
    for header, part in zip(pieces[::2], pieces[1::2], strict=True):
        files.setdefault(header, {}).update(_of_file(part))
    return dict(zip(names.decode(errors="replace").split("\0"), files.values(), strict=False))


def _of_file(patch: str) -> Places:
    """Return the lines of one file's patch on which a comment can be made."""
    places: Places = {}
    hunk: list[str] = []
    old = new = 0
    for text in patch.split("\n"):
        if header := _HUNK.match(text):
            hunk, old, new = [text], int(header[1]), int(header[2])
        elif hunk and text[:1] in (" ", "-", "+"):
            if text[0] != "+":
                places["LEFT", old], old = (hunk, len(hunk)), old + 1
            if text[0] != "-":
                places["RIGHT", new], new = (hunk, len(hunk)), new + 1
            hunk.append(text)
    return places
