"""`stacktool ui`."""

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import NoVerify
from stacktool.cli.rewriting import UpdateRefs
from stacktool.errors import UsageError


def ui(update_refs: UpdateRefs = None, no_verify: NoVerify = False) -> None:
    """See and reshape your stacks on a full screen."""
    invocation = Invocation("ui", no_verify=no_verify)

    def work() -> None:
        if not (invocation.terminal.is_interactive and invocation.terminal.has_screen):
            raise UsageError(
                "this command needs a terminal",
                hint="A script can use `stacktool status --json`, `move`, `fold` and the others.",
            )
        from stacktool.cli.ui.errands import run_ui

        run_ui(invocation, update_refs)

    invocation.run(work, lambda nothing: None)
