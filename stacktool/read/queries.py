"""The ways in which the reader widens a query, and what the clone remembers to start it wide.

A trailer gives a pull request's number, and only the pull request gives its branches. What this
clone last saw fills that gap, so that the first request is usually the only one.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import Query
from stacktool.stack.branches import branches_of
from stacktool.stack.locating import Locator, pull_from
from stacktool.stack.model import Change
from stacktool.stack.pulls import ListedBranch, PullRequest, View, can_write
from stacktool.stack.slots import Slot, spare_slot, user_prefix
from stacktool.stack.table import Row, read_rows
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.memory import Memory, Seen


def asking_for_verdicts(verdicts: bool) -> Query:
    """Return an empty query, or with `verdicts` one for all that the gate judges a stack by."""
    return Query(verdicts=verdicts, lately_landed=verdicts)


def widen(
    query: Query,
    *,
    pulls: Iterable[int] = (),
    branches: Iterable[str] = (),
    heads: Iterable[str] = (),
    bases: Iterable[str] = (),
) -> Query:
    """Return `query`, widened to ask for these pull requests, branches, heads and bases too."""
    return replace(
        query,
        pulls=query.pulls.union(pulls),
        branches=query.branches.union(branches),
        heads=query.heads.union(heads),
        bases=query.bases.union(bases),
    )


def with_slots(query: Query, slots: Iterable[Slot | None]) -> Query:
    """Also ask for the branches of these slots, and for the pull requests that target them."""
    known = set(filter(None, slots))
    return widen(
        query,
        branches=(branch for slot in known for branch in slot.branches),
        bases=(branch for slot in known for branch in (slot.head, slot.base, slot.parked)),
    )


def recall(query: Query, memory: Memory) -> Query:
    """Also ask for what the last reading of the query's pull requests needed, on the same trunk."""
    seen = memory.seen
    known = [seen.pulls[number] for number in sorted(query.pulls) if number in seen.pulls]
    query = widen(query, pulls=(number for pull in known for number in pull.related))
    query = replace(query, trunk=next((pull.trunk for pull in known if pull.trunk), query.trunk))
    heads = {number: seen.pulls[number].head for number in query.pulls if number in seen.pulls}
    ordinary = (number for number, head in heads.items() if not Slot.of(head, "head"))
    slots = (
        spare_slot(seen.branch_prefix, number, head)
        if memory.decided[number].imported and head
        else Slot.of(head, "head")
        for number, head in heads.items()
    )
    return with_spare_slots(with_slots(query, slots), ordinary, seen.branch_prefix)


def with_spare_slots(query: Query, ordinary: Iterable[int], prefix: str) -> Query:
    """Also ask for the branches that we may have added to these ordinary pull requests."""
    slots = [spare_slot(prefix, number) for number in ordinary]
    return widen(query, branches=(n for s in slots for n in (s.base, s.parked, s.orig)))


def with_neighbours(query: Query, view: View, prefix: str) -> Query:
    """Also ask for the pull requests and branches that those in `view` point to.

    They point through their bases, their stack tables and their slots. `prefix` is the team's.
    """
    pulls = view.pulls.values()
    rows = (row.number for pull in pulls for row in table_rows(pull))
    targets = {slot.head for pull in pulls if (slot := Slot.of(pull.base, "head"))}
    query = widen(
        query,
        pulls=[*view.pulls, *rows],
        heads=(head for head in targets if not pull_from(head, view.pulls)),
    )
    query = with_spare_slots(query, (p.number for p in pulls if not branches_of(p).slot), prefix)
    return with_slots(query, (branches_of(pull).slot for pull in pulls))


def table_rows(pull: PullRequest) -> list[Row]:
    """Return the rows of a pull request's stack table, unless `submit` does not keep that table."""
    return read_rows(pull.body) if branches_of(pull).takes_submits else []


def with_changes_below(query: Query, locator: Locator, roots: Collection[int]) -> Query:
    """Also ask for the change below each pull request of `locator`, as its revisions name it.

    An ended pull request whose branches are gone is passed over, unless it is one of `roots`.
    """
    for pull in locator.pulls.values():
        has_branches = locator.branches.keys() & branches_of(pull).in_slot
        if not (pull.number in roots or pull.is_open or has_branches):
            continue
        below = locator.below(pull)
        if isinstance(below, int):
            query = widen(query, pulls=[below])
        elif below and not pull_from(below, locator.pulls, pull.fork):
            in_fork = [f"{pull.fork.partition('/')[0]}:{below}"] if pull.fork else []
            query = widen(query, heads=[below, *in_fork])
    return query


def with_unlinked_commits(
    query: Query, local: Sequence[Change], seen: Seen, listed: Mapping[str, ListedBranch]
) -> Query:
    """Also ask what a submit must know before it opens pull requests for commits without trailers.

    Such a commit may be in someone's pull request already, or have a slot from an earlier submit.
    `listed` has the user's branches, once an answer has shown them. An `orig` with the commit's
    author date gives its slot away.
    """
    if not (new := [change for change in local if not change.link.number]):
        return query
    dates = {None, *(change.commit.author.seconds for change in new)}
    origs = (name for name, branch in listed.items() if branch.authored in dates)
    slots = [slot for name in origs if (slot := Slot.of(name, "orig"))]
    # The slots of the pull requests that are asked for by number need no question of their own.
    heads = (slot.head for slot in slots if slot.head not in query.branches)
    return replace(
        widen(with_slots(query, slots), heads=heads),
        commits=query.commits.union(c.commit.sha for c in new if not c.link.unlinked),
        prefix=user_prefix(seen.branch_prefix, seen.viewer) if seen.viewer else None,
    )


def listed_pulls(context: Context, view: View) -> set[int]:
    """Return the numbers of the open pull requests that come from the branches listed in `view`."""
    urls = (url for listed in view.listed.values() for url in listed.pulls)
    return set(filter(None, map(context.number_of(view), urls)))


def with_imports(view: View, memory: Memory) -> View:
    """Return `view` with `imported_under` set on each pull request that some clone has imported."""
    seen = memory.seen

    def marked(pull: PullRequest) -> PullRequest:
        """Return `pull`, marked as imported if it has an `orig` or this clone imported it."""
        has_orig = spare_slot(seen.branch_prefix, pull.number).orig in view.branches
        branches = branches_of(pull)
        if branches.takes_submits or branches.why_not_importable:
            return pull
        if not (has_orig or memory.decided[pull.number].imported):
            return pull
        return replace(pull, imported_under=seen.branch_prefix)

    return replace(view, pulls={number: marked(pull) for number, pull in view.pulls.items()})


def remember(memory: Memory, view: View, stack: Iterable[int], related: Iterable[int]) -> None:
    """Note in `memory` what a reading found, so that `recall` can ask for it all at once next time.

    `stack` are the pull requests known to be on the view's trunk, and `related` all that were asked
    for.
    """
    seen, stack, related = memory.seen, set(stack), set(related)
    seen.viewer = view.viewer
    seen.labels = sorted({*seen.labels, *(name for p in view.pulls.values() for name in p.labels)})
    for number in (stack | related) & view.pulls.keys():
        seen.pull(number).head = view.pulls[number].head
        seen.pull(number).closed = view.pulls[number].state == "closed"
        memory.decided[number].imported |= bool(view.pulls[number].imported_under)
    for number in stack:
        seen.pull(number).trunk = view.trunk
        seen.pull(number).related = sorted(related - {number})


def check_can_write(view: View) -> None:
    """Refuse unless the user has write access to the repository."""
    if not can_write(view.project.permission):
        raise Refused(
            f"{view.viewer} has no write access to {view.project.name}",
            hint="Ask a maintainer for it, or use the token of an account that has it.",
        )


def existing_tip(view: View) -> str:
    """Return the tip of the view's trunk, or raise if the repository has no such branch."""
    if view.trunk_tip is None:
        raise no_trunk(view)
    return view.trunk_tip


def no_trunk(view: View) -> UsageError:
    """Return the error for a trunk that the repository does not have."""
    return UsageError(
        f"{view.project.name} has no branch {view.trunk}",
        hint="Name an existing branch with `--base`, or push that one first.",
    )
