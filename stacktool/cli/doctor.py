"""`stacktool doctor`."""

from pathlib import Path
from typing import TYPE_CHECKING

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import Json, Verbose
from stacktool.cli.terminal import Span, Terminal, hanging

if TYPE_CHECKING:
    from stacktool.commands.doctor.findings import DoctorResult

_STYLES = {"ok": "green", "warning": "bold yellow", "problem": "bold red", "skipped": "dim"}


def doctor(as_json: Json = False, verbose: Verbose = False) -> None:
    """Check the set-up, and predict trouble with this repository."""
    invocation = Invocation("doctor", as_json, verbose=verbose)

    def work() -> "DoctorResult":
        from stacktool.commands.doctor import doctor

        return doctor(Path.cwd(), invocation.terminal)

    invocation.run(work, lambda result: show_findings(invocation.terminal, result))


def show_findings(terminal: Terminal, result: "DoctorResult") -> None:
    for finding in result.findings:
        label = [Span(f"{finding.level:9}", _STYLES[finding.level]), Span(f"{finding.check:12}")]
        remedy = hanging([Span(" " * 21)], Span(finding.remedy, "cyan"), terminal.width)
        terminal.say(*hanging(label, Span(finding.text), terminal.width), *remedy)
