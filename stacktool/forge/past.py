"""What a forge remembers and its present state does not show. Each answer costs a request."""

from typing import Protocol

from stacktool.values import Value


class PullPast(Value, frozen=True):
    reopened: float | None = None
    """When it was last reopened."""
    was_retargeted: bool = False
    """Whether someone has changed its base. The server's own retargeting does not count."""


class Past(Protocol):
    def of_pull(self, number: int) -> PullPast: ...

    def former_tips(self, branch: str, since: float) -> list[str]:
        """Where the branch has been, with at least every tip that a force-push replaced.

        Older ones than `since` may be left out.
        """

    def new_name(self, branch: str) -> str | None:
        """What a branch that no longer exists was renamed to, if the forge knows."""
