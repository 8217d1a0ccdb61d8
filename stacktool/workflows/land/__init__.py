"""`land`: put a change and all below it on trunk, bottom first."""

from collections.abc import Callable

from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.policy.landing import LandOptions
from stacktool.values import replace
from stacktool.workflows.context import Context
from stacktool.workflows.land.by_merge import land_by_merge
from stacktool.workflows.land.by_push import land_by_push
from stacktool.workflows.land.finish import finish
from stacktool.workflows.land.local import check_submitted
from stacktool.workflows.land.result import Aftermath, LandResult
from stacktool.workflows.land.run import Landing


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
        stop.result = landing.result(finish(context, landing.stack))
        raise
    except StacktoolError as error:
        error.result = landing.result(Aftermath())
        raise
    return landing.result(finish(context, landing.stack))
