"""`--method merge` and `--method queue`: each change in turn becomes an ordinary pull request.

A change's turn is a loop: take the one step that the pure `next_step` names, and read the stack
again. So a landing can start from wherever an earlier run, or someone else's, left off.
"""

from collections.abc import Generator, Iterator
from contextlib import suppress

from stacktool import clock
from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.forge.protocol import BaseMoved, DirectMerge, HeadMoved, MergeRefused, PullEdit
from stacktool.git.runner import GitFailed
from stacktool.git.transport import BranchMoved, PushRejected
from stacktool.landing.messages import message_for, record_exceptions
from stacktool.landing.stacking import endangered_by, park_children, return_children, stacking_of
from stacktool.landing.state import (
    Landing,
    check_turn,
    judge_again,
    new_lookout,
    read_for_cleanup,
    read_for_turn,
    wait_for,
)
from stacktool.policy.checks import answers
from stacktool.policy.landing_plan import obstacles_error
from stacktool.policy.merge_steps import (
    Attempts,
    GiveUp,
    Halt,
    LandingStep,
    Rebase,
    Refusal,
    Turn,
    Wait,
    Write,
    next_step,
    step_without_verdict,
)
from stacktool.policy.verdicts import Verdict, listing
from stacktool.stack.commits import Commit
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import Check
from stacktool.stack.revisions import ONTO_TRUNK_UNTESTED
from stacktool.values import replace
from stacktool.workspace.context import Context

_WAITING_FOR = {
    "await-ci": "the checks of #{} to start",
    "await-head": "#{} to show the push",
    "await-mergeable": "#{} to be mergeable",
    "await-queue-result": "the merge queue's result for #{}",
}


def land_by_merge(context: Context, landing: Landing) -> Iterator[Landing]:
    """Merge or queue the planned changes one at a time, bottom first. Yield each new state."""
    for pinned in landing.plan.changes:
        landing = replace(landing, attempts=Attempts(), lookout=new_lookout(context))
        landing = yield from _land_one(context, landing, pinned)


def _land_one(
    context: Context, landing: Landing, pinned: Submitted
) -> Generator[Landing, None, Landing]:
    """Take steps until one change has landed.

    Yield each new state, and return the last.

    `pinned` is the change as it was when the landing was planned. If it is refused or has to wait,
    the pull requests that it parked are put back first.
    """
    try:
        while True:
            landing, turn = _gather_turn(context, landing, pinned)
            yield landing
            if (step := next_step(turn)) == "done":
                return landing
            landing = replace(landing, attempts=turn.attempts.after(step, turn.now))
            landing = _take_step(context, landing, turn, step)
            landing = _read_after(context, landing, step, pinned.number)
            yield landing
    except (Refused, NotYet):
        stack, attempts = landing.stack, landing.attempts
        may_have_parked = attempts.has_parked or attempts.was_queued
        if may_have_parked and return_children(
            context, stack, stack.known[pinned.number], landing.native
        ):
            yield read_for_cleanup(context, landing)
        raise


def _read_after(context: Context, landing: Landing, step: LandingStep, number: int) -> Landing:
    """Read the stack after a step for the change `number`, with enough for whatever can follow."""
    if step not in ("merge", "await-queue", "await-queue-result"):
        return read_for_turn(context, landing, [number])
    planned = [change.number for change in landing.plan.changes]
    if number == planned[-1]:
        return read_for_cleanup(context, landing, [number])
    return read_for_turn(context, landing, [number, planned[planned.index(number) + 1]])


def _gather_turn(context: Context, landing: Landing, pinned: Submitted) -> tuple[Landing, Turn]:
    """Collect what `next_step` needs to know about a change, from the latest reading.

    The landing that is returned with it has the gate's new verdict, if the gate had to be asked.
    Refuses if the change no longer passes `check_turn`.
    """
    if landing.focus is not None and pinned.number not in landing.focus:
        # Someone else has landed the change below.
        landing = read_for_turn(context, landing, [pinned.number])
    stack, change = landing.stack, landing.stack.known[pinned.number]
    if not change.landed:
        check_turn(context, landing, change)
    turn = Turn(
        change,
        landing.route,
        placement=stacking_of(stack, change, landing.native).placement,
        attempts=landing.attempts,
        patience=landing.patience_left,
        now=clock.now(),
        has_new_head=change.head != pinned.head,
    )
    if step_without_verdict(turn):
        return landing, turn
    landing = judge_again(context, landing, _with_earlier_checks(context, landing, pinned, change))
    verdict = landing.verdicts[change.number]
    if verdict.refused:
        return landing, replace(turn, verdict=verdict)
    is_flattened = landing.route.flattens(change)
    message = _flat_message(context, landing, change, verdict) if is_flattened else ""
    return landing, replace(
        turn,
        verdict=verdict,
        flat_message=message,
        is_flat=_is_flat(stack.graph[change.head], change.base, message),
        squashes_exactly=_squashes_exactly(context, stack, change),
        endangers_others=bool(endangered_by(stack, change, landing.native)),
    )


def _take_step(context: Context, landing: Landing, turn: Turn, step: LandingStep) -> Landing:
    """Carry out one step, and return the landing after it.

    A step that stops the landing raises. A write that loses a race with someone's push is dropped
    without an error.
    """
    match step:
        case Halt():
            raise _halt_error(landing, turn.change, step)
        case GiveUp():
            raise _giving_up_error(landing, turn, step.due)
        case "assume-strict":
            return landing.assuming_strict()
        case Rebase() | "mark-ready" | "park-others" | "merge":
            # Losing a race is no failure: the next reading shows what the winner did.
            with suppress(BranchMoved, BaseMoved, HeadMoved):
                return _write(context, landing, turn, step)
        case "await-checks" | "await-queue":
            return wait_for(context, landing, _awaited(landing, turn, step), turn.pause(step) or 0)
        case "await-ci" | "await-head" | "await-mergeable" | "await-queue-result":
            what = _WAITING_FOR[step].format(turn.change.number)
            context.progress.wait(turn.pause(step) or 0, f"Waiting for {what}")
    return landing


def _write(context: Context, landing: Landing, turn: Turn, step: Write) -> Landing:
    """Carry out a step that writes to the forge, and return the landing after it."""
    change = turn.change
    match step:
        case Rebase():
            context.progress.step(f"Rebasing {change.label}")
            _rebase(context, landing, turn, step)
        case "mark-ready":
            context.progress.step(f"Marking {change.label} ready")
            context.forge.edit_pulls([PullEdit(change.pull, draft=False)])
        case "park-others":
            context.progress.step(f"Retargeting the pull requests above #{change.number}")
            park_children(context, landing.stack, change, landing.native)
        case "merge":
            context.progress.step(f"Landing {change.label}")
            return replace(landing, attempts=_merge(context, landing, turn))
    return landing


def _rebase(context: Context, landing: Landing, turn: Turn, step: Rebase) -> None:
    """Retarget the change to trunk and push its new revision, which skips CI if it safely can.

    Raises `NotYet` if the push to a fork fails.
    """
    change, flat = turn.change, turn.flat_message if step.flatten else None
    skips_ci = change.pull.checks and not _needs_another_run(context, landing, change, step)
    note = ONTO_TRUNK_UNTESTED if skips_ci else step.note
    stacking = stacking_of(landing.stack, change, landing.native)
    restack = stacking.plan_rebase(context, step, flat, note)
    try:
        restack.apply()
    except (GitFailed, PushRejected) as error:
        if not restack.fork:
            raise
        # Only a fork that allows edits by maintainers takes our push. Its author's submit can
        # restack the change, but cannot make it the one commit that is to land.
        remedy = (
            f"allow edits by maintainers on {change.pull.url} and those above it"
            if restack.flattens
            else "run `stacktool sync --submit`"
        )
        raise NotYet(
            f"#{change.number} needs a rebase, and you cannot push to {restack.fork}",
            details=error.details,
            hint=f"Ask {change.pull.author} to {remedy}, and land again.",
        ) from None


def _merge(context: Context, landing: Landing, turn: Turn) -> Attempts:
    """Ask the forge to merge or queue the change, and return the attempts with its answer."""
    stack, change, is_queued = landing.stack, turn.change, landing.plan.method == "queue"
    record_exceptions(context, stack.view.viewer, change, turn.verdict)
    how = None if is_queued else _direct_merge(context, landing, change, turn.verdict)
    try:
        stacking_of(stack, change, landing.native).merge(context.forge, how)
    except MergeRefused as error:
        refusal = Refusal(error, stack.trunk_tip, change.base != stack.trunk_tip, turn.has_new_head)
        return replace(landing.attempts, refusal=refusal)
    return replace(landing.attempts, was_queued=is_queued)


# The errors that stop a landing.


def _halt_error(landing: Landing, change: Submitted, halt: Halt) -> StacktoolError:
    """Return the error that says why `change` may not land, and what to do about it."""
    command = landing.options.command
    error = obstacles_error([(change, reason) for reason in halt.reasons], command)
    if not halt.approvals_lapsed:
        return error
    if outdated := landing.plan.verdicts[change.number].outdated:
        patch = f"Its patch has changed since {listing(outdated)} approved it."
    else:
        patch = "Its patch is unchanged."
    return NotYet(
        f"the approvals of #{change.number} were dismissed by its rebase onto trunk",
        details=error.details,
        rerun=f"{patch} Have it approved again, and run `{command}`.",
    )


def _giving_up_error(landing: Landing, turn: Turn, due: Write | Wait) -> StacktoolError:
    """Return the error for a step that has no tries or time left."""
    name, command, refusal = (
        f"#{turn.change.number}",
        landing.options.command,
        turn.attempts.refusal,
    )
    match due:
        case "merge" | "await-mergeable" if refusal and refusal.trunk_tip == turn.route.trunk.tip:
            return refusal.error
        case "await-checks" | "await-queue":
            return landing.tired_of(_awaited(landing, turn, due))
        case "await-head":
            again = f"Run `{command}` again in a moment."
            return NotYet(f"{name} does not show the push yet", rerun=again)
        case "await-queue-result":
            again = f"{turn.change.pull.url} says why. Fix that, and run `{command}` again."
            return Refused(f"{name} left the merge queue without being merged", rerun=again)
    return StacktoolError(
        f"{name} or its trunk keeps changing under this landing",
        rerun=f"Run `{command}` again when things are quieter.",
    )


def _awaited(landing: Landing, turn: Turn, wait: Wait) -> StacktoolError:
    """Return the error that says what the change is waiting for: its checks, or the merge queue."""
    if wait == "await-checks":
        return _halt_error(landing, turn.change, Halt(turn.verdict.reasons))
    again = f"Run `{landing.options.command} --wait` to follow it, and to land what is above."
    return NotYet(f"#{turn.change.number} is in the merge queue", rerun=again)


# The commit that lands.


def _flat_message(context: Context, landing: Landing, change: Submitted, verdict: Verdict) -> str:
    """Return the message of the one commit that the head must become before it can be merged."""
    route = landing.route
    squashed = route.style == "squash"
    policy = route.trunk.policy
    message = message_for(context, landing.stack, change, verdict, policy, squashed=squashed)
    # The merge queue adds the number to the title by itself.
    return message.replace(f" (#{change.number})\n", "\n", 1) if squashed else message


def _is_flat(head: Commit, base: str, message: str) -> bool:
    """Tell whether `head` is already one commit on `base` that has the landed `message`.

    It may credit more co-authors than `message` does, since the revisions that named them are gone.
    """
    lines = message.splitlines()
    kept = [
        x for x in head.message.splitlines() if x in lines or not x.startswith("Co-authored-by:")
    ]
    return head.parents == (base,) and kept == lines


def _direct_merge(
    context: Context, landing: Landing, change: Submitted, verdict: Verdict
) -> DirectMerge:
    """Return the style, title and body with which the forge is to merge the pull request."""
    stack, route = landing.stack, landing.route
    # A flat head holds the message already, but a rule about messages binds the merge commit too.
    if route.style == "merge" and route.flattens(change) and not route.trunk.rules.message_rules:
        message = f"Merge pull request #{change.number}\n\n{change.pull.title}"
    else:
        policy, squashed = route.trunk.policy, route.style == "squash"
        message = message_for(context, stack, change, verdict, policy, squashed=squashed)
    title, _, body = message.strip().partition("\n\n")
    return DirectMerge(route.style, title, body, bypass=landing.options.gate.admin)


def _squashes_exactly(context: Context, stack: Stack, change: Submitted) -> bool:
    """Tell whether squashing a fork's pull request as it is would add only its own patch to trunk.

    Its diff also has the changes below. If those have landed cleanly, nothing need be pushed.
    """
    if not change.shows_changes_below:
        return False
    objects = context.repo.objects
    wanted = objects.replay(*change.patch, onto=stack.trunk_tip)
    shown = stack.graph.merge_bases(change.head, stack.trunk_tip)
    is_whole = len(shown) == 1 and isinstance(wanted, str)
    return is_whole and objects.replay(shown[0], change.head, onto=stack.trunk_tip) == wanted


# Which checks to await on a head that the landing itself has pushed. In these functions, `pinned`
# is the change as it was when the landing was planned.


def _with_earlier_checks(
    context: Context, landing: Landing, pinned: Submitted, change: Submitted
) -> Submitted:
    """Return `change` with the checks that its `pinned` head got, if both heads have the same tree.

    Such checks need not be awaited again after a rebase, unless trunk's rules require them.
    """
    if change.head == pinned.head or not _was_checked(context, pinned, change):
        return change
    required = landing.plan.trunk.rules.checks
    finished = {c.name for c in change.pull.checks if c.state != "pending" and not c.skipped}
    earlier = [
        check
        for check in pinned.pull.checks
        if check.name not in finished and not any(answers(one, check.name) for one in required)
        # A job that was skipped there may run here, where the pull request targets trunk.
        if not check.skipped or change.skip_marker
    ]
    names, workflows = {check.name for check in earlier}, {check.workflow for check in earlier}

    def only_repeats(check: Check) -> bool:
        """Tell whether a check on the new head is one that the pinned head has had already."""
        is_queued = check.is_whole_run and check.state == "pending"
        return check.workflow in workflows if is_queued else check.name in names

    checks = (*earlier, *(check for check in change.pull.checks if not only_repeats(check)))
    return replace(change, pull=replace(change.pull, checks=checks))


def _needs_another_run(context: Context, landing: Landing, change: Submitted, step: Rebase) -> bool:
    """Tell whether CI has to run on the rebased head. False if it could only repeat itself.

    That is so if every expected check has passed on this very tree. A protected trunk gets its run
    anyway, since a rule that is hidden from us may need it.
    """
    objects, own = context.repo.objects, change.pull.checks
    verdict = landing.verdicts[change.number]
    is_ruled = landing.plan.trunk.rules.protects or not change.branches.slot
    if is_ruled or step.flatten or step.note or verdict.silent or not verdict.passes:
        return True
    is_same = objects.replay(*change.patch, onto=step.onto) == objects.tree(change.head)
    return not (is_same and all(check.state == "passed" for check in own))


def _was_checked(context: Context, pinned: Submitted, change: Submitted) -> bool:
    """Tell whether all checks had finished on the `pinned` head, and `change` has its tree."""
    pull, objects = pinned.pull, context.repo.objects
    is_finished = pull.head_sha == pinned.head and all(c.state != "pending" for c in pull.checks)
    return is_finished and objects.tree(change.head) == objects.tree(pinned.head)
