"""What a command may write to: the pull requests and branches of its plan, and nothing else.

Every push and every write to a pull request is checked here on its way out. A command starts with
an empty scope, so one that reaches for a bystander is stopped, whatever led it there. Being in the
plan is not enough for a pull request's head branch, which must also pass `why_not_pushable`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager

from stacktool.errors import Refused
from stacktool.stack.branches import BY_HAND, BranchUse, branches_of
from stacktool.stack.pulls import PullRequest
from stacktool.stack.slots import Slot
from stacktool.values import Value


class Update(Value, frozen=True):
    """One branch's part of a push: where it must be now, and where it goes."""

    branch: str
    """A branch's short name, or a full name that starts with `refs/`."""
    old: str | None
    """The lease: where the branch must be now. None if it must not exist."""
    new: str | None
    """The branch's new tip. None deletes the branch."""

    @property
    def ref(self) -> str:
        """The branch's full name, starting with `refs/`."""
        return self.branch if self.branch.startswith("refs/") else f"refs/heads/{self.branch}"


class OutOfScope(Refused):
    """A command tried to write to a pull request or branch that its plan does not name."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"this would change {what}, which is not part of the plan",
            rerun="It was left alone. Run the same command again.",
        )


class HeadNotPushable(Refused):
    """A command tried to push to a pull request's head branch that is not safe to push to."""

    def __init__(self, pull: PullRequest, why: str) -> None:
        super().__init__(
            f"stacktool does not push to the branch of #{pull.number}: {why}",
            hint=BY_HAND,
        )


class Scope:
    """The pull requests, branches and comments that one command may write to."""

    def __init__(self, *, bot_prefix: str | None = None) -> None:
        """Start empty.

        `bot_prefix` makes it the bot's scope, which owns the branches under that.
        """
        self._bot_prefix = bot_prefix
        self._pulls: set[int] = set()
        self._branches: set[str] = set()
        self._heads: dict[str, PullRequest] = {}
        self._trunk: str | None = None
        self._uses: dict[str, BranchUse] = {}
        self.look_up: Callable[[Collection[str]], Mapping[str, BranchUse]] | None = None
        """Asks the forge about branches. Until it is set, no branch counts as a topic branch."""
        self.people: Collection[str] = ()
        """The bot, and the person whose command it is carrying out."""
        self._comments: set[int] = set()
        self.written: set[int] = set()
        """The pull requests that were edited or pushed to."""

    @property
    def is_bots(self) -> bool:
        """Whether the writes are made with the bot's token, on behalf of other people."""
        return self._bot_prefix is not None

    def admit(self, pulls: Iterable[PullRequest], prefix: str) -> None:
        """Allow writes to these pull requests, their heads, and stacktool's branches for them.

        `prefix` is the one that the names of stacktool's own branches start with.
        """
        for pull in pulls:
            self._pulls.add(pull.number)
            self._branches.update(branches_of(pull).slot_or_spare(prefix).branches)
            self._heads[_qualified(pull.fork, pull.head)] = pull

    def admit_branches(self, branches: Iterable[str]) -> None:
        """Allow pushes to these branches."""
        self._branches.update(branches)

    def admit_comment(self, comment: int) -> None:
        """Allow edits to the comment with this id."""
        self._comments.add(comment)

    def __contains__(self, number: int) -> bool:
        """Return whether writes to the pull request with this number are allowed."""
        return number in self._pulls

    @contextmanager
    def apart(self) -> Iterator[None]:
        """Forget, when the block ends, the pull requests and branches that were admitted in it."""
        before = set(self._pulls), set(self._branches), dict(self._heads)
        try:
            yield
        finally:
            self._pulls, self._branches, self._heads = before
            self._uses.clear()

    @contextmanager
    def landing_on(self, trunk: str) -> Iterator[None]:
        """Allow pushes to this trunk for the length of the block, which nothing else allows."""
        self._trunk = trunk
        try:
            yield
        finally:
            self._trunk = None

    def check_pulls(self, numbers: Iterable[int]) -> None:
        """Raise `OutOfScope` unless all these are admitted, and record them as written."""
        numbers = set(numbers)
        if strangers := numbers - self._pulls:
            raise OutOfScope(f"#{min(strangers)}")
        self.written |= numbers

    def check_chore(self, number: int) -> None:
        """Raise `OutOfScope` unless the pull request is admitted, or this is the bot's scope.

        This is for comments, labels, requests for review and closing, which the bot may do to any.
        """
        if not self.is_bots:
            self.check_pulls([number])

    def check_comment(self, comment: int) -> None:
        """Raise `OutOfScope` unless the comment is admitted, or this is the bot's scope."""
        if comment not in self._comments:
            self.check_bot()

    def check_bot(self) -> None:
        """Raise `OutOfScope` unless this is the bot's scope."""
        if not self.is_bots:
            raise OutOfScope("what only the bot looks after")

    def check_branches(self, branches: Iterable[str], fork: str | None = None) -> None:
        """Raise `OutOfScope` unless these branches, here or in `fork`, may be written to.

        They must be admitted, or the bot's. A pull request whose head is among them is recorded as
        written.
        """
        for branch in branches:
            is_bots = self._bot_prefix and branch.startswith(self._bot_prefix)
            if pull := self._heads.get(_qualified(fork, branch)):
                self.written.add(pull.number)
            elif fork or not (is_bots or branch in self._branches):
                raise OutOfScope(f"the branch {_qualified(fork, branch)}")

    def check_updates(self, updates: Iterable[Update], fork: str | None = None) -> None:
        """Refuse a push, to this repository or `fork`, that moves a branch which it may not."""
        moving = [u for u in updates if u.old != u.new and (fork or u.branch != self._trunk)]
        # Deleting a branch that stacktool made is only clean-up, so it needs no check as a head.
        rewritten = (u.branch for u in moving if u.new or not Slot.of(u.branch))
        heads = (self._heads.get(_qualified(fork, branch)) for branch in rewritten)
        self.check_heads([*filter(None, heads)], [*self._heads.values()])
        self.check_branches((update.branch for update in moving), fork)

    def check_heads(self, pulls: Iterable[PullRequest], stack: Collection[PullRequest]) -> None:
        """Refuse unless the head of each of `pulls`, which are part of `stack`, is pushable."""
        for pull in pulls:
            if why := self.why_not_pushable(pull, stack):
                raise HeadNotPushable(pull, why)

    def why_not_pushable(self, pull: PullRequest, stack: Collection[PullRequest]) -> str | None:
        """Return why the pull request's head branch must not be pushed to, or None if it may.

        This lets a plan foresee `check_updates`. The forge is asked once for the whole `stack`.
        """
        use = self._use_of(pull, stack) if self._needs_use(pull) else BranchUse()
        return branches_of(pull).why_not_pushable(
            use, stack=stack, people=self.people, by_bot=self.is_bots
        )

    def _use_of(self, pull: PullRequest, stack: Collection[PullRequest]) -> BranchUse:
        """Return what the head of `pull` is used for, asking about all of `stack` at once."""
        if not self.look_up:
            raise OutOfScope(f"the branch {pull.head}")
        if pull.head not in self._uses:
            wanted = (p.head for p in stack if p.is_open and self._needs_use(p))
            self._uses |= self.look_up({pull.head, *wanted} - self._uses.keys())
        return self._uses[pull.head]

    def _needs_use(self, pull: PullRequest) -> bool:
        """Tell whether the forge has to be asked about the head of `pull` before a push to it."""
        return branches_of(pull).needs_branch_use(by_bot=self.is_bots)


def _qualified(fork: str | None, branch: str) -> str:
    """Return a branch's name, with `FORK:` before it if it is in a fork."""
    return f"{fork}:{branch}" if fork else branch
