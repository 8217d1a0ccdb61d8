"""`stacktool undo`."""

from typing import TYPE_CHECKING

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import DryRun, Json, Verbose, Yes
from stacktool.cli.rewriting import offline, show_changes, show_notes

if TYPE_CHECKING:
    from stacktool.workflows.local.undo import UndoResult


def undo(
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Take back the last local rewrite of this branch. Run it again for the one before."""
    invocation = Invocation("undo", as_json, dry_run, yes, verbose)

    def work() -> "UndoResult":
        from stacktool.workflows.local.undo import undo

        with offline(invocation) as engine:
            return undo(engine)

    def show(result: "UndoResult") -> None:
        show_changes(invocation.terminal, result.changes, planned=dry_run)
        verb, place = "Would undo" if dry_run else "Undid", result.branch or "a detached HEAD"
        invocation.terminal.say(
            f"{verb} `stacktool {result.undone}`: back on {place}, at {(result.after or '')[:7]}."
        )
        show_notes(invocation, result)

    invocation.run(work, show)
