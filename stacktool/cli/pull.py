"""`stacktool pull`."""

from typing import TYPE_CHECKING

from stacktool.cli.command import WRITING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.rewriting import Abort, Continue, UpdateRefs, end_conflict, show_rewrite

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


@command(WRITING, show_rewrite)
def pull(
    invocation: Invocation,
    update_refs: UpdateRefs = None,
    resume: Continue = False,
    abort: Abort = False,
) -> "RewriteResult":
    """Fold in suggestions and edits made on the web or in other clones."""
    from stacktool.commands.pull import pull

    if resume or abort:
        return end_conflict(invocation, resume, abort)
    with invocation.context() as context:
        return pull(context, dry_run=invocation.dry_run, update_refs=update_refs)
