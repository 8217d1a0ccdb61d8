"""`stacktool queue`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.terminal import Span, Terminal, hanging
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.commands.queue import QueueResult


@command(WRITING_WITH_HOOKS)
def queue(
    invocation: Invocation,
    action: Annotated[
        Literal["pause", "resume"] | None,
        Argument(metavar="[pause|resume]", help="Pause the queue, or resume it."),
    ] = None,
    reason: Annotated[
        str | None, Option("--message", "-m", metavar="REASON", help="Why it is paused.")
    ] = None,
    watch: Annotated[
        bool, Option("--watch", "-w", help="Keep it up to date until it is empty.")
    ] = False,
) -> "QueueResult":
    """Show the merge bot's queue, or pause it."""
    from stacktool.commands.queue import pause_queue, read_queue, watch_queue

    terminal = invocation.terminal

    if (action == "pause") != bool(reason and reason.strip()):
        raise UsageError(
            "a pause needs a reason" if action == "pause" else "only a pause takes a reason",
            hint='Run `stacktool queue pause -m "REASON"`.',
        )
    if action and watch:
        raise UsageError(f"{action} takes no --watch", hint="Keep one of them.")
    with invocation.context(writes=False) as context:
        if action:
            return pause_queue(context, reason or None, dry_run=invocation.dry_run)
        result = read_queue(context)
        states = watch_queue(context, result) if watch else ()
        # Ctrl-C is how a watch is meant to end.
        with suppress(KeyboardInterrupt):
            for count, result in enumerate(states):
                if not invocation.as_json:
                    terminal.start_over(is_first=not count)
                    _show_queue(terminal, result)
        return result


@queue.shows
def _show(
    invocation: Invocation,
    result: "QueueResult",
    *,
    action: Literal["pause", "resume"] | None,
    watch: bool,
) -> None:
    terminal = invocation.terminal
    if action and invocation.dry_run:
        terminal.say(f"Would {action} the queue of {result.repository}.")
    elif not watch:
        if action == "resume":
            terminal.say("Resumed the queue." if result.changed else "It was not paused.")
        _show_queue(terminal, result)


def _show_queue(terminal: Terminal, result: "QueueResult") -> None:
    lines = hanging([], Span(result.summary, "yellow" if result.hold else ""), terminal.width)
    longest = max((len(lane.name) for lane in result.lanes), default=0)
    for lane in result.lanes:
        facts = Span(", ".join(lane.facts()), "yellow" if lane.red else "dim")
        lines += hanging([Span(f"  {lane.name:{longest}}  ")], facts, terminal.width)
    width, shown = len(str(len(result.entries))), None
    indent = [Span(" " * (width + 2))]
    for entry in result.entries:
        start = [Span(f"{entry.place:>{width}}  "), Span(f"#{entry.number} ", "bold", entry.url)]
        lines += [[], *hanging(start, Span(entry.title or "…"), terminal.width)]
        lines += hanging(indent, Span(", ".join(entry.facts()), "dim"), terminal.width)
        # The requests of one batch all say the same about it.
        is_same = entry.reasons == shown and len(entry.reasons) > 1
        for reason in ["The same as above."] if is_same else entry.reasons:
            lines += hanging(indent, Span(reason), terminal.width)
        shown = entry.reasons
    if result.flake_rates:
        rates = ", ".join(f"{name} {rate:.0%}" for name, rate in result.flake_rates.items())
        lines += [[], *hanging([], Span(f"Flaky checks: {rates}", "dim"), terminal.width)]
    for line in lines:
        terminal.say(line)
