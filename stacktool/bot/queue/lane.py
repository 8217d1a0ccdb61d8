"""The ready changes in one line, each as a commit on top of the one before.

The line is built afresh from the patches in every round. A commit that the state names, and that
CI may have tested, is kept only if it is the very commit that its patch builds there.
"""

from collections.abc import Sequence

from stacktool.bot.queue.items import QueueItem
from stacktool.bot.tick import Session
from stacktool.errors import Refused
from stacktool.landing.by_push import build_commits
from stacktool.policy.config import LandPolicy
from stacktool.stack.model import Submitted
from stacktool.values import Value, replace
from stacktool.workspace.bot_state import BatchEntry
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import changed_rule_files


class Batched(Value, frozen=True):
    item: QueueItem
    change: Submitted
    entry: BatchEntry
    rule_files: tuple[str, ...] = ()
    """Those of the files that say what may land which this change edits."""


def build_line(
    session: Session, items: Sequence[QueueItem], earlier: Sequence[BatchEntry]
) -> list[Batched]:
    """A change that several requests share stands there once.

    One that conflicts with a change ahead is left out, with what is stacked on it. The line ends
    at a change to the rule files, so that those behind it are judged and tested by the new rules.
    """
    context, stored = session.context, {entry.number: entry for entry in earlier}
    wanted = _in_order(items, earlier)
    line: dict[int, Batched] = {}
    onto = items[0].stack.trunk_tip
    for number, (item, change) in wanted.items():
        if change.below in wanted and change.below not in line:
            continue
        try:
            entry = _batch_entry(
                context, item, change, stored.get(number), session.policy.land, onto
            )
        except Refused:
            continue
        rule_files = tuple(changed_rule_files(context, onto, entry.commit))
        line[number], onto = Batched(item, change, entry, rule_files), entry.commit
        if rule_files:
            break
    return list(line.values())


def _in_order(
    items: Sequence[QueueItem], earlier: Sequence[BatchEntry]
) -> dict[int, tuple[QueueItem, Submitted]]:
    """Reverts, what is being tested, high priority, the rest of the batch, and then the others."""
    wanted: dict[int, tuple[QueueItem, Submitted]] = {}
    for item in sorted(items, key=lambda item: ("revert", "high", "normal").index(item.rank)):
        for change in item.stack.unlanded:
            wanted.setdefault(change.number, (item, change))
    places = {entry.number: place for place, entry in enumerate(earlier)}
    running = max((places[entry.number] for entry in earlier if entry.is_running), default=-1)

    def turn(number: int) -> tuple[int, int]:
        rank, place = wanted[number][0].rank, places.get(number, len(places))
        if rank == "revert":
            return 0, place
        return (1 if place <= running else 2 if rank == "high" else 3), place

    return {number: wanted[number] for number in sorted(wanted, key=turn)}


def urgent_ends(line: Sequence[Batched]) -> list[int]:
    ends = {
        place.item.request.comment: length
        for length, place in enumerate(line, 1)
        if place.item.rank != "normal"
    }
    return sorted(ends.values())


def _batch_entry(
    context: Context,
    item: QueueItem,
    change: Submitted,
    stored: BatchEntry | None,
    policy: LandPolicy,
    onto: str,
) -> BatchEntry:
    verdict, objects = item.verdicts[change.number], context.repo.objects

    def build(approvers: tuple[str, ...]) -> str:
        verdicts = {change.number: replace(verdict, approvers=approvers)}
        return build_commits(context, item.stack, [change], verdicts, policy, onto)[0]

    # One more approval is no reason to start CI again.
    if stored and set(stored.approvers) <= set(verdict.approvers):
        old, new = objects.commit(stored.commit), objects.commit(build(stored.approvers))
        if replace(old, sha=new.sha) == new:
            return stored
    return BatchEntry(
        number=change.number, commit=build(verdict.approvers), approvers=verdict.approvers
    )
