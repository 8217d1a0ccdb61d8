"""Finds the commits that a force-push has taken off trunk, so that no command brings them back.

They are in the reflog of the remote-tracking branch, where `git pull --rebase` looks too. A fresh
clone and the bot have no reflog, so the forge's own record is a second source.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product

from stacktool.forge.guarded import Forge
from stacktool.forge.protocol import Query
from stacktool.git.reflogs import former_tips
from stacktool.read.landed import holds
from stacktool.read.trunk import former_defaults
from stacktool.stack.commits import Commit
from stacktool.stack.locating import pull_from
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.revisions import Record, is_generated
from stacktool.stack.rewrites import Patch
from stacktool.workspace.context import Context

_WEEK = 7 * 86400


class TrunkPast:
    """Where trunks have been. It reads each record once, so make one for each reading or plan."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._logged: dict[str, tuple[list[str], list[str]]] = {}

    def lost_commits(
        self, trunk: str, tip: str, suspects: Sequence[Commit], once_on_trunk: Iterable[str] = ()
    ) -> set[str]:
        """Return the commits that an earlier tip of `trunk` had, and that its present `tip` lacks.

        The forge is asked for earlier tips only if there are `suspects`, and only back to their
        dates. Those that the clone lacks are fetched.
        """
        repo, transport = self.context.repo, self.context.transport
        if trunk not in self._logged:
            names = [trunk, *_former_names(self.context, trunk)]
            self._logged[trunk] = names, former_tips(repo, *map(transport.tracking_ref, names))
        names, logged = self._logged[trunk]
        tips = {*once_on_trunk, *logged}
        for name in names if suspects else ():
            since = min(commit.author.seconds for commit in suspects) // _WEEK * _WEEK
            recorded = _recorded_tips(self.context.forge, name, tip, since)
            tips |= set(recorded) - transport.gone(recorded)
        return set(repo.history.between([tip], tips - repo.objects.missing(tips)))


def purged_among(
    past: TrunkPast,
    trunk: str,
    tip: str,
    commits: Sequence[Commit],
    once_on_trunk: Iterable[str] = (),
) -> dict[str, Patch | None]:
    """Return those of `commits` that trunk has lost, or that are copies of such, by id.

    Each comes with the edits that it has beyond the lost commit, or None. `once_on_trunk` are
    further commits that are known to have been on trunk.
    """
    if not commits:
        return {}
    repo = past.context.repo
    objects, email = repo.objects, repo.config.get("user.email", "").casefold()
    # The forge is not asked about the user's own commits: had trunk had them, the reflog would say.
    others = [commit for commit in commits if commit.author.email.casefold() != email]
    lost = past.lost_commits(trunk, tip, others, once_on_trunk)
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


def purged_in(past: TrunkPast, stack: Stack, tips: Iterable[str]) -> list[Commit]:
    """Return the commits in the history of `tips` that trunk has lost, or has lost a squash of.

    Most branches that stacktool made show by themselves that they have none, which costs no
    request.
    """
    context, history = past.context, stack.graph.off_trunk(tips)
    own = {r.sha for c in stack.known.values() if _starts_cleanly(c) for r in c.revisions}
    plain = [c for c in history if c.sha not in own and not is_generated(c.message)]
    records = filter(None, (Record.parse(commit.message) for commit in history))
    lower = {record.base: record.below for record in records if record.below}
    merges = _merges_of(stack, lower)
    if not (plain or merges):
        return []
    tip = stack.view.trunk_tip or stack.trunk_tip
    if tip != stack.trunk_tip:
        # What is newer than the clone's copy of trunk would pass for lost.
        context.transport.fetch([tip])
    gone = context.repo.history.outside(tip, merges.values())
    suspects = [c for c in plain if c.sha not in lower]
    suspects += (c for c in history if merges.get(c.sha) in gone)
    lost = past.lost_commits(stack.trunk, tip, suspects)
    return [c for c in history if (c.sha in lost and c in plain) or merges.get(c.sha) in lost]


def _merges_of(stack: Stack, lower: Mapping[str, str]) -> dict[str, str]:
    """Return, by a revision's recorded base, the merge of the change below, if trunk may lack it.

    `lower` has the head branch of the change below, by recorded base.
    """
    landed = {number for number, change in stack.known.items() if change.landed}
    pulls = {base: pull_from(branch, stack.view.pulls) for base, branch in lower.items()}
    return {
        base: pull.merge_commit
        for base, pull in pulls.items()
        if pull and pull.state == "merged" and pull.base == stack.trunk
        if pull.merge_commit and pull.number not in landed
    }


def why_purged(past: TrunkPast, stack: Stack, change: Submitted) -> str | None:
    """Return a problem if the branches of `change` hold a commit that trunk has lost."""
    own_base = change.pull.base == change.branches.base
    tips = [change.head, stack.view.branches.get(change.pull.base) if own_base else None]
    found = purged_in(past, stack, filter(None, tips)) if change.revisions else []
    return next((f"It holds {c.label}, which was taken off {stack.trunk}." for c in found), None)


def _starts_cleanly(change: Submitted) -> bool:
    """Return whether a change's revisions are surely its own, and not lost commits of trunk."""
    branches = change.branches
    is_on_another = branches.made_by_submit and change.below
    return bool(branches.starts_at_orig or change.landed or is_on_another)


def _former_names(context: Context, trunk: str) -> list[str]:
    """Return the names that `trunk` had before it was renamed, under which its past is logged."""
    if trunk != context.memory.seen.default_branch:
        return []
    names = frozenset(former_defaults(context) - {trunk})
    present = context.forge.read(Query(branches=names)).branches if names else {}
    return sorted(names.difference(present))


@lru_cache(maxsize=16)
def _recorded_tips(forge: Forge, trunk: str, tip: str, since: int) -> list[str]:
    """Return the forge's record of trunk's earlier tips, cached for as long as `tip` stays."""
    return forge.past.former_tips(trunk, since)
