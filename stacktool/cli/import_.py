"""`stacktool import`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import DryRun, Json, Verbose, Yes
from stacktool.cli.rewriting import run_rewrite

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


def import_(
    pull: Annotated[
        str | None,
        Argument(metavar="[PR]", help="The top pull request. By default, the current branch's."),
    ] = None,
    branch: Annotated[
        str | None, Option("--branch", "-b", metavar="NAME", help="By default, pr-NUMBER.")
    ] = None,
    base: Annotated[
        str | None, Option("--base", "-B", metavar="BRANCH", help="The trunk at which to stop.")
    ] = None,
    after: Annotated[
        list[str] | None,
        Option(metavar="PR:COMMIT", help="The commit after which that one's own work begins."),
    ] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Turn pull requests from ordinary branches into a stack, with their reviews."""
    invocation = Invocation("import", as_json, dry_run, yes, verbose)

    def begin() -> "RewriteResult":
        from stacktool.commands.importing import import_pulls

        with invocation.context() as context:
            return import_pulls(
                context, pull, branch=branch, base=base, after=after or (), dry_run=dry_run
            )

    run_rewrite(invocation, begin)
