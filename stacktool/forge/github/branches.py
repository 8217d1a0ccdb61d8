"""Reads what branches are used for on GitHub: their rules, and the pull requests from and into
them.
"""

from collections.abc import Collection, Iterator

from stacktool.forge.github import questions
from stacktool.forge.github.documents import Field
from stacktool.forge.github.nodes import Node, Page
from stacktool.forge.github.reader import Question, Reader
from stacktool.forge.github.rules import Protection
from stacktool.forge.github.views import reveal_classic
from stacktool.stack.branches import BranchUse


class _Pull(Node):
    number: int
    is_cross_repository: bool


class _Answers:
    """The questions about one branch, and their answers."""

    def __init__(self, branch: str) -> None:
        self._branch = branch
        self._protection = Protection()
        self._from: list[_Pull] = []
        self._into: list[_Pull] = []
        self._merged: list[_Pull] = []

    def questions(self) -> Iterator[Question]:
        """Yield the questions about the branch's protection and its pull requests."""
        yield questions.protection(self._branch, self._keep_protection)
        yield self._pulls("headRefName: $name, states: [OPEN], first: 100", self._from)
        yield self._pulls("baseRefName: $name, states: [OPEN], first: 100", self._into)
        yield self._pulls("baseRefName: $name, states: [MERGED], first: 1", self._merged)

    def value(self, reader: Reader) -> BranchUse:
        """Combine the answers, once the questions have been asked, into a `BranchUse`."""
        protection, default = self._protection, reader.identity.repository.default_branch_ref
        reveal_classic(reader.api, protection, self._branch)
        rules = protection.value(None)
        # Classic protection shows only the limits that bind the viewer, who may be exempt.
        is_classic = bool(protection.ref_update_rule or protection.branch_protection_rule)
        return BranchUse(
            is_default=bool(default and default.name == self._branch),
            is_protected=rules.protects,
            limits_pushes=rules.forbids_push or is_classic,
            pulls_from=tuple(pull.number for pull in self._from if not pull.is_cross_repository),
            pulls_into=tuple(pull.number for pull in self._into),
            has_taken_merges=bool(self._merged),
        )

    def _keep_protection(self, protection: Protection) -> None:
        """Store the answer about the branch's protection."""
        self._protection = protection

    def _pulls(self, arguments: str, found: list[_Pull]) -> Question:
        """Build the question that lists pull requests by these GraphQL arguments into `found`."""
        text = f"pullRequests({arguments}) {{ nodes {{ number isCrossRepository }} }}"
        field = Field(text, {"name": ("String!", self._branch)})
        return Question(field, Page[_Pull], lambda page: found.extend(page.items))


def branch_uses(reader: Reader, branches: Collection[str]) -> dict[str, BranchUse]:
    """Return for each branch how it is protected, and the pull requests from and into it."""
    answers = {branch: _Answers(branch) for branch in sorted(branches)}
    reader.ask(question for one in answers.values() for question in one.questions())
    return {branch: one.value(reader) for branch, one in answers.items()}
