"""Pairs each local commit with its pull request, its slot and its revisions."""

from itertools import product

from stacktool.stack.changes import slot_of
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.links import link_url, read_link
from stacktool.stack.locating import Locator, pull_from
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
    adopted = _adopted(found, taken={slot_of(pull) for pull in pulls if pull})
    entries = []
    for (commit, link), pull in zip(found.stack, pulls, strict=True):
        slot = slot_of(pull) if pull else None
        if commit.sha in adopted:
            slot = adopted[commit.sha]
            pull = pull_from(slot.head, found.view.pulls)
        entries.append(_entry(context, found, Entry(commit, link, pull=pull, slot=slot)))
    return entries


def _adopted(found: Survey, taken: set[Slot | None]) -> dict[str, Slot]:
    """The user's open slots that hold commits which lost their trailers or never got them."""
    locator = found.locator
    slots = {Slot.of(branch, "orig") for branch in found.view.listed if branch in locator.branches}
    origs = {
        slot: locator.graph[locator.branches[slot.orig]]
        for slot in slots - taken
        if slot and slot.head in locator.branches and _is_free(locator, slot)
    }

    def is_copy(commit: Commit, orig: Commit) -> bool:
        return orig.fingerprint == commit.fingerprint

    def is_retitled(commit: Commit, orig: Commit) -> bool:
        """A split gives a new commit the same date, and a script gives it to many."""
        is_unfinished = not read_link(orig.text, locator.number_of).number
        if orig.author != commit.author or not orig.parents:
            return False
        if not (is_unfinished or orig.tree == commit.tree):
            return False
        ours, theirs = (set(changed_paths(one.parents[0], one.sha)) for one in (commit, orig))
        return not ours.isdisjoint(theirs)

    changed_paths = found.home.context.repo.objects.changed_paths
    adopted: dict[str, Slot] = {}
    for matches, (commit, link) in product((is_copy, is_retitled), found.stack):
        if link.number or commit.sha in adopted:
            continue
        fitting = [
            (orig.tree != commit.tree, slot)
            for slot, orig in origs.items()
            if slot not in adopted.values()
            and read_link(orig.text, locator.number_of).unlinked == link.unlinked
            and matches(commit, orig)
        ]
        if fitting:
            adopted[commit.sha] = min(fitting)[1]
    return adopted


def _is_free(locator: Locator, slot: Slot) -> bool:
    pull = pull_from(slot.head, locator.pulls)
    return not pull or (pull.is_open and locator.trunk_of(pull) in (None, locator.trunk))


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
    # A first submit that was cut short remembers no message, but has pushed it.
    first = commit_text(orig) if orig and not link_url(orig.text) else None
    return replace(
        entry,
        revisions=tuple(revisions),
        orig=orig,
        below=below,
        source=standing.source.commit.tree if standing.source else None,
        foreign=standing.foreign,
        same_patch=standing.same_patch,
        edited=standing.edited,
        last_text=seen.last_text(commit_text(entry.commit)) or first,
    )


def revisions_of(found: Survey, slot: Slot | None, pull: PullRequest | None) -> list[Revision]:
    locator = found.locator
    if pull:
        return locator.revisions(pull) if pull.is_open else []
    if slot:
        base = locator.branches.get(slot.base)
        return read_revisions(locator.graph, slot.head, locator.branches[slot.head], [base])
    return []
