"""The screen and its keys."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Literal

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Static
from textual.widgets.option_list import Option

from stacktool.cli.terminal import Span
from stacktool.cli.ui.dialogs import Confirm, HunkPicker, Wording
from stacktool.cli.ui.panes import DiffPane, Pane
from stacktool.cli.ui.state import ViewState
from stacktool.cli.ui.text import page
from stacktool.cli.ui.threads import ThreadsPane
from stacktool.cli.ui.tree import Row, tree_rows
from stacktool.cli.ui.widgets import Choices, Keys
from stacktool.commands.reshape import change_below
from stacktool.errors import Refused, StacktoolError
from stacktool.policy.verdicts import counted
from stacktool.rewrite.cost import in_words
from stacktool.rewrite.edit_list import EditList
from stacktool.rewrite.hunks import Hunks
from stacktool.stack.descriptions import Text, commit_text
from stacktool.stack.rewrites import Cost

_POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Action:
    """What the user has asked for that has to be done outside the full screen."""

    kind: Literal["apply", "goto", "submit", "land", "reply", "resolve"]
    change: str = ""
    """The change to act on, or the thread's id for a reply or a resolve."""


class StackApp(App[Action]):
    CSS_PATH = "screen.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#tree"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("k", "select(-1)"),
        Binding("j", "select(1)"),
        Binding("K,shift+up", "move(1)", "move up"),
        Binding("J,shift+down", "move(-1)", "move down"),
        Binding("f", "fold", "fold"),
        Binding("d", "drop", "drop"),
        Binding("s", "split", "split"),
        Binding("r", "reword", "reword"),
        Binding("u", "step_back", "step back"),
        Binding("a", "apply", "apply"),
        Binding("S", "submit", "submit"),
        Binding("L", "land", "land"),
        Binding("enter", "goto", "go there"),
        Binding("tab", "focus_next", "next pane"),
        Binding("R", "reload", "refresh"),
        Binding("q,ctrl+c", "quit", "quit"),
    ]

    def __init__(self, state: ViewState) -> None:
        # With the theme alone, `NO_COLOR` would paint the terminal's own colours black on black.
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"
        self.state = state
        self.rows: list[Row] = []
        self._shown: Row | None = None
        self._cost = Cost()
        self._is_reading = False
        self._list = Choices(id="tree")
        self._panes: list[Pane] = [DiffPane(), ThreadsPane()]
        self._bar = Static(id="bar")

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield self._list
            yield Vertical(*self._panes, id="side")
        yield self._bar
        yield Keys(self.BINDINGS)

    def on_mount(self) -> None:
        self.redraw()
        self.set_interval(_POLL_SECONDS, self._await_reviews)

    @property
    def row(self) -> Row | None:
        at = self._list.highlighted
        return None if at is None else self.rows[at]

    def redraw(self) -> None:
        state = self.state
        self._is_reading = state.reviews.is_reading
        try:
            self._cost = state.cost()
        except StacktoolError as error:
            state.complain(error)
        self.rows = tree_rows(state, self._cost)
        self._list.set_options(Option(row.text, disabled=not row.change) for row in self.rows)
        places = {row.key: at for at, row in enumerate(self.rows) if row.change}
        near = places.get(state.here.head, 0) if state.index is None else state.index
        nearest = min(places.values(), key=lambda at: abs(at - near), default=None)
        self._list.highlighted = places.get(state.selected, nearest)
        self._bar.update(page(self._status_lines()))

    def on_option_list_option_highlighted(self) -> None:
        # Keys can come faster than a long diff is drawn, and only the last one counts.
        if (row := self.row) and row is not self._shown:
            self._shown = row
            self._note_selection()
            for pane in self._panes:
                pane.show(self.state, row)

    def on_key(self, event: events.Key) -> None:
        # The list takes Enter for itself, and its own event would also come at every click.
        if event.key == "enter" and self.focused is self._list:
            self.action_goto()

    def action_select(self, by: int) -> None:
        (self._list.action_cursor_down if by > 0 else self._list.action_cursor_up)()

    # Edits

    def action_move(self, by: int) -> None:
        def move(editing: EditList) -> None:
            to = editing.live.index(change) + by
            if not 0 <= to < len(editing.live):
                raise Refused(f"it is at the {'top' if by > 0 else 'bottom'} already")
            rest = [None, *(other for other in editing.live if other != change)]
            editing.move(change, above=rest[to])

        with self._acting() as change:
            self.state.edit(change, move)

    def action_fold(self) -> None:
        with self._acting() as change:
            below = change_below(self.state.editable(change), change, hint="Move it up first.")
            self.state.edit(change, lambda editing: editing.fold(change, below))
            self.state.selected = below

    def action_drop(self) -> None:
        with self._acting() as change:
            self.state.edit(change, lambda editing: editing.drop(change))

    def action_reword(self) -> None:
        def reword(text: Text | None) -> None:
            if text and text != old:
                with self._acting():
                    self.state.edit(change, lambda editing: editing.reword(change, text))

        with self._acting() as change:
            old = commit_text(self.state.editable(change).draft(change))
            self.push_screen(Wording("Reword the change.", old), reword)

    def action_split(self) -> None:
        def cut(chosen: set[str], above: bool) -> str:
            editing.check_splits(change, between := hunks.between(chosen, above=above))
            return between

        def name(picked: tuple[str, bool] | None) -> None:
            if picked:
                dialog = Wording("Name the new change.", Text("", ""))
                self.push_screen(dialog, lambda text: split(*picked, text) if text else None)

        def split(between: str, above: bool, text: Text) -> None:
            with self._acting():
                self.state.edit(change, lambda one: one.split(change, between, text, above=above))

        with self._acting() as change:
            editing = self.state.editable(change)
            hunks = Hunks(self.state.repo, editing.patch(change))
            if len(hunks.listed) < 2:
                raise Refused(f"it has {counted(len(hunks.listed), 'hunk')}, so it cannot be split")
            self.push_screen(HunkPicker(hunks.listed, cut), name)

    def action_step_back(self) -> None:
        with self._acting():
            self.state.step_back()

    # Leaving the screen

    def action_apply(self) -> None:
        with self._acting():
            if not self.state.edit_count:
                raise Refused("no edit is waiting")
            question = "This will stop at a conflict, for you to resolve in the files. Go ahead?"
            self._ask(question if self._cost.conflicts else "", lambda: self.exit(Action("apply")))

    def action_submit(self) -> None:
        with self._acting() as change:
            self._check_applied()
            if change:
                self.state.editable(change)
            self.exit(Action("submit"))

    def action_land(self) -> None:
        with self._acting():
            self._check_applied()
            if not (self.row and (change := self.row.change) and change.number):
                raise Refused("it has no pull request yet", hint="Press S to submit.")
            self.exit(Action("land", change.commit or str(change.number)))

    def on_threads_pane_answer(self, answer: ThreadsPane.Answer) -> None:
        with self._acting():
            self._check_applied()
            self.exit(Action(answer.kind, answer.thread))

    def action_goto(self) -> None:
        with self._acting():
            self._check_applied()
            if self.row and (change := self.row.change):
                if not change.commit:
                    hint = f"Run `stacktool checkout {change.number}`."
                    raise Refused("no local branch has that change", hint=hint)
                self.exit(Action("goto", change.commit))

    def action_reload(self) -> None:
        def reload() -> None:
            with self._acting():
                self.state.reload()

        self._ask(self._discard_question(), reload)

    async def action_quit(self) -> None:
        if not isinstance(self.screen, Confirm):
            self._ask(self._discard_question(), self.exit)

    @contextmanager
    def _acting(self) -> Iterator[str]:
        """Yield the selected row's key, show any error of the block, and then redraw."""
        self.state.message = ""
        self._note_selection()
        try:
            yield (self.row and self.row.key) or ""
        except StacktoolError as error:
            self.state.complain(error)
        self.redraw()

    def _ask(self, question: str, then: Callable[[], None]) -> None:
        """Call `then` once the user has agreed to `question`, or at once if that is empty."""
        if question:
            self.push_screen(Confirm(question), lambda agreed: then() if agreed else None)
        else:
            then()

    def _discard_question(self) -> str:
        """Return the question to ask before waiting edits are lost, or "" if there are none."""
        count = self.state.edit_count
        return f"Throw away {counted(count, 'edit')}?" if count else ""

    def _check_applied(self) -> None:
        """Refuse if there are edits that have not been applied."""
        if self.state.edit_count:
            raise Refused("edits are waiting", hint="Press a to apply them, or u to step back.")

    def _await_reviews(self) -> None:
        """Redraw the screen if the reviews have arrived since it was last drawn."""
        if self._is_reading and not self.state.reviews.is_reading:
            self._note_selection()
            self.redraw()

    def _note_selection(self) -> None:
        """Copy the list's selection into the state, without waiting for the list's event."""
        if row := self.row:
            self.state.selected, self.state.index = row.key, self._list.highlighted

    def _status_lines(self) -> Iterator[Span]:
        """Yield the lines of the status bar: the last message, waiting edits and reading state."""
        state = self.state
        if state.message:
            yield Span(state.message, "bold")
        if state.edit_count:
            waiting = f"{counted(state.edit_count, 'edit')} to apply. {in_words(self._cost)}"
            yield Span(waiting, "red" if self._cost.conflicts else "cyan")
        if self._is_reading:
            yield Span("Reading reviews and checks…", "dim")
        elif state.reviews.problem:
            yield Span(f"Reviews and checks are unknown: {state.reviews.problem}.", "yellow")
