"""`stacktool diff`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stacktool.cli.command import READING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import ChangeOrHead
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.commands.diff_and_log import DiffResult, Side

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@command(READING)
def diff(
    invocation: Invocation,
    pull: ChangeOrHead = None,
    start: Annotated[
        str | None, Option("--from", metavar="N", help="A revision, or 0 for the whole patch.")
    ] = None,
    end: Annotated[
        str | None, Option("--to", metavar="M", help="A revision, or `local` for your commit.")
    ] = None,
    since_review: Annotated[
        bool, Option("--since-review", help="Start at the revision that you last reviewed.")
    ] = False,
) -> "DiffResult":
    """Show how a pull request changed, without what rebases brought."""
    from stacktool.commands.diff_and_log import diff
    from stacktool.read.naming import pull_number

    with invocation.context(writes=False) as context:
        number = pull_number(context, pull)
        return diff(context, number, start=start, end=end, since_review=since_review)


@diff.shows
def _show(invocation: Invocation, result: "DiffResult") -> None:
    """Print the patch to stdout and all else to stderr, so that the patch can be piped."""
    from stacktool.git.diffs import TOO_LARGE

    terminal = invocation.terminal
    number = Span(f"#{result.number}", "bold", result.url)
    span = f"from {_name(result.old)} to {_name(result.new)}"
    terminal.tell([number, f" {span}" if result.patch else f" has the same patch {span}."])
    if result.with_rebase:
        terminal.notice(
            f"the rebase conflicted in {', '.join(result.with_rebase)}, "
            "so what it brought there is shown too."
        )
    if count := result.patch.count(f"\n{TOO_LARGE}\n"):
        which = "1 file is" if count == 1 else f"{count} files are"
        terminal.notice(f"{which} too large to show, and only named in the patch.")
    if not terminal.has_screen:
        terminal.pass_on(result.patch)
        return
    for line in patch_lines(result.patch):
        terminal.say(line)


def patch_lines(patch: str) -> Iterator[Span]:
    """Yield the lines of a patch, coloured as `git diff` does."""
    in_header = True
    for line in patch.split("\n")[:-1]:
        in_header = line.startswith("diff --git") or (in_header and not line.startswith("@@"))
        yield Span(line.removesuffix("\r"), "bold" if in_header else _COLOURS.get(line[:1], ""))


def _name(side: "Side") -> str:
    """Return the words for one side of a diff, such as "revision 2" or "your commit"."""
    names = {0: "its base", "local": "your commit", None: f"{side.commit[:7]} (since replaced)"}
    return names.get(side.revision, f"revision {side.revision}")
