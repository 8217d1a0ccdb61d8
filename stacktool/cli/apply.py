"""`stacktool apply`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stacktool.cli import completion
from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import (
    THREAD,
)
from stacktool.cli.rewriting import show_changes, show_notes, show_rewrite
from stacktool.cli.terminal import Span
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.commands.review.apply import ApplyResult

_WHY = {
    "applied-before": "it is in the commit already",
    "no-suggestion": "it suggests nothing",
    "several": "it offers several versions",
    "not-new-lines": "it is on a deleted line or on a whole file",
    "not-in-branch": "its change is not in this branch",
    "outsider": "its author is not known to have write access, so name it by its id",
    "changed": "its lines have changed since",
    "changed-above": "a later commit changes its lines",
    "overlaps": "another suggestion has the same lines",
}


@command(WRITING_WITH_HOOKS)
def apply(
    invocation: Invocation,
    threads: Annotated[
        list[str] | None,
        Argument(metavar="[ID]...", autocompletion=completion.threads, help=THREAD),
    ] = None,
    every: Annotated[
        bool, Option("--all", "-a", help="All that are unresolved, and from people who can write.")
    ] = False,
) -> "ApplyResult":
    """Fold reviewers' suggested changes into the right commits."""
    from stacktool.commands.review.apply import apply

    if every == bool(threads):
        raise UsageError(
            "name some threads, or else give --all",
            hint="`stacktool comments` lists their ids.",
        )
    with invocation.context() as context:
        return apply(context, threads or (), dry_run=invocation.dry_run)


@apply.shows
def _show(invocation: Invocation, result: "ApplyResult") -> None:
    terminal = invocation.terminal
    if result.conflicts:
        # A hook's edits to one commit conflict with a commit above it.
        show_rewrite(invocation, result)
        return
    taken = [one for one in result.suggestions if not one.reason]
    below = {
        row.before or "": [
            f"{s.id}  {s.path}, from {s.author}" for s in taken if s.commit == row.before
        ]
        for row in result.changes
    }
    show_changes(terminal, result.changes if taken else (), planned=invocation.dry_run, below=below)
    for one in result.suggestions:
        if one.reason:
            terminal.say(f"Left {one.id} on {one.path}: {_WHY[one.reason]}.")
    if not result.suggestions:
        terminal.say("No unresolved thread has a suggestion.")
    show_notes(invocation, result)
    if taken and not invocation.dry_run:
        terminal.tell(Span("Run `stacktool submit` to update the pull requests.", "dim"))
