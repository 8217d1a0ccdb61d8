"""Reads stacks from the forge alone, so that they can be landed or checked out from any clone."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from stacktool.errors import Denied
from stacktool.forge.protocol import Query
from stacktool.read.queries import asking_for_verdicts, listed_pulls, recall, remember, widen
from stacktool.read.reader import Reader, Wanted, top_pull
from stacktool.read.trunk import TrunkFinder
from stacktool.stack.model import Stack
from stacktool.stack.table import read_rows
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.push_target import PushTarget


def read_remote_stack(
    context: Context,
    number: int,
    *,
    also: Iterable[int] = (),
    trunk: str | None = None,
    verdicts: bool = False,
) -> Stack:
    """Read the stack that ends at the pull request `number`, without any local commits.

    `also` names more pull requests to include. `trunk` counts only where the pull requests do not
    name one, as ghstack's do not. `verdicts` also reads reviews, checks and trunk's rules.
    """
    reader = Reader(context, TrunkFinder(context, trunk), Wanted(top=number, also=[*also]))
    return reader.read(asking_for_verdicts(verdicts))


def read_stack_again(
    context: Context,
    old: Stack,
    top: int,
    focus: Collection[int] | None,
    bases: Collection[str] | None,
) -> Stack:
    """Read every pull request and branch of the stack `old` afresh, up to `top`.

    Reviews and checks are read only for `focus`, and unknown pull requests are looked for only on
    the branches `bases`. None stands for all. With both given, the cost in points does not grow
    with the stack.
    """
    wanted = Wanted(top=top, also=[*old.known], bases=bases)
    query = replace(asking_for_verdicts(True), focus=None if focus is None else frozenset(focus))
    return Reader(context, TrunkFinder(context, old.trunk), wanted).read(query)


def read_for_reviews(context: Context, numbers: Sequence[int]) -> Stack:
    """Read the stacks of these pull requests, with the reviews of these alone."""
    context = replace(context, discussion="reviews")
    reader = Reader(context, TrunkFinder(context, None), Wanted(numbers=numbers))
    return reader.read(Query(focus=frozenset(numbers)))


def read_linked_stack(
    context: Context,
    numbers: Sequence[int],
    *,
    trunk: str | None = None,
    presumed: str | None = None,
    verdicts: bool = False,
) -> Stack:
    """Read the stack of these pull requests, which are given top first and may not exist.

    The stack ends at the first that is open, or else at the first that exists. `presumed` is the
    trunk that the local commits suggest, which `trunk` and the pull requests both overrule.
    """
    reader = Reader(context, TrunkFinder(context, trunk, presumed), Wanted(numbers=numbers))
    return reader.read(asking_for_verdicts(verdicts))


def read_linked_stacks(
    context: Context,
    groups: Sequence[Sequence[int]],
    *,
    trunk: str | None = None,
    presumed: str | None = None,
    heads: Iterable[str] = (),
    verdicts: bool = False,
) -> list[Stack]:
    """Read one stack for each group of pull requests, as `read_linked_stack` does.

    All that are on one trunk share one query and one fetch. Their view also has the newest pull
    request from each of the branches `heads`.
    """
    trunks = TrunkFinder(context, trunk, presumed)
    numbers = frozenset(number for group in groups for number in group)
    query = recall(widen(asking_for_verdicts(verdicts), pulls=numbers, heads=heads), context.memory)
    reader = Reader(context, trunks, Wanted(also=[*numbers]))
    located = reader.survey(replace(query, trunk=trunks.fallback))
    view, stacks = located.view, []
    for group in groups:
        top = top_pull(view, group)
        if top and located.is_headed_elsewhere(top):
            stacks.append(
                read_linked_stack(context, group, trunk=trunk, presumed=presumed, verdicts=verdicts)
            )
            continue
        stacks.append(reader.assemble(located, top.number if top else None, group))
        remember(context.memory, view, stacks[-1].known, stacks[-1].known)
    return stacks


def read_open_stacks(context: Context, prefix: str) -> list[Stack]:
    """Read every stack that ends at an open pull request of the user's, newest first.

    The user's pull requests are those from a branch under `prefix`, those that they opened from any
    other branch, and those that they have adopted. The clone's memory keeps their numbers, and
    drops the adoption of those that have ended.
    """
    seen, fallback = context.memory.seen, context.settings.trunk
    named = {number for number, one in context.memory.decided.items() if one.adopted}
    # A token that may not list the issues still finds the stacks.
    with suppress(Denied):
        named |= context.forge.opened_by(seen.viewer or "")
    if context.fork:
        listing = PushTarget(context, context.fork).read(Query(prefix=prefix, listed_pulls=True))
        named |= listed_pulls(context, listing)
    pulls = frozenset({*seen.own, *named})
    query = replace(asking_for_verdicts(True), pulls=pulls, prefix=prefix, listed_pulls=True)
    reader = Reader(context, TrunkFinder(context, None), Wanted())
    located = reader.survey(replace(recall(query, context.memory), trunk=fallback))
    view = located.view
    remember(context.memory, view, [], view.pulls)
    named |= listed_pulls(context, view)
    own = [view.pulls[number] for number in named & view.pulls.keys() if view.pulls[number].is_open]
    lower = {located.changes[pull.number].below for pull in own}
    stacks = [
        read_remote_stack(context, top.number, verdicts=True)
        if located.is_headed_elsewhere(top)
        else reader.assemble(located, top.number, [top.number])
        for top in sorted(own, key=lambda pull: -pull.number)
        if top.number not in lower
    ]
    for number in (n for n, pull in view.pulls.items() if not pull.is_open):
        context.memory.decided[number].adopted = False
    shown = [change for stack in stacks for change in (*stack.path, *stack.rest)]
    rows = (row.number for change in shown for row in read_rows(change.pull.body))
    seen.own = sorted({*rows, *(change.number for change in shown)})
    return stacks
