"""`stacktool amend`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import ChangeOrHead
from stacktool.cli.rewriting import (
    Abort,
    AllEdits,
    Continue,
    UpdateRefs,
    end_conflict,
    git_editor,
    show_rewrite,
)

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


@command(WRITING_WITH_HOOKS, show_rewrite)
def amend(
    invocation: Invocation,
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
) -> "RewriteResult":
    """Fold the staged edits into any commit of the stack, or reword it."""
    from stacktool.commands.amend import AmendOptions, amend

    if resume or abort:
        return end_conflict(invocation, resume, abort)
    options = AmendOptions("\n\n".join(message) if message else None, title, edit, every)
    with git_editor(invocation, update_refs) as editor:
        return amend(editor, "HEAD" if change is None else change, options)
