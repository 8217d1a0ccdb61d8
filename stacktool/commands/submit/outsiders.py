"""Finds the outsiders' work that a submit would push to the repository's own branches.

CI runs a fork's pull request without secrets, and a branch of the repository with them. A
change's branches have all that is below it, so stacking on a fork's pull request pushes that too.
"""

from collections.abc import Collection, Iterator

from stacktool.landing.approvals import has_outsiders_work
from stacktool.read.fork_work import fork_work_in
from stacktool.read.landed import holds
from stacktool.read.remote import read_remote_stack
from stacktool.stack.branches import branches_of
from stacktool.stack.links import read_link
from stacktool.stack.model import Change, Stack, Submitted
from stacktool.stack.pulls import PullRequest, can_write
from stacktool.stack.submit.snapshot import SubmitOptions
from stacktool.values import replace
from stacktool.workspace.context import Context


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


def forget_trusted(context: Context, options: SubmitOptions) -> None:
    """Once it is pushed, the user may reshape it freely. A later revision is asked about anew."""
    for number in options.trust:
        context.memory.decided[number].from_fork = []


def _from_forks(
    context: Context,
    stack: Stack,
    change: Change,
    holder: PullRequest | None,
    trusted: Collection[int],
) -> Iterator[Submitted]:
    """The forks' changes of which this change has work that the repository does not have yet."""
    remote, named = change.remote, set(trusted)
    if remote and not remote.branches.only_writers_push:
        if remote.number not in named and not _was_pushed(context, stack, change):
            yield remote
        named.add(remote.number)
    elif change.same_patch:
        return
    if holder and not branches_of(holder).only_writers_push and holder.number not in named:
        yield _read(context, holder.number)
    for number, taken in fork_work_in(context, change.commit):
        if number in named:
            continue
        theirs = _read(context, number)
        if not (theirs.landed and holds(context.repo.objects, theirs.landed, taken.patch)):
            yield theirs


def _was_pushed(context: Context, stack: Stack, change: Change) -> bool:
    """Whether a change of the stack was last submitted on top of this very patch."""
    number_of, commit = context.number_of(stack.view), change.commit
    origs = (other.orig.sha for other in stack.local if other.orig)
    return any(
        context.repo.objects.same_patch((old.parents[0], old.sha), (commit.parents[0], commit.sha))
        for old in stack.graph.off_trunk(origs)
        if old.parents and read_link(old.text, number_of).number == change.link.number
    )


def _read(context: Context, number: int) -> Submitted:
    return read_remote_stack(context, number).known[number]


def _is_outsiders(context: Context, theirs: Submitted) -> bool:
    may_write = can_write(context.forge.permission(theirs.pull.author))
    pull = replace(theirs.pull, author_can_write=may_write)
    return has_outsiders_work(context, replace(theirs, pull=pull))
