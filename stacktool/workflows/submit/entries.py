"""Pairs each local commit with its pull request, its slot and its revisions."""

from stacktool.stack.changes import slot_of
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.links import Link, read_link
from stacktool.stack.locating import pull_from
from stacktool.stack.pulls import PullRequest
from stacktool.stack.revisions import Revision, read_revisions
from stacktool.stack.slots import Slot
from stacktool.stack.submit.snapshot import Entry
from stacktool.values import replace
from stacktool.workflows.context import Context
from stacktool.workflows.memory import SeenPull
from stacktool.workflows.standing import compare
from stacktool.workflows.submit.survey import Survey


def read_entries(context: Context, found: Survey) -> list[Entry]:
    pulls = [found.view.pulls.get(link.number or 0) for _, link in found.stack]
    taken = {slot_of(pull) for pull in pulls if pull}
    entries = []
    for (commit, link), pull in zip(found.stack, pulls, strict=True):
        slot = slot_of(pull) if pull else None
        if not link.number and (slot := _slot_to_adopt(found, commit, link, taken)):
            taken.add(slot)
            pull = pull_from(slot.head, found.view.pulls)
        entries.append(_entry(context, found, Entry(commit, link, pull=pull, slot=slot)))
    return entries


def _slot_to_adopt(
    found: Survey, commit: Commit, link: Link, taken: set[Slot | None]
) -> Slot | None:
    """The user's open slot that holds this commit, which lost its trailers or never got them."""
    locator = found.locator

    def holds_it(slot: Slot) -> bool:
        orig = locator.graph[locator.branches[slot.orig]]
        pull = pull_from(slot.head, locator.pulls)
        return (
            orig.fingerprint == commit.fingerprint
            and read_link(orig.text, locator.number_of).unlinked == link.unlinked
            and (not pull or (pull.is_open and locator.trunk_of(pull) in (None, locator.trunk)))
        )

    slots = {Slot.of(branch, "orig") for branch in found.view.listed if branch in locator.branches}
    return min(
        (
            slot
            for slot in slots - taken
            if slot and slot.head in locator.branches and holds_it(slot)
        ),
        key=lambda slot: (locator.graph.tree(locator.branches[slot.orig]) != commit.tree, slot),
        default=None,
    )


def _entry(context: Context, found: Survey, entry: Entry) -> Entry:
    pull, locator = entry.pull, found.locator
    revisions = revisions_of(found, entry.slot, pull)
    if not revisions:
        return entry
    tip = entry.slot and locator.branches.get(entry.slot.orig)
    orig = locator.graph[tip] if tip else None
    seen = context.memory.seen.pull(pull.number) if pull else SeenPull()
    standing = compare(
        context.repo.objects, entry.commit, revisions, orig, seen.unconfirmed, seen.source
    )
    below = locator.below(pull) if pull else None
    if isinstance(below, int):
        below = locator.pulls[below].head if below in locator.pulls else str(below)
    return replace(
        entry,
        revisions=tuple(revisions),
        orig=orig,
        below=below,
        source=standing.source.commit.tree if standing.source else None,
        foreign=standing.foreign,
        same_patch=standing.same_patch,
        edited=standing.edited,
        last_text=seen.last_text(commit_text(entry.commit)),
    )


def revisions_of(found: Survey, slot: Slot | None, pull: PullRequest | None) -> list[Revision]:
    locator = found.locator
    if pull:
        return locator.revisions(pull) if pull.is_open else []
    if slot:
        base = locator.branches.get(slot.base)
        return read_revisions(locator.graph, slot.head, locator.branches[slot.head], [base])
    return []
