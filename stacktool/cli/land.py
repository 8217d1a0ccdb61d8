"""`stacktool land`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from stacktool.cli import completion
from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import ChangeOrHead
from stacktool.cli.terminal import Span, Terminal
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.commands.auto_land.cancel import CancelResult
    from stacktool.landing.result import LandingChange, LandResult

Wait = Annotated[bool, Option("--wait", help="Wait for checks and the merge queue.")]
Timeout = Annotated[
    str | None, Option(metavar="TIME", help="Wait this long at most: 90s, 30m or 2h.")
]
Base = Annotated[
    str | None,
    Option(
        "--base",
        "-B",
        metavar="BRANCH",
        autocompletion=completion.remote_branches,
        help="The branch to land on, if the stack does not settle that.",
    ),
]

_VERBS = {"squash": "squash-merge {} into", "rebase": "rebase and merge {} into"}
_VERBS |= {"merge": "merge {} into", "push": "push {} to", "queue": "queue {} for"}
_VERBS |= {"bot": "ask the bot to merge {} into"}
_WITHDRAWALS = {
    "process": ("stop", "Stopped", "the background landing of #{}"),
    "queue": ("take", "Took", "#{} out of the merge queue"),
    "bot": ("ask", "Asked", "the bot to cancel the merge of #{}"),
}
_STYLES = {"landed": "magenta", "ready": "green", "waiting": "yellow", "blocked": "red"}


@command(WRITING_WITH_HOOKS)
def land(
    invocation: Invocation,
    pull: ChangeOrHead = None,
    method: Annotated[
        Literal["auto", "merge", "push", "queue"] | None, Option(help="How it reaches trunk.")
    ] = None,
    wait: Wait = False,
    timeout: Timeout = None,
    passing: Annotated[
        bool, Option("--passing", help="Land the changes at the bottom that are ready.")
    ] = False,
    only: Annotated[
        bool, Option("--only", help="Land just this change, past those below it.")
    ] = False,
    auto: Annotated[
        bool, Option("--auto", help="Exit now, and have it land once reviews and checks pass.")
    ] = False,
    cancel: Annotated[
        bool, Option("--cancel", help="Withdraw an --auto, or a merge that the bot was asked for.")
    ] = False,
    as_submitted: Annotated[
        bool, Option("--as-submitted", help="Land the server's version, despite local edits.")
    ] = False,
    ignore_checks: Annotated[
        str | None, Option(metavar="REASON", help="Skip checks, never reviews, and record why.")
    ] = None,
    admin: Annotated[bool, Option("--admin", help="Use an admin's bypass.")] = False,
    ignore_freeze: Annotated[
        bool, Option("--ignore-freeze", help="Merge although merging is frozen.")
    ] = False,
    bot: Annotated[
        bool | None, Option("--bot/--no-bot", help="Ask the merge bot, and follow it.")
    ] = None,
    priority: Annotated[
        Literal["high", "normal"] | None, Option(help="With --bot, high goes ahead in its queue.")
    ] = None,
    base: Base = None,
) -> "LandResult | CancelResult":
    """Merge a pull request and all below it, bottom first."""
    from stacktool.commands.auto_land.cancel import cancel_landing
    from stacktool.commands.auto_land.start import land_automatically
    from stacktool.commands.land import land
    from stacktool.policy.facts import GateOptions
    from stacktool.policy.landing_plan import LandOptions
    from stacktool.read.naming import commit_named, pull_number
    from stacktool.stack.durations import parse_duration

    terminal = invocation.terminal
    waits = wait or auto or timeout is not None

    def confirm(plan: "LandResult") -> bool:
        invocation.confirm("Go ahead?", lambda: show_plan(terminal, plan))
        if plan.method == "bot":
            return True
        is_slow = plan.rechecked or any(change.status == "waiting" for change in plan.changes)
        what = "the merge queue" if plan.method == "queue" else is_slow and "the checks"
        return waits or (bool(what) and terminal.ask(f"Wait for {what}, as with --wait?"))

    if ignore_checks is not None and not ignore_checks.strip():
        raise UsageError("--ignore-checks needs a reason", hint="Say why, for the record.")
    options = LandOptions(
        method=method,
        via=None if bot is None else "bot" if bot else "self",
        priority=priority,
        trunk=base and base.removeprefix("refs/heads/"),
        wait=waits,
        timeout=None if timeout is None else parse_duration(timeout),
        passing=passing,
        only=only,
        auto=auto,
        as_submitted=as_submitted,
        gate=GateOptions(ignore_checks=ignore_checks, admin=admin, ignore_freeze=ignore_freeze),
    )
    if cancel and options != LandOptions(via=options.via):
        raise UsageError(
            "--cancel cannot be combined with flags on how to land", hint="Give it by itself."
        )
    if (wait and auto) or (only and passing):
        pair = "--wait and --auto" if wait and auto else "--only and --passing"
        raise UsageError(f"{pair} exclude each other", hint="Keep one of them.")
    with invocation.context(in_worktree=False) as context:
        if cancel:
            number = pull_number(context, pull)
            return cancel_landing(context, number, dry_run=invocation.dry_run, has_bot=bot)
        return (land_automatically if auto else land)(
            context,
            pull_number(context, pull),
            options,
            dry_run=invocation.dry_run,
            local=commit_named(context.repo, pull),
            confirm=confirm if invocation.can_ask else None,
        )


@land.shows
def _show(invocation: Invocation, result: "LandResult | CancelResult") -> None:
    """Print the plan, or what has landed, was handed over or was withdrawn."""
    from stacktool.landing.result import LandResult

    terminal = invocation.terminal
    if not isinstance(result, LandResult):
        _show_cancelled(terminal, result, dry_run=invocation.dry_run)
    elif invocation.dry_run:
        show_plan(terminal, result)
    else:
        (_show_handed_over if result.left_to else show_landing)(terminal, result)


def _show_handed_over(terminal: Terminal, result: "LandResult") -> None:
    """Say who lands the changes from here on, and how to follow or to withdraw that."""
    numbers = [change.number for change in result.changes if not change.commit]
    who = "The bot was asked to" if result.left_to == "bot" else "A background process will"
    terminal.say(f"{who} land {_named(numbers)} on {result.trunk} once reviews and checks pass.")
    cancel = f"`stacktool land {numbers[-1]} --cancel`"
    terminal.tell(Span(f"`stacktool status` shows how it goes. {cancel} withdraws it.", "dim"))


def _show_cancelled(terminal: Terminal, result: "CancelResult", *, dry_run: bool) -> None:
    """Say from whom each landing was withdrawn, and what had landed by then."""
    for one in result.cancelled:
        would, did, what = _WITHDRAWALS[one.left_to]
        terminal.say(f"{f'Would {would}' if dry_run else did} {what.format(one.number)}.")
    if not result.cancelled:
        terminal.say("Nothing is waiting to land.")
    if result.landed:
        terminal.say(f"{_named(result.landed)} had already landed.")


def show_plan(terminal: Terminal, plan: "LandResult") -> None:
    """Print what `land` will do, and the approvals and checks of each change."""
    going = ("ready", "waiting", "queued", *(("blocked", "held") if plan.left_to else ()))
    count = sum(change.status in going for change in plan.changes)
    verb = _VERBS[plan.style if plan.method == "merge" else plan.method]
    pulls = f"{count} pull request{'s' * (count != 1)}"
    why = "" if plan.method in ("merge", "bot") else f", because {plan.why}"
    when = {"process": " in the background", "bot": " when they pass"}.get(plan.left_to or "", "")
    terminal.say(
        f"Will {verb.format(pulls)} {plan.trunk}{when}{why}:"
        if count
        else f"Nothing can be merged into {plan.trunk}:"
    )
    for change, line in _rows(plan):
        terminal.say(line)
        for fact in _facts(change):
            terminal.say(Span(f"    {fact}", "dim"))
    if plan.overtaken and count:
        terminal.say(f"It is first moved onto {plan.trunk}, past {_named(plan.overtaken)}.")
    if plan.rechecked and count:
        stops = " Without `--wait`, the landing stops at that point."
        terminal.say(
            f"CI runs again for {_named(plan.rechecked)} after the rebase onto {plan.trunk}."
            + stops * (not plan.left_to)
        )
    if plan.others:
        terminal.say(f"It also updates the rest of the stack: {_named(plan.others)}.")


def show_landing(terminal: Terminal, result: "LandResult") -> None:
    """Print what has landed and what was rebased. Print nothing if nothing has landed."""
    if any(change.commit for change in result.changes):
        _show_landed(terminal, result)
    for approval in result.rerequested:
        terminal.say(f"Asked {approval.reviewer} to approve #{approval.number} again.")
    if any(change.status == "landed" for change in result.changes):
        terminal.tell(Span("Run `stacktool sync` to bring your clone up to date.", "dim"))


def _show_landed(terminal: Terminal, result: "LandResult") -> None:
    """Print each change's outcome, and what became of the rest of the stack."""
    terminal.say(f"On {result.trunk}:")
    for change, line in _rows(result):
        terminal.say(line)
        for note in change.notes if change.status == "landed" else ():
            terminal.say(Span(f"    {note}", "dim"))
    if result.restacked:
        terminal.say(f"Rebased {_named(result.restacked)}.")
    if others := [number for number in result.others if number not in result.restacked]:
        terminal.say(f"Updated {_named(others)}.")
    for stranded in result.stranded:
        terminal.notice(
            f"#{stranded.number} conflicts with {result.trunk} in {', '.join(stranded.paths)}, "
            "and was not rebased. Its author can run `stacktool sync`."
        )


def _named(numbers: Iterable[int]) -> str:
    """Return pull request numbers as "#1, #2"."""
    return ", ".join(f"#{number}" for number in numbers)


def _rows(result: "LandResult") -> Iterator[tuple["LandingChange", list[str | Span]]]:
    """Yield each change with its line of status, number and title, top first."""
    width = max(len(change.status) for change in result.changes)
    for change in reversed(result.changes):
        status = Span(
            change.status.replace("-", " ").ljust(width), _STYLES.get(change.status, "dim")
        )
        commit = Span(f"  {change.commit[:7]}" if change.commit else "", "dim")
        number = Span(f"#{change.number}", "bold", change.url)
        yield change, [status, "  ", number, " ", change.title, commit]


def _facts(change: "LandingChange") -> Iterator[str]:
    """Yield lines on an unlanded change's approvals, checks and obstacles."""
    if change.commit:
        return
    counts = [(getattr(change.checks, state), state) for state in ("passed", "failed", "pending")]
    checks = ", ".join(f"{count} {state}" for count, state in counts if count) or "none"
    yield f"approved by: {', '.join(change.approvers) or 'nobody'}; checks: {checks}"
    yield from (reason.text for reason in change.reasons)
    yield from change.notes
    yield from (f"{excuse.check} is excused: {excuse.why}" for excuse in change.excused)
    if change.loses_approvals is not False:
        verb = "will" if change.loses_approvals else "may"
        yield f"Its approvals {verb} be dismissed when it moves onto trunk's tip."
