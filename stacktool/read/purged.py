"""Commits that trunk once had, and that a force-push took away. None comes back through us.

git finds them in the reflog of the remote-tracking branch, as `git pull --rebase` does. A fresh
clone and the bot have no reflog, so the forge's own record is a second source.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product

from stacktool.forge.protocol import Forge, Query
from stacktool.read.landed import holds
from stacktool.read.trunk import former_defaults
from stacktool.stack.commits import Commit
from stacktool.stack.graph import Graph
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.revisions import is_generated
from stacktool.stack.rewrites import Patch
from stacktool.workspace.context import Context

_WEEK = 7 * 86400


def purged_among(
    context: Context, trunk: str, tip: str, commits: Sequence[Commit], floors: Iterable[str] = ()
) -> dict[str, Patch | None]:
    """The local commits that trunk has lost, or that are copies of such, each with its own edits.

    `floors` are further commits that are known to have been on trunk.
    """
    if not commits:
        return {}
    objects, email = context.repo.objects, context.repo.config.get("user.email", "").casefold()
    # What the user wrote in this clone and pushed from it is in the reflog.
    others = [commit for commit in commits if commit.author.email.casefold() != email]
    lost = _lost(context, trunk, tip, others, floors)
    originals = [old for old in map(objects.commit, lost) if old.parents]
    found: dict[str, Patch | None] = {c.sha: None for c in commits if c.sha in lost}
    for commit, old in product(commits, originals):
        if commit.author != old.author or commit.sha in found or not commit.parents:
            continue
        patch, parent = (old.parents[0], old.sha), commit.parents[0]
        bare = objects.replay(*patch, onto=parent)
        if not isinstance(bare, str) or bare == objects.tree(parent):
            continue
        if holds(objects, commit.sha, patch):
            found[commit.sha] = None if bare == commit.tree else (bare, commit.tree)
    return found


def check_not_purged(context: Context, stack: Stack, change: Submitted) -> str | None:
    """Why landing a change would undo a force-push, where only the records can tell."""
    if not change.revisions or not _may_hold_purged(stack.graph, change):
        return None
    objects, trunk, tip = context.repo.objects, stack.trunk, stack.trunk_tip
    history = context.repo.history.commits(tip, change.head)
    lost = _lost(context, trunk, tip, history)

    def comes_back(commit: Commit) -> bool:
        """Our own heads land as their patch, and others can be merged with all their history."""
        if change.is_ordinary or not commit.parents:
            return True
        patch = commit.parents[0], commit.sha
        return holds(objects, change.head, patch) and not holds(objects, change.base, patch)

    found = (commit for commit in history if commit.sha in lost and comes_back(commit))
    return next(
        (f"It would bring back {c.label}, which was taken off {trunk}." for c in found), None
    )


def _may_hold_purged(graph: Graph, change: Submitted) -> bool:
    """Most of our own pull requests show by themselves that they began on trunk as it is."""
    first = change.revisions[0]
    if change.is_imported or not change.slot:
        return not (change.is_stacked_in_fork and change.below)
    is_plain = not is_generated(first.commit.message)
    return is_plain and not change.below and not graph.on_trunk(first.base)


def _lost(
    context: Context, trunk: str, tip: str, suspects: Sequence[Commit], floors: Iterable[str] = ()
) -> set[str]:
    """The forge is asked only if there are `suspects`, and only as far back as they go."""
    repo, transport = context.repo, context.transport
    names = [trunk, *_former_names(context, trunk)]
    logged = (repo.history.former_tips(transport.tracking_ref(name)) for name in names)
    tips = set(floors).union(*logged)
    for name in names if suspects else ():
        since = min(commit.author.seconds for commit in suspects) // _WEEK * _WEEK
        recorded = _former_tips(context.forge, name, tip, since)  # type: ignore[arg-type]
        for sha in repo.objects.missing(recorded):
            transport.can_get([sha])
        tips.update(recorded)
    tips -= {tip, *repo.objects.missing(tips)}
    return set(repo.history.between([tip], tips)) if tips else set()


def _former_names(context: Context, trunk: str) -> list[str]:
    """What happened before the default branch was renamed is logged under its old name."""
    if trunk != context.memory.seen.default_branch:
        return []
    names = frozenset(former_defaults(context) - {trunk})
    present = context.forge.read(Query(branches=names)).branches if names else {}
    return sorted(names.difference(present))


@lru_cache(maxsize=16)
def _former_tips(forge: Forge, trunk: str, tip: str, since: int) -> list[str]:
    """A landing reads its stack at every step, and the past of one tip does not change."""
    return forge.past.former_tips(trunk, since)
