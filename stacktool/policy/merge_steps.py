"""Decides the next step for the change whose turn it is, in a landing by merge or by merge queue.

The merge must yield exactly trunk plus the patch, so the pull request has to target trunk with
only its own patch. Trunk's rules can ask for more: its very tip, or one commit that holds our
message.

`next_step` also decides every retry, from the `Attempts` made so far. `landing/by_merge.py` only
carries the step out and reads the stack again.
"""

from typing import Literal

from stacktool.errors import Refused
from stacktool.policy.backoff import CATCH_UP_SECONDS, Backoff
from stacktool.policy.routes import Route, needs_push_for_ci, stands_on_trunk
from stacktool.policy.verdicts import Reason, Verdict
from stacktool.stack.model import Submitted
from stacktool.stack.revisions import WAKE_NOTE
from stacktool.values import Value, replace

_APPROVAL_KINDS = ("approvals", "last-push-approval", "code-owners", "merge-rule")
_MAX_WRITES = 20
_CI_START_SECONDS = 30
# GitHub works out in the background whether a new head can be merged, and refuses until it has.
# Nor need a pull request show as queued, or as merged, the moment that it is.
_SETTLING_PAUSES = (1, 2, 4)


class Rebase(Value, frozen=True):
    """The step of retargeting the pull request to trunk, and pushing a revision if need be."""

    onto: str
    """The trunk commit that the patch goes onto."""
    flatten: bool = False
    """The head is replaced with the one commit that is to land."""
    note: str = ""
    """The title for a revision whose only job is to start CI."""


Write = Rebase | Literal["mark-ready", "park-others", "merge"]
Wait = Literal[
    "await-queue", "await-queue-result", "await-head", "await-checks", "await-ci", "await-mergeable"
]


class Halt(Value, frozen=True):
    """The step of stopping the landing, because the change may not land for these reasons."""

    reasons: tuple[Reason, ...]
    approvals_lapsed: bool = False
    """A rebase during the landing has dismissed the approvals, and nothing else is wrong."""


class GiveUp(Value, frozen=True):
    """The step of stopping the landing, because the step that is due has no tries or time left."""

    due: Write | Wait


LandingStep = Write | Wait | Halt | GiveUp | Literal["assume-strict", "done"]
"""`assume-strict` is to go on as if trunk required every head to be up to date."""


class Refusal(Value, frozen=True):
    """A merge that the forge has refused, and how things stood when it was asked for."""

    error: Refused
    trunk_tip: str
    was_behind: bool
    had_new_head: bool


class Attempts(Value, frozen=True):
    """What a landing has tried so far, for the change whose turn it is."""

    writes: int = 0
    was_queued: bool = False
    has_parked: bool = False
    """The pull requests that stand on the change were parked."""
    refusal: Refusal | None = None
    """Set only if the last step was a merge, and that was refused."""
    for_head: Backoff = Backoff(CATCH_UP_SECONDS)
    for_ci: Backoff = Backoff(_CI_START_SECONDS)
    settling_pauses: int = 0

    def after(self, step: LandingStep, now: float) -> "Attempts":
        """Return the attempts with one more step counted, which is taken at `now`.

        Any earlier `refusal` is cleared.
        """
        so_far = replace(self, refusal=None, writes=self.writes + _is_write(step))
        match step:
            case "park-others":
                return replace(so_far, has_parked=True)
            case "await-queue":
                return replace(so_far, was_queued=True)
            case "await-head":
                return replace(so_far, for_head=self.for_head.after_pause(now))
            case "await-ci":
                return replace(so_far, for_ci=self.for_ci.after_pause(now))
            case "await-queue-result" | "await-mergeable":
                return replace(so_far, settling_pauses=self.settling_pauses + 1)
        return so_far


class OnItsOwn(Value, frozen=True):
    """Where a pull request has to be for its merge, if the forge knows of no stack around it."""

    def awaits_retarget(self, turn: "Turn") -> bool:
        """Tell whether the forge is about to retarget the pull request to trunk by itself."""
        return False

    def rebase(self, turn: "Turn") -> Rebase | Halt | None:
        """Return the rebase that must precede the merge, or why it cannot be made. None if none."""
        change, route, trunk = turn.change, turn.route, turn.route.trunk
        is_placed = stands_on_trunk(change, trunk.name)
        # A check can be silent for want of a push since the change reached trunk.
        is_silent = any(reason.kind == "check-missing" for reason in turn.verdict.reasons)
        note = WAKE_NOTE if is_placed and is_silent and needs_push_for_ci(change) else ""
        needs_push = turn.is_too_old or turn.needs_flattening or note
        if (is_placed or turn.squashes_exactly) and not needs_push:
            return None
        if reasons := tuple(route.hindrances(change, restacks_others=False)):
            return Halt(reasons)
        onto = change.base if is_placed and not turn.is_too_old else trunk.tip
        return Rebase(onto, turn.needs_flattening, note)


class InNativeStack(Value, frozen=True):
    """Where a pull request has to be for its merge, if it is part of one of GitHub's own stacks."""

    is_linear: bool = True
    """The native stack is a straight line on trunk's tip."""

    def awaits_retarget(self, turn: "Turn") -> bool:
        """Tell whether GitHub has yet to retarget the pull request, after the merge below it."""
        return turn.change.pull.base != turn.route.trunk.name

    def rebase(self, turn: "Turn") -> Rebase | None:
        """Return the rebase that makes the native stack fit to merge, or None if it is fit."""
        is_fit = self.is_linear and not turn.needs_flattening
        return None if is_fit else Rebase(turn.route.trunk.tip, turn.needs_flattening)


Placement = OnItsOwn | InNativeStack


class Turn(Value, frozen=True):
    """All that `next_step` knows about the change whose turn it is."""

    change: Submitted
    route: Route
    placement: Placement = OnItsOwn()
    attempts: Attempts = Attempts()
    patience: Backoff | None = Backoff(None)
    """What is left of the user's `--timeout`. None without `--wait`."""
    now: float = 0
    has_new_head: bool = False
    """The head has been pushed to since the landing began."""

    # The remaining fields are not looked at while `step_without_verdict` has an answer.
    verdict: Verdict = Verdict()
    flat_message: str = ""
    """The message of the one commit that the head has to become, if it has to."""
    is_flat: bool = False
    """The head is that one commit already."""
    squashes_exactly: bool = False
    """The whole diff from a fork adds only the change's own patch to trunk."""
    endangers_others: bool = False
    """The merge would close other pull requests, or widen their diffs."""

    @property
    def is_too_old(self) -> bool:
        """Whether trunk's rules want the head on trunk's tip, and it is on an older commit."""
        return bool(self.route.must_be_current) and self.change.base != self.route.trunk.tip

    @property
    def needs_flattening(self) -> bool:
        """Whether the head must now be replaced with one commit that holds the landed message."""
        return self.route.flattens(self.change) and (self.is_too_old or not self.is_flat)

    def pause(self, wait: Wait) -> float | None:
        """Return the seconds to sleep for this kind of wait, or None if its time is up."""
        attempts = self.attempts
        match wait:
            case "await-head":
                return attempts.for_head.pause(self.now)
            case "await-ci":
                return attempts.for_ci.pause(self.now)
            case "await-queue-result" | "await-mergeable":
                return next(iter(_SETTLING_PAUSES[attempts.settling_pauses :]), None)
            case "await-checks" | "await-queue":
                return self.patience.pause(self.now) if self.patience else None


def next_step(turn: Turn) -> LandingStep:
    """Decide what the landing does next for this change: write, wait, stop, or move on."""
    return step_without_verdict(turn) or _step_by_verdict(turn)


def step_without_verdict(turn: Turn) -> LandingStep | None:
    """Return the next step if it can be decided without asking the gate, and otherwise None."""
    change, pull = turn.change, turn.change.pull
    if change.landed:
        return "done"
    if (refusal := turn.attempts.refusal) and refusal.trunk_tip == turn.route.trunk.tip:
        return _step_after_refusal(turn, refusal)
    if pull.queued or turn.attempts.was_queued:
        return _wait_or_give_up(turn, "await-queue" if pull.queued else "await-queue-result")
    if pull.is_open and (pull.head_sha != change.head or turn.placement.awaits_retarget(turn)):
        return _wait_or_give_up(turn, "await-head")
    return None


def _step_after_refusal(turn: Turn, refusal: Refusal) -> LandingStep:
    """Decide whether to try a refused merge again, given that trunk has not moved since."""
    # Classic protection tells a non-admin that checks are strict only by refusing a merge.
    if refusal.was_behind and turn.route.must_be_current is None:
        return "assume-strict"
    return _wait_or_give_up(turn, "await-mergeable") if refusal.had_new_head else GiveUp("merge")


def _step_by_verdict(turn: Turn) -> LandingStep:
    """Decide the next step for a pull request that shows its head, and that the gate has judged."""
    verdict, pull = turn.verdict, turn.change.pull
    if verdict.refused:
        is_approvals = all(r.waits or r.kind in _APPROVAL_KINDS for r in verdict.reasons)
        was_moved = turn.attempts.writes > 0 or turn.has_new_head
        return Halt(verdict.reasons, was_moved and pull.is_open and is_approvals)
    if pull.draft:
        return _write_or_give_up(turn, "mark-ready")
    if rebase := turn.placement.rebase(turn):
        return rebase if isinstance(rebase, Halt) else _write_or_give_up(turn, rebase)
    if not verdict.passes:
        is_silent = all(reason.kind == "check-missing" for reason in verdict.reasons)
        is_starting = is_silent and turn.has_new_head and turn.pause("await-ci")
        return "await-ci" if is_starting else _wait_or_give_up(turn, "await-checks")
    return _write_or_give_up(turn, "park-others" if turn.endangers_others else "merge")


def _wait_or_give_up(turn: Turn, wait: Wait) -> Wait | GiveUp:
    """Return `wait` as the next step, or give up if the time for that kind of wait is up."""
    return wait if turn.pause(wait) else GiveUp(wait)


def _write_or_give_up(turn: Turn, write: Write) -> Write | GiveUp:
    """Return `write` as the next step, or give up if the change has taken too many writes."""
    return write if turn.attempts.writes < _MAX_WRITES else GiveUp(write)


def _is_write(step: LandingStep) -> bool:
    """Tell whether a step changes something on the forge."""
    return isinstance(step, Rebase) or step in ("mark-ready", "park-others", "merge")
