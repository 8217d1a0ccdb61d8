"""`stacktool status`."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.command import READING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import ChangeOrHead
from stacktool.cli.terminal import Span
from stacktool.errors import StacktoolError, UsageError

if TYPE_CHECKING:
    from stacktool.commands.status.result import StatusResult


@command(READING)
def status(
    invocation: Invocation,
    pull: ChangeOrHead = None,
    every: Annotated[bool, Option("--all", "-a", help="Show all your open stacks.")] = False,
    watch: Annotated[
        bool, Option("--watch", "-w", help="Keep it up to date until nothing is open.")
    ] = False,
    offline: Annotated[
        bool, Option("--offline", help="Show what this clone last saw, and ask no server.")
    ] = False,
    short: Annotated[
        bool, Option("--short", help="Print one line for each stack, as for a shell prompt.")
    ] = False,
) -> "StatusResult":
    """Show the stack, its reviews and checks, and what to do next.

    `--verbose` also shows every reason why a change cannot land.
    """
    if every and pull is not None:
        raise UsageError("--all takes no pull request", hint="Keep one of them.")
    if offline and (watch or pull is not None):
        raise UsageError(
            "--offline shows the local branches, and takes no pull request and no --watch",
            hint="Keep one of them.",
        )
    if offline:
        from stacktool.commands.status.offline import last_status

        return last_status(Path.cwd(), every=every)
    try:
        return _ask_server(invocation, pull, every=every, watch=watch, short=short)
    except StacktoolError as error:
        from stacktool.commands.status.offline import offline_status

        if error.exit_status == 1 and pull is None:
            error.result = offline_status(Path.cwd(), every=every)
        if error.result:
            error.details += ("Reviews, checks and what has landed are unknown.",)
        raise


def _ask_server(
    invocation: Invocation, pull: str | None, *, every: bool, watch: bool, short: bool
) -> "StatusResult":
    """Read the status. With `watch`, keep drawing it as it changes, and return the last one."""
    from stacktool.commands import status
    from stacktool.read.naming import pull_number

    with invocation.context(writes=False) as context:
        number = None if pull is None else pull_number(context, pull)
        read = partial(status.status, context, number, every=every)
        result = read()
        if not watch:
            return result
        states = status.watch(context, result, read)
        # Ctrl-C is how a watch is meant to end.
        with suppress(KeyboardInterrupt):
            for count, result in enumerate(states):
                if not invocation.as_json:
                    invocation.terminal.start_over(is_first=not count)
                    _show(invocation, result, every=every, short=short)
        return result


@status.shows
def _show(
    invocation: Invocation,
    result: "StatusResult",
    *,
    every: bool,
    short: bool,
    watch: bool = False,
    offline: bool = False,
) -> None:
    """Draw the stacks, unless a watch has drawn them already."""
    from stacktool.cli.stack_drawing import age_of, draw_stacks, in_one_line

    terminal, verbose = invocation.terminal, invocation.verbose
    if watch:
        return
    if short:
        for stack in result.reports:
            terminal.say(in_one_line(stack, with_branch=every))
    elif offline and not result.reports:
        terminal.say("There is no stack here.")
    else:
        terminal.say(*draw_stacks(result.reports, terminal.width, verbose=verbose, every=every))
        changes = [change for stack in result.reports for change in stack.changes]
        if age := age_of(changes):
            terminal.say(Span(f"As the server had it {age}.", "dim"))
        if offline and any(change.state == "unknown" for change in changes):
            terminal.say(
                Span("Run `stacktool status` online to see the changes that are unknown.", "dim")
            )
