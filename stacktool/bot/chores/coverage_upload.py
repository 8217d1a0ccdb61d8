"""Recording a report's totals on the commit that a CI job tested."""

import json
import os
import re
from pathlib import Path

from msgspec.structs import asdict

from stacktool.bot.chores.coverage import Totals, recorded_totals
from stacktool.errors import UsageError
from stacktool.forge.protocol import COVERAGE_STATUS
from stacktool.values import Value
from stacktool.workspace.context import Context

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
    name = revision or _commit_of_event() or "HEAD"
    commit = name.lower() if _FULL_SHA.fullmatch(name.lower()) else context.repo.resolve(name)
    if commit is None:
        raise UsageError(f"this clone has no commit {name}", hint=_SHA_HINT)
    changed = recorded_totals(context.forge.commit_checks(commit)) != totals
    if changed and not dry_run:
        context.forge.chores.set_status(commit, COVERAGE_STATUS, totals.description)
    return CoverageResult(commit, changed, totals.hundredths / 100, totals.lines, **asdict(totals))


def _commit_of_event() -> str | None:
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
