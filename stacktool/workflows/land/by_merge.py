"""`--method merge` and `--method queue`: each change in turn becomes an ordinary pull request.

A turn is a loop that reads the stack, takes the one step that the change needs next, and reads
again. So it can start from wherever an earlier run, or someone else's, left off.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial

from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.forge.protocol import BaseMoved, HeadMoved, MergeRefused, PullEdit
from stacktool.forge.stacks import DirectMerge
from stacktool.git.transport import BranchMoved
from stacktool.policy.checks import answers
from stacktool.policy.landing import stop_for
from stacktool.policy.routes import WAKE_NOTE, Trunk, slept_through_retarget, stands_on_trunk
from stacktool.policy.verdicts import Verdict
from stacktool.stack.changes import Change
from stacktool.workflows import reading
from stacktool.workflows.land import forks, native
from stacktool.workflows.land.messages import message_for, record_exceptions
from stacktool.workflows.land.run import Landing
from stacktool.workflows.restack import Restack

_MOST_STEPS = 20
_CI_START_SECONDS = 30
_APPROVAL_KINDS = ("approvals", "last-push-approval", "code-owners", "merge-rule")


def land_by_merge(landing: Landing) -> None:
    for change in landing.plan.changes:
        _Turn(landing, change).take()


class _Turn:
    def __init__(self, landing: Landing, pinned: Change) -> None:
        self._landing, self._context, self._pinned = landing, landing.context, pinned
        self._steps = 0
        self._was_queued = False
        self._is_native = pinned.number in landing.native
        self._must_be_current = landing.plan.route.must_be_current
        self._lag = reading.pauses(reading.CATCH_UP_SECONDS)
        self._ci_start = reading.pauses(_CI_START_SECONDS)

    def take(self) -> None:
        while not (change := self._landing.stack.known[self._pinned.number]).landed:
            self._landing.check_pin(change)
            self._advance(change)

    def _advance(self, change: Change) -> None:
        landing = self._landing
        if change.pull.queued:
            self._was_queued = True
            landing.wait(_in_queue(change))
        elif self._was_queued:
            raise _ejected(change)
        elif self._is_catching_up(change):
            self._await_head(change)
        elif (verdict := landing.gate(self._with_earlier_checks(change))).refused:
            raise self._refusal(change, verdict)
        elif change.pull.draft:
            ready = partial(self._context.forge.edit_pulls, [PullEdit(change.pull, draft=False)])
            self._write(f"It is the turn of {change.label}", ready)
        elif restack := self._preparation(change, verdict):
            self._write(f"Restacking {change.label}", partial(forks.apply, restack, change))
        elif not verdict.passes:
            landing.wait(_waiting(change, verdict))
        elif self._ci_is_due(change) and (pause := next(self._ci_start, None)):
            self._pause(pause, f"Waiting for the checks of #{change.number} to start")
        elif restack := self._shelter_for_children(change):
            self._write(f"Parking what stands on #{change.number}", restack.apply)
        else:
            self._write(f"Landing {change.label}", lambda: self._merge(change, verdict))

    def _write(self, text: str, write: Callable[[], None]) -> None:
        """Losing a race is no failure: the next reading shows what the winner did."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise StacktoolError(
                f"#{self._pinned.number} or its trunk keeps changing under this landing",
                hint="Run `stacktool land` again when things are quieter.",
            )
        self._context.progress.step(text)
        with suppress(BranchMoved, BaseMoved, HeadMoved):
            write()
        self._landing.refresh()

    def _pause(self, seconds: float, reason: str) -> None:
        self._context.progress.wait(seconds, reason)
        self._landing.refresh()

    def _is_catching_up(self, change: Change) -> bool:
        """In a native stack it is the server that retargets the next change."""
        pull, trunk = change.pull, self._landing.stack.trunk
        is_unmoved = self._is_native and pull.base != trunk
        return pull.is_open and (pull.head_sha != change.head or is_unmoved)

    def _await_head(self, change: Change) -> None:
        if not (pause := next(self._lag, None)):
            raise NotYet(
                f"#{change.number} does not show its new head yet",
                hint="Run `stacktool land` again in a moment.",
            )
        self._pause(pause, f"Waiting for #{change.number} to show its new head")

    def _with_earlier_checks(self, change: Change) -> Change:
        """What passed on the very same tree need not be awaited, unless trunk's rules insist."""
        pinned = self._pinned
        if change.head == pinned.head or not self._has_pinned_tree(change):
            return change
        settled = {check.name for check in change.pull.checks if check.state != "pending"}
        required = self._landing.plan.trunk.rules.checks
        settled |= {c.name for c in pinned.pull.checks if any(answers(r, c.name) for r in required)}
        earlier = [check for check in pinned.pull.checks if check.name not in settled]
        names = {check.name for check in earlier}
        checks = (*earlier, *(check for check in change.pull.checks if check.name not in names))
        return replace(change, pull=replace(change.pull, checks=checks))

    def _has_pinned_tree(self, change: Change) -> bool:
        pinned, objects = self._pinned, self._context.repo.objects
        is_settled = all(check.state != "pending" for check in pinned.pull.checks)
        is_checked = is_settled and pinned.pull.head_sha == pinned.head
        return is_checked and objects.tree(change.head) == objects.tree(pinned.head)

    def _ci_is_due(self, change: Change) -> bool:
        """Right after a push, no checks can simply mean that CI has not begun."""
        landing, pinned = self._landing, self._pinned
        if change.pull.checks or change.head == pinned.head or landing.options.gate.ignore_checks:
            return False
        if pinned.pull.checks:
            return not self._has_pinned_tree(change)
        # Checks on its neighbours alone are the mark of CI that runs only for trunk.
        return any(other.pull.checks for other in landing.first.changes)

    def _refusal(self, change: Change, verdict: Verdict) -> StacktoolError:
        stop = stop_for([(change, reason) for reason in verdict.reasons], prefix_passes=False)
        was_moved = self._steps and change.pull.is_open
        if was_moved and all(r.waits or r.kind in _APPROVAL_KINDS for r in verdict.reasons):
            return NotYet(
                f"the approvals of #{change.number} lapsed when it moved onto trunk",
                details=stop.details,
                hint="Its patch is unchanged. Have it approved again, and run `stacktool land`.",
            )
        return stop

    def _preparation(self, change: Change, verdict: Verdict) -> Restack | None:
        """The push that the change needs before it can be merged, if any."""
        stack = self._landing.stack
        is_placed = stands_on_trunk(change, stack.trunk)
        is_behind = change.base != stack.trunk_tip and self._must_be_current
        flat = self._flat_message(change, verdict)
        is_silent = any(reason.kind == "check-missing" for reason in verdict.reasons)
        note = WAKE_NOTE if is_placed and is_silent and slept_through_retarget(change) else ""
        if self._is_native:
            return native.straighten(self._context, stack, self._landing.native, flat)
        may_stay = is_placed or forks.squashes_exactly(self._context, stack, change)
        if may_stay and not (is_behind or flat or note):
            return None
        route = replace(self._landing.plan.route, trunk=self._trunk_now())
        if reasons := list(route.hindrances(change, restacks_others=False)):
            raise stop_for([(change, reason) for reason in reasons], prefix_passes=False)
        floor = change.base if is_placed and not is_behind else stack.trunk_tip
        fork = change.pull.fork if change.is_stacked_in_fork else None
        restack = Restack(self._context, stack, floor, fork=fork)
        restack.move(change, to_trunk=True, flat=flat, note=note)
        if flat:
            # The revisions that vouched for their bases are about to go.
            for child in stack.known.values():
                if child.below == change.number and child.pull.is_open and not child.landed:
                    restack.move(child)
        return restack

    def _trunk_now(self) -> Trunk:
        trunk = self._landing.plan.trunk
        rules = replace(trunk.rules, strict=self._must_be_current)
        return replace(trunk, tip=self._landing.stack.trunk_tip, rules=rules)

    def _flat_message(self, change: Change, verdict: Verdict) -> str | None:
        """The message for the one commit that the head has to become, unless it is that."""
        landing = self._landing
        if not landing.plan.route.flattens(change):
            return None
        policy, head = landing.plan.trunk.policy, landing.stack.graph[change.head]
        squashed = landing.plan.route.style == "squash"
        message = message_for(
            self._context, landing.stack, change, verdict, policy, squashed=squashed
        )
        if squashed:
            # The queue adds the number to the title by itself.
            message = message.replace(f" (#{change.number})\n", "\n", 1)
        is_flat = head.parents == (change.base,) and _same_but_credits(head.message, message)
        is_current = change.base == landing.stack.trunk_tip or not self._must_be_current
        return None if is_flat and is_current else message

    def _children(self, change: Change) -> list[Change]:
        known = self._landing.stack.known.values()
        return [
            child
            for child in known
            if child.pull.is_open and child.pull.base == change.pull.head and not change.pull.fork
        ]

    def _shelter_for_children(self, change: Change) -> Restack | None:
        """Deleting a merged head should retarget what stands on it, and is known to close it."""
        stack, children = self._landing.stack, self._children(change)
        if self._is_native or not (children and stack.view.project.deletes_merged_heads):
            return None
        restack = Restack(self._context, stack, stack.trunk_tip)
        for child in children:
            restack.park(child)
        return restack

    def _merge(self, change: Change, verdict: Verdict) -> None:
        context, stack, plan = self._context, self._landing.stack, self._landing.plan
        record_exceptions(context, stack.view.viewer, change, verdict)
        if plan.method == "queue":
            self._send(change, None)
            self._was_queued = True
            return
        # The head holds the message by now, but a rule about messages binds the merge commit too.
        is_flat = plan.route.flattens(change)
        if plan.route.style == "merge" and is_flat and not plan.trunk.rules.message_rules:
            message = f"Merge pull request #{change.number}\n\n{change.pull.title}"
        else:
            policy, squashed = plan.trunk.policy, plan.route.style == "squash"
            message = message_for(context, stack, change, verdict, policy, squashed=squashed)
        title, _, body = message.strip().partition("\n\n")
        try:
            bypass = self._landing.options.gate.admin
            self._send(change, DirectMerge(plan.route.style, title, body, bypass))
        except MergeRefused:
            self._landing.refresh()
            now = self._landing.stack
            if now.trunk_tip != stack.trunk_tip or now.known[change.number].landed:
                return
            # Classic protection does not tell a non-admin whether checks are strict.
            if change.base == now.trunk_tip or self._must_be_current is not None:
                raise
            self._must_be_current = True

    def _send(self, change: Change, how: DirectMerge | None) -> None:
        """Merge it, or with no `how` queue it."""
        forge, pull = self._context.forge, change.pull
        if self._is_native and forge.stacks:
            forge.stacks.merge(pull, head=change.head, how=how)
        elif how:
            forge.merge_pull(pull, head=change.head, **asdict(how))
        else:
            forge.enqueue_pull(pull, head=change.head)


def _same_but_credits(flat: str, message: str) -> bool:
    """A flat head has lost the revisions whose authors its message credits."""
    lines = set(message.splitlines())
    kept = [x for x in flat.splitlines() if x in lines or not x.startswith("Co-authored-by:")]
    return kept == message.splitlines()


def _waiting(change: Change, verdict: Verdict) -> NotYet:
    stop = stop_for([(change, reason) for reason in verdict.reasons], prefix_passes=False)
    assert isinstance(stop, NotYet)
    return stop


def _in_queue(change: Change) -> NotYet:
    return NotYet(
        f"#{change.number} is in the merge queue",
        hint="Run `stacktool land --wait` to follow it, and to land what is above.",
    )


def _ejected(change: Change) -> Refused:
    return Refused(
        f"#{change.number} left the merge queue without being merged",
        hint=f"{change.pull.url} says why. Mend that, and run `stacktool land` again.",
    )
