"""`stacktool status`."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import ChangeOrHead, Json
from stacktool.errors import StacktoolError, UsageError

if TYPE_CHECKING:
    from stacktool.commands.status.result import StackReport, StatusResult


def status(
    pull: ChangeOrHead = None,
    every: Annotated[bool, Option("--all", "-a", help="Show all your open stacks.")] = False,
    watch: Annotated[
        bool, Option("--watch", "-w", help="Keep it up to date until nothing is open.")
    ] = False,
    as_json: Json = False,
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="Show every reason, request and git command.")
    ] = False,
) -> None:
    """Show the stack, its reviews and checks, and what to do next."""
    invocation = Invocation("status", as_json, verbose=verbose)
    terminal = invocation.terminal
    # The text is drawn from these trees. JSON has them as flat lists.
    reports: list[StackReport] = []

    def show(result: object = None) -> None:
        from stacktool.cli.stack_drawing import draw_stacks

        terminal.say(*draw_stacks(reports, terminal.width, verbose=verbose, every=every))

    def work() -> "StatusResult":
        from stacktool.commands.status.offline import offline_status
        from stacktool.commands.status.result import flattened

        try:
            read_online()
        except StacktoolError as error:
            if error.exit_status == 1 and pull is None:
                reports[:] = offline_status(Path.cwd(), every=every)
                error.result = flattened(reports) if reports else None
            if error.result:
                error.details += ("Reviews, checks and what has landed are unknown.",)
            raise
        return flattened(reports)

    def read_online() -> None:
        from stacktool.commands import status
        from stacktool.read.naming import pull_number

        if every and pull is not None:
            raise UsageError("--all takes no pull request", hint="Keep one of them.")
        with invocation.context(writes=False) as context:
            number = None if pull is None else pull_number(context, pull)
            read = partial(status.status, context, number, every=every)
            reports[:] = first = read()
            if not watch:
                return
            # Ctrl-C is how a watch is meant to end.
            with suppress(KeyboardInterrupt):
                for count, latest in enumerate(status.watch(context, first, read)):
                    reports[:] = latest
                    if not as_json:
                        terminal.start_over(is_first=not count)
                        show()

    invocation.run(work, (lambda result: None) if watch else show)
