"""`checks`: the stack's failing checks, with where they point and how their logs end."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from stacktool.commands.queue import mention_ejections, queue_news
from stacktool.commands.review.comments import Location, location
from stacktool.errors import Refused
from stacktool.landing.checks import current_checks, triage_changes
from stacktool.policy.checks import newest
from stacktool.policy.triage import Failure, FailureKind
from stacktool.policy.verdicts import CheckCounts
from stacktool.review.comment_positions import PositionFinder
from stacktool.review.threads import read_changes
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.plain import uncoloured
from stacktool.stack.pulls import Check
from stacktool.stack.threads import Anchor
from stacktool.values import Value
from stacktool.workspace.bot_state import Ejection
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import read_policy

LOG_LINES = 30
_STAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_ERROR = "##[error]"

Rerun = Literal["started", "still-running", "not-possible"]


class ShownAnnotation(Value, frozen=True):
    location: Location | None
    """None for one that is about no file, such as a job's exit status."""
    level: str
    message: str


class FailedCheck(Value, frozen=True):
    name: str
    url: str
    summary: str
    kind: FailureKind
    below: int | None
    """The lower change in which it first fails."""
    annotations: tuple[ShownAnnotation, ...]
    log: tuple[str, ...] | None
    """Its last lines. None without `--log`, or if the server has none."""
    rerun: Rerun | None
    rerun_refusal: str | None = None
    """The server's words, if a rerun is not possible because it refused one."""


class CheckedChange(Value, frozen=True):
    number: int
    url: str
    title: str
    checks: CheckCounts
    failing: tuple[FailedCheck, ...]
    flaky: tuple[str, ...]
    """The checks that passed only on a rerun."""
    hidden: str | None
    """If the token may not see all its checks, what it would take."""
    failing_in_queue: tuple[FailedCheck, ...]
    """The checks that failed on top of trunk, for which the bot's queue threw the change out."""


class ChecksResult(Value, frozen=True):
    changes: tuple[CheckedChange, ...]
    """Bottom first."""
    root: str
    """The top of the clone."""


def checks(
    context: Context,
    name: str | None,
    *,
    log: bool = False,
    rerun: bool = False,
    dry_run: bool = False,
) -> ChecksResult:
    """Return the failing checks of the named change, or of the user's stack.

    `log` adds the end of each one's log, and `rerun` starts them again.
    """
    stack, changes = read_changes(context, name, verdicts=True)
    ejections = mention_ejections(context, queue_news(context, stack), changes)
    sorted_out = triage_changes(context, stack, changes, read_policy(context, stack.trunk_tip).land)
    failing = {n: [one for one in found if one.kind != "flaky"] for n, found in sorted_out.items()}
    notes = _annotations(context, stack, [(c, f.check) for c in changes for f in failing[c.number]])

    def of(change: Submitted) -> CheckedChange:
        pull, failures = change.pull, failing[change.number]
        reruns, refusals = _rerun(context, change, failures, dry_run) if rerun else ({}, {})
        states: list[str] = [check.state for check in newest(current_checks(change))]
        failed = (
            FailedCheck(
                name=one.check.name,
                url=one.check.url,
                summary=one.check.summary,
                kind=one.kind,
                below=one.below,
                annotations=tuple(notes[one.check]),
                log=_log(context, one.check) if log else None,
                rerun=reruns.get(one.check),
                rerun_refusal=refusals.get(one.check),
            )
            for one in failures
        )
        return CheckedChange(
            number=pull.number,
            url=pull.url,
            title=pull.title,
            checks=CheckCounts(*map(states.count, ("passed", "failed", "pending"))),
            failing=tuple(failed),
            flaky=tuple(one.check.name for one in sorted_out[pull.number] if one.kind == "flaky"),
            hidden=pull.hidden_checks or pull.hidden_workflows or None,
            failing_in_queue=tuple(_in_queue(context, ejections.get(pull.number), log)),
        )

    return ChecksResult(tuple(map(of, changes)), str(context.repo.root))


def _in_queue(context: Context, ejection: Ejection | None, log: bool) -> Iterator[FailedCheck]:
    """Yield the checks for which the bot's queue threw a change out."""
    if not (ejection and ejection.commit):
        return
    ran = newest(context.forge.commit_checks(ejection.commit))
    for check in (one for one in ran if one.state == "failed" and one.name in ejection.checks):
        text = _log(context, check) if log else None
        yield FailedCheck(check.name, check.url, check.summary, "new", None, (), text, None)


def _log(context: Context, check: Check) -> tuple[str, ...] | None:
    """Return the last lines of a check's log, or None if the server has no log."""
    text = context.forge.review.log(check)
    return None if text is None else log_end(text)


def log_end(text: str) -> tuple[str, ...]:
    """Return a CI log's last lines up to its last error, without colours or timestamps."""
    raw = (_STAMP.sub("", line) for line in uncoloured(text).rstrip().split("\n"))
    # A progress bar draws over itself.
    lines = [
        line.rstrip("\r").rpartition("\r")[2] for line in raw if line.strip() != "##[endgroup]"
    ]
    end = max((at + 1 for at, line in enumerate(lines) if line.startswith(_ERROR)), default=None)
    return tuple(re.sub(r"^##\[(group|error)\]", "", line) for line in lines[:end][-LOG_LINES:])


def _annotations(
    context: Context, stack: Stack, failed: Sequence[tuple[Submitted, Check]]
) -> dict[Check, list[ShownAnnotation]]:
    """Return the annotations of each failed check, at their places in the present files."""
    commits = {change.head for change, check in failed if check.run_id}
    by_run = context.forge.review.annotations(commits) if commits else {}
    notes = [(c, check, note) for c, check in failed for note in by_run.get(check.run_id or 0, ())]
    anchors = {
        at: (c, Anchor(n.path.removeprefix("./"), c.head, n.line or None))
        for at, (c, _, n) in enumerate(notes)
    }
    places, found = PositionFinder(context, stack).places(anchors), defaultdict(list)
    for at, (_, check, note) in enumerate(notes):
        # Actions files what is about no file under the folder of its workflows.
        where = None if note.path == ".github" else location(note.path, places.get(at))
        found[check].append(ShownAnnotation(where, note.level, uncoloured(note.message)))
    return found


def _rerun(
    context: Context, change: Submitted, failures: Sequence[Failure], dry_run: bool
) -> tuple[dict[Check, Rerun], dict[Check, str]]:
    """Rerun the failed checks, and return what became of each and the server's refusals."""
    runs = defaultdict(list)
    for failure in failures:
        runs[context.forge.review.workflow_run(failure.check)].append(failure.check)
    outcomes: dict[Check, Rerun] = dict.fromkeys(runs.pop(None, []), "not-possible")
    refusals: dict[Check, str] = {}
    context.admit([change.pull])
    for jobs in runs.values():
        is_running = any(job.more_to_come for job in jobs)
        outcomes |= dict.fromkeys(jobs, "still-running" if is_running else "started")
        try:
            if not (is_running or dry_run):
                context.forge.review.rerun(change.pull, jobs)
        except Refused as refusal:
            outcomes |= dict.fromkeys(jobs, "not-possible")
            refusals |= dict.fromkeys(jobs, " ".join(refusal.details) or refusal.message)
    return outcomes, refusals
