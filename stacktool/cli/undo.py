"""`stacktool undo`."""

from typing import TYPE_CHECKING

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import DryRun, Json, Verbose, Yes
from stacktool.cli.rewriting import back_on, offline, show_changes, show_notes

if TYPE_CHECKING:
    from stacktool.commands.undo import UndoResult


def undo(
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Take back the last rewrite of this branch. Repeat for earlier ones."""
    invocation = Invocation("undo", as_json, dry_run, yes, verbose)

    def work() -> "UndoResult":
        from stacktool.commands.undo import undo

        with offline(invocation) as engine:
            return undo(engine)

    def show(result: "UndoResult") -> None:
        show_changes(invocation.terminal, result.changes, planned=dry_run)
        verb = "Would undo" if dry_run else "Undid"
        invocation.terminal.say(f"{verb} `stacktool {result.undone}`: {back_on(result)}.")
        show_notes(invocation, result)

    invocation.run(work, show)
