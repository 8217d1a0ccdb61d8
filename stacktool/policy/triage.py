"""Decides whose fault a failed check is, on evidence only.

A failure is followed down the stack to its trunk commit for as long as the same check fails in the
same way. A pass or another failure on the way ends the trail, and so does evidence that could not
be read: a wrong excuse lands a real bug.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from stacktool.policy.checks import is_named, newest
from stacktool.stack.pulls import Check
from stacktool.values import Value

FailureKind = Literal["new", "broken-on-trunk", "from-below", "unstable", "flaky"]
"""Whose fault a failure is. These names go into JSON, so none is ever renamed."""

_VOLATILE = re.compile(
    r"https?://\S+|\b[0-9a-f]{40,64}\b|\b\d+ (?:passed|skipped)\b"
    r"|\b(?:in|after)(?: [\d.]+ ?(?:ms|h|m|min|s|sec|seconds?|minutes?)\b)+"
)


class Evidence(Value, frozen=True):
    """What a run that did not pass says about itself."""

    outcome: str
    """`failure`, or the forge's word for another ending, such as `timed_out`."""
    summary: str = ""
    annotations: frozenset[tuple[str, str]] = frozenset()
    """The path and message of each error. Line numbers move with any patch."""


class Tested(Value, frozen=True):
    """The checks on a change's head, or on the stack's trunk commit."""

    number: int | None
    """The number of the change, or None for trunk."""
    sha: str
    checks: Sequence[Check]


class Failure(Value, frozen=True):
    """A check that has failed, and whose fault that is."""

    check: Check
    """The newest run, or for a flaky check the one that failed."""
    kind: FailureKind
    below: int | None = None
    """For a failure that comes from below, the change in which the check first fails."""


def triage(
    checks: Sequence[Check],
    lower: Sequence[Tested],
    unstable: Sequence[str],
    evidence: Mapping[int, Evidence],
) -> tuple[Failure, ...]:
    """Classify each failed check of a change: new, from below, broken on trunk, unstable or flaky.

    `lower` starts at trunk and ends just below the change. `evidence` is by run id.
    """
    failures = []
    for check in newest(checks):
        if check.state == "passed" and (earlier := _failed_attempt(check, checks)):
            failures.append(Failure(earlier, "flaky"))
        elif check.state != "failed":
            continue
        elif is_named(unstable, check):
            failures.append(Failure(check, "unstable"))
        elif origin := _first_failing(check, lower, evidence):
            kind: FailureKind = "from-below" if origin.number else "broken-on-trunk"
            failures.append(Failure(check, kind, origin.number))
        else:
            failures.append(Failure(check, "new"))
    return tuple(failures)


def suspects(checks: Iterable[Check], unstable: Sequence[str]) -> list[Check]:
    """Return the failed checks that are not listed as unstable, and so may come from below."""
    failed = (check for check in newest(checks) if check.state == "failed")
    return [check for check in failed if not is_named(unstable, check)]


def failed_alike(check: Check, other: Tested) -> bool:
    """Tell whether the same job as `check` has failed on `other`, for whatever cause."""
    return any(twin.state == "failed" for twin in _same_job_on(check, other))


def broken_on_trunk(failures: Iterable[Failure]) -> set[str]:
    """Return the names of the checks that fail only because trunk fails them too.

    An excuse goes by name, so every failing job of that name has to deserve it.
    """
    failing = [failure for failure in failures if failure.kind != "flaky"]
    others = {failure.check.name for failure in failing if failure.kind != "broken-on-trunk"}
    return {failure.check.name for failure in failing} - others


def attempts(check: Check, checks: Iterable[Check]) -> list[Check]:
    """Return every run among `checks` of the same job as `check`, such as its reruns."""
    job = (_job_key(check), check.source)
    return [other for other in checks if (_job_key(other), other.source) == job]


def _failed_attempt(check: Check, checks: Iterable[Check]) -> Check | None:
    """Return the latest run of the same job that failed without being cancelled, if any."""
    failed = (run for run in attempts(check, checks) if run.state == "failed" and not run.cancelled)
    return max(failed, key=lambda run: run.order, default=None)


def _first_failing(
    check: Check, lower: Sequence[Tested], evidence: Mapping[int, Evidence]
) -> Tested | None:
    """Return the lowest commit down to which the check fails in the same way. None if it is new."""
    origin = None
    for tested in reversed(lower):
        finished = [twin for twin in _same_job_on(check, tested) if twin.state != "pending"]
        if not all(_is_same_failure(check, twin, evidence) for twin in finished):
            break
        origin = tested if finished else origin
    return origin


def _same_job_on(check: Check, tested: Tested) -> list[Check]:
    """Return the newest runs of the same job as `check` on another commit."""
    return [other for other in newest(tested.checks) if _job_key(other) == _job_key(check)]


def _job_key(check: Check) -> tuple[object, ...]:
    """Return a key that is the same for the runs of one job on any commit.

    It leaves out the event, since trunk runs on a push what a change runs as a pull request.
    """
    return check.name, check.kind, check.app_id, check.source.rpartition(" (")[0] or check.source


def _is_same_failure(check: Check, lower: Check, evidence: Mapping[int, Evidence]) -> bool:
    """Tell whether the evidence shows that `check` fails as `lower` does, with no new errors."""
    if lower.state != "failed" or lower.cancelled:
        return False
    ours, theirs = _evidence_for(check, evidence), _evidence_for(lower, evidence)
    if not ours or not theirs or ours.outcome != theirs.outcome:
        return False
    if (
        ours.summary
        and theirs.summary
        and _without_volatile(ours.summary) != _without_volatile(theirs.summary)
    ):
        return False
    return not theirs.annotations or _errors(ours) <= _errors(theirs)


def _evidence_for(check: Check, evidence: Mapping[int, Evidence]) -> Evidence | None:
    """Return what a failed check says about itself, or None if that could not be read."""
    if check.kind == "status":
        return Evidence("failure", check.summary)
    return evidence.get(check.run_id) if check.run_id else None


def _errors(evidence: Evidence) -> set[tuple[str, str]]:
    """Return the path and message of each error in a run, without what varies from run to run."""
    return {(path, _without_volatile(message)) for path, message in evidence.annotations}


def _without_volatile(text: str) -> str:
    """Return the text without what differs between two like failures: URLs, ids and times."""
    return " ".join(_VOLATILE.sub(" ", text).split())
