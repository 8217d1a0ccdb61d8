"""The dialogs in which `ui` asks for a confirmation, a message or a choice of hunks."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from rich.text import Text as Styled
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static, TextArea

from stacktool.cli.terminal import Span
from stacktool.cli.ui.text import page, styled
from stacktool.cli.ui.widgets import Choices, Keys
from stacktool.errors import StacktoolError
from stacktool.rewrite.hunks import ListedHunk
from stacktool.stack.descriptions import Text
from stacktool.stack.plain import printable


class Confirm(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", "yes"),
        Binding("n,escape", "dismiss(False)", "no"),
    ]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with Vertical(classes="box"):
            yield Static(styled(self._question))
            yield Keys(self.BINDINGS)


class Wording(ModalScreen[Text | None]):
    """A dialog for a change's title and description."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", "save (or Enter in the title)"),
        Binding("tab", "app.focus_next", "next field"),
        Binding("escape", "dismiss(None)", "cancel", key_display="esc"),
    ]

    def __init__(self, heading: str, text: Text) -> None:
        super().__init__()
        self._heading, self._text = heading, text
        lines = map(printable, text.description.splitlines())
        self._shown = Text(printable(text.title).replace("\t", " "), "\n".join(lines))

    def compose(self) -> ComposeResult:
        yield Static(styled(Span(self._heading, "bold")), id="heading")
        yield Input(self._shown.title, placeholder="Title", select_on_focus=False)
        yield TextArea(self._shown.description, placeholder="Description")
        yield Keys(self.BINDINGS)

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        """Close the dialog with the typed text, if that has a title.

        A field that was left alone keeps the characters that could not be shown.
        """
        title, description = self.query_one(Input).value, self.query_one(TextArea).text
        if not title.strip():
            self.query_one("#heading", Static).update(styled(Span("It needs a title.", "bold red")))
            return
        old, shown = self._text, self._shown
        title = old.title if title == shown.title else title.strip()
        description = old.description if description == shown.description else description
        self.dismiss(Text(title, description.strip("\n").rstrip()))


class HunkPicker(ModalScreen[tuple[str, bool] | None]):
    """A dialog for the hunks of a split.

    Its result is the tree to cut at, and whether the new change goes above.
    """

    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "mark", "mark"),
        Binding("f", "mark_file", "whole file"),
        Binding("a", "flip", "above or below"),
        Binding("enter", "done", "go on", priority=True),
        Binding("tab", "app.focus_next", "scroll"),
        Binding("escape", "dismiss(None)", "cancel", key_display="esc"),
    ]

    def __init__(self, hunks: Sequence[ListedHunk], cut: Callable[[set[str], bool], str]) -> None:
        super().__init__()
        self._hunks, self._cut = hunks, cut
        self._chosen: set[str] = set()
        self._above = False

    def compose(self) -> ComposeResult:
        yield Static(self._heading(), id="heading")
        with Horizontal():
            yield Choices(*map(self._line, self._hunks))
            with VerticalScroll(id="side"):
                yield Static(id="hunk")
        yield Keys(self.BINDINGS)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        event.stop()
        hunk = self._hunks[event.option_index]
        lines = [Span(hunk.path, "bold"), Span(hunk.summary or f"at line {hunk.line}", "cyan")]
        lines += (Span(f"-{line}", "red") for line in hunk.removed)
        lines += (Span(f"+{line}", "green") for line in hunk.added)
        self.query_one("#hunk", Static).update(page(lines))

    def on_option_list_option_selected(self) -> None:
        self.action_mark()

    def action_mark(self) -> None:
        self._toggle([self.query_one(OptionList).highlighted or 0])

    def action_mark_file(self) -> None:
        path = self._hunks[self.query_one(OptionList).highlighted or 0].path
        self._toggle([at for at, hunk in enumerate(self._hunks) if hunk.path == path])

    def action_flip(self) -> None:
        """Switch between putting the new change above the rest and below it."""
        self._above = not self._above
        self._toggle([])

    def action_done(self) -> None:
        try:
            self.dismiss((self._cut(self._chosen, self._above), self._above))
        except StacktoolError as error:
            problem = styled(Span(f"{error.sentence} {error.hint}", "bold red"))
            self.query_one("#heading", Static).update(problem)

    def _toggle(self, places: Sequence[int]) -> None:
        """Mark the hunks at these indexes, or unmark them if all are marked already."""
        ids = {self._hunks[at].id for at in places}
        self._chosen = self._chosen - ids if ids <= self._chosen else self._chosen | ids
        for at in places:
            self.query_one(OptionList).replace_option_prompt_at_index(
                at, self._line(self._hunks[at])
            )
        self.query_one("#heading", Static).update(self._heading())

    def _heading(self) -> Styled:
        where = "above" if self._above else "below"
        count = f"{len(self._chosen)} of {len(self._hunks)}"
        return styled(Span(f"Mark the hunks for a new change {where} the rest ({count}).", "bold"))

    def _line(self, hunk: ListedHunk) -> Styled:
        place = f":{hunk.line}" if hunk.line else f" ({hunk.summary})"
        return styled("[x] " if hunk.id in self._chosen else "[ ] ", hunk.path, Span(place, "dim"))
