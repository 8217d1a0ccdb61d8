"""Reads a stack from the forge alone, so that it can be landed or checked out from any clone."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from stacktool.errors import Denied, UsageError
from stacktool.forge.protocol import Query
from stacktool.read.base_checks import with_bases_checked
from stacktool.read.landed import find_landed, with_landing
from stacktool.read.queries import around, existing_tip, recall, remember, widen, with_spares
from stacktool.read.trunk import TrunkFinder
from stacktool.stack.branches import branches_of
from stacktool.stack.locating import Locator, pull_from
from stacktool.stack.model import Change, Stack, Submitted
from stacktool.stack.pulls import PullRequest, View
from stacktool.stack.slots import Slot
from stacktool.stack.table import Row, read_rows
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.push_target import PushTarget
from stacktool.workspace.trunk_files import read_policy


def read_remote_stack(
    context: Context,
    number: int,
    *,
    also: Iterable[int] = (),
    trunk: str | None = None,
    verdicts: bool = False,
) -> Stack:
    """Read the stack that ends at `number`. `also` names more pull requests for `known`.

    `trunk` counts only where the pull requests leave it open, as those of ghstack do.
    """
    return _read(context, number, [number], [*also], TrunkFinder(context, trunk), verdicts)


def read_linked_stack(
    context: Context,
    numbers: Sequence[int],
    *,
    also: Sequence[int] = (),
    trunk: str | None = None,
    presumed: str | None = None,
    verdicts: bool = False,
) -> Stack:
    """Read the pull requests that local commits name, top first, of which any may not exist.

    The stack ends at the first that is open, or else at the first. Without one it is empty.
    """
    return _read(context, None, numbers, also, TrunkFinder(context, trunk, presumed), verdicts)


def read_linked_stacks(
    context: Context,
    groups: Sequence[Sequence[int]],
    *,
    trunk: str | None = None,
    presumed: str | None = None,
    heads: Iterable[str] = (),
    verdicts: bool = False,
) -> list[Stack]:
    """As `read_linked_stack` for each group, with one query and one fetch for all on one trunk.

    Their view also has the newest pull request from each of `heads`.
    """
    trunks = TrunkFinder(context, trunk, presumed)
    numbers = frozenset(number for group in groups for number in group)
    query = recall(Query(pulls=numbers, heads=frozenset(heads), verdicts=verdicts), context.memory)
    query = replace(query, trunk=trunks.fallback)
    _, view, locator, _ = _survey(context, query, None, [], trunks, roots=numbers)
    known, stacks = _located(locator), []
    for group in groups:
        top = _top_of(view, group)
        if top and locator.trunk_of(top) not in (None, view.trunk):
            stacks.append(
                read_linked_stack(context, group, trunk=trunk, presumed=presumed, verdicts=verdicts)
            )
            continue
        stacks.append(_assemble(context, view, locator, top.number if top else None, group, known))
        remember(context.memory, view, stacks[-1].known, stacks[-1].known)
    return stacks


def read_open_stacks(context: Context, prefix: str) -> list[Stack]:
    """Every stack that ends at an open pull request of the user's, newest first.

    Those are the ones from a branch under `prefix`, those that they opened from any other, and
    those that they have adopted.
    """
    seen, fallback = context.memory.seen, context.settings.trunk
    named = {number for number, one in context.memory.decided.items() if one.adopted}
    # A token that may not list the issues still finds the stacks.
    with suppress(Denied):
        named |= context.forge.opened_by(seen.viewer or "")
    if context.fork:
        listing = PushTarget(context, context.fork).read(Query(prefix=prefix, listed_pulls=True))
        named |= _listed_pulls(context, listing)
    pulls = frozenset({*seen.own, *named})
    query = Query(pulls=pulls, prefix=prefix, listed_pulls=True, verdicts=True)
    query = replace(recall(query, context.memory), trunk=fallback)
    _, view, locator, _ = _survey(context, query, None, [], TrunkFinder(context, None))
    remember(context.memory, view, [], view.pulls)
    named |= _listed_pulls(context, view)
    own = [view.pulls[number] for number in named & view.pulls.keys() if view.pulls[number].is_open]
    known = _located(locator)
    lower = {known[pull.number].below for pull in own}
    stacks = [
        _assemble(context, view, locator, top.number, [top.number], known)
        if locator.trunk_of(top) in (None, view.trunk)
        else read_remote_stack(context, top.number, verdicts=True)
        for top in sorted(own, key=lambda pull: -pull.number)
        if top.number not in lower
    ]
    for number in (n for n, pull in view.pulls.items() if not pull.is_open):
        context.memory.decided[number].adopted = False
    shown = [change for stack in stacks for change in (*stack.path, *stack.rest)]
    rows = (row.number for change in shown for row in read_rows(change.pull.body))
    seen.own = sorted({*rows, *(change.number for change in shown)})
    return stacks


def _read(
    context: Context,
    top: int | None,
    own: Sequence[int],
    also: Sequence[int],
    trunks: TrunkFinder,
    verdicts: bool,
) -> Stack:
    numbers = [*own, *also]
    query = Query(trunk=trunks.fallback, pulls=frozenset(numbers), template=True, verdicts=verdicts)
    query = recall(query, context.memory)
    # One reply can show a merge, and trunk as it was just before.
    for _ in range(2):
        query, view, locator, end = _survey(context, query, top, own, trunks, frozenset(also))
        stack = _assemble(context, view, locator, end, numbers, _located(locator))
        if not any(c.pull.state == "merged" and c.pull.base == view.trunk for c in stack.unlanded):
            break
    # A command that is told how to read a stack does not decide that for the next.
    decided = (n for n in stack.known if locator.trunk_of(view.pulls[n]) in (None, view.trunk))
    remember(context.memory, view, decided, query.pulls)
    return replace(stack, ambiguous_trunk=trunks.ambiguous)


def _survey(
    context: Context,
    query: Query,
    top: int | None,
    numbers: Sequence[int],
    trunks: TrunkFinder,
    roots: frozenset[int] = frozenset(),
) -> tuple[Query, View, Locator, int | None]:
    """Widen the query until its answer covers the stack, and say where that ends."""
    roots = roots.union(numbers)
    tried: set[tuple[str, int]] = set()
    query = replace(query, discussion=context.discussion)
    while True:
        query, view = trunks.read(query, partial(_read_with_ci, context))
        if top and top not in view.pulls:
            raise UsageError(
                f"{view.project.name} has no pull request #{top}",
                hint="Check the number, or give the pull request's URL.",
            )
        pull = view.pulls[top] if top else _top_of(view, numbers)
        wider = _with_neighbours(query, view, context.memory.seen.branch_prefix)
        wider = widen(wider, pulls=_listed_pulls(context, view))
        if wider == query:
            locator = _locate(context, view)
            # A commit picked from a change that landed elsewhere does not choose the trunk.
            decides = pull and (top or pull.is_open or not trunks.fallback)
            own = trunks.choose(view, locator, pull if decides else None)
            locator = replace(locator, former_names=trunks.former_names(view.trunk))
            wider = _with_those_below(query, locator, roots)
            wider = _with_teams_prefix(context, wider, locator)
            if own != view.trunk and (own, len(view.pulls)) not in tried:
                tried.add((own, len(view.pulls)))
                wider = replace(wider, trunk=own)
        if wider == query:
            return query, view, locator, pull.number if pull else None
        query = wider


def _read_with_ci(context: Context, query: Query) -> View:
    """The first read of verdicts also asks which checks pull requests usually get."""
    is_first = query.verdicts and context.ci.lately_landed is None
    view = context.forge.read(replace(query, lately_landed=is_first))
    if is_first:
        context.ci.lately_landed = view.lately_landed
    return view


def _top_of(view: View, numbers: Sequence[int]) -> PullRequest | None:
    found = (view.pulls[number] for number in numbers if number in view.pulls)
    return min(found, key=lambda pull: not pull.is_open, default=None)


def _located(locator: Locator) -> dict[int, Submitted]:
    return {number: locator.locate(pull) for number, pull in locator.pulls.items()}


def _listed_pulls(context: Context, view: View) -> set[int]:
    urls = (url for listed in view.listed.values() for url in listed.pulls)
    return set(filter(None, map(context.number_of(view), urls)))


def _with_neighbours(query: Query, view: View, prefix: str) -> Query:
    """Ask for all that the pull requests' bases and tables point to."""
    pulls = view.pulls.values()
    rows = (row.number for pull in pulls for row in _rows_of(pull))
    targets = {slot.head for pull in pulls if (slot := Slot.of(pull.base, "head"))}
    query = widen(
        query,
        pulls=[*view.pulls, *rows],
        heads=(head for head in targets if not pull_from(head, view.pulls)),
    )
    query = with_spares(query, (p.number for p in pulls if not branches_of(p).slot), prefix)
    return around(query, (branches_of(pull).slot for pull in pulls))


def _rows_of(pull: PullRequest) -> list[Row]:
    return read_rows(pull.body) if branches_of(pull).takes_submits else []


def _with_teams_prefix(context: Context, query: Query, locator: Locator) -> Query:
    """Where an ordinary pull request has its other branches, only the policy tells."""
    seen, ordinary = (
        context.memory.seen,
        [n for n, p in locator.pulls.items() if not branches_of(p).slot],
    )
    if ordinary:
        with suppress(UsageError):
            policy = read_policy(context, locator.branches[locator.trunk])
            seen.branch_prefix = policy.submit.branch_prefix
    return with_spares(query, ordinary, seen.branch_prefix)


def _with_those_below(query: Query, locator: Locator, roots: frozenset[int]) -> Query:
    for pull in _relevant(locator.pulls, locator.branches, roots):
        below = locator.below(pull)
        if isinstance(below, int):
            query = widen(query, pulls=[below])
        elif below and not pull_from(below, locator.pulls, pull.fork):
            in_fork = [f"{pull.fork.partition('/')[0]}:{below}"] if pull.fork else []
            query = widen(query, heads=[below, *in_fork])
    return query


def _relevant(
    pulls: Mapping[int, PullRequest], branches: Mapping[str, str], roots: frozenset[int]
) -> list[PullRequest]:
    """Leave out the old rows of a table, of which nothing remains."""

    def remains(pull: PullRequest) -> bool:
        return pull.is_open or bool(branches.keys() & branches_of(pull).in_slot)

    return [pull for pull in pulls.values() if pull.number in roots or remains(pull)]


def _locate(context: Context, view: View) -> Locator:
    trunk_tip = existing_tip(view)
    branches = {**view.branches, view.trunk: trunk_tip}
    tips = {*branches.values(), *(branches_of(pull).tip(branches) for pull in view.pulls.values())}
    context.transport.fetch(tips, {view.trunk: trunk_tip})
    graph = context.transport.graph(tips, trunk_tip)
    return Locator(graph, view.trunk, branches, view.pulls, context.number_of(view))


def _assemble(
    context: Context,
    view: View,
    locator: Locator,
    top: int | None,
    roots: Sequence[int],
    known: Mapping[int, Submitted],
) -> Stack:
    graph, trunk_tip = locator.graph, locator.branches[view.trunk]
    elsewhere = {
        number
        for number, change in known.items()
        if change.pull.is_open and locator.trunk_of(change.pull) not in (None, view.trunk)
    }
    stack = Stack(
        tuple(Change(remote=known[n]) for n in sorted(_connected(known, roots, elsewhere))),
        top,
        view=view,
        graph=graph,
        trunk_tip=trunk_tip,
        former_names=locator.former_names,
    )
    starts = (change.revisions[0].sha for change in stack.known.values() if change.revisions)
    since = graph.oldest(filter(None, map(graph.merge_base_with_trunk, starts))) or trunk_tip
    # That this trunk has its commits says nothing of one that is headed for another.
    elsewhere -= {change.number for change in stack.path}
    pulls = (pull for pull in stack.pulls if pull.number not in elsewhere)
    landed = find_landed(context, view, pulls, trunk_tip=trunk_tip, since=since, graph=graph)
    stack = stack.with_remotes(
        with_landing(context, view, known[n], sha) for n, sha in landed.items()
    )
    return with_bases_checked(context, stack)


def _connected(
    known: Mapping[int, Submitted], roots: Iterable[int], elsewhere: Collection[int]
) -> set[int]:
    """The roots, and all that bases and tables tie to them. The rest are bystanders.

    Those that are headed `elsewhere` count only as roots, or as what another stands on.
    """
    found = [number for number in roots if number in known]
    for number in found:
        change = known[number]
        rows = _rows_of(change.pull)
        # An ordinary pull request that has landed is in no table, but in its revisions' records.
        stood_on = {revision.record.below for revision in change.revisions if revision.record}
        near = (n for n, c in known.items() if c.below == number or c.pull.head in stood_on)
        tied = {*near, *(row.number for row in rows)}.difference(elsewhere) | {change.below}
        found += [other for other in known if other in tied and other not in found]
    return set(found)
