"""`stacktool amend`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import DryRun, Json, Verbose, Yes
from stacktool.cli.rewriting import Abort, Continue, NamedChange, offline, required, run_rewrite

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


def amend(
    change: NamedChange = None,
    message: Annotated[
        list[str] | None,
        Option("--message", "-m", metavar="TEXT", help="Reword it instead. Repeat for paragraphs."),
    ] = None,
    resume: Continue = False,
    abort: Abort = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Fold the staged edits into any commit of the stack, or reword it."""
    invocation = Invocation("amend", as_json, dry_run, yes, verbose)

    def begin() -> "RewriteResult":
        from stacktool.commands.amend import amend

        name = required(change, "a commit or a pull request", "amend HEAD~1")
        with offline(invocation) as engine:
            return amend(engine, name, "\n\n".join(message) if message else None)

    run_rewrite(invocation, begin, resume, abort)
