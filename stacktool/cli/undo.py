"""`stacktool undo` and `stacktool redo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.command import WRITING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.rewriting import back_on, git_editor, show_changes, show_notes
from stacktool.cli.terminal import Span, Terminal

if TYPE_CHECKING:
    from stacktool.commands.undo import UndoList, UndoResult


@command(WRITING)
def undo(
    invocation: Invocation,
    only_list: Annotated[
        bool, Option("--list", help="Show what can be undone and redone.")
    ] = False,
) -> "UndoResult | UndoList":
    """Take back the last rewrite of this branch. Repeat for earlier ones."""
    from stacktool.commands.undo import list_rewrites, undo
    from stacktool.rewrite.editors import git_only, open_editor

    if only_list:
        with open_editor(Path.cwd(), invocation.terminal, "undo --list", dry_run=True) as editor:
            return list_rewrites(git_only(editor, "undo --list"))
    with git_editor(invocation) as editor, editor.lock_branches():
        return undo(editor)


@undo.shows
def _show_undo(invocation: Invocation, result: "UndoResult | UndoList") -> None:
    from stacktool.commands.undo import UndoList

    if isinstance(result, UndoList):
        _show_list(invocation.terminal, result)
    else:
        _show(invocation, result)


@command(WRITING)
def redo(invocation: Invocation) -> "UndoResult":
    """Do again what `undo` last took back."""
    from stacktool.commands.undo import redo

    with git_editor(invocation) as editor, editor.lock_branches():
        return redo(editor)


@redo.shows
def _show(invocation: Invocation, result: "UndoResult") -> None:
    done = "Undid" if invocation.command == "undo" else "Redid"
    verb = f"Would {invocation.command}" if invocation.dry_run else done
    show_changes(invocation.terminal, result.changes, planned=invocation.dry_run)
    invocation.terminal.say(f"{verb} `stacktool {result.undone}`: {back_on(result)}.")
    show_notes(invocation, result)


def _show_list(terminal: Terminal, listed: "UndoList") -> None:
    if not listed.rewrites:
        terminal.say("There is nothing to undo or redo on this branch.")
    for one in listed.rewrites:
        rows = (row for row in one.changes if row.action not in ("unchanged", "rebased"))
        what = ", ".join(f'{row.action} "{row.title}"' for row in rows)
        terminal.say(
            [
                Span(f"{one.before[:7]}..{one.after[:7]}  ", "dim"),
                Span(f"{one.command:8}", "bold"),
                f"  {what or 'rebased ' + (', '.join(one.branches) or 'HEAD')}",
                Span("  (undone)" if one.is_undone else "", "yellow"),
            ]
        )
