"""The one reader: it asks the forge about a stack, fetches the commits, and builds the `Stack`.

A pull request leads to others, through its base and its stack table, so the reader widens its
query until the answer raises no new question. What this clone saw last time goes into the first
query, which is then usually the only one.

Only the forge knows a stack's trunk, and only trunk tells which local commits are the stack. The
reader starts from the clone's own guess at both, and corrects them as it goes.

Commands use it through the functions of `read/remote.py` and `read/local.py`.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile

from stacktool.errors import UsageError
from stacktool.forge.protocol import Query
from stacktool.policy.config import POLICY_PATH
from stacktool.read.base_checks import with_bases_checked
from stacktool.read.landed import find_landed, with_landing
from stacktool.read.offline import numbers_in, read_commits
from stacktool.read.pairing import find_lost_slots, with_local_half, with_lost_slots
from stacktool.read.purged import TrunkPast
from stacktool.read.queries import (
    existing_tip,
    listed_pulls,
    recall,
    remember,
    table_rows,
    widen,
    with_changes_below,
    with_neighbours,
    with_spare_slots,
    with_unlinked_commits,
)
from stacktool.read.trunk import TrunkFinder, check_base, guess_tip
from stacktool.stack.branches import branches_of
from stacktool.stack.locating import Locator, pull_from
from stacktool.stack.model import Change, Stack, Submitted
from stacktool.stack.pulls import PullRequest, View
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.push_target import PushTarget
from stacktool.workspace.trunk_files import policy_in, read_policy


class Wanted(Value, frozen=True):
    """Which stack to read: the one that ends at `top`, at one of `numbers`, or at `tip`."""

    top: int | None = None
    """A pull request, which has to exist."""
    numbers: Sequence[int] = ()
    """Pull requests that may not exist, top first. The stack ends at the first open one."""
    tip: str | None = None
    """A local commit. The commits from trunk up to it become the stack's local changes."""
    also: Sequence[int] = ()
    """Further pull requests to include. They have no say in the stack's top or its trunk."""
    to_push: bool = False
    """Whether the local commits are about to be submitted.

    The branches are then read where they would be pushed, which may be the user's fork, and commits
    without trailers are matched to the slots that they already have. The bases are not checked,
    since the push sets them.
    """
    fetch_trunk: bool = True
    """With `to_push`, False makes do with the clone's copy of trunk, however old that is."""
    bases: Collection[str] | None = None
    """Look for further pull requests on these branches only. None looks on all of the stack's."""


class Located(Value, frozen=True):
    """The forge's answer to the final query, with each pull request in it located in git."""

    query: Query
    view: View
    locator: Locator
    changes: Mapping[int, Submitted]

    def is_headed_elsewhere(self, pull: PullRequest) -> bool:
        """Return whether `pull` is known to have another trunk than the one that was read."""
        return self.locator.trunk_of(pull) not in (None, self.view.trunk)


class Reader:
    """Reads one stack. It holds the guesses that are corrected from one request to the next."""

    def __init__(self, context: Context, trunks: TrunkFinder, wanted: Wanted) -> None:
        self._context, self._trunks, self._wanted = context, trunks, wanted
        self._target = PushTarget(context, context.fork if wanted.to_push else None)
        self._local = Stack(())
        if tip := wanted.tip:
            guess = guess_tip(context, trunks.fallback) or f"{tip}^@"
            self._local = read_commits(context.repo, tip, [guess], context.forge.pull_number)
        self._numbers = [wanted.top] if wanted.top else self._local_numbers_and(wanted.numbers)
        self._picked_again: dict[str, Change] = {}
        self._past = TrunkPast(context)
        self._reading = object()

    def read(self, query: Query) -> Stack:
        """Return the wanted stack.

        `query` says what else to ask for, such as verdicts or files. It fetches the commits, and
        notes what it saw in the clone's memory. For a push, it refuses a `--base` that the pull
        requests contradict.
        """
        memory, wanted = self._context.memory, self._wanted
        query = replace(query, trunk=self._trunks.fallback, template=True)
        query = recall(widen(query, pulls=[*self._numbers, *wanted.also]), memory)
        if wanted.to_push:
            query = with_unlinked_commits(query, self._local.local, memory.seen, {})
        for _ in range(2):
            located = self.survey(query)
            query, stack = located.query, self._with_both_halves(located)
            if not self._needs_another_look(stack):
                break
        if wanted.to_push and (pull := self._deciding_pull(located.view)):
            check_base(self._trunks.base, stack.trunk, pull)
        # A trunk that this command was given with `--base` is not remembered for the next.
        on_trunk = (pull.number for pull in stack.pulls if not located.is_headed_elsewhere(pull))
        remember(memory, stack.view, on_trunk, query.pulls)
        return replace(stack, ambiguous_trunk=self._trunks.ambiguous)

    def survey(self, query: Query) -> Located:
        """Widen `query` until its answer covers the stack, on the stack's own trunk.

        Commits are fetched only once the pull requests themselves raise no more questions.
        """
        tried: set[tuple[str, int]] = set()
        query, self._reading = replace(query, discussion=self._context.discussion), object()
        while True:
            query, view = self._trunks.read(query, self._ask)
            self._check_answer(view)
            if (wider := self._widened_by_pulls(query, view)) != query:
                query = wider
                continue
            locator = self._fetch_and_locate(view)
            trunk = self._trunks.choose(view, locator, self._deciding_pull(view))
            locator = replace(locator, former_names=self._trunks.former_names(view.trunk))
            wider = self._widened_by_commits(query, locator)
            if trunk != view.trunk and (trunk, len(view.pulls)) not in tried:
                tried.add((trunk, len(view.pulls)))
                wider = replace(wider, trunk=trunk)
            else:
                self._numbers = self._local_numbers_and(self._numbers)
                wider = self._widened_by_trailers(wider, view)
            if wider == query:
                changes = {number: locator.locate(pull) for number, pull in view.pulls.items()}
                return Located(query, view, locator, changes)
            query = wider

    def assemble(self, located: Located, top: int | None, roots: Iterable[int]) -> Stack:
        """Return the stack of the pull requests `roots` and of all that is tied to them.

        Each change says whether it has landed. None has a local commit yet.
        """
        context, view, known = self._context, located.view, located.changes
        graph, trunk_tip = located.locator.graph, located.locator.branches[view.trunk]
        open_pulls = (pull for pull in view.pulls.values() if pull.is_open)
        elsewhere = {pull.number for pull in open_pulls if located.is_headed_elsewhere(pull)}
        stack = Stack(
            tuple(Change(remote=known[n]) for n in sorted(_connected(known, roots, elsewhere))),
            top,
            view=view,
            graph=graph,
            trunk_tip=trunk_tip,
            former_names=located.locator.former_names,
        )
        starts = [change.revisions[0].sha for change in stack.known.values() if change.revisions]
        starts += (commit.sha for commit in self._local.commits[:1] if commit.sha in graph)
        since = graph.oldest(filter(None, map(graph.merge_base_with_trunk, starts))) or trunk_tip
        # A pull request that targets another trunk has not landed, even if ours has its commits.
        elsewhere -= {change.number for change in stack.path}
        pulls = (pull for pull in stack.pulls if pull.number not in elsewhere)
        landed = find_landed(context, view, pulls, trunk_tip=trunk_tip, since=since, graph=graph)
        stack = stack.with_remotes(
            with_landing(context, view, known[n], sha) for n, sha in landed.items()
        )
        return stack if self._wanted.to_push else with_bases_checked(context, stack, self._past)

    def _ask(self, query: Query) -> View:
        """Send `query` to the forge, and return its answer.

        The checks of lately landed pull requests are asked for once in a command. A stack whose
        branches are in the repository itself is read there, even by a user who has a fork.
        """
        ci = self._context.ci
        wants_checks = query.lately_landed and ci.lately_landed is None
        near = self._wanted.bases
        bases = query.bases if near is None else query.bases.intersection(near)
        view = self._target.read(
            replace(query, lately_landed=wants_checks, bases=bases, reading=self._reading)
        )
        if wants_checks:
            ci.lately_landed = view.lately_landed
        if self._target.fork and _began_upstream(view, self._local):
            self._target = PushTarget(self._context, None)
            return self._ask(query)
        return view

    def _check_answer(self, view: View) -> None:
        """Stop if the wanted pull request does not exist, or if a push would be denied."""
        if (top := self._wanted.top) and top not in view.pulls:
            raise UsageError(
                f"{view.project.name} has no pull request #{top}",
                hint="Check the number, or give the pull request's URL.",
            )
        if self._wanted.to_push:
            self._target.check_access(view)

    def _widened_by_pulls(self, query: Query, view: View) -> Query:
        """Add to `query` the pull requests and branches that those in `view` point to."""
        context, seen = self._context, self._context.memory.seen
        if POLICY_PATH in query.files:
            seen.branch_prefix = policy_in(context, view).submit.branch_prefix
        query = with_neighbours(query, view, seen.branch_prefix)
        query = widen(query, pulls=listed_pulls(context, view))
        if self._wanted.to_push:
            seen.viewer = view.viewer
            query = with_unlinked_commits(query, self._local.local, seen, view.listed)
        return query

    def _widened_by_commits(self, query: Query, locator: Locator) -> Query:
        """Add to `query` what only the fetched commits point to.

        A revision records the change below it. Trunk's policy file has the prefix of the branches
        that we add to an ordinary pull request.
        """
        seen = self._context.memory.seen
        # Following the bases would find the pull requests stacked by hand only one at a time.
        by_hand = {p.number: p for p in takewhile(lambda p: p.is_open, self._trunks.passed)}
        query, pulls = widen(query, pulls=by_hand), {**by_hand, **locator.pulls}
        ordinary = [number for number, pull in pulls.items() if not branches_of(pull).slot]
        if ordinary and POLICY_PATH not in query.files:
            with suppress(UsageError):
                policy = read_policy(self._context, locator.branches[locator.trunk])
                seen.branch_prefix = policy.submit.branch_prefix
        query = with_changes_below(query, locator, {*self._numbers, *self._wanted.also})
        return with_spare_slots(query, ordinary, seen.branch_prefix)

    def _widened_by_trailers(self, query: Query, view: View) -> Query:
        """Add to `query` what the local commits need, if the first guess at them was wrong."""
        memory = self._context.memory
        if not query.pulls.issuperset(self._numbers):
            query = replace(recall(widen(query, pulls=self._numbers), memory), trunk=query.trunk)
        if self._wanted.to_push:
            query = with_unlinked_commits(query, self._local.local, memory.seen, view.listed)
        return query

    def _fetch_and_locate(self, view: View) -> Locator:
        """Fetch trunk and the branches in `view`, and return a locator for its pull requests.

        The local commits are read again too, now that trunk's real tip is in the clone. The fetch
        also moves trunk's remote-tracking branch.
        """
        context, transport, trunk_tip = (
            self._context,
            self._context.transport,
            self._trunk_tip(view),
        )
        branches = {**view.branches, view.trunk: trunk_tip}
        tips = {*branches.values(), *(branches_of(p).tip(branches) for p in view.pulls.values())}
        tracked = {view.trunk: trunk_tip} if trunk_tip == view.trunk_tip else {}
        if self._target.fork:
            transport.fetch((), tracked)
            self._target.transport.fetch(view.branches.values())
        transport.fetch(tips, tracked)
        if tip := self._wanted.tip:
            if context.repo.is_shallow:
                # This deepens the clone, which can show that some of its commits are trunk's.
                transport.graph([tip], trunk_tip)
            local = read_commits(context.repo, tip, [trunk_tip], context.number_of(view))
            changes = (self._picked_again.get(c.commit.sha, c) for c in local.changes)
            self._local = replace(local, changes=tuple(changes))
            if not local.cut_off:
                tips.add(tip)
        graph = transport.graph(tips, trunk_tip)
        return Locator(graph, view.trunk, branches, view.pulls, context.number_of(view))

    def _trunk_tip(self, view: View) -> str:
        """Return the trunk commit to read the stack against, which is usually trunk's tip.

        A submit with nothing to push uses the clone's older copy of trunk, and so spares a fetch.
        """
        context, wanted, tip = self._context, self._wanted, existing_tip(view)
        if not wanted.to_push:
            return tip
        missing = context.repo.objects.missing([tip, *view.branches.values()])
        if tip not in missing:
            return tip
        # A head that the clone lacks may have merged a newer trunk.
        pulls = view.pulls.values()
        has_heads = all(p.is_open and view.branches.get(p.head) not in missing for p in pulls)
        is_pushed = has_heads and wanted.tip in view.branches.values()
        older = context.repo.resolve(context.transport.tracking_ref(view.trunk))
        return older if older and (is_pushed or not wanted.fetch_trunk) else tip

    def _deciding_pull(self, view: View) -> PullRequest | None:
        """Return the pull request whose trunk is the stack's, or None if none has a say.

        A commit that was cherry-picked from a landed change still names that pull request. So one
        that has ended decides only for want of any other evidence, and never for a push.
        """
        if self._wanted.to_push:
            pull = top_pull(view, numbers_in(self._local.local))
            return pull if pull and pull.is_open else None
        pull = top_pull(view, self._local_numbers_and(self._numbers))
        has_a_say = pull and (pull.is_open or self._wanted.top or not self._trunks.fallback)
        return pull if has_a_say else None

    def _local_numbers_and(self, numbers: Iterable[int]) -> list[int]:
        """Return the pull requests that the local commits name, top first, and then `numbers`."""
        return list(dict.fromkeys([*numbers_in(self._local.local), *numbers]))

    def _with_both_halves(self, located: Located) -> Stack:
        """Return the wanted stack, with each local commit paired with its pull request."""
        context, view, locator = self._context, located.view, located.locator
        top, roots = top_pull(view, self._numbers), [*self._numbers, *self._wanted.also]

        def paired_with(numbers: Sequence[int]) -> Stack:
            """Return the stack of the pull requests `numbers`, with the local commits added."""
            remote = self.assemble(located, top.number if top else None, numbers)
            return with_local_half(context, remote, self._local)

        stack = paired_with(roots)
        slots = (
            find_lost_slots(context.repo.objects, stack, locator) if self._wanted.to_push else {}
        )
        if pulls := [pull for s in slots.values() if (pull := pull_from(s.head, view.pulls))]:
            stack = paired_with([*roots, *(pull.number for pull in pulls)])
        return with_lost_slots(context, stack, slots)

    def _needs_another_look(self, stack: Stack) -> bool:
        """Return whether `stack` has turned up something that calls for a second survey.

        One reply can show a pull request as merged, and trunk as it was just before. And a commit
        that was picked again after a revert is a new change, whose slot a push has yet to look for.
        """
        if self._wanted.to_push:
            pairs = zip(self._local.local, stack.local, strict=True)
            self._picked_again |= {
                new.commit.sha: Change(new.commit, new.link)
                for old, new in pairs
                if old.link != new.link
            }
            return bool(self._picked_again)
        return any(c.pull.state == "merged" and c.pull.base == stack.trunk for c in stack.unlanded)


def top_pull(view: View, numbers: Iterable[int]) -> PullRequest | None:
    """Return the first of these pull requests that is open, or else the first that exists."""
    found = (view.pulls[number] for number in numbers if number in view.pulls)
    return min(found, key=lambda pull: not pull.is_open, default=None)


def _began_upstream(view: View, local: Stack) -> bool:
    """Return whether the commits name an open pull request of the user's that is not in their fork.

    `view` is seen from the fork, and so shows the repository itself as a foreign one.
    """
    pulls = filter(None, map(view.pulls.get, numbers_in(local.local)))
    return any(p.is_open and (p.fork, p.author) == (view.project.name, view.viewer) for p in pulls)


def _connected(
    known: Mapping[int, Submitted], roots: Iterable[int], elsewhere: Collection[int]
) -> set[int]:
    """Return those of `known` that are `roots`, or tied to them directly or not.

    A tie is a base in either direction, a row of a stack table, or the change below in any
    revision's record. Those in `elsewhere` target another trunk. They count only as roots, or as
    the change below.
    """
    found = [number for number in roots if number in known]
    for number in found:
        change = known[number]
        rows = table_rows(change.pull)
        # An ordinary pull request that has landed is in no table, but in its revisions' records.
        stood_on = {revision.record.below for revision in change.revisions if revision.record}
        near = (n for n, c in known.items() if c.below == number or c.pull.head in stood_on)
        tied = {*near, *(row.number for row in rows)}.difference(elsewhere) | {change.below}
        found += [other for other in known if other in tied and other not in found]
    return set(found)
