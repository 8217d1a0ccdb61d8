"""Finds whether a landed commit has been reverted, and whether a local commit brings it back.

`git revert` writes "This reverts commit" also where the user keeps half of the change. So that line
only says where to look, and the trees decide.
"""

import re
from collections import defaultdict

from stacktool.git.objects import Conflict, Objects
from stacktool.git.repository import Repository
from stacktool.read.landed import holds
from stacktool.stack.commits import Commit
from stacktool.stack.model import Submitted

_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{40,64})\b", re.MULTILINE)


def said_to_revert(commit: Commit) -> list[str]:
    """Return the ids of the commits that this commit's message says it reverts."""
    return _REVERTS.findall(commit.text)


def is_reverted(repo: Repository, patch: tuple[str, str], tip: str) -> bool:
    """Return whether `tip` has a revert of the whole patch, none of which was reverted in turn."""
    reverts = _reverts(repo, tip, since=patch[1])

    def is_undone(before: str, after: str) -> bool:
        """Return whether the patch from `before` to `after` has a full revert that still stands."""
        return any(
            _undoes_all(repo.objects, revert, before, after)
            and all(is_undone(again.parents[0], again.sha) for again in reverts[revert.sha])
            for revert in reverts[after]
        )

    return is_undone(*patch)


def is_picked_again(repo: Repository, commit: Commit, change: Submitted) -> bool:
    """Return whether a commit that names a landed change stands on its revert, and so is new work.

    The author's own commit from before the landing stands on a trunk that has neither.
    """
    landed, objects = change.landed, repo.objects
    if not (landed and commit.parents) or repo.history.outside(commit.parents[0], [landed]):
        return False
    parent, before = commit.parents[0], objects.commit(landed).parents[:1]
    if not before or objects.missing(before) or holds(objects, parent, (before[0], landed)):
        return False
    reverts = _reverts(repo, parent, since=landed)
    is_named = reverts[landed] or reverts[change.own_landing]
    return bool(is_named) or holds(objects, commit.sha, (before[0], landed))


def _reverts(repo: Repository, tip: str, since: str) -> dict[str, list[Commit]]:
    """Return the commits from `since` to `tip` that claim to revert, by the reverted commit."""
    found = defaultdict(list)
    for commit in repo.history.search(tip, ("^This reverts commit ",), since):
        for sha in said_to_revert(commit) if commit.parents else ():
            found[sha].append(commit)
    return found


def _undoes_all(objects: Objects, revert: Commit, before: str, after: str) -> bool:
    """Return whether the commit `revert` undoes the whole patch from `before` to `after`."""
    if isinstance(objects.replay(after, before, onto=revert.parents[0]), Conflict):
        # Someone resolved the conflicts by hand, so only the other lines can be compared.
        base, theirs = objects.tree(after), objects.tree(before)
        return objects.merge_favouring_ours(base, revert.tree, theirs) == revert.tree
    return holds(objects, revert.sha, (after, before))
