"""The local half of a stack: the commits from trunk up to a top, each beside its pull request.

Only the forge knows the stack's trunk, and only trunk tells which commits are the stack. The
clone's own guess breaks that circle, so that one request is enough whenever the guess was right.
"""

from collections.abc import Sequence

from stacktool.errors import Refused
from stacktool.read.drift import drift_of
from stacktool.read.offline import numbers_in, read_commits
from stacktool.read.remote import read_linked_stack
from stacktool.read.trunk import guess_tip
from stacktool.read.undone import is_picked_again
from stacktool.stack.model import MAX_CHANGES, Change, Stack, Submitted
from stacktool.values import replace
from stacktool.workspace.context import Context


def read_local_stack(
    context: Context,
    top: str,
    *,
    also: Sequence[int] = (),
    trunk: str | None = None,
    verdicts: bool = False,
) -> Stack:
    """Both halves. `trunk` counts only where the pull requests do not say."""
    guess = guess_tip(context, trunk) or f"{top}^@"
    asked = numbers_in(read_commits(context.repo, top, [guess], context.forge.pull_number).local)
    while True:
        stack = read_linked_stack(context, asked, also=also, trunk=trunk, verdicts=verdicts)
        if context.repo.is_shallow:
            context.transport.graph([top], stack.trunk_tip)
        stack = with_commits(context, stack, top)
        if set(asked).issuperset(numbers_in(stack.local)):
            break
        asked = list(dict.fromkeys([*numbers_in(stack.local), *asked]))
    if stack.cut_off:
        raise Refused(
            f"the stack has {MAX_CHANGES + stack.cut_off} commits on top of "
            f"{context.transport.name}/{stack.trunk}, and the limit is {MAX_CHANGES}",
            hint="If that is the wrong trunk, run `git config stacktool.trunk BRANCH`.",
        )
    return stack


def with_commits(context: Context, stack: Stack, top: str | None) -> Stack:
    """Adds the local half to a stack that was read from the forge."""
    if not top:
        return stack
    own = read_commits(context.repo, top, [stack.trunk_tip], context.number_of(stack.view))
    local = [paired(context, c, stack.known.get(c.link.number or 0)) for c in own.local]
    linked = {change.link.number for change in local}
    rest = (Change(remote=remote) for n, remote in stack.known.items() if n not in linked)
    return replace(stack, changes=(*local, *rest), tip=top, cut_off=own.cut_off)


def paired(context: Context, change: Change, remote: Submitted | None) -> Change:
    """A commit that was picked again after a revert is a new change, whatever its trailer says."""
    if remote and is_picked_again(context.repo, change.commit, remote):
        return replace(change, link=replace(change.link, numbers=(), source=None))
    if not (remote and remote.revisions and change.commit.parents):
        return replace(change, remote=remote)
    seen = context.memory.seen.pull(remote.number)
    drift = drift_of(context.repo.objects, change.commit, remote.revisions, remote.orig, seen)
    return replace(change, remote=remote, drift=drift)
