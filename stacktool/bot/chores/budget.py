"""What the chores of one tick share: trunk's settings, a budget of writes, and their record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal

from stacktool import clock
from stacktool.bot.chores.state import ChoreState
from stacktool.bot.tick import Session
from stacktool.errors import StacktoolError, UsageError
from stacktool.forge.guarded import GuardedChores
from stacktool.forge.protocol import Query
from stacktool.policy.config import LABELER_PATH, POLICY_PATH, parse_policy
from stacktool.policy.labels import LabelRule, configured_rules, parse_labeler
from stacktool.read.queries import existing_tip
from stacktool.stack.pulls import can_write
from stacktool.values import Value, replace
from stacktool.workspace.bot_state import Ejection
from stacktool.workspace.trunk_files import read_file

WRITES_A_TICK = 60
"""This stays under GitHub's 80 creations a minute, so that chores do not hold up the queue."""

Chore = Literal["report", "retry", "labels", "reviewers", "cc", "stale"]


class Done(Value, frozen=True):
    """One write that a chore has made on a pull request, or would make in a dry run."""

    number: int
    chore: Chore
    text: str


class Problem(Value, frozen=True):
    """An error that kept a chore from being done. `number` is None if no pull request caused it."""

    number: int | None
    text: str


class BudgetSpent(Exception):
    """The tick has written as much as it may."""


@dataclass
class Budget:
    """Counts the chores' writes against their limits, and collects what was done and what failed.

    It also caches what the chores of all stacks share: trunk's label rules, and who can review.
    """

    session: Session
    forge: GuardedChores
    state: ChoreState
    ejections: Mapping[int, Ejection]
    dry_run: bool
    done: list[Done] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    _tries: int = 0
    _reviewers: dict[str, str | None] = field(default_factory=dict)

    @property
    def can_write(self) -> bool:
        """Whether both this tick's and this hour's limit leave room for another write."""
        return self._tries < WRITES_A_TICK and self.state.allowance(clock.now()) > 0

    def write(self, number: int, chore: Chore, text: str, act: Callable[[], object]) -> bool:
        """Call `act` as one counted write, and return whether it worked.

        Raises `BudgetSpent` at the limit. A dry run records the write without calling `act`. The
        outcome is recorded as done, or as a problem.
        """
        if not self.can_write:
            raise BudgetSpent
        self._tries += 1
        self.state.count_write(clock.now())
        try:
            if not self.dry_run:
                act()
        except StacktoolError as error:
            self.record_problem(number, error)
            return False
        self.done.append(Done(number, chore, text))
        return True

    def record_problem(self, number: int | None, error: StacktoolError) -> None:
        """Add the error to the tick's problems, as one line of text."""
        text = ": ".join([error.message, *error.details[:1]])
        self.problems.append(Problem(number, f"{text.rstrip('.')}. {error.hint}".strip()))

    def read_settings_again(self) -> None:
        """Read the policy from trunk again, which may have moved since the tick began."""
        view = self.session.context.forge.read(Query(files=frozenset({POLICY_PATH})))
        policy = parse_policy(view.files.get(POLICY_PATH))
        self.session = replace(self.session, view=view, policy=policy)
        vars(self).pop("label_rules", None)

    @cached_property
    def label_rules(self) -> list[LabelRule]:
        """The rules for adding labels, from trunk's policy and its labeler file."""
        context, view = self.session.context, self.session.view
        context.transport.fetch([], {view.trunk: existing_tip(view)})
        rules = configured_rules(self.session.policy.bot, partial(self.record_problem, None))
        if text := read_file(context, existing_tip(view), LABELER_PATH):
            try:
                rules += parse_labeler(text)
            except UsageError as error:
                self.record_problem(None, error)
        return rules

    def reviewer(self, owner: str) -> str | None:
        """Return the login or team behind a CODEOWNERS name, or None if that cannot review.

        One name that cannot review would make the forge refuse the whole request. The answer is
        cached.
        """
        if owner not in self._reviewers:
            self._reviewers[owner] = self._look_up(owner)
        return self._reviewers[owner]

    def _look_up(self, owner: str) -> str | None:
        """Resolve a CODEOWNERS name or email to a team, or to a login that has write access.

        None for an unknown email, or a login without that access.
        """
        forge = self.session.context.forge
        name = owner[1:] if owner.startswith("@") else forge.login_for_email(owner)
        return name if name and ("/" in name or can_write(forge.permission(name))) else None
