"""Pairs each local commit with its pull request, and works out how the two differ."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product

from stacktool.git.objects import Objects
from stacktool.read.offline import read_commits
from stacktool.read.reverted import is_picked_again
from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit
from stacktool.stack.links import read_link, read_source
from stacktool.stack.locating import Locator, pull_from
from stacktool.stack.model import Change, Drift, Stack, Submitted, UnopenedSlot
from stacktool.stack.revisions import Revision, read_revisions, with_tree
from stacktool.stack.slots import Slot
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.memory import SeenPull


def with_commits(context: Context, stack: Stack, top: str | None) -> Stack:
    """Return `stack` with the local commits from its trunk up to `top`, if there is a `top`."""
    if not top:
        return stack
    own = read_commits(context.repo, top, [stack.trunk_tip], context.number_of(stack.view))
    return with_local_half(context, stack, own)


def each_with_commits(
    context: Context, stacks: Sequence[Stack], tops: Sequence[str | None]
) -> list[Stack]:
    """Return each stack with the local commits up to its top, with one walk for each trunk."""
    pairs = list(zip(stacks, tops, strict=True))
    for tip in {stack.trunk_tip for stack in stacks}:
        context.repo.history.between([tip], (t for s, t in pairs if t and s.trunk_tip == tip))
    return [with_commits(context, stack, top) for stack, top in pairs]


def with_local_half(context: Context, stack: Stack, own: Stack) -> Stack:
    """Return `stack` with the commits of `own`, each beside the pull request that it names."""
    local = [paired(context, c, stack.known.get(c.link.number or 0)) for c in own.local]
    return replace(_with_local(stack, local), tip=own.tip, cut_off=own.cut_off)


def _with_local(stack: Stack, local: Sequence[Change]) -> Stack:
    """Return `stack` with these local changes, followed by the pull requests that they lack."""
    linked = {change.remote.number for change in local if change.remote}
    rest = (Change(remote=remote) for n, remote in stack.known.items() if n not in linked)
    return replace(stack, changes=(*local, *rest))


def with_sides(context: Context, stack: Stack, tips: Mapping[str, str | None]) -> Stack:
    """Return `stack` with the commits of other local branches, given their tips by name."""
    sides = each_with_commits(context, [stack] * len(tips), [*tips.values()])
    return replace(stack, sides={name: side.local for name, side in zip(tips, sides, strict=True)})


def paired(context: Context, change: Change, remote: Submitted | None) -> Change:
    """Return the local `change` beside its pull request `remote`, with how the two differ.

    A commit that was cherry-picked again after a revert is a new change, whatever its trailer says,
    and so loses its link.
    """
    if remote and is_picked_again(context.repo, change.commit, remote):
        return replace(change, link=replace(change.link, numbers=(), source=None))
    if not (remote and remote.revisions and change.commit.parents):
        return replace(change, remote=remote)
    seen = context.memory.seen.pull(remote.number)
    drift = drift_of(context.repo.objects, change.commit, remote.revisions, remote.orig, seen)
    return replace(change, remote=remote, drift=drift)


def drift_of(
    objects: Objects,
    commit: Commit,
    revisions: Sequence[Revision],
    orig: Commit | None,
    seen: SeenPull,
) -> Drift:
    """Work out who has edited a change since its local commit was submitted: here, or elsewhere.

    The commit's trailer says which tree was submitted. Without it, what this clone has `seen` is a
    better guess than `orig`, which another clone may have pushed.
    """
    local, latest = (commit.parents[0], commit.sha), revisions[-1]
    source = read_source(commit.message) or seen.source or (orig.tree if orig else None)
    at = with_tree(revisions, commit.tree, source, *seen.unconfirmed)
    if objects.same_patch(latest.patch, local):
        return Drift(True, False, (), latest if at is None else revisions[at])
    if at is None:
        # The history was rewritten: for a merge queue, by the server, or with `--force`.
        is_ours = bool(orig and orig.parents and read_source(orig.message) == source)
        if orig and is_ours and objects.same_patch((orig.parents[0], orig.sha), latest.patch):
            return Drift(False, commit.tree != source, (), latest)
        return Drift(False, commit.tree != source, tuple(r.commit for r in revisions), None)
    foreign = tuple(
        revision.commit
        for previous, revision in pairwise(revisions[at:])
        if not objects.same_patch(previous.patch, revision.patch)
    )
    edited = not objects.same_patch(revisions[at].patch, local)
    return Drift(False, edited, foreign, revisions[at])


def find_lost_slots(objects: Objects, stack: Stack, locator: Locator) -> dict[str, Slot]:
    """Return, by commit id, the user's existing slot for each local commit without trailers.

    A commit can lose its trailers, or a submit can stop before it adds them. The slot is recognised
    by the commit on its `orig` branch.
    """
    linked = filter(None, (locator.pulls.get(c.link.number or 0) for c in stack.local))
    taken = {branches_of(pull).slot for pull in linked}
    slots = {Slot.of(branch, "orig") for branch in stack.view.listed if branch in locator.branches}
    origs = {
        slot: locator.graph[locator.branches[slot.orig]]
        for slot in slots - taken
        if slot and slot.head in locator.branches and _is_free(locator, slot)
    }

    def is_copy(commit: Commit, orig: Commit) -> bool:
        """Return whether both commits have the same author, author date and title."""
        return orig.fingerprint == commit.fingerprint

    def is_retitled(commit: Commit, orig: Commit) -> bool:
        """Return whether `commit` is `orig` under another title.

        The same author and date are not enough, since a split or a script gives those to several
        commits. The two must also change a file in common.
        """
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


def with_lost_slots(context: Context, stack: Stack, slots: Mapping[str, Slot]) -> Stack:
    """Return `stack` with each commit in `slots` beside that slot's pull request or branches."""

    def found_again(change: Change) -> Change:
        """Return `change` beside its slot's pull request or branches, if it is in `slots`."""
        if not (slot := slots.get(change.commit.sha)):
            return change
        if pull := pull_from(slot.head, stack.view.pulls):
            return paired(context, change, stack.known[pull.number])
        tips, graph, commit = stack.tips, stack.graph, change.commit
        revisions = read_revisions(graph, slot.head, tips[slot.head], [tips.get(slot.base)])
        orig, drift = graph[tips[slot.orig]], None
        if revisions and commit.parents:
            drift = drift_of(context.repo.objects, commit, revisions, orig, SeenPull())
        return replace(change, drift=drift, unopened=UnopenedSlot(slot, tuple(revisions), orig))

    return _with_local(stack, [*map(found_again, stack.local)]) if slots else stack


def _is_free(locator: Locator, slot: Slot) -> bool:
    """Return whether `slot` has no pull request, or an open one on this trunk, and so is free."""
    pull = pull_from(slot.head, locator.pulls)
    return not pull or (pull.is_open and locator.trunk_of(pull) in (None, locator.trunk))
