"""`stacktool unlink`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from stacktool.cli import completion
from stacktool.cli.command import WRITING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.rewriting import UpdateRefs, local_editor, show_rewrite

if TYPE_CHECKING:
    from stacktool.stack.rewrites import RewriteResult


@command(WRITING, show_rewrite)
def unlink(
    invocation: Invocation,
    commits: Annotated[
        list[str] | None,
        Argument(
            metavar="[CHANGE]...",
            autocompletion=completion.changes,
            help="Commits or pull requests. By default, all.",
        ),
    ] = None,
    update_refs: UpdateRefs = None,
) -> "RewriteResult":
    """Detach commits from their pull requests, so that they get new ones."""
    from stacktool.commands.unlink import unlink

    with local_editor(invocation, update_refs) as editor:
        return unlink(editor, commits or ())
