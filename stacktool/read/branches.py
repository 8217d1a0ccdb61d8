"""Reads the stack of every local branch, from the clone alone."""

from collections.abc import Iterable, Mapping

from stacktool.git.repository import Repository
from stacktool.read.offline import number_in
from stacktool.read.trunk_candidates import RemoteBranches
from stacktool.stack.limits import MAX_CHANGES
from stacktool.stack.links import read_links
from stacktool.stack.model import Change, Stack
from stacktool.stack.revisions import is_generated
from stacktool.stack.slots import Slot
from stacktool.values import Value
from stacktool.workspace.memory import Memory


class LocalBranches(Value, frozen=True):
    """The local branches, by their full names, sorted into stacks and the rest."""

    stacks: dict[str, Stack]
    """The stack of each branch that is one. It is empty if trunk has all the branch's commits."""
    others: dict[str, str]
    """Why each other branch is no stack, as the end of a sentence."""
    trunks: list[str]
    """The tips of the trunks, where the stacks begin."""
    default: str | None = None
    """The tip of the usual trunk, if the clone knows more than one trunk."""


def read_branches(
    repo: Repository,
    memory: Memory,
    tips: Mapping[str, str] | None = None,
    *,
    own: str | None = None,
) -> LocalBranches:
    """Read the stack of each branch in `tips`, or of every local branch, without the forge.

    The branch `own` counts as a stack even if it has been pushed as an ordinary branch.
    """
    tips = repo.branches() if tips is None else tips
    remote = RemoteBranches(repo, memory)
    trunks = remote.trunk_tips
    usual = trunks[0] if len(trunks) > 1 else None
    found = LocalBranches({}, {}, trunks, usual)
    parents = repo.history.parents(found.trunks, tips.values()) if found.trunks else {}
    pushed = _pushed_as_ordinary(repo, parents, trunks, remote)
    for ref, tip in tips.items():
        shas: list[str] = []
        merge_base = tip
        while len(parents.get(merge_base, ())) == 1 and len(shas) <= MAX_CHANGES:
            shas.insert(0, merge_base)
            merge_base = parents[merge_base][0]
        if len(shas) > MAX_CHANGES:
            found.others[ref] = f"has more than {MAX_CHANGES} commits"
        elif merge_base in parents:
            found.others[ref] = (
                "has a merge commit" if parents[merge_base] else "has a history of its own"
            )
        else:
            stack = stack_of(repo, shas, tip)
            if any(is_generated(commit.message) for commit in stack.commits):
                found.others[ref] = "holds the generated commits of a pull request"
            elif ref != own and any(
                c.commit.sha in pushed and not c.link.number for c in stack.local
            ):
                found.others[ref] = "has been pushed as an ordinary branch"
            else:
                found.stacks[ref] = stack
    return found


def stack_of(repo: Repository, shas: Iterable[str], tip: str) -> Stack:
    """Return a stack of these local commits, given bottom first, with no pull requests read."""
    commits = [repo.objects.commit(sha) for sha in shas]
    return Stack(tuple(map(Change, commits, read_links(commits, number_in))), tip=tip)


def _pushed_as_ordinary(
    repo: Repository, shas: Iterable[str], trunks: Iterable[str], remote: RemoteBranches
) -> set[str]:
    """Return those of the commits `shas` that an ordinary branch of some remote has."""
    shas = set(shas)
    pushed = (sha for name, sha in remote.of_all_remotes.items() if not Slot.of(name))
    return shas.difference(repo.history.between([*trunks, *pushed], shas))
