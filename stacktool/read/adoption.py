"""Finds the user's slots for commits that lost their trailers, or never got them."""

from itertools import product

from stacktool.git.objects import Objects
from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit
from stacktool.stack.links import read_link
from stacktool.stack.locating import Locator, pull_from
from stacktool.stack.model import Stack
from stacktool.stack.slots import Slot


def adopted_slots(objects: Objects, stack: Stack, locator: Locator) -> dict[str, Slot]:
    """By commit."""
    linked = filter(None, (locator.pulls.get(c.link.number or 0) for c in stack.local))
    taken = {branches_of(pull).slot for pull in linked}
    slots = {Slot.of(branch, "orig") for branch in stack.view.listed if branch in locator.branches}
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
        if orig.author != commit.author or not (orig.parents and commit.parents):
            return False
        if not (is_unfinished or orig.tree == commit.tree):
            return False
        ours, theirs = (objects.changed_paths(one.parents[0], one.sha) for one in (commit, orig))
        return not set(ours).isdisjoint(theirs)

    adopted: dict[str, Slot] = {}
    for matches, change in product((is_copy, is_retitled), stack.local):
        commit, link = change.commit, change.link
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
