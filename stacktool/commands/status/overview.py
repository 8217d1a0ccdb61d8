"""Every stack of the clone at once, as `ui` shows them.

The local branches come first, since they are known before the server answers. What `status` has
reported since is laid over them. Unlike in `status`, an older version of a change is a node of its
own, so that the user can select it and go there.
"""

from collections.abc import Iterator, Mapping, Sequence

from stacktool.commands.status.result import ChangeStatus, StackReport
from stacktool.git.repository import Repository
from stacktool.read.offline import offline_trunks
from stacktool.rewrite.edit_list import EditList
from stacktool.stack.commits import Commit
from stacktool.stack.model import Stack
from stacktool.stack.rewrites import Position, branch_name
from stacktool.stack.tree import Tree
from stacktool.values import replace
from stacktool.workspace.memory import Memory

_Line = tuple[str | None, list[ChangeStatus]]
"""The name of a branch, if there is one, and its changes from the bottom up."""


def overview(
    repo: Repository,
    memory: Memory,
    here: Position,
    local: Mapping[str, Stack],
    editing: EditList | None,
    reports: Sequence[StackReport],
) -> list[StackReport]:
    """Return a tree for each set of branches and pull requests that start with the same commit.

    `local` has the stack of each branch, by its full name. `editing` has the edits to the current
    branch that are not applied yet. That branch's tree comes first.
    """
    known = {c.number: (c, r.trunk) for r in reversed(reports) for c in r.tree.nodes if c.number}
    lines = _local_lines(here, local, editing, {n: change for n, (change, _) in known.items()})
    trees: dict[str, Tree[ChangeStatus]] = {}
    for branch, changes in (*lines, *_remote_lines(reports, lines)):
        tree = trees.get(changes[0].key, Tree())
        trees[changes[0].key] = tree.with_way(branch, changes, _is_same_commit, _is_based_on)

    def place_of(tree: Tree[ChangeStatus]) -> tuple[Position, Sequence[Commit]]:
        """Return the local branch of a tree's main line, with its commits, if it has one."""
        own = local.get(ref := f"refs/heads/{tree.ways[0].branch}")
        return (Position(ref, own.tip or ""), own.commits) if own else (Position(None, ""), ())

    # The clone guesses the trunk only of those trees that `status` has not reported on.
    bottoms = {key: tree.nodes[0].number or 0 for key, tree in trees.items()}
    trunks = {key: known[number][1] for key, number in bottoms.items() if number in known}
    rest = {key: place_of(tree) for key, tree in trees.items() if key not in trunks}
    for key, name in zip(rest, offline_trunks(repo, memory, [*rest.values()]), strict=True):
        trunks[key] = name or "trunk"
    return [StackReport(trunks[key], 0, _with_branch_names(tree)) for key, tree in trees.items()]


def _local_lines(
    here: Position,
    local: Mapping[str, Stack],
    editing: EditList | None,
    known: Mapping[int, ChangeStatus],
) -> list[_Line]:
    """Return the changes of each local branch: first the current one, then the longer ones.

    `known` has what `status` has reported, by pull request.
    """

    def described(sha: str, number: int | None, title: str) -> ChangeStatus:
        """Return the status of a local commit, with what is known of its pull request."""
        unread = ChangeStatus(title, "unknown" if number else "unsubmitted", "new", number=number)
        change = known.get(number or 0, unread)
        state = change.local if change.commit == sha else unread.local
        return replace(change, title=title, commit=sha, local=state, is_here=sha == here.head)

    current, stacks = here.branch or "HEAD", dict(local)
    lines: list[_Line] = []
    if editing:
        stacks.pop(current, None)
        own = [described(s.source, s.number, editing.draft(s.source).title) for s in editing.steps]
        lines.append((branch_name(current), own))
    for ref in sorted(stacks, key=lambda ref: (ref != current, -len(stacks[ref].local))):
        changes = stacks[ref].local
        if line := [described(c.commit.sha, c.link.number, c.commit.title) for c in changes]:
            lines.append((branch_name(ref), line))
    return lines


def _remote_lines(reports: Sequence[StackReport], local: Sequence[_Line]) -> Iterator[_Line]:
    """Yield each reported way that has an open pull request which no local branch holds."""
    shown = {change.number: change for _, line in reversed(local) for change in line}
    for way in (report.tree.along(way) for report in reports for way in report.tree.ways):
        pulls = [c for c in way if c.number and (c.is_open or c.number in shown)]
        if absent := [change for change in pulls if change.number not in shown]:
            shown |= {
                c.number: replace(c, commit=None, local="absent", is_here=False) for c in absent
            }
            yield None, [shown[change.number] for change in pulls]


def _with_branch_names(tree: Tree[ChangeStatus]) -> Tree[ChangeStatus]:
    """Return `tree` with each change naming the branches that end at that very commit."""

    def ending_at(place: int) -> tuple[str, ...]:
        return tuple(way.branch for way in tree.ways if way.branch and way.places[-1] == place)

    return tree.with_nodes(replace(c, branches=ending_at(at)) for at, c in enumerate(tree.nodes))


def _is_same_commit(one: ChangeStatus, other: ChangeStatus) -> bool:
    """Return whether both are the same local commit, or the same pull request without one."""
    return one.key == other.key


def _is_based_on(upper: ChangeStatus, lower: ChangeStatus) -> bool:
    """Return whether `upper` has no local commit, and the forge stacks it on `lower`."""
    return bool(not upper.commit and upper.below and upper.below == lower.number)
