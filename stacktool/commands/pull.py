"""`pull`: fold what happened elsewhere into the right commits. It writes nothing to the forge."""

from stacktool.errors import Refused
from stacktool.git.objects import Objects
from stacktool.read.local import read_local_stack
from stacktool.rewrite.building import own_patch, restacked
from stacktool.rewrite.editors import editor_for
from stacktool.rewrite.from_pulls import FromPulls
from stacktool.rewrite.landed_edits import landed_step, local_edits, submitted
from stacktool.stack.commits import Commit
from stacktool.stack.descriptions import commit_text
from stacktool.stack.model import Change, Stack, Submitted
from stacktool.stack.ordering import Order, merge_order
from stacktool.stack.revisions import Revision, with_tree
from stacktool.stack.rewrites import (
    Patch,
    Position,
    Rewrite,
    RewriteResult,
    Step,
    check_straight,
    in_place,
)
from stacktool.submit.refusals import check_link
from stacktool.values import replace
from stacktool.workspace.context import Context


def pull(
    context: Context, *, dry_run: bool = False, update_refs: bool | None = None
) -> RewriteResult:
    """Bring the edits made elsewhere to the stack's pull requests into the local commits."""
    editor = editor_for(context, dry_run=dry_run, update_refs=update_refs)
    editor.guard_against_hooks("pull")
    start = editor.start()
    context.progress.step("Reading the stack")
    return editor.run(plan_pull(context, start, read_local_stack(context, start.commit)))


def plan_pull(context: Context, start: Position, stack: Stack) -> Rewrite:
    """Plan the rewrite that merges the forge's patches, texts and order into the stack."""
    _check_can_pull(stack, f"{context.transport.name}/{stack.trunk}")
    from_pulls = FromPulls(context, stack)
    order = _order(context, stack)
    if order.diverged:
        from_pulls.notes.append(
            "The stack was reordered both here and elsewhere. Your order stays."
        )
    steps = [
        from_pulls.added(entry)
        if isinstance(entry, Submitted)
        else _step(from_pulls, stack.local[entry], order)
        for entry in order.entries
    ]
    known = stack.known
    changes = [c for s in steps if s.action != "dropped" and (c := known.get(s.number or 0))]
    merge_base = from_pulls.merge_base(
        (c for c in changes if c.landed or c.pull.is_open), stack.merge_base
    )
    return from_pulls.plan(in_place("pull", start, merge_base, steps))


def _check_can_pull(stack: Stack, upstream: str) -> None:
    """Refuse a stack that is not a straight line, has no pull request, or has a bad link."""
    check_straight(stack.commits, upstream)
    if not any(local.remote for local in stack.local):
        raise Refused(
            "no commit of this stack has a pull request",
            hint="Run `stacktool sync` to rebase, or `stacktool checkout PR` to get a stack.",
        )
    seen: dict[int, Commit] = {}
    for local in stack.local:
        check_link(local.commit, local.link, seen)


def _order(context: Context, stack: Stack) -> Order:
    """Merge the order of the local commits with the order of the pull requests."""

    def grown_from(local: Change) -> tuple[int | None, Revision | None]:
        change = local.remote
        if not change or change.landed or not change.revisions:
            return None, None
        at = with_tree(change.revisions, local.link.source)
        return change.number, None if at is None else change.revisions[at]

    def is_seen(number: int) -> bool:
        memory = context.memory
        return memory.decided[number].left_out or memory.seen.pull(number).text is not None

    return merge_order(
        stack,
        [grown_from(local) for local in stack.local],
        is_seen,
    )


def _step(from_pulls: FromPulls, local: Change, order: Order) -> Step:
    """Return the step that brings a local commit up to date with its pull request."""
    objects, change, drift = from_pulls.context.repo.objects, local.remote, local.drift
    step = restacked(objects, local)
    if change and change.landed:
        return landed_step(objects, from_pulls.stack, local, change, "refuse")
    if not change or not drift:
        return step
    if change.number in order.dropped and not drift.edited:
        return replace(step, patches=(), action="dropped")
    if change.number in order.dropped:
        from_pulls.notes.append(f"#{change.number} was dropped elsewhere. Your edits keep it here.")
    if not change.pull.is_open:
        from_pulls.notes.append(f"#{change.number} is {change.pull.state}, and its commit stays.")
        return step
    if drift.foreign:
        theirs = from_pulls.patch(change)
        patches = (
            _patches_of_both_sides(objects, local, change, theirs) if drift.edited else (theirs,)
        )
        step = replace(step, patches=patches, action="pulled")
    last = from_pulls.context.memory.seen.pull(change.number).last_text(commit_text(local.commit))
    return from_pulls.worded(step, local.commit, change, last)


def _patches_of_both_sides(
    objects: Objects, local: Change, change: Submitted, theirs: Patch
) -> tuple[Patch, ...]:
    """Return the patches that merge a change that was edited both here and elsewhere.

    They are one side's whole patch, and then what the other side has changed since they parted.
    """
    ours = own_patch(objects, local.commit)
    for base, head in submitted(objects, local, change):
        as_it_was = objects.replay(base, head, onto=change.base)
        if isinstance(as_it_was, str):
            return ours, (as_it_was, theirs[1])
    if edits := local_edits(objects, local, change):
        return theirs, edits
    # Both sides have moved too far, or a forced push has removed what they parted from.
    source = local.link.source or ""
    is_known = source.isalnum() and objects.read(source, "tree") is not None
    return theirs, (source, ours[1]) if is_known else ours
