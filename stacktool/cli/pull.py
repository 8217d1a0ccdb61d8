"""`stacktool pull`."""

from typing import TYPE_CHECKING

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import DryRun, Json, Verbose, Yes
from stacktool.cli.rewriting import Abort, Continue, UpdateRefs, run_rewrite

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


def pull(
    update_refs: UpdateRefs = None,
    resume: Continue = False,
    abort: Abort = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Fold in suggestions and edits made on the web or in other clones."""
    invocation = Invocation("pull", as_json, dry_run, yes, verbose)

    def begin() -> "RewriteResult":
        from stacktool.commands.pull import pull

        with invocation.context() as context:
            return pull(context, dry_run=dry_run, update_refs=update_refs)

    run_rewrite(invocation, begin, resume, abort)
