"""Leaving landed changes out of a rewrite, without losing edits that did not land."""

from collections.abc import Iterator
from secrets import token_hex
from typing import Literal

from stacktool.errors import Refused
from stacktool.git.objects import Objects
from stacktool.git.repository import Repository
from stacktool.stack.changes import Change
from stacktool.stack.commits import Commit
from stacktool.stack.links import unlinked
from stacktool.stack.records import Record
from stacktool.stack.rewrites import Patch, Step
from stacktool.values import replace
from stacktool.workflows.local.building import own_patch
from stacktool.workflows.local_stack import LocalChange
from stacktool.workflows.remote_stack import RemoteStack

Edits = Literal["refuse", "keep", "discard"]

_MOST_REVISIONS = 200


def has_landed(repo: Repository, change: Change | None, trunk_tip: str) -> bool:
    """The forge goes on calling a change merged after trunk was reset to before it."""
    if not change or not change.landed:
        return False
    if change.landed != change.pull.merge_commit:
        return True
    is_here = not repo.objects.missing([change.landed])
    return is_here and repo.history.is_ancestor(change.landed, trunk_tip)


def landed_step(
    objects: Objects, remote: RemoteStack, local: LocalChange, change: Change, edits: Edits
) -> Step:
    local = _as_of_the_landing(objects, remote, local, change)
    commit, step = local.commit, Step(local.commit.sha, (), "landed", change.number)
    if edits == "discard" or not _is_edited(objects, local, change):
        return step
    if edits == "refuse":
        raise Refused(
            f"#{change.number} has landed, and its commit holds edits that did not",
            details=[commit.label],
            hint="Run `stacktool sync --keep-edits` to carry them on as a new change, "
            "or `stacktool sync --force` to discard them.",
        )
    message = unlinked(commit.message, token_hex(8))
    patch = local_edits(objects, local, change) or own_patch(objects, commit)
    return replace(step, patches=(patch,), action="unlinked", number=None, message=message)


def _as_of_the_landing(
    objects: Objects, remote: RemoteStack, local: LocalChange, change: Change
) -> LocalChange:
    """A submit that lost the race with the merge has pushed a revision that never landed."""
    tip = None if change.pull.fork else remote.view.branches.get(change.pull.head)
    if not tip or tip == change.head or objects.tree(tip) != local.link.source:
        return local
    standing = local.standing and replace(local.standing, edited=True, source=change.revisions[-1])
    link = replace(local.link, source=objects.tree(change.head))
    return replace(local, link=link, standing=standing)


def _is_edited(objects: Objects, local: LocalChange, change: Change) -> bool:
    if local.standing and not local.standing.edited:
        return False
    if not local.standing and local.commit.tree == local.link.source:
        return False
    mine = local.commit.parents[0], local.commit.sha
    return not any(objects.same_patch(patch, mine) for patch in submitted(objects, local, change))


def local_edits(objects: Objects, local: LocalChange, change: Change) -> Patch | None:
    """What the commit has gained since it was submitted, without what changed below it."""
    for base, head in submitted(objects, local, change):
        as_it_was = objects.replay(base, head, onto=local.commit.parents[0])
        if isinstance(as_it_was, str):
            return as_it_was, local.commit.tree
    return None


def submitted(objects: Objects, local: LocalChange, change: Change) -> Iterator[tuple[str, str]]:
    """Base and head of the commit as it was last submitted, wherever a trace of that is left."""
    if local.standing and local.standing.source:
        yield local.standing.source.patch
    orig = change.orig
    if orig and orig.parents and orig.tree == local.link.source:
        yield orig.parents[0], orig.sha
    if not change.revisions and (found := _on_trunk(objects, change.head, local.link.source)):
        record = Record.parse(found.message)
        yield record.base if record else found.parents[0], found.sha


def _on_trunk(objects: Objects, head: str, tree: str | None) -> Commit | None:
    """The revision with this tree, of a head that a merge commit has made part of trunk."""
    commit = objects.commit(head)
    for _ in range(_MOST_REVISIONS):
        if not commit.parents or objects.missing(commit.parents[:1]):
            break
        if commit.tree == tree:
            return commit
        commit = objects.commit(commit.parents[0])
    return None
