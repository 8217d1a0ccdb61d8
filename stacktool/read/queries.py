"""Growing a query until it covers a stack.

A trailer gives a number, and only the pull request gives its branches. What this clone last saw
fills that gap, so that the first request is usually the only one.
"""

from collections.abc import Iterable

from stacktool.errors import Refused, UsageError
from stacktool.forge.protocol import Query
from stacktool.stack.branches import branches_of
from stacktool.stack.pulls import PullRequest, View, can_write
from stacktool.stack.slots import Slot, spare_slot
from stacktool.values import replace
from stacktool.workspace.memory import Memory


def widen(
    query: Query,
    *,
    pulls: Iterable[int] = (),
    branches: Iterable[str] = (),
    heads: Iterable[str] = (),
    bases: Iterable[str] = (),
) -> Query:
    return replace(
        query,
        pulls=query.pulls.union(pulls),
        branches=query.branches.union(branches),
        heads=query.heads.union(heads),
        bases=query.bases.union(bases),
    )


def around(query: Query, slots: Iterable[Slot | None]) -> Query:
    """Also ask for the branches of these slots, and for what is stacked on them."""
    known = set(filter(None, slots))
    return widen(
        query,
        branches=(branch for slot in known for branch in slot.branches),
        bases=(branch for slot in known for branch in (slot.head, slot.base, slot.parked)),
    )


def recall(query: Query, memory: Memory) -> Query:
    """Add what the last reading of these pull requests turned out to need."""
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
    return with_spares(around(query, slots), ordinary, seen.branch_prefix)


def with_spares(query: Query, ordinary: Iterable[int], prefix: str) -> Query:
    """Also ask for the branches that ordinary pull requests get: parked, marked or imported."""
    slots = [spare_slot(prefix, number) for number in ordinary]
    return widen(query, branches=(n for s in slots for n in (s.base, s.parked, s.orig)))


def with_imports(view: View, memory: Memory) -> View:
    """Marks the ordinary pull requests that this clone or another has imported."""
    seen = memory.seen

    def marked(pull: PullRequest) -> PullRequest:
        has_orig = spare_slot(seen.branch_prefix, pull.number).orig in view.branches
        branches = branches_of(pull)
        if branches.takes_submits or branches.why_not_importable:
            return pull
        if not (has_orig or memory.decided[pull.number].imported):
            return pull
        return replace(pull, imported_under=seen.branch_prefix)

    return replace(view, pulls={number: marked(pull) for number, pull in view.pulls.items()})


def remember(memory: Memory, view: View, stack: Iterable[int], related: Iterable[int]) -> None:
    seen, stack, related = memory.seen, set(stack), set(related)
    seen.viewer = view.viewer
    for number in (stack | related) & view.pulls.keys():
        seen.pull(number).head = view.pulls[number].head
        seen.pull(number).closed = view.pulls[number].state == "closed"
        memory.decided[number].imported |= bool(view.pulls[number].imported_under)
    for number in stack:
        seen.pull(number).trunk = view.trunk
        seen.pull(number).related = sorted(related - {number})


def check_can_write(view: View) -> None:
    if not can_write(view.project.permission):
        raise Refused(
            f"{view.viewer} has no write access to {view.project.name}",
            hint="Ask a maintainer for it, or use the token of an account that has it.",
        )


def existing_tip(view: View) -> str:
    if view.trunk_tip is None:
        raise no_trunk(view)
    return view.trunk_tip


def no_trunk(view: View) -> UsageError:
    return UsageError(
        f"{view.project.name} has no branch {view.trunk}",
        hint="Name an existing branch with `--base`, or push that one first.",
    )
