"""`stacktool abandon`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import Change
from stacktool.cli.rewriting import local_editor, show_rewrite
from stacktool.cli.terminal import Span, Terminal

if TYPE_CHECKING:
    from stacktool.commands.abandon import AbandonResult

_VERBS = {
    "restacked": ("rebase", "rebased"),
    "parked": ("leave", "left"),
    "closed": ("close", "closed"),
}
_STYLES = {"restacked": "blue", "parked": "yellow", "closed": "red"}


@command(WRITING_WITH_HOOKS)
def abandon(
    invocation: Invocation,
    pull: Change,
    drop: Annotated[bool, Option("--drop", help="Also take its commit out of your stack.")] = False,
) -> "AbandonResult":
    """Close a pull request, and remove its commit from those above it."""
    from stacktool.commands.abandon import abandon, with_commit_dropped
    from stacktool.read.naming import pull_number

    terminal = invocation.terminal

    def confirm(plan: "AbandonResult") -> None:
        whose = "" if plan.is_own else f", which is {plan.author}'s"
        invocation.confirm(
            f"Abandon #{plan.number}{whose}?",
            lambda: show_changes(terminal, plan, planned=True),
            unasked=whose and f"this would abandon #{plan.number}{whose}",
        )

    with invocation.context(in_worktree=False) as context:
        number = pull_number(context, pull)
        result = abandon(
            context, number, dry_run=invocation.dry_run, confirm=None if invocation.yes else confirm
        )
    question = "Also take its commit out of your stack?"
    asks = invocation.can_ask and not invocation.dry_run
    if result.local_commit and (drop or (asks and terminal.ask(question))):
        with local_editor(invocation) as editor:
            return with_commit_dropped(editor, result)
    return result


@abandon.shows
def _show(invocation: Invocation, result: "AbandonResult") -> None:
    terminal = invocation.terminal
    show_changes(terminal, result, planned=invocation.dry_run)
    if result.dropped:
        show_rewrite(invocation, result.dropped)
    elif invocation.dry_run:
        terminal.tell(Span("This is only the plan: nothing has been written.", "dim"))
    elif result.local_commit:
        sha = result.local_commit[:10]
        terminal.tell("Your branch still has its commit. Drop it, or keep it as a new change:")
        terminal.tell(f"  stacktool drop {sha}")
        terminal.tell(f"  stacktool unlink {sha}")
    elif result.prunable:
        terminal.tell(Span("Its branches stay until `stacktool prune`.", "dim"))


def show_changes(terminal: Terminal, result: "AbandonResult", *, planned: bool) -> None:
    """Print what `abandon` does to each pull request, top first, and why any is parked."""

    def say(action: str, number: int, url: str, title: str, *, is_done: bool) -> None:
        word = Span(_VERBS[action][is_done].ljust(7), _STYLES[action])
        terminal.say([word, "  ", Span(f"#{number}", "bold", url), " ", title])

    for one in reversed(result.above):
        say(one.action, one.number, one.url, one.title, is_done=not planned)
    say(
        "closed", result.number, result.url, result.title, is_done=not (planned and result.was_open)
    )
    if tables := sorted(set(result.tables) - {one.number for one in result.above}):
        names = ", ".join(f"#{number}" for number in tables)
        terminal.say(f"Its row {'goes' if planned else 'is gone'} from the stack table in {names}.")
    for one in (one for one in result.above if one.action == "parked"):
        paths = ", ".join(one.conflicts)
        why = (
            f"conflicts with what is left below it, in {paths}"
            if paths
            else "cannot be rebased from here"
        )
        terminal.notice(
            f"without #{result.number}, #{one.number} {why}. It keeps its diff until its author "
            f"drops #{result.number}'s commit and submits."
        )
