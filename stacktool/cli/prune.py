"""`stacktool prune`."""

from typing import TYPE_CHECKING

from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.terminal import Span, Terminal
from stacktool.errors import Refused

if TYPE_CHECKING:
    from stacktool.commands.prune import PruneResult


@command(WRITING_WITH_HOOKS)
def prune(invocation: Invocation) -> "PruneResult":
    """Delete your remote branches that no open pull request uses."""
    from stacktool.commands.prune import prune

    terminal = invocation.terminal

    def confirm(plan: "PruneResult") -> None:
        try:
            invocation.confirm(
                f"Delete {_amount(plan)}?",
                lambda: show_slots(terminal, plan),
                unasked=f"this would delete {_amount(plan)}",
            )
        except Refused as refusal:
            refusal.result = plan
            raise

    with invocation.context(in_worktree=False) as context:
        return prune(
            context, dry_run=invocation.dry_run, confirm=None if invocation.yes else confirm
        )


@prune.shows
def _show(invocation: Invocation, result: "PruneResult") -> None:
    terminal = invocation.terminal
    if not (result.deleted and invocation.can_ask):
        show_slots(terminal, result)
    if result.deleted:
        terminal.say(f"Deleted {_amount(result)}.")
    elif not result.slots:
        terminal.say("There is nothing to prune.")
    elif invocation.dry_run:
        terminal.tell(Span("This is only the plan: nothing has been deleted.", "dim"))


def show_slots(terminal: Terminal, result: "PruneResult") -> None:
    """Print the slots to delete and to keep, and how to save work that never landed."""
    names = max((len(one.slot) for one in result.slots), default=0)
    fates = max((len(one.fate) for one in result.slots), default=0)
    for one in result.slots:
        style = "magenta" if one.fate == "landed" else "bold yellow"
        fate = Span(one.fate.replace("-", " ").ljust(fates), style)
        number = Span(f"#{one.number}" if one.number else "(no pull request)", "bold", one.url)
        terminal.say([one.slot.ljust(names), "  ", fate, "  ", number, " ", one.title])
    for kept in result.kept:
        users = ", ".join(f"#{number}" for number in kept.base_of)
        terminal.notice(f"{kept.slot} stays, because it is the base of {users}.")
    if at_risk := [one for one in result.slots if one.fate != "landed"]:
        terminal.say()
        terminal.say("Trunk lacks this work, and the remote may have its only copy. To keep it:")
        for one in at_risk:
            name = f"kept-{one.slot.rpartition('/')[2]}"
            terminal.say(f"  git branch {name} {one.commit[:12]}")


def _amount(result: "PruneResult") -> str:
    """Return a phrase for how much is pruned, such as "the branches of 3 changes"."""
    from stacktool.policy.verdicts import counted

    lost = sum(one.fate != "landed" for one in result.slots)
    slots = f"the branches of {counted(len(result.slots), 'change')}"
    return f"{slots}, {lost} with work that never landed" if lost else slots
