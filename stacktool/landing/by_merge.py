"""`--method merge` and `--method queue`: each change in turn becomes an ordinary pull request.

A turn is a loop that reads the stack, takes the one step that the change needs next, and reads
again. So it can start from wherever an earlier run, or someone else's, left off.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.forge.protocol import BaseMoved, HeadMoved, MergeRefused, PullEdit
from stacktool.git.transport import BranchMoved
from stacktool.landing import rechecks
from stacktool.landing.forks import apply
from stacktool.landing.merging import merge_or_enqueue
from stacktool.landing.parking import park_children, return_children
from stacktool.landing.placing import placement
from stacktool.landing.run import Landing
from stacktool.policy.landing import stop_for
from stacktool.policy.verdicts import Verdict
from stacktool.stack.model import Submitted
from stacktool.workspace.waiting import CATCH_UP_SECONDS, pauses

_MAX_WRITES = 20
_CI_START_SECONDS = 30
# GitHub works out in the background whether a new head can be merged, and refuses until it has.
# Nor need a pull request show as queued, or as merged, the moment that it is.
_SETTLING_PAUSES = (1, 2, 4)
_APPROVAL_KINDS = ("approvals", "last-push-approval", "code-owners", "merge-rule")


def land_by_merge(landing: Landing) -> None:
    for change in landing.plan.changes:
        _Turn(landing, change).take()


class _Turn:
    def __init__(self, landing: Landing, pinned: Submitted) -> None:
        self._landing, self._context, self._pinned = landing, landing.context, pinned
        self._is_native = pinned.number in landing.native
        self._command = landing.options.command
        self._writes = 0
        self._was_queued = False
        self._has_parked = False
        self._lag = pauses(CATCH_UP_SECONDS)
        self._ci_start = pauses(_CI_START_SECONDS)
        self._settling = iter(_SETTLING_PAUSES)

    @property
    def _change(self) -> Submitted:
        """As of the latest reading."""
        return self._landing.stack.known[self._pinned.number]

    def take(self) -> None:
        try:
            while not self._change.landed:
                self._landing.check_turn(self._change)
                self._step(self._change)
        except (Refused, NotYet):
            if self._has_parked or self._was_queued:
                self._unpark()
            raise

    def _step(self, change: Submitted) -> None:
        landing, pinned = self._landing, self._pinned
        if change.pull.queued or self._was_queued:
            self._follow_queue(change)
        elif self._is_catching_up(change):
            self._await_head(change)
        elif (verdict := self._gate(change)).refused:
            raise self._refusal(change, verdict)
        elif change.pull.draft:
            ready = partial(self._context.forge.edit_pulls, [PullEdit(change.pull, draft=False)])
            self._write(f"It is the turn of {change.label}", ready)
        elif restack := placement(landing, change, verdict):
            self._write(f"Restacking {change.label}", partial(apply, restack, change))
        elif not verdict.passes:
            landing.wait(_waiting(change, verdict, self._command))
        elif rechecks.are_due(landing, pinned, change) and (pause := next(self._ci_start, None)):
            self._pause(pause, f"Waiting for the checks of #{change.number} to start")
        elif restack := park_children(self._context, landing.stack, change, landing.native):
            self._has_parked = True
            self._write(f"Parking what stands on #{change.number}", restack.apply)
        else:
            self._write(f"Landing {change.label}", partial(self._merge, change, verdict))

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

    def _pause(self, seconds: float, reason: str) -> None:
        self._context.progress.wait(seconds, reason)
        self._landing.refresh()

    def _follow_queue(self, change: Submitted) -> None:
        self._was_queued = True
        if change.pull.queued:
            self._landing.wait(_in_queue(change, self._command))
        elif pause := next(self._settling, None):
            self._pause(pause, f"Waiting for the merge queue's word on #{change.number}")
        else:
            raise _ejected(change, self._command)

    def _is_catching_up(self, change: Submitted) -> bool:
        """In a native stack it is the server that retargets the next change."""
        pull = change.pull
        is_unmoved = self._is_native and pull.base != self._landing.stack.trunk
        return pull.is_open and (pull.head_sha != change.head or is_unmoved)

    def _await_head(self, change: Submitted) -> None:
        if not (pause := next(self._lag, None)):
            raise NotYet(
                f"#{change.number} does not show its new head yet",
                rerun=f"Run `{self._command}` again in a moment.",
            )
        self._pause(pause, f"Waiting for #{change.number} to show its new head")

    def _gate(self, change: Submitted) -> Verdict:
        return self._landing.gate(rechecks.with_earlier_checks(self._landing, self._pinned, change))

    def _refusal(self, change: Submitted, verdict: Verdict) -> StacktoolError:
        stop = _stop(change, verdict, self._command)
        was_moved = self._writes and change.pull.is_open
        if was_moved and all(r.waits or r.kind in _APPROVAL_KINDS for r in verdict.reasons):
            return NotYet(
                f"the approvals of #{change.number} lapsed when it moved onto trunk",
                details=stop.details,
                rerun=f"Its patch is unchanged. Have it approved again, and run `{self._command}`.",
            )
        return stop

    def _unpark(self) -> None:
        landing = self._landing
        if return_children(self._context, landing.stack, self._change, landing.native):
            landing.refresh()

    def _merge(self, change: Submitted, verdict: Verdict) -> None:
        try:
            merge_or_enqueue(self._landing, change, verdict)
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


def _stop(change: Submitted, verdict: Verdict, command: str) -> StacktoolError:
    return stop_for([(change, reason) for reason in verdict.reasons], command)


def _waiting(change: Submitted, verdict: Verdict, command: str) -> NotYet:
    stop = _stop(change, verdict, command)
    assert isinstance(stop, NotYet)
    return stop


def _in_queue(change: Submitted, command: str) -> NotYet:
    return NotYet(
        f"#{change.number} is in the merge queue",
        rerun=f"Run `{command} --wait` to follow it, and to land what is above.",
    )


def _ejected(change: Submitted, command: str) -> Refused:
    return Refused(
        f"#{change.number} left the merge queue without being merged",
        rerun=f"{change.pull.url} says why. Mend that, and run `{command}` again.",
    )
