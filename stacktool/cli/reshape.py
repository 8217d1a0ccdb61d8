"""`stacktool move`, `fold`, `drop` and `restack`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli import completion
from stacktool.cli.command import WRITING, WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import Change
from stacktool.cli.rewriting import UpdateRefs, git_editor, show_rewrite
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.commands.reshape import Where
    from stacktool.stack.rewrites import RewriteResult


@command(WRITING, show_rewrite)
def move(
    invocation: Invocation,
    change: Change,
    above: Annotated[
        str | None,
        Option(metavar="OTHER", autocompletion=completion.changes, help="Put it on that change."),
    ] = None,
    below: Annotated[
        str | None,
        Option(
            metavar="OTHER", autocompletion=completion.changes, help="Put it under that change."
        ),
    ] = None,
    top: Annotated[bool, Option("--top", help="Put it at the top.")] = False,
    bottom: Annotated[bool, Option("--bottom", help="Put it at the bottom.")] = False,
    to: Annotated[
        str | None,
        Option(
            metavar="BRANCH",
            autocompletion=completion.local_branches,
            help="Put it on top of another branch, or on trunk in a new one.",
        ),
    ] = None,
    update_refs: UpdateRefs = None,
) -> "RewriteResult":
    """Move a change to another place in the stack, or to another stack."""
    from stacktool.commands.move_to_branch import move_to_branch
    from stacktool.commands.reshape import move

    flags: dict[Where, object] = {"above": above, "below": below, "top": top, "bottom": bottom}
    given = [where for where, value in flags.items() if value]
    if len(given) + (to is not None) != 1:
        raise UsageError(
            "say where it goes, with one of --above, --below, --top, --bottom and --to",
            hint="For example: `stacktool move HEAD --bottom`.",
        )
    with git_editor(invocation, update_refs) as editor:
        if to is not None:
            return move_to_branch(editor, change, to)
        return move(editor, change, given[0], above or below or None)


@command(WRITING_WITH_HOOKS, show_rewrite)
def fold(
    invocation: Invocation,
    change: Change,
    into: Annotated[
        str | None,
        Option(
            metavar="OTHER",
            autocompletion=completion.changes,
            help="The change to fold it into. By default, the one below.",
        ),
    ] = None,
    update_refs: UpdateRefs = None,
) -> "RewriteResult":
    """Squash a change into another, and keep both messages."""
    from stacktool.commands.reshape import fold

    with git_editor(invocation, update_refs) as editor:
        return fold(editor, change, into)


@command(WRITING, show_rewrite)
def drop(invocation: Invocation, change: Change, update_refs: UpdateRefs = None) -> "RewriteResult":
    """Take a change out of the stack. The next submit closes its pull request."""
    from stacktool.commands.reshape import drop

    with git_editor(invocation, update_refs) as editor:
        return drop(editor, change)


@command(WRITING, show_rewrite)
def restack(
    invocation: Invocation,
    update_refs: Annotated[
        bool, Option("--update-refs", help="Also move the branches with no work of their own.")
    ] = False,
) -> "RewriteResult":
    """Rebase changes and branches onto the current version of the change below."""
    from stacktool.commands.restack import restack

    with git_editor(invocation, update_refs or None) as editor:
        return restack(editor)
