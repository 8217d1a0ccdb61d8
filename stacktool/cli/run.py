"""`stacktool run`."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.rewriting import UpdateRefs, local_editor, show_rewrite
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.commands.run import RunResult

_STYLES = {"passed": "green", "cached": "green", "failed": "bold red", "skipped": "dim"}


@command(WRITING_WITH_HOOKS)
def run(
    invocation: Invocation,
    command: Annotated[
        list[str], Argument(metavar="-- COMMAND...", help="It starts in the top folder.")
    ],
    jobs: Annotated[
        int, Option("--jobs", "-j", metavar="N", min=1, help="Run this many at once.")
    ] = 1,
    fix: Annotated[bool, Option("--fix", help="Fold its edits into each change.")] = False,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Also run it on commits that have passed before.")
    ] = False,
    keep_ignored: Annotated[
        bool,
        Option("--keep-ignored", help="Keep ignored files between changes, to build on them."),
    ] = False,
    update_refs: UpdateRefs = None,
) -> "RunResult":
    """Run a command on every change, and name the first that fails."""
    from stacktool.commands.run import RunOptions, run
    from stacktool.rewrite.editors import git_only, open_editor

    options = RunOptions(command, jobs, fix, not no_cache, invocation.dry_run, keep_ignored)
    name = "run --fix" if fix else "run"
    with (
        _interrupted_by_signals(),
        open_editor(Path.cwd(), invocation.terminal, name, dry_run=True) as reader,
    ):
        editor = git_only(reader, name) if fix else reader
        return run(editor, lambda: local_editor(invocation, update_refs), options)


@contextmanager
def _interrupted_by_signals() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP like Ctrl-C, so that the running commands are stopped.

    They run in sessions of their own, where only stacktool can end them.
    """
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


@run.shows
def _show(invocation: Invocation, result: "RunResult", *, fix: bool) -> None:
    terminal, rows = invocation.terminal, result.changes
    if result.fixed:
        show_rewrite(invocation, result.fixed)
        return
    failed = next((row for row in rows if row.outcome == "failed"), None)
    if failed and failed.output:
        terminal.output(failed.output.rstrip("\n"))
    is_plan = invocation.dry_run and not fix
    words = ["run" if is_plan and row.outcome == "skipped" else row.outcome for row in rows]
    digits = max(len(f"#{row.number}  ") if row.number else 0 for row in rows)
    for row, word in reversed(list(zip(rows, words, strict=True))):
        outcome = Span(word.ljust(max(map(len, words)) + 2), _STYLES[row.outcome])
        number = (f"#{row.number}" if row.number else "").ljust(digits)
        terminal.say([outcome, Span(row.commit[:7], "dim"), "  ", number, row.title])
    is_edited = any(row.edited for row in rows)
    if is_edited and not (fix or failed):
        terminal.notice("The command edits files. `--fix` folds those edits into each change.")
    elif fix and not (is_edited or failed):
        terminal.say("There is nothing to change.")
