"""The `submit` command from start to end: read, plan, ask the user if need be, and apply."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext

from stacktool.errors import Refused, UsageError
from stacktool.git import heads
from stacktool.git.transport import BranchMoved
from stacktool.git.worktree import Worktree
from stacktool.read.trunk_candidates import trunk_tips
from stacktool.read.versions import read_versions
from stacktool.stack.rewrites import branch_name
from stacktool.submit.apply import apply_submit, orig_updates, preview_edits
from stacktool.submit.follow_up import check_assignees, follow_up
from stacktool.submit.gather import read_inputs
from stacktool.submit.inputs import SubmitOptions
from stacktool.submit.labels import check_labels
from stacktool.submit.plan import SubmitPlan, plan_submit
from stacktool.submit.result import SubmitResult, describe
from stacktool.workspace.context import Context
from stacktool.workspace.pending import check_not_pending, stack_top

MANY = 15
"""A submit asks before it opens more pull requests than this, as its trunk may be wrong."""
_MAX_SLOT_RACES = 10


def submit(
    context: Context,
    options: SubmitOptions,
    *,
    dry_run: bool = False,
    confirm: Callable[[SubmitResult], None] = lambda preview: None,
    confirm_rewrite: Callable[[SubmitResult], None] = lambda preview: None,
) -> SubmitResult:
    """Push the local commits, and open or update one pull request for each.

    `confirm` is called before many pull requests are opened, and `confirm_rewrite` before
    `--rewrite-history` replaces anything. Each gets a preview, and raises to stop the submit. It
    also rewrites the local commits to add their trailers, and closes the pull requests that were
    dropped or folded.
    """
    check_not_pending(context.repo)
    if dry_run:
        plan = _checked_plan(context, options)
        return follow_up(context, plan, _preview(plan), dry_run=True)
    with _stack_lock(context):
        plan = _checked_plan(context, options)
        if plan.new_count > MANY:
            confirm(_preview(plan))
        if options.rewrite_history and any(step.placed.replaces_history for step in plan.steps):
            confirm_rewrite(_preview(plan))
        plan, result = _apply_in_free_slots(context, plan)
    forget_trusted(context, options)
    return follow_up(context, plan, result, dry_run=False)


def _stack_lock(context: Context) -> AbstractContextManager[None]:
    """Return the lock of the checked-out stack, which is known by its lowest commit.

    Only another worktree can be submitting the same commits, so a clone without one needs none.
    """
    repo = context.repo
    if not ((repo.common_dir / "worktrees").exists() and (top := stack_top(repo))):
        return nullcontext()
    own = repo.history.between(trunk_tips(repo, context.memory), [top])
    return repo.locks.stack(str(repo.objects.commit(own[0] if own else top).fingerprint))


def _apply_in_free_slots(context: Context, plan: SubmitPlan) -> tuple[SubmitPlan, SubmitResult]:
    """Apply `plan`, and plan anew if another submit takes the branch names of a new change first.

    Returns the plan that was carried out, with its result. A submit that may discard other people's
    work is not planned anew, since the user has not seen what it would discard then.
    """
    options = plan.inputs.options
    for _ in range(0 if options.force or options.rewrite_history else _MAX_SLOT_RACES):
        try:
            return plan, apply_submit(context, plan)
        except BranchMoved as race:
            new = (s.placed.slot for s in plan.steps if not s.placed.change.pull)
            if {*race.branches}.isdisjoint(b for slot in new if slot for b in slot.branches):
                raise
        plan = _checked_plan(context, options)
    return plan, apply_submit(context, plan)


def _checked_plan(context: Context, options: SubmitOptions) -> SubmitPlan:
    """Plan a submit, and make the checks that need the forge, before any write."""
    plan = _plan(context, options)
    _check_imported_heads(context, plan)
    _check_reviewers(context, plan)
    check_assignees(context, plan)
    check_labels(context, plan)
    return plan


def has_work(context: Context, options: SubmitOptions) -> bool:
    """Return whether a submit would write anything, or raise the refusal that it would meet."""
    plan = plan_submit(read_inputs(context, options))
    _check_imported_heads(context, plan)
    is_pushing = any(step.placed.updates for step in plan.steps)
    return bool(
        is_pushing
        or plan.new_count
        or plan.inputs.neighbours.closing
        or preview_edits(plan)
        or any(orig_updates(context, plan, {}))
    )


def _plan(context: Context, options: SubmitOptions) -> SubmitPlan:
    """Read the stack and plan its submit.

    If a pull request has edits that this branch lacks, and another local branch has the newer
    version, refuse and advise `restack`: those edits are the user's own, and need no `pull`.
    """
    inputs = read_inputs(context, options)
    if not (options.force or options.revisions) and any(
        c.revisions and c.drift and c.drift.foreign for c in inputs.stack.local
    ):
        versions = read_versions(context.repo, context.memory, heads.place(context.repo))
        if move := versions.catch_up(versions.current):
            raise Refused(
                f"{branch_name(move.leader)} has a newer version of a change below this one",
                hint="Nothing was pushed. Run `stacktool restack`, and submit again.",
                command="stacktool restack",
            )
    return plan_submit(inputs)


def _preview(plan: SubmitPlan) -> SubmitResult:
    """Return the result that `plan` would have, without applying it."""
    placed = [step.placed for step in plan.steps]
    tips = [one.head if one.head == one.change.head else None for one in placed]
    pulls = [one.change.pull for one in placed]
    return describe(plan, pulls, preview_edits(plan), commits={}, heads=tips)


def _check_imported_heads(context: Context, plan: SubmitPlan) -> None:
    """Refuse, before any write, to push to a head that is protected or serves another purpose."""
    moving = (s.placed.change.pull for s in plan.steps if s.placed.head != s.placed.change.head)
    context.scope.check_heads(filter(None, moving), plan.pulls)


def _check_reviewers(context: Context, plan: SubmitPlan) -> None:
    """Refuse, before any write, a reviewer who is neither a collaborator nor an existing team."""
    for name in dict.fromkeys(name for step in plan.steps for name in step.reviewers):
        if "/" in name:
            can_review = context.forge.team_members(name) is not None
        else:
            can_review = context.forge.permission(name) != "none"
        if not can_review:
            raise UsageError(
                f"{name} cannot review in {plan.inputs.view.project.name}",
                hint="Nothing was pushed. Name a collaborator's login, or a team as ORG/TEAM.",
            )


def forget_trusted(context: Context, options: SubmitOptions) -> None:
    """Stop tracking the outsiders' work that `--trust` named, now that it has been pushed.

    The user may then reshape it freely. A later revision of that pull request needs `--trust`
    again.
    """
    for number in options.trust:
        context.memory.decided[number].from_fork = []


@contextmanager
def minding_local_work(context: Context, ask: Callable[[str], None]) -> Iterator[None]:
    """Wrap a submit, and warn of an unfinished `git rebase` before it and uncommitted edits after.

    During a rebase `ask` is called, and raises to stop. The files are checked in the background,
    since that is slow in a large clone.
    """
    worktree = Worktree(context.repo)
    if not context.repo.has_working_tree:
        yield
        return
    if worktree.operation() == "rebase":
        context.progress.notice(
            "`git rebase` is in progress. This sends only what it has reached, "
            "which can be half of a split change."
        )
        ask("Submit all the same?")
    with ThreadPoolExecutor(1) as pool:
        is_dirty = pool.submit(worktree.is_dirty)
        yield
    if is_dirty.result():
        context.progress.notice(
            "Your uncommitted edits are not in these pull requests. "
            "To include some, `git add` them and run `stacktool absorb`."
        )
