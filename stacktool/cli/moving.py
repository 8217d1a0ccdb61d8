"""`stacktool up`, `down`, `top`, `bottom` and `goto`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from stacktool.cli.invocation import Invocation
from stacktool.cli.options import Change, DryRun, Json, Verbose, Yes
from stacktool.cli.rewriting import offline, show_rewrite
from stacktool.cli.terminal import Span

if TYPE_CHECKING:
    from stacktool.commands.moving import Moved, Mover
    from stacktool.stack.rewrites import RewriteResult

Steps = Annotated[int, Argument(metavar="[N]", min=1, help="How many changes.")]


def up(
    steps: Steps = 1,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Stand on the change above."""
    invocation = Invocation("up", as_json, dry_run, yes, verbose)

    def work() -> "Moved":
        with _mover(invocation) as mover:
            return mover.up(steps)

    invocation.run(work, partial(_show, invocation))


def down(
    steps: Steps = 1,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Stand on the change below. The stack stays whole."""
    invocation = Invocation("down", as_json, dry_run, yes, verbose)

    def work() -> "Moved":
        with _mover(invocation) as mover:
            return mover.down(steps)

    invocation.run(work, partial(_show, invocation))


def top(
    dry_run: DryRun = False, as_json: Json = False, yes: Yes = False, verbose: Verbose = False
) -> None:
    """Go back to the top of the stack, and onto its branch."""
    invocation = Invocation("top", as_json, dry_run, yes, verbose)

    def work() -> "Moved":
        with _mover(invocation) as mover:
            return mover.up(None)

    invocation.run(work, partial(_show, invocation))


def bottom(
    dry_run: DryRun = False, as_json: Json = False, yes: Yes = False, verbose: Verbose = False
) -> None:
    """Stand on the lowest change."""
    invocation = Invocation("bottom", as_json, dry_run, yes, verbose)

    def work() -> "Moved":
        with _mover(invocation) as mover:
            return mover.down(None)

    invocation.run(work, partial(_show, invocation))


def goto(
    change: Change,
    dry_run: DryRun = False,
    as_json: Json = False,
    yes: Yes = False,
    verbose: Verbose = False,
) -> None:
    """Stand on any change, of this branch or another."""
    invocation = Invocation("goto", as_json, dry_run, yes, verbose)

    def work() -> "Moved":
        with _mover(invocation) as mover:
            return mover.goto(change)

    invocation.run(work, partial(_show, invocation))


@contextmanager
def _mover(invocation: Invocation) -> "Iterator[Mover]":
    from stacktool.commands.moving import Mover

    def choose(question: str, choices: Sequence[str]) -> int | None:
        if not invocation.can_ask:
            return None
        invocation.terminal.tell(f"{question}:")
        numbers = [str(number) for number in range(1, len(choices) + 1)]
        for number, choice in zip(numbers, choices, strict=True):
            invocation.terminal.tell(f"  {number}  {choice}")
        answer = invocation.terminal.prompt(f"Which one? [1-{len(choices)}]")
        return numbers.index(answer) if answer in numbers else None

    with offline(invocation) as engine:
        yield Mover(engine, choose)


def _show(invocation: Invocation, result: "Moved | RewriteResult") -> None:
    """The restack that comes first can stop at a conflict."""
    from stacktool.commands.moving import Moved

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
