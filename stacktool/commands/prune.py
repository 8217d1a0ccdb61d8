"""`prune`: delete the user's slots that no open pull request uses.

A slot goes whole or not at all. A lease protects a branch from a push, but not from a pull request
that is opened on it, so the forge is read again after the user has been asked.
"""

from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Literal

from stacktool.forge.protocol import Query
from stacktool.read.landed import find_landed, holds
from stacktool.read.queries import check_can_write, existing_tip, widen
from stacktool.stack.locating import pull_from
from stacktool.stack.pulls import PullRequest, View
from stacktool.stack.scope import Update
from stacktool.stack.slots import Slot, spare_slot
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.push_target import PushTarget, list_own_slots

Fate = Literal["landed", "never-landed", "pushed-after-landing"]


class UnusedSlot(Value, frozen=True):
    slot: str
    fate: Fate
    number: int | None
    url: str | None
    title: str
    commit: str
    """The commit from which the slot's work can be recovered."""
    branches: Mapping[str, str]


class KeptSlot(Value, frozen=True):
    """A slot that is kept because open pull requests target it, though its own is not open."""

    slot: str
    base_of: tuple[int, ...]


class PruneResult(Value, frozen=True):
    slots: tuple[UnusedSlot, ...]
    kept: tuple[KeptSlot, ...]
    deleted: bool = False


def prune(
    context: Context, *, dry_run: bool = False, confirm: Callable[[PruneResult], None] | None = None
) -> PruneResult:
    """Delete the branches of the user's slots that no open pull request uses.

    `confirm` is shown the plan first, and raises to stop the command. The slots of imported pull
    requests that have ended go too.
    """
    plan = _plan(context)
    if dry_run or not plan.slots:
        return plan
    if confirm:
        confirm(plan)
        now = _plan(context)
        plan = replace(now, slots=tuple(slot for slot in now.slots if slot in plan.slots))
    context.progress.step("Deleting branches")
    context.admit((), *(name for slot in plan.slots for name in slot.branches))
    PushTarget(context, context.fork).transport.push(
        [Update(name, sha, None) for slot in plan.slots for name, sha in slot.branches.items()]
    )
    return replace(plan, deleted=bool(plan.slots))


def _plan(context: Context) -> PruneResult:
    """Read the user's slots, and return which can be deleted and which must be kept."""
    context.progress.step("Reading your branches")
    query, view = list_own_slots(context)
    check_can_write(view)
    idle, imported = _idle_slots(view), _ended_imports(context)
    if not idle:
        return PruneResult(imported, ())
    names = [name for slot in idle for name in slot.branches if name in view.listed]
    query = widen(query, heads=(slot.head for slot in idle), bases=names)
    view = PushTarget(context, context.fork).read(query)
    still_idle = _idle_slots(view)
    users = {slot: _targeting(view, slot) for slot in idle if still_idle.get(slot) == idle[slot]}
    unused = {slot: idle[slot] for slot, numbers in users.items() if not numbers}
    kept = tuple(KeptSlot(str(slot), numbers) for slot, numbers in users.items() if numbers)
    return PruneResult((*_describe(context, view, unused), *imported), kept)


def _ended_imports(context: Context) -> tuple[UnusedSlot, ...]:
    """Return the slots that `submit` made for imported pull requests that are now closed.

    The pull requests' own branches are not among them. Imports with no slot left are forgotten.
    """
    seen = context.memory.seen
    imported = (number for number, one in context.memory.decided.items() if one.imported)
    slots = [spare_slot(seen.branch_prefix, n, seen.pull(n).head) for n in imported]
    if not slots or context.fork:
        return ()
    names = frozenset(name for slot in slots for name in slot.branches)
    numbers = frozenset(slot.number for slot in slots)
    view = context.forge.read(Query(context.settings.trunk, numbers, names, bases=names))
    unused = {
        slot: {name: view.branches[name] for name in slot.branches if name in view.branches}
        for slot in slots
        if slot.number in view.pulls
        and not (view.pulls[slot.number].is_open or _targeting(view, slot))
    }
    for slot in (slot for slot, tips in unused.items() if not tips):
        context.memory.decided[slot.number].imported = False
    return _describe(context, view, {slot: tips for slot, tips in unused.items() if tips})


def _idle_slots(view: View) -> dict[Slot, dict[str, str]]:
    """Return the branch tips of each of the user's slots that has no open pull request."""
    pairs = sorted((slot, name) for name in view.listed if (slot := Slot.of(name)))
    idle = {}
    for slot, group in groupby(pairs, lambda pair: pair[0]):
        listed = {name: view.listed[name] for _, name in group}
        is_own = slot.belongs_to(view.viewer) and view.trunk not in listed
        pull = pull_from(slot.head, view.pulls)
        if (
            is_own
            and not (pull and pull.is_open)
            and not any(branch.pulls for branch in listed.values())
        ):
            idle[slot] = {name: branch.sha for name, branch in listed.items()}
    return idle


def _targeting(view: View, slot: Slot) -> tuple[int, ...]:
    """Return the numbers of the open pull requests whose base is a branch of the slot."""
    return tuple(p.number for p in view.pulls.values() if p.is_open and p.base in slot.branches)


def _describe(
    context: Context, view: View, slots: Mapping[Slot, Mapping[str, str]]
) -> tuple[UnusedSlot, ...]:
    """Fetch the slots' commits, and describe each slot with whether its work has landed."""
    if not slots:
        return ()
    tip = existing_tip(view)
    # With the commits in this clone, a deleted branch can be had back.
    context.transport.fetch((), {view.trunk: tip})
    PushTarget(context, context.fork).transport.fetch(
        s for tips in slots.values() for s in tips.values()
    )
    pulls = {slot: pull_from(slot.head, view.pulls) for slot in slots}
    landed = find_landed(context, view, filter(None, pulls.values()), trunk_tip=tip, since=None)
    described = []
    for slot, tips in slots.items():
        pull = pulls[slot]
        fate = _fate(context, pull, tips.get(slot.head), tips.get(slot.orig), landed, tip)
        commit = _commit_with_work(context, slot, tips)
        described.append(
            UnusedSlot(
                slot=str(slot),
                fate=fate,
                number=pull.number if pull else None,
                url=pull.url if pull else None,
                title=pull.title if pull else context.repo.objects.commit(commit).title,
                commit=commit,
                branches=tips,
            )
        )
    return tuple(described)


def _commit_with_work(context: Context, slot: Slot, tips: Mapping[str, str]) -> str:
    """Return the commit from which a deleted slot's work can be recovered.

    That is the author's own commit, unless the head holds edits that it lacks.
    """
    orig, head, tree = tips.get(slot.orig), tips.get(slot.head), context.repo.objects.tree
    if orig and (not head or tree(orig) == tree(head)):
        return orig
    return head or next(iter(tips.values()))


def _fate(
    context: Context,
    pull: PullRequest | None,
    head: str | None,
    orig: str | None,
    landed: Mapping[int, str],
    trunk_tip: str,
) -> Fate:
    """Return whether a slot's work has landed, never landed, or was pushed to after landing."""
    # A stack can have another trunk than the one that was searched.
    if not (
        pull and (pull.number in landed or (pull.state == "merged" and not Slot.of(pull.base)))
    ):
        return "never-landed"
    if head not in (None, pull.head_sha):
        return "pushed-after-landing"
    objects = context.repo.objects
    # A pull request is closed at any head, also at one that is newer than what landed.
    if pull.state == "closed" and orig and (parents := objects.commit(orig).parents):
        patch = parents[0], head or orig
        if not any(holds(objects, sha, patch) for sha in (landed[pull.number], trunk_tip)):
            return "pushed-after-landing"
    return "landed"
