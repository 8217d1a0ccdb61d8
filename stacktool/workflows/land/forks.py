"""Landing a stack from a fork, whose pull requests all target trunk and contain those below."""

from collections.abc import Iterable

from stacktool.errors import NotYet
from stacktool.forge.protocol import PullEdit
from stacktool.git.runner import GitFailed
from stacktool.git.transport import PushRejected
from stacktool.stack.changes import Change
from stacktool.workflows.context import Context
from stacktool.workflows.remote_stack import RemoteStack
from stacktool.workflows.restack import Restack


def squashes_exactly(context: Context, stack: RemoteStack, change: Change) -> bool:
    """Whether its whole diff adds only its own patch to trunk, so that nothing need be pushed."""
    if not change.is_cumulative:
        return False
    objects = context.repo.objects
    wanted = objects.replay(*change.patch, onto=stack.trunk_tip)
    shown = stack.graph.merge_bases(change.head, stack.trunk_tip)
    is_whole = len(shown) == 1 and isinstance(wanted, str)
    return is_whole and objects.replay(shown[0], change.head, onto=stack.trunk_tip) == wanted


def ready_edits(changes: Iterable[Change], landed: frozenset[int]) -> list[PullEdit]:
    """For those that were drafts only because it was not their turn."""
    return [
        PullEdit(change.pull, draft=False)
        for change in changes
        if change.is_cumulative and change.pull.draft and change.below in landed
    ]


def apply(restack: Restack, change: Change) -> None:
    """Only a fork that allows edits by maintainers takes our push."""
    try:
        restack.apply()
    except (GitFailed, PushRejected) as error:
        if not restack.fork:
            raise
        raise NotYet(
            f"#{change.number} needs a restack, and you cannot push to {restack.fork}",
            details=error.details,
            hint=f"Ask {change.pull.author} to run `stacktool sync --submit`, and land again.",
        ) from None
