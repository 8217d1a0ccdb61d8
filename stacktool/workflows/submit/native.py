"""Keeping a native stack's registration in step with a submit.

GitHub locks the base of every pull request in a stack, and can only add to its top. Any other
change of shape takes the stack apart first, and registers it again at the end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from stacktool.forge.protocol import View
from stacktool.forge.stacks import NativeStacks
from stacktool.progress import Progress
from stacktool.stack.pulls import NativeStack, PullRequest
from stacktool.stack.slots import Layout
from stacktool.stack.submit.plan import SubmitPlan
from stacktool.stack.submit.snapshot import Entry
from stacktool.workflows.context import Context
from stacktool.workflows.home import Home

MOST_NATIVE = 100


@dataclass(frozen=True, slots=True)
class Registration:
    stacks: NativeStacks | None = None
    outdated: tuple[NativeStack, ...] = ()
    is_due: bool = False

    def dissolve(self) -> None:
        for stack in self.outdated:
            assert self.stacks
            self.stacks.dissolve(stack)

    def register(self, pulls: Sequence[PullRequest], progress: Progress) -> None:
        if self.stacks and self.is_due and len(pulls) > 1:
            self.stacks.register([pull.number for pull in pulls])
            progress.notice(
                "Layers that joined the native stack only now may have missed the workflows that "
                "are limited to trunk. `stacktool submit --no-skip` starts those."
            )


def was_native(entries: Sequence[Entry]) -> bool:
    """Only in a native stack does a change stand on another without a generated commit."""
    return any(e.slot and e.below and not e.has_generated_revisions for e in entries)


def can_be_native(home: Home, view: View, entries: Sequence[Entry], layout: Layout) -> bool:
    """Where it cannot, the user is told why."""
    stacks = home.context.forge.stacks
    if home.fork or layout != "chain":
        why = "a native stack must be a chain in the repository itself"
    elif any(e.pull and not (e.slot and e.slot.belongs_to(view.viewer)) for e in entries):
        why = "it stands on someone else's change"
    elif len(entries) > MOST_NATIVE:
        why = f"a native stack holds at most {MOST_NATIVE} pull requests"
    elif not stacks or stacks.holding([]) is None:
        why = f"{view.project.name} does not have native stacks"
    else:
        return True
    home.context.progress.notice(f"This is a plain stack, because {why}.")
    return False


def plan_registration(context: Context, plan: SubmitPlan) -> Registration:
    """Someone may have registered a plain chain on the web, which matters to a new shape."""
    stacks, snapshot = context.forge.stacks, plan.snapshot
    placed = [step.placed for step in plan.steps]
    own = [change.entry.pull.number for change in placed if change.entry.pull]
    moving = {parking.pull.number for parking in plan.parkings} | {
        change.entry.pull.number
        for change in placed
        if change.entry.pull and change.entry.pull.base != change.target
    }
    is_native = snapshot.preferences.native
    could_be_registered = own and snapshot.preferences.layout == "chain" and not snapshot.fork
    if not stacks or not (is_native or (could_be_registered and (moving or plan.new_count))):
        return Registration()
    present = (stacks.holding([*own, *sorted(moving)]) or []) if own else []
    locked = tuple(stack for stack in present if not moving.isdisjoint(stack.pulls))
    if any(change.action == "borrowed" for change in placed):
        # A colleague's stack is theirs to shape.
        return Registration(stacks, locked)
    order = plan.likely_numbers()
    outdated = tuple(stack for stack in present if stack in locked or not _can_grow(stack, order))
    is_whole = not outdated and any(set(order) <= set(stack.pulls) for stack in present)
    is_chain = all(upper.target == lower.branch for lower, upper in pairwise(placed))
    return Registration(
        stacks, outdated, is_chain and not is_whole and (is_native or bool(present))
    )


def _can_grow(stack: NativeStack, order: Sequence[int]) -> bool:
    """Whether adding to its top, if anything, is all that it takes to hold `order`."""
    if stack.has_closed and len(order) > len(stack.pulls):
        return False
    return all(held == wanted for held, wanted in zip(stack.pulls, order, strict=False))
