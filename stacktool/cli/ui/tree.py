"""Draws the list on the left of `ui`: two lines for each change, in the shape of its stack."""

from dataclasses import dataclass

from rich.text import Text

from stacktool.cli.stack_drawing import checks_of, local_of, name_of, verdict_of
from stacktool.cli.terminal import Span
from stacktool.cli.ui.state import ViewState
from stacktool.cli.ui.text import styled
from stacktool.commands.status.overview import overview
from stacktool.commands.status.result import ChangeStatus
from stacktool.stack.rewrites import Cost, Step


@dataclass(frozen=True, slots=True)
class Row:
    """An entry of the list. One without a `change` is only drawing, and cannot be selected."""

    text: Text
    change: ChangeStatus | None = None
    step: Step | None = None
    """What the waiting edits do to the change, if it is in the branch that is checked out."""

    @property
    def key(self) -> str | None:
        """What finds the row again after a redraw: the change's commit, or else `#N`."""
        return self.change.key if self.change else None


def tree_rows(state: ViewState, cost: Cost) -> list[Row]:
    """Return the rows that draw every stack, top first. `cost` says which edits conflict."""
    steps = {step.source: step for step in state.editing.steps} if state.editing else {}
    stacks = overview(
        state.repo, state.memory(), state.here, state.stacks, state.editing, state.reviews.stacks
    )
    rows: list[Row] = []
    for stack in stacks:
        rows += [Row(Text(" "))] * bool(rows)
        for column, change in stack.tree.lines():
            rails = "│ " * column
            if not change:
                rows.append(Row(styled(Span(f"{rails}├─╯", "dim"))))
                continue
            step = steps.get(change.commit or "")
            rows.append(Row(_drawn(change, rails, _marks(change, step, cost)), change, step))
        rows.append(Row(styled(Span("┴ ", "dim"), Span(stack.trunk, "bold"))))
    return rows


def _drawn(change: ChangeStatus, rails: str, marks: list[Span]) -> Text:
    """Return the two lines for a change. `rails` are the tree's lines to its left."""
    bullet = "◉ " if change.is_here else "● " if change.number else "○ "
    verdict = verdict_of(change)
    first = [Span(rails, "dim"), Span(bullet, verdict.style), Span(f"{name_of(change)} ", "bold")]
    facts = [*marks, checks_of(change) if change.is_open else Span(""), verdict, local_of(change)]
    second = [part for fact in facts if fact.text for part in (Span("  "), fact)]
    names = Span(f"({', '.join(change.branches)}) " if change.branches else "", "bold cyan")
    return Text("\n").join(
        [styled(*first, names, change.title), styled(Span(f"{rails}│", "dim"), *second)]
    )


def _marks(change: ChangeStatus, step: Step | None, cost: Cost) -> list[Span]:
    """Return the tags for what the waiting edits do to a change, and whether that conflicts."""
    if not step:
        return []
    action = Span("" if step.action == "rebased" else f"[{step.action}]", "bold cyan")
    is_conflict = step.patches and change.title in cost.conflicts
    return [action, Span("[conflict]" if is_conflict else "", "bold red")]
