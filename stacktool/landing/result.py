"""What a landing did, or would do. The field names are those of `--json`."""

from typing import Literal

from stacktool.policy.routes import Method
from stacktool.policy.verdicts import CheckCounts, Excuse, Reason
from stacktool.stack.pulls import MergeStyle
from stacktool.values import Value

LandingStatus = Literal["landed", "already-landed", "ready", "queued", "waiting", "blocked", "held"]


class LandingChange(Value, frozen=True):
    number: int
    url: str
    title: str
    status: LandingStatus
    """`held` is a change that could land, but for one below it."""
    head: str
    commit: str | None
    """On trunk."""
    approvers: tuple[str, ...]
    checks: CheckCounts
    reasons: tuple[Reason, ...]
    notes: tuple[str, ...]
    excused: tuple[Excuse, ...]
    loses_approvals: bool | None
    """None where GitHub hides the setting that decides it."""


class Stranded(Value, frozen=True):
    """A change above the landed ones that conflicts with trunk, and so was not restacked."""

    number: int
    paths: tuple[str, ...]


class Cleanup(Value, frozen=True):
    restacked: tuple[int, ...] = ()
    stranded: tuple[Stranded, ...] = ()
    deleted: tuple[str, ...] = ()
    partly: tuple[int, ...] = ()
    """Those that have landed, but not with all that was pushed to them."""


class LandResult(Value, frozen=True):
    trunk: str
    method: Method | Literal["bot"]
    why: str
    style: MergeStyle
    rechecked: tuple[int, ...]
    """Those whose checks run again at their turn, so that the landing stops or waits."""
    changes: tuple[LandingChange, ...]
    """Bottom first."""
    restacked: tuple[int, ...]
    stranded: tuple[Stranded, ...]
    deleted: tuple[str, ...]
    others: tuple[int, ...]
    """The rest of the stack, as far as a table, a base or a revision of theirs is written."""
