"""Finds the bases that cannot be trusted, where it takes a merge or trunk's history to tell."""

from collections.abc import Mapping, Sequence

from stacktool.git.objects import Conflict
from stacktool.read.landed import holds
from stacktool.read.purged import TrunkPast, why_purged
from stacktool.stack.locating import pull_from
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.revisions import with_tree
from stacktool.stack.table import read_rows, rows_below
from stacktool.values import replace
from stacktool.workspace.context import Context


def with_bases_checked(context: Context, stack: Stack, past: TrunkPast) -> Stack:
    """Return `stack` with a `base_problem` on each change whose base cannot be trusted.

    Only the changes that a landing would land or restack are checked.
    """
    known = stack.known.values()
    stack = stack.with_remotes([_after_update_branch(context, stack.known, c) for c in known])
    if stack.top and (bottom := stack.path_to(stack.known[stack.top])[0]).below:
        circle = f"It is stacked on #{bottom.below}, which is stacked on it in turn."
        stack = stack.with_remotes([replace(bottom, below=None, base_problem=circle)])

    def problem(change: Submitted) -> str | None:
        """Return why the base of `change` cannot be trusted, or None if it can."""
        found = _foreign_content(context, stack, change)
        return found or (why_purged(past, stack, change) if change.pull.is_open else None)

    unchecked = (c for c in (*stack.path, *stack.rest) if not (c.landed or c.base_problem))
    return stack.with_remotes([replace(c, base_problem=problem(c)) for c in unchecked])


def _after_update_branch(
    context: Context, known: Mapping[int, Submitted], change: Submitted
) -> Submitted:
    """Return `change`, with a problem if trunk was merged into it before the change below landed.

    GitHub's Update branch button does that in a fork's stack, and leaves no base that has the
    change below.
    """
    record = change.record
    if change.landed or not (change.base_is_on_trunk and record):
        return change
    if not change.branches.stacks_on_trunk:
        return change
    pulls = {number: other.pull for number, other in known.items()}
    pull = pull_from(record.below, pulls, change.pull.fork) if record.below else None
    if not pull or record.base == change.base:
        return change
    landed = known[pull.number].landed
    if landed and context.repo.history.is_ancestor(landed, change.base):
        return change
    base_problem = f"Trunk was merged into it before #{pull.number} had landed."
    return replace(change, below=pull.number, base_problem=base_problem)


def _foreign_content(context: Context, stack: Stack, change: Submitted) -> str | None:
    """Return a problem if the change's base holds anything but trunk and the changes below.

    That content would not land by itself, but a file renamed there would carry the patch to a path
    that no reviewer saw.
    """
    graph, known = stack.graph, stack.known
    objects, merge_base = context.repo.objects, graph.merge_base_with_trunk(change.base)
    tree, below = graph.tree(change.base), known[change.below] if change.below else None
    versions = [below.head, *(revision.sha for revision in below.revisions)] if below else []
    if graph.on_trunk(change.base):
        return None
    if below and tree in map(graph.tree, versions):
        return _unlanded_part(context, below, tree)
    parents = change.orig.parents if change.orig else ()
    merge_bases = {
        merge_base,
        *(graph.merge_base_with_trunk(parent) for parent in parents if parent in graph),
    }
    lower = stack.path_to(change)[:-1]
    for start in filter(None, merge_bases):
        rebuilt: str | Conflict = graph.tree(start)
        for step in (*_landed_first(context, known, lower, start), *lower):
            if isinstance(rebuilt, str):
                before, after = map(objects.tree, patch_of(context, step))
                rebuilt = objects.merge(before, rebuilt, after)
        if rebuilt == tree:
            return None
    return "Its base holds content that is neither on trunk nor in the changes below it."


def _unlanded_part(context: Context, below: Submitted, tree: str) -> str | None:
    """Return a problem if `below` landed without some edits of its revision with this `tree`."""
    at = with_tree(below.revisions, tree)
    if at is None or not below.landed or below.pull.state == "merged":
        return None
    if holds(context.repo.objects, below.landed, below.revisions[at].patch):
        return None
    return f"It is based on edits to #{below.number} that did not land with it."


def _landed_first(
    context: Context, known: Mapping[int, Submitted], lower: Sequence[Submitted], merge_base: str
) -> list[Submitted]:
    """Return the landed changes that the table lists below `lower`, and `merge_base` lacks."""
    if not lower or lower[0].record:
        return []
    rows = rows_below(read_rows(lower[0].pull.body), lower[0].number)
    listed = (known[row.number] for row in rows if row.number in known)
    return [
        c for c in listed if c.landed and not context.repo.history.is_ancestor(c.landed, merge_base)
    ]


def patch_of(context: Context, change: Submitted) -> tuple[str, str]:
    """Return the two commits whose diff is the change's patch, even after it has landed.

    A head that a merge commit took to trunk has no revisions left, so that merge is used instead.
    """
    if change.revisions or not change.landed:
        return change.patch
    parents = context.repo.objects.commit(change.landed).parents
    return (parents[0], change.landed) if parents else change.patch
