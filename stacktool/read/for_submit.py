"""Asks the forge about the local stack, in one request when this clone has seen it before."""

from collections.abc import Mapping, Sequence

from stacktool.errors import Refused
from stacktool.forge.protocol import Query
from stacktool.git import heads
from stacktool.policy.config import GHSTACK_DIRECT, POLICY_PATH, Policy
from stacktool.read.landed import find_landed
from stacktool.read.offline import numbers_in, read_commits
from stacktool.read.pairing import adopted_slots, paired
from stacktool.read.queries import around, existing_tip, recall, remember, widen, with_spares
from stacktool.read.trunk import TrunkFinder, check_base, guess_tip
from stacktool.read.trunk_evidence import read_trunk_evidence, with_trunk_evidence
from stacktool.stack.branches import branches_of
from stacktool.stack.locating import Locator, pull_from
from stacktool.stack.model import Change, Stack
from stacktool.stack.pulls import View, can_write
from stacktool.stack.slots import Slot, user_prefix
from stacktool.stack.submit.snapshot import SubmitOptions
from stacktool.stack.table import read_rows
from stacktool.stack.trunk_evidence import TrunkEvidence
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.push_target import PushTarget
from stacktool.workspace.trunk_files import policy_in


def first_query(context: Context, top: str, options: SubmitOptions, trunk: str | None) -> Query:
    """A guess from what this clone last saw. A wrong one costs a second request."""
    seen = context.memory.seen
    query = Query(
        trunk=trunk,
        files=frozenset({POLICY_PATH, GHSTACK_DIRECT}),
        template=True,
        verdicts=bool(options.reviewers),
    )
    if not (tip := guess_tip(context, trunk)):
        return query
    stack = read_commits(context.repo, top, [tip], context.forge.pull_number).local
    query = recall(widen(query, pulls=numbers_in(stack)), context.memory)
    if endings := {n: one.ending for n, one in context.memory.decided.items() if one.ending}:
        branch = heads.place(context.repo).branch
        query = widen(query, pulls=(n for n, ending in endings.items() if ending.branch == branch))
    query = _with_holders(query, stack)
    if seen.viewer and not all(change.link.number for change in stack):
        query = replace(query, prefix=user_prefix(seen.branch_prefix, seen.viewer))
    return query


def covering(query: Query, view: View, stack: Sequence[Change], prefix: str) -> Query:
    """Widen the query to all that the plan will look at."""
    numbers = set(numbers_in(stack))
    unlinked = {c.commit.author.seconds for c in stack if not c.link.number}
    # A commit without trailers may have a slot already, and its author date gives that away.
    lookalikes = {
        slot.head
        for branch, listed in view.listed.items()
        if (slot := Slot.of(branch, "orig")) and unlinked and listed.authored in (None, *unlinked)
    }
    own = [p for p in view.pulls.values() if p.number in numbers or p.head in lookalikes]
    branches = {pull.head for pull in own if branches_of(pull).slot}
    query = widen(
        around(
            query, [*(branches_of(p).slot for p in own), *(Slot.of(head) for head in lookalikes)]
        ),
        pulls=[*numbers, *(row.number for pull in own for row in read_rows(pull.body))],
        heads=lookalikes - branches,
    )
    query = with_spares(query, (pull.number for pull in own if not branches_of(pull).slot), prefix)
    query = _with_holders(query, stack)
    others = [pull for pull in view.pulls.values() if pull.is_open and pull.head not in branches]
    query = widen(query, pulls=(pull.number for pull in others))
    query = widen(
        query, branches=(branches_of(pull).slot_or_spare(prefix).parked for pull in others)
    )
    return replace(query, prefix=user_prefix(prefix, view.viewer)) if unlinked else query


def _with_holders(query: Query, stack: Sequence[Change]) -> Query:
    """Also ask which pull requests have the commits that seem to be new."""
    new = (c.commit.sha for c in stack if not (c.link.number or c.link.unlinked))
    return replace(query, commits=query.commits.union(new))


class Survey(Value, frozen=True):
    """The stack, and what else a submit is planned from."""

    stack: Stack
    target: PushTarget
    policy: Policy
    locator: Locator
    can_write_upstream: bool
    adopted: Mapping[str, Slot] = {}
    """For the commits whose trailers do not name theirs."""
    landed: frozenset[int] = frozenset()
    """Also those of its tables' rows that are not marked yet."""

    @property
    def view(self) -> View:
        return self.stack.view


def survey(
    context: Context, top: str, options: SubmitOptions, picked: Mapping[str, Change] | None = None
) -> Survey:
    """Reads again if the stack's own pull requests name another trunk than the one guessed.

    It also does if commits turn out to be `picked` again after a revert, since new changes need
    slots, or have some from an interrupted run.
    """
    reading = TrunkEvidence() if options.base else read_trunk_evidence(context, top)
    trunks, target = (
        TrunkFinder(context, options.base, reading.trunk),
        PushTarget(context, context.fork),
    )
    query = first_query(context, top, options, trunks.fallback)
    tried: set[str] = set()
    while True:
        query, found = _survey_on_trunk(target, query, top, options, trunks, picked or {})
        view, locator = found.view, found.locator
        tried.add(view.trunk)
        pulls = map(view.pulls.get, numbers_in(found.stack.local))
        pull = next((pull for pull in pulls if pull and pull.is_open), None)
        trunk = trunks.choose(view, locator, pull)
        if trunk in tried:
            break
        target, query = found.target, replace(query, trunk=trunk)
    if pull:
        check_base(options.base, view.trunk, pull)
    locator = replace(locator, former_names=trunks.former_names(view.trunk))
    linked = {change.commit.sha for change in found.stack.local if change.link.number}
    found = _with_pulls(context, replace(found, locator=locator))
    new = {
        c.commit.sha: c for c in found.stack.local if c.commit.sha in linked and not c.link.number
    }
    if new and not picked:
        return survey(context, top, options, new)
    remember(context.memory, view, found.stack.known, query.pulls)
    stack = with_trunk_evidence(
        context, replace(found.stack, ambiguous_trunk=trunks.ambiguous), reading, options.base
    )
    return replace(found, stack=stack)


def _survey_on_trunk(
    target: PushTarget,
    query: Query,
    top: str,
    options: SubmitOptions,
    trunks: TrunkFinder,
    picked: Mapping[str, Change],
) -> tuple[Query, Survey]:
    """Widens the query until its answer raises no new question."""
    context = target.context
    while True:
        query, view = trunks.read(query, target.read)
        policy = policy_in(context, view)
        context.memory.seen.branch_prefix = policy.submit.branch_prefix
        trunk_tip = _trunk_tip(target, view, top, options)
        stack = read_commits(context.repo, top, [trunk_tip], context.number_of(view))
        stack = replace(stack, changes=tuple(picked.get(c.commit.sha, c) for c in stack.changes))
        if target.fork and _began_upstream(view, stack):
            target = PushTarget(context, None)
            continue
        _check_access(target, view)
        wider = covering(query, view, stack.local, policy.submit.branch_prefix)
        if wider == query:
            break
        query = wider
    locator = _locate(target, view, stack, trunk_tip)
    # Deepening a shallow clone can show that some of these are trunk's.
    graph = locator.graph
    own = (c for c in stack.local if c.commit.sha in graph and not graph.on_trunk(c.commit.sha))
    stack = Stack(
        tuple(own), tip=top, cut_off=stack.cut_off, view=view, graph=graph, trunk_tip=trunk_tip
    )
    can_write_upstream = can_write(view.upstream_permission or view.project.permission)
    return query, Survey(stack, target, policy, locator, can_write_upstream)


def _with_pulls(context: Context, found: Survey) -> Survey:
    stack, locator, known = found.stack, found.locator, found.view.pulls
    adopted, graph = adopted_slots(context.repo.objects, stack, locator), stack.graph
    pulls = [
        pull_from(slot.head, known)
        if (slot := adopted.get(change.commit.sha))
        else known.get(change.link.number or 0)
        for change in stack.local
    ]
    own = {pull.number: locator.locate(pull) for pull in pulls if pull}
    rows = {row.number for c in own.values() for row in read_rows(c.pull.body) if not row.landed}
    starts = [*stack.commits[:1], *(r.commit for c in own.values() for r in c.revisions[:1])]
    landed = find_landed(
        context,
        stack.view,
        (known[number] for number in rows.union(own) & known.keys()),
        trunk_tip=stack.trunk_tip,
        since=graph.oldest(
            filter(None, (graph.merge_base_with_trunk(commit.sha) for commit in starts))
        ),
        graph=graph,
    )
    own |= {n: replace(own[n], landed=landed[n]) for n in own.keys() & landed}
    changes = tuple(
        paired(context, change, own[pull.number] if pull else None)
        for change, pull in zip(stack.local, pulls, strict=True)
    )
    stack = replace(stack, changes=changes)
    return replace(found, stack=stack, adopted=adopted, landed=frozenset(landed))


def _began_upstream(view: View, stack: Stack) -> bool:
    """Whether the user's own pull requests have their branches in the repository itself."""
    pulls = filter(None, map(view.pulls.get, numbers_in(stack.local)))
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


def _locate(target: PushTarget, view: View, stack: Stack, trunk_tip: str) -> Locator:
    context, branches = target.context, {**view.branches, view.trunk: trunk_tip}
    if (newest := newest_slot(view)) and {newest.base, newest.head} <= view.listed.keys():
        branches |= {name: view.listed[name].sha for name in (newest.base, newest.head)}
    own = numbers_in(stack.local)
    live = [pull for pull in view.pulls.values() if pull.is_open or pull.number in own]
    tips = {
        *branches.values(),
        *(sha for p in live for sha in (p.head_sha, branches_of(p).tip(branches))),
    }
    if target.fork:
        target.transport.fetch(branches.values())
    context.transport.fetch(tips)
    graph = context.transport.graph(filter(None, {*tips, stack.tip}), trunk_tip)
    return Locator(graph, view.trunk, branches, view.pulls, context.number_of(view))
