"""`--method merge` and `--method queue`: each change in turn becomes an ordinary pull request.

A turn is a loop that reads the stack, takes the one step that `next_step` names, and reads
again. So it can start from wherever an earlier run, or someone else's, left off.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.forge.protocol import BaseMoved, DirectMerge, HeadMoved, MergeRefused, PullEdit
from stacktool.git.runner import GitFailed
from stacktool.git.transport import BranchMoved, PushRejected
from stacktool.landing.messages import message_for, record_exceptions
from stacktool.landing.restack import Restack
from stacktool.landing.stacking import (
    endangered_by,
    is_linear,
    park_children,
    return_children,
    straighten,
)
from stacktool.landing.state import Landing
from stacktool.policy.checks import answers
from stacktool.policy.landing_plan import stop_for
from stacktool.policy.merge_steps import Halt, LandingStep, Move, Turn, next_step, settling
from stacktool.policy.routes import ONTO_TRUNK
from stacktool.policy.verdicts import Verdict, listing
from stacktool.stack.commits import Commit
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import Check
from stacktool.stack.skip_markers import SKIP_CI
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.waiting import CATCH_UP_SECONDS, pauses

_MAX_WRITES = 20
_CI_START_SECONDS = 30
# GitHub works out in the background whether a new head can be merged, and refuses until it has.
# Nor need a pull request show as queued, or as merged, the moment that it is.
_SETTLING_PAUSES = (1, 2, 4)


def land_by_merge(landing: Landing) -> None:
    for change in landing.plan.changes:
        _Loop(landing, change).run()


class _Loop:
    def __init__(self, landing: Landing, pinned: Submitted) -> None:
        self._landing, self._context, self._pinned = landing, landing.context, pinned
        self._command = landing.options.command
        self._message = ""
        self._writes = 0
        self._was_queued = False
        self._has_parked = False
        self._lag = pauses(CATCH_UP_SECONDS)
        self._ci_start: Iterator[float] | None = pauses(_CI_START_SECONDS)
        self._settling = iter(_SETTLING_PAUSES)

    @property
    def _change(self) -> Submitted:
        """As of the latest reading."""
        return self._landing.stack.known[self._pinned.number]

    def run(self) -> None:
        try:
            while (step := next_step(turn := self._turn())) != "done":
                self._take(step, turn.change, turn.verdict)
        except (Refused, NotYet):
            landing, may_have_parked = self._landing, self._has_parked or self._was_queued
            if may_have_parked and return_children(
                self._context, landing.stack, self._change, landing.native
            ):
                landing.refresh()
            raise

    def _turn(self) -> Turn:
        landing, stack, change = self._landing, self._landing.stack, self._change
        is_native = change.number in landing.native
        turn = Turn(change, landing.route, is_native, self._was_queued, self._writes > 0)
        if not change.landed:
            landing.check_turn(change)
        if settling(turn):
            return turn
        verdict = landing.gate(_with_earlier_checks(landing, self._pinned, change))
        if verdict.refused:
            return replace(turn, verdict=verdict)
        if landing.route.flattens(change):
            self._message = _flat_message(landing, change, verdict)
        return replace(
            turn,
            verdict=verdict,
            is_flat=_is_flat(stack.graph[change.head], change.base, self._message),
            is_linear=is_linear(stack, landing.native),
            squashes_exactly=_squashes_exactly(self._context, stack, change),
            has_just_pushed=bool(self._ci_start) and change.head != self._pinned.head,
            endangers_others=bool(endangered_by(stack, change, landing.native)),
        )

    def _take(self, step: LandingStep, change: Submitted, verdict: Verdict) -> None:
        landing, name = self._landing, f"#{change.number}"
        match step:
            case Halt():
                raise self._stop(change, step)
            case Move():
                restack = _restack_for(landing, change, step, self._message)
                self._write(f"Rebasing {change.label}", partial(_apply, restack, change))
            case "mark-ready":
                ready = partial(
                    self._context.forge.edit_pulls, [PullEdit(change.pull, draft=False)]
                )
                self._write(f"Marking {change.label} ready", ready)
            case "park-others":
                self._has_parked = True
                park = partial(park_children, self._context, landing.stack, change, landing.native)
                self._write(f"Retargeting the pull requests above {name}", park)
            case "merge":
                self._write(f"Landing {change.label}", partial(self._merge, change, verdict))
            case _:
                self._await(step, change, verdict)

    def _await(self, what: LandingStep, change: Submitted, verdict: Verdict) -> None:
        landing, name = self._landing, f"#{change.number}"
        match what:
            case "await-checks":
                landing.wait(self._stop(change, Halt(verdict.reasons)))
            case "await-ci":
                if not self._pause(self._ci_start, f"Waiting for the checks of {name} to start"):
                    self._ci_start = None
            case "await-head":
                if not self._pause(self._lag, f"Waiting for {name} to show the push"):
                    again = f"Run `{self._command}` again in a moment."
                    raise NotYet(f"{name} does not show the push yet", rerun=again)
            case "await-queue":
                self._was_queued = True
                again = f"Run `{self._command} --wait` to follow it, and to land what is above."
                landing.wait(NotYet(f"{name} is in the merge queue", rerun=again))
            case "await-queue-result":
                if not self._pause(
                    self._settling, f"Waiting for the merge queue's result for {name}"
                ):
                    again = (
                        f"{change.pull.url} says why. Fix that, and run `{self._command}` again."
                    )
                    raise Refused(f"{name} left the merge queue without being merged", rerun=again)

    def _write(self, text: str, write: Callable[[], None]) -> None:
        """Losing a race is no failure: the next reading shows what the winner did."""
        self._writes += 1
        if self._writes > _MAX_WRITES:
            raise StacktoolError(
                f"#{self._pinned.number} or its trunk keeps changing under this landing",
                rerun=f"Run `{self._command}` again when things are quieter.",
            )
        self._context.progress.step(text)
        with suppress(BranchMoved, BaseMoved, HeadMoved):
            write()
        self._landing.refresh()

    def _pause(self, lengths: Iterator[float] | None, reason: str) -> bool:
        """False once they have run out."""
        if seconds := next(lengths or iter(()), None):
            self._context.progress.wait(seconds, reason)
            self._landing.refresh()
        return bool(seconds)

    def _stop(self, change: Submitted, halt: Halt) -> StacktoolError:
        stop = stop_for([(change, reason) for reason in halt.reasons], self._command)
        if not halt.approvals_lapsed:
            return stop
        if outdated := self._landing.plan.verdicts[change.number].outdated:
            patch = f"Its patch has changed since {listing(outdated)} approved it."
        else:
            patch = "Its patch is unchanged."
        return NotYet(
            f"the approvals of #{change.number} were dismissed by its rebase onto trunk",
            details=stop.details,
            rerun=f"{patch} Have it approved again, and run `{self._command}`.",
        )

    def _merge(self, change: Submitted, verdict: Verdict) -> None:
        try:
            _merge_or_enqueue(self._landing, change, verdict)
        except MergeRefused:
            if not self._is_worth_another_try(change):
                raise
        else:
            self._was_queued = self._landing.plan.method == "queue"

    def _is_worth_another_try(self, refused: Submitted) -> bool:
        landing, tip = self._landing, self._landing.stack.trunk_tip
        landing.refresh()
        if landing.stack.trunk_tip != tip or self._change.landed:
            return True
        if refused.base != tip and landing.route.must_be_current is None:
            landing.assume_strict()
            return True
        is_new = refused.head != self._pinned.head
        if is_new and (pause := next(self._settling, None)):
            self._context.progress.wait(pause, f"Waiting for #{refused.number} to be mergeable")
            return True
        return False


def _restack_for(landing: Landing, change: Submitted, move: Move, message: str) -> Restack:
    context, stack, flat = landing.context, landing.stack, message if move.flatten else None
    if change.number in landing.native:
        return straighten(context, stack, landing.native, flat)
    fork = change.branches.fork_to_push_to
    starts_ci = _needs_another_run(landing, change, move)
    restack = Restack(context, stack, move.floor, fork=fork)
    note = move.note if starts_ci or not change.pull.checks else f"{ONTO_TRUNK} {SKIP_CI}"
    restack.move(change, to_trunk=True, flat=flat, note=note)
    # The revisions that vouched for their bases are about to go.
    for child in stack.above([change]) if flat else ():
        if child.below == change.number and not child.landed:
            restack.move(child)
    return restack


def _flat_message(landing: Landing, change: Submitted, verdict: Verdict) -> str:
    """For the one commit that the head has to become."""
    context, stack, route = landing.context, landing.stack, landing.route
    squashed = route.style == "squash"
    message = message_for(context, stack, change, verdict, route.trunk.policy, squashed=squashed)
    # The queue adds the number to the title by itself.
    return message.replace(f" (#{change.number})\n", "\n", 1) if squashed else message


def _is_flat(head: Commit, base: str, message: str) -> bool:
    """A flat head has lost the revisions whose authors its message credits."""
    lines = message.splitlines()
    kept = [
        x for x in head.message.splitlines() if x in lines or not x.startswith("Co-authored-by:")
    ]
    return head.parents == (base,) and kept == lines


def _merge_or_enqueue(landing: Landing, change: Submitted, verdict: Verdict) -> None:
    forge, pull = landing.context.forge, change.pull
    record_exceptions(landing.context, landing.stack.view.viewer, change, verdict)
    how = None if landing.plan.method == "queue" else _direct_merge(landing, change, verdict)
    if change.number in landing.native and forge.stacks:
        forge.stacks.merge(pull, head=change.head, how=how)
    elif how:
        forge.merge_pull(pull, head=change.head, how=how)
    else:
        forge.enqueue_pull(pull, head=change.head)


def _direct_merge(landing: Landing, change: Submitted, verdict: Verdict) -> DirectMerge:
    context, stack, route = landing.context, landing.stack, landing.route
    # A flat head holds the message already, but a rule about messages binds the merge commit too.
    if route.style == "merge" and route.flattens(change) and not route.trunk.rules.message_rules:
        message = f"Merge pull request #{change.number}\n\n{change.pull.title}"
    else:
        policy, squashed = route.trunk.policy, route.style == "squash"
        message = message_for(context, stack, change, verdict, policy, squashed=squashed)
    title, _, body = message.strip().partition("\n\n")
    return DirectMerge(route.style, title, body, bypass=landing.options.gate.admin)


# Landing a stack from a fork, whose pull requests all target trunk and contain those below.


def _squashes_exactly(context: Context, stack: Stack, change: Submitted) -> bool:
    """Whether its whole diff adds only its own patch to trunk, so that nothing need be pushed."""
    if not change.shows_changes_below:
        return False
    objects = context.repo.objects
    wanted = objects.replay(*change.patch, onto=stack.trunk_tip)
    shown = stack.graph.merge_bases(change.head, stack.trunk_tip)
    is_whole = len(shown) == 1 and isinstance(wanted, str)
    return is_whole and objects.replay(shown[0], change.head, onto=stack.trunk_tip) == wanted


def _apply(restack: Restack, change: Submitted) -> None:
    """Only a fork that allows edits by maintainers takes our push."""
    try:
        restack.apply()
    except (GitFailed, PushRejected) as error:
        if not restack.fork:
            raise
        # A submit can restack it, but cannot make it the one commit that is to land.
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


# Which checks to await on a head that the landing itself has pushed.
#
# `pinned` is the change as it was when the landing was planned.


def _with_earlier_checks(landing: Landing, pinned: Submitted, change: Submitted) -> Submitted:
    """What passed on the very same tree need not be awaited, unless trunk's rules insist."""
    if change.head == pinned.head or not _was_checked(landing, pinned, change):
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
        is_queued = check.is_whole_run and check.state == "pending"
        return check.workflow in workflows if is_queued else check.name in names

    checks = (*earlier, *(check for check in change.pull.checks if not only_repeats(check)))
    return replace(change, pull=replace(change.pull, checks=checks))


def _needs_another_run(landing: Landing, change: Submitted, move: Move) -> bool:
    """False if CI could only repeat itself: every check that is expected has seen this tree.

    A protected trunk gets its run anyway, since a rule that is hidden from us may need it.
    """
    objects, own = landing.context.repo.objects, change.pull.checks
    verdict = landing.verdicts[change.number]
    is_ruled = landing.plan.trunk.rules.protects or not change.branches.slot
    if is_ruled or move.flatten or move.note or verdict.silent or not verdict.passes:
        return True
    is_same = objects.replay(*change.patch, onto=move.floor) == objects.tree(change.head)
    return bool(own) and not (is_same and all(check.state == "passed" for check in own))


def _was_checked(landing: Landing, pinned: Submitted, change: Submitted) -> bool:
    """Whether all checks had finished on the tree that the change has now."""
    pull, objects = pinned.pull, landing.context.repo.objects
    is_finished = pull.head_sha == pinned.head and all(c.state != "pending" for c in pull.checks)
    return is_finished and objects.tree(change.head) == objects.tree(pinned.head)
