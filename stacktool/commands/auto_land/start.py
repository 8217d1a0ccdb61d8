"""`land --auto`: pin the stack as it is now, and leave its landing to the bot or to a process."""

import os
import shlex
import sys
from collections.abc import Callable

from stacktool import clock, detached
from stacktool.commands.land import check_clone, land_stack, planned_landing, read_to_land
from stacktool.errors import NotYet, Refused, StacktoolError
from stacktool.landing.by_bot import goes_by_bot
from stacktool.landing.result import LandResult, result_of
from stacktool.landing.state import Landing
from stacktool.policy.landing_plan import AwaitsPeople, LandOptions
from stacktool.values import replace
from stacktool.workspace.auto_landings import AutoFile, AutoLanding, auto_landings
from stacktool.workspace.context import Context

_KEPT_SECONDS = 30 * 24 * 3600


def land_automatically(
    context: Context,
    number: int,
    options: LandOptions,
    *,
    dry_run: bool = False,
    local: str | None = None,
    confirm: Callable[[LandResult], bool] | None = None,
) -> LandResult:
    """Have a pull request and those below it landed once they pass, and return without waiting.

    What only a new patch or somebody's change of mind would clear is refused now. `local` and
    `confirm` are as for `land`.
    """
    stack, options = read_to_land(context, number, options, local)
    if goes_by_bot(context, stack, options) or not stack.unlanded:
        return land_stack(context, stack, options, dry_run=dry_run, local=local, confirm=confirm)
    with planned_landing(context, stack, options) as landing:
        check_clone(context, stack, landing.first.unlanded, options, local)
        if (stop := landing.obstacle()) and not isinstance(stop, NotYet | AwaitsPeople):
            raise stop
        superseded = _superseded(context, landing)
        plan = replace(result_of(landing, context.scope), left_to="process")
        if context.repo.hooks.will_run("pre-push"):
            context.progress.notice("The background process runs no hooks, and so no `pre-push`.")
        if dry_run:
            return plan
        if confirm:
            confirm(plan)
    file = AutoFile.of(context, number)
    for other in superseded - {file}:
        other.replace_with(None)
    file.replace_with(_record(context, landing))
    _start_process(context, file)
    return plan


def _superseded(context: Context, landing: Landing) -> set[AutoFile]:
    """Return the earlier landings whose place this one takes, and those that ended long ago.

    Refuse if one is under way for some of these changes and for others too. It would be called off
    for the others, without a word from the user about them.
    """
    found, long_ago = set(), clock.now() - _KEPT_SECONDS
    landed = {number for number, change in landing.stack.known.items() if change.landed}
    for file, record in auto_landings(context).items():
        if record.pins.keys().isdisjoint(landing.pins):
            if record.state != "waiting" and file.path.stat().st_mtime < long_ago:
                found.add(file)
            continue
        if file.number not in {*landing.pins, *landed} and file.is_alive:
            shared = min(record.pins.keys() & landing.pins.keys())
            raise Refused(
                f"#{shared} is already waiting to land, with #{file.number}",
                hint=f"Let that finish, or run `stacktool land {file.number} --cancel` first.",
            )
        found.add(file)
    return found


def _record(context: Context, landing: Landing) -> AutoLanding:
    """Return all that the process needs to know, and how to ask for the same landing again."""
    options, gate = landing.options, landing.options.gate
    flags = {
        "--no-bot": options.via == "self",
        "--passing": options.passing,
        "--as-submitted": options.as_submitted,
        "--admin": gate.admin,
        "--ignore-freeze": gate.ignore_freeze,
        f"--method {options.method}": options.method,
        f"--base {shlex.quote(options.trunk or '')}": options.trunk,
        f"--ignore-checks {shlex.quote(gate.ignore_checks or '')}": gate.ignore_checks,
    }
    given = (flag for flag, is_given in flags.items() if is_given)
    return AutoLanding(
        repository=context.memory.repository,
        trunk=landing.stack.trunk,
        pins=dict(landing.pins),
        command=" ".join([f"stacktool land {landing.number}{options.mode_flags}", *given]),
        method=options.method,
        only=options.only,
        passing=options.passing,
        as_submitted=options.as_submitted,
        ignore_checks=gate.ignore_checks,
        admin=gate.admin,
        ignore_freeze=gate.ignore_freeze,
        deadline=None if options.timeout is None else clock.now() + options.timeout,
    )


def _start_process(context: Context, file: AutoFile) -> None:
    """Start the process for a record, and return once it is at work.

    It runs in git's common directory, so that any worktree can be deleted meanwhile. It finds its
    token as this command did, which is why it gets the whole environment.
    """
    folder = context.repo.common_dir
    command = [sys.executable, "-P", "-m", f"{__package__}.process", str(file.path)]
    env = {**os.environ, "GIT_DIR": str(folder), "GIT_TERMINAL_PROMPT": "0"}
    if not detached.start(command, folder, env, lambda: file.is_alive):
        file.replace_with(None)
        raise StacktoolError(
            "the background process did not start",
            details=[shlex.join(command)],
            hint="Run that to see why, or land with `--wait`.",
        )
