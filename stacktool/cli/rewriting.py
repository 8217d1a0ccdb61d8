"""What the commands that rewrite local commits share: two flags, and the look of a result."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stacktool.cli import completion
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import CHANGE
from stacktool.cli.terminal import Span, Terminal
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.rewrite.editor import Editor
    from stacktool.rewrite.git_editor import GitEditor
    from stacktool.stack.rewrites import RewriteResult, RewrittenChange

Continue = Annotated[bool, Option("--continue", help="Go on, now that the conflict is resolved.")]
Abort = Annotated[bool, Option("--abort", help="Give up at a conflict, and put everything back.")]
AllEdits = Annotated[bool, Option("--all", "-a", help="Take unstaged edits to tracked files too.")]
UpdateRefs = Annotated[
    bool | None,
    Option(
        "--update-refs/--no-update-refs",
        help="Also move the branches that are based on these commits.",
    ),
]
NamedChange = Annotated[
    str | None, Argument(metavar="CHANGE", autocompletion=completion.changes, help=CHANGE)
]

_PLANNED = {
    "rebased": "rebase",
    "amended": "amend",
    "reworded": "reword",
    "pulled": "pull",
    "added": "add",
    "unlinked": "unlink",
    "restored": "restore",
    "dropped": "drop",
    "folded": "fold",
    "moved": "move",
}
_STYLES = {
    "unchanged": "dim",
    "waiting": "dim",
    "rebased": "blue",
    "added": "green",
    "landed": "magenta",
    "dropped": "yellow",
    "emptied": "yellow",
    "folded": "yellow",
    "conflict": "bold red",
}


def local_editor(
    invocation: Invocation, update_refs: bool | None = None
) -> "AbstractContextManager[Editor]":
    """Open the clone's editor, for a command that rewrites commits and needs no server."""
    from stacktool.rewrite.editors import open_editor

    return open_editor(
        Path.cwd(),
        invocation.terminal,
        invocation.command,
        dry_run=invocation.dry_run,
        update_refs=update_refs,
        verify=not invocation.no_verify,
    )


@contextmanager
def git_editor(
    invocation: Invocation, update_refs: bool | None = None, *, job: str | None = None
) -> "Iterator[GitEditor]":
    """Open the clone's editor, for a command that a jj workspace leaves to jj's own commands.

    `job` is the command whose counterpart in jj the refusal names. By default it is this one.
    """
    from stacktool.rewrite.editors import git_only

    with local_editor(invocation, update_refs) as editor:
        yield git_only(editor, job or invocation.command)


def end_conflict(invocation: Invocation, resume: bool, abort: bool) -> "RewriteResult":
    """Continue or abort the rewrite that has stopped at a conflict."""
    from stacktool.rewrite import resuming

    if resume and abort:
        raise UsageError("--continue and --abort contradict each other", hint="Keep one of them.")
    with git_editor(invocation, job="abort" if abort else "continue") as editor:
        is_any = invocation.command in ("continue", "abort")
        pending = resuming.stopped(editor, None if is_any else invocation.command)
        return (resuming.abort if abort else resuming.resume)(editor, pending)


def required(value: str | None, what: str, example: str) -> str:
    """Return an argument's value, or raise a usage error if it was left out.

    It serves arguments that only `--continue` and `--abort` can do without.
    """
    if value is None:
        raise UsageError(f"name {what}", hint=f"For example: `stacktool {example}`.")
    return value


def show_rewrite(invocation: Invocation, result: "RewriteResult", *, abort: bool = False) -> None:
    """Print what a rewrite did to each change, and how it ended. `abort` says it was given up."""
    terminal, planned = invocation.terminal, invocation.dry_run
    show_changes(terminal, result.changes, planned=planned)
    if result.conflicts and planned:
        terminal.say(f"It would stop at a conflict in {', '.join(result.conflicts)}.")
    elif not result.conflicts and (summary := _summary(invocation, result, abort)):
        terminal.say(summary)
    show_notes(invocation, result)


def show_changes(
    terminal: Terminal,
    changes: "Sequence[RewrittenChange]",
    *,
    planned: bool,
    below: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Print a line for each change of a rewrite, top first.

    `below` has further lines to show under a change, by the id that its commit had before.
    """
    words = [_PLANNED.get(row.action, row.action) if planned else row.action for row in changes]
    numbers = [f"#{row.number}" if row.number else "" for row in changes]
    width, digits = (max(map(len, column), default=0) for column in (words, numbers))
    for row, word, number in reversed(list(zip(changes, words, numbers, strict=True))):
        action = Span(word.ljust(width), _STYLES.get(row.action, "cyan"))
        commit = Span((row.after or row.before or "")[:7].ljust(7), "dim")
        title = f"{row.title} (to {row.moved_to})" if row.moved_to else row.title
        terminal.say([action, "  ", commit, "  ", number.ljust(digits and digits + 2), title])
        for line in (below or {}).get(row.before or "", ()):
            terminal.say(Span(f"{'':{width}}  {line}", "dim"))


def show_notes(invocation: Invocation, result: "RewriteResult") -> None:
    """Print the other branches that a rewrite moved, its notes, and whether it was a dry run."""
    for other in result.others:
        if invocation.dry_run:
            verb = "Would move" if other.before else "Would create"
        elif other.before:
            verb = "Moved" if other.after else "Deleted"
        else:
            verb = "Restored" if invocation.command == "undo" else "Created"
        invocation.terminal.say(f"{verb} the branch {other.branch}.")
    for note in result.notes:
        invocation.terminal.notice(note)
    if invocation.dry_run:
        invocation.terminal.tell(Span("This is only the plan: nothing has been written.", "dim"))


def back_on(result: "RewriteResult") -> str:
    """Return a phrase such as "back on main, at 9f3c2aa"."""
    return f"back on {result.branch or 'a detached HEAD'}, at {(result.after or '')[:7]}"


def _summary(invocation: Invocation, result: "RewriteResult", aborted: bool) -> str:
    """Return the sentence that ends a rewrite's output, or "" if it needs none."""
    command, planned = invocation.command, invocation.dry_run
    verb, is_same = "would be" if planned else "is", result.before == result.after
    if aborted:
        what = "" if command == "abort" else f" `stacktool {command}`"
        return f"{'Would abort' if planned else 'Aborted'}{what}: {back_on(result)}."
    if command in ("backport", "checkout", "import"):
        place = f"on the branch {result.branch}" if result.branch else "detached"
        return f"HEAD {verb} {place}."
    if command == "sync":
        return f"The stack {'is already' if is_same else verb} up to date with {result.trunk}."
    return "There is nothing to change." if is_same and not result.others else ""
