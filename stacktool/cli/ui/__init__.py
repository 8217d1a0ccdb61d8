"""`stacktool ui`."""

from stacktool.cli.command import command
from stacktool.cli.invocation import Invocation
from stacktool.cli.rewriting import UpdateRefs
from stacktool.errors import UsageError


@command(("no_verify",))
def ui(invocation: Invocation, update_refs: UpdateRefs = None) -> None:
    """See and reshape your stacks on a full screen."""
    if not (invocation.terminal.is_interactive and invocation.terminal.has_screen):
        raise UsageError(
            "this command needs a terminal",
            hint="A script can use `stacktool status --json`, `move`, `fold` and the others.",
        )
    from stacktool.cli.ui.actions import run_ui

    run_ui(invocation, update_refs)
