"""`stacktool continue` and `stacktool abort`."""

from typing import TYPE_CHECKING

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import DryRun, Json, NoVerify, Verbose, Yes
from stacktool.cli.rewriting import end_conflict, show_rewrite
from stacktool.cli.sync import resumed, show_sync

if TYPE_CHECKING:
    from stacktool.commands.sync import SyncResult
    from stacktool.stack.rewrites import RewriteResult


def continue_(
    no_verify: NoVerify = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Go on with the command that stopped, now that the conflict is resolved."""
    invocation = Invocation("continue", as_json, dry_run, yes, verbose, no_verify)

    def work() -> "RewriteResult | SyncResult":
        return resumed(invocation)

    invocation.run(work, lambda result: show_sync(invocation, result))


def abort(
    dry_run: DryRun = False, as_json: Json = False, yes: Yes = False, verbose: Verbose = False
) -> None:
    """Give up the command that stopped at a conflict, and put everything back."""
    invocation = Invocation("abort", as_json, dry_run, yes, verbose)

    def work() -> "RewriteResult":
        return end_conflict(invocation, resume=False, abort=True)

    invocation.run(work, lambda result: show_rewrite(invocation, result, aborted=True))
