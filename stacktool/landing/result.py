"""What a landing did, or would do. The field names are those of `--json`."""

from collections.abc import Iterator
from typing import Literal

from stacktool.landing.dismissals import Approval
from stacktool.landing.state import Landing
from stacktool.policy.landing_plan import DEFERRED
from stacktool.policy.routes import Method
from stacktool.policy.verdicts import CheckCounts, Excuse, Reason, Verdict
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import MergeStyle
from stacktool.stack.scope import Scope
from stacktool.values import Value, replace

LandingStatus = Literal["landed", "already-landed", "ready", "queued", "waiting", "blocked", "held"]


class LandingChange(Value, frozen=True):
    """One change of a landing, with what became of it and what the gate said."""

    number: int
    url: str
    title: str
    status: LandingStatus
    """`held` is a change that could land, but for one below it."""
    head: str
    commit: str | None
    """The commit that brought the change to trunk."""
    approvers: tuple[str, ...]
    checks: CheckCounts
    reasons: tuple[Reason, ...]
    notes: tuple[str, ...]
    excused: tuple[Excuse, ...]
    loses_approvals: bool | None
    """Whether landing dismisses its approvals. None where GitHub hides the setting that decides
    that.
    """


class Stranded(Value, frozen=True):
    """A change above the landed ones that conflicts with trunk, and so was not restacked."""

    number: int
    paths: tuple[str, ...]


class Cleanup(Value, frozen=True):
    """What the clean-up after a landing did."""

    restacked: tuple[int, ...] = ()
    stranded: tuple[Stranded, ...] = ()
    deleted: tuple[str, ...] = ()
    partly: tuple[int, ...] = ()
    """The changes that have landed, but not with all that was pushed to them."""
    rerequested: tuple[Approval, ...] = ()


class LandResult(Value, frozen=True):
    """What a landing did, or would do."""

    trunk: str
    method: Method | Literal["bot"]
    why: str
    """The reason for the choice of `method`."""
    style: MergeStyle
    rechecked: tuple[int, ...]
    """The changes whose checks run again at their turn, so that the landing stops or waits."""
    changes: tuple[LandingChange, ...]
    """Bottom first."""
    restacked: tuple[int, ...]
    stranded: tuple[Stranded, ...]
    deleted: tuple[str, ...]
    others: tuple[int, ...]
    """The other pull requests of the stack whose table, base or head the landing writes to."""
    overtaken: tuple[int, ...] = ()
    """The changes below, which `--only` lands the change past."""
    rerequested: tuple[Approval, ...] = ()
    """The approvals that the landing got dismissed, and whose reviewers it has asked again."""
    left_to: Literal["bot", "process"] | None = None
    """With `--auto`, who goes on to land the changes."""


def result_of(landing: Landing, scope: Scope, cleanup: Cleanup | None = None) -> LandResult:
    """Describe what the landing has done. Without a `cleanup`, describe what it plans to do."""
    stack, plan = landing.stack, landing.plan
    planned = {change.number for change in stack.known.values() if change.pull.is_open}
    others = scope.written & stack.known.keys() if cleanup else planned
    cleanup = cleanup or Cleanup()
    changes: list[LandingChange] = []
    for first in landing.first.path:
        change = stack.known.get(first.number, first)
        verdict = landing.verdicts.get(change.number, Verdict())
        if change.landed:
            notes = tuple(note for note in verdict.notes if note != DEFERRED)
            verdict = replace(verdict, reasons=(), notes=notes)
        changes.append(
            LandingChange(
                number=change.number,
                url=change.pull.url,
                title=change.pull.title,
                status=_status(first, change, verdict, changes[-1].status if changes else None),
                head=change.head,
                commit=change.landed,
                approvers=verdict.approvers,
                checks=verdict.checks,
                reasons=verdict.reasons,
                notes=(*verdict.notes, *_side_effects(landing, change, cleanup)),
                excused=verdict.excused,
                loses_approvals=plan.dismissals.get(change.number, False),
            )
        )
    return LandResult(
        trunk=stack.trunk,
        method=plan.method,
        why=plan.route.why,
        style=plan.route.style,
        rechecked=() if landing.options.gate.ignore_checks else _rechecked(landing),
        changes=tuple(changes),
        restacked=cleanup.restacked,
        stranded=cleanup.stranded,
        deleted=cleanup.deleted,
        others=tuple(sorted(others.difference(change.number for change in changes))),
        overtaken=landing.overtaken,
        rerequested=cleanup.rerequested,
    )


def _rechecked(landing: Landing) -> tuple[int, ...]:
    """Return the changes whose checks run again, as they always do for one that goes first."""
    is_moved_with_checks = landing.overtaken and landing.first.path[-1].pull.checks
    return (landing.number,) if is_moved_with_checks else landing.plan.rechecked


def _side_effects(landing: Landing, change: Submitted, cleanup: Cleanup) -> Iterator[str]:
    """Yield a note for each thing about the landing of `change` that the user may not expect."""
    if change.number in cleanup.partly:
        yield "its latest edits did not land"
    if landing.overtaken and landing.native:
        yield "moving it takes the native stack apart"
    if landing.trunk_note and change.number == landing.number:
        yield landing.trunk_note
    if landing.plan.method != "push" and (numbers := landing.bystanders.get(change.number)):
        names = ", ".join(f"#{number}" for number in numbers)
        yield f"the merge deletes its branch, which retargets {names}"


def _status(
    first: Submitted, change: Submitted, verdict: Verdict, below: LandingStatus | None
) -> LandingStatus:
    """Return the status of `change`, which was `first` when the landing began.

    `below` is the status of the change that it stands on.
    """
    if change.landed:
        return "already-landed" if first.landed else "landed"
    if change.pull.queued:
        return "queued"
    if not verdict.passes:
        return "blocked" if verdict.refused else "waiting"
    return "held" if below in ("blocked", "held") else "ready"
