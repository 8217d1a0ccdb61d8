"""`stacktool resolve` and `stacktool unresolve`."""

from typing import TYPE_CHECKING

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import DryRun, Json, Threads, Verbose, Yes
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.commands.review.answers import ResolveResult


def resolve(
    threads: Threads,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Mark threads as resolved."""
    invocation = Invocation("resolve", as_json, dry_run, yes, verbose)

    def work() -> "ResolveResult":
        return _set(invocation, threads, resolved=True)

    invocation.run(work, lambda result: _show(invocation, result))


def unresolve(
    threads: Threads,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Open resolved threads again."""
    invocation = Invocation("unresolve", as_json, dry_run, yes, verbose)

    def work() -> "ResolveResult":
        return _set(invocation, threads, resolved=False)

    invocation.run(work, lambda result: _show(invocation, result))


def _set(invocation: Invocation, threads: list[str], *, resolved: bool) -> "ResolveResult":
    from stacktool.commands.review.answers import set_resolved

    with invocation.context(writes=False) as context:
        return set_resolved(context, threads, resolved, dry_run=invocation.dry_run)


def _show(invocation: Invocation, result: "ResolveResult") -> None:
    for one in result.threads:
        verb = invocation.command
        word = (
            f"already {verb}d"
            if not one.changed
            else f"would {verb}"
            if invocation.dry_run
            else f"{verb}d"
        )
        invocation.terminal.say([f"{word}  ", Span(one.id, "bold", one.url), f"  {one.path}"])
