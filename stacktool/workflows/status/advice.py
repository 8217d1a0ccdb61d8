"""The one command to run next: first get the clone and the forge in step, then work bottom-up."""

from collections.abc import Sequence
from itertools import takewhile

from stacktool.policy.verdicts import listing
from stacktool.stack.commits import short
from stacktool.workflows.status.result import ChangeStatus, NextStep

_WATCH = "stacktool status --watch"
_NEEDS_AN_EDIT = ("changes-requested", "check-failed")


def advise(
    changes: Sequence[ChangeStatus], line: Sequence[int], *, may_land: bool
) -> NextStep | None:
    """`line` is what a landing would take, bottom first."""
    if not changes:
        return NextStep("stacktool submit", "once you have committed something")
    by_number = {change.number: change for change in changes}
    unlanded = [by_number[n] for n in line if n in by_number and by_number[n].state != "landed"]
    local = [change for change in changes if change.commit]
    return _catching_up(local) or _landing(unlanded, may_land)


def _catching_up(local: Sequence[ChangeStatus]) -> NextStep | None:
    if landed := [change for change in local if change.state == "landed"]:
        return NextStep("stacktool sync", f"to drop {_names(landed)}, now on trunk")
    for closed in (change for change in local if change.state == "closed"):
        why = f"to submit #{closed.number} anew; or reopen it, or drop its commit"
        return NextStep(f"stacktool unlink {short(closed.commit or '')}", why)
    if foreign := [c for c in local if c.local in ("edited-elsewhere", "edited-both")]:
        return NextStep("stacktool pull", f"to fold in the edits to {_names(foreign)}")
    if any(change.local in ("new", "edited-here", "rebased-here") for change in local):
        return NextStep("stacktool submit", "to show reviewers what you have")
    return None


def _landing(unlanded: Sequence[ChangeStatus], may_land: bool) -> NextStep | None:
    if not unlanded:
        return None
    if not may_land and unlanded[0].state in ("ready", "waiting"):
        return NextStep(_WATCH, f"until a maintainer lands #{unlanded[0].number}")
    if ready := list(takewhile(lambda change: change.state == "ready", unlanded)):
        return NextStep(f"stacktool land {ready[-1].number}", f"to land {_names(ready)}")
    if unlanded[0].state == "queued":
        return NextStep(_WATCH, f"while #{unlanded[0].number} is in the merge queue")
    if soon := list(takewhile(lambda change: change.state in ("ready", "waiting"), unlanded)):
        why = f"to land {_names(soon)} when the checks pass"
        return NextStep(f"stacktool land {soon[-1].number} --wait", why)
    return _unblocking(unlanded[0])


def _unblocking(change: ChangeStatus) -> NextStep:
    name, kinds = f"#{change.number}", {reason.kind for reason in change.reasons}
    if change.state == "closed":
        return NextStep(f"stacktool abandon {change.number}", f"to go on without {name}")
    if change.answered:
        kinds.discard("changes-requested")
    needs_rebase = bool(kinds & {"conflict", "untrusted-base"})
    if not change.commit and (needs_rebase or kinds & {"draft", *_NEEDS_AN_EDIT}):
        return NextStep(f"stacktool checkout {change.number}", f"to work on {name}")
    if needs_rebase:
        return NextStep("stacktool sync --submit", f"to rebase {name}")
    failures = {check.kind for check in change.failing_checks if not check.excuse}
    if failures == {"broken-on-trunk"} and "changes-requested" not in kinds:
        return NextStep("stacktool sync --submit", f"once trunk passes what fails in {name}")
    if kinds.intersection(_NEEDS_AN_EDIT):
        return NextStep(f"stacktool amend {short(change.commit or '')}", f"with a fix for {name}")
    if "draft" in kinds:
        return NextStep("stacktool submit --ready", f"when {name} is ready for review")
    if change.answered:
        who = listing(change.changes_requested_by)
        return NextStep(_WATCH, f"while {name} waits for {who} to look again")
    if "approvals" in kinds and change.commit and not change.review_requested_from:
        return NextStep("stacktool submit --reviewer LOGIN", f"to get {name} approved")
    if change.review_requested_from and kinds & {"approvals", "code-owners", "merge-rule"}:
        return NextStep(_WATCH, f"while {name} waits for {listing(change.review_requested_from)}")
    return NextStep(_WATCH, f"while {name} is blocked. {change.reasons[0].remedy}")


def _names(changes: Sequence[ChangeStatus]) -> str:
    return listing([f"#{change.number}" for change in changes], limit=4)
