"""`stacktool bot coverage`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stacktool.cli.command import READING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.bot.chores.coverage import CoverageResult


@command(("dry_run", *READING), name="bot coverage")
def coverage(
    invocation: Invocation,
    file: Annotated[
        Path, Argument(metavar="FILE", help="Cobertura, JaCoCo, LCOV, Go or coverage.py.")
    ],
    sha: Annotated[
        str | None,
        Option(
            "--sha",
            metavar="COMMIT",
            help="The commit that was tested. By default, in Actions the pull request's head, "
            "and otherwise HEAD.",
        ),
    ] = None,
) -> "CoverageResult":
    """Record a commit's coverage, for the bot's report to compare."""
    from stacktool.bot.chores.coverage import record_coverage
    from stacktool.bot.chores.coverage_files import read_totals

    totals = read_totals(file)
    with invocation.context(writes=False) as context:
        return record_coverage(context, totals, sha, dry_run=invocation.dry_run)


@coverage.shows
def _show(invocation: Invocation, result: "CoverageResult") -> None:
    from stacktool.stack.commits import short

    verb = "unchanged" if not result.changed else "record" if invocation.dry_run else "recorded"
    counts = f"hits {result.hits:,}, misses {result.misses:,}, partials {result.partials:,}"
    percent = Span(f"{result.coverage:.2f}%", "bold")
    invocation.terminal.say([f"{verb}  ", percent, f" on {short(result.commit)} ({counts})"])
