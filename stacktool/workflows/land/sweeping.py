"""Deleting the branches of landed changes, but none that holds work or that a pull request uses."""

from collections.abc import Sequence

from stacktool.forge.protocol import Query, View
from stacktool.stack.changes import Change
from stacktool.stack.updates import Update
from stacktool.workflows.context import Context
from stacktool.workflows.land.marking import is_unmoved, slot_for
from stacktool.workflows.remote_stack import RemoteStack


def has_branches(context: Context, stack: RemoteStack, change: Change) -> bool:
    return not stack.view.branches.keys().isdisjoint(slot_for(context, change).branches)


def survey(
    context: Context, stack: RemoteStack, landed: Sequence[Change], waiting: Sequence[Change]
) -> Query:
    """Asks for these changes' branches, and for every pull request that a deletion would close."""
    changes = [*landed, *waiting]
    names = frozenset(name for change in changes for name in slot_for(context, change).branches)
    sources = (name for c in landed if c.slot for name in (c.slot.head, c.slot.orig))
    return Query(
        trunk=stack.trunk,
        pulls=frozenset(change.number for change in changes),
        branches=names,
        bases=names,
        heads=frozenset(sources),
    )


def sweep(
    context: Context, view: View, landed: Sequence[Change], waiting: Sequence[Change]
) -> tuple[str, ...]:
    """`view` answers the survey. Returns what was deleted."""
    names = [
        name
        for change in landed
        if not view.pulls[change.number].is_open and (not change.slot or is_unmoved(view, change))
        for name in slot_for(context, change).branches
    ]
    if landed:
        names += [slot_for(context, change).parked for change in waiting]
    live = [pull for pull in view.pulls.values() if pull.is_open]
    in_use = {pull.base for pull in live} | {pull.head for pull in live if not pull.fork}
    doomed = [name for name in dict.fromkeys(names) if name in view.branches.keys() - in_use]
    context.transport.push([Update(name, view.branches[name], None) for name in doomed])
    return tuple(doomed)
