"""`--method push`: replay every patch onto trunk in memory, and push once, never forced."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from stacktool.errors import Refused, StacktoolError
from stacktool.git.objects import Conflict
from stacktool.git.transport import BranchMoved
from stacktool.landing.cleanup import onto_own_bases, throwaway_bases
from stacktool.landing.messages import message_for, record_exceptions
from stacktool.landing.state import Landing, clear_the_way, read_again
from stacktool.policy.config import LandPolicy
from stacktool.policy.verdicts import Verdict, counted, listing
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.scope import Update
from stacktool.stack.skip_markers import without_skip_markers
from stacktool.workspace.context import Context

_ATTEMPTS = 10


def land_by_push(context: Context, landing: Landing) -> Iterator[Landing]:
    """Push the planned changes to trunk, again on the new tip if trunk moves.

    Yield each state. It then retargets them to their own bases, to be marked merged, and ignores a
    failure of that. It raises if trunk keeps moving.
    """
    for _ in range(_ATTEMPTS):
        for latest in clear_the_way(context, landing):
            yield (landing := latest)
        stack, plan = landing.stack, landing.plan
        if not plan.changes:
            return
        commits = build_commits(
            context, stack, plan.changes, plan.verdicts, plan.trunk.policy, stack.trunk_tip
        )
        landed = [(stack, change, plan.verdicts[change.number]) for change in plan.changes]
        try:
            push_to_trunk(context, landed, commits[-1])
        except BranchMoved:
            yield (landing := read_again(context, landing))
        else:
            # This is the first step of marking them merged. If it fails, the clean-up tries again
            # and reports that, once the next reading has shown that they have landed.
            with suppress(StacktoolError):
                context.forge.edit_pulls(onto_own_bases(context, stack, plan.changes))
            yield read_again(context, landing)
            return
    raise StacktoolError(
        f"{landing.stack.trunk} moved {_ATTEMPTS} times while the stack was being rebased",
        rerun=f"Nothing has landed. Run `{landing.options.command}` again.",
    )


def push_to_trunk(
    context: Context, changes: Sequence[tuple[Stack, Submitted, Verdict]], tip: str
) -> None:
    """Fast-forward trunk to `tip`, which holds `changes`.

    This is the only push to trunk.

    Raises `BranchMoved` if trunk or one of the heads has moved since it was read, so a rewind of
    trunk is never undone. The same push creates the `base` branches for marking the changes merged.
    Before it, any exceptions to the gate are recorded on the pull requests.
    """
    first = changes[0][0]
    updates = [Update(first.trunk, first.trunk_tip, tip)]
    for stack, change, _ in changes:
        updates += throwaway_bases(context, stack, [change])
        if head := change.branches.head_here:
            # git sends nothing for this, but gives up if the head has moved.
            updates.insert(0, Update(head, change.head, change.head))
    context.transport.prepare(updates)
    for stack, change, verdict in changes:
        record_exceptions(context, stack.view.viewer, change, verdict)
    context.progress.step(f"Pushing {counted(len(changes), 'change')} to {first.trunk}")
    with context.scope.landing_on(first.trunk):
        context.transport.push(updates)


def build_commits(
    context: Context,
    stack: Stack,
    changes: Sequence[Submitted],
    verdicts: Mapping[int, Verdict],
    policy: LandPolicy,
    onto: str,
) -> list[str]:
    """Create one commit for each change, in a line on `onto`, and return their ids.

    Each is made from the change's patch and from nothing else. A conflict or an empty one is
    refused.
    """
    objects, commits = context.repo.objects, []
    for change in changes:
        tree = objects.replay(*change.patch, onto=onto)
        if isinstance(tree, Conflict):
            raise Refused(
                f"#{change.number} conflicts with {stack.trunk} in {listing(tree.paths)}",
                hint="Run `stacktool sync`, resolve the conflict, and submit again.",
            )
        if tree == objects.tree(onto):
            raise Refused(
                f"#{change.number} has nothing left to add to {stack.trunk}",
                hint=f"Close it with `stacktool abandon {change.number}`.",
            )
        message = message_for(context, stack, change, verdicts[change.number], policy)
        # A marker in one change's title would switch off CI for all that is pushed with it.
        onto = objects.create(tree, [onto], without_skip_markers(message), author=change.author)
        commits.append(onto)
    return commits
