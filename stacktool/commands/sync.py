"""`sync`: drop what has landed, and move the rest onto trunk's tip."""

from collections.abc import Callable, Iterable, Iterator
from shlex import quote

from stacktool.errors import Refused
from stacktool.git import heads
from stacktool.policy.verdicts import counted
from stacktool.read.landed import holds
from stacktool.read.local import read_local_stack
from stacktool.read.purged import TrunkPast, purged_among
from stacktool.read.trunk import check_base
from stacktool.read.trunk_evidence import check_trunk_is_clear
from stacktool.rewrite.building import restacked
from stacktool.rewrite.editors import editor_for
from stacktool.rewrite.landed_edits import Edits, landed_step
from stacktool.stack.commits import Commit, short
from stacktool.stack.links import read_link
from stacktool.stack.model import Change, Stack
from stacktool.stack.pulls import merged_in_vain
from stacktool.stack.rewrites import (
    Patch,
    Position,
    Rewrite,
    RewriteResult,
    Step,
    check_straight,
    in_place,
)
from stacktool.submit.inputs import SubmitOptions
from stacktool.submit.result import SubmitResult
from stacktool.submit.run import submit
from stacktool.values import Value, asdict, replace
from stacktool.workspace.context import Context


class SyncOptions(Value, frozen=True):
    base: str | None = None
    edits: Edits = "refuse"
    """What becomes of the unsubmitted edits in a landed commit."""
    then_submit: bool = False
    update_refs: bool | None = None


class SyncResult(RewriteResult, frozen=True, kw_only=True):
    """A sync that went on to submit."""

    submit: SubmitResult


def sync(context: Context, options: SyncOptions, *, dry_run: bool = False) -> RewriteResult:
    """Drop the current branch's landed commits, and rebase the rest onto trunk's tip."""
    editor = editor_for(context, dry_run=dry_run, update_refs=options.update_refs)
    start = editor.start()
    context.progress.step("Reading the stack")
    stack = read_local_stack(context, start.commit, trunk=options.base)
    plan = editor.with_resolutions(plan_sync(context, start, stack, options, TrunkPast(context)))
    if not dry_run:
        note_trunk(context, stack)
        forget_landed(context, [stack])
    return editor.run(plan)


def note_trunk(context: Context, stack: Stack) -> None:
    """Point trunk's remote-tracking ref at the tip that the forge has reported.

    A fetch moves that ref only if the clone lacked the commit.
    """
    ref = context.transport.tracking_ref(stack.trunk)
    heads.set_ref(context.repo, ref, context.repo.resolve(ref), stack.trunk_tip, "sync")


def forget_landed(context: Context, stacks: Iterable[Stack]) -> None:
    """Delete the remote-tracking refs of landed changes whose branches the forge has deleted."""
    gone = {
        name
        for stack in stacks
        for change in stack.known.values()
        if change.landed
        for name in change.branches.in_slot
        if name not in stack.view.branches
    }
    if gone:
        context.transport.untrack(gone)


def plan_sync(
    context: Context, start: Position, stack: Stack, options: SyncOptions, past: TrunkPast
) -> Rewrite:
    """Plan the rebase onto trunk's tip, without the commits that trunk has taken or lost."""
    objects = context.repo.objects
    purged = _purged(past, stack)
    own = [local for local in stack.local if local.commit.sha not in purged]
    _check_trunk(context, start, stack, options.base)
    check_straight([local.commit for local in own], f"{context.transport.name}/{stack.trunk}")
    taken = _taken_upstream(context, stack)

    def step_for(local: Change) -> Step:
        commit, change = local.commit, local.remote
        if commit.sha in purged:
            edits = purged[commit.sha]
            return (
                Step(commit.sha, (edits,), "amended") if edits else Step(commit.sha, (), "dropped")
            )
        if change and change.landed:
            return landed_step(objects, stack, local, change, options.edits)
        if commit in taken:
            return Step(commit.sha, (), "emptied", local.link.number)
        return restacked(objects, local)

    plan = in_place("sync", start, stack.trunk_tip, [*map(step_for, stack.local)])
    notes = [*_notes(context, stack, (local for local in own if local.commit not in taken))]
    if purged:
        notes.append(
            f"{stack.trunk} no longer has {counted(len(purged), 'commit')} that the stack stood "
            "on, and now neither does your branch. To keep one as your own change, run "
            f"`stacktool undo`, and then `stacktool unlink {short([*purged][-1])}`."
        )
    return replace(plan, trunk=stack.trunk, notes=tuple(notes), then_submit=options.then_submit)


def _purged(past: TrunkPast, stack: Stack) -> dict[str, Patch | None]:
    """Return the local commits that were once on trunk, and that a force-push removed.

    Each comes with the patch of the user's own edits to it, if any.
    """
    new = [
        local.commit
        for local in stack.local
        if not (local.link.unlinked or (local.remote and local.remote.pull.is_open))
    ]
    merge_bases = (
        c.base for c in stack.known.values() if c.revisions and c.base_problem and not c.below
    )
    return purged_among(past, stack.trunk, stack.trunk_tip, new, merge_bases)


def _taken_upstream(context: Context, stack: Stack) -> list[Commit]:
    """Return the unlanded local commits whose patch is on trunk in some other commit."""
    repo = context.repo
    if stack.merge_base == stack.trunk_tip or not stack.local:
        return []
    alike = repo.history.lookalikes(stack.trunk_tip, stack.commits[-1].sha)
    own = {local.commit.sha for local in stack.local}
    theirs = [repo.objects.commit(sha) for sha in alike if sha not in own]

    def is_taken(local: Change, by: Commit) -> bool:
        """Return whether the trunk commit `by` has the same patch as the local change.

        One that names the same pull request does not count: it was reverted, or it would be landed.
        """
        number = read_link(by.text, context.number_of(stack.view)).number
        if not by.parents or (number and number == local.link.number):
            return False
        mine = local.commit.parents[0], local.commit.sha
        return repo.objects.same_patch(mine, (by.parents[0], by.sha))

    def candidates(local: Change) -> list[Commit]:
        """Return trunk's commits with the likeliest first, since each comparison is a merge."""
        return sorted(theirs, key=lambda by: not by.title.startswith(local.commit.title))

    unlanded = (local for local in stack.local if not (local.remote and local.remote.landed))
    suspects = (local for local in unlanded if local.commit.sha in alike)
    return [one.commit for one in suspects if any(is_taken(one, by) for by in candidates(one))]


def submit_synced(
    context: Context, synced: RewriteResult, confirm: Callable[[SubmitResult], None]
) -> SyncResult:
    """Submit the stack after a sync, and return one result for both.

    The result names the commits as they are once `submit` has written its trailers.
    """
    submitted = submit(context, SubmitOptions(base=synced.trunk), confirm=confirm)
    commits = iter(change.commit for change in submitted.changes)
    changes = tuple(replace(row, after=row.after and next(commits)) for row in synced.changes)
    after = submitted.changes[-1].commit
    return SyncResult(**asdict(replace(synced, after=after, changes=changes)), submit=submitted)


def _check_trunk(context: Context, start: Position, stack: Stack, base: str | None) -> None:
    """Refuse to sync if trunk is in doubt or wrong, or the branch is itself another trunk."""
    if stack.path:
        check_base(base, stack.trunk, stack.path[-1].pull)
    check_trunk_is_clear(context, stack, "stacktool sync")
    if (itself := stack.trunk_evidence.itself) and itself != stack.trunk:
        raise Refused(
            f"{start.name} is itself a trunk, and is never moved onto {stack.trunk}",
            hint=f"To take its commits to {stack.trunk}, run `git switch -c NAME` and sync that "
            f"branch. `stacktool sync --base {quote(itself)}` brings this one up to date.",
            command=f"stacktool sync --base {quote(itself)}",
        )


def _notes(context: Context, stack: Stack, commits: Iterable[Change]) -> Iterator[str]:
    """Yield a note for each pull request that was edited elsewhere, or ended without landing."""
    for local in commits:
        change, patch = local.remote, (local.commit.parents[0], local.commit.sha)
        if not change or change.landed:
            continue
        if change.pull.is_open:
            if local.drift and local.drift.foreign:
                yield f"#{change.number} was edited elsewhere. `stacktool pull` folds that in."
        elif not holds(context.repo.objects, stack.trunk_tip, patch):
            is_merged = change.pull.state == "merged"
            fate = merged_in_vain(change.pull, stack.trunk) if is_merged else "is closed"
            yield f"#{change.number} {fate}, so its commit stays."
