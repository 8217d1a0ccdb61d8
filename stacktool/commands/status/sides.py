"""The other ways up from a stack's changes: local branches, and other pull requests."""

from collections.abc import Sequence
from itertools import dropwhile

from stacktool.commands.status.result import ChangeStatus, Side, StackStatus, describe_all
from stacktool.read.pairing import with_commits
from stacktool.read.versions import Versions
from stacktool.stack.model import Change, Stack
from stacktool.stack.rewrites import Position, branch_name
from stacktool.values import replace
from stacktool.workspace.context import Context

_STALE = "{} stands on an older version of the change below. `stacktool restack` moves it."


class _Tree:
    """Each change is described once, however many ways lead through it."""

    def __init__(self, context: Context, changes: Sequence[ChangeStatus]) -> None:
        self._context = context
        self.changes = list(changes)

    def find(self, change: Change) -> int | None:
        objects, number = self._context.repo.objects, change.pull.number if change.pull else None
        for at, known in enumerate(self.changes):
            if number and known.number:
                if number == known.number:
                    return at
            elif (
                change.local
                and known.commit
                and change.local.fingerprint == objects.commit(known.commit).fingerprint
            ):
                return at
        return None

    def add(self, stack: Stack, way: Sequence[Change]) -> tuple[list[int], list[int]]:
        """The place of each change in `changes`, and those of them that are new."""
        new = [change for change in way if self.find(change) is None]
        fresh = list(range(len(self.changes), len(self.changes) + len(new)))
        self.changes += describe_all(self._context, stack, new)[0] if new else ()
        return [self.find(change) or 0 for change in way], fresh

    def mark(self, at: int, *, branch: str | None = None, note: str = "") -> None:
        change = self.changes[at]
        branches, notes = (
            (*change.branches, *filter(None, [branch])),
            (*change.notes, *filter(None, [note])),
        )
        self.changes[at] = replace(change, branches=branches, notes=notes)


def with_sides(
    context: Context, status: StackStatus, stack: Stack, versions: Versions, here: Position
) -> StackStatus:
    tree = _Tree(
        context, [replace(c, is_here=bool(here.at) and c.commit == here.at) for c in status.changes]
    )
    for at in (
        at for at, change in enumerate(tree.changes) if here.left and change.commit == here.left
    ):
        label = context.repo.objects.commit(here.head).label
        tree.mark(at, note=f"You stood here, and HEAD has gone on to {label}.")
    if stack.local:
        tree.mark(len(stack.local) - 1, branch=status.branch)
    ways: list[tuple[str | None, list[int]]] = []
    for ref in versions.sharing(versions.current):
        other, name = with_commits(context, stack, versions.stacks[ref].tip), branch_name(ref)
        places, fresh = tree.add(other, other.local)
        if not places:
            continue
        tree.mark(places[-1], branch=name)
        if (move := versions.catch_up(ref)) and move.own:
            tree.mark(places[-min(len(move.own), len(places))], note=_STALE.format(name))
        if fresh:
            ways.append((name, places))
    for remote in reversed(stack.above(change.remote for change in stack.local if change.remote)):
        path = [stack.change(change.number) for change in stack.path_to(remote)]
        places, fresh = tree.add(stack, [*dropwhile(lambda change: not change.local, path)])
        if fresh:
            ways.append((None, places))
    sides = (Side(name, tuple(tree.changes[at] for at in places)) for name, places in ways)
    return replace(status, changes=tuple(tree.changes[: len(status.changes)]), sides=tuple(sides))
