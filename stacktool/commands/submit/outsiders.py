"""Finds the outsiders' work that a submit would push to the repository's own branches.

CI runs a fork's pull request without secrets, and a branch of the repository with them. A
change's branches have all that is below it, so stacking on a fork's pull request pushes that too.
"""

from collections.abc import Iterator

from stacktool.landing.approvals import has_outsiders_work
from stacktool.read.fork_work import fork_work_in
from stacktool.read.landed import holds
from stacktool.read.remote import read_remote_stack
from stacktool.stack.branches import branches_of
from stacktool.stack.links import read_link
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import PullRequest, can_write
from stacktool.stack.submit.snapshot import Entry, SubmitOptions, SubmitSnapshot
from stacktool.values import replace
from stacktool.workspace.context import Context


def with_outsiders(
    context: Context, snapshot: SubmitSnapshot, options: SubmitOptions
) -> SubmitSnapshot:
    """Mark each entry with the outsiders' pull requests that it has, and the user has not named."""
    if snapshot.fork:
        return snapshot

    def untrusted(entry: Entry) -> tuple[PullRequest, ...]:
        changes = {c.number: c for c in _from_forks(context, snapshot, entry, options)}
        return tuple(change.pull for change in changes.values() if _is_outsiders(context, change))

    entries = (replace(entry, outsiders=untrusted(entry)) for entry in snapshot.entries)
    return replace(snapshot, entries=tuple(entries))


def forget_trusted(context: Context, options: SubmitOptions) -> None:
    """Once it is pushed, the user may reshape it freely. A later revision is asked about anew."""
    for number in options.trust:
        context.memory.decided[number].from_fork = []


def _from_forks(
    context: Context, snapshot: SubmitSnapshot, entry: Entry, options: SubmitOptions
) -> Iterator[Submitted]:
    """The forks' changes of which this entry has work that the repository does not have yet."""
    remote, holder, named = entry.remote, entry.holder, set(options.trust)
    if remote and not remote.branches.only_writers_push:
        if remote.number not in named and not _was_pushed(context, snapshot, entry):
            yield remote
        named.add(remote.number)
    elif entry.same_patch:
        return
    if holder and not branches_of(holder).only_writers_push and holder.number not in named:
        yield _read(context, holder.number)
    for number, taken in fork_work_in(context, entry.commit):
        if number in named:
            continue
        change = _read(context, number)
        if not (change.landed and holds(context.repo.objects, change.landed, taken.patch)):
            yield change


def _was_pushed(context: Context, snapshot: SubmitSnapshot, entry: Entry) -> bool:
    """Whether a change of the stack was last submitted on top of this very patch."""
    number_of, commit = context.number_of(snapshot.view), entry.commit
    origs = (other.orig.sha for other in snapshot.entries if other.orig)
    return any(
        context.repo.objects.same_patch((old.parents[0], old.sha), (commit.parents[0], commit.sha))
        for old in snapshot.stack.graph.off_trunk(origs)
        if old.parents and read_link(old.text, number_of).number == entry.link.number
    )


def _read(context: Context, number: int) -> Submitted:
    return read_remote_stack(context, number).known[number]


def _is_outsiders(context: Context, change: Submitted) -> bool:
    may_write = can_write(context.forge.permission(change.pull.author))
    pull = replace(change.pull, author_can_write=may_write)
    return has_outsiders_work(context, replace(change, pull=pull))
