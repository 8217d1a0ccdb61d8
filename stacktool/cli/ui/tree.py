"""The stacks as a tree: the local branches with the edits so far, and what the server adds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text

from stacktool.cli.stack_drawing import checks_of, laid_out, local_of, name_of, verdict_of
from stacktool.cli.terminal import Span
from stacktool.cli.ui.state import State
from stacktool.cli.ui.text import styled
from stacktool.commands.status.offline import trunk_of
from stacktool.commands.status.result import ChangeStatus, Side, StackStatus
from stacktool.stack.rewrites import Cost, Step, branch_name
from stacktool.values import replace

Way = tuple[str | None, list[ChangeStatus]]
"""A branch, if there is one, and its changes from the bottom up."""


@dataclass(frozen=True, slots=True)
class Row:
    """A line of the tree without a `change` cannot be selected."""

    text: Text
    change: ChangeStatus | None = None
    step: Step | None = None
    """Only in the branch that is checked out."""

    @property
    def key(self) -> str | None:
        return (self.change.commit or f"#{self.change.number}") if self.change else None


def tree_rows(state: State, cost: Cost) -> list[Row]:
    steps = {step.source: step for step in state.editing.steps} if state.editing else {}
    rows: list[Row] = []
    for stack in _stacks(state):
        rows += [Row(Text(" "))] * bool(rows)
        ends = [(stack.branch, stack.changes), *((s.branch, s.changes) for s in stack.sides)]
        for column, change in laid_out(stack):
            rails = "│ " * column
            if not change:
                rows.append(Row(styled(Span(f"{rails}├─╯", "dim"))))
                continue
            step = steps.get(change.commit or "")
            names = [name for name, way in ends if name and way[-1] is change]
            rows.append(Row(_drawn(change, rails, names, _marks(change, step, cost)), change, step))
        rows.append(Row(styled(Span("┴ ", "dim"), Span(stack.trunk, "bold"))))
    return rows


def _drawn(change: ChangeStatus, rails: str, branches: Sequence[str], marks: list[Span]) -> Text:
    bullet = "◉ " if change.is_here else "● " if change.number else "○ "
    verdict = verdict_of(change)
    first = [Span(rails, "dim"), Span(bullet, verdict.style), Span(f"{name_of(change)} ", "bold")]
    facts = [*marks, checks_of(change) if change.is_open else Span(""), verdict, local_of(change)]
    second = [part for fact in facts if fact.text for part in (Span("  "), fact)]
    names = Span(f"({', '.join(branches)}) " if branches else "", "bold cyan")
    return Text("\n").join(
        [styled(*first, names, change.title), styled(Span(f"{rails}│", "dim"), *second)]
    )


def _marks(change: ChangeStatus, step: Step | None, cost: Cost) -> list[Span]:
    if not step:
        return []
    action = Span("" if step.action == "rebased" else f"[{step.action}]", "bold cyan")
    is_conflict = step.patches and change.title in cost.conflicts
    return [action, Span("[conflict]" if is_conflict else "", "bold red")]


def _stacks(state: State) -> Iterator[StackStatus]:
    """Ways that start with the same change are one stack. The user's own comes first."""
    known: dict[int | None, ChangeStatus] = {}
    trunks: dict[int | None, str] = {}
    for stack in reversed(state.reviews.stacks):
        for change in (c for way in _ways_of(stack) for c in way if c.number):
            known[change.number], trunks[change.number] = change, stack.trunk
    local = _local_ways(state, known)
    groups: dict[int, list[Way]] = {}
    for way in (*local, *_remote_ways(state, local)):
        groups.setdefault(id(way[1][0]), []).append(way)
    memory = state.memory()
    for (branch, changes), *others in groups.values():
        own = state.stacks.get(f"refs/heads/{branch}")
        trunk = trunks.get(changes[0].number) or trunk_of(
            state.repo, memory, own.commits if own else (), f"refs/heads/{branch}" if own else None
        )
        sides = tuple(Side(name, tuple(way)) for name, way in others)
        yield StackStatus(trunk, 0, tuple(changes), None, branch, sides)


def _local_ways(state: State, known: dict[int | None, ChangeStatus]) -> list[Way]:
    shown: dict[str, ChangeStatus] = {}

    def described(sha: str, number: int | None, title: str) -> ChangeStatus:
        unread = ChangeStatus(title, "unknown" if number else "unsubmitted", "new", number=number)
        change = known.get(number, unread)
        local = change.local if change.commit == sha else unread.local
        is_here = sha == state.here.head
        change = replace(change, title=title, commit=sha, local=local, is_here=is_here)
        return shown.setdefault(sha, change)

    ways: list[Way] = []
    stacks = dict(state.stacks)
    if editing := state.editing:
        stacks.pop(state.branch, None)
        own = [described(s.source, s.number, editing.draft(s.source).title) for s in editing.steps]
        ways.append((branch_name(state.branch), own))
    for ref in sorted(stacks, key=lambda ref: (ref != state.branch, -len(stacks[ref].local))):
        if way := [
            described(c.commit.sha, c.link.number, c.commit.title) for c in stacks[ref].local
        ]:
            ways.append((branch_name(ref), way))
    return ways


def _remote_ways(state: State, local: Sequence[Way]) -> Iterator[Way]:
    """Those with an open pull request that no local branch has."""
    shown = {change.number: change for _, way in reversed(local) for change in way}
    for way in (way for stack in state.reviews.stacks for way in _ways_of(stack)):
        pulls = [c for c in way if c.number and (c.is_open or c.number in shown)]
        if absent := [change for change in pulls if change.number not in shown]:
            shown |= {
                c.number: replace(c, commit=None, local="absent", is_here=False) for c in absent
            }
            yield None, [shown[change.number] for change in pulls]


def _ways_of(stack: StackStatus) -> list[tuple[ChangeStatus, ...]]:
    return [stack.changes, *(side.changes for side in stack.sides)]
