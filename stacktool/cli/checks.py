"""`stacktool checks`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.command import WRITING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import (
    ChangeOrStack,
)
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.commands.review.checks import ChecksResult, FailedCheck

_RERUNS = {
    "started": "It runs again.",
    "still-running": "It cannot run again until the rest of its workflow has finished.",
    "not-possible": "The API cannot run it again, so do that at its own page.",
}


@command(WRITING)
def checks(
    invocation: Invocation,
    change: ChangeOrStack = None,
    log: Annotated[bool, Option("--log", help="Show the end of each failed job's log.")] = False,
    rerun: Annotated[bool, Option("--rerun", help="Run the failed jobs again.")] = False,
) -> "ChecksResult":
    """Show the failing checks, and where they point in your files."""
    from stacktool.commands.review.checks import checks

    with invocation.context(writes=False) as context:
        return checks(context, change, log=log, rerun=rerun, dry_run=invocation.dry_run)


@checks.shows
def _show(invocation: Invocation, result: "ChecksResult", *, log: bool, rerun: bool) -> None:
    terminal = invocation.terminal
    for one in result.changes:
        counts = [
            f"{n} {word}"
            for word in ("failed", "pending", "passed")
            if (n := getattr(one.checks, word))
        ]
        tally = ", ".join([*counts, *["some hidden"] * bool(one.hidden)]) or "no checks"
        terminal.say(
            [
                Span(f"#{one.number}", "bold", one.url),
                f" {one.title}",
                Span(f"  {tally}", "dim"),
            ]
        )
        for check in one.failing:
            kind = f"from #{check.below}" if check.below else check.kind.replace("-", " ")
            terminal.say(*_failure(check, kind, result.root, log, invocation.dry_run))
        for check in one.failing_in_queue:
            terminal.say(
                *_failure(check, "in the bot's queue", result.root, log, invocation.dry_run)
            )
        for name in one.flaky:
            terminal.say([Span("  ! ", "yellow"), f"{name} passed only on a rerun"])
    for advice in {one.hidden for one in result.changes if one.hidden}:
        terminal.notice(advice)
    if rerun and not any(one.failing for one in result.changes):
        terminal.notice("`--rerun` did nothing: no check has failed on a pull request.")


def _failure(
    check: "FailedCheck", kind: str, root: str, log: bool, planned: bool
) -> Iterator[list[Span]]:
    """Yield the lines that show a failed check: its URL, annotations, log and rerun."""
    from stacktool.cli.thread_drawing import caveat, place

    summary = f": {check.summary}" if check.summary else ""
    yield [Span("  ✗ ", "red"), Span(check.name, "bold"), Span(f" failed{summary} ({kind})")]
    if check.url:
        yield [Span(f"    {check.url}", "dim", check.url)]
    for note in check.annotations:
        first, *rest = note.message.strip().splitlines() or [""]
        where = f"{place(note.location, root)}: " if note.location else ""
        doubt = note.location and caveat(note.location)
        level = "error" if note.level == "failure" else note.level
        yield [
            Span(f"    {where}", "cyan"),
            Span(f"{level}: {first}"),
            Span(f" ({doubt})" if doubt else "", "dim"),
        ]
        yield from ([Span(f"      {line}")] for line in rest)
    yield from ([Span("    │ ", "dim"), Span(line)] for line in check.log or ())
    if log and check.log is None:
        yield [Span("    The API has no log of it.", "dim")]
    if check.rerun_refusal:
        yield [Span(f"    The server would not run it again: {check.rerun_refusal}", "yellow")]
    elif check.rerun:
        is_plan = planned and check.rerun == "started"
        yield [Span(f"    {'It would run again.' if is_plan else _RERUNS[check.rerun]}", "yellow")]
