"""`stacktool backport`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from stacktool.cli import completion
from stacktool.cli.command import WRITING_WITH_HOOKS, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import CHANGE
from stacktool.cli.rewriting import show_rewrite
from stacktool.cli.terminal import Span
from stacktool.errors import UsageError

if TYPE_CHECKING:
    from stacktool.commands.backport.run import BackportResult
    from stacktool.stack.rewrites import RewriteResult

_STYLES = {"opened": "green", "planned": "yellow", "conflict": "bold red"}


@command(WRITING_WITH_HOOKS)
def backport(
    invocation: Invocation,
    changes: Annotated[
        list[str], Argument(metavar="CHANGE...", autocompletion=completion.changes, help=CHANGE)
    ],
    onto: Annotated[
        list[str],
        Option(
            metavar="BRANCH",
            autocompletion=completion.remote_branches,
            help="A branch to copy them to. Repeat it for several.",
        ),
    ],
    checkout: Annotated[
        bool,
        Option("--checkout", help="Make the commits on a local branch, to resolve a conflict."),
    ] = False,
) -> "BackportResult | RewriteResult":
    """Copy landed changes to other branches, as new pull requests."""
    from stacktool.commands.backport.run import backport, check_out
    from stacktool.read.naming import pull_number

    branches = [*dict.fromkeys(name.removeprefix("refs/heads/") for name in onto)]
    if checkout and len(branches) > 1:
        raise UsageError("--checkout takes one branch at a time", hint="Give `--onto` only once.")
    with invocation.context(in_worktree=checkout) as context:
        numbers = [pull_number(context, name) for name in changes]
        if checkout:
            return check_out(context, numbers, branches[0], dry_run=invocation.dry_run)
        return backport(context, numbers, branches, dry_run=invocation.dry_run)


@backport.shows
def _show(invocation: Invocation, result: "BackportResult | RewriteResult") -> None:
    """Print each branch with a row for each change, top first, and how to land what was opened."""
    from stacktool.commands.backport.run import BackportResult

    if not isinstance(result, BackportResult):
        show_rewrite(invocation, result)
        return
    terminal = invocation.terminal
    statuses = {change.status for target in result.targets for change in target.changes}
    words = {one: "open" if one == "planned" else one.replace("-", " ") for one in statuses}
    width = max(map(len, words.values()), default=0)
    for target in result.targets:
        terminal.say(Span(target.branch, "bold"))
        for change in reversed(target.changes):
            status = Span(words[change.status].ljust(width), _STYLES.get(change.status, "dim"))
            number, url = Span(f"#{change.number}", "bold", change.url), change.backport_url
            copy = Span(f"  {url}" if url else "", link=url)
            terminal.say(["  ", status, "  ", number, " ", change.title, copy])
    for target in result.targets:
        if opened := [one.backport_number for one in target.changes if one.status == "opened"]:
            advice = f"Run `stacktool land {opened[-1]}` to land it on {target.branch}."
            terminal.tell(Span(advice, "dim"))
    if invocation.dry_run:
        terminal.tell(Span("This is only the plan: nothing has been written.", "dim"))
