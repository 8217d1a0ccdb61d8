"""`land --only`: moves one change to the bottom of its stack, from where it lands like any other.

    trunk ◄── A ◄── B ◄── C            becomes    trunk ◄── A ◄── B    and    trunk ◄── C
    trunk ◄── A ◄── B ◄── C ◄── D      becomes    trunk ◄── C ◄── A ◄── B ◄── D

If nothing stands on the change, no other pull request is touched. What does stand on it may need
both it and those below, so they stay in one line. Either way the result is an ordinary stack, which
can stay as it is if the change then fails its checks.
"""

from collections.abc import Mapping, Sequence

from stacktool.errors import Refused
from stacktool.forge.protocol import PullEdit
from stacktool.git.objects import Conflict
from stacktool.landing.checks import triage_changes
from stacktool.landing.gating import declared_prerequisites, judge
from stacktool.landing.restack import Restack
from stacktool.policy.facts import GateOptions
from stacktool.policy.routes import Route
from stacktool.policy.verdicts import Reason, Verdict, listing
from stacktool.read.remote import read_remote_stack
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import can_write
from stacktool.stack.revisions import ONTO_TRUNK
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import read_policy
from stacktool.workspace.waiting import await_heads

_ENDS_WITH_THE_MOVE = ("check-pending", "check-missing", "behind")


def overtaken(stack: Stack) -> tuple[Submitted, ...]:
    """Return the changes that the stack's top would land past, bottom first."""
    return () if stack.path[-1].landed else stack.unlanded[:-1]


def with_top_first(stack: Stack) -> Stack:
    """Return the stack as the gate is to see it: with nothing below its top."""
    if all(change.landed for change in stack.path[:-1]):
        return stack
    return stack.with_remotes([replace(stack.path[-1], below=None)])


def moved_along(stack: Stack) -> list[Submitted]:
    """Return the other changes that have to be rebased for the top to go first, bottom first."""
    above = [change for change in stack.above(stack.path[-1:]) if change.is_pending]
    return [*overtaken(stack), *above] if above and overtaken(stack) else []


def judge_out_of_turn(context: Context, stack: Stack, options: GateOptions) -> dict[int, Verdict]:
    """Return the gate's verdict on the stack's top as if nothing were below it.

    Its checks are about to run again without the others. So it does not wait for the present ones,
    and a failure that it has from a change below does not count.
    """
    alone, top = with_top_first(stack), stack.path[-1]
    verdict = judge(context, alone, alone.unlanded, options)[top.number]
    policy = read_policy(context, stack.trunk_tip).land
    failures = triage_changes(context, stack, [top], policy)[top.number]
    inherited = {failure.check.name for failure in failures if failure.kind == "from-below"}

    def stays(reason: Reason) -> bool:
        """Tell whether a reason will still hold after the move."""
        is_inherited = reason.kind == "check-failed" and reason.check in inherited
        return not (is_inherited or reason.kind in _ENDS_WITH_THE_MOVE)

    return {top.number: replace(verdict, reasons=tuple(filter(stays, verdict.reasons)))}


def check_can_go_first(context: Context, stack: Stack) -> None:
    """Refuse unless the stack's top can move onto trunk, with every patch staying as it is."""
    top, objects = stack.path[-1], context.repo.objects
    by_hand = (
        f"Land it in its turn. Or check it out, run `stacktool move {top.number} --bottom`, "
        "and submit."
    )
    trees: dict[int | None, str] = {None: objects.tree(stack.trunk_tip)}
    places = _new_places(stack)
    for change in (top, *moved_along(stack)):
        onto = trees.get(places.get(change.number, change.below), trees[None])
        why = _why_immovable(context, stack, change)
        tree = "" if why else _moved_tree(context, change, onto)
        if isinstance(tree, Conflict):
            place = stack.trunk if change is top else f"{stack.trunk} with #{top.number} first"
            why = f"Its patch does not apply to {place}, in {listing(tree.paths)}."
        if why or isinstance(tree, Conflict):
            raise Refused(
                f"#{top.number} cannot land before {_names(overtaken(stack))}",
                details=[f"#{change.number}: {why}"],
                hint=by_hand if top.branches.takes_submits else "Land it in its turn.",
            )
        trees[change.number] = tree


def _why_immovable(context: Context, stack: Stack, change: Submitted) -> str | None:
    """Return a sentence on why the change cannot be given another place, or None if it can."""
    if not change.pull.is_open:
        return "It is closed."
    if change.pull.queued:
        return "It is in the merge queue."
    if not change.branches.head_here:
        return f"It comes from the fork {change.pull.fork}, where only its author can reorder."
    if change in stack.path and not change.branches.takes_submits:
        return f"Its branch {change.pull.head} is an ordinary one, which is never reordered."
    if why := context.scope.why_not_pushable(change.pull, stack.pulls):
        return f"It needs a rebase, which stacktool does not push, since {why}."
    return change.base_problem


def _moved_tree(context: Context, change: Submitted, onto: str) -> str | Conflict:
    """Return the tree `onto` with the change's very patch applied, or the files that prevent that.

    A clean merge is not enough. It also follows a rename that the change no longer stands on, and
    passes over the removal of a line that is no longer there.
    """
    objects = context.repo.objects
    base, head = map(objects.tree, change.patch)
    tree = objects.merge(base, onto, head)
    if isinstance(tree, Conflict):
        return tree
    if isinstance(back := objects.merge(onto, base, tree), Conflict):
        return back
    renamed = {*objects.changed_paths(base, head)} - {*objects.changed_paths(onto, tree)}
    differing = sorted(renamed.union(objects.changed_paths(back, head) if back != head else ()))
    return Conflict(tuple(differing)) if differing else tree


def _new_places(stack: Stack) -> dict[int, int | None]:
    """Return, for each change that gets another one below it, that change, or None for trunk."""
    top, lower = stack.path[-1].number, overtaken(stack)
    places: dict[int, int | None] = {top: None}
    if along := moved_along(stack):
        places[lower[0].number] = top
        places |= {change.number: lower[-1].number for change in along if change.below == top}
    return places


def move_first(context: Context, stack: Stack, route: Route) -> None:
    """Put the stack's top on trunk's tip, with a revision that starts its checks again."""
    check_can_go_first(context, stack)
    top, along = stack.path[-1], moved_along(stack)
    context.progress.step(f"Moving {top.label} onto {stack.trunk}")
    restack = Restack(context, stack, stack.trunk_tip, places=_new_places(stack))
    restack.move(top, to_trunk=route.method != "push", note=ONTO_TRUNK)
    for change in along:
        restack.move(change)
    restack.apply()
    kept = f" {_names(along)} now stand on it." if along else ""
    context.progress.notice(f"#{top.number} was moved onto {stack.trunk}.{kept}")
    await_heads(context, {top.number: restack.heads[top.number]})


def with_move_finished(context: Context, stack: Stack) -> Stack:
    """Make the last retargets of a move that was cut short after its push, and return the stack."""
    if overtaken(stack) or not mend_targets(context, stack):
        return stack
    top = stack.path[-1].number
    return read_remote_stack(context, top, also=stack.known, trunk=stack.trunk, verdicts=True)


def mend_targets(context: Context, stack: Stack) -> bool:
    """Retarget each pull request to the branch that its head is based on. Return True if any moved.

    A move takes retargets, a push and more retargets. If it stops before the push, this takes the
    first ones back. If it stops after the push, this makes the last ones.
    """
    pending = [change for change in stack.known.values() if change.is_pending]
    if any(change.pull.queued for change in pending):
        return False
    targets = ((change.pull, _due_target(stack, change, pending)) for change in pending)
    edits = [PullEdit(pull, base=to) for pull, to in targets if to and to != pull.base]
    context.admit(edit.pull for edit in edits)
    context.forge.edit_pulls(edits)
    return bool(edits)


def _due_target(stack: Stack, change: Submitted, pending: Sequence[Submitted]) -> str | None:
    """Return the branch against which a change that stands on another shows just its patch."""
    if not (change.revisions and change.branches.head_here):
        return None
    record = change.revisions[-1].current_record
    named, base = (record.below, record.base) if record else (change.below_branch, change.base)
    below = next((one for one in pending if named and one.branches.head_here == named), None)
    if not below:
        return None
    if (own := change.branches.base) and stack.view.branches.get(own) == base:
        return own
    return named if stack.graph.merge_bases(change.head, below.head) == [base] else None


def could_go_first(
    context: Context, stack: Stack, verdicts: Mapping[int, Verdict]
) -> dict[int, str]:
    """Find the lowest approved change that only those below hold back, and that `--only` can land.

    Return a note that says so, by the change's number, or nothing if there is no such change.
    """
    via = read_policy(context, stack.trunk_tip).land.via
    if via == "bot" or stack.ambiguous_trunk or not can_write(stack.view.project.permission):
        return {}
    is_held = False
    for change in stack.unlanded:
        verdict = verdicts.get(change.number, Verdict())
        if is_held and verdict.passes and verdict.approvers and _is_free(context, stack, change):
            command = f"stacktool land {change.number} --only"
            return {
                change.number: f"It waits only for the changes below. `{command}` lands it first."
            }
        is_held = is_held or verdict.refused
    return {}


def _is_free(context: Context, stack: Stack, change: Submitted) -> bool:
    """Tell whether a change could go first, and names none of those below as a prerequisite."""
    stack = replace(stack, top=change.number)
    needed = declared_prerequisites(context, stack, change.pull)
    try:
        check_can_go_first(context, stack)
    except Refused:
        return False
    return not any(lower.number in needed for lower in overtaken(stack))


def _names(changes: Sequence[Submitted]) -> str:
    """Return the changes' numbers as words for a sentence, such as `#1 and #2`."""
    return listing([f"#{change.number}" for change in changes])
