"""Asks the forge about the local stack, in one request when this clone has seen it before."""

from stacktool.errors import Refused
from stacktool.forge.protocol import Query, View
from stacktool.policy.config import POLICY_PATH, Policy, parse_policy
from stacktool.stack.locating import Locator, tip_of
from stacktool.stack.pulls import can_write
from stacktool.stack.slots import Slot
from stacktool.stack.submit.snapshot import MOST_CHANGES, SubmitOptions
from stacktool.values import Value, replace
from stacktool.workflows import reading
from stacktool.workflows.context import Context
from stacktool.workflows.home import Home
from stacktool.workflows.submit.queries import Stack, covering, first_query, local_stack, numbers_in
from stacktool.workflows.trunks import Trunks, check_base


class Survey(Value, frozen=True):
    home: Home
    query: Query
    view: View
    policy: Policy
    locator: Locator
    stack: Stack
    """Cut to its top commits if there are too many."""
    size: int
    can_write_upstream: bool

    @property
    def trunk_tip(self) -> str:
        return self.locator.branches[self.view.trunk]


def survey(context: Context, top: str, options: SubmitOptions) -> Survey:
    """Reads again if the stack's own pull requests name another trunk than the one guessed."""
    query = first_query(context, top, options)
    trunks, home = Trunks(context, options.base), Home(context, context.fork)
    tried: set[str] = set()
    while True:
        found = _survey_on_trunk(home, query, top, options, trunks)
        view, locator = found.view, found.locator
        tried.add(view.trunk)
        pulls = (view.pulls.get(number) for number in reversed(numbers_in(found.stack)))
        pull = next((pull for pull in pulls if pull and pull.is_open), None)
        trunk = trunks.choose(view, locator, pull)
        if trunk in tried:
            if pull:
                check_base(options.base, view.trunk, pull)
            locator = replace(locator, former_names=trunks.former_names(view.trunk))
            return replace(found, locator=locator)
        home, query = found.home, replace(found.query, trunk=trunk)


def _survey_on_trunk(
    home: Home, query: Query, top: str, options: SubmitOptions, trunks: Trunks
) -> Survey:
    """Widens the query until its answer raises no new question."""
    context = home.context
    while True:
        view, upstream_access = home.read_with_access(query)
        context.memory.seen.note_default(view.project.default_branch)
        if view.trunk_tip is None:
            query = replace(query, trunk=trunks.instead_of(view))
            continue
        policy = parse_policy(view.files.get(POLICY_PATH))
        trunk_tip = _trunk_tip(home, view, top, options)
        size, stack = local_stack(context, top, trunk_tip, context.number_of(view))
        if home.fork and _began_upstream(view, stack):
            home = Home(context, None)
            continue
        _check_access(home, view)
        wider = covering(query, view, stack, policy.submit.branch_prefix)
        if wider == query:
            break
        query = wider
    locator = _locate(home, view, top, trunk_tip)
    # Deepening a shallow clone can show that some of these are trunk's.
    graph = locator.graph
    stack = [(c, link) for c, link in stack if c.sha in graph and not graph.on_trunk(c.sha)]
    size = size if size > MOST_CHANGES else len(stack)
    return Survey(home, query, view, policy, locator, stack, size, can_write(upstream_access))


def _began_upstream(view: View, stack: Stack) -> bool:
    """Whether the user's own pull requests have their branches in the repository itself."""
    pulls = filter(None, map(view.pulls.get, numbers_in(stack)))
    return any(p.is_open and (p.fork, p.author) == (view.project.name, view.viewer) for p in pulls)


def _check_access(home: Home, view: View) -> None:
    if can_write(view.project.permission):
        return
    if home.fork:
        raise Refused(
            f"{view.viewer} has no write access to the remote {home.transport.name}",
            hint="Set `stacktool.pushRemote` to a remote for your own fork.",
            command="git config stacktool.pushRemote NAME",
        )
    raise Refused(
        f"{view.viewer} has no write access to {view.project.name}",
        hint="Fork it, and run `git remote add fork URL` and "
        "`git config stacktool.pushRemote fork`.",
        command="git remote add fork URL && git config stacktool.pushRemote fork",
    )


def _trunk_tip(home: Home, view: View, top: str, options: SubmitOptions) -> str:
    """Trunk's tip, fetched if need be. A stack with nothing to push makes do with an older one."""
    context, tip = home.context, reading.trunk_tip(view)
    missing = context.repo.objects.missing([tip, *view.branches.values()])
    if tip not in missing:
        return tip
    # A head that the clone lacks may have merged a newer trunk.
    pulls = view.pulls.values()
    is_known = all(pull.is_open and view.branches.get(pull.head) not in missing for pull in pulls)
    is_pushed = is_known and top in view.branches.values()
    older = context.repo.resolve(context.transport.tracking_ref(view.trunk))
    if older and (is_pushed or not options.fetch_trunk):
        return older
    context.transport.fetch(() if home.fork else view.branches.values(), {view.trunk: tip})
    return tip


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
