"""`stacktool revert`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.land import Base, Timeout, Wait
from stacktool.cli.options import Change
from stacktool.cli.terminal import Span
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.commands.revert import RevertResult

_STYLES = {"opened": "green", "reverted": "magenta", "planned": "yellow"}


@command(WRITING_WITH_HOOKS)
def revert(
    invocation: Invocation,
    pull: Change,
    message: Annotated[
        str, Option("--message", "-m", metavar="REASON", help="Why, for the commit message.")
    ],
    land: Annotated[
        bool, Option("--land", help="Also land it, if reviews and checks allow.")
    ] = False,
    wait: Wait = False,
    timeout: Timeout = None,
    base: Base = None,
) -> "RevertResult":
    """Undo a landed change, and the landed ones that were stacked on it."""
    from stacktool.commands.revert import RevertOptions, revert
    from stacktool.policy.landing_plan import LandOptions
    from stacktool.read.naming import pull_number
    from stacktool.stack.durations import parse_duration

    def confirm(plan: "RevertResult") -> None:
        if land:
            invocation.confirm(f"Revert on {plan.trunk}?", lambda: _show(invocation, plan))

    waits = wait or timeout is not None
    if waits and not land:
        raise UsageError("without --land there is nothing to wait for", hint="Add `--land`.")
    landing = LandOptions(wait=waits, timeout=parse_duration(timeout) if timeout else None)
    options = RevertOptions(
        message, landing if land else None, trunk=base and base.removeprefix("refs/heads/")
    )
    with invocation.context(in_worktree=False) as context:
        number = pull_number(context, pull)
        return revert(context, number, options, dry_run=invocation.dry_run, confirm=confirm)


@revert.shows
def _show(invocation: Invocation, result: "RevertResult") -> None:
    terminal = invocation.terminal
    words = [
        "revert" if change.status == "planned" else change.status.replace("-", " ")
        for change in result.changes
    ]
    for change, word in zip(result.changes, words, strict=True):
        status = Span(word.ljust(max(map(len, words))), _STYLES.get(change.status, "dim"))
        number = Span(f"#{change.number}", "bold", change.url)
        by = Span(f"  {change.revert_url or ''}", link=change.revert_url)
        terminal.say([status, "  ", number, " ", change.title, by])
    opened = [change.revert_number for change in result.changes if change.status == "opened"]
    if opened and not result.landing:
        terminal.tell(Span(f"Run `stacktool land {opened[-1]}` to land the revert.", "dim"))
