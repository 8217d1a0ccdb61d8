"""What is shown beside the tree. To add a pane, subclass `Pane`, and list it in `StackApp`."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from stacktool.cli.diff import patch_lines
from stacktool.cli.stack_drawing import details_of
from stacktool.cli.terminal import Span
from stacktool.cli.ui.state import ViewState
from stacktool.cli.ui.text import page
from stacktool.cli.ui.tree import Row
from stacktool.errors import StacktoolError
from stacktool.git.diffs import Comparison, patch_text
from stacktool.rewrite.building import own_patch
from stacktool.stack.commits import short
from stacktool.stack.descriptions import commit_text


class Pane(VerticalScroll):
    """The panes stand one above the other, and Tab goes to each in turn."""

    def show(self, state: ViewState, row: Row) -> None:
        """Redraw the pane for the selected row, after a change of selection, edits or reviews."""
        raise NotImplementedError


class DiffPane(Pane):
    _key: str | None = None

    def compose(self) -> ComposeResult:
        yield Static(id="diff")

    def show(self, state: ViewState, row: Row) -> None:
        try:
            lines = list(_describe(state, row))
        except StacktoolError as error:
            lines = [Span(f"{error.sentence} {error.hint}")]
        is_commit = not row.step or row.step.is_local
        rest = f"`git show {short(row.key or '')}` has all." if is_commit else ""
        self.query_one(Static).update(page(lines, rest))
        if row.key != self._key:
            self._key = row.key
            self.scroll_home(animate=False)


def _describe(state: ViewState, row: Row) -> Iterator[Span]:
    """Yield the lines of the diff pane: a change's title, status, description and patch."""
    change, objects = row.change, state.repo.objects
    assert change
    yield Span(change.title, "bold")
    if change.url:
        yield Span(change.url, "dim")
    yield from (Span(f"{mark} {one.text}") for mark, one in details_of(change, verbose=False))
    if not change.commit:
        yield from (Span(""), Span(f"`stacktool checkout {change.number}` brings it here."))
        return
    editing = state.editing if row.step and row.step.patches else None
    commit = editing.draft(change.commit) if editing else objects.commit(change.commit)
    if description := commit_text(commit).description:
        yield from map(Span, ["", *description.splitlines()])
    if editing or commit.parents:
        patch = editing.patch(change.commit) if editing else own_patch(objects, commit)
        yield Span("")
        for line in patch_lines(patch_text(state.repo, Comparison(*patch))):
            is_noise = line.style == "bold" and line.text.startswith(("index ", "--- ", "+++ "))
            if not is_noise:
                yield line
