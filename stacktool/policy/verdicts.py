"""The values that the gate answers with, and two helpers for wording them.

A reason's `kind` goes into JSON, so none is ever renamed.
"""

from collections.abc import Sequence
from typing import Literal

from stacktool.policy.expected_checks import Expected
from stacktool.values import Value

ReasonKind = Literal[
    "closed",
    "untrusted-base",
    "draft",
    "conflict",
    "empty",
    "unresolved-conflict",
    "closes-change",
    "phabricator",
    "blocking-label",
    "missing-label",
    "message-rule",
    "signatures",
    "behind",
    "changes-requested",
    "approvals",
    "last-push-approval",
    "unresolved-threads",
    "code-owners",
    "merge-rule",
    "unknown-owner",
    "dependency",
    "dependency-cycle",
    "check-failed",
    "check-pending",
    "check-missing",
    "check-cannot-start",
    "checks-hidden",
    "rules-hidden",
    "pushes-hidden",
    "unjudged-rule",
    "team-hidden",
    "breaks-settings",
    "freeze",
]


_CLEARED_BY_PEOPLE = (
    *("approvals", "last-push-approval", "pushes-hidden", "code-owners", "merge-rule"),
    *("unresolved-threads", "missing-label", "dependency"),
)


class Reason(Value, frozen=True):
    """One thing that keeps a change from landing, and what to do about it."""

    kind: ReasonKind
    text: str
    """A sentence that names the cause, and leaves naming the change to the caller."""
    remedy: str
    check: str | None = None
    """The name of the check that failed."""

    @property
    def waits(self) -> bool:
        """Whether time alone can clear the reason, as with a running check or a freeze."""
        return self.kind in ("check-pending", "check-missing", "freeze")

    @property
    def may_clear(self) -> bool:
        """Whether the reason can go away without a new patch, and is nobody's "no"."""
        return self.waits or self.kind in _CLEARED_BY_PEOPLE

    @property
    def is_about_access(self) -> bool:
        """Whether the reason is that the token may not see something."""
        return self.kind in ("checks-hidden", "rules-hidden", "team-hidden")


class Excuse(Value, frozen=True):
    """A check that did not pass and does not hold the change back, and why."""

    check: str
    why: str
    required: bool = False
    """The team's policy or a merge rule requires this check."""


class CheckCounts(Value, frozen=True):
    """How many of the newest runs are in each state, excused or not."""

    passed: int = 0
    failed: int = 0
    pending: int = 0


class Verdict(Value, frozen=True):
    """The gate's answer for one change. The change may land if there are no `reasons`."""

    reasons: tuple[Reason, ...] = ()
    approvers: tuple[str, ...] = ()
    """The people whose approval counts."""
    inherited_objectors: tuple[str, ...] = ()
    """The people who requested changes on a pull request that was folded into this one."""
    outdated: tuple[str, ...] = ()
    """The people who approved another patch than the present one, whether that counts or not."""
    notes: tuple[str, ...] = ()
    excused: tuple[Excuse, ...] = ()
    checks: CheckCounts = CheckCounts()
    silent: tuple[Expected, ...] = ()
    """The expected checks that have not reported, whether they are still awaited or not."""
    bypassed: tuple[Reason, ...] = ()
    """What trunk's rules would say, but for an admin's bypass."""

    @property
    def passes(self) -> bool:
        """Whether nothing keeps the change from landing now."""
        return not self.reasons

    @property
    def refused(self) -> bool:
        """Whether something keeps the change from landing that waiting will not clear."""
        return any(not reason.waits for reason in self.reasons)


def listing(items: Sequence[str], conjunction: str = "and", limit: int = 5) -> str:
    """Join items as in "a, b and c". Beyond `limit`, the rest become "N more"."""
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, in the plural if need be: "1 change" or "2 changes"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"
