"""`stacktool unresolve`."""

from typing import TYPE_CHECKING

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import (
    DryRun,
    Json,
    Threads,
    Verbose,
    Yes,
)
from stacktool.cli.resolve import show_resolved

if TYPE_CHECKING:
    from stacktool.commands.review.answers import ResolveResult


def unresolve(
    threads: Threads,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Open resolved threads again."""
    invocation = Invocation("unresolve", as_json, dry_run, yes, verbose)

    def work() -> "ResolveResult":
        from stacktool.commands.review.answers import set_resolved

        with invocation.context(writes=False) as context:
            return set_resolved(context, threads, False, dry_run=dry_run)

    invocation.run(work, lambda result: show_resolved(invocation, result))
