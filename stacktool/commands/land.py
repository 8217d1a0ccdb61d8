"""`land`: put a change and all below it on trunk, bottom first."""

from collections.abc import Callable, Sequence

from stacktool.commands.queue import mention_ejections, queue_news
from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.landing.by_bot import goes_by_bot, land_by_bot
from stacktool.landing.by_merge import land_by_merge
from stacktool.landing.by_push import land_by_push
from stacktool.landing.cleanup import clean_up
from stacktool.landing.result import Cleanup, LandResult, result_of
from stacktool.landing.state import Landing, clear_the_way, read_again, start_landing
from stacktool.landing.unsubmitted import check_no_edits, check_submitted, local_numbers
from stacktool.policy.landing_plan import LandOptions
from stacktool.read.remote import read_remote_stack
from stacktool.read.reverted import is_picked_again
from stacktool.stack.model import Stack, Submitted
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.pending import stack_top


def land(
    context: Context,
    number: int,
    options: LandOptions,
    *,
    dry_run: bool = False,
    local: str | None = None,
    confirm: Callable[[LandResult], bool] | None = None,
) -> LandResult:
    """Land a pull request and those below it, or ask the bot to.

    `confirm` is shown the plan. It raises to stop, or returns whether to wait for checks. `local`
    is the commit by which the user named the change. An error carries the result so far.
    """
    context.progress.step("Reading the stack")
    if not local or local != stack_top(context.repo):
        options = replace(options, command=f"stacktool land {number}")
    if options.as_submitted:
        options = replace(options, command=f"{options.command} --as-submitted")
    stack = read_remote_stack(context, number, trunk=options.trunk, verdicts=True)
    _check_not_ended(context, stack)
    if local:
        _check_not_picked_again(context, stack.known[number], local)
    if goes_by_bot(context, stack, options):
        _check_clone(context, stack, stack.unlanded, options, local)
        return land_by_bot(context, stack, options, dry_run=dry_run, confirm=confirm)
    landing = start_landing(context, number, options, stack)
    # The bot, which lands with pins, has looked for a pause itself.
    if stack.unlanded and options.pins is None:
        _mention_bot(context, stack)
    try:
        _check_clone(context, landing.stack, landing.plan.changes, options, local)
        stop = landing.obstacle()
        if stop and (isinstance(stop, Refused) or (dry_run and not options.wait)):
            raise stop
        if dry_run:
            return result_of(landing, context.scope)
        if confirm and landing.plan.changes:
            options = replace(options, wait=confirm(result_of(landing, context.scope)))
            landing = read_again(context, replace(landing, options=options))
    except StacktoolError as error:
        error.result = error.result or result_of(landing, context.scope)
        raise
    return _carry_out(context, landing)


def _check_not_ended(context: Context, stack: Stack) -> None:
    """Refuse to land a pull request that was dropped or folded locally and is still open."""
    decided = context.memory.decided
    endings = ((c.number, decided[c.number].ending) for c in stack.unlanded if c.pull.is_open)
    for number, ending in endings:
        if ending and number not in local_numbers(context, stack):
            how = "folded into another change" if ending.into else "dropped from your stack"
            raise Refused(
                f"#{number} was {how}, and would land all the same",
                hint=f"Run `stacktool submit` first, or `stacktool abandon {number}`. "
                f"To land it after all, run `stacktool checkout {stack.path[-1].number}`.",
            )


def _check_not_picked_again(context: Context, change: Submitted, sha: str) -> None:
    """Refuse if the local commit brings back a reverted change, and has no new pull request."""
    commit = context.repo.objects.commit(sha)
    if is_picked_again(context.repo, commit, change):
        raise Refused(
            f"{commit.label} brings back the reverted #{change.number}, and has no pull request",
            hint="Run `stacktool submit` to open one.",
        )


def _check_clone(
    context: Context,
    stack: Stack,
    changes: Sequence[Submitted],
    options: LandOptions,
    local: str | None,
) -> None:
    """Refuse to land changes whose local commits have edits that were not submitted.

    `--as-submitted` skips this, and so does the bot, which has no commits of its own.
    """
    if options.as_submitted or options.pins is not None:
        return
    if local:
        check_submitted(context, stack, changes, local)
    else:
        check_no_edits(context, stack, changes)


def _mention_bot(context: Context, stack: Stack) -> None:
    """Tell the user if the bot's queue is paused, or has thrown out one of these changes."""
    news = queue_news(context, stack)
    mention_ejections(context, news, stack.unlanded)
    if pause := news.pause:
        context.progress.notice(
            f"{pause.news}. That holds only the bot, and not this landing. "
            "`--bot` would wait for `queue resume`."
        )


def _carry_out(context: Context, landing: Landing) -> LandResult:
    """Land the planned changes, and clean up after those that have landed, even on a refusal."""
    try:
        for latest in clear_the_way(context, landing):
            landing = latest
        method = land_by_push if landing.plan.method == "push" else land_by_merge
        for latest in method(context, landing):
            landing = latest
    except (Refused, NotYet) as stop:
        # What has landed stays landed, and the rest is left fit to review.
        stop.result = _cleaned_up(context, landing)
        raise
    except StacktoolError as error:
        error.result = result_of(landing, context.scope, Cleanup())
        raise
    return _cleaned_up(context, landing)


def _cleaned_up(context: Context, landing: Landing) -> LandResult:
    """Clean up after the changes that have landed, and return the result of the whole landing."""
    try:
        return result_of(landing, context.scope, clean_up(context, landing.stack))
    except StacktoolError as error:
        error.result = result_of(landing, context.scope, Cleanup())
        raise
