"""How a local commit and its pull request's head differ."""

from collections.abc import Sequence
from itertools import pairwise

from stacktool.git.objects import Objects
from stacktool.stack.commits import Commit
from stacktool.stack.links import read_source
from stacktool.stack.model import Drift
from stacktool.stack.revisions import Revision, with_tree
from stacktool.workspace.memory import SeenPull


def drift_of(
    objects: Objects,
    commit: Commit,
    revisions: Sequence[Revision],
    orig: Commit | None,
    seen: SeenPull,
) -> Drift:
    """Without trailers, what this clone saw is a better guess than `orig`, perhaps another's."""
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
