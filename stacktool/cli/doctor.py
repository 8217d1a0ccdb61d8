"""`stacktool doctor`."""

from pathlib import Path
from typing import TYPE_CHECKING

from stacktool.cli.fitting import wrap
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import Json, Verbose
from stacktool.cli.terminal import Span, Terminal

if TYPE_CHECKING:
    from stacktool.commands.doctor.findings import DoctorResult

_STYLES = {"ok": "green", "warning": "bold yellow", "problem": "bold red", "skipped": "dim"}
_INDENT = 21


def doctor(as_json: Json = False, verbose: Verbose = False) -> None:
    """Check the set-up, and predict trouble with this repository."""
    invocation = Invocation("doctor", as_json, verbose=verbose)

    def work() -> "DoctorResult":
        from stacktool.commands.doctor import doctor

        return doctor(Path.cwd(), invocation.terminal)

    invocation.run(work, lambda result: show_findings(invocation.terminal, result))


def show_findings(terminal: Terminal, result: "DoctorResult") -> None:
    width = max(min(terminal.width, 100) - _INDENT, 20)
    for finding in result.findings:
        label = [Span(f"{finding.level:9}", _STYLES[finding.level]), Span(f"{finding.check:12}")]
        lines = [*wrap([Span(finding.text)], width), *wrap([Span(finding.remedy, "cyan")], width)]
        for at, line in enumerate(lines):
            terminal.say([*([Span(" " * _INDENT)] if at else label), *line])
