"""Asks the forge about the local stack, in one request when this clone has seen it before."""

from collections.abc import Sequence

from stacktool.errors import Refused
from stacktool.forge.protocol import Query
from stacktool.policy.config import GHSTACK_DIRECT, POLICY_PATH, Policy, parse_policy
from stacktool.read.queries import around, existing_tip, recall, widen
from stacktool.read.trunk import Trunks, check_base
from stacktool.stack.commits import Commit
from stacktool.stack.links import Link, NumberOf, read_link
from stacktool.stack.locating import Locator, tip_of
from stacktool.stack.model import parking_for, slot_of
from stacktool.stack.pulls import View, can_write
from stacktool.stack.slots import Slot, user_prefix
from stacktool.stack.submit.snapshot import MAX_CHANGES, SubmitOptions
from stacktool.stack.table import read_rows
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.push_target import PushTarget

Stack = Sequence[tuple[Commit, Link]]


def local_stack(context: Context, top: str, trunk: str, number_of: NumberOf) -> tuple[int, Stack]:
    """How many commits there are, and the topmost of them if there are too many."""
    shas = context.repo.history.between([trunk], [top])
    commits = map(context.repo.objects.commit, shas[-MAX_CHANGES:])
    return len(shas), [(commit, read_link(commit.text, number_of)) for commit in commits]


def numbers_in(stack: Stack) -> list[int]:
    return [link.number for _, link in stack if link.number]


def first_query(context: Context, top: str, options: SubmitOptions) -> Query:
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
    _, stack = local_stack(context, top, tip, context.forge.pull_number)
    query = recall(widen(query, pulls=numbers_in(stack)), seen)
    query = _with_holders(query, stack)
    if seen.viewer and not all(link.number for _, link in stack):
        query = replace(query, prefix=user_prefix(seen.branch_prefix, seen.viewer))
    return query


def covering(query: Query, view: View, stack: Stack, prefix: str) -> Query:
    """Widen the query to all that the plan will look at."""
    numbers = set(numbers_in(stack))
    unlinked = {commit.author.seconds for commit, link in stack if not link.number}
    # A commit without trailers may have a slot already, and its author date gives that away.
    lookalikes = {
        slot.head
        for branch, listed in view.listed.items()
        if (slot := Slot.of(branch, "orig")) and unlinked and listed.authored in (None, *unlinked)
    }
    own = [p for p in view.pulls.values() if p.number in numbers or p.head in lookalikes]
    heads = {pull.head for pull in own if slot_of(pull)}
    query = widen(
        around(query, heads | lookalikes),
        pulls=[*numbers, *(row.number for pull in own for row in read_rows(pull.body))],
        heads=lookalikes - heads,
    )
    query = _with_holders(query, stack)
    others = [pull for pull in view.pulls.values() if pull.is_open and pull.head not in heads]
    query = widen(query, pulls=(pull.number for pull in others))
    query = widen(query, branches=(parking_for(pull, prefix) for pull in others))
    return replace(query, prefix=user_prefix(prefix, view.viewer)) if unlinked else query


def _with_holders(query: Query, stack: Stack) -> Query:
    """Also ask which pull requests have the commits that seem to be new."""
    new = (commit.sha for commit, link in stack if not (link.number or link.unlinked))
    return replace(query, commits=query.commits.union(new))


class Survey(Value, frozen=True):
    target: PushTarget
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
    trunks, target = Trunks(context, options.base), PushTarget(context, context.fork)
    tried: set[str] = set()
    while True:
        found = _survey_on_trunk(target, query, top, options, trunks)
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
        target, query = found.target, replace(found.query, trunk=trunk)


def _survey_on_trunk(
    target: PushTarget, query: Query, top: str, options: SubmitOptions, trunks: Trunks
) -> Survey:
    """Widens the query until its answer raises no new question."""
    context = target.context
    while True:
        view, upstream_access = target.read_with_access(query)
        context.memory.seen.note_default(view.project.default_branch)
        if view.trunk_tip is None:
            query = replace(query, trunk=trunks.instead_of(view))
            continue
        policy = parse_policy(view.files.get(POLICY_PATH))
        trunk_tip = _trunk_tip(target, view, top, options)
        size, stack = local_stack(context, top, trunk_tip, context.number_of(view))
        if target.fork and _began_upstream(view, stack):
            target = PushTarget(context, None)
            continue
        _check_access(target, view)
        wider = covering(query, view, stack, policy.submit.branch_prefix)
        if wider == query:
            break
        query = wider
    locator = _locate(target, view, top, trunk_tip)
    # Deepening a shallow clone can show that some of these are trunk's.
    graph = locator.graph
    stack = [(c, link) for c, link in stack if c.sha in graph and not graph.on_trunk(c.sha)]
    size = size if size > MAX_CHANGES else len(stack)
    return Survey(target, query, view, policy, locator, stack, size, can_write(upstream_access))


def _began_upstream(view: View, stack: Stack) -> bool:
    """Whether the user's own pull requests have their branches in the repository itself."""
    pulls = filter(None, map(view.pulls.get, numbers_in(stack)))
    return any(p.is_open and (p.fork, p.author) == (view.project.name, view.viewer) for p in pulls)


def _check_access(target: PushTarget, view: View) -> None:
    if can_write(view.project.permission):
        return
    if target.fork:
        raise Refused(
            f"{view.viewer} has no write access to the remote {target.transport.name}",
            hint="Set `stacktool.pushRemote` to a remote for your own fork.",
            command="git config stacktool.pushRemote NAME",
        )
    raise Refused(
        f"{view.viewer} has no write access to {view.project.name}",
        hint="Fork it, and run `git remote add fork URL` and "
        "`git config stacktool.pushRemote fork`.",
        command="git remote add fork URL && git config stacktool.pushRemote fork",
    )


def _trunk_tip(target: PushTarget, view: View, top: str, options: SubmitOptions) -> str:
    """Trunk's tip, fetched if need be. A stack with nothing to push makes do with an older one."""
    context, tip = target.context, existing_tip(view)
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
    context.transport.fetch(() if target.fork else view.branches.values(), {view.trunk: tip})
    return tip


def newest_slot(view: View) -> Slot | None:
    return max(filter(None, map(Slot.of, view.listed)), default=None)


def _locate(target: PushTarget, view: View, top: str, trunk_tip: str) -> Locator:
    context, branches = target.context, {**view.branches, view.trunk: trunk_tip}
    if (newest := newest_slot(view)) and {newest.base, newest.head} <= view.listed.keys():
        branches |= {name: view.listed[name].sha for name in (newest.base, newest.head)}
    live = [pull for pull in view.pulls.values() if pull.is_open]
    tips = {*branches.values(), *(sha for p in live for sha in (p.head_sha, tip_of(p, branches)))}
    if target.fork:
        target.transport.fetch(branches.values())
    context.transport.fetch(tips)
    graph = context.transport.graph({*tips, top}, trunk_tip)
    return Locator(graph, view.trunk, branches, view.pulls, context.number_of(view))
