"""`stacktool continue` and `stacktool abort`."""

from functools import partial
from typing import TYPE_CHECKING

from stacktool.cli.command import WRITING, WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.rewriting import end_conflict, show_rewrite
from stacktool.cli.sync import resumed, show_sync

if TYPE_CHECKING:
    from stacktool.commands.sync import SyncResult
    from stacktool.stack.rewrites import RewriteResult


@command(WRITING_WITH_HOOKS, show_sync)
def continue_(invocation: Invocation) -> "RewriteResult | SyncResult":
    """Go on with the command that stopped, now that the conflict is resolved."""
    return resumed(invocation)


@command(WRITING, partial(show_rewrite, abort=True))
def abort(invocation: Invocation) -> "RewriteResult":
    """Give up the command that stopped at a conflict, and put everything back."""
    return end_conflict(invocation, resume=False, abort=True)
