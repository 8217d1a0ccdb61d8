"""`stacktool split`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Declined, Invocation
from stacktool.cli.options import Change
from stacktool.cli.rewriting import UpdateRefs, git_editor, show_rewrite
from stacktool.cli.terminal import Line, Span
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.commands.split import HunkList
    from stacktool.rewrite.hunks import ListedHunk
    from stacktool.stack.rewrites import RewriteResult


@command(WRITING_WITH_HOOKS)
def split(
    invocation: Invocation,
    change: Change,
    paths: Annotated[
        list[str] | None, Argument(metavar="[PATH]...", help="What the new change takes.")
    ] = None,
    message: Annotated[
        list[str] | None,
        Option(
            "--message", "-m", metavar="TITLE", help="Of the new change. Repeat for paragraphs."
        ),
    ] = None,
    above: Annotated[bool, Option("--above", help="Put the new change above the rest.")] = False,
    only_list: Annotated[bool, Option("--list", help="Show the hunks and their ids.")] = False,
    hunks: Annotated[
        list[str] | None, Option(metavar="ID,...", help="The hunks that the new change takes.")
    ] = None,
    update_refs: UpdateRefs = None,
) -> "RewriteResult | HunkList":
    """Move some files or hunks of a change into a new change below it."""
    from stacktool.commands.split import SplitOptions, list_hunks, split
    from stacktool.workspace.settings import split_names

    terminal = invocation.terminal

    def title() -> str:
        if not (message or invocation.can_ask):
            raise UsageError("the new change needs a title", hint="Give it one with `-m TITLE`.")
        return "\n\n".join(message) if message else terminal.prompt("Title of the new change:")

    ids = split_names(hunks or ())
    options = SplitOptions(title, lambda listed: _pick(invocation, listed), paths or (), ids, above)
    with git_editor(invocation, update_refs) as editor:
        return list_hunks(editor, change) if only_list else split(editor, change, options)


@split.shows
def _show(invocation: Invocation, result: "RewriteResult | HunkList") -> None:
    from stacktool.commands.split import HunkList

    terminal = invocation.terminal
    if isinstance(result, HunkList):
        for hunk in result.hunks:
            _show_hunk(hunk, terminal.say)
    else:
        show_rewrite(invocation, result)


def _pick(invocation: Invocation, hunks: "Sequence[ListedHunk]") -> set[str]:
    """Ask the user about each hunk, and return the ids of those for the new change."""
    if not invocation.can_ask:
        raise UsageError(
            "say what the new change takes", hint="Name paths, or `--hunks` from those of `--list`."
        )
    terminal, chosen = invocation.terminal, set()
    for count, hunk in enumerate(hunks, 1):
        _show_hunk(hunk, terminal.tell)
        question = f"({count}/{len(hunks)}) Move it to the new change? [y]es, [N]o, [d]one, [q]uit:"
        answer = terminal.prompt(question).lower()[:1]
        if answer == "q":
            raise Declined("you quit, so nothing was changed")
        if answer == "d":
            break
        if answer == "y":
            chosen.add(hunk.id)
    return chosen


def _show_hunk(hunk: "ListedHunk", write: Callable[[Line], None]) -> None:
    place = f"{hunk.path}:{hunk.line}" if hunk.line else f"{hunk.path} ({hunk.summary})"
    write([Span(hunk.id, "yellow"), "  ", Span(place, "bold")])
    for mark, colour, lines in (("-", "red", hunk.removed), ("+", "green", hunk.added)):
        for line in lines:
            write(Span(f"    {mark}{line}", colour))
