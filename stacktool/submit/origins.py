"""Finds the local commits that look like the user's new work, but came from somewhere else.

A commit may be one that trunk has lost, be in an open pull request already, or hold an outsider's
work from a fork. `refusals.py` turns each finding into a refusal.
"""

from collections.abc import Collection, Iterator, Sequence

from stacktool.forge.protocol import Query
from stacktool.git import heads
from stacktool.landing.approvals import has_outsiders_work
from stacktool.read.fork_work import fork_work_in
from stacktool.read.landed import holds
from stacktool.read.purged import TrunkPast, purged_among
from stacktool.read.remote import read_remote_stack
from stacktool.stack.branches import branches_of
from stacktool.stack.commits import Commit
from stacktool.stack.links import link_url, read_link
from stacktool.stack.model import Change, Stack, Submitted
from stacktool.stack.pulls import PullRequest, can_write
from stacktool.stack.slots import Slot
from stacktool.submit.inputs import Origins
from stacktool.values import replace
from stacktool.workspace.context import Context
from stacktool.workspace.push_target import PushTarget


def read_origins(target: PushTarget, stack: Stack, trusted: Collection[int]) -> Origins:
    """Find the local commits that would pass for new work, but come from trunk or a pull request.

    `trusted` are the outsiders' pull requests that the user has named with `--trust`.
    """
    context, local = target.context, stack.local
    new = [c.commit for c in local if not (c.link.unlinked or _is_under_review(c))]
    bases = (c.revisions[-1].base for c in local if c.revisions and not c.below_branch)
    purged = purged_among(TrunkPast(context), stack.trunk, stack.trunk_tip, new, bases)
    unclaimed = [c.commit for c in local if not (c.slot or c.link.number or c.link.unlinked)]
    holders = find_holders(target, stack, unclaimed)
    former = {mark: n for n, one in context.memory.decided.items() for mark in one.former}
    imported_as = {c.sha: former[c.fingerprint] for c in unclaimed if c.fingerprint in former}
    outsiders = {
        c.commit.sha: outsiders_in(context, stack, c, holders.get(c.commit.sha), trusted)
        for c in (() if target.fork else local)
    }
    return Origins(purged, holders, imported_as, outsiders)


def _is_under_review(change: Change) -> bool:
    """Return whether the change has an open pull request, or a slot that is waiting for one."""
    return change.pull.is_open if change.pull else bool(change.slot)


def find_holders(
    target: PushTarget, stack: Stack, commits: Sequence[Commit]
) -> dict[str, PullRequest]:
    """Return, by commit id, the open pull request that already has a commit or a copy of it.

    The forge knows a commit by its id, and the view of `stack` has those pull requests. A copy that
    was amended or rebased is traced through the branches that this clone has fetched. It fetches
    the head and base of each pull request that may hold one.
    """
    if not commits:
        return {}
    context = target.context
    repo, view = context.repo, stack.view
    pulls, branches = dict(view.pulls), dict(view.branches)
    if query := _query_for_copies(target, stack, commits):
        more = target.read(query)
        pulls, branches = pulls | dict(more.pulls), branches | dict(more.branches)
    holders: dict[str, PullRequest] = {}
    for pull in (pull for _, pull in sorted(pulls.items()) if _may_hold(stack, pull)):
        head, base = branches_of(pull).tip(branches), branches.get(pull.base, stack.trunk_tip)
        context.transport.fetch([head, base])
        theirs = [*map(repo.objects.commit, repo.history.between([stack.trunk_tip, base], [head]))]
        # A backport is meant to be a copy, so for one only the very same commit counts.
        is_backport = view.trunk not in (view.project.default_branch, pull.base)
        marks = {mark for c in theirs for mark in (c.sha, None if is_backport else c.fingerprint)}
        for commit in commits:
            if commit.sha in marks or commit.fingerprint in marks:
                holders.setdefault(commit.sha, pull)
    return holders


def _may_hold(stack: Stack, pull: PullRequest) -> bool:
    """Return whether `pull` is open and not from one of the user's slots.

    A commit in the user's own slot is no duplicate: the reader pairs it with that pull request.
    """
    branches = branches_of(pull)
    return pull.is_open and not (branches.made_by_submit and branches.belongs_to(stack.view.viewer))


def _query_for_copies(target: PushTarget, stack: Stack, commits: Sequence[Commit]) -> Query | None:
    """Return a query for the pull requests that may hold copies of `commits`, or None if none may.

    The clues are fetched commits with the same author and title, and the current branch's upstream.
    """
    context = target.context
    repo, view = context.repo, stack.view
    marks, own = {c.fingerprint for c in commits}, {c.sha for c in commits}
    since = min(commit.author.seconds for commit in commits)
    emails = {commit.author.email for commit in commits}
    fetched = repo.history.fetched_by(emails, since, exclude=stack.trunk_tip)
    copies = [commit for commit in fetched if commit.fingerprint in marks]
    # An `orig` branch has no pull request, but its commit names one.
    urls = filter(None, (link_url(commit.text) for commit in copies))
    numbers = frozenset(filter(None, map(context.number_of(view), urls))) - view.pulls.keys()
    names = {name for commit in copies for name in repo.history.remote_branches_with(commit.sha)}
    if tracked := heads.upstream(repo, repo.current_branch(), target.transport.name):
        names.add(tracked)
    names = {n for n in names if not Slot.of(n)} - {view.trunk, view.project.default_branch}
    shas = frozenset(commit.sha for commit in copies if not link_url(commit.text)) - own
    query = Query(pulls=frozenset(numbers), commits=shas, open_heads=frozenset(names))
    return query if query != Query() else None


def outsiders_in(
    context: Context,
    stack: Stack,
    change: Change,
    holder: PullRequest | None,
    trusted: Collection[int],
) -> list[PullRequest]:
    """Return the outsiders' pull requests that `change` has work of, apart from the `trusted`.

    CI runs a fork's pull request without secrets, and a branch of the repository with them.
    `holder` is the open pull request that already has the change's commit, if one does.
    """
    found = {one.number: one for one in _from_forks(context, stack, change, holder, trusted)}
    return [one.pull for one in found.values() if _is_outsiders(context, one)]


def _from_forks(
    context: Context,
    stack: Stack,
    change: Change,
    holder: PullRequest | None,
    trusted: Collection[int],
) -> Iterator[Submitted]:
    """Yield the forks' pull requests of which `change` has work that the repository lacks so far.

    A change's branches have all that is below it, so stacking on a fork's pull request pushes that
    too. The `trusted` ones are passed over.
    """
    remote, named = change.remote, set(trusted)
    if remote and not remote.branches.only_writers_push:
        if remote.number not in named and not _was_pushed(context, stack, change):
            yield remote
        named.add(remote.number)
    elif change.same_patch:
        return
    if holder and not branches_of(holder).only_writers_push and holder.number not in named:
        yield _read_change(context, holder.number)
    for number, taken in fork_work_in(context, change.commit):
        if number in named:
            continue
        theirs = _read_change(context, number)
        if not (theirs.landed and holds(context.repo.objects, theirs.landed, taken.patch)):
            yield theirs


def _was_pushed(context: Context, stack: Stack, change: Change) -> bool:
    """Return whether an earlier submit of this stack has already pushed the patch of `change`."""
    number_of, commit = context.number_of(stack.view), change.commit
    origs = (other.orig.sha for other in stack.local if other.orig)
    return any(
        context.repo.objects.same_patch((old.parents[0], old.sha), (commit.parents[0], commit.sha))
        for old in stack.graph.off_trunk(origs)
        if old.parents and read_link(old.text, number_of).number == change.link.number
    )


def _read_change(context: Context, number: int) -> Submitted:
    """Read one pull request from the forge, with its patch and whether it has landed."""
    return read_remote_stack(context, number).known[number]


def _is_outsiders(context: Context, theirs: Submitted) -> bool:
    """Return whether someone without write access opened a pull request, or may have pushed."""
    may_write = can_write(context.forge.permission(theirs.pull.author))
    pull = replace(theirs.pull, author_can_write=may_write)
    return has_outsiders_work(context, replace(theirs, pull=pull))
