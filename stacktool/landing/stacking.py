"""Keeps pull requests from harm when a merge makes the forge delete or replace their base.

Deleting a merged head should retarget those on it, and is known to close them. Rebasing the rest
of a native stack widens those that stand on it without being part of it. So they are parked just
before the merge, and put back if that does not come about.
"""

from stacktool.forge.protocol import PullEdit, Query
from stacktool.landing.restack import Restack
from stacktool.stack.links import without_link
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.scope import Update
from stacktool.stack.slots import is_parking
from stacktool.workspace.context import Context


def endangered_by(stack: Stack, change: Submitted, native: frozenset[int]) -> list[Submitted]:
    """`native` are the members of its native stack."""
    live = [c for c in stack.known.values() if c.pull.is_open]
    doomed = {c.pull.head for c in live if c.number in native - {change.number}}
    if stack.view.project.deletes_merged_heads and (head := change.branches.head_here):
        doomed.add(head)
    return [c for c in live if c.pull.base in doomed and c.number not in native]


def park_children(
    context: Context, stack: Stack, change: Submitted, native: frozenset[int]
) -> None:
    restack = Restack(context, stack, stack.trunk_tip)
    for child in endangered_by(stack, change, native):
        restack.park(child)
    restack.apply()


def return_children(
    context: Context, stack: Stack, change: Submitted, native: frozenset[int] = frozenset()
) -> bool:
    """Whether there were any. A change in the queue may yet be merged, so its own stay parked."""
    if change.landed or change.pull.queued or not change.pull.is_open:
        return False
    known = stack.known.values()
    parents = [c for c in known if c.pull.is_open and c.number in {change.number, *native}]
    edits = [
        PullEdit(child.pull, base=parent.pull.head)
        for parent in parents
        for child in known
        if _may_return(stack, child, parent)
    ]
    context.forge.edit_pulls(edits)
    children = [edit.pull for edit in edits]
    # A copy is never deleted from under a pull request that someone else aimed at it.
    staying = {p.base for p in stack.view.pulls.values() if p.is_open and p not in children}
    copies = sorted({pull.base for pull in children} - staying)
    context.transport.push([Update(copy, stack.view.branches[copy], None) for copy in copies])
    return bool(children)


def _may_return(stack: Stack, child: Submitted, change: Submitted) -> bool:
    """Only to the very diff that it shows now, which also rules out a merge by accident."""
    pull, graph = child.pull, stack.graph
    if not (pull.is_open and child.below == change.number and is_parking(pull.base)):
        return False
    shown = graph.merge_bases(child.head, stack.view.branches[pull.base])
    return graph.merge_bases(child.head, change.head) == shown


def followers(context: Context, stack: Stack) -> dict[int, list[int]]:
    """By ordinary change: the pull requests that the forge retargets as it deletes that branch.

    They are no part of the stack, so they are only named.
    """
    own = (change for change in stack.unlanded if not change.branches.takes_submits)
    heads = {head: change.number for change in own if (head := change.branches.head_here)}
    if not (heads and stack.view.project.deletes_merged_heads):
        return {}
    found: dict[int, list[int]] = {}
    for pull in context.forge.read(Query(bases=frozenset(heads))).pulls.values():
        if pull.number not in stack.known:
            found.setdefault(heads[pull.base], []).append(pull.number)
    return found


# Landing a native stack.
#
# The asynchronous merge can take a whole stack, but pins one head and takes one message. So each
# change is merged by itself, and the server retargets and rebases the rest in between.


def registered(context: Context, stack: Stack) -> frozenset[int]:
    """The pull requests of the native stack, if any, that holds the next change to land."""
    stacks, bottom = context.forge.stacks, next(iter(stack.unlanded), None)
    if not (stacks and bottom and bottom.branches.slot) or bottom.layout != "chain":
        return frozenset()
    # An earlier run's merge of the bottom may have ended since the stack was read.
    found = stacks.holding([bottom.number]) or ()
    return frozenset(number for one in found for number in (bottom.number, *one.pulls))


def straighten(
    context: Context, stack: Stack, members: frozenset[int], flat: str | None
) -> Restack:
    """GitHub merges only from a linear stack on trunk's tip. `flat` is the bottom's message."""
    changes, restack = _unlanded(stack, members), Restack(context, stack, stack.trunk_tip)
    for change in changes:
        own = change.orig.text if change.orig else f"{change.pull.title}\n"
        restack.move(change, flat=flat if flat and change is changes[0] else without_link(own))
    return restack


def _unlanded(stack: Stack, members: frozenset[int]) -> list[Submitted]:
    return [c for c in (*stack.unlanded, *stack.rest) if c.number in members and not c.landed]


def is_linear(stack: Stack, members: frozenset[int]) -> bool:
    changes = _unlanded(stack, members)
    tips = [stack.trunk_tip, *(change.head for change in changes)]
    is_straight = all(len(r.commit.parents) == 1 for change in changes for r in change.revisions)
    return is_straight and all(c.base == tip for c, tip in zip(changes, tips, strict=False))
