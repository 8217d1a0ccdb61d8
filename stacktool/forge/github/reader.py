"""Many questions in few requests.

Each question is one field of the repository, with a function that takes its answer and may ask
more, such as the next page. Questions are packed into requests by weight, and a request that GitHub
cannot finish is halved.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from stacktool.errors import StacktoolError, UsageError
from stacktool.forge.github import documents
from stacktool.forge.github.api import Answer, Api
from stacktool.forge.github.documents import Document, Field
from stacktool.forge.github.failures import Overloaded, Problem, TooBig
from stacktool.forge.github.replies import Identity
from stacktool.forge.pacing import Job
from stacktool.values import Value

REQUEST_WEIGHT = 500
"""Room for thirty changes. A unit is at most 700 of the 500,000 nodes that GitHub allows."""

# Tokens are often denied these, and no decision rests on them. Being denied anything else is an
# error, since a check or review that is hidden would read as one that does not exist.
_DISPENSABLE = frozenset(
    {"branchProtectionRule", "repositoryRuleset", "requestedReviewer", "workflowRun", "app"}
)


class Question(Value, frozen=True):
    field: Field
    shape: Any
    take: Callable[[Any], Iterable["Question"] | None]
    """Called with the answer as a `shape`, unless there is no such thing."""
    weight: int = 1
    dispensable: bool = False
    """Being denied the answer is as good as there being none."""


class Reader:
    def __init__(self, api: Api) -> None:
        self.api = api
        self._lacking: frozenset[str] = frozenset()
        self._identity: Identity | None = None

    @property
    def identity(self) -> Identity:
        """As of the last request. It costs one only if there has been none."""
        if self._identity is None:
            self.api.pacer.run([partial(self._put, [])])
        assert self._identity is not None
        return self._identity

    @property
    def name(self) -> str:
        """The repository's present name if it is known, which saves a redirect after a rename."""
        known = self._identity
        return known.repository.name_with_owner if known else self.api.remote.full_name

    def ask(self, questions: Iterable[Question]) -> None:
        self.api.pacer.run(self._jobs(questions))

    def send(self, build: Callable[[frozenset[str]], Document]) -> Answer:
        """Try a document, built without the optional fields that turn out to be refused."""
        without = self._lacking
        answer = self.api.graphql(build(without))
        said = "" if answer.data else " ".join(problem.message for problem in answer.problems)
        if refused := {name for name in documents.OPTIONAL if f"'{name}'" in said} - without:
            self._lacking |= refused
            return self.send(build)
        return answer

    def _jobs(self, questions: Iterable[Question]) -> list[Job]:
        return [partial(self._put, chunk) for chunk in _pack(questions)]

    def _put(self, questions: Sequence[Question]) -> list[Job]:
        remote = self.api.remote
        fields = [question.field for question in questions]
        try:
            answer = self.send(partial(documents.query, remote.owner, remote.name, fields))
            if answer.setback:
                raise answer.setback
        except Overloaded as setback:
            # A 502 may be a time-out or a passing fault. Only a heavy request is worth halving.
            is_heavy = sum(question.weight for question in questions) > REQUEST_WEIGHT // 4
            if len(questions) < 2 or not (is_heavy or isinstance(setback, TooBig)):
                raise
            self.api.pacer.width = 1
            half = len(questions) // 2
            return [partial(self._put, questions[:half]), partial(self._put, questions[half:])]
        self._check(answer, questions)
        self._identity = self.api.convert(answer.data, Identity)
        further: list[Question] = []
        for index, question in enumerate(questions):
            if (found := answer.data["repository"].get(documents.alias(index))) is not None:
                further += question.take(self.api.convert(found, question.shape)) or ()
        return self._jobs(further)

    def _check(self, answer: Answer, questions: Sequence[Question]) -> None:
        remote = self.api.remote
        spare = {documents.alias(i) for i, question in enumerate(questions) if question.dispensable}
        if grave := [problem for problem in answer.problems if not _is_harmless(problem, spare)]:
            raise self.api.graphql_error(grave, f"read {remote.full_name}", StacktoolError)
        if answer.data.get("repository") is None:
            raise UsageError(
                f"{remote.authority} has no repository {remote.full_name} "
                f"that the token from {self.api.token_source} can see",
                hint="Check `git remote -v`, and that the token has access to the repository.",
            )


def _is_harmless(problem: Problem, spare: set[str]) -> bool:
    path = problem.path or ()
    if problem.type == "NOT_FOUND":
        return bool(path)
    return problem.is_denial and not (_DISPENSABLE | spare).isdisjoint(path)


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
