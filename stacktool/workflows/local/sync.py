"""`sync`: drop what has landed, and move the rest onto trunk's tip."""

from collections.abc import Callable, Iterator

from stacktool.errors import Refused
from stacktool.git import heads
from stacktool.stack.rewrites import Position, check_straight, in_place
from stacktool.stack.submit.snapshot import SubmitOptions
from stacktool.values import Value, replace
from stacktool.workflows.context import Context
from stacktool.workflows.local.building import restacked
from stacktool.workflows.local.engine import Engine
from stacktool.workflows.local.landed import Edits, has_landed, landed_step
from stacktool.workflows.local.offline import published
from stacktool.workflows.local.result import RewriteResult
from stacktool.workflows.local_stack import LocalStack, read_local_stack
from stacktool.workflows.submit import submit
from stacktool.workflows.submit.result import SubmitResult


class SyncOptions(Value, frozen=True):
    base: str | None = None
    edits: Edits = "refuse"
    """What becomes of the unsubmitted edits in a landed commit."""
    then_submit: bool = False


class SyncResult(RewriteResult, frozen=True, kw_only=True):
    """A sync that went on to submit."""

    submit: SubmitResult


def sync(context: Context, options: SyncOptions, *, dry_run: bool = False) -> RewriteResult:
    repo = context.repo
    engine = Engine(repo, context.memory, context.progress, dry_run)
    start = engine.start()
    context.progress.step("Reading the stack")
    stack = read_local_stack(context, trunk=options.base)
    remote = stack.remote
    _check_trunk(context, start, stack, options.base)
    check_straight([c.commit for c in stack.commits], f"{context.transport.name}/{remote.trunk}")
    steps = [
        landed_step(repo.objects, remote, local, local.change, options.edits)
        if local.change and has_landed(repo, local.change, remote.trunk_tip)
        else restacked(repo.objects, local.commit, local.link.number)
        for local in stack.commits
    ]
    if not dry_run:
        # A fetch moves the ref only if the clone lacked the commit.
        ref = context.transport.tracking_ref(remote.trunk)
        heads.set_ref(repo, ref, repo.resolve(ref), remote.trunk_tip, "sync")
    plan = in_place("sync", start, remote.trunk_tip, steps)
    notes = tuple(_notes(stack))
    return engine.run(
        replace(plan, trunk=remote.trunk, notes=notes, then_submit=options.then_submit)
    )


def submit_synced(
    context: Context, synced: RewriteResult, confirm: Callable[[SubmitResult], None]
) -> SyncResult:
    """The result names the commits as they are once `submit` has written its trailers."""
    submitted = submit(context, SubmitOptions(base=synced.trunk), confirm=confirm)
    commits = iter(change.commit for change in submitted.changes)
    changes = tuple(replace(row, after=row.after and next(commits)) for row in synced.changes)
    after = submitted.changes[-1].commit
    return SyncResult(
        synced.branch,
        synced.before,
        after,
        synced.trunk,
        changes,
        (),
        synced.notes,
        submit=submitted,
    )


def _check_trunk(context: Context, start: Position, stack: LocalStack, base: str | None) -> None:
    remote, name = stack.remote, context.transport.name
    if base not in (None, remote.trunk):
        raise Refused(
            f"this stack is headed for {remote.trunk}, and a stack keeps its trunk",
            hint=f"Leave out `--base`, or run `stacktool unlink` to start anew on {base}.",
        )
    tracked = heads.upstream(context.repo, start.branch, name)
    if base or context.settings.trunk or tracked in (None, remote.trunk):
        return
    commits = [local.commit for local in stack.commits]
    if tracked and published(context.repo, commits, context.transport.tracking_ref(tracked)):
        raise Refused(
            f"{start.name} holds commits of {name}/{tracked}, so its trunk is in doubt",
            hint=f"Run `stacktool sync --base {tracked}`, or `--base {remote.trunk}`.",
        )


def _notes(stack: LocalStack) -> Iterator[str]:
    for local in stack.commits:
        change = local.change
        if not change or change.landed:
            continue
        if not change.pull.is_open:
            yield (
                f"#{change.number} is {change.pull.state}, but {stack.remote.trunk} does not "
                "have it, so its commit stays."
            )
        elif local.standing and local.standing.foreign:
            yield f"#{change.number} was edited elsewhere. `stacktool pull` folds that in."
