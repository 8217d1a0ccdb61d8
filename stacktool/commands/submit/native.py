"""Keeping a native stack's registration in step with a submit.

GitHub locks the base of every pull request in a stack, and can only add to its top. Any other
change of shape takes the stack apart first, and registers it again at the end.
"""

from collections.abc import Sequence
from itertools import pairwise

from stacktool.stack.model import Change
from stacktool.stack.pulls import NativeStack, PullRequest, View
from stacktool.stack.slots import Layout, is_parking
from stacktool.stack.submit.plan import SubmitPlan
from stacktool.values import Value
from stacktool.workspace.context import Context
from stacktool.workspace.memory import Memory
from stacktool.workspace.push_target import PushTarget

MAX_NATIVE = 100


class Registration(Value, frozen=True):
    context: Context
    outdated: tuple[NativeStack, ...] = ()
    is_due: bool = False

    def begin(self, plan: SubmitPlan) -> None:
        """Once a stack is apart, only this clone knows that there was one."""
        self._remember(_present_numbers(plan), unregistered=self.is_due)
        if stacks := self.context.forge.stacks:
            for stack in self.outdated:
                stacks.dissolve(stack)

    def finish(self, pulls: Sequence[PullRequest]) -> None:
        stacks, numbers = self.context.forge.stacks, [pull.number for pull in pulls]
        if stacks and self.is_due and len(numbers) > 1:
            stacks.register(numbers)
            self.context.progress.notice(
                "Pull requests that just joined the native stack may have missed workflows that "
                "are limited to trunk. `stacktool submit --no-skip` starts those."
            )
        self._remember(numbers, unregistered=False)

    def _remember(self, numbers: Sequence[int], *, unregistered: bool) -> None:
        memory = self.context.memory
        for number in numbers:
            memory.decided[number].unregistered = unregistered
        memory.save()


def was_native(memory: Memory, changes: Sequence[Change], viewer: str) -> bool:
    """Only in a native stack does a change stand on another without a generated commit."""

    def stands_on_another(change: Change) -> bool:
        return bool(change.below_branch or (change.pull and is_parking(change.pull.base)))

    if any(change.pull and memory.decided[change.pull.number].native for change in changes):
        return True
    own = (change for change in changes if change.slot and change.slot.belongs_to(viewer))
    return any(stands_on_another(change) and not change.has_generated_revisions for change in own)


def can_be_native(
    target: PushTarget, view: View, changes: Sequence[Change], layout: Layout
) -> bool:
    """Where it cannot, the user is told why."""
    stacks = target.context.forge.stacks
    if target.fork or layout != "chain":
        why = "a native stack must be a chain in the repository itself"
    elif any(e.pull and not (e.slot and e.slot.belongs_to(view.viewer)) for e in changes):
        why = "it is stacked on someone else's change"
    elif len(changes) > MAX_NATIVE:
        why = f"a native stack holds at most {MAX_NATIVE} pull requests"
    elif not stacks or stacks.holding([]) is None:
        why = f"{view.project.name} does not have native stacks"
    else:
        return True
    target.context.progress.notice(f"This is a plain stack, because {why}.")
    return False


def plan_registration(context: Context, plan: SubmitPlan) -> Registration:
    """Someone may have registered a plain chain on the web, which matters to a new shape."""
    stacks, preferences = context.forge.stacks, plan.inputs.preferences
    if not stacks or preferences.layout != "chain" or plan.inputs.fork:
        return Registration(context)
    placed = [step.placed for step in plan.steps]
    own, moving = _present_numbers(plan), _moving(plan)
    is_wanted = preferences.native or any(context.memory.decided[n].unregistered for n in own)
    if not (is_wanted or moving or plan.new_count):
        return Registration(context)
    present = (stacks.holding([*own, *sorted(moving)]) or []) if own else []
    locked = tuple(stack for stack in present if not moving.isdisjoint(stack.pulls))
    if any(one.action == "borrowed" for one in placed):
        # A colleague's stack is theirs to shape.
        return Registration(context, locked)
    order = plan.likely_numbers()
    outdated = tuple(stack for stack in present if stack in locked or not _can_grow(stack, order))
    is_whole = not outdated and any(set(order) <= set(stack.pulls) for stack in present)
    is_chain = all(upper.target == lower.branch for lower, upper in pairwise(placed))
    is_due = is_chain and not is_whole and (is_wanted or bool(present))
    return Registration(context, outdated, is_due)


def _present_numbers(plan: SubmitPlan) -> list[int]:
    return [change.pull.number for change in plan.inputs.stack.local if change.pull]


def _moving(plan: SubmitPlan) -> set[int]:
    """The pull requests whose base changes, for a while or for good."""
    pairs = ((step.placed.change.pull, step.placed.target) for step in plan.steps)
    retargeted = {pull.number for pull, target in pairs if pull and pull.base != target}
    return retargeted | {parking.pull.number for parking in plan.parkings}


def _can_grow(stack: NativeStack, order: Sequence[int]) -> bool:
    """Whether adding to its top, if anything, is all that it takes to hold `order`."""
    if stack.has_closed and len(order) > len(stack.pulls):
        return False
    return all(held == wanted for held, wanted in zip(stack.pulls, order, strict=False))
