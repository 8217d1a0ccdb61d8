"""Landing a stack from a fork, whose pull requests all target trunk and contain those below."""

from stacktool.errors import NotYet
from stacktool.git.runner import GitFailed
from stacktool.git.transport import PushRejected
from stacktool.landing.restack import Restack
from stacktool.stack.model import Stack, Submitted
from stacktool.workspace.context import Context


def squashes_exactly(context: Context, stack: Stack, change: Submitted) -> bool:
    """Whether its whole diff adds only its own patch to trunk, so that nothing need be pushed."""
    if not change.is_cumulative:
        return False
    objects = context.repo.objects
    wanted = objects.replay(*change.patch, onto=stack.trunk_tip)
    shown = stack.graph.merge_bases(change.head, stack.trunk_tip)
    is_whole = len(shown) == 1 and isinstance(wanted, str)
    return is_whole and objects.replay(shown[0], change.head, onto=stack.trunk_tip) == wanted


def apply(restack: Restack, change: Submitted) -> None:
    """Only a fork that allows edits by maintainers takes our push."""
    try:
        restack.apply()
    except (GitFailed, PushRejected) as error:
        if not restack.fork:
            raise
        # A submit can restack it, but cannot make it the one commit that is to land.
        remedy = (
            f"allow edits by maintainers on {change.pull.url} and those above it"
            if restack.flattens
            else "run `stacktool sync --submit`"
        )
        raise NotYet(
            f"#{change.number} needs a restack, and you cannot push to {restack.fork}",
            details=error.details,
            hint=f"Ask {change.pull.author} to {remedy}, and land again.",
        ) from None
