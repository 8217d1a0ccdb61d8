"""`stacktool absorb`."""

from typing import TYPE_CHECKING

from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.rewriting import (
    AllEdits,
    UpdateRefs,
    git_editor,
    show_changes,
    show_notes,
    show_rewrite,
)
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.commands.absorb import AbsorbResult, StagedHunk

_REASONS = {
    "untouched": "no commit of the stack touched these lines",
    "several": "more than one commit touched these lines",
    "not-text": "it is not a text file",
    "too-large": "it is too large for its lines to be compared",
    "whole-file": "the file is added, deleted, renamed or replaced",
    "mode": "its mode changes",
    "no-newline": "its last line has no newline, and an earlier commit has more lines",
}


@command(WRITING_WITH_HOOKS)
def absorb(
    invocation: Invocation, every: AllEdits = False, update_refs: UpdateRefs = None
) -> "AbsorbResult":
    """Fold each staged hunk into the commit that last touched it."""
    from stacktool.commands.absorb import absorb

    with git_editor(invocation, update_refs) as editor:
        return absorb(editor, every=every)


@absorb.shows
def _show(invocation: Invocation, result: "AbsorbResult") -> None:
    terminal = invocation.terminal
    if result.conflicts:
        return show_rewrite(invocation, result)
    left = [hunk for hunk in result.hunks if hunk.reason]
    if len(left) < len(result.hunks):
        show_changes(terminal, result.changes, planned=invocation.dry_run, below=_taken(result))
    if left:
        terminal.say("Still staged, for `stacktool amend CHANGE` or a new commit:")
    for hunk in left:
        terminal.say(["  ", _place(hunk), Span(f"  {_why(hunk, result)}", "dim")])
    return show_notes(invocation, result)


def _taken(result: "AbsorbResult") -> dict[str, list[str]]:
    """Return the places of the absorbed hunks, by the commit that took them."""
    taken: dict[str, list[str]] = {}
    for hunk in result.hunks:
        if not hunk.reason:
            taken.setdefault(hunk.commits[0], []).append(_place(hunk))
    return taken


def _why(hunk: "StagedHunk", result: "AbsorbResult") -> str:
    """Return the phrase that says why a hunk stays staged."""
    names = [
        f"#{change.number}" if change.number else (change.after or change.before or "")[:7]
        for change in result.changes
        if change.before in hunk.commits
    ]
    if len(names) > 1:
        return f"{', '.join(names[:-1])} and {names[-1]} touched these lines"
    return _REASONS[hunk.reason or ""]


def _place(hunk: "StagedHunk") -> str:
    """Return a hunk's place as `path:line`, or only the path for a whole file."""
    return f"{hunk.path}:{hunk.line}" if hunk.line else hunk.path
