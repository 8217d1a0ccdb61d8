"""How one change of a stack is rebased and merged, and how those around it are kept from harm.

The forge usually knows nothing of a stack, and each change is merged like any pull request. In one
of GitHub's native stacks, the asynchronous merge could take the whole stack, but it pins one head
and takes one message. So there too each change is merged by itself, and GitHub retargets and
rebases the rest in between. `stacking_of` is the only code that tells the two apart.

Deleting a merged head should retarget the pull requests on it, and is known to close them. Rebasing
the rest of a native stack widens the diffs of those that stand on it without being part of it. So
such pull requests are parked just before the merge, and put back if that does not come about.
"""

from collections.abc import Collection

from stacktool.forge.guarded import Forge
from stacktool.forge.protocol import DirectMerge, PullEdit, Query
from stacktool.landing.restack import Restack
from stacktool.policy.merge_steps import InNativeStack, OnItsOwn, Placement, Rebase
from stacktool.read.remote import read_remote_stack
from stacktool.stack.links import without_link
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.scope import Update
from stacktool.stack.slots import is_parking
from stacktool.values import Value
from stacktool.workspace.context import Context


class Stacking(Value, frozen=True):
    """The way to rebase and merge one change, if it is not part of a native stack."""

    stack: Stack
    change: Submitted

    @property
    def placement(self) -> Placement:
        """The rule by which `next_step` tells whether the change is where it can be merged."""
        return OnItsOwn()

    def plan_rebase(self, context: Context, step: Rebase, flat: str | None, note: str) -> Restack:
        """Plan the restack that carries out `step`, without writing anything.

        `flat` is the message of the one commit that replaces the head, if one does. With a `note`
        the change gets a new revision of that title, even if it needs none.
        """
        stack, change = self.stack, self.change
        restack = Restack(context, stack, step.onto, fork=change.branches.fork_to_push_to)
        restack.move(change, to_trunk=True, flat=flat, note=note)
        # The revisions that vouched for the bases of those above are about to go.
        for child in stack.above([change]) if flat else ():
            if child.below == change.number and not child.landed:
                restack.move(child)
        return restack

    def merge(self, forge: Forge, how: DirectMerge | None) -> None:
        """Merge the pull request with its head pinned, or queue it if `how` is None."""
        if how:
            forge.merge_pull(self.change.pull, head=self.change.head, how=how)
        else:
            forge.enqueue_pull(self.change.pull, head=self.change.head)


class _Native(Stacking, frozen=True):
    """GitHub merges from a native stack only if all of it is a straight line on trunk's tip."""

    members: frozenset[int]

    @property
    def _unlanded(self) -> list[Submitted]:
        """The members of the native stack that have not landed, bottom first."""
        changes = (*self.stack.unlanded, *self.stack.rest)
        return [c for c in changes if c.number in self.members and not c.landed]

    @property
    def placement(self) -> Placement:
        """The rule for a native stack, with whether this one is a straight line on trunk's tip."""
        changes = self._unlanded
        tips = [self.stack.trunk_tip, *(change.head for change in changes)]
        is_straight = all(len(r.commit.parents) == 1 for c in changes for r in c.revisions)
        is_on_tips = all(c.base == tip for c, tip in zip(changes, tips, strict=False))
        return InNativeStack(is_linear=is_straight and is_on_tips)

    def plan_rebase(self, context: Context, step: Rebase, flat: str | None, note: str) -> Restack:
        """Plan to make every member one plain commit on the one below, starting at trunk's tip."""
        changes, restack = self._unlanded, Restack(context, self.stack, step.onto)
        for change in changes:
            own = change.orig.text if change.orig else f"{change.pull.title}\n"
            restack.move(change, flat=flat if flat and change is changes[0] else without_link(own))
        return restack

    def merge(self, forge: Forge, how: DirectMerge | None) -> None:
        """Merge or queue the pull request by GitHub's asynchronous merge, and await the outcome."""
        assert forge.stacks, "only a forge with native stacks names their members"
        forge.stacks.merge(self.change.pull, head=self.change.head, how=how)


def stacking_of(stack: Stack, change: Submitted, native: frozenset[int]) -> Stacking:
    """Return the way to rebase and merge `change`. `native` comes from `native_members`."""
    return _Native(stack, change, native) if change.number in native else Stacking(stack, change)


def native_members(context: Context, stack: Stack) -> frozenset[int]:
    """Ask the forge for the pull requests of the native stack that has the next change to land.

    The result is empty if that change is in no native stack.
    """
    stacks, bottom = context.forge.stacks, next(iter(stack.unlanded), None)
    if not (stacks and bottom and bottom.branches.slot) or bottom.layout != "chain":
        return frozenset()
    # An earlier run's merge of the bottom may have ended since the stack was read.
    found = stacks.holding([bottom.number]) or ()
    return frozenset(number for one in found for number in (bottom.number, *one.pulls))


def endangered_by(stack: Stack, change: Submitted, native: frozenset[int]) -> list[Submitted]:
    """List the open changes whose base branch the merge of `change` will delete or replace.

    `native` are the members of the native stack, which the forge looks after by itself.
    """
    live = [c for c in stack.known.values() if c.pull.is_open]
    doomed = {c.pull.head for c in live if c.number in native - {change.number}}
    if stack.view.project.deletes_merged_heads and (head := change.branches.head_here):
        doomed.add(head)
    return [c for c in live if c.pull.base in doomed and c.number not in native]


def park_children(
    context: Context, stack: Stack, change: Submitted, native: frozenset[int]
) -> None:
    """Retarget each pull request that the merge of `change` would harm to a copy of its base."""
    restack = Restack(context, stack, stack.trunk_tip)
    for child in endangered_by(stack, change, native):
        restack.park(child)
    restack.apply()


def return_children(
    context: Context, stack: Stack, change: Submitted, native: frozenset[int] = frozenset()
) -> bool:
    """Undo `park_children` for a change that was not merged. Return True if any went back.

    A change in the merge queue may yet be merged, so those that stand on it stay parked.
    """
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


def leave_merge_queue(context: Context, stack: Stack, numbers: Collection[int]) -> Stack:
    """Take those of `numbers` that are queued out of the merge queue, and return the new stack."""
    for number in numbers:
        if stack.known[number].pull.queued:
            context.forge.dequeue_pull(stack.known[number].pull)
            stack = read_remote_stack(context, stack.path[-1].number, also=stack.known)
            return_children(context, stack, stack.known[number])
    return stack


def _may_return(stack: Stack, child: Submitted, parent: Submitted) -> bool:
    """Tell whether `child` is parked, and would show the same diff against the head of `parent`.

    That also rules out that the retarget merges it by accident.
    """
    pull, graph = child.pull, stack.graph
    if not (pull.is_open and child.below == parent.number and is_parking(pull.base)):
        return False
    shown = graph.merge_bases(child.head, stack.view.branches[pull.base])
    return graph.merge_bases(child.head, parent.head) == shown


def retargeted_bystanders(context: Context, stack: Stack) -> dict[int, list[int]]:
    """Find the pull requests outside the stack that the forge will retarget during the landing.

    It does that as it deletes the merged branch that they target. The keys are the changes with
    such branches. The landing only names these pull requests, and never writes to them.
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
