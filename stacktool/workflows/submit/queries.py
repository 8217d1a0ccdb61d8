"""What a submit asks the forge: a first guess, and what an answer shows to be missing from it."""

from collections.abc import Sequence

from stacktool.forge.protocol import Query, View
from stacktool.policy.config import POLICY_PATH
from stacktool.stack.changes import parking_for, slot_of
from stacktool.stack.commits import Commit
from stacktool.stack.links import Link, NumberOf, read_link
from stacktool.stack.slots import Slot, user_prefix
from stacktool.stack.submit.snapshot import MOST_CHANGES, SubmitOptions
from stacktool.stack.table import read_rows
from stacktool.values import replace
from stacktool.workflows import reading
from stacktool.workflows.context import Context

GHSTACK_DIRECT = ".github/ghstack_direct"

Stack = Sequence[tuple[Commit, Link]]


def local_stack(context: Context, top: str, trunk: str, number_of: NumberOf) -> tuple[int, Stack]:
    """How many commits there are, and the topmost of them if there are too many."""
    shas = context.repo.history.between([trunk], [top])
    commits = map(context.repo.objects.commit, shas[-MOST_CHANGES:])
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
    query = reading.recall(reading.widen(query, pulls=numbers_in(stack)), seen)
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
    query = reading.widen(
        reading.around(query, heads | lookalikes),
        pulls=[*numbers, *(row.number for pull in own for row in read_rows(pull.body))],
        heads=lookalikes - heads,
    )
    query = _with_holders(query, stack)
    others = [pull for pull in view.pulls.values() if pull.is_open and pull.head not in heads]
    query = reading.widen(query, pulls=(pull.number for pull in others))
    query = reading.widen(query, branches=(parking_for(pull, prefix) for pull in others))
    return replace(query, prefix=user_prefix(prefix, view.viewer)) if unlinked else query


def _with_holders(query: Query, stack: Stack) -> Query:
    """Also ask which pull requests have the commits that seem to be new."""
    new = (commit.sha for commit, link in stack if not (link.number or link.unlinked))
    return replace(query, commits=query.commits.union(new))
