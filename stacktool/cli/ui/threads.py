"""The selected change's unresolved threads, one at a time, below its diff."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import Static

from stacktool.cli.terminal import Span
from stacktool.cli.thread_drawing import draw_thread
from stacktool.cli.ui.panes import Pane
from stacktool.cli.ui.state import ViewState
from stacktool.cli.ui.text import MAX_LINE_LENGTH, MAX_LINES, styled
from stacktool.cli.ui.tree import Row
from stacktool.cli.ui.widgets import Keys
from stacktool.commands.review.comments import ShownThread


class ThreadsPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "turn(1)", "next"),
        Binding("p", "turn(-1)"),
        Binding("c", "answer('reply')", "reply"),
        Binding("x", "answer('resolve')", "resolve"),
    ]

    @dataclass
    class Answer(Message):
        kind: Literal["reply", "resolve"]
        thread: str

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self._threads: tuple[ShownThread, ...] = ()
        self._at, self._root = 0, ""

    def compose(self) -> ComposeResult:
        yield Keys(self.BINDINGS)
        yield Static(id="thread")

    def show(self, state: ViewState, row: Row) -> None:
        threads = state.reviews.threads.get((row.change and row.change.number) or 0, ())
        self._at = self._at if threads == self._threads else 0
        self._threads, self._root, self.display = threads, str(state.repo.root), bool(threads)
        self.action_turn(0)

    def action_turn(self, by: int) -> None:
        """Show the thread `by` places after the present one, going round at the ends."""
        if not self._threads:
            return
        self._at = (self._at + by) % len(self._threads)
        # The pane wraps the lines itself.
        drawn = draw_thread(self._threads[self._at], self._root, MAX_LINE_LENGTH)
        lines = [[Span(f"Thread {self._at + 1} of {len(self._threads)}", "bold")], *drawn]
        self.query_one("#thread", Static).update(
            Text("\n").join(styled(*line) for line in lines[:MAX_LINES])
        )
        self.scroll_home(animate=False)

    def action_answer(self, kind: Literal["reply", "resolve"]) -> None:
        if self._threads:
            self.post_message(self.Answer(kind, self._threads[self._at].id))
