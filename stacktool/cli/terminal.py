"""The user's terminal: results on stdout, progress and errors on stderr.

Text from commits and servers is shown as text. Control characters are made visible, so that a
title cannot move the cursor or retitle the window.
"""

import io
import os
import shutil
import sys
import textwrap
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import IO, TYPE_CHECKING

from stacktool import clock
from stacktool.errors import StacktoolError
from stacktool.stack.plain import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.status import Status

_SILENT_WAIT_SECONDS = 1
_WIDEST = 100
_PLAIN_MARKS = str.maketrans("●○◉│├─╯┴✓✗…", "*o@||-/=+x~")


@dataclass(frozen=True, slots=True)
class Span:
    """A piece of text with a style, and perhaps a link."""

    text: str
    style: str = ""
    """In rich's words, such as `bold red`."""
    link: str | None = None


Line = str | Span | Iterable[str | Span]


def columns(rows: Sequence[Sequence[Span]], width: int, cut: int) -> list[list[Span]]:
    """Lay rows out as aligned lines. Empty columns are left out, and column `cut` shrinks."""
    from rich.console import Console
    from rich.style import Style
    from rich.table import Column, Table
    from rich.text import Text

    def cell(span: Span) -> Text:
        style = Style.parse(span.style or "none") + Style(link=span.link)
        text = Text(printable(span.text).replace("\t", " "), no_wrap=True, overflow="ellipsis")
        text.stylize(style)
        return text

    used = [at for at, cells in enumerate(zip(*rows, strict=True)) if any(c.text for c in cells)]
    grid = Table.grid(*(Column(no_wrap=at != cut) for at in used), padding=(0, 2))
    for row in rows:
        grid.add_row(*(cell(row[at]) for at in used))
    return [
        [
            Span(s.text, str(s.style.update_link()), s.style.link) if s.style else Span(s.text)
            for s in line
        ]
        for line in Console(width=max(width, 70), file=io.StringIO()).render_lines(grid, pad=False)
    ]


def hanging(start: Sequence[Span], span: Span, width: int, rail: str = "") -> list[list[Span]]:
    """Return lines in which `span` wraps beside `start`, with a hanging indent.

    A long word, such as a URL, stays whole so that it can be copied.
    """
    indent = sum(len(part.text) for part in start)
    room, more = max(width - indent, 20), [Span(rail.ljust(indent), "dim")]
    lines = textwrap.wrap(span.text, room, break_long_words=False, break_on_hyphens=False)
    return [[*(more if at else start), replace(span, text=text)] for at, text in enumerate(lines)]


class Terminal:
    """Prints results, asks questions, and serves as the commands' `Progress`."""

    def __init__(self, *, verbose: bool = False) -> None:
        self._verbose = verbose
        self._notices: set[str] = set()
        self._status: Status | None = None
        self._consoles: dict[IO[str], Console] = {}
        self._last_wait = ""
        self._lock = threading.RLock()

    @property
    def is_interactive(self) -> bool:
        return bool(sys.stdin and sys.stdin.isatty()) and sys.stderr.isatty()

    @property
    def has_screen(self) -> bool:
        """Whether a person reads the result, and not a program."""
        return sys.stdout.isatty()

    @property
    def width(self) -> int:
        return min(shutil.get_terminal_size().columns, _WIDEST)

    def say(self, first: Line = "", *more: Line) -> None:
        """Print lines of the command's result to stdout."""
        self.rest()
        for line in (first, *more):
            self._write(sys.stdout, line)

    def pass_on(self, text: str) -> None:
        """Write text to stdout byte for byte, for another program to read."""
        self.rest()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
        sys.stdout.write(text)
        sys.stdout.flush()

    def start_over(self, *, is_first: bool) -> None:
        """Clear the screen for a new version of the result, or else print an empty line."""
        self.rest()
        if _is_screen(sys.stdout) and not self._verbose:
            self._console(sys.stdout).clear()
        elif not is_first:
            self.say()

    def tell(self, line: Line = "") -> None:
        """Print a line that is not part of the result to stderr."""
        self._write(sys.stderr, line)

    def fail(self, error: StacktoolError) -> None:
        """Print an error with its details and its hint to stderr."""
        self.rest()
        word, style = (
            ("not yet", "bold yellow") if error.exit_status == 4 else ("error", "bold red")
        )
        self.tell([Span(f"{word}:", style), f" {error.message}"])
        for detail in error.details:
            self.tell(f"  {detail}")
        if error.hint:
            self.tell(error.hint)

    def ask(self, question: str) -> bool:
        """Ask a question to which the answer is yes or no, and by default no."""
        return self.prompt(f"{question} [y/N]").lower() in ("y", "yes")

    def prompt(self, question: str) -> str:
        self.rest()
        sys.stdout.flush()
        sys.stderr.write(f"{printable(question)} ")
        sys.stderr.flush()
        return sys.stdin.readline().strip()

    def step(self, text: str) -> None:
        if self._verbose or not _is_screen(sys.stderr):
            self.trace(text)
            return
        from rich.text import Text

        shown = Text(printable(text), no_wrap=True, overflow="ellipsis")
        with self._lock:
            if self._status:
                self._status.update(shown)
            else:
                self._status = self._console(sys.stderr).status(shown)
                self._status.start()

    def rest(self) -> None:
        """Take the spinner away."""
        with self._lock:
            if self._status:
                self._status.stop()
            self._status = None

    def notice(self, text: str) -> None:
        """Print a note to stderr, unless the same note has been printed before."""
        if text not in self._notices:
            self._notices.add(text)
            self.rest()
            self.tell([Span("note:", "bold cyan"), f" {text}"])

    def output(self, text: str) -> None:
        # The user's own hook may use colour, so its lines pass as they are.
        self.rest()
        sys.stderr.write(text.encode(errors="replace").decode() + "\n")
        sys.stderr.flush()

    def trace(self, text: str) -> None:
        if self._verbose:
            self.tell(Span(text, "dim"))

    def wait(self, seconds: float, reason: str) -> None:
        if not _is_screen(sys.stderr) or self._verbose:
            if seconds >= _SILENT_WAIT_SECONDS and reason != self._last_wait:
                self._last_wait = reason
                self.tell(f"{reason} ({seconds:.0f} s)")
            clock.sleep(seconds)
            return
        while seconds > 0:
            self.step(f"{reason} ({seconds:.0f} s)" if seconds >= 1 else reason)
            clock.sleep(min(seconds, 1))
            seconds -= 1

    def _write(self, stream: IO[str], line: Line) -> None:
        """Write a line to a stream: in colour on a screen, and as plain text elsewhere."""
        parts = [line] if isinstance(line, str | Span) else line
        spans = [part if isinstance(part, Span) else Span(part) for part in parts]
        encoding = getattr(stream, "encoding", None) or "utf-8"
        if not encoding.lower().startswith("utf"):
            spans = [replace(span, text=_encodable(span.text, encoding)) for span in spans]
        with self._lock:
            if _is_screen(stream) or os.environ.get("FORCE_COLOR"):
                self._paint(stream, spans)
            else:
                stream.write("".join(printable(span.text) for span in spans).rstrip() + "\n")
                stream.flush()

    def _paint(self, stream: IO[str], spans: Iterable[Span]) -> None:
        """Write a line to a stream with its colours and links."""
        from rich.style import Style
        from rich.text import Text

        text = Text()
        for span in spans:
            link = Style(link=printable(span.link) if span.link else None)
            text.append(printable(span.text), Style.parse(span.style or "none") + link)
        text.rstrip()
        self._console(stream).print(text, soft_wrap=True)

    def _console(self, stream: IO[str]) -> "Console":
        from rich.console import Console

        if stream not in self._consoles:
            self._consoles[stream] = Console(
                file=stream, highlight=False, markup=False, emoji=False
            )
        return self._consoles[stream]


def _encodable(text: str, encoding: str) -> str:
    """Replace the characters that `encoding` lacks, as on a pipe on Windows."""
    return text.translate(_PLAIN_MARKS).encode(encoding, "replace").decode(encoding)


def _is_screen(stream: IO[str]) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"
