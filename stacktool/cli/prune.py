"""`stacktool prune`."""

from typing import TYPE_CHECKING

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import DryRun, Json, NoVerify, Verbose, Yes
from stacktool.cli.terminal import Span, Terminal
from stacktool.errors import Refused

if TYPE_CHECKING:
    from stacktool.commands.prune import PruneResult


def prune(
    no_verify: NoVerify = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Delete your remote branches that no open pull request uses."""
    invocation = Invocation("prune", as_json, dry_run, yes, verbose, no_verify)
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

    def work() -> "PruneResult":
        from stacktool.commands.prune import prune

        with invocation.context() as context:
            return prune(context, dry_run=dry_run, confirm=None if yes else confirm)

    def show(result: "PruneResult") -> None:
        if not (result.deleted and invocation.can_ask):
            show_slots(terminal, result)
        if result.deleted:
            terminal.say(f"Deleted {_amount(result)}.")
        elif not result.slots:
            terminal.say("There is nothing to prune.")
        elif dry_run:
            terminal.tell(Span("This is only the plan: nothing has been deleted.", "dim"))

    invocation.run(work, show)


def show_slots(terminal: Terminal, result: "PruneResult") -> None:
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
    from stacktool.policy.verdicts import counted

    lost = sum(one.fate != "landed" for one in result.slots)
    slots = f"the branches of {counted(len(result.slots), 'change')}"
    return f"{slots}, {lost} with work that never landed" if lost else slots
