"""Landing a stack from a fork, whose pull requests all target trunk and contain those below."""

from collections.abc import Iterable

from stacktool.errors import NotYet
from stacktool.forge.protocol import PullEdit
from stacktool.stack.changes import Change
from stacktool.workflows.context import Context
from stacktool.workflows.remote_stack import RemoteStack


def squashes_exactly(context: Context, stack: RemoteStack, change: Change) -> bool:
    """Whether its whole diff adds only its own patch to trunk, so that nothing need be pushed."""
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


def needs_its_author(change: Change, trunk: str, details: Iterable[str]) -> NotYet:
    return NotYet(
        f"#{change.number} must be restacked on {trunk}, and you cannot push to {change.pull.fork}",
        details=details,
        hint=f"Ask {change.pull.author} to run `stacktool sync --submit`, and land again.",
    )
