"""The ready changes in one line, each as a commit on top of the one before.

The line is built afresh from the patches in every round. A commit that the state names, and that
CI may have tested, is kept only if it is the very commit that its patch builds there.
"""

from collections.abc import Sequence

from stacktool.bot.cases import Case
from stacktool.bot.state import Entry
from stacktool.errors import Refused
from stacktool.policy.config import LandPolicy
from stacktool.stack.changes import Change
from stacktool.values import Value, replace
from stacktool.workflows.context import Context
from stacktool.workflows.land.by_push import build_commits


class Place(Value, frozen=True):
    case: Case
    change: Change
    entry: Entry


def build_line(
    context: Context, cases: Sequence[Case], earlier: Sequence[Entry], policy: LandPolicy
) -> list[Place]:
    """Those in `earlier` stay ahead. A change that several requests share stands there once.

    One that conflicts with a change ahead is left out, with what is stacked on it.
    """
    stored = {entry.number: entry for entry in earlier}
    rank = {number: index for index, number in enumerate(stored)}
    wanted: dict[int, tuple[Case, Change]] = {}
    for case in cases:
        for change in case.stack.unlanded:
            wanted.setdefault(change.number, (case, change))
    line: dict[int, Place] = {}
    onto = cases[0].stack.trunk_tip
    for number in sorted(wanted, key=lambda number: rank.get(number, len(rank))):
        case, change = wanted[number]
        if change.below in wanted and change.below not in line:
            continue
        try:
            entry = _entry(context, case, change, stored.get(number), policy, onto)
        except Refused:
            continue
        line[number], onto = Place(case, change, entry), entry.commit
    return list(line.values())


def _entry(
    context: Context,
    case: Case,
    change: Change,
    stored: Entry | None,
    policy: LandPolicy,
    onto: str,
) -> Entry:
    verdict, objects = case.verdicts[change.number], context.repo.objects

    def build(approvers: tuple[str, ...]) -> str:
        verdicts = {change.number: replace(verdict, approvers=approvers)}
        return build_commits(context, case.stack, [change], verdicts, policy, onto)[0]

    # One more approval is no reason to start CI again.
    if stored and set(stored.approvers) <= set(verdict.approvers):
        old, new = objects.commit(stored.commit), objects.commit(build(stored.approvers))
        if replace(old, sha=new.sha) == new:
            return stored
    return Entry(number=change.number, commit=build(verdict.approvers), approvers=verdict.approvers)
