"""A forge's own notion of a stack, under which trunk's rules and workflows reach every layer."""

from collections.abc import Sequence
from typing import Protocol

from stacktool.errors import Refused
from stacktool.stack.pulls import MergeStyle, NativeStack, PullRequest
from stacktool.values import Value


class BaseLocked(Refused):
    """A pull request cannot be retargeted while it is in a native stack."""


class DirectMerge(Value, frozen=True):
    style: MergeStyle
    title: str
    body: str
    bypass: bool = False


class NativeStacks(Protocol):
    def holding(self, numbers: Sequence[int]) -> list[NativeStack] | None:
        """The stacks that hold any of these, open or merged. None if the feature is off."""

    def register(self, numbers: Sequence[int]) -> None:
        """Make a stack of a chain, bottom first, or put its new top on the stack that it has."""

    def dissolve(self, stack: NativeStack) -> None: ...

    def merge(self, pull: PullRequest, *, head: str, how: DirectMerge | None) -> None:
        """Merge it with `head` pinned, or queue it if `how` is None, and wait for the outcome.

        Raises like `Forge.merge_pull`. The server then retargets and rebases what remains.
        """
