"""Lines of a file, followed from one version of it to the next."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from stacktool.stack.absorbing import Hunk
from stacktool.values import Value, replace


class LineRange(Value, frozen=True):
    path: str
    lines: range
    """The line indexes, from zero. Empty for the file as a whole."""
    is_intact: bool = True
    """False if the lines were edited, so that `lines` only starts near where they were."""

    def after(self, hunks: Sequence[Hunk]) -> "LineRange":
        """Return where these lines are after a diff, marked as not intact if it touches them.

        The hunks have no context, and are in order.
        """
        start, stop, shift = self.lines.start, self.lines.stop, 0
        for hunk in hunks if self.lines else ():
            if hunk.old.stop <= start:
                shift += len(hunk.new) - len(hunk.old)
            elif hunk.old.start < stop:
                near = min(start, hunk.old.start) + shift
                near += min(max(start - hunk.old.start, 0), max(len(hunk.new) - 1, 0))
                return LineRange(self.path, range(near, near + 1), is_intact=False)
        return replace(self, lines=range(start + shift, stop + shift))

    def of(self, text: Sequence[str]) -> Sequence[str]:
        """Return these lines out of all the lines of a file."""
        return text[self.lines.start : self.lines.stop]

    def overlaps(self, other: "LineRange") -> bool:
        mine, theirs = self.lines, other.lines
        return self.path == other.path and mine.start < theirs.stop and theirs.start < mine.stop


def split_lines(text: str) -> list[str]:
    """Split text into lines as git counts them, without their line ends."""
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def hunks_between(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    """Return the hunks, without context, of a diff between two lists of lines."""
    edits = SequenceMatcher(None, old, new).get_opcodes() if old != new else []
    return [Hunk(range(a, b), range(c, d)) for kind, a, b, c, d in edits if kind != "equal"]


def occurrences(block: Sequence[str], text: Sequence[str]) -> list[int]:
    """Return each index in `text` at which the lines of `block` begin."""
    starts = (at for at, line in enumerate(text) if block and line == block[0])
    return [at for at in starts if text[at : at + len(block)] == block]


def with_replaced(text: str, edits: Sequence[tuple[range, Sequence[str]]]) -> str:
    """Return the text with each range of lines replaced, keeping its style of line ends."""
    mark = "\ufeff" * text.startswith("\ufeff")
    lines = [f"{line}\n" for line in text.split("\n")]
    lines[-1] = lines[-1].removesuffix("\n")
    for where, new in sorted(edits, key=lambda edit: -edit[0].start):
        model = lines[where.start] if lines[where.start].endswith("\n") else lines[0]
        end = "\r\n" if model.endswith("\r\n") else "\n"
        block = "".join(line + end for line in new)
        is_ended = lines[where.stop - 1].endswith("\n")
        lines[where.start : where.stop] = [block if is_ended else block.removesuffix(end)]
    return mark + "".join(lines).removeprefix(mark)


def has_replaced(
    before: Sequence[str], now: Sequence[str], old: Sequence[str], new: Sequence[str]
) -> bool:
    """Return whether the lines `new` took the place of `old` between `before` and `now`."""
    gained, lost = (
        len(occurrences(b, x)) - len(occurrences(b, y))
        for b, x, y in ((new, now, before), (old, before, now))
    )
    if occurrences(old, new):
        return old == new or gained > 0
    return lost > 0 and (gained > 0 or not new or bool(occurrences(new, old) and gained == 0))
