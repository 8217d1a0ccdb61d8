"""What a command may write to: the pull requests and branches of its plan, and nothing else.

Every push and every write to a pull request is checked here on its way out. A command starts with
an empty scope, so one that reaches for a bystander is stopped, whatever led it there.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from stacktool.errors import Refused
from stacktool.stack.model import slot_of
from stacktool.stack.pulls import PullRequest
from stacktool.stack.slots import spare_slot
from stacktool.values import Value

# One branch update of a push.


class Update(Value, frozen=True):
    branch: str
    """A branch's short name, or a full name that starts with `refs/`."""
    old: str | None
    """The lease: where the branch must be now. None if it must not exist."""
    new: str | None
    """None deletes the branch."""

    @property
    def ref(self) -> str:
        return self.branch if self.branch.startswith("refs/") else f"refs/heads/{self.branch}"


class OutOfScope(Refused):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"this would change {what}, which is not part of the plan",
            rerun="It was left alone. Run the same command again to plan anew.",
        )


class Scope:
    def __init__(self, *, bot_prefix: str | None = None) -> None:
        """The bot owns the branches under `bot_prefix`, and looks after every pull request."""
        self._bot_prefix = bot_prefix
        self._pulls: set[int] = set()
        self._branches: set[str] = set()
        self._heads: dict[str, int] = {}
        self._comments: set[int] = set()
        self.written: set[int] = set()
        """The pull requests that were edited or pushed to."""

    def admit(self, pulls: Iterable[PullRequest], prefix: str) -> None:
        """These pull requests, with their branches. `prefix` is that of our own branches."""
        for pull in pulls:
            self._pulls.add(pull.number)
            self._branches.update((slot_of(pull) or spare_slot(prefix, pull.number)).branches)
            self._heads[_qualified(pull.fork, pull.head)] = pull.number

    def admit_branches(self, branches: Iterable[str]) -> None:
        self._branches.update(branches)

    def admit_comment(self, comment: int) -> None:
        self._comments.add(comment)

    def __contains__(self, number: int) -> bool:
        return number in self._pulls

    @contextmanager
    def apart(self) -> Iterator[None]:
        """What is admitted inside is forgotten afterwards."""
        before = set(self._pulls), set(self._branches), dict(self._heads)
        try:
            yield
        finally:
            self._pulls, self._branches, self._heads = before

    def check_pulls(self, numbers: Iterable[int]) -> None:
        numbers = set(numbers)
        if strangers := numbers - self._pulls:
            raise OutOfScope(f"#{min(strangers)}")
        self.written |= numbers

    def check_chore(self, number: int) -> None:
        """For a comment, a label, a request for review or closing, which the bot may do to any."""
        if not self._bot_prefix:
            self.check_pulls([number])

    def check_comment(self, comment: int) -> None:
        if comment not in self._comments:
            self.check_bot()

    def check_bot(self) -> None:
        if not self._bot_prefix:
            raise OutOfScope("what only the bot looks after")

    def check_branches(self, branches: Iterable[str], fork: str | None = None) -> None:
        for branch in branches:
            is_bots = self._bot_prefix and branch.startswith(self._bot_prefix)
            if number := self._heads.get(_qualified(fork, branch)):
                self.written.add(number)
            elif fork or not (is_bots or branch in self._branches):
                raise OutOfScope(f"the branch {_qualified(fork, branch)}")


def _qualified(fork: str | None, branch: str) -> str:
    return f"{fork}:{branch}" if fork else branch
