"""What the bot's chores need from a forge, beyond what every command does.

A forge need not offer it. The chores are then skipped, and no check run is excused on evidence.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal, Protocol

from stacktool.policy.triage import Evidence
from stacktool.stack.pulls import Check, CheckState, PullRequest
from stacktool.values import Value, field

COVERAGE_STATUS = "stacktool/coverage"

EventKind = Literal["comment", "review", "review-request", "label", "unlabel", "other"]


class Pulse(Value, frozen=True):
    """Just enough of a pull request to tell whether anything has happened to it."""

    is_open: bool
    updated: float
    digest: str
    """It changes with the pull request, and with the checks on its head."""
    checks: CheckState | None
    """Pending while any runs. None without checks."""


class Survey(Value, frozen=True):
    files: str
    """A digest of the default branch's copy of the files that were asked about."""
    newest: float
    """The `since` for the next survey."""
    pulses: Mapping[int, Pulse] = field(default_factory=dict)
    commits: Mapping[str, str] = field(default_factory=dict)
    """A digest of the checks on each commit."""


class Event(Value, frozen=True):
    kind: EventKind
    actor: str
    at: float
    subject: str = ""
    """The comment's text, the label, or the login or `ORG/TEAM` that was asked for a review."""
    comment_id: int | None = None


class Timeline(Value, frozen=True):
    updated: float
    events: tuple[Event, ...]
    """Oldest first, with the opening and the last edit of the description, but without pushes."""
    last_edits: Mapping[str, float] = field(default_factory=dict)
    """When a comment of each author was last edited."""


class ChoresForge(Protocol):
    def survey(
        self,
        *,
        since: float | None,
        pulls: Collection[int],
        commits: Collection[str],
        files: Sequence[str],
    ) -> Survey:
        """`pulls`, and at least every open pull request that was updated after `since`."""

    def timelines(self, numbers: Collection[int]) -> dict[int, Timeline]: ...

    def evidence(self, commits: Collection[str]) -> dict[int, Evidence]:
        """By run id, for each failed run on these commits whose errors can all be read."""

    def remove_label(self, number: int, label: str) -> None: ...

    def rewrite_body(self, pull: PullRequest, rewrite: Callable[[str], str]) -> None:
        """Rewrite the description as it is now, and lose no edit that is made meanwhile."""

    def rerun(self, checks: Sequence[Check]) -> None:
        """Run again either one job, or all the failed jobs of one workflow run."""

    def set_status(self, sha: str, name: str, description: str) -> None:
        """Record a passing commit status."""
