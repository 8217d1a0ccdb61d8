"""`stacktool unlink`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import DryRun, Json, Verbose, Yes
from stacktool.cli.rewriting import UpdateRefs, offline, show_rewrite

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


def unlink(
    commits: Annotated[
        list[str] | None,
        Argument(metavar="[CHANGE]...", help="Commits or pull requests. By default, all."),
    ] = None,
    update_refs: UpdateRefs = None,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Detach commits from their pull requests, so that they get new ones."""
    invocation = Invocation("unlink", as_json, dry_run, yes, verbose)

    def work() -> "RewriteResult":
        from stacktool.commands.unlink import unlink

        with offline(invocation, update_refs) as engine:
            return unlink(engine, commits or ())

    invocation.run(work, lambda result: show_rewrite(invocation, result))
