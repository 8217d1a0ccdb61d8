"""Replaces the Textual widgets that need colour, or more than 80 columns."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.strip import Strip
from textual.widgets import OptionList, Static

from stacktool.cli.terminal import Span
from stacktool.cli.ui.text import styled

_SELECTED = Style(color="default", reverse=True, dim=False)


class Choices(OptionList):
    """An option list whose selection is in reverse video, which a style sheet cannot set."""

    def render_line(self, y: int) -> Strip:
        line = super().render_line(y)
        if any(one.style and one.style.meta.get("option", -1) == self.highlighted for one in line):
            return Strip(Segment.apply_style(line, post_style=_SELECTED), line.cell_length)
        return line


class Keys(Static):
    """A footer that wraps. Textual's own cuts off what does not fit in one line."""

    def __init__(self, bindings: Sequence[BindingType]) -> None:
        super().__init__()
        self._entries = [
            styled(
                Span(one.key_display or one.key.split(",")[0], "bold cyan"), f" {one.description}"
            )
            for one in bindings
            if isinstance(one, Binding) and one.description
        ]

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._lines(width))

    def render(self) -> Text:
        return Text("\n").join(self._lines(self.size.width))

    def _lines(self, width: int) -> list[Text]:
        """Wrap the keys and their descriptions into lines, keeping each pair together."""
        lines: list[Text] = []
        for entry in self._entries:
            if lines and len(lines[-1]) + 2 + len(entry) <= width:
                lines[-1] += Text("  ") + entry
            else:
                lines.append(entry)
        return lines
