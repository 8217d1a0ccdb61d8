"""A review as a file: a quoted patch, and whatever the reviewer types between its lines.

    >| stacktool:review 12 HEAD [SINCE]     which patch this is
    verdict: comment
    The summary.
    > diff --git a/f b/f
    > @@ -1 +1,2 @@
    [
    > +one
    > +two
    About both lines.
    >| thread 12-3f9a
    >|   bob: Why?
    A reply.

The patch can be made again from the first line. So a quoted line that is not its next line is the
reviewer's own quotation, and damage to the patch cannot send a comment to the wrong line.
`review/quoted_patch.py` decides which is which where the two read the same.
"""

import re
from collections.abc import Iterator, Sequence

from stacktool.errors import UsageError
from stacktool.review.quoted_patch import Line, QuotedPatch, visible_end
from stacktool.stack import markdown
from stacktool.stack.commits import decode, encode, readable
from stacktool.stack.plain import printable
from stacktool.stack.threads import Anchor, NewComment, Remark, Side, Verdict, suggestions
from stacktool.values import Value, replace

VERDICTS: dict[str, Verdict] = {
    "comment": "commented",
    "approve": "approved",
    "request-changes": "changes-requested",
}
_WORDS = {verdict: word for word, verdict in VERDICTS.items()}
_NOTE = ">|"
_HELP = """\
Type a summary below the verdict, and a comment below the line that it is about.
For several lines, put a line with only [ above the first. A ```suggestion block
proposes new lines. Text below a thread is a reply. Leave the quoted lines as they are.
The verdict is comment, approve or request-changes."""
_PIN = re.compile(
    r"^>\| stacktool:review ([0-9]{1,9}) ([0-9a-f]{40,64})(?: ([0-9a-f]{40,64}))?\s*$"
)
_THREAD = re.compile(r">\| thread ([0-9]+-[0-9a-f]+)")
_VERDICT = re.compile(r"^[ \t]*verdict[ \t]*:[ \t]*(.*)", re.IGNORECASE | re.MULTILINE)
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_FILE = "diff --git "


class Pin(Value, frozen=True):
    """The pull request and revision that a draft reviews, and the one it is compared with."""

    number: int
    head: str
    since: str | None = None


class Row(Value, frozen=True):
    """A line of a patch."""

    text: str
    path: str
    hunk: int = 0
    old: int | None = None
    new: int | None = None

    @property
    def place(self) -> tuple[str, Side, int] | None:
        """The path, side and line number of a line of code. None for a header."""
        side: Side = "new" if self.new else "old"
        return (self.path, side, line) if (line := self.new or self.old) else None

    def quoted(self, *, with_return: bool = False) -> str:
        """Return the line as a draft quotes it, with marks for trailing spaces if it is changed."""
        text = readable(self.text if with_return else self.text.removesuffix("\r"))
        is_changed = bool(self.old) != bool(self.new)
        return f"> {printable(visible_end(text) if is_changed else text.rstrip())}".rstrip()


class Note(Value, frozen=True):
    """A comment typed below some lines of the patch. Below a header, it is about the file."""

    rows: tuple[Row, ...]
    body: str


class Typed(Value, frozen=True):
    """All that the reviewer has typed into the draft for one pull request."""

    verdict: Verdict = "commented"
    summary: str = ""
    notes: tuple[Note, ...] = ()
    replies: tuple[tuple[str, str], ...] = ()
    """The thread's id, and the text."""


class QuotedThread(Value, frozen=True):
    """An existing review thread, as it is shown in a draft."""

    id: str
    path: str
    place: tuple[str, Side, int] | None
    """None if it is on the file, or its lines are gone."""
    resolved: bool
    remarks: Sequence[Remark]


def rows_of(patch: str) -> list[Row]:
    """Split the text of a patch into lines, each with its path, hunk and line numbers."""
    rows: list[Row] = []
    for part in re.split(f"^(?={_FILE})", patch, flags=re.MULTILINE)[1:]:
        lines = part.removesuffix("\n").split("\n")
        path, hunk, old, new = _path_of(lines), 0, 0, 0
        for text in lines:
            if header := _HUNK.match(text):
                hunk, old, new = len(rows), int(header[1]), int(header[2])
            mark = text[:1] if hunk else "@"
            is_old, is_new = mark in (" ", "-", ""), mark in (" ", "+", "")
            rows.append(Row(text, path, hunk, old if is_old else None, new if is_new else None))
            old, new = old + is_old, new + is_new
    return rows


def _path_of(lines: Sequence[str]) -> str:
    """Return the new path of a file, from the header lines of its diff.

    Without a rename, the header has one name twice. git quotes an odd name as C does.
    """
    both = lines[0].removeprefix(_FILE)
    renamed = next((t[10:] for t in lines[:6] if t.startswith("rename to ")), None)
    name = renamed or both[len(both) // 2 + 1 :]
    if name.startswith('"'):
        name = decode(encode(name[1:-1]).decode("unicode_escape").encode("latin-1"))
    return name if renamed else name.removeprefix("b/")


def render(
    pin: Pin,
    about: Sequence[str],
    verdict: Verdict,
    rows: Sequence[Row],
    threads: Sequence[QuotedThread],
) -> str:
    """Return a new draft: the header, and the quoted patch with each thread below its line."""
    lines = [f"{_NOTE} stacktool:review {pin.number} {pin.head} {pin.since or ''}".rstrip()]
    lines += [
        *_noted("\n".join(about)),
        _NOTE,
        *_noted(_HELP),
        f"verdict: {_WORDS[verdict]}",
        "",
        "",
    ]
    places = {row.place: at for at, row in enumerate(rows) if row.place}
    places |= {(row.path, "old", row.old): at for at, row in enumerate(rows) if row.old}
    tops = {row.path: at for at, row in enumerate(rows) if not row.hunk}
    below: dict[int, list[str]] = {}
    for thread in threads:
        at = places.get(thread.place) if thread.place else None
        where = "" if at else f" on {printable(thread.path)}"
        quoted = below.setdefault(at or tops.get(thread.path, len(rows)), [])
        quoted.append(f"{_NOTE} thread {thread.id}{where}{' (resolved)' * thread.resolved}")
        quoted += (line for one in thread.remarks for line in _noted(f"{one.author}: {one.body}"))
    # In a hunk whose lines all end in a carriage return, a mark on each would say nothing.
    with_line_feeds = {row.hunk for row in rows if row.place and not row.text.endswith("\r")}
    for at, row in enumerate(rows):
        lines += [row.quoted(with_return=row.hunk in with_line_feeds), *below.get(at, ())]
    return "\n".join([*lines, *below.get(len(rows), ()), ""])


def with_verdict(draft: str, verdict: Verdict) -> str:
    """Return the draft with its verdict line set to `verdict`."""
    return _VERDICT.sub(f"verdict: {_WORDS[verdict]}", draft, count=1)


def _noted(text: str) -> Iterator[str]:
    """Yield the lines of `text` as `>|` lines, indented so that none can pass for a marker."""
    return (f"{_NOTE}   {printable(line)}".rstrip() for line in text.rstrip().split("\n"))


def sections(text: str, name: str) -> list[tuple[Pin, list[tuple[int, str]]]]:
    """Split a draft into each pull request's pin and numbered lines.

    Raises `UsageError` if it does not start with a pin.
    """
    found: list[tuple[Pin, list[tuple[int, str]]]] = []
    for at, line in enumerate(text.split("\n"), 1):
        if pin := _PIN.match(line):
            found.append((Pin(int(pin[1]), pin[2], pin[3]), []))
        elif found:
            found[-1][1].append((at, line))
        elif line.strip():
            break
    if not found:
        raise UsageError(
            f"{name} does not start with the line that says which revision it reviews",
            hint="Keep the first line of `stacktool review PR --print` as the first.",
        )
    return found


def _fence_after(fence: str, line: str) -> str:
    """Return the fence of the code block that is open after `line`, or "" if none is.

    `fence` is the one that was open before the line.
    """
    if fence:
        is_end = line.strip().startswith(fence) and not line.rstrip().strip(f" {fence[0]}")
        return "" if is_end else fence
    opening = re.match(r" {0,3}(`{3,}+(?!.*`)|~{3,})", line)
    return opening[1] if opening else ""


def _without_notes(lines: Sequence[tuple[int, str]]) -> Iterator[Line]:
    """Yield the draft's lines but for the `>|` ones, each with whether it is in a code block."""
    fence = ""
    for number, text in lines:
        if not text.startswith(_NOTE):
            fence = _fence_after(fence, text)
            yield Line(number, text, bool(fence))


class _Parser:
    """Reads a draft line by line, and collects the verdict, summary, comments and replies."""

    def __init__(self, lines: Sequence[tuple[int, str]], rows: Sequence[Row], name: str) -> None:
        self._rows, self._name = rows, name
        self._patch = QuotedPatch([(row.path, row.quoted()) for row in rows])
        self._match = self._patch.match(list(_without_notes(lines)))
        self.typed = Typed()
        self._next, self._line = 0, 0
        self._text: list[str] = []
        self._thread: str | None = None
        self._range: int | None = None
        self._fence = ""
        self._has_verdict = False
        self._first_quote = 0

    def feed(self, number: int, line: str) -> None:
        """Take the draft's next line, which is part of the patch, a marker, or typed text."""
        self._line, bare = number, line.rstrip()
        if number in self._match.doubt:
            raise self._error(
                f"either this line or line {self._match.doubt[-1]} is the patch's, and the other "
                "is yours. Put a space before each > that you typed"
            )
        if (row := self._match.rows.get(number)) is not None:
            if row > self._next and not self._fence:
                self._check_whole(row)
            self._advance(row)
        elif self._fence and not bare.startswith(_NOTE):
            self._fence = _fence_after(self._fence, line)
            self._text.append(line)
        elif thread := _THREAD.match(bare):
            self._flush()
            self._thread = thread[1]
        elif bare.strip() == "[":
            self._flush()
            self._range = self._next
        elif not self._take_verdict(bare):
            self._take_text(line)

    def _take_text(self, line: str) -> None:
        """Add a line that the reviewer typed to the text being collected."""
        if re.match(r">\| ?\S", line):
            raise self._error(f"a line that starts with {_NOTE} is not sent. Remove that prefix")
        closes_range = line.strip() == "]" and self._range is not None and not any(self._text)
        if not (line.startswith(_NOTE) or closes_range):
            self._fence = _fence_after("", line)
            if line.startswith(">") and not any(text.startswith(">") for text in self._text):
                self._first_quote = self._line
            self._text.append(line)

    def finish(self) -> Typed:
        """Check the end of the draft, and return all that was typed."""
        if self._next < len(self._rows):
            self._check_whole(len(self._rows))
        self._flush()
        if self._range is not None:
            raise self._error("a [ has no comment below its lines")
        return self.typed

    def _check_whole(self, resumes_at: int) -> None:
        """Raise if the patch's rows missing before `resumes_at` were edited and not deleted."""
        if self._patch.has_remains(self._text, self._next, resumes_at):
            self._line = self._first_quote or self._line
            lacking = self._rows[self._next].quoted()
            raise self._error(f"the quoted patch has been edited. It lacks: {lacking}")

    def _advance(self, at: int) -> None:
        """End the text being collected, and move past the patch's row `at`."""
        self._flush()
        self._next, self._thread = at + 1, None

    def _take_verdict(self, line: str) -> bool:
        """Record the verdict if the line gives one, and return whether it does.

        Below the real one, "Verdict: fine by me" is prose. Raises for an unknown, misplaced or
        second verdict.
        """
        if not (found := _VERDICT.fullmatch(line)):
            return False
        if not (verdict := VERDICTS.get(found[1].lower().replace(" ", "-"))):
            if self._has_verdict or self._next:
                return False
            words = ", ".join(VERDICTS)
            raise self._error(f"the verdict is {found[1]!r}, and must be one of {words}")
        if self._next:
            raise self._error("the verdict belongs above the quoted patch")
        # A new draft says "comment", which people leave there as they type their own.
        if self.typed.verdict not in ("commented", verdict):
            raise self._error("this is a second verdict")
        self.typed, self._has_verdict = replace(self.typed, verdict=verdict), True
        return True

    def _flush(self) -> None:
        """File the collected text as a reply, as part of the summary, or as a comment.

        Raises for an open code block, a range beyond one hunk, or a suggestion on a removed line.
        """
        if self._fence:
            raise self._error(f"a block of code that starts with {self._fence} is never closed")
        body, self._text, typed = "\n".join(self._text).rstrip(), [], self.typed
        body = re.sub(r"\A\s*\n", "", body)
        if body and self._thread:
            self.typed = replace(typed, replies=(*typed.replies, (self._thread, body)))
        elif body and not self._next:
            self.typed = replace(typed, summary=f"{typed.summary}\n\n{body}".lstrip("\n"))
        elif body:
            rows = tuple(
                self._rows[self._next - 1 if self._range is None else self._range : self._next]
            )
            if self._range is not None and not (
                rows and rows[0].place and rows[0].hunk == rows[-1].hunk
            ):
                raise self._error("the lines from a [ to its comment must be lines of one hunk")
            rows = tuple(row for row in rows if row.place) or self._before_marker(rows[-1])
            if rows[-1].place and not rows[-1].new and suggestions(body):
                raise self._error("the suggestion above is on a removed line")
            self.typed, self._range = replace(typed, notes=(*typed.notes, Note(rows, body))), None

    def _before_marker(self, row: Row) -> tuple[Row, ...]:
        """Return the row, or the one above if it is git's "No newline at end of file"."""
        return (self._rows[self._next - 2] if row.text.startswith("\\") else row,)

    def _error(self, problem: str) -> UsageError:
        return UsageError(
            f"{self._name}:{self._line}: {problem}",
            hint="Nothing was sent. Fix that, and try again.",
        )


def parse(lines: Sequence[tuple[int, str]], rows: Sequence[Row], name: str) -> Typed:
    """Return what the reviewer typed in a draft's `lines`, which quote the patch `rows`."""
    parser = _Parser(lines, rows, name)
    for number, line in lines:
        parser.feed(number, line)
    return parser.finish()


def rebased(
    notes: Sequence[Note], then: Sequence[Row], now: Sequence[Row]
) -> tuple[Note, ...] | None:
    """Move comments from the patch `then` to the same lines of the rebased patch `now`.

    Return None if the two differ in more than their line numbers.
    """
    before, after = ([row for row in rows if row.place] for rows in (then, now))
    if [(row.path, row.text) for row in before] != [(row.path, row.text) for row in after]:
        return None
    moved = {(a.place, a.text): b for a, b in zip(before, after, strict=True)}
    rows = [
        tuple(moved.get((row.place, row.text)) if row.place else row for row in n.rows)
        for n in notes
    ]
    if not all(map(all, rows)):
        return None
    return tuple(Note(tuple(filter(None, new)), n.body) for n, new in zip(notes, rows, strict=True))


def placed(
    notes: Sequence[Note], whole: Sequence[Row], *, has_old_side: bool
) -> tuple[list[NewComment], list[str]]:
    """Sort comments into inline comments, and paragraphs for the review's summary.

    The forge takes inline comments only on lines of the pull request's own diff, which is `whole`.
    """
    hunks = {row.place: row.hunk for row in whole if row.place and (row.new or has_old_side)}
    inline, loose = [], []
    for note in notes:
        rows = note.rows
        # A suggestion replaces new lines, so the old ones among them are beside the point.
        if rows[-1].new and (suggestions(note.body) or not has_old_side):
            rows = tuple(row for row in rows if row.new)
        first, last = rows[0].place, rows[-1].place
        if first and last and hunks.get(first, -1) == hunks.get(last):
            start = first[2] if first != last else None
            inline.append(
                NewComment(Anchor(last[0], None, last[2], start, last[1], first[1]), note.body)
            )
        else:
            code = [f"    {readable(row.text)}" for row in note.rows if row.place]
            loose.append(
                "\n\n".join(
                    filter(None, [f"On {markdown.code(rows[0].path)}:", "\n".join(code), note.body])
                )
            )
    return inline, loose
