"""What the chores of one tick share: trunk's settings, a budget of writes, and their record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Literal

from stacktool import clock
from stacktool.bot.chores.state import ChoreState
from stacktool.bot.session import Session
from stacktool.errors import StacktoolError, UsageError
from stacktool.forge.protocol import ChoresForge, Query
from stacktool.policy.config import LABELER_PATH, POLICY_PATH, parse_policy
from stacktool.policy.labels import LabelRule, configured_rules, parse_labeler
from stacktool.read.queries import existing_tip
from stacktool.stack.pulls import can_write
from stacktool.values import Value, replace
from stacktool.workspace.bot_state import Ejection
from stacktool.workspace.trunk_files import read_file

WRITES_A_TICK = 60
"""Under GitHub's 80 creations a minute, so that a tick does not hold up the merge queue."""

Chore = Literal["report", "retry", "labels", "reviewers", "cc", "stale"]


class Done(Value, frozen=True):
    number: int
    chore: Chore
    text: str


class Problem(Value, frozen=True):
    number: int | None
    text: str


class BudgetSpent(Exception):
    """The tick has written as much as it may."""


@dataclass
class Budget:
    session: Session
    forge: ChoresForge
    state: ChoreState
    ejections: Mapping[int, Ejection]
    dry_run: bool
    done: list[Done] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    _tries: int = 0
    _reviewers: dict[str, str | None] = field(default_factory=dict)

    @property
    def can_write(self) -> bool:
        return self._tries < WRITES_A_TICK and self.state.allowance(clock.now()) > 0

    def write(self, number: int, chore: Chore, text: str, act: Callable[[], object]) -> bool:
        """Whether it worked. A write that the forge refuses does not stop the next."""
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
        text = ": ".join([error.message, *error.details[:1]])
        self.problems.append(Problem(number, f"{text.rstrip('.')}. {error.hint}".strip()))

    def read_settings_again(self) -> None:
        """Trunk may have moved since the tick began, not least by the tick's own landing."""
        view = self.session.context.forge.read(Query(files=frozenset({POLICY_PATH})))
        policy = parse_policy(view.files.get(POLICY_PATH))
        self.session = replace(self.session, view=view, policy=policy)
        vars(self).pop("label_rules", None)

    @cached_property
    def label_rules(self) -> list[LabelRule]:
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
        """One name that cannot review would make the forge refuse all in a request."""
        if owner not in self._reviewers:
            self._reviewers[owner] = self._look_up(owner)
        return self._reviewers[owner]

    def _look_up(self, owner: str) -> str | None:
        forge = self.session.context.forge
        name = owner[1:] if owner.startswith("@") else forge.login_for_email(owner)
        return name if name and ("/" in name or can_write(forge.permission(name))) else None
