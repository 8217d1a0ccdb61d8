"""GitHub's two ways to report on a commit: check runs, and the older statuses."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from stacktool.sandbox.model.records import Record

if TYPE_CHECKING:
    from stacktool.sandbox.model.state import RepositoryState

PASSING = frozenset({"success", "neutral", "skipped"})


@dataclass(frozen=True)
class Annotation:
    path: str
    message: str
    line: int = 1
    level: str = "failure"
    title: str | None = None


@dataclass(kw_only=True, eq=False)
class CheckSuite(Record):
    """An App's checks on a commit. Actions makes one for each run of a workflow."""

    prefix = "CS"
    repo: RepositoryState = field(repr=False)
    sha: str
    app: str
    workflow: str | None = None
    event: str = "pull_request"
    branch: str | None = None
    attempt: int = 1
    ending: str | None = None
    """The conclusion of a run that ended without a job, such as `startup_failure`."""
    is_queued: bool = False
    """A rerun has been asked for, and its jobs are out of the rollup until they start."""
    checks: list[Check] = field(default_factory=list, repr=False)
    waiting: set[str] = field(default_factory=set)
    """Jobs behind `needs`, which get their check only when they start."""

    @property
    def workflow_id(self) -> int:
        return zlib.crc32(str(self.workflow).encode()) >> 1

    @property
    def latest(self) -> list[Check]:
        return list({check.name: check for check in self.checks}.values())

    @property
    def conclusion(self) -> str | None:
        conclusions = [check.conclusion for check in self.latest]
        if None in conclusions or self.waiting or self.is_queued:
            return None
        if not conclusions:
            return self.ending
        return next((c for c in conclusions if c not in PASSING), "success")

    @property
    def status(self) -> str:
        has_begun = self.checks and not self.is_queued
        return "completed" if self.conclusion else "in_progress" if has_begun else "queued"

    @property
    def url(self) -> str:
        return f"{self.repo.url}/actions/runs/{self.id}"


@dataclass(kw_only=True, eq=False)
class Check(Record):
    prefix = "CR"
    suite: CheckSuite = field(repr=False)
    name: str
    conclusion: str | None = None
    completed_at: float | None = field(default=None, repr=False)
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    annotations: list[Annotation] = field(default_factory=list)
    details_url: str | None = None
    log: str | None = field(default="", repr=False)
    """What its steps printed. None once it has expired."""

    @property
    def status(self) -> str:
        return "completed" if self.conclusion else "in_progress"

    @property
    def url(self) -> str:
        return f"{self.suite.url}/job/{self.id}"


@dataclass(kw_only=True, eq=False)
class Status(Record):
    prefix = "SC"
    repo: RepositoryState = field(repr=False)
    sha: str
    context: str
    state: str
    creator: str
    description: str | None = None
    target_url: str | None = None
