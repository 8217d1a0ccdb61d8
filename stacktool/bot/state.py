"""What the bot remembers between ticks.

Anyone who can push can write it, so it is a cache of intent and never an authority: it says which
comments to look at, and what they ask for is read from the forge again before anything lands.
"""

from typing import Annotated, Any

import msgspec

from stacktool.bot.session import Session
from stacktool.errors import NotYet, StacktoolError
from stacktool.git.transport import BranchMoved
from stacktool.stack.commits import short
from stacktool.stack.scope import Update
from stacktool.state_files import Damaged, Newer, decode_state, encode_state

STATE_BRANCH = "stacktool/state"
STATE_FILE = "state.json"

Sha = Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{40}|[0-9a-f]{64})\Z")]
Number = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]
Moment = Annotated[float, msgspec.Meta(ge=0, lt=1e11)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class Request(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A command that has no final answer yet."""

    comment: int
    number: Number
    pins: dict[Number, tuple[Sha, Sha]] = {}
    """The base and head of each change that may land. Empty until it has joined the queue."""
    trunk: str = ""
    waived: list[tuple[Number, str]] = []
    waiting_since: Moment | None = None
    said: str = ""
    """A digest of the bot's reply, so that an unchanged one costs no request."""
    parting: str = ""
    """How it ended, while the forge will not take that reply."""


class BatchEntry(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One commit of the batch."""

    number: Number
    commit: Sha
    approvers: tuple[str, ...] = ()
    started: Moment | None = None
    """When it was pushed for CI, if it is the last of a trial."""


class State(msgspec.Struct, kw_only=True, omit_defaults=True):
    since: Moment | None = None
    """Comments from before this have been dealt with."""
    seen: dict[int, Moment] = {}
    """The commands after `since` that have been taken in, with the time of their last edit."""
    requests: list[Request] = []
    batch: list[BatchEntry] = []
    recent_good: Weight = 0
    recent_bad: Weight = 0
    chores: dict[str, Any] = {}
    """Opaque to the rest of the bot."""


def _decode(data: bytes) -> State:
    name = f"the bot's state, {STATE_FILE} on the branch {STATE_BRANCH},"
    try:
        return decode_state(data, State, name)
    except Newer as error:
        hint = "Nothing was landed. Upgrade stacktool wherever the bot runs."
        raise StacktoolError(f"{name} is too new", details=error.details, hint=hint) from None
    except Damaged as error:
        raise StacktoolError(
            f"{name} is corrupt",
            details=error.details,
            hint=f"Nothing was landed. Run `git push origin --delete {STATE_BRANCH}`: the bot "
            "then takes up the unfinished commands of the last day again.",
        ) from None


# The state's branch, and the branches under test, which move with it in one leased push.


BRANCH_PREFIX = "stacktool/"
QUEUE_PREFIX = "stacktool/queue/"


class AlreadyRunning(NotYet):
    def __init__(self) -> None:
        super().__init__(
            "the bot is already running on this repository",
            hint="That run or the next carries on. No command is lost.",
        )


def trial_branch(entry: BatchEntry) -> str:
    return f"{QUEUE_PREFIX}{entry.number}-{short(entry.commit)}"


class Store:
    def __init__(self, session: Session) -> None:
        self._context = context = session.context
        listed = {name: branch.sha for name, branch in session.view.listed.items()}
        self._tip = listed.get(STATE_BRANCH)
        self._trials = {name: sha for name, sha in listed.items() if name.startswith(QUEUE_PREFIX)}
        self.state = State()
        if self._tip:
            context.transport.fetch([self._tip])
            self.state = _decode(context.repo.objects.file(self._tip, STATE_FILE) or b"")
        self._saved = encode_state(self.state)

    def save(self) -> None:
        """Push whatever differs. Raises `AlreadyRunning` if another tick has saved meanwhile."""
        text = encode_state(self.state)
        trials = {trial_branch(e): e.commit for e in self.state.batch if e.started is not None}
        updates = [
            Update(name, self._trials.get(name), trials.get(name))
            for name in sorted(self._trials.keys() | trials.keys())
            if self._trials.get(name) != trials.get(name)
        ]
        tip = self._tip if text == self._saved else self._commit(text)
        if tip != self._tip:
            updates.insert(0, Update(STATE_BRANCH, self._tip, tip))
        try:
            self._context.transport.push(updates)
        except BranchMoved:
            raise AlreadyRunning from None
        self._tip, self._trials, self._saved = tip, trials, text

    def _commit(self, text: str) -> str:
        """Without a parent, so that a fresh cache fetches one small commit however old the bot."""
        objects = self._context.repo.objects
        tree = objects.trees.of_one_file(STATE_FILE, text.encode())
        return objects.create(tree, [], "Record the merge bot's state [skip ci]\n")
