"""Finds the landed changes that were stacked on a landed change, for `revert`.

Their branches are long gone, but the forge keeps every pull request's head and description. A
head's records say what it stood on. Where there are none, because ghstack wrote the head or it was
flattened for a merge queue, the stack tables say so.
"""

from collections.abc import Mapping

from stacktool.forge.protocol import Query
from stacktool.read.landed import find_landed
from stacktool.stack.branches import branches_of
from stacktool.stack.graph import Graph
from stacktool.stack.links import read_link
from stacktool.stack.model import Stack
from stacktool.stack.pulls import PullRequest
from stacktool.stack.revisions import read_revisions
from stacktool.stack.table import read_rows, rows_below
from stacktool.workspace.context import Context

MAX_LATER = 500
"""How many of the pull requests that landed next are asked what they stood on."""


def landed_dependents(context: Context, stack: Stack, number: int) -> list[int]:
    """Return the landed pull requests that stood on `number`, directly or not, in landing order.

    It fetches their heads. Beyond its own stack, only the next `MAX_LATER` to land are searched.
    """
    root = stack.known[number]
    assert root.landed
    later = context.repo.history.commits(root.landed, stack.trunk_tip)
    named: list[int] = []
    for commit in later:
        named += read_link(commit.text, context.number_of(stack.view)).numbers
        named += stack.view.project.notation.numbers_in_title(commit.title)
    named = list(dict.fromkeys(named))
    if len(named) > MAX_LATER:
        context.progress.notice(
            f"Only the stack of #{number} and the next {MAX_LATER} pull requests to land were "
            "searched for changes that were stacked on it."
        )
    numbers = frozenset({*named[:MAX_LATER], *stack.known}) - {number}
    if not (later and numbers):
        return []
    view = context.forge.read(Query(trunk=stack.trunk, pulls=numbers))
    commits = find_landed(
        context, view, view.pulls.values(), trunk_tip=stack.trunk_tip, since=root.landed
    )
    position = {commit.sha: at for at, commit in enumerate(later)}
    order = sorted((position[sha], n) for n, sha in commits.items() if sha in position)
    pulls = [view.pulls[n] for _, n in order]
    heads = [pull.head_sha for pull in pulls if branches_of(pull).head_here]
    context.transport.fetch(heads)
    graph = context.transport.graph([*heads, root.landed, *commits.values()], stack.trunk_tip)
    found = {root.pull: root.landed}
    for pull in pulls:
        if _is_listed_above(pull, found) or _is_recorded_above(graph, pull, found):
            found[pull] = commits[pull.number]
    return [pull.number for pull in found][1:]


def _is_listed_above(pull: PullRequest, lower: Mapping[PullRequest, str]) -> bool:
    """Return whether a stack table shows `pull` above one of the pull requests in `lower`.

    Its own table decides, unless ghstack wrote that, since ghstack drops the rows that have landed.
    """
    numbers = {other.number for other in lower}
    tables = [read_rows(p.body) for p in (pull, *lower) if branches_of(p).slot]
    if branches_of(pull).slot and not _is_ghstacks(pull):
        tables = tables[:1]
    return any(row.number in numbers for rows in tables for row in rows_below(rows, pull.number))


def _is_ghstacks(pull: PullRequest) -> bool:
    """Return whether ghstack wrote the pull request's description."""
    return "Stack from [ghstack]" in pull.body


def _is_recorded_above(graph: Graph, pull: PullRequest, lower: Mapping[PullRequest, str]) -> bool:
    """Return whether the revisions of `pull` stood on one of `lower` until that one landed.

    `lower` has the trunk commit of each landed pull request.
    """
    head = branches_of(pull).head_here
    revisions = read_revisions(graph, head, pull.head_sha) if head else []
    landed = {branches_of(other).head_here: commit for other, commit in lower.items()}
    following: str | None = None
    for revision in reversed(revisions):
        if revision.record and revision.record.below:
            commit = landed.get(revision.record.below)
            return bool(commit and (not following or graph.reaches(following, commit)))
        following = revision.base
    return False
