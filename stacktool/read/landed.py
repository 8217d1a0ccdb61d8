"""Finds which pull requests have landed on trunk, and whether all of each has.

Neither ancestry nor state proves it. A pull request that was merged into its own base has not
landed, nor has one that trunk was reset past. One that another tool closed, after pushing a commit
that names it, has landed.
"""

import re
from collections.abc import Collection, Iterable

from stacktool.forge.protocol import Query
from stacktool.git.objects import Objects
from stacktool.stack.branches import branches_of
from stacktool.stack.descriptions import differential_revision
from stacktool.stack.graph import Graph
from stacktool.stack.links import read_link
from stacktool.stack.locating import pull_from
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import PullRequest, View
from stacktool.stack.slots import Slot
from stacktool.values import replace
from stacktool.workspace.context import Context

_NUMBER_IN_TITLE = re.compile(r"^Merge pull request #([0-9]{1,9})\b|\(#([0-9]{1,9})\)$")


def find_landed(
    context: Context,
    view: View,
    pulls: Iterable[PullRequest],
    *,
    trunk_tip: str,
    since: str | None,
    graph: Graph | None = None,
) -> dict[int, str]:
    """Return, by number, the trunk commit that landed each of `pulls` that has landed.

    `since` is a trunk commit older than the stack, which limits the search. `graph` only saves
    time.
    """
    pulls, graph = list(pulls), graph or Graph()
    heads = {pull.number: branches_of(pull).tip(view.branches) for pull in pulls}
    merges = {p.number: p.merge_commit for p in pulls if p.merge_commit and not p.is_open}
    asked = {*heads.values(), *merges.values()}
    outside = context.repo.history.outside(trunk_tip, (sha for sha in asked if sha not in graph))
    outside |= {sha for sha in asked if sha in graph and not graph.on_trunk(sha)}
    landed: dict[int, str] = {}
    for pull in (p for p in pulls if p.state == "merged" and p.base == view.trunk):
        commit = pull.merge_commit
        if (
            not commit
            or commit not in outside
            or _is_out_of_sight(context, view, trunk_tip, commit)
        ):
            landed[pull.number] = commit or pull.head_sha
    rest = [pull for pull in pulls if pull.number not in landed]
    if since != trunk_tip:
        landed |= _named_on_trunk(context, view, rest, trunk_tip, since)
    ended = [pull for pull in rest if not pull.is_open and pull.number not in landed]
    if since:
        landed |= _named_on_trunk(context, view, ended, since, None)
    reached = (pair for pair in (*heads.items(), *merges.items()) if pair[1] not in outside)
    landed = dict(reached) | landed
    for pull in (p for p in pulls if _is_merged_elsewhere(view, p) and p.number not in landed):
        if commit := _landed_with_its_base(context, view, pull, trunk_tip):
            landed[pull.number] = commit
    return landed


def with_landing(context: Context, view: View, change: Submitted, commit: str) -> Submitted:
    """Return `change` marked as landed by the trunk commit `commit`.

    If it came in with another branch that it was merged into, its own merge is noted too.
    """
    own = change.pull.merge_commit if _is_merged_elsewhere(view, change.pull) else None
    is_known = own and context.transport.can_get([own])
    return replace(change, landed=commit, merged_as=own if is_known else None)


def numbers_in_title(title: str) -> list[int]:
    """Return the pull request numbers that the forge's merge button has put in a commit's title."""
    return [int("".join(found)) for found in _NUMBER_IN_TITLE.findall(title)]


def is_whole(objects: Objects, change: Submitted, head: str | None = None) -> bool:
    """Return whether the commit that landed `change` has all the edits of its head, or of `head`.

    A commit that names a pull request closes it, even if it was made from an older revision.
    """
    assert change.landed
    head = head or change.head
    if not change.revisions or (change.pull.state == "merged" and head == change.head):
        return True
    base = change.revisions[-1].base if change.branches.made_by_submit else change.base
    return holds(objects, change.landed, (base, head))


def has_late_edits(objects: Objects, change: Submitted) -> bool:
    """Return whether `change` has landed without some edits that were pushed to it meanwhile."""
    return bool(change.landed) and not is_whole(objects, change)


def late_edits_hint(number: int) -> str:
    """Return the sentence that tells how to rescue the edits that did not land with `number`."""
    return (
        f"`stacktool cherry-pick {number}` and `stacktool sync --keep-edits` "
        "make a new change of them."
    )


def holds(objects: Objects, commit: str, patch: tuple[str, str]) -> bool:
    """Return whether `commit` already has a patch, so that applying it would change nothing."""
    return objects.replay(*patch, onto=commit) == objects.tree(commit)


def _is_merged_elsewhere(view: View, pull: PullRequest) -> bool:
    """Return whether `pull` was merged into a branch that is neither trunk nor one of a slot."""
    return pull.state == "merged" and pull.base != view.trunk and not Slot.of(pull.base)


def _landed_with_its_base(context: Context, view: View, pull: PullRequest, tip: str) -> str | None:
    """Return the trunk commit that merged the branch which `pull` was merged into, if one has.

    That happens when a release squashes `develop` into trunk.
    """
    pulls = context.forge.read(Query(heads=frozenset({pull.base}))).pulls
    release, own = pull_from(pull.base, pulls), pull.merge_commit
    if not (own and release and release.state == "merged" and release.merge_commit):
        return None
    if not context.transport.can_get([release.head_sha]):
        return None
    history = context.repo.history
    is_lost = history.outside(release.head_sha, [own]) or history.outside(
        tip, [release.merge_commit]
    )
    return None if is_lost else release.merge_commit


def _is_out_of_sight(context: Context, view: View, trunk_tip: str, commit: str) -> bool:
    """Return whether the clone's trunk is too old or too shallow to tell if it has `commit`."""
    repo = context.repo
    if trunk_tip != view.trunk_tip:
        return True
    return repo.is_shallow and bool(repo.objects.missing([commit]))


def _named_on_trunk(
    context: Context, view: View, pulls: Collection[PullRequest], tip: str, since: str | None
) -> dict[int, str]:
    """Return, for each of `pulls`, the newest commit from `since` to `tip` that names it.

    A commit does not count if it was reverted and its pull request was then reopened.
    """
    if not pulls:
        return {}
    by_number = {pull.number: pull for pull in pulls}
    exported = {name: pull.number for pull in pulls if (name := differential_revision(pull.body))}
    # Rewriting trunk's history gives a merge another id, so it is also looked for by its title.
    merged = {pull.number for pull in pulls if pull.state == "merged" and pull.base == view.trunk}
    patterns = [
        f"^Pull.Request.*/({'|'.join(map(str, by_number))})([^0-9]|$)",
        "^This reverts commit ",
        *(f"^Differential Revision:.*{name}" for name in exported),
        *(f"#{number}([^0-9]|$)" for number in merged),
    ]
    landed: dict[int, str] = {}
    reverted: set[str] = set()
    for commit in context.repo.history.search(tip, tuple(patterns), since):
        named = {
            *read_link(commit.text, context.number_of(view)).numbers,
            *merged.intersection(numbers_in_title(commit.title)),
            exported.get(differential_revision(commit.text) or "", 0),
        }
        for number in named & by_number.keys():
            if commit.sha not in reverted or not _is_back(context, by_number[number], commit.sha):
                landed.setdefault(number, commit.sha)
        reverted.update(re.findall(r"^This reverts commit ([0-9a-f]+)", commit.text, re.MULTILINE))
    return landed


def _is_back(context: Context, pull: PullRequest, commit: str) -> bool:
    """Return whether `pull` was reopened after `commit` landed it, in order to land again."""
    reopened = context.forge.past.of_pull(pull.number).reopened if pull.is_open else None
    return reopened is not None and reopened >= context.repo.history.commit_time(commit)
