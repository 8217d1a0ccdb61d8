"""Moving pull requests out of the way of a push.

GitHub marks a pull request merged, for good, once its head is reachable from its base. It may
pair an old head with a new base, so an atomic push is no protection. Swap A and B, and:

    A1 ─────────── A2       B still targets A's branch, which now holds B1.
    └─ B1 ── B2 ───┘

So B first moves to a frozen copy of its old base. Unlike trunk, the copy keeps its diff as it
was, and so summons no code owners.
"""

from collections.abc import Iterable, Mapping, Sequence

from stacktool.stack.branches import branches_of
from stacktool.stack.graph import Graph
from stacktool.stack.pulls import PullRequest
from stacktool.stack.scope import Update
from stacktool.values import Value


class Parking(Value, frozen=True):
    """A pull request to retarget, and the push that creates the frozen copy of its base."""

    pull: PullRequest
    copy: Update


def park(pull: PullRequest, branches: Mapping[str, str], prefix: str) -> Parking:
    """Plan to move `pull` onto a `parked` branch that is a copy of its present base."""
    branch = branches_of(pull).slot_or_spare(prefix).parked
    return Parking(pull, Update(branch, branches.get(branch), branches[pull.base]))


def endangered(
    graph: Graph,
    pulls: Iterable[PullRequest],
    branches: Mapping[str, str],
    updates: Sequence[Update],
) -> list[PullRequest]:
    """Return the open pull requests that pushing `updates` would merge, or give another diff."""
    pushed = {update.branch: update.new for update in updates if update.new}

    def is_at_risk(pull: PullRequest) -> bool:
        """Return whether the new tip of its base would reach its head, or move its merge base."""
        old, new, head = branches[pull.base], pushed[pull.base], branches_of(pull).tip(branches)
        next_head = pushed.get(branches_of(pull).head_here or "")
        if any(graph.reaches(new, sha) for sha in (pull.head_sha, head, next_head or head)):
            return True
        return not next_head and graph.merge_bases(head, old) != graph.merge_bases(head, new)

    exposed = (p for p in pulls if p.is_open and p.base in pushed and p.base in branches)
    return sorted(filter(is_at_risk, exposed), key=lambda pull: pull.number)
