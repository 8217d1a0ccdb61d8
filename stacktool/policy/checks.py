"""Decides whether the checks on one commit allow it to land.

Every check that reported counts, required or not. Silence is no pass from one that is required or
expected, and nothing excuses one that trunk's own rules require.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from stacktool.policy.expected_checks import Expected
from stacktool.policy.globs import names
from stacktool.policy.verdicts import CheckCounts, Excuse, Reason, Verdict
from stacktool.stack.markdown import code
from stacktool.stack.pulls import Check, RequiredCheck
from stacktool.values import Value, field


class CheckDemands(Value, frozen=True):
    """Which checks a commit must have, and which failures are excused."""

    by_trunk: Sequence[RequiredCheck] = ()
    by_policy: Sequence[str] = ()
    """The checks that the team's policy requires, as whole names or globs."""
    by_merge_rule: Sequence[str] = ()
    """The checks that a merge rule requires, as parts of names."""
    expected: Sequence[Expected] = ()
    """The checks that are expected, and have not reported."""
    stalled: Callable[[Expected], Reason | None] = lambda expected: None
    """Gives the reason that an expected check is never going to report, if there is one."""
    unstable: Sequence[str] = ()
    """The names or globs of the checks whose result does not count."""
    excuses: Mapping[str, str] = field(default_factory=dict)
    """By name, the reason that a check may fail."""
    ignore: str | None = None
    """The user's reason for letting every check fail, run on, or stay silent."""


def newest(checks: Iterable[Check]) -> list[Check]:
    """Return the checks that still count, sorted by name, without those that later runs replaced.

    A rerun replaces a job, and a workflow's new run replaces all its jobs, whatever their names. A
    job of the same name from elsewhere replaces nothing. Nor does a run whose jobs were all
    skipped, as when a label starts a workflow that has nothing to do for it.
    """
    ordered = sorted(checks, key=lambda check: check.order)
    by_run = sorted(ordered, key=lambda check: (not check.skipped, check.workflow_run_id or 0))
    last_run = {_source_key(check): check.workflow_run_id for check in by_run}
    latest = {
        (check.name, _source_key(check)): check
        for check in ordered
        if check.workflow_run_id == last_run[_source_key(check)]
    }
    return sorted(latest.values(), key=lambda check: check.name)


def is_named(patterns: Iterable[str], check: Check) -> bool:
    """Tell whether one of the names or globs in `patterns` matches the check's name."""
    return any(names(pattern, name) for pattern in patterns for name in check.names)


def judge_checks(checks: Iterable[Check], demands: CheckDemands) -> Verdict:
    """Return the verdict on a commit's checks: failed, running, missing and excused."""
    runs = newest(checks)
    reasons, excused = [], []
    gaps = _between_jobs([check for check in runs if not is_named(demands.unstable, check)])
    for check in (*runs, *gaps):
        if check.state == "passed":
            continue
        why = _excuse(check, demands)
        binding = any(_satisfies(check, required) for required in demands.by_trunk)
        if why and not binding:
            excused.append(Excuse(check.name, why, _is_required(check, demands)))
        else:
            reasons.append(_not_passed_reason(check, despite_excuse=why is not None))
    missing = list(missing_required(runs, demands))
    for name, binding in missing:
        if demands.ignore and not binding:
            excused.append(Excuse(name, demands.ignore, required=True))
        else:
            reasons.append(_missing_reason(name, runs))
    silent = tuple(one for one in demands.expected if not is_named(demands.unstable, one.as_check))
    for one in (one for one in silent if not (one.is_overdue or one.name in dict(missing))):
        if demands.ignore:
            excused.append(Excuse(one.name, demands.ignore))
        else:
            reasons.append(demands.stalled(one) or _not_begun_reason(one))
    states = Counter(check.state for check in (*runs, *gaps))
    return Verdict(
        reasons=tuple(sorted(dict.fromkeys(reasons), key=lambda reason: reason.waits)),
        notes=tuple(_overdue_note(one) for one in silent if one.is_overdue),
        excused=tuple(dict.fromkeys(excused)),
        silent=silent,
        checks=CheckCounts(states["passed"], states["failed"], states["pending"]),
    )


def demanded(checks: Iterable[Check], demands: CheckDemands) -> list[Check]:
    """Return the newest run of each of these checks that trunk's rules or the policy demand."""
    return [
        check
        for check in newest(checks)
        if is_named(demands.by_policy, check)
        or any(answers(rule, check.name) for rule in demands.by_trunk)
    ]


def answers(required: RequiredCheck, name: str) -> bool:
    """Tell whether a check called `name` is one that the requirement asks for."""
    return names(required.name, name) if required.is_glob else required.name == name


def _source_key(check: Check) -> tuple[object, ...]:
    """Return a key that is the same for all checks from one App, workflow and event."""
    app = check.app_id if check.kind == "run" else None
    return check.kind, app, check.source, check.workflow_id


def _between_jobs(runs: Sequence[Check]) -> list[Check]:
    """Return a pending check for each workflow that runs on with all its jobs passed."""
    shown = {_source_key(check) for check in runs if check.state != "passed"}
    unfinished = {
        c.workflow or c.source for c in runs if c.more_to_come and _source_key(c) not in shown
    }
    return [Check(workflow, "pending") for workflow in sorted(unfinished)]


def _satisfies(check: Check, required: RequiredCheck) -> bool:
    """Tell whether a check has the name that trunk's rule requires, and is from the right App."""
    if not answers(required, check.name):
        return False
    # Where it is not said which App reported, as for a commit status, the forge enforces the pin.
    unattributed = check.is_app_hidden or (check.kind == "status" and check.app_id is None)
    return unattributed or required.app_id in (None, check.app_id)


def _is_required(check: Check, demands: CheckDemands) -> bool:
    """Tell whether the team's policy or a merge rule requires this check."""
    by_rule = (part in name for part in demands.by_merge_rule for name in check.names)
    return is_named(demands.by_policy, check) or any(by_rule)


def _excuse(check: Check, demands: CheckDemands) -> str | None:
    """Return the reason that this check need not pass, or None if it has to."""
    if demands.ignore:
        return demands.ignore
    if is_named(demands.unstable, check):
        return "unstable"
    return demands.excuses.get(check.name) if check.state == "failed" else None


def missing_required(runs: Sequence[Check], demands: CheckDemands) -> Iterator[tuple[str, bool]]:
    """Yield each required name that no check answers to, and whether trunk's rules require it."""
    for required in demands.by_trunk:
        if not any(_satisfies(check, required) for check in runs):
            yield required.name, True
    for pattern in demands.by_policy:
        if not any(is_named([pattern], check) for check in runs):
            yield pattern, False
    for part in demands.by_merge_rule:
        if not any(part in name for check in runs for name in check.names):
            yield part, False


def _not_passed_reason(check: Check, *, despite_excuse: bool) -> Reason:
    """Return the gate's reason for a check that has failed or is still running.

    `despite_excuse` adds that trunk's rules do not let it be skipped.
    """
    binding = " Trunk's rules require it, so it cannot be skipped." if despite_excuse else ""
    usual = "has not finished" if check.state == "pending" else "failed"
    state = (check.is_whole_run and check.summary) or usual
    text = f"The check {code(check.name)} {state}.{binding}"
    if check.state == "pending":
        return Reason("check-pending", text, "Wait for it.")
    return Reason(
        "check-failed",
        text,
        f"Fix it or run it again: {check.url}" if check.url else "Fix it or run it again.",
        check.name,
    )


def _missing_reason(name: str, runs: Sequence[Check]) -> Reason:
    """Return the gate's reason for a required check that has not reported."""
    impostor = any(check.name == name for check in runs)
    source = " from the App that trunk's rules name" if impostor else ""
    return Reason(
        "check-missing",
        f"The required check {code(name)} has not reported{source}.",
        "Wait for it. If it never starts, look at its workflow's branch and path filters.",
    )


def _not_begun_reason(expected: Expected) -> Reason:
    """Return the gate's reason for a check that is expected, and has not started."""
    name = code(expected.name)
    if expected.needs_trunk:
        text = f"The workflow {name} starts only once this pull request targets trunk."
        return Reason("check-missing", text, "`stacktool land --wait` retargets it, and waits.")
    if not expected.is_certain:
        text = f"The check {name} is expected, and has not begun."
        return Reason(
            "check-missing", text, "Wait for it. It is awaited for three minutes after the push."
        )
    return Reason(
        "check-missing",
        f"The workflow {name} has not started.",
        "Wait for it. If it never starts, close and reopen the pull request, or push to it.",
    )


def _overdue_note(expected: Expected) -> str:
    """Return the note that says that an expected check never ran, and is no longer awaited."""
    return f"{code(expected.name)} was expected, but has not run and is no longer awaited"
