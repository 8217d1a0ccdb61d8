"""Asks the forge about the local stack, in one request when this clone has seen it before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from stacktool.errors import Refused
from stacktool.forge.protocol import Query, View
from stacktool.policy.config import POLICY_PATH, Policy, parse_policy
from stacktool.stack.changes import parking_for, slot_of
from stacktool.stack.commits import Commit
from stacktool.stack.links import Link, NumberOf, read_link
from stacktool.stack.locating import Locator, tip_of
from stacktool.stack.pulls import can_write
from stacktool.stack.slots import Slot, user_prefix
from stacktool.stack.submit.snapshot import MOST_CHANGES, SubmitOptions
from stacktool.stack.table import read_rows
from stacktool.workflows import reading
from stacktool.workflows.context import Context
from stacktool.workflows.home import Home

GHSTACK_DIRECT = ".github/ghstack_direct"

Stack = Sequence[tuple[Commit, Link]]


@dataclass(frozen=True, slots=True)
class Survey:
    home: Home
    query: Query
    view: View
    policy: Policy
    locator: Locator
    stack: Stack
    """Cut to its top commits if there are too many."""
    size: int

    @property
    def trunk_tip(self) -> str:
        return self.locator.branches[self.view.trunk]


def survey(context: Context, top: str, options: SubmitOptions) -> Survey:
    query = _first_query(context, top, options)
    fallback = options.base or query.trunk
    home = Home(context, context.fork)
    tried: set[str] = set()
    while True:
        view = home.read(query)
        policy = parse_policy(view.files.get(POLICY_PATH))
        trunk_tip = _trunk_tip(home, view, top, options)
        size, stack = _local_stack(context, top, trunk_tip, context.number_of(view))
        if home.fork and _began_upstream(view, stack):
            home = Home(context, None)
            continue
        _check_access(home, view)
        wider = _covering(query, view, stack, policy.submit.branch_prefix)
        if wider == query:
            locator = _locate(home, view, top, trunk_tip)
            tried.add(view.trunk)
            own = _own_trunk(locator, stack, options) or fallback or view.project.default_branch
            if own in tried:
                # Deepening a shallow clone can show that some of these are trunk's.
                stack = [(c, link) for c, link in stack if _is_own(locator, c)]
                return Survey(
                    home, query, view, policy, locator, stack, max(len(stack), _beyond(size))
                )
            wider = replace(query, trunk=own)
        query = wider


def _beyond(size: int) -> int:
    return size if size > MOST_CHANGES else 0


def _is_own(locator: Locator, commit: Commit) -> bool:
    return commit.sha in locator.graph and not locator.graph.on_trunk(commit.sha)


def _first_query(context: Context, top: str, options: SubmitOptions) -> Query:
    """A guess from what this clone last saw. A wrong one costs a second request."""
    seen = context.memory.seen
    query = Query(
        trunk=options.base or context.settings.trunk,
        files=frozenset({POLICY_PATH, GHSTACK_DIRECT}),
        template=True,
        verdicts=bool(options.reviewers),
    )
    trunk = query.trunk or seen.default_branch
    tip = trunk and context.repo.resolve(context.transport.tracking_ref(trunk))
    if not tip:
        return query
    _, stack = _local_stack(context, top, tip, context.forge.pull_number)
    query = reading.recall(reading.widen(query, pulls=_numbers(stack)), seen)
    if seen.viewer and not all(link.number for _, link in stack):
        query = replace(query, prefix=user_prefix(seen.branch_prefix, seen.viewer))
    return query


def _began_upstream(view: View, stack: Stack) -> bool:
    """Whether the user's own pull requests have their branches in the repository itself."""
    pulls = filter(None, map(view.pulls.get, _numbers(stack)))
    return any(p.is_open and (p.fork, p.author) == (view.project.name, view.viewer) for p in pulls)


def _check_access(home: Home, view: View) -> None:
    if can_write(view.project.permission):
        return
    if home.fork:
        raise Refused(
            f"{view.viewer} has no write access to the remote {home.transport.name}",
            hint="Set `stacktool.pushRemote` to a remote for your own fork.",
        )
    raise Refused(
        f"{view.viewer} has no write access to {view.project.name}",
        hint="Fork it, and run `git remote add fork URL` and "
        "`git config stacktool.pushRemote fork`.",
    )


def _trunk_tip(home: Home, view: View, top: str, options: SubmitOptions) -> str:
    """Trunk's tip, fetched if need be. A stack with nothing to push makes do with an older one."""
    context, tip = home.context, reading.trunk_tip(view)
    if not context.repo.objects.missing([tip]):
        return tip
    is_pushed = top in view.branches.values() and all(p.is_open for p in view.pulls.values())
    older = context.repo.resolve(context.transport.tracking_ref(view.trunk))
    if older and (is_pushed or not options.fetch_trunk):
        return older
    context.transport.fetch(() if home.fork else view.branches.values(), {view.trunk: tip})
    return tip


def _local_stack(context: Context, top: str, trunk: str, number_of: NumberOf) -> tuple[int, Stack]:
    shas = context.repo.history.between([trunk], [top])
    commits = map(context.repo.objects.commit, shas[-MOST_CHANGES:])
    return len(shas), [(commit, read_link(commit.text, number_of)) for commit in commits]


def _numbers(stack: Stack) -> list[int]:
    return [link.number for _, link in stack if link.number]


def _covering(query: Query, view: View, stack: Stack, prefix: str) -> Query:
    """Widen the query to all that the plan will look at."""
    numbers = set(_numbers(stack))
    unlinked = {commit.author.seconds for commit, link in stack if not link.number}
    # A commit without trailers may have a slot already, and its author date gives that away.
    lookalikes = {
        slot.head
        for branch, listed in view.listed.items()
        if (slot := Slot.of(branch, "orig")) and unlinked and listed.authored in (None, *unlinked)
    }
    own = [p for p in view.pulls.values() if p.number in numbers or p.head in lookalikes]
    heads = {pull.head for pull in own if slot_of(pull)}
    query = reading.widen(
        reading.around(query, heads | lookalikes),
        pulls=[*numbers, *(row.number for pull in own for row in read_rows(pull.body))],
        heads=lookalikes - heads,
    )
    others = [pull for pull in view.pulls.values() if pull.is_open and pull.head not in heads]
    query = reading.widen(query, pulls=(pull.number for pull in others))
    query = reading.widen(query, branches=(parking_for(pull, prefix) for pull in others))
    return replace(query, prefix=user_prefix(prefix, view.viewer)) if unlinked else query


def newest_slot(view: View) -> Slot | None:
    return max(filter(None, map(Slot.of, view.listed)), default=None)


def _locate(home: Home, view: View, top: str, trunk_tip: str) -> Locator:
    context, branches = home.context, {**view.branches, view.trunk: trunk_tip}
    if (newest := newest_slot(view)) and {newest.base, newest.head} <= view.listed.keys():
        branches |= {name: view.listed[name].sha for name in (newest.base, newest.head)}
    live = [pull for pull in view.pulls.values() if pull.is_open]
    tips = {*branches.values(), *(sha for p in live for sha in (p.head_sha, tip_of(p, branches)))}
    if home.fork:
        home.transport.fetch(branches.values())
    context.transport.fetch(tips)
    graph = context.transport.graph({*tips, top}, trunk_tip)
    return Locator(graph, view.trunk, branches, view.pulls, context.number_of(view))


def _own_trunk(locator: Locator, stack: Stack, options: SubmitOptions) -> str | None:
    """An existing stack keeps its trunk."""
    pulls = (locator.pulls.get(number) for number in reversed(_numbers(stack)))
    top = next((pull for pull in pulls if pull and pull.is_open), None)
    trunk = locator.trunk_of(top) if top else None
    if top and trunk and options.base not in (None, trunk):
        raise Refused(
            f"#{top.number} is headed for {trunk}, and a stack keeps its trunk",
            hint=f"Leave out `--base`, or run `stacktool unlink` to start anew on {options.base}.",
        )
    return trunk
