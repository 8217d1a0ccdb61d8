"""Finding out cheaply which pull requests need a look.

`updatedAt` counts in whole seconds and ignores checks, so a digest also covers the texts' last
edit, the numbers of comments, reviews and labels, the number of checks in each state, and the
coverage totals, whose status passes whatever they are.
"""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import msgspec

from stacktool.forge.chores_protocol import COVERAGE_STATUS, Pulse, Survey
from stacktool.forge.github.documents import PAGE, Field
from stacktool.forge.github.nodes import Node, Page
from stacktool.forge.github.reader import Question, Reader
from stacktool.stack.pulls import CheckState

_FIRST_PAGE = 50
# GitHub gives up on a request after ten seconds, and a rollup is slow to count.
_PULSE_WEIGHT = 4

_COVERAGE = f'commit {{ status {{ context(name: "{COVERAGE_STATUS}") {{ description }} }} }}'
_ROLLUP = f"""statusCheckRollup {{ state {_COVERAGE} contexts {{
    checkRunCountsByState {{ state count }} statusContextCountsByState {{ state count }}
}} }}"""
_PULSE = f"""number state updatedAt title isDraft baseRefName headRefOid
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


class _Rollup(Node):
    state: str
    contexts: _Counts

    def value(self) -> CheckState:
        """The rollup's own state turns red at the first failure, while the rest still run."""
        runs, statuses = msgspec.structs.astuple(self.contexts)
        if any(one.count and one.state in _UNFINISHED for one in (runs or []) + (statuses or [])):
            return "pending"
        return "passed" if self.state == "SUCCESS" else "failed"


class _Pull(Node):
    number: int
    state: str
    updated_at: datetime
    status_check_rollup: _Rollup | None = None


def survey(
    reader: Reader,
    since: float | None,
    pulls: Collection[int],
    commits: Collection[str],
    files: Sequence[str],
) -> Survey:
    found = _Findings(reader, since)
    reader.ask(
        [
            found.trunk(files),
            found.recent(),
            *map(found.pull, sorted(pulls)),
            *map(found.commit, sorted(commits)),
        ]
    )
    return Survey(_digest(found.files), found.newest, found.pulses, found.commits)


class _Findings:
    def __init__(self, reader: Reader, since: float | None) -> None:
        self._api = reader.api
        self._since = since
        self.newest = 0.0
        self.files: _Raw = {}
        self.pulses: dict[int, Pulse] = {}
        self.commits: dict[str, str] = {}

    def trunk(self, paths: Sequence[str]) -> Question:
        files = " ".join(f"p{i}: file(path: $p{i}) {{ oid }}" for i in range(len(paths)))
        text = f"defaultBranchRef {{ target {{ ... on Commit {{ {files} }} }} }}"
        field = Field(text, {f"p{i}": ("String!", path) for i, path in enumerate(paths)})
        return Question(field, _Raw, self.files.update)

    def recent(self, after: str | None = None) -> Question:
        def take(page: Page[_Raw]) -> Iterator[Question]:
            pulses = [self._keep(raw) for raw in page.items]
            if after is None and pulses:
                self.newest = pulses[0].updated
            if page.cursor and all(pulse.updated > (self._since or 0) for pulse in pulses):
                yield self.recent(page.cursor)

        size = 100 if after else _FIRST_PAGE
        text = f"""pullRequests(
            states: [OPEN], orderBy: {{field: UPDATED_AT, direction: DESC}},
            first: {size}, after: $after
        ) {{ {PAGE} nodes {{ {_PULSE} }} }}"""
        field = Field(text, {"after": ("String", after)})
        return Question(field, Page[_Raw], take, size * _PULSE_WEIGHT)

    def pull(self, number: int) -> Question:
        def take(raw: _Raw) -> None:
            self._keep(raw)

        field = Field(f"pullRequest(number: $n) {{ {_PULSE} }}", {"n": ("Int!", number)})
        return Question(field, _Raw, take, _PULSE_WEIGHT)

    def commit(self, sha: str) -> Question:
        text = f"object(oid: $sha) {{ ... on Commit {{ {_ROLLUP} }} }}"
        field = Field(text, {"sha": ("GitObjectID!", sha)})
        return Question(field, _Raw, partial(self._keep_commit, sha), _PULSE_WEIGHT // 2)

    def _keep(self, raw: _Raw) -> Pulse:
        pull = self._api.convert(raw, _Pull)
        rollup = pull.status_check_rollup
        pulse = self.pulses[pull.number] = Pulse(
            is_open=pull.state == "OPEN",
            updated=pull.updated_at.timestamp(),
            digest=_digest(raw),
            checks=rollup.value() if rollup else None,
        )
        return pulse

    def _keep_commit(self, sha: str, raw: _Raw) -> None:
        self.commits[sha] = _digest(raw)


def _digest(raw: _Raw) -> str:
    return hashlib.sha256(msgspec.json.encode(raw, order="sorted")).hexdigest()[:12]
