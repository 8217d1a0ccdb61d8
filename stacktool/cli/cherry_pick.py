"""`stacktool cherry-pick`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import DryRun, Json, Verbose, Yes
from stacktool.cli.rewriting import Abort, Continue, NamedChange, required, run_rewrite

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


def cherry_pick(
    pull: NamedChange = None,
    stack: Annotated[bool, Option("--stack", "-s", help="Also pick the changes below.")] = False,
    no_fetch: Annotated[
        bool, Option("--no-fetch", help="Pick the author's commit as this clone last fetched it.")
    ] = False,
    resume: Continue = False,
    abort: Abort = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Put a pull request's change on top of HEAD."""
    invocation = Invocation("cherry-pick", as_json, dry_run, yes, verbose)

    def begin() -> "RewriteResult":
        from stacktool.commands.cherry_pick import cherry_pick

        name = required(pull, "a pull request", "cherry-pick 123")
        with invocation.context() as context:
            return cherry_pick(
                context, name, whole_stack=stack, fetch=not no_fetch, dry_run=dry_run
            )

    run_rewrite(invocation, begin, resume, abort)
