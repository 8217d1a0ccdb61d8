"""`land`: put a change and all below it on trunk, bottom first."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from stacktool.commands.queue import mention_ejections, queue_news
from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.landing.by_bot import goes_by_bot, land_by_bot
from stacktool.landing.by_merge import land_by_merge
from stacktool.landing.by_push import land_by_push
from stacktool.landing.cleanup import clean_up
from stacktool.landing.out_of_turn import could_go_first, with_move_finished, with_top_first
from stacktool.landing.result import Cleanup, LandResult, result_of
from stacktool.landing.state import (
    Landing,
    clear_the_way,
    go_first,
    read_again,
    read_for_cleanup,
    start_landing,
)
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
    stack, options = read_to_land(context, number, options, local)
    return land_stack(context, stack, options, dry_run=dry_run, local=local, confirm=confirm)


def read_to_land(
    context: Context, number: int, options: LandOptions, local: str | None
) -> tuple[Stack, LandOptions]:
    """Read the stack up to `number`, and return it and the options with a `command` for hints."""
    context.progress.step("Reading the stack")
    is_named = not local or local != stack_top(context.repo)
    command = f"stacktool land {number}" if is_named else options.command
    command += options.mode_flags + " --as-submitted" * options.as_submitted
    stack = read_remote_stack(context, number, trunk=options.trunk, verdicts=True)
    _check_not_ended(context, with_top_first(stack) if options.only else stack)
    if local:
        _check_not_picked_again(context, stack.known[number], local)
    return stack, replace(options, command=command)


def land_stack(
    context: Context,
    stack: Stack,
    options: LandOptions,
    *,
    dry_run: bool,
    local: str | None,
    confirm: Callable[[LandResult], bool] | None,
) -> LandResult:
    """Do the work of `land`, on the stack and the options that `read_to_land` has returned."""
    if goes_by_bot(context, stack, options):
        check_clone(context, stack, stack.unlanded, options, local)
        return land_by_bot(context, stack, options, dry_run=dry_run, confirm=confirm)
    if options.only and not dry_run:
        stack = with_move_finished(context, stack)
    with planned_landing(context, stack, options) as landing:
        check_clone(context, landing.stack, landing.plan.changes, options, local)
        stop = landing.obstacle()
        if stop and (isinstance(stop, Refused) or (dry_run and not options.wait)):
            raise _with_way_past(context, landing, stop)
        if dry_run:
            return result_of(landing, context.scope)
        if confirm and landing.plan.changes:
            options = replace(options, wait=confirm(result_of(landing, context.scope)))
            landing = read_again(context, replace(landing, options=options))
    return _carry_out(context, landing)


@contextmanager
def planned_landing(context: Context, stack: Stack, options: LandOptions) -> Iterator[Landing]:
    """Plan the landing of the stack. An error inside the block gets that plan as its result."""
    landing = start_landing(context, stack.path[-1].number, options, stack)
    # The bot, which lands with pins, has looked for a pause itself.
    if stack.unlanded and options.pins is None:
        _mention_bot(context, stack)
    try:
        yield landing
    except StacktoolError as error:
        error.result = error.result or result_of(landing, context.scope)
        raise


def _with_way_past(context: Context, landing: Landing, stop: StacktoolError) -> StacktoolError:
    """Return the refusal, which now also names an approved change that `--only` would land."""
    if landing.options.pins is None:
        notes = could_go_first(context, landing.first, landing.verdicts)
        stop.details += tuple(f"#{number}: {note}" for number, note in notes.items())
    return stop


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


def check_clone(
    context: Context,
    stack: Stack,
    changes: Sequence[Submitted],
    options: LandOptions,
    local: str | None,
) -> None:
    """Refuse to land changes whose local commits have edits that were not submitted.

    `--as-submitted` skips this, and so does a landing of pins, which were made earlier. With
    `--only`, the order of the local commits is of no account.
    """
    if options.as_submitted or options.pins is not None:
        return
    if local and not options.only:
        check_submitted(context, stack, changes, local, options.mode_flags)
    else:
        check_no_edits(context, stack, changes, options.mode_flags)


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
        for stage in (clear_the_way, go_first, _land_by_method):
            for latest in stage(context, landing):
                landing = latest
    except (Refused, NotYet) as stop:
        # What has landed stays landed, and the rest is left fit to review.
        stop.result = _cleaned_up(context, landing)
        raise
    except StacktoolError as error:
        error.result = result_of(landing, context.scope, Cleanup())
        raise
    return _cleaned_up(context, landing)


def _land_by_method(context: Context, landing: Landing) -> Iterator[Landing]:
    """Land the planned changes by the planned method, and yield each new state."""
    return (land_by_push if landing.plan.method == "push" else land_by_merge)(context, landing)


def _cleaned_up(context: Context, landing: Landing) -> LandResult:
    """Clean up after the changes that have landed, and return the result of the whole landing."""
    try:
        if not landing.has_all_bystanders:
            # If the stack has moved to another trunk, the last reading has to do.
            with suppress(Refused):
                landing = read_for_cleanup(context, landing)
        cleanup = clean_up(context, landing.stack, landing.approvals)
        return result_of(landing, context.scope, cleanup)
    except StacktoolError as error:
        error.result = result_of(landing, context.scope, Cleanup())
        raise
