"""GitHub as a `ChoresForge`, over the connection and the pacing of the main client."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import msgspec

from stacktool.errors import StacktoolError
from stacktool.forge.common import BaseChores, digest, with_lf
from stacktool.forge.github import writes
from stacktool.forge.github.api import Api
from stacktool.forge.github.documents import PAGE, TEAM, Field, on_pull
from stacktool.forge.github.nodes import Identified, Named, Node, Page, items
from stacktool.forge.github.permissions import Forbidden
from stacktool.forge.github.reader import Question, Reader
from stacktool.forge.github.responses import Actor
from stacktool.forge.http import segment
from stacktool.forge.protocol import (
    COVERAGE_STATUS,
    Event,
    EventKind,
    PullEdit,
    PullSummary,
    Survey,
    Timeline,
)
from stacktool.policy.triage import Evidence
from stacktool.stack.pulls import Check, CheckState, PullRequest
from stacktool.values import Value

# The survey, which finds out cheaply which pull requests have changed.
#
# `updatedAt` counts in whole seconds and ignores checks, so a digest also covers the texts' last
# edit, the numbers of comments, reviews and labels, the number of checks in each state, and the
# coverage totals, whose status passes whatever they are.


_FIRST_PAGE = 50
# GitHub gives up on a request after ten seconds, and a rollup is slow to count.
_SUMMARY_WEIGHT = 4

_COVERAGE = f'commit {{ status {{ context(name: "{COVERAGE_STATUS}") {{ description }} }} }}'
_ROLLUP = f"""statusCheckRollup {{ state {_COVERAGE} contexts {{
    checkRunCountsByState {{ state count }} statusContextCountsByState {{ state count }}
}} }}"""
_SUMMARY = f"""number state updatedAt title isDraft baseRefName headRefOid
    lastEditedAt editor {{ login }}
    labels {{ totalCount }} comments {{ totalCount }} reviews {{ totalCount }} {_ROLLUP}"""
_UNFINISHED = frozenset({"EXPECTED", "IN_PROGRESS", "PENDING", "QUEUED", "WAITING"})

_Raw = dict[str, Any]


class _Count(Node):
    state: str
    count: int


class _Counts(Node):
    check_run_counts_by_state: list[_Count] | None = None
    status_context_counts_by_state: list[_Count] | None = None


class _CountedRollup(Node):
    state: str
    contexts: _Counts

    def value(self) -> CheckState:
        """Return the state of all checks together, which is pending while any is unfinished.

        The rollup's own state turns red at the first failure, while the rest still run.
        """
        runs, statuses = msgspec.structs.astuple(self.contexts)
        if any(one.count and one.state in _UNFINISHED for one in (runs or []) + (statuses or [])):
            return "pending"
        return "passed" if self.state == "SUCCESS" else "failed"


class _SummarisedPull(Node):
    number: int
    state: str
    updated_at: datetime
    status_check_rollup: _CountedRollup | None = None


class _SurveyBuilder:
    """Builds the questions of a `Survey`, and collects their answers."""

    def __init__(self, reader: Reader, since: float | None) -> None:
        self._api = reader.api
        self._since = since
        self.newest = 0.0
        self.files: _Raw = {}
        self.summaries: dict[int, PullSummary] = {}
        self.commits: dict[str, str] = {}

    def trunk(self, paths: Sequence[str]) -> Question:
        """Build the question for the blob ids of these files on the default branch."""
        files = " ".join(f"p{i}: file(path: $p{i}) {{ oid }}" for i in range(len(paths)))
        text = f"defaultBranchRef {{ target {{ ... on Commit {{ {files} }} }} }}"
        field = Field(text, {f"p{i}": ("String!", path) for i, path in enumerate(paths)})
        return Question(field, _Raw, self.files.update)

    def recent(self, after: str | None = None) -> Question:
        """Build the question for open pull requests, latest update first, back to `since`."""

        def take(page: Page[_Raw]) -> Iterator[Question]:
            """Store a page of summaries, and ask for the next if all are recent."""
            summaries = [self._keep(raw) for raw in page.items]
            if after is None and summaries:
                self.newest = summaries[0].updated
            if page.cursor and all(summary.updated > (self._since or 0) for summary in summaries):
                yield self.recent(page.cursor)

        size = 100 if after else _FIRST_PAGE
        text = f"""pullRequests(
            states: [OPEN], orderBy: {{field: UPDATED_AT, direction: DESC}},
            first: {size}, after: $after
        ) {{ {PAGE} nodes {{ {_SUMMARY} }} }}"""
        field = Field(text, {"after": ("String", after)})
        return Question(field, Page[_Raw], take, size * _SUMMARY_WEIGHT)

    def pull(self, number: int) -> Question:
        """Build the question for the summary of one pull request."""

        def take(raw: _Raw) -> None:
            """Store the pull request's summary."""
            self._keep(raw)

        return Question(on_pull(number, _SUMMARY), _Raw, take, _SUMMARY_WEIGHT)

    def commit(self, sha: str) -> Question:
        """Build the question for the counts of one commit's checks."""
        text = f"object(oid: $sha) {{ ... on Commit {{ {_ROLLUP} }} }}"
        field = Field(text, {"sha": ("GitObjectID!", sha)})
        return Question(field, _Raw, partial(self._keep_commit, sha), _SUMMARY_WEIGHT // 2)

    def _keep(self, raw: _Raw) -> PullSummary:
        """Store the summary of a pull request in a response, and return it."""
        pull = self._api.convert(raw, _SummarisedPull)
        rollup = pull.status_check_rollup
        summary = self.summaries[pull.number] = PullSummary(
            is_open=pull.state == "OPEN",
            updated=pull.updated_at.timestamp(),
            digest=digest(raw),
            checks=rollup.value() if rollup else None,
        )
        return summary

    def _keep_commit(self, sha: str, raw: _Raw) -> None:
        """Store the digest of a commit's checks."""
        self.commits[sha] = digest(raw)


# Timelines, which say who did what on a pull request. They leave out commits.


_WHO = "{ __typename login }"
_ASKED = f"requestedReviewer {{ __typename ... on User {{ login }} {TEAM} }}"
_TYPES: dict[str, tuple[EventKind, str]] = {
    "IssueComment": ("comment", f"author {_WHO} fullDatabaseId body lastEditedAt"),
    "PullRequestReview": ("review", f"author {_WHO}"),
    "ReviewRequestedEvent": ("review-request", f"actor {_WHO} {_ASKED}"),
    "LabeledEvent": ("label", f"actor {_WHO} label {{ name }}"),
    "UnlabeledEvent": ("unlabel", f"actor {_WHO} label {{ name }}"),
    "ConvertToDraftEvent": ("other", f"actor {_WHO}"),
    "ReadyForReviewEvent": ("other", f"actor {_WHO}"),
    "RenamedTitleEvent": ("other", f"actor {_WHO}"),
    "ReopenedEvent": ("other", f"actor {_WHO}"),
}
_WANTED = ", ".join(re.sub(r"\B(?=[A-Z])", "_", name).upper() for name in _TYPES)
_ITEMS = " ".join(f"... on {name} {{ createdAt {own} }}" for name, (_, own) in _TYPES.items())
_TIMELINE = f"""createdAt updatedAt lastEditedAt author {_WHO} editor {_WHO}
    timelineItems(itemTypes: [{_WANTED}], first: 100, after: $after) {{
        {PAGE} nodes {{ __typename {_ITEMS} }}
    }}"""


class _PullEvent(Node):
    kind: str = msgspec.field(name="__typename")
    created_at: datetime
    last_edited_at: datetime | None = None
    actor: Actor | None = None
    author: Actor | None = None
    requested_reviewer: Actor | None = None
    label: Named | None = None
    full_database_id: str | int | None = None
    body: str = ""

    def value(self) -> Event:
        """Convert the timeline's item to stacktool's `Event`."""
        subject = self.label or self.requested_reviewer
        return Event(
            kind=_TYPES[self.kind][0],
            actor=_name(self.actor or self.author),
            at=self.created_at.timestamp(),
            subject=subject.name if subject else with_lf(self.body),
            comment_id=int(self.full_database_id) if self.full_database_id else None,
        )


class _PullTimeline(Node):
    created_at: datetime
    updated_at: datetime
    timeline_items: Page[_PullEvent]
    last_edited_at: datetime | None = None
    author: Actor | None = None
    editor: Actor | None = None

    def value(self, items: list[_PullEvent]) -> Timeline:
        """Build the `Timeline` from the items of all pages, the opening and the last edit."""
        events = [Event("other", _name(self.author), self.created_at.timestamp())]
        events += [item.value() for item in items]
        if self.last_edited_at:
            events.append(Event("other", _name(self.editor), self.last_edited_at.timestamp()))
        edits = sorted((i.last_edited_at, _name(i.author)) for i in items if i.last_edited_at)
        return Timeline(
            updated=self.updated_at.timestamp(),
            events=tuple(sorted(events, key=lambda event: event.at)),
            last_edits={author: at.timestamp() for at, author in edits},
        )


def _name(actor: Actor | None) -> str:
    """Return the actor's login, or an empty string for a deleted account."""
    return actor.name if actor else ""


# Evidence: the errors of failed check runs, which are too heavy to read with every stack.


_RUNS = f"""object(oid: $sha) {{ ... on Commit {{ statusCheckRollup {{
    contexts(first: 100, after: $after) {{ {PAGE} nodes {{ ... on CheckRun {{
        databaseId conclusion title summary
        annotations(first: 100) {{ {PAGE} nodes {{ path message annotationLevel }} }}
    }} }} }}
}} }} }}"""


class _Annotation(Node):
    path: str
    message: str
    annotation_level: str | None = None


class _Run(Identified):
    conclusion: str | None = None
    title: str | None = None
    summary: str | None = None
    annotations: Page[_Annotation] | None = None

    def value(self) -> Evidence | None:
        """Return the run's outcome and errors, or None if unfinished or incomplete."""
        if not self.conclusion or self.annotations is None or self.annotations.cursor:
            return None
        errors = (one for one in self.annotations.items if one.annotation_level == "FAILURE")
        return Evidence(
            outcome=self.conclusion.lower(),
            summary="\n".join(filter(None, [self.title, self.summary])),
            annotations=frozenset((error.path, error.message) for error in errors),
        )


class _RunRollup(Node):
    contexts: Page[_Run]


class _CommitRuns(Node):
    status_check_rollup: _RunRollup | None = None


# Rewriting a description, which its author may be editing at the same time.


_ATTEMPTS = 4
_EDITS = "body userContentEdits(first: 5) { nodes { id diff } }"


class _BodyEdit(Node):
    id: str
    diff: str | None = None
    """Despite its name, the whole text after the edit."""


class _EditedPull(Node):
    body: str
    user_content_edits: Page[_BodyEdit] | None = None


class _BodyHistory(Value, frozen=True):
    body: str
    history: dict[str, str]
    """The text after each of the last edits, by id, newest first."""


def _read_body(reader: Reader, number: int) -> _BodyHistory:
    """Read a pull request's description, with its text after each of its last five edits."""
    found = reader.about_pull(number, _EDITS, _EditedPull)
    if not found:
        raise StacktoolError(f"#{number} no longer exists")
    edits = items(found.user_content_edits)
    history = {edit.id: with_lf(edit.diff) for edit in edits if edit.diff is not None}
    return _BodyHistory(with_lf(found.body), history)


class GitHubChores(BaseChores):
    _api: Api

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._api = reader.api

    def survey(
        self,
        *,
        since: float | None,
        pulls: Collection[int],
        commits: Collection[str],
        files: Sequence[str],
    ) -> Survey:
        """Read digests of `files`, of `pulls`, and of the checks of `commits`.

        Open pull requests that were updated after `since` are included.
        """
        found = _SurveyBuilder(self._reader, since)
        self._reader.ask(
            [
                found.trunk(files),
                found.recent(),
                *map(found.pull, sorted(pulls)),
                *map(found.commit, sorted(commits)),
            ]
        )
        return Survey(digest(found.files), found.newest, found.summaries, found.commits)

    def timelines(self, numbers: Collection[int]) -> dict[int, Timeline]:
        """Read who did what, and when, on each of these pull requests."""
        found: dict[int, Timeline] = {}

        def question(number: int, earlier: list[_PullEvent], after: str | None = None) -> Question:
            """Build the question for the timeline's page that follows the `earlier` items."""

            def take(pull: _PullTimeline) -> Iterator[Question]:
                """Ask for the next page, or store the timeline after its last."""
                items = earlier + pull.timeline_items.items
                if cursor := pull.timeline_items.cursor:
                    yield question(number, items, cursor)
                else:
                    found[number] = pull.value(items)

            field = on_pull(number, _TIMELINE, after=("String", after))
            return Question(field, _PullTimeline, take, 25)

        self._reader.ask(question(number, []) for number in sorted(numbers))
        return found

    def evidence(self, commits: Collection[str]) -> dict[int, Evidence]:
        """Read the errors of each unsuccessful check run on these commits, by the run's id."""
        found: dict[int, Evidence] = {}

        def question(sha: str, after: str | None = None) -> Question:
            """Build the question for one page of a commit's check runs."""

            def take(commit: _CommitRuns) -> Iterator[Question]:
                """Store the errors of the page's failed runs, and ask for the next page."""
                page = commit.status_check_rollup.contexts if commit.status_check_rollup else Page()
                for run in page.items:
                    if run.database_id and run.conclusion != "SUCCESS" and (value := run.value()):
                        found[run.database_id] = value
                if page.cursor:
                    yield question(sha, page.cursor)

            field = Field(_RUNS, {"sha": ("GitObjectID!", sha), "after": ("String", after)})
            return Question(field, _CommitRuns, take, 50, dispensable=True)

        self._reader.ask(map(question, sorted(commits)))
        return found

    def rewrite_body(self, pull: PullRequest, rewrite: Callable[[str], str]) -> None:
        """Apply `rewrite` to the description as it is now, without losing anybody's edit.

        GitHub has no guard for this write, so the text is read just before it and the edit history
        just after. If another edit fell between the two, the rewrite is done again on top of that
        one. It raises if the text keeps changing, and an edit may then be lost.
        """
        before = _read_body(self._reader, pull.number)
        source = before.body
        for _ in range(_ATTEMPTS):
            body = rewrite(source)
            if body == before.body:
                return
            writes.edit_pulls(self._reader, [PullEdit(pull, body=body)])
            after = _read_body(self._reader, pull.number)
            news = [text for key, text in after.history.items() if key not in before.history]
            # A first edit also puts the original text into the history.
            overwritten = [text for text in news if text not in (body, before.body)]
            if news[:1] != [body] or not overwritten:
                return
            before, source = after, overwritten[0]
        raise StacktoolError(
            f"the description of #{pull.number} keeps changing",
            hint="Look in its edit history for an edit that was overwritten.",
        )

    def remove_label(self, number: int, label: str) -> None:
        """Take a label off a pull request. One that is not on it is no error."""
        response = self._api.call("DELETE", f"issues/{number}/labels/{segment(label)}")
        if response.status != 404:
            self._api.check(response, f"unlabel #{number}")

    def rerun(self, checks: Sequence[Check]) -> None:
        """Run again one job, all the failed jobs of one workflow run, or a run that had no jobs."""
        first, *others = checks
        job, run = f"jobs/{first.run_id}/rerun", f"runs/{first.workflow_run_id}/rerun-failed-jobs"
        whole = f"runs/{first.workflow_run_id}/rerun"
        path = f"actions/{whole if first.is_whole_run else run if others else job}"
        response = self._api.start_job(path, first.name)
        action = f"run {first.name} again"
        try:
            self._api.check(response, action)
        except Forbidden as refusal:
            # GitHub answers 403 to every rerun that it refuses, as of a run that is too old.
            raise self._api.refusal(action, refusal.details) from None
