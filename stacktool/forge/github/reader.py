"""Many questions in few requests.

Each question is one field of the repository, with a function that takes its answer and may ask
more, such as the next page. Questions are packed into requests by weight, and a request that GitHub
cannot finish is halved.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any, TypeVar

from stacktool.errors import StacktoolError
from stacktool.forge.github import documents, permissions
from stacktool.forge.github.api import Api, GraphqlReply
from stacktool.forge.github.documents import Document, Field, on_pull
from stacktool.forge.github.failures import NOT_IN_PLAN, GraphqlError, TooBig
from stacktool.forge.github.nodes import Page
from stacktool.forge.github.responses import Identity
from stacktool.forge.pacing import Job, TimedOut
from stacktool.values import Value

T = TypeVar("T")

REQUEST_WEIGHT = 500
"""Room for thirty changes. A unit is at most 700 of the 500,000 nodes that GitHub allows."""

# Tokens are often denied these, and the shapes that hold them allow for that. Being denied anything
# else is an error, since a review or rule that is hidden would read as one that does not exist.
_DISPENSABLE = frozenset(
    {"branchProtectionRule", "repositoryRuleset", "requestedReviewer"}
    | {"checkSuites", "workflowRun", "app"}
)
_NEEDS = {
    "statusCheckRollup": permissions.CHECKS,
    "pullRequest": "pull_requests=read",
    "pullRequests": "pull_requests=read",
    "associatedPullRequests": "pull_requests=read",
    "issue": "issues=read",
    "issues": "issues=read",
    "requestedReviewer": "members=read",
    **dict.fromkeys(["baseRef", "headRef", "mergeCommit"], "contents=read"),
}


class Question(Value, frozen=True):
    field: Field
    shape: Any
    take: Callable[[Any], Iterable["Question"] | None]
    """Called with the answer as a `shape`, unless there is no such thing."""
    weight: int = 1
    dispensable: bool = False
    """Being denied the answer is as good as there being none."""
    may_lack: str = ""
    """A field that may be denied, because `take` looks out for that."""

    @property
    def name(self) -> str:
        return re.split(r"\W", self.field.text, maxsplit=1)[0]


class Reader:
    def __init__(self, api: Api) -> None:
        self.api = api
        self._lacking: frozenset[str] = frozenset()
        self._identity: Identity | None = None

    @property
    def identity(self) -> Identity:
        """As of the last request. It costs one only if there has been none."""
        if self._identity is None:
            self.api.pacer.run([self._job([])])
        assert self._identity is not None
        return self._identity

    def ask(self, questions: Iterable[Question]) -> None:
        self.api.pacer.run(self._jobs(questions))

    def about_pull(self, number: int, selection: str, shape: type[T]) -> T | None:
        found: list[T] = []
        self.ask([Question(on_pull(number, selection), shape, found.append)])
        return found[0] if found else None

    def list_of_pull(self, number: int, selection: str, item: type[T]) -> list[T] | None:
        """Every page of a list, which `selection` calls `page`. None without that pull request."""
        lists: dict[int, list[T]] = {}
        self.ask([pages_of_pull(number, selection, item, lists)])
        return lists.get(number)

    def at_root(self, field: Field, shape: type[T], action: str) -> T | None:
        """One field of the query itself, in a request of its own. None if it does not exist."""

        def attempt() -> GraphqlReply:
            answer = self.api.graphql(documents.root_query(field))
            if answer.transient:
                raise answer.transient
            return answer

        answer = self.api.pacer.retry(attempt)
        if problems := [problem for problem in answer.problems if problem.type != "NOT_FOUND"]:
            raise self.api.graphql_error(problems, action, StacktoolError, "pull_requests=read")
        found = answer.data.get(documents.alias(0))
        return None if found is None else self.api.convert(found, shape)

    def send(self, build: Callable[[frozenset[str]], Document]) -> GraphqlReply:
        """Try a document, built without the optional fields that turn out to be refused."""
        without = self._lacking
        answer = self.api.graphql(build(without))
        said = "" if answer.data else " ".join(problem.message for problem in answer.problems)
        if refused := {words for words in documents.OPTIONAL if words in said} - without:
            self._lacking |= refused
            return self.send(build)
        return answer

    def _jobs(self, questions: Iterable[Question]) -> list[Job]:
        return [self._job(chunk) for chunk in _pack(questions)]

    def _job(self, questions: Sequence[Question], tries: int = 0) -> Job:
        return partial(self._put, questions, count(tries))

    def _put(self, questions: Sequence[Question], tries: Iterator[int]) -> list[Job]:
        remote = self.api.remote
        fields = [question.field for question in questions]
        try:
            answer = self.send(partial(documents.query, remote.owner, remote.name, fields))
            if answer.transient:
                raise answer.transient
        except TimedOut as transient:
            # A 502 may be a time-out or a passing fault, so a light request gets a second try.
            is_heavy = sum(question.weight for question in questions) > REQUEST_WEIGHT // 4
            if len(questions) < 2 or not (is_heavy or isinstance(transient, TooBig) or next(tries)):
                raise
            self.api.pacer.is_slowed = True
            half = len(questions) // 2
            return [self._job(questions[:half], 1), self._job(questions[half:], 1)]
        self._check(answer, questions)
        identity = self.api.convert(answer.data, Identity)
        if self.api.is_app:
            # Whatever GitHub says, it comments as NAME[bot], and has permissions but no role.
            identity.viewer.kind, identity.repository.viewer_permission = "Bot", None
        self._identity, self.api.name = identity, identity.repository.name_with_owner
        further: list[Question] = []
        for index, question in enumerate(questions):
            if (found := answer.data["repository"].get(documents.alias(index))) is not None:
                further += question.take(self.api.convert(found, question.shape)) or ()
        return self._jobs(further)

    def _check(self, answer: GraphqlReply, questions: Sequence[Question]) -> None:
        remote = self.api.remote
        asked: dict[object, Question] = {documents.alias(i): q for i, q in enumerate(questions)}
        for problem in answer.problems:
            path = problem.path or ()
            question = asked.get(path[1]) if len(path) > 1 else None
            if path and (problem.type == "NOT_FOUND" or NOT_IN_PLAN in problem.message):
                continue
            if not _can_do_without(problem, question):
                names = [question.name if question else "", *map(str, path)]
                need = next((_NEEDS[n] for n in reversed(names) if n in _NEEDS), "contents=read")
                action = f"read {remote.full_name}"
                raise self.api.graphql_error([problem], action, StacktoolError, need)
            _mark_denied(answer.data, path)
        if answer.data.get("repository") is None:
            remedy = self.api.denial("", (), "contents=read").hint
            raise self.api.no_repository(f"covers the repository. {remedy}")


def pages_of_pull(
    number: int, selection: str, item: type[T], into: dict[int, list[T]], after: str | None = None
) -> Question:
    def take(found: dict[str, Page[T]]) -> Iterator[Question]:
        page = found["page"]
        into.setdefault(number, []).extend(page.items)
        if page.cursor:
            yield pages_of_pull(number, selection, item, into, page.cursor)

    field = on_pull(number, selection, after=("String", after))
    return Question(field, dict[str, Page[item]], take, 4)  # type: ignore[valid-type]


def _can_do_without(problem: GraphqlError, question: Question | None) -> bool:
    if question is None:
        return False
    spare = {*_DISPENSABLE, question.may_lack}
    return question.dispensable or (problem.is_denial and not spare.isdisjoint(problem.path or ()))


def _mark_denied(data: Any, path: Sequence[str | int]) -> None:
    """List the field under `denied` in the object that holds it, to tell it from a plain null."""
    for step in path:
        inner = data.get(step) if isinstance(data, dict) else data[step]
        if inner is None:
            if isinstance(data, dict):
                data.setdefault("denied", []).append(step)
            return
        data = inner


def _pack(questions: Iterable[Question]) -> Iterator[list[Question]]:
    chunk: list[Question] = []
    weight = 0
    for question in questions:
        if chunk and weight + question.weight > REQUEST_WEIGHT:
            yield chunk
            chunk, weight = [], 0
        chunk.append(question)
        weight += question.weight
    if chunk:
        yield chunk
