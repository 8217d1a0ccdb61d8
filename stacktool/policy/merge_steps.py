"""What a change needs next, when it is its turn to be merged.

The merge must yield exactly trunk plus the patch, so the change has to target trunk with only its
own patch. Trunk's rules can ask for more: its very tip, or one commit that holds our message.
"""

from typing import Literal

from stacktool.policy.routes import WAKE_NOTE, Route, needs_waking, stands_on_trunk
from stacktool.policy.verdicts import Reason, Verdict
from stacktool.stack.model import Submitted
from stacktool.values import Value

_APPROVAL_KINDS = ("approvals", "last-push-approval", "code-owners", "merge-rule")


class Turn(Value, frozen=True):
    change: Submitted
    route: Route
    is_native: bool = False
    was_queued: bool = False
    has_moved: bool = False
    """Whether this landing has written to it."""
    verdict: Verdict = Verdict()
    """Like those below, it is not looked at while `settling` has an answer."""
    is_flat: bool = False
    """Whether its head is already the one commit that is to land."""
    is_linear: bool = True
    """Whether its native stack is a straight line on trunk's tip."""
    squashes_exactly: bool = False
    """Whether the whole diff from a fork adds only its own patch to trunk."""
    has_just_pushed: bool = False
    """Whether this landing pushed its head a moment ago, so that CI is about to start."""
    endangers_others: bool = False


class Move(Value, frozen=True):
    floor: str
    flatten: bool = False
    note: str = ""
    """For a revision whose only job is to start CI."""


class Halt(Value, frozen=True):
    reasons: tuple[Reason, ...]
    approvals_lapsed: bool = False


Awaited = Literal["await-queue", "await-queue-result", "await-head", "await-checks", "await-ci"]
LandingStep = Move | Halt | Awaited | Literal["mark-ready", "park-others", "merge", "done"]


def settling(turn: Turn) -> Awaited | Literal["done"] | None:
    """The steps that need no verdict. In a native stack the server retargets the next change."""
    change, pull = turn.change, turn.change.pull
    if change.landed:
        return "done"
    if pull.queued or turn.was_queued:
        return "await-queue" if pull.queued else "await-queue-result"
    is_unmoved = turn.is_native and pull.base != turn.route.trunk.name
    return "await-head" if pull.is_open and (pull.head_sha != change.head or is_unmoved) else None


def next_step(turn: Turn) -> LandingStep:
    verdict, pull = turn.verdict, turn.change.pull
    if step := settling(turn):
        return step
    if verdict.refused:
        is_approvals = all(r.waits or r.kind in _APPROVAL_KINDS for r in verdict.reasons)
        return Halt(verdict.reasons, turn.has_moved and pull.is_open and is_approvals)
    if pull.draft:
        return "mark-ready"
    if move := _move(turn):
        return move
    if not verdict.passes:
        is_silent = all(reason.kind == "check-missing" for reason in verdict.reasons)
        return "await-ci" if is_silent and turn.has_just_pushed else "await-checks"
    return "park-others" if turn.endangers_others else "merge"


def _move(turn: Turn) -> Move | Halt | None:
    change, route, trunk = turn.change, turn.route, turn.route.trunk
    is_behind = bool(route.must_be_current) and change.base != trunk.tip
    flatten = route.flattens(change) and (is_behind or not turn.is_flat)
    if turn.is_native:
        return Move(trunk.tip, flatten) if flatten or not turn.is_linear else None
    is_placed = stands_on_trunk(change, trunk.name)
    # A check can be silent for want of a push since the change reached trunk.
    is_silent = any(reason.kind == "check-missing" for reason in turn.verdict.reasons)
    note = WAKE_NOTE if is_placed and is_silent and needs_waking(change) else ""
    if (is_placed or turn.squashes_exactly) and not (is_behind or flatten or note):
        return None
    if reasons := tuple(route.hindrances(change, restacks_others=False)):
        return Halt(reasons)
    return Move(change.base if is_placed and not is_behind else trunk.tip, flatten, note)
