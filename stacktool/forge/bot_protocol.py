"""What the merge bot needs from a forge, beyond what every workflow does.

Times are the server's own, in epoch seconds. As in `Forge`, every write is safe to repeat.
"""

from typing import Literal, Protocol

from stacktool.stack.pulls import PullRequest, Target
from stacktool.values import Value

Reaction = Literal["+1", "confused"]


class Remark(Value, frozen=True):
    """A comment in the conversation of a pull request or an issue."""

    id: int
    number: int
    author: str
    body: str
    created: float
    updated: float
    edited: bool


class BotForge(Protocol):
    def remarks_since(self, moment: float) -> list[Remark]:
        """All in the repository that were written or edited then or later.

        With few of them, this takes one request. `edited` may be a guess.
        """

    def conversation(self, number: int) -> list[Remark] | None:
        """Those on one pull request, oldest first. None if there is no such pull request."""

    def edit_remark(self, remark: int, body: str) -> None: ...

    def delete_remark(self, remark: int) -> None:
        """One that is gone already is no error."""

    def react(self, remark: int, reaction: Reaction) -> None: ...

    def head_at(self, pull: PullRequest, moment: float) -> str | None:
        """Its head at the end of that second, by the server's record of pushes.

        Empty if the branch came later. None if the viewer can see no record.
        """

    def target_at(self, pull: PullRequest, moment: float) -> Target:
        """What it targeted at the end of that second."""

    def dequeue(self, pull: PullRequest) -> None:
        """Take it out of the forge's own merge queue. One that has left already is no error."""

    def open_issue_with(self, label: str) -> int | None:
        """The number of an open issue, not a pull request, that has the label."""

    def has_label(self, label: str) -> bool:
        """Whether the repository defines it."""
