"""`stacktool resolve` and `stacktool unresolve`."""

from typing import TYPE_CHECKING

from stacktool.cli.command import WRITING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import Threads
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.commands.review.answers import ResolveResult


@command(WRITING)
def resolve(invocation: Invocation, threads: Threads) -> "ResolveResult":
    """Mark threads as resolved."""
    return _set(invocation, threads, resolved=True)


@command(WRITING)
def unresolve(invocation: Invocation, threads: Threads) -> "ResolveResult":
    """Open resolved threads again."""
    return _set(invocation, threads, resolved=False)


def _set(invocation: Invocation, threads: list[str], *, resolved: bool) -> "ResolveResult":
    """Mark the named threads as resolved or as unresolved."""
    from stacktool.commands.review.answers import set_resolved

    with invocation.context(writes=False) as context:
        return set_resolved(context, threads, resolved, dry_run=invocation.dry_run)


@resolve.shows
@unresolve.shows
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
