"""`Reader`: asks GitHub many questions in few GraphQL requests.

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
"""What one request may weigh: thirty changes. A unit is up to 700 of GitHub's 500,000 nodes."""

# Tokens are often denied these fields, and the responses' shapes allow for that. Being denied any
# other is an error, since a review or rule that is hidden would read as one that does not exist.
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
    """One field of the repository to read, the type of its answer, and what to do with that."""

    field: Field
    shape: Any
    take: Callable[[Any], Iterable["Question"] | None]
    """Called with the answer as a `shape`, unless that is null. It may return further questions."""
    weight: int = 1
    dispensable: bool = False
    """Being denied the answer is as good as there being none."""
    may_lack: str = ""
    """A field that may be denied, because `take` looks out for that."""

    @property
    def name(self) -> str:
        """The name of the GraphQL field that the question asks for."""
        return re.split(r"\W", self.field.text, maxsplit=1)[0]


class Reader:
    """Packs questions about one repository into GraphQL requests, and hands out the answers."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self._lacking: frozenset[str] = frozenset()
        self._identity: Identity | None = None
        self.points = 0
        """What GitHub has charged for the questions so far."""

    @property
    def identity(self) -> Identity:
        """The viewer and the repository, as of the last request.

        If there was none, it makes one.
        """
        if self._identity is None:
            self.api.pacer.run([self._job([])])
        assert self._identity is not None
        return self._identity

    def ask(self, questions: Iterable[Question]) -> None:
        """Ask these questions, and all that their answers lead to, in as few requests as fit."""
        self.api.pacer.run(self._jobs(questions))

    def about_pull(self, number: int, selection: str, shape: type[T]) -> T | None:
        """Read a selection from one pull request as `shape`. Return None if it does not exist."""
        found: list[T] = []
        self.ask([Question(on_pull(number, selection), shape, found.append)])
        return found[0] if found else None

    def list_of_pull(self, number: int, selection: str, item: type[T]) -> list[T] | None:
        """Read every page of a pull request's list, which `selection` gives the alias `page`.

        Returns None if there is no such pull request.
        """
        lists: dict[int, list[T]] = {}
        self.ask([pages_of_pull(number, selection, item, lists)])
        return lists.get(number)

    def at_root(self, field: Field, shape: type[T], action: str) -> T | None:
        """Read one field outside the repository, in a request of its own.

        Return None if it is null.
        """

        def attempt() -> GraphqlReply:
            """Send the query once, and raise if it is worth another try."""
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
        """Send the document that `build` makes, again without any refused optional field.

        Later documents leave that field out too.
        """
        without = self._lacking
        answer = self.api.graphql(build(without))
        said = "" if answer.data else " ".join(problem.message for problem in answer.problems)
        if refused := {words for words in documents.OPTIONAL if words in said} - without:
            self._lacking |= refused
            return self.send(build)
        return answer

    def _jobs(self, questions: Iterable[Question]) -> list[Job]:
        """Pack the questions into requests, and return a job for each request."""
        return [self._job(chunk) for chunk in _pack(questions)]

    def _job(self, questions: Sequence[Question], tries: int = 0) -> Job:
        """Return the job that asks these questions in one request.

        `tries` counts earlier time-outs.
        """
        return partial(self._put, questions, count(tries))

    def _put(self, questions: Sequence[Question], tries: Iterator[int]) -> list[Job]:
        """Send the questions in one request, hand out the answers, and return the jobs that follow.

        If GitHub cannot finish the request, those are its two halves. It also refreshes `identity`,
        and the repository's name in the API.
        """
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
        self.points += identity.rate_limit.cost if identity.rate_limit else 0
        if self.api.is_app:
            # Whatever GraphQL says, an App comments as NAME[bot], and has permissions but no role.
            identity.viewer.kind, identity.repository.viewer_permission = "Bot", None
        self._identity, self.api.name = identity, identity.repository.name_with_owner
        further: list[Question] = []
        for index, question in enumerate(questions):
            if (found := answer.data["repository"].get(documents.alias(index))) is not None:
                further += question.take(self.api.convert(found, question.shape)) or ()
        return self._jobs(further)

    def _check(self, answer: GraphqlReply, questions: Sequence[Question]) -> None:
        """Raise for a missing repository, or for any error that no question can do without.

        Fields that were denied and can be spared are marked as such in the response's data.
        """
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
    """Build the question that collects every page of a pull request's list in `into[number]`."""

    def take(found: dict[str, Page[T]]) -> Iterator[Question]:
        """Append a page's items to the pull request's list, and ask for the next page."""
        page = found["page"]
        into.setdefault(number, []).extend(page.items)
        if page.cursor:
            yield pages_of_pull(number, selection, item, into, page.cursor)

    field = on_pull(number, selection, after=("String", after))
    return Question(field, dict[str, Page[item]], take, 4)  # type: ignore[valid-type]


def _can_do_without(problem: GraphqlError, question: Question | None) -> bool:
    """Return whether the question's answer is still usable in spite of this error."""
    if question is None:
        return False
    spare = {*_DISPENSABLE, question.may_lack}
    return question.dispensable or (problem.is_denial and not spare.isdisjoint(problem.path or ()))


def _mark_denied(data: Any, path: Sequence[str | int]) -> None:
    """List the field at `path` under `denied` in its parent, to tell it from a plain null."""
    for step in path:
        inner = data.get(step) if isinstance(data, dict) else data[step]
        if inner is None:
            if isinstance(data, dict):
                data.setdefault("denied", []).append(step)
            return
        data = inner


def _pack(questions: Iterable[Question]) -> Iterator[list[Question]]:
    """Group the questions, in order, into lists that each fit the weight of one request."""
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
