"""Landing a native stack.

The asynchronous merge can take a whole stack, but pins one head and takes one message. So each
change is merged by itself, and the server retargets and rebases the rest in between.
"""

from stacktool.landing.restack import Restack
from stacktool.stack.links import without_link
from stacktool.stack.model import Stack, Submitted
from stacktool.workspace.context import Context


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
