"""What `status` reports. These names go into JSON, so none is ever renamed."""

from typing import Literal

from stacktool.policy.triage import FailureKind
from stacktool.policy.verdicts import CheckCounts, Reason
from stacktool.values import Value, field

Local = Literal[
    "new",
    "in-step",
    "edited-here",
    "rebased-here",
    "edited-elsewhere",
    "restacked-elsewhere",
    "edited-both",
    "absent",
]
State = Literal["unsubmitted", "blocked", "waiting", "ready", "queued", "landed", "closed"]


class FailingCheck(Value, frozen=True):
    name: str
    url: str
    summary: str
    excuse: str | None
    """Why the gate lets it pass."""
    kind: FailureKind
    below: int | None
    """The lower change in which it first fails."""


class ChangeStatus(Value, frozen=True):
    title: str
    state: State
    """The gate's verdict, for an open change that is not queued."""
    local: Local
    commit: str | None = None
    """In the current branch."""
    number: int | None = None
    url: str | None = None
    author: str | None = None
    head: str | None = None
    below: int | None = None
    draft: bool = False
    approved_by: tuple[str, ...] = ()
    changes_requested_by: tuple[str, ...] = ()
    answered: bool = False
    """Whether the patch has changed since each of them asked."""
    review_requested_from: tuple[str, ...] = ()
    checks: CheckCounts = field(default_factory=CheckCounts)
    checks_url: str | None = None
    failing_checks: tuple[FailingCheck, ...] = ()
    flaky_checks: tuple[str, ...] = ()
    """Those that passed only on a rerun."""
    unresolved_threads: int = 0
    reasons: tuple[Reason, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.state in ("blocked", "waiting", "ready", "queued")


class NextStep(Value, frozen=True):
    command: str
    why: str


class StackStatus(Value, frozen=True):
    trunk: str
    behind: int
    """How many commits trunk has gained since the stack left it."""
    changes: tuple[ChangeStatus, ...]
    """Bottom first."""
    next: NextStep | None


class StatusResult(Value, frozen=True):
    stacks: tuple[StackStatus, ...]

    @property
    def has_open_changes(self) -> bool:
        return any(change.is_open for stack in self.stacks for change in stack.changes)
