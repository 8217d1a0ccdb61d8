"""Leaving landed changes out of a rewrite, without losing edits that did not land."""

from collections.abc import Iterator
from secrets import token_hex
from typing import Literal

from stacktool.errors import Refused
from stacktool.git.objects import Objects
from stacktool.read.landed import holds, is_whole
from stacktool.rewrite.building import own_patch
from stacktool.stack.commits import Commit
from stacktool.stack.links import unlinked
from stacktool.stack.model import Change, Stack, Submitted
from stacktool.stack.revisions import Record
from stacktool.stack.rewrites import Patch, Step
from stacktool.values import replace

Edits = Literal["refuse", "keep", "discard"]

_MAX_REVISIONS = 200


def landed_step(
    objects: Objects, stack: Stack, local: Change, change: Submitted, edits: Edits
) -> Step:
    """Return the step that leaves a landed change's commit out of the stack.

    If the commit holds edits that did not land, `edits` says whether to refuse, to keep them as a
    new change, or to discard them.
    """
    local = _as_of_the_landing(objects, stack, local, change)
    commit, step = local.commit, Step(local.commit.sha, (), "landed", change.number)
    if edits == "discard" or not _is_edited(objects, local, change):
        return step
    if edits == "refuse":
        raise Refused(
            f"#{change.number} has landed, and its commit holds edits that did not",
            details=[commit.label],
            hint="Run `stacktool sync --keep-edits` to carry them on as a new change, "
            "or `stacktool sync --force` to discard them.",
            command="stacktool sync --keep-edits",
        )
    message = unlinked(commit.message, token_hex(8))
    patch = local_edits(objects, local, change) or own_patch(objects, commit)
    return replace(step, patches=(patch,), action="unlinked", number=None, message=message)


def _as_of_the_landing(objects: Objects, stack: Stack, local: Change, change: Submitted) -> Change:
    """Return `local` as compared with the revision that landed, where that was not its latest.

    Someone may have pushed an older copy to trunk, and a submit can lose the race with a merge.
    """
    assert change.landed
    tip = change.branches.branch_tip(stack.view.branches)
    if not is_whole(objects, change):
        revisions = reversed(change.revisions)
        landed = next((r for r in revisions if holds(objects, change.landed, r.patch)), None)
        source = landed.commit.tree if landed else None
    elif tip and tip != change.head and objects.tree(tip) == local.link.source:
        landed, source = next(reversed(change.revisions), None), objects.tree(change.head)
    else:
        return local
    drift = local.drift and replace(local.drift, edited=True, source=landed)
    return replace(local, link=replace(local.link, source=source), drift=drift)


def _is_edited(objects: Objects, local: Change, change: Submitted) -> bool:
    """Return whether the local commit of a landed change holds edits that did not land."""
    if local.drift and not local.drift.edited:
        return False
    if not local.drift and local.commit.tree == local.link.source:
        return False
    mine = local.commit.parents[0], local.commit.sha
    if change.landed and holds(objects, change.own_landing, mine):
        return False
    return not any(objects.same_patch(patch, mine) for patch in submitted(objects, local, change))


def local_edits(objects: Objects, local: Change, change: Submitted) -> Patch | None:
    """Return what a commit has gained since it was submitted, without what changed below it.

    None if no submitted version applies to its present parent.
    """
    for base, head in submitted(objects, local, change):
        as_it_was = objects.replay(base, head, onto=local.commit.parents[0])
        if isinstance(as_it_was, str):
            return as_it_was, local.commit.tree
    return None


def submitted(objects: Objects, local: Change, change: Submitted) -> Iterator[tuple[str, str]]:
    """Yield the base and head of a commit as it was last submitted, from each trace of it."""
    if local.drift and local.drift.source:
        yield local.drift.source.patch
    orig = change.orig
    if orig and orig.parents and orig.tree == local.link.source:
        yield orig.parents[0], orig.sha
    if not change.revisions and (found := _on_trunk(objects, change.head, local.link.source)):
        record = Record.parse(found.message)
        yield record.base if record else found.parents[0], found.sha


def _on_trunk(objects: Objects, head: str, tree: str | None) -> Commit | None:
    """Find the revision with this tree, in a head that a merge commit has made part of trunk.

    None if it is not among the newest `_MAX_REVISIONS`.
    """
    commit = objects.commit(head)
    for _ in range(_MAX_REVISIONS):
        if not commit.parents or objects.missing(commit.parents[:1]):
            break
        if commit.tree == tree:
            return commit
        commit = objects.commit(commit.parents[0])
    return None
