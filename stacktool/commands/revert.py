"""`revert`: undo a landed change and those that stood on it, top first, as a new stack.

The commits are made in memory, so it works in a bare clone and never disturbs a checkout. From
there on it is an ordinary `submit`, and an ordinary `land`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

from stacktool.commands.land import land
from stacktool.errors import Refused, StacktoolError, UsageError
from stacktool.forge.protocol import Query
from stacktool.git.objects import Conflict
from stacktool.landing.cleanup import clean_up
from stacktool.landing.result import LandResult
from stacktool.policy.landing_plan import LandOptions
from stacktool.policy.verdicts import listing
from stacktool.read.landed_dependents import landed_dependents
from stacktool.read.plain_reverts import landed_patch, why_not_simply_undoing
from stacktool.read.remote import read_remote_stack
from stacktool.read.reverted import is_reverted, said_to_revert
from stacktool.read.trunk import check_base
from stacktool.stack.commits import Commit, short
from stacktool.stack.landed_message import closing_nothing
from stacktool.stack.limits import MAX_TITLE
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.skip_markers import without_skip_markers
from stacktool.stack.slots import Slot, user_prefix
from stacktool.submit.inputs import SubmitOptions
from stacktool.submit.run import submit
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import read_policy


class RevertOptions(Value, frozen=True):
    reason: str
    land: LandOptions | None = None
    """None only opens the pull requests."""
    trunk: str | None = None


class RevertedChange(Value, frozen=True):
    number: int
    url: str
    title: str
    commit: str
    status: Literal["planned", "opened", "reverted", "already-reverted"]
    revert_number: int | None = None
    revert_url: str | None = None


class RevertResult(Value, frozen=True):
    """The field names are those of `--json`."""

    trunk: str
    changes: tuple[RevertedChange, ...]
    """In the order of their reverts: the top of the old stack first."""
    landing: LandResult | None = None


def revert(
    context: Context,
    number: int,
    options: RevertOptions,
    *,
    dry_run: bool = False,
    confirm: Callable[[RevertResult], None] = lambda plan: None,
) -> RevertResult:
    """Open pull requests that revert a landed change and its dependents, and maybe land them.

    `confirm` is shown the plan, and raises to stop. An error in landing carries the result so far.
    First, any of them that landed but is still open is cleaned up after.
    """
    if not options.reason.strip():
        raise UsageError("a revert needs a reason", hint='Give it with `-m "REASON"`.')
    context.progress.step("Reading what has landed")
    stack = read_remote_stack(context, number, trunk=options.trunk)
    check_base(options.trunk, stack.trunk, stack.known[number].pull)
    if not stack.known[number].landed:
        raise Refused(
            f"#{number} has not landed on {stack.trunk}, so there is nothing to revert",
            hint=f"To withdraw an open pull request, run `stacktool abandon {number}`.",
        )
    numbers = [number, *landed_dependents(context, stack, number)]
    if not stack.known.keys() >= set(numbers):
        stack = read_remote_stack(context, number, also=numbers, trunk=stack.trunk)
    changes = [stack.known[n] for n in reversed(numbers)]
    commits = _build_reverts(context, stack, changes, options.reason)
    result = RevertResult(stack.trunk, tuple(_planned(c, c.number in commits) for c in changes))
    if dry_run or not commits:
        return result
    confirm(result)
    if any(change.pull.is_open for change in changes):
        # Reverted and still open, it would pass for one that was reopened to land again.
        context.admit(stack.pulls)
        clean_up(context, stack)
    result, top = _submit_reverts(context, result, commits, options)
    if not options.land:
        return result
    reverted = (change for change in changes if change.number in commits)
    return _land(context, result, top, _landing_options(context, reverted, options.land))


def _planned(change: Submitted, is_needed: bool) -> RevertedChange:
    """Return the result's row for a change that is to be reverted, or has been already."""
    return RevertedChange(
        number=change.number,
        url=change.pull.url,
        title=change.pull.title,
        commit=change.own_landing,
        status="planned" if is_needed else "already-reverted",
    )


def _build_reverts(
    context: Context, stack: Stack, changes: Sequence[Submitted], reason: str
) -> dict[int, str]:
    """Create a revert commit for each change that trunk still has, and return them by number.

    Refuses on a conflict.
    """
    objects = context.repo.objects
    patches = {change.number: landed_patch(context, change) for change in changes}
    changes = [
        c for c in changes if not is_reverted(context.repo, patches[c.number], stack.trunk_tip)
    ]
    if not changes:
        return {}
    earlier = _earlier_attempts(context, stack)
    onto = _base_for_reverts(context, stack, changes[0], earlier)
    commits: dict[int, str] = {}
    for change in changes:
        before, after = patches[change.number]
        tree = objects.replay(after, before, onto=onto)
        if isinstance(tree, Conflict):
            raise Refused(
                f"reverting #{change.number} conflicts with {stack.trunk} in {listing(tree.paths)}",
                hint=f"Nothing was written. Run `git revert {short(after)}` on {stack.trunk}, "
                "resolve the conflict, and run `stacktool submit`.",
            )
        if tree != objects.tree(onto):
            # With the author and date of an earlier attempt, `submit` adopts its pull request.
            author = earlier[after].author if after in earlier else None
            onto = objects.create(tree, [onto], _message(change, reason), author=author)
            commits[change.number] = onto
    return commits


def _earlier_attempts(context: Context, stack: Stack) -> dict[str, Commit]:
    """Return the user's submitted revert commits, by the commit that each reverts."""
    prefix = read_policy(context, stack.trunk_tip).submit.branch_prefix
    view = context.forge.read(Query(prefix=user_prefix(prefix, stack.view.viewer)))
    slots = sorted(filter(None, (Slot.of(branch, "orig") for branch in view.listed)))
    origs = [view.listed[slot.orig].sha for slot in slots]
    context.transport.fetch(origs)
    commits = map(context.repo.objects.commit, origs)
    return {sha: commit for commit in commits for sha in said_to_revert(commit)}


def _base_for_reverts(
    context: Context, stack: Stack, top: Submitted, earlier: Mapping[str, Commit]
) -> str:
    """Return the trunk commit on which to build the reverts.

    It is where an earlier attempt stood, if any, so that a rerun does not restart its checks.
    """
    attempt = earlier.get(top.own_landing)
    if attempt and context.repo.history.is_ancestor(attempt.parents[0], stack.trunk_tip):
        return attempt.parents[0]
    return stack.trunk_tip


def _message(change: Submitted, reason: str) -> str:
    """Return the message of the commit that reverts a change."""
    # On one line, neither the title nor the reason can pass for a trailer.
    title = closing_nothing(" ".join(change.pull.title.split()))[: MAX_TITLE - len('Revert ""')]
    return without_skip_markers(
        f'Revert "{title}"\n\n'
        f"Reverts #{change.number}: {closing_nothing(' '.join(reason.split()))}\n\n"
        f"This reverts commit {change.own_landing}.\n"
    )


def _submit_reverts(
    context: Context, plan: RevertResult, commits: Mapping[int, str], options: RevertOptions
) -> tuple[RevertResult, int]:
    """Submit the revert commits, and return the result and the top pull request's number."""
    wanted = SubmitOptions(
        revisions=([*commits.values()][-1],),
        base=plan.trunk,
        draft=False,
        new=True,
    )
    opened = dict(zip(commits, submit(context.without_checkout(), wanted).changes, strict=True))
    changes = tuple(
        replace(change, status="opened", revert_number=pull.number, revert_url=pull.url)
        if (pull := opened.get(change.number))
        else change
        for change in plan.changes
    )
    top = [*opened.values()][-1].number
    assert top
    return replace(plan, changes=changes), top


def _landing_options(
    context: Context, originals: Iterable[Submitted], options: LandOptions
) -> LandOptions:
    """Return the options to land the reverts with.

    Only reverts that simply restore the old files skip a freeze and the bot's queue.
    """
    if why := why_not_simply_undoing(context, originals):
        context.progress.notice(f"{why} It lands like any other change.")
        return options
    return replace(options, via="self", gate=replace(options.gate, ignore_freeze=True))


def _land(context: Context, result: RevertResult, top: int, options: LandOptions) -> RevertResult:
    """Land the reverts up to the pull request `top`, and add the outcome to the result."""
    try:
        return _with_landing(result, land(context, top, options))
    except StacktoolError as error:
        landing = error.result if isinstance(error.result, LandResult) else None
        error.result = _with_landing(result, landing) if landing else result
        raise


def _with_landing(result: RevertResult, landing: LandResult) -> RevertResult:
    """Return `result` with the landing, and each change whose revert landed marked so."""
    landed = {change.number for change in landing.changes if change.commit}
    changes = tuple(
        replace(change, status="reverted") if change.revert_number in landed else change
        for change in result.changes
    )
    return replace(result, changes=changes, landing=landing)
