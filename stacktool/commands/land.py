"""`land`: put a change and all below it on trunk, bottom first."""

from collections.abc import Callable, Sequence
from itertools import zip_longest

from stacktool.commands.queue import mention_ejections, queue_news
from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.landing.by_bot import goes_by_bot, land_by_bot
from stacktool.landing.by_merge import land_by_merge
from stacktool.landing.by_push import land_by_push
from stacktool.landing.cleanup import clean_up
from stacktool.landing.native import looking_ahead
from stacktool.landing.result import Cleanup, LandResult
from stacktool.landing.run import Landing
from stacktool.policy.landing import LandOptions
from stacktool.read.local import with_commits
from stacktool.read.offline import numbers_in
from stacktool.read.remote import read_remote_stack
from stacktool.stack.model import Stack, Submitted
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.pending import check_not_pending, stack_top


def land(
    context: Context,
    number: int,
    options: LandOptions,
    *,
    dry_run: bool = False,
    local: str | None = None,
    confirm: Callable[[LandResult], bool] | None = None,
) -> LandResult:
    """An error carries the result so far. `confirm` sees the plan, and raises to stop it.

    It returns whether to wait. `local` is the commit by which the user named the change.
    """
    context.progress.step("Reading the stack")
    if not local or local != stack_top(context.repo):
        options = replace(options, command=f"stacktool land {number}")
    with looking_ahead(context, number):
        stack = read_remote_stack(context, number, trunk=options.trunk, verdicts=True)
        _check_not_ended(context, stack)
        if goes_by_bot(context, stack, options):
            if local:
                check_submitted(context, stack, stack.unlanded, local)
            return land_by_bot(context, stack, options, dry_run=dry_run, confirm=confirm)
        landing = Landing(context, number, options, stack)
    # The bot, which lands with pins, has looked for a pause itself.
    if stack.unlanded and options.pins is None:
        _mention_bot(context, stack)
    try:
        if local:
            check_submitted(context, landing.stack, landing.plan.changes, local)
        stop = landing.obstacle()
        if stop and (isinstance(stop, Refused) or (dry_run and not options.wait)):
            raise stop
        if dry_run:
            return landing.result()
        if confirm and landing.plan.changes:
            landing.options = replace(options, wait=confirm(landing.result()))
            landing.refresh()
    except StacktoolError as error:
        error.result = error.result or landing.result()
        raise
    return _carry_out(landing)


def _check_not_ended(context: Context, stack: Stack) -> None:
    """A number takes what the forge has, but not what the user has told us to close."""
    decided = context.memory.decided
    endings = ((c.number, decided[c.number].ending) for c in stack.unlanded if c.pull.is_open)
    for number, ending in endings:
        if ending and number not in _local_numbers(context, stack):
            how = "folded into another change" if ending.into else "dropped from your stack"
            raise Refused(
                f"#{number} was {how}, and would land all the same",
                hint=f"Run `stacktool submit` first, or `stacktool abandon {number}`. "
                f"To land it after all, run `stacktool checkout {stack.path[-1].number}`.",
            )


def _local_numbers(context: Context, stack: Stack) -> list[int]:
    return numbers_in(with_commits(context, stack, stack_top(context.repo)).local)


def _mention_bot(context: Context, stack: Stack) -> None:
    news = queue_news(context, stack)
    mention_ejections(context, news, stack.unlanded)
    if pause := news.pause:
        context.progress.notice(
            f"{pause.news}. That holds only the bot, and not this landing. "
            "`--bot` would wait for `queue resume`."
        )


def _carry_out(landing: Landing) -> LandResult:
    try:
        landing.clear_the_way()
        (land_by_push if landing.plan.method == "push" else land_by_merge)(landing)
    except (Refused, NotYet) as stop:
        # What has landed stays landed, and the rest is left fit to review.
        stop.result = _cleaned_up(landing)
        raise
    except StacktoolError as error:
        error.result = landing.result(Cleanup())
        raise
    return _cleaned_up(landing)


def _cleaned_up(landing: Landing) -> LandResult:
    try:
        return landing.result(clean_up(landing.context, landing.stack))
    except StacktoolError as error:
        error.result = landing.result(Cleanup())
        raise


def check_submitted(context: Context, stack: Stack, changes: Sequence[Submitted], top: str) -> None:
    """`land` takes what the forge has. Whoever lands a commit expects that to be what they see."""
    check_not_pending(context.repo)
    stack = with_commits(context, stack, top)
    local = {c.link.number: c for c in stack.local if c.remote and _is_pending(c.remote)}
    for change, number in zip_longest(filter(_is_pending, changes), local):
        if change is None:
            return
        if change.number != number:
            is_kept = change.number in (*local, *_local_numbers(context, stack))
            done = "moved in" if is_kept else "dropped from"
            raise _unsubmitted(stack, f"#{change.number} was {done} your stack since you submitted")
        if (drift := local[number].drift) and drift.edited:
            problem = f"#{number} has local edits that were never submitted"
            raise _unsubmitted(stack, problem, local[number].commit.label)


def _is_pending(change: Submitted) -> bool:
    """An ordinary pull request has no local commit to compare with."""
    return change.is_pending and bool(change.revisions) and not change.is_ordinary


def _unsubmitted(stack: Stack, problem: str, *details: str) -> Refused:
    return Refused(
        problem,
        details=details,
        rerun="Run `stacktool submit` first, or land what was submitted with "
        f"`stacktool land {stack.path[-1].number}`.",
    )
