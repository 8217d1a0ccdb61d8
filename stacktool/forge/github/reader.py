"""Many questions in few requests.

Each question is one field of the repository, with a function that takes its answer and may ask
more, such as the next page. Questions are packed into requests by weight, and a request that GitHub
cannot finish is halved.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from stacktool.errors import UsageError
from stacktool.forge.github import documents
from stacktool.forge.github.api import Answer, Api
from stacktool.forge.github.documents import Field
from stacktool.forge.github.failures import Overloaded, Problem, TooBig
from stacktool.forge.github.replies import Identity
from stacktool.forge.pacing import Job

REQUEST_WEIGHT = 500
"""Room for thirty changes. A unit is at most 700 of the 500,000 nodes that GitHub allows."""

# Tokens are often denied these, and no decision rests on them. Being denied anything else is an
# error, since a check or review that is hidden would read as one that does not exist.
_DISPENSABLE = frozenset({"branchProtectionRule", "requestedReviewer", "workflowRun", "app"})


@dataclass(frozen=True, slots=True)
class Question:
    field: Field
    shape: Any
    take: Callable[[Any], Iterable["Question"] | None]
    """Called with the answer as a `shape`, unless there is no such thing."""
    weight: int = 1


class Reader:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.lacking: frozenset[str] = frozenset()
        """The optional fields that this token or server has refused."""
        self._identity: Identity | None = None

    @property
    def identity(self) -> Identity:
        """As of the last request. It costs one only if there has been none."""
        if self._identity is None:
            self.api.pacer.run([partial(self._send, [])])
        assert self._identity is not None
        return self._identity

    @property
    def name(self) -> str:
        """The repository's present name if it is known, which saves a redirect after a rename."""
        known = self._identity
        return known.repository.name_with_owner if known else self.api.remote.full_name

    def ask(self, questions: Iterable[Question]) -> None:
        self.api.pacer.run(self._jobs(questions))

    def learn_from(self, answer: Answer) -> bool:
        """Note the optional fields over which a whole document was rejected, if any."""
        said = " ".join(problem.message for problem in answer.problems)
        named = {name for name in documents.OPTIONAL if f"'{name}'" in said and not answer.data}
        self.lacking |= named
        return bool(named)

    def _jobs(self, questions: Iterable[Question]) -> list[Job]:
        return [partial(self._send, chunk) for chunk in _pack(questions)]

    def _send(self, questions: Sequence[Question]) -> list[Job]:
        remote, lacking = self.api.remote, self.lacking
        fields = [question.field for question in questions]
        try:
            answer = self.api.graphql(documents.query(remote.owner, remote.name, fields, lacking))
            if answer.setback:
                raise answer.setback
        except Overloaded as setback:
            # A 502 may be a time-out or a passing fault. Only a heavy request is worth halving.
            is_heavy = sum(question.weight for question in questions) > REQUEST_WEIGHT // 4
            if len(questions) < 2 or not (is_heavy or isinstance(setback, TooBig)):
                raise
            self.api.pacer.width = 1
            half = len(questions) // 2
            return [partial(self._send, questions[:half]), partial(self._send, questions[half:])]
        if self.learn_from(answer) and self.lacking != lacking:
            return [partial(self._send, questions)]
        self._check(answer)
        self._identity = self.api.convert(answer.data, Identity)
        further: list[Question] = []
        for index, question in enumerate(questions):
            if (found := answer.data["repository"].get(documents.alias(index))) is not None:
                further += question.take(self.api.convert(found, question.shape)) or ()
        return self._jobs(further)

    def _check(self, answer: Answer) -> None:
        remote = self.api.remote
        if grave := [problem for problem in answer.problems if not _is_harmless(problem)]:
            raise self.api.graphql_error(grave, f"read {remote.full_name}")
        if answer.data.get("repository") is None:
            raise UsageError(
                f"{remote.authority} has no repository {remote.full_name} "
                f"that the token from {self.api.token_source} can see",
                hint="Check `git remote -v`, and that the token has access to the repository.",
            )


def _is_harmless(problem: Problem) -> bool:
    path = problem.path or ()
    if problem.type == "NOT_FOUND":
        return bool(path)
    return problem.is_denial and not _DISPENSABLE.isdisjoint(path)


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
