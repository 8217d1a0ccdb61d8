"""Decides which lanes of the batch queue a change is in, and which checks those lanes need.

Beside the lanes that the policy names there is the common lane, which has the checks that a batch
needs where there are no lanes. A change is in it only by being in every lane.
"""

from collections.abc import Callable, Collection, Iterable, Sequence

from stacktool.policy.checks import CheckDemands
from stacktool.policy.config import COMMON_LANE, Policy
from stacktool.policy.globs import names
from stacktool.policy.labels import path_selector
from stacktool.stack.pulls import TrunkRules


class Lanes:
    """The lanes that one policy declares, under trunk's rules."""

    def __init__(self, policy: Policy, rules: TrunkRules, rule_files: Collection[str]) -> None:
        """`rule_files` are the paths that rules are read from, which belong to every lane."""
        self._policy, self._rule_files = policy.bot, rule_files
        self._required = CheckDemands(rules.checks, policy.land.required_checks)
        self.named = tuple(policy.bot.lanes)
        self.all = frozenset({COMMON_LANE, *self.named})
        self.why_merged: str | None = None
        """If every change has to be in all the named lanes, a phrase that says why."""
        self._selectors: dict[str, Callable[[str], bool]] = {}
        try:
            self._selectors = {n: path_selector(one.paths) for n, one in policy.bot.lanes.items()}
        except ValueError as error:
            self.why_merged = str(error)
        if rules.strict and rules.checks:
            # The merge button would not take checks that ran before trunk last moved.
            self.why_merged = "trunk's rules require branches to be up to date before merging"

    @property
    def are_apart(self) -> bool:
        """Whether a change can be in some lanes and not in others."""
        return bool(self.named) and not self.why_merged

    def covering(self, path: str) -> frozenset[str]:
        """Return the named lanes whose globs select the path."""
        return frozenset(name for name, selects in self._selectors.items() if selects(path))

    def of(self, paths: Iterable[str]) -> frozenset[str]:
        """Return the lanes of a change to these files. With a file that no lane covers, all."""
        found: frozenset[str] = frozenset()
        for path in paths:
            lanes = self.covering(path)
            if not (lanes and self.are_apart) or path in self._rule_files:
                return self.all
            found |= lanes
        return found

    def demands(self, lanes: Collection[str]) -> CheckDemands:
        """Return the checks that a trial of changes in these lanes must pass."""
        declared, batch_checks = self._policy.lanes, self._policy.batch_checks
        patterns = [check for n in self.named if n in lanes for check in declared[n].checks]
        if COMMON_LANE in lanes and batch_checks is None:
            by_trunk, by_policy = self._required.by_trunk, self._required.by_policy
        else:
            patterns += (batch_checks or ()) if COMMON_LANE in lanes else ()
            # Trunk's rules may say which App has to report a check.
            by_trunk = [rule for rule in self._required.by_trunk if _fits(patterns, rule.name)]
            by_policy = [name for name in self._required.by_policy if _fits(patterns, name)]
        own = [one for one in patterns if all(one != rule.name for rule in by_trunk)]
        return CheckDemands(by_trunk, tuple(dict.fromkeys([*by_policy, *own])))

    def left_to_the_pull_request(self, lanes: Collection[str]) -> CheckDemands:
        """Return the required checks that a trial in these lanes does not need."""
        tested, required = self.demands(lanes), self._required
        ruled = {rule.name for rule in tested.by_trunk}
        return CheckDemands(
            [rule for rule in required.by_trunk if rule not in tested.by_trunk],
            [name for name in required.by_policy if name not in (*tested.by_policy, *ruled)],
        )


def _fits(patterns: Sequence[str], name: str) -> bool:
    """Tell whether one of the patterns stands for the check `name`, perhaps with its workflow."""
    return any(names(one, name) or one.endswith(f" / {name}") for one in patterns)
