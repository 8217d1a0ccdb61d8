"""What the shell offers for an argument. Each function gets the text that is typed so far.

The answers come from the clone alone, and any failure offers nothing, so that Tab never hangs on
the network or prints an error.
"""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from stacktool.commands.completion import Offer


def changes(incomplete: str) -> list[tuple[str, str]]:
    """Offer the changes of the local stacks with their titles, and the local branches."""
    return _offers("changes", incomplete)


def threads(incomplete: str) -> list[tuple[str, str]]:
    """Offer the ids of the review threads that `comments` has shown."""
    return _offers("threads", incomplete)


def local_branches(incomplete: str) -> list[tuple[str, str]]:
    return _offers("local_branches", incomplete)


def remote_branches(incomplete: str) -> list[tuple[str, str]]:
    return _offers("remote_branches", incomplete)


def labels(incomplete: str) -> list[tuple[str, str]]:
    return _offers("labels", incomplete)


def _offers(
    kind: Literal["changes", "threads", "local_branches", "remote_branches", "labels"],
    incomplete: str,
) -> "list[Offer]":
    """Return the values of that kind that start with the typed text, each with a description."""
    from stacktool.commands import completion

    return completion.offers(getattr(completion, kind), incomplete)
