"""Keeps what stands on a change open, in a repository that deletes merged heads.

The deletion should retarget those pull requests, and is known to close them. So they are parked
just before the merge, and put back if that does not come about.
"""

from stacktool.forge.protocol import PullEdit
from stacktool.stack.changes import Change
from stacktool.stack.slots import is_parking
from stacktool.stack.updates import Update
from stacktool.workflows.context import Context
from stacktool.workflows.remote_stack import RemoteStack
from stacktool.workflows.restack import Restack


def park_children(context: Context, stack: RemoteStack, change: Change) -> Restack | None:
    """None if the merge endangers nothing."""
    if change.pull.fork or not stack.view.project.deletes_merged_heads:
        return None
    known = stack.known.values()
    children = [c for c in known if c.pull.is_open and c.pull.base == change.pull.head]
    if not children:
        return None
    restack = Restack(context, stack, stack.trunk_tip)
    for child in children:
        restack.park(child)
    return restack


def return_children(context: Context, stack: RemoteStack, change: Change) -> bool:
    """Whether there were any. A change in the queue may yet be merged, so its own stay parked."""
    if change.landed or change.pull.queued or not change.pull.is_open:
        return False
    children = [child.pull for child in stack.known.values() if _may_return(stack, child, change)]
    context.forge.edit_pulls([PullEdit(pull, base=change.pull.head) for pull in children])
    # A copy is never deleted from under a pull request that someone else aimed at it.
    staying = {p.base for p in stack.view.pulls.values() if p.is_open and p not in children}
    copies = sorted({pull.base for pull in children} - staying)
    context.transport.push([Update(copy, stack.view.branches[copy], None) for copy in copies])
    return bool(children)


def _may_return(stack: RemoteStack, child: Change, change: Change) -> bool:
    """Only to the very diff that it shows now, which also rules out a merge by accident."""
    pull, graph = child.pull, stack.graph
    if not (pull.is_open and child.below == change.number and is_parking(pull.base)):
        return False
    shown = graph.merge_bases(child.head, stack.view.branches[pull.base])
    return graph.merge_bases(child.head, change.head) == shown
