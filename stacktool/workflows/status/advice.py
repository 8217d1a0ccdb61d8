"""The one command to run next: first get the clone and the forge in step, then work bottom-up."""

from collections.abc import Sequence, Set
from itertools import takewhile

from stacktool.policy.verdicts import listing
from stacktool.stack.commits import short
from stacktool.stack.pulls import can_write
from stacktool.stack.slots import Slot
from stacktool.stack.submit.refusals import drop_command
from stacktool.workflows.status.foresight import WATCH, Foresight
from stacktool.workflows.status.result import ChangeStatus, NextStep

_NEEDS_AN_EDIT = ("changes-requested", "check-failed")
_NEEDS_A_REBASE = ("conflict", "untrusted-base")


def advise(changes: Sequence[ChangeStatus], plans: Foresight) -> NextStep | None:
    if not changes:
        return NextStep("stacktool submit", "once you have committed something")
    by_number = {change.number: change for change in changes}
    unlanded = [by_number[c.number] for c in plans.stack.unlanded if c.number in by_number]
    local = [change for change in changes if change.commit]
    return _catching_up(local, plans) or _landing(unlanded, plans)


def _catching_up(local: Sequence[ChangeStatus], plans: Foresight) -> NextStep | None:
    if landed := [change for change in local if change.state == "landed"]:
        return plans.sync(f"to drop {_names(landed)}, now on trunk")
    for change in (change for change in local if change.state == "closed"):
        sha = change.commit or ""
        if plans.stack.known[change.number or 0].pull.state == "closed":
            keep = f"reopen it, or run `stacktool unlink {short(sha)}`"
            return NextStep(drop_command(sha), f"to drop the closed #{change.number}; or {keep}")
    if foreign := [
        c for c in local if c.is_open and c.local in ("edited-elsewhere", "edited-both")
    ]:
        return plans.pull(f"to fold in the edits to {_names(foreign)}")
    if any(c.state == "closed" or c.local in ("new", "edited-here", "rebased-here") for c in local):
        return plans.submit("to show reviewers what you have")
    return None


def _landing(unlanded: Sequence[ChangeStatus], plans: Foresight) -> NextStep | None:
    if not any(change.is_open for change in unlanded):
        return None
    stack, bottom = plans.stack, unlanded[0]
    if doubt := stack.doubt:
        return NextStep(
            f"stacktool land {unlanded[-1].number} --base BRANCH",
            f"with {doubt.lower.head} if that is a trunk, "
            f"or with {stack.trunk} to land #{doubt.lower.number} too",
        )
    if bottom.state == "queued":
        return NextStep(WATCH, f"while #{bottom.number} is in the merge queue")
    ready = list(takewhile(lambda change: change.state == "ready", unlanded))
    soon = list(takewhile(lambda change: change.state in ("ready", "waiting"), unlanded))
    if not soon:
        return _unblocking(unlanded, plans)
    if not can_write(stack.view.project.permission):
        return NextStep(WATCH, f"until a maintainer lands #{bottom.number}")
    top = (ready or soon)[-1].number or 0
    if obstacle := plans.landing_obstacle(top):
        return NextStep(WATCH, f"while {obstacle}")
    if ready:
        return NextStep(f"stacktool land {top}", f"to land {_names(ready)}")
    return NextStep(f"stacktool land {top} --wait", f"to land {_names(soon)} when the checks pass")


def _unblocking(unlanded: Sequence[ChangeStatus], plans: Foresight) -> NextStep:
    change = next(change for change in unlanded if change.is_open)
    kinds = {reason.kind for reason in change.reasons}
    if (closed := unlanded[0]) is not change and "untrusted-base" not in kinds:
        return NextStep(f"stacktool abandon {closed.number}", f"to go on without #{closed.number}")
    name = f"#{change.number}"
    if change.answered:
        kinds.discard("changes-requested")
    slot = Slot.of(plans.stack.known[change.number or 0].pull.head, "head")
    if slot and not change.commit and kinds & {"draft", *_NEEDS_A_REBASE, *_NEEDS_AN_EDIT}:
        return plans.checkout(change.number or 0, f"to work on {name}")
    # Nobody else's pull request is mended by this user's `submit`.
    if (
        slot
        and slot.belongs_to(plans.stack.view.viewer)
        and (step := _mending(change, kinds, plans))
    ):
        return step
    if change.answered:
        who = listing(change.changes_requested_by)
        return NextStep(WATCH, f"while {name} waits for {who} to look again")
    if change.review_requested_from and kinds & {"approvals", "code-owners", "merge-rule"}:
        return NextStep(WATCH, f"while {name} waits for {listing(change.review_requested_from)}")
    return NextStep(WATCH, f"while {name} is blocked. {change.reasons[0].remedy}")


def _mending(change: ChangeStatus, kinds: Set[str], plans: Foresight) -> NextStep | None:
    name = f"#{change.number}"
    if not change.commit:
        abandon = NextStep(f"stacktool abandon {change.number}", "since nothing is left of it")
        return abandon if "empty" in kinds else None
    if kinds & {"empty", *_NEEDS_A_REBASE}:
        return plans.sync(f"to rebase {name}", then_submit=True)
    failures = {check.kind for check in change.failing_checks if not check.excuse}
    if failures == {"broken-on-trunk"} and "changes-requested" not in kinds:
        return plans.sync(f"once trunk passes what fails in {name}", then_submit=True)
    if kinds & {*_NEEDS_AN_EDIT}:
        return NextStep(f"stacktool amend {short(change.commit)}", f"with a fix for {name}")
    if "draft" in kinds:
        return plans.submit(f"when {name} is ready for review", ready=True)
    is_unasked = not (change.answered or change.review_requested_from)
    if "approvals" in kinds and is_unasked and can_write(plans.stack.view.project.permission):
        return NextStep("stacktool submit --reviewer LOGIN", f"to get {name} approved")
    return None


def _names(changes: Sequence[ChangeStatus]) -> str:
    return listing([f"#{change.number}" for change in changes], limit=4)
