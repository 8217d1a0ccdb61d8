"""Coverage totals: recording them on the commit that CI tested, and comparing two commits.

They live in the text of a commit status, which needs no storage and no more than a CI job's token.
"""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import asdict

from stacktool.errors import UsageError
from stacktool.forge.protocol import COVERAGE_STATUS
from stacktool.policy.checks import newest
from stacktool.stack.pulls import Check
from stacktool.values import Value
from stacktool.workspace.context import Context

_COUNTS = ("files", "branches", "hits", "misses", "partials")
_DESCRIPTION = re.compile(
    r"[0-9.]+% \(" + ", ".join(f"{n} ([0-9]{{1,12}})" for n in _COUNTS) + r"\)"
)


class Totals(Value, frozen=True):
    """The counts of one coverage report. `hits`, `misses` and `partials` count lines."""

    files: int
    branches: int
    hits: int
    misses: int
    partials: int
    """Lines that ran, but not through all of their branches."""

    @property
    def lines(self) -> int:
        return self.hits + self.misses + self.partials

    @property
    def hundredths(self) -> int:
        """Coverage in hundredths of a percent, rounded down so that 100% means all."""
        return 10_000 * self.hits // self.lines

    @property
    def percent(self) -> str:
        return f"{self.hundredths / 100:.2f}%"

    @property
    def description(self) -> str:
        """The totals as the text of a commit status, which `recorded_totals` reads back."""
        return f"{self.percent} ({', '.join(f'{n} {getattr(self, n)}' for n in _COUNTS)})"


def is_coverage(check: Check) -> bool:
    """Return whether the check is the commit status in which stacktool records coverage."""
    return check.kind == "status" and check.name == COVERAGE_STATUS


def recorded_totals(checks: Iterable[Check]) -> Totals | None:
    """Parse the totals from the coverage status among these checks.

    Return None if there is none.
    """
    for status in newest(filter(is_coverage, checks)):
        if counts := _DESCRIPTION.fullmatch(status.summary):
            totals = Totals(*map(int, counts.groups()))
            return totals if totals.lines else None
    return None


def comparison(ours: Totals, base: Totals | None, base_name: str) -> list[str]:
    """Return the lines of a Markdown table that compares a change's coverage with its base's."""
    rows = {name.title(): getattr(ours, name) for name in ("files", "lines", *_COUNTS[1:])}
    if base is None:
        return [
            f"#### Coverage: {ours.percent}",
            f"No coverage is recorded for {base_name}, so there is nothing to compare with.",
            "",
            "| | This change |",
            "|---|--:|",
            *(f"| {name} | {count:,} |" for name, count in rows.items()),
        ]
    step = ours.hundredths - base.hundredths
    change = f"{step / 100:+.2f}%" if step else ""
    lines = [
        f"#### Coverage: {ours.percent} ({change or 'unchanged'})",
        f"| | {base_name} | This change | Difference |",
        "|---|--:|--:|--:|",
        f"| Coverage | {base.percent} | {ours.percent} | {change} |",
    ]
    for name, count in rows.items():
        before = getattr(base, name.lower())
        difference = f"{count - before:+,}" if count != before else ""
        lines.append(f"| {name} | {before:,} | {count:,} | {difference} |")
    return lines


_FULL_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHA_HINT = "Name the commit that was tested with `--sha`."
# On these events the checkout is a test merge or the default branch, which no pull request shows.
_TESTED_COMMIT = {
    "pull_request": ("pull_request", "head", "sha"),
    "pull_request_review": ("pull_request", "head", "sha"),
    "pull_request_target": ("pull_request", "head", "sha"),
    "workflow_run": ("workflow_run", "head_sha"),
}


class CoverageResult(Value, frozen=True):
    commit: str
    changed: bool
    """False if the commit had these totals already."""
    coverage: float
    lines: int
    files: int
    branches: int
    hits: int
    misses: int
    partials: int


def record_coverage(
    context: Context, totals: Totals, revision: str | None, *, dry_run: bool
) -> CoverageResult:
    """Store the totals as a status on `revision`, by default the Actions event's commit or HEAD."""
    name = revision or _commit_of_event() or "HEAD"
    commit = name.lower() if _FULL_SHA.fullmatch(name.lower()) else context.repo.resolve(name)
    if commit is None:
        raise UsageError(f"this clone has no commit {name}", hint=_SHA_HINT)
    changed = recorded_totals(context.forge.commit_checks(commit)) != totals
    if changed and not dry_run:
        context.forge.chores.set_status(commit, COVERAGE_STATUS, totals.description)
    return CoverageResult(commit, changed, totals.hundredths / 100, totals.lines, **asdict(totals))


def _commit_of_event() -> str | None:
    """Return the tested commit from the Actions event, or None if the checkout is that commit."""
    event = os.environ.get("GITHUB_EVENT_NAME", "")
    if event not in _TESTED_COMMIT:
        return None
    try:
        found = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        for key in _TESTED_COMMIT[event]:
            found = found[key]
        if _FULL_SHA.fullmatch(found):
            return str(found)
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise UsageError(f"the {event} event does not say which commit it is for", hint=_SHA_HINT)
