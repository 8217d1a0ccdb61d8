"""Which of the gate's reasons end a request, and which it sits out."""

from collections.abc import Sequence

from stacktool import clock
from stacktool.bot.cases import Case
from stacktool.bot.chores.retry import will_retry
from stacktool.bot.session import Session
from stacktool.errors import NotYet, Refused
from stacktool.policy.checks import newest
from stacktool.policy.verdicts import Reason
from stacktool.stack.changes import Change

# These clear up without a new patch. The others are somebody's "no", or need one.
_WORTH_WAITING = frozenset(
    {
        "approvals",
        "last-push-approval",
        "code-owners",
        "merge-rule",
        "unresolved-threads",
        "missing-label",
        "dependency",
    }
)
_SLOW_START = 600
_NEVER_BEGAN = (
    "The checks have not begun. A push made with GITHUB_TOKEN starts no workflow, so the bot needs "
    "an App's or a personal token. A branch filter, or `[skip ci]` in a description, does the same."
)

Obstacle = tuple[Change, Reason]


def obstacles(case: Case) -> list[Obstacle]:
    changes = case.stack.unlanded
    return [
        (change, reason) for change in changes for reason in case.verdicts[change.number].reasons
    ]


def stop_at(session: Session, case: Case, found: Sequence[Obstacle]) -> None:
    """Raise `Refused` or `NotYet`, unless nothing is in the way."""
    if not found:
        return
    if not all(_may_clear(session, change, reason) for change, reason in found):
        excusable = case.order.command.verb == "merge" and not case.order.command.ignore_current
        failed = any(reason.kind == "check-failed" for _, reason in found)
        waiver = " `merge -i` excuses the checks that fail now." if failed and excusable else ""
        raise Refused(
            "the gate does not pass",
            details=[f"#{c.number}: {r.text} {r.remedy}" for c, r in found if not r.waits],
            hint=f"When that is mended, give the command again.{waiver}",
        )
    is_silent = any(reason.kind == "check-missing" for _, reason in found)
    raise NotYet(
        "the gate does not pass yet",
        details=[f"#{change.number}: {reason.text}" for change, reason in found],
        hint=slow_start(case.request.waiting_since) if is_silent else "",
    )


def slow_start(since: float | None) -> str:
    """What to say of checks that have been silent since then."""
    return _NEVER_BEGAN if since is not None and clock.now() - since > _SLOW_START else ""


def _may_clear(session: Session, change: Change, reason: Reason) -> bool:
    if reason.kind == "check-failed":
        checks = change.pull.checks
        failed = [check for check in newest(checks) if check.name == reason.check]
        return any(will_retry(session.policy.bot, checks, check) for check in failed)
    return reason.waits or reason.kind in _WORTH_WAITING
