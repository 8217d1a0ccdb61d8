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
    """One branch update of a push."""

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


class HeadNotPushable(Refused):
    def __init__(self, pull: PullRequest, why: str) -> None:
        super().__init__(
            f"stacktool does not push to the branch of #{pull.number}: {why}",
            hint=BY_HAND,
        )


class Scope:
    def __init__(self, *, bot_prefix: str | None = None) -> None:
        """The bot owns the branches under `bot_prefix`, and looks after every pull request."""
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
        """These pull requests, with their branches. `prefix` is that of our own branches."""
        for pull in pulls:
            self._pulls.add(pull.number)
            self._branches.update(branches_of(pull).slot_or_spare(prefix).branches)
            self._heads[_qualified(pull.fork, pull.head)] = pull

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
            self._uses.clear()

    @contextmanager
    def landing_on(self, trunk: str) -> Iterator[None]:
        """Trunk can be pushed to inside, and nowhere else."""
        self._trunk = trunk
        try:
            yield
        finally:
            self._trunk = None

    def check_pulls(self, numbers: Iterable[int]) -> None:
        numbers = set(numbers)
        if strangers := numbers - self._pulls:
            raise OutOfScope(f"#{min(strangers)}")
        self.written |= numbers

    def check_chore(self, number: int) -> None:
        """For a comment, a label, a request for review or closing, which the bot may do to any."""
        if not self.is_bots:
            self.check_pulls([number])

    def check_comment(self, comment: int) -> None:
        if comment not in self._comments:
            self.check_bot()

    def check_bot(self) -> None:
        if not self.is_bots:
            raise OutOfScope("what only the bot looks after")

    def check_branches(self, branches: Iterable[str], fork: str | None = None) -> None:
        for branch in branches:
            is_bots = self._bot_prefix and branch.startswith(self._bot_prefix)
            if pull := self._heads.get(_qualified(fork, branch)):
                self.written.add(pull.number)
            elif fork or not (is_bots or branch in self._branches):
                raise OutOfScope(f"the branch {_qualified(fork, branch)}")

    def check_updates(self, updates: Iterable[Update], fork: str | None = None) -> None:
        """For a push to this repository, or to `fork`."""
        moving = [u for u in updates if u.old != u.new and (fork or u.branch != self._trunk)]
        # Deleting the branches that stacktool made for a change only tidies up.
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
        """Lets a plan foresee `check_updates`. The forge is asked once for the whole `stack`."""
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
    return f"{fork}:{branch}" if fork else branch
