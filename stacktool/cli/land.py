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
        help="Its trunk, where the stack leaves that open.",
    ),
]

_VERBS = {"squash": "squash-merge {} into", "rebase": "rebase and merge {} into"}
_VERBS |= {"merge": "merge {} into", "push": "push {} to", "queue": "queue {} for"}
_VERBS |= {"bot": "ask the bot to merge {} into"}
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
        bool, Option("--passing", help="Land as much as passes, from the bottom.")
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
) -> "LandResult":
    """Merge a pull request and all below it, bottom first."""
    from stacktool.commands.land import land
    from stacktool.policy.facts import GateOptions
    from stacktool.policy.landing_plan import LandOptions
    from stacktool.read.naming import commit_named, pull_number
    from stacktool.stack.durations import parse_duration

    terminal = invocation.terminal
    waits = wait or timeout is not None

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
        as_submitted=as_submitted,
        gate=GateOptions(ignore_checks=ignore_checks, admin=admin, ignore_freeze=ignore_freeze),
    )
    with invocation.context(in_worktree=False) as context:
        return land(
            context,
            pull_number(context, pull),
            options,
            dry_run=invocation.dry_run,
            local=commit_named(context.repo, pull),
            confirm=confirm if invocation.can_ask else None,
        )


@land.shows
def _show(invocation: Invocation, result: "LandResult") -> None:
    (show_plan if invocation.dry_run else show_landing)(invocation.terminal, result)


def show_plan(terminal: Terminal, plan: "LandResult") -> None:
    """Print what `land` will do, and the approvals and checks of each change."""
    count = sum(change.status in ("ready", "waiting", "queued") for change in plan.changes)
    verb = _VERBS[plan.style if plan.method == "merge" else plan.method]
    pulls = f"{count} pull request{'s' * (count != 1)}"
    why = "" if plan.method in ("merge", "bot") else f", because {plan.why}"
    terminal.say(
        f"Will {verb.format(pulls)} {plan.trunk}{why}:"
        if count
        else f"Nothing can be merged into {plan.trunk}:"
    )
    for change, line in _rows(plan):
        terminal.say(line)
        for fact in _facts(change):
            terminal.say(Span(f"    {fact}", "dim"))
    if plan.rechecked and count:
        terminal.say(
            f"CI runs again for {_named(plan.rechecked)} after the rebase onto {plan.trunk}. "
            "With `--wait` it waits for that, and otherwise stops there."
        )
    if plan.others:
        terminal.say(f"It also updates the rest of the stack: {_named(plan.others)}.")


def show_landing(terminal: Terminal, result: "LandResult") -> None:
    """Print what has landed and what was rebased. Print nothing if nothing has landed."""
    if not any(change.commit for change in result.changes):
        return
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
    if any(change.status == "landed" for change in result.changes):
        terminal.tell(Span("Run `stacktool sync` to bring your clone up to date.", "dim"))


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
