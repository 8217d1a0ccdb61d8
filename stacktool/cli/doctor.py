"""`stacktool doctor`."""

from pathlib import Path
from typing import TYPE_CHECKING

from stacktool.cli.command import READING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.terminal import Span, hanging

if TYPE_CHECKING:
    from stacktool.commands.doctor.findings import DoctorResult

_STYLES = {"ok": "green", "warning": "bold yellow", "problem": "bold red", "skipped": "dim"}


@command(READING)
def doctor(invocation: Invocation) -> "DoctorResult":
    """Check the set-up, and predict trouble with this repository."""
    from stacktool.commands.doctor import doctor

    return doctor(Path.cwd(), invocation.terminal)


@doctor.shows
def _show(invocation: Invocation, result: "DoctorResult") -> None:
    terminal = invocation.terminal
    for finding in result.findings:
        label = [Span(f"{finding.level:9}", _STYLES[finding.level]), Span(f"{finding.check:12}")]
        remedy = hanging([Span(" " * 21)], Span(finding.remedy, "cyan"), terminal.width)
        terminal.say(*hanging(label, Span(finding.text), terminal.width), *remedy)
