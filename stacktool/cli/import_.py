"""`stacktool import`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stacktool.cli import completion
from stacktool.cli.command import WRITING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.rewriting import show_rewrite

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


@command(WRITING, show_rewrite)
def import_(
    invocation: Invocation,
    pull: Annotated[
        str | None,
        Argument(metavar="[PR]", help="The top pull request. By default, the current branch's."),
    ] = None,
    branch: Annotated[
        str | None, Option("--branch", "-b", metavar="NAME", help="By default, pr-NUMBER.")
    ] = None,
    base: Annotated[
        str | None,
        Option(
            "--base",
            "-B",
            metavar="BRANCH",
            autocompletion=completion.remote_branches,
            help="The trunk at which to stop.",
        ),
    ] = None,
    after: Annotated[
        list[str] | None,
        Option(
            metavar="PR:COMMIT", help="The commit after which that pull request's own work begins."
        ),
    ] = None,
) -> "RewriteResult":
    """Turn pull requests from ordinary branches into a stack, with their reviews."""
    from stacktool.commands.importing import import_pulls

    with invocation.context() as context:
        return import_pulls(
            context, pull, branch=branch, base=base, after=after or (), dry_run=invocation.dry_run
        )
