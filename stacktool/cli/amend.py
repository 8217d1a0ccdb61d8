"""`stacktool amend`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import ChangeOrHead, DryRun, Json, NoVerify, Verbose, Yes
from stacktool.cli.rewriting import (
    Abort,
    AllEdits,
    Continue,
    UpdateRefs,
    offline,
    run_rewrite,
)

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


def amend(
    change: ChangeOrHead = None,
    message: Annotated[
        list[str] | None,
        Option("--message", "-m", metavar="TEXT", help="Reword it instead. Repeat for paragraphs."),
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="Change the title alone.")] = None,
    edit: Annotated[bool, Option("--edit", "-e", help="Reword it in git's editor.")] = False,
    every: AllEdits = False,
    update_refs: UpdateRefs = None,
    resume: Continue = False,
    abort: Abort = False,
    no_verify: NoVerify = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Fold the staged edits into any commit of the stack, or reword it."""
    invocation = Invocation("amend", as_json, dry_run, yes, verbose, no_verify)

    def begin() -> "RewriteResult":
        from stacktool.commands.amend import AmendOptions, amend

        options = AmendOptions("\n\n".join(message) if message else None, title, edit, every)
        with offline(invocation, update_refs) as engine:
            return amend(engine, "HEAD" if change is None else change, options)

    run_rewrite(invocation, begin, resume, abort)
