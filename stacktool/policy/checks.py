"""Whether the checks on one commit allow it to land.

Every check that reported counts, required or not. Being required adds that silence is no pass,
and, where trunk's own rules require it, that nothing excuses it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from stacktool.policy.globs import any_names, names
from stacktool.policy.verdicts import CheckCounts, Excuse, Reason, Verdict
from stacktool.stack.markdown import code
from stacktool.stack.pulls import Check, RequiredCheck
from stacktool.values import Value, field


class CheckDemands(Value, frozen=True):
    by_trunk: Sequence[RequiredCheck] = ()
    by_policy: Sequence[str] = ()
    """Whole names, or globs."""
    by_merge_rule: Sequence[str] = ()
    """Parts of names."""
    unstable: Sequence[str] = ()
    excuses: Mapping[str, str] = field(default_factory=dict)
    """Why the check of that name may fail."""
    ignore: str | None = None
    """Why every check may fail, run on, or stay silent."""


def newest(checks: Iterable[Check]) -> list[Check]:
    """A rerun replaces a run. A job of the same name from elsewhere does not."""
    latest = {
        (check.name, check.kind, check.source, check.app_id if check.kind == "run" else None): check
        for check in sorted(checks, key=lambda check: check.order)
    }
    return sorted(latest.values(), key=lambda check: check.name)


def judge_checks(checks: Iterable[Check], demands: CheckDemands) -> Verdict:
    runs = newest(checks)
    reasons, excused = [], []
    for check in runs:
        if check.state == "passed":
            continue
        why = _excuse(check, demands)
        binding = any(_satisfies(check, required) for required in demands.by_trunk)
        if why and not binding:
            excused.append(Excuse(check.name, why))
        else:
            reasons.append(_unfinished(check, despite_excuse=why is not None))
    for name, binding in _silent(runs, demands):
        if demands.ignore and not binding:
            excused.append(Excuse(name, demands.ignore))
        else:
            reasons.append(_missing(name, runs))
    states = Counter(check.state for check in runs)
    return Verdict(
        reasons=tuple(sorted(dict.fromkeys(reasons), key=lambda reason: reason.waits)),
        excused=tuple(dict.fromkeys(excused)),
        checks=CheckCounts(states["passed"], states["failed"], states["pending"]),
    )


def answers(required: RequiredCheck, name: str) -> bool:
    return names(required.name, name) if required.is_glob else required.name == name


def _satisfies(check: Check, required: RequiredCheck) -> bool:
    if not answers(required, check.name):
        return False
    # A commit status does not say which App set it, so that pin is left to the forge.
    unattributed = check.kind == "status" and check.app_id is None
    return unattributed or required.app_id in (None, check.app_id)


def _excuse(check: Check, demands: CheckDemands) -> str | None:
    if demands.ignore:
        return demands.ignore
    if any_names(demands.unstable, check.name):
        return "unstable"
    return demands.excuses.get(check.name) if check.state == "failed" else None


def _silent(runs: Sequence[Check], demands: CheckDemands) -> Iterator[tuple[str, bool]]:
    """Each required name that nothing answers to, and whether trunk's rules require it."""
    for required in demands.by_trunk:
        if not any(_satisfies(check, required) for check in runs):
            yield required.name, True
    for pattern in demands.by_policy:
        if not any(names(pattern, check.name) for check in runs):
            yield pattern, False
    for part in demands.by_merge_rule:
        if not any(part in check.name for check in runs):
            yield part, False


def _unfinished(check: Check, *, despite_excuse: bool) -> Reason:
    binding = " Trunk's rules require it, so it cannot be skipped." if despite_excuse else ""
    if check.state == "pending":
        text = f"The check {code(check.name)} has not finished.{binding}"
        return Reason("check-pending", text, "Wait for it.")
    return Reason(
        "check-failed",
        f"The check {code(check.name)} failed.{binding}",
        f"Fix it or run it again: {check.url}" if check.url else "Fix it or run it again.",
    )


def _missing(name: str, runs: Sequence[Check]) -> Reason:
    impostor = any(check.name == name for check in runs)
    source = " from the App that trunk's rules name" if impostor else ""
    return Reason(
        "check-missing",
        f"The required check {code(name)} has not reported{source}.",
        "Wait for it. If it never starts, look at its workflow's branch and path filters.",
    )
