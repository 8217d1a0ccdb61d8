"""`stacktool up`, `down`, `top`, `bottom` and `goto`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, islice, product
from string import ascii_lowercase
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from stacktool.cli import completion
from stacktool.cli.command import WRITING, command
from stacktool.cli.invocation import Invocation
from stacktool.cli.options import CHANGE
from stacktool.cli.rewriting import git_editor, show_rewrite
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.commands.navigate import Moved, Navigator
    from stacktool.stack.rewrites import RewriteResult

ChangeOrList = Annotated[
    str | None,
    Argument(
        metavar="[CHANGE]",
        autocompletion=completion.changes,
        help=f"{CHANGE} By default, a list is offered.",
    ),
]
Steps = Annotated[int, Argument(metavar="[N]", min=1, help="How many changes.")]


@command(WRITING)
def up(invocation: Invocation, steps: Steps = 1) -> "Moved":
    """Check out the change above."""
    with _navigator(invocation) as navigator:
        return navigator.up(steps)


@command(WRITING)
def down(invocation: Invocation, steps: Steps = 1) -> "Moved":
    """Check out the change below. `status` and `submit` still cover the whole stack."""
    with _navigator(invocation) as navigator:
        return navigator.down(steps)


@command(WRITING)
def top(invocation: Invocation) -> "Moved":
    """Go back to the top of the stack, and onto its branch."""
    with _navigator(invocation) as navigator:
        return navigator.up(None)


@command(WRITING)
def bottom(invocation: Invocation) -> "Moved":
    """Check out the lowest change."""
    with _navigator(invocation) as navigator:
        return navigator.down(None)


@command(WRITING)
def goto(invocation: Invocation, change: ChangeOrList = None) -> "Moved":
    """Check out any change, of this branch or another."""
    with _navigator(invocation) as navigator:
        return navigator.pick() if change is None else navigator.goto(change)


@contextmanager
def _navigator(invocation: Invocation) -> "Iterator[Navigator]":
    """Open a `Navigator` on this clone, which asks the user where a stack forks."""
    from stacktool.commands.navigate import Navigator

    def choose(question: str, choices: Sequence[str]) -> int | None:
        if not invocation.can_ask:
            return None
        invocation.terminal.tell(f"{question}:")
        # Numbers would be taken for those of the pull requests.
        spellings = (product(ascii_lowercase, repeat=length) for length in count(1))
        keys = [*map("".join, islice(chain.from_iterable(spellings), len(choices)))]
        for key, choice in zip(keys, choices, strict=True):
            invocation.terminal.tell(f"  {key}  {choice}")
        answer = invocation.terminal.prompt(f"Which one? [a-{keys[-1]}]").lower()
        return keys.index(answer) if answer in keys else None

    with git_editor(invocation) as editor:
        yield Navigator(editor, choose)


@up.shows
@down.shows
@top.shows
@bottom.shows
@goto.shows
def _show(invocation: Invocation, result: "Moved | RewriteResult") -> None:
    """Print where `HEAD` now stands, after any restack that had to come first."""
    from stacktool.commands.navigate import Moved

    if rewritten := result.restacked if isinstance(result, Moved) else result:
        show_rewrite(invocation, rewritten)
    if isinstance(result, Moved):
        name = f"#{result.number}" if result.number else result.commit[:7]
        place = (
            "the top" if result.position == result.count else f"{result.position} of {result.count}"
        )
        verb = "Would stand on" if invocation.dry_run else "On"
        invocation.terminal.say(
            [
                f"{verb} ",
                Span(name, "bold"),
                f" {result.title}",
                Span(f"  ({place} in {result.branch})", "dim"),
            ]
        )
