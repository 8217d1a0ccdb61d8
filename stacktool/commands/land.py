"""`land`: put a change and all below it on trunk, bottom first."""

from collections.abc import Callable, Sequence
from itertools import zip_longest

from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.landing.by_merge import land_by_merge
from stacktool.landing.by_push import land_by_push
from stacktool.landing.cleanup import clean_up
from stacktool.landing.result import Cleanup, LandResult
from stacktool.landing.run import Landing
from stacktool.policy.landing import LandOptions
from stacktool.read.drift import compare
from stacktool.read.remote import RemoteStack
from stacktool.stack.links import read_link
from stacktool.stack.model import Submitted
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.pending import check_not_pending


def land(
    context: Context,
    number: int,
    options: LandOptions,
    *,
    dry_run: bool = False,
    from_head: bool = False,
    confirm: Callable[[LandResult], None] | None = None,
) -> LandResult:
    """An error carries the result so far. `confirm` sees the plan, and raises to stop it.

    `from_head` says that the user means the stack that is checked out.
    """
    context.progress.step("Reading the stack")
    options = options if from_head else replace(options, command=f"stacktool land {number}")
    landing = Landing(context, number, options)
    try:
        if from_head:
            check_submitted(context, landing.stack, landing.plan.changes)
        stop = landing.obstacle()
        if stop and (isinstance(stop, Refused) or (dry_run and not options.wait)):
            raise stop
        if dry_run:
            return landing.result()
        if confirm and landing.plan.changes and (options.wait or not stop):
            confirm(landing.result())
            landing.refresh()
    except StacktoolError as error:
        error.result = error.result or landing.result()
        raise
    return _carry_out(landing)


def _carry_out(landing: Landing) -> LandResult:
    context = landing.context
    try:
        landing.clear_the_way()
        (land_by_push if landing.plan.method == "push" else land_by_merge)(landing)
    except (Refused, NotYet) as stop:
        # What has landed stays landed, and the rest is left fit to review.
        stop.result = landing.result()
        stop.result = landing.result(clean_up(context, landing.stack))
        raise
    except StacktoolError as error:
        error.result = landing.result(Cleanup())
        raise
    return landing.result(clean_up(context, landing.stack))


def check_submitted(context: Context, stack: RemoteStack, changes: Sequence[Submitted]) -> None:
    """`land` takes what the forge has. A user who lands `HEAD` expects that to be what they see."""
    check_not_pending(context.repo)
    number_of = context.number_of(stack.view)
    commits = context.repo.history.commits(stack.trunk_tip, "HEAD")
    linked = ((read_link(commit.text, number_of).number, commit) for commit in commits)
    pending = {change.number for change in stack.known.values() if _is_pending(change)}
    local = {number: commit for number, commit in linked if number in pending}
    for change, number in zip_longest(filter(_is_pending, changes), local):
        if change is None:
            return
        if change.number != number:
            done = "moved in" if change.number in local else "dropped from"
            raise _unsubmitted(stack, f"#{change.number} was {done} your stack since you submitted")
        commit = local[number]
        objects = context.repo.objects
        if commit.parents and compare(objects, commit, change.revisions, change.orig).edited:
            problem = f"#{number} has local edits that were never submitted"
            raise _unsubmitted(stack, problem, commit.label)


def _is_pending(change: Submitted) -> bool:
    """An ordinary pull request has no local commit to compare with."""
    is_ours = change.slot or change.is_stacked_in_fork
    return bool(is_ours and change.revisions and change.pull.is_open and not change.landed)


def _unsubmitted(stack: RemoteStack, problem: str, *details: str) -> Refused:
    return Refused(
        problem,
        details=details,
        rerun="Run `stacktool submit` first, or land what was submitted with "
        f"`stacktool land {stack.changes[-1].number}`.",
    )
