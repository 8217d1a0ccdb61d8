"""`Tick`: what every part of one run of the bot works with.

A tick has a `Session`, which is what it has read of the forge; a `Store`, which loads and saves
the bot's state; and the `Replies` to the commands. `run.py` has the steps that a tick goes through.
"""

from collections.abc import Iterable

from stacktool.bot.comments.replies import Replies
from stacktool.bot.comments.syntax import Command
from stacktool.errors import NotYet, UsageError
from stacktool.forge.guarded import GuardedBot
from stacktool.forge.protocol import BulkRead, Comment, Query
from stacktool.git.transport import BranchMoved
from stacktool.policy.config import Policy
from stacktool.policy.lanes import Lanes
from stacktool.read.remote import read_remote_stack
from stacktool.stack.model import Stack
from stacktool.stack.pulls import View, can_write
from stacktool.stack.scope import Update
from stacktool.values import Value, field, replace
from stacktool.workspace.bot_state import (
    BRANCH_PREFIX,
    QUEUE_PREFIX,
    STATE_BRANCH,
    STATE_FILE,
    BotState,
    Request,
    commit_of_file,
    read_state,
)
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import GATE_FILES, RULE_FILES, policy_in, problem_with


class Session(Value, frozen=True):
    """The default branch and the team's policy, as one reading of the forge found them."""

    context: Context
    """The bot's context. Its repository is a bare cache, with only what has been fetched so far."""
    view: View
    """The bot's account, the project, the default branch's tip, and the bot's own branches."""
    policy: Policy
    """The policy on that tip, or the last one that could be read."""
    lanes: Lanes
    """The lanes of the batch queue under that policy."""
    broken: UsageError | None = None
    """What is wrong with the settings files on that tip, if anything."""


def read_session(context: Context, query: Query | None = None) -> Session:
    """Read trunk, its policy and the bot's branches. The session's view also answers `query`."""
    query = replace(query or Query(), files=frozenset(GATE_FILES), prefix=BRANCH_PREFIX)
    view = context.forge.read(query)
    problems = (problem_with(view.files.get(path), parse) for path, parse in GATE_FILES.items())
    broken = next(filter(None, problems), None)
    context = replace(context, forgives_settings=bool(broken))
    policy = policy_in(context, view)
    return Session(context, view, policy, Lanes(policy, view.rules, RULE_FILES), broken)


class AlreadyRunning(NotYet):
    """Another tick saved the bot's state first, so this one stands down."""

    def __init__(self) -> None:
        super().__init__(
            "the bot is already running on this repository",
            hint="That run or the next will do the work. No command is lost.",
        )


class Store:
    """Loads the bot's state from its branch, and pushes it back with the trials' branches."""

    def __init__(self, session: Session) -> None:
        self._context = session.context
        listed = {name: branch.sha for name, branch in session.view.listed.items()}
        self._tip = listed.get(STATE_BRANCH)
        self._trials = {name: sha for name, sha in listed.items() if name.startswith(QUEUE_PREFIX)}
        self.state = read_state(session.context, session.view)
        self._saved = self.state.encode()
        self.ci_runs = 0
        """How many trial branches this store has created."""

    def save(self) -> None:
        """Push the state and the trials' branches where they have changed, in one leased push.

        Raises `AlreadyRunning` if another tick has saved meanwhile.
        """
        text, trials = self.state.encode(), self.state.branches
        updates = [
            Update(name, self._trials.get(name), trials.get(name))
            for name in sorted(self._trials.keys() | trials.keys())
            if self._trials.get(name) != trials.get(name)
        ]
        tip = self._tip
        if text != self._saved:
            tip = commit_of_file(self._context, STATE_FILE, text, "Record the merge bot's state")
            updates.insert(0, Update(STATE_BRANCH, self._tip, tip))
        try:
            self._context.transport.push(updates)
        except BranchMoved:
            raise AlreadyRunning from None
        self.ci_runs += len(trials.keys() - self._trials.keys())
        self._tip, self._trials, self._saved = tip, trials, text


class AuthorisedCommand(Value, frozen=True):
    """A command as its comment reads now, from someone who may give it."""

    comment: Comment
    command: Command


class Tick(Value, frozen=True):
    """One run of the bot on one repository.

    Its session never changes. To see the forge afresh, take `refreshed()`, which shares the state,
    the replies and the caches with this tick.
    """

    session: Session
    store: Store
    replies: Replies
    bulk: BulkRead = BulkRead({}, {})
    """The conversations and checks that the present round of the queue has read in advance."""
    commands: dict[int, AuthorisedCommand] = field(default_factory=dict)
    """A cache of the commands that have been read and authorised, by their comment's id."""
    writers: dict[str, bool] = field(default_factory=dict)
    """A cache of whether each login has write access."""
    diffs: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """A cache of the paths that differ between two trees."""

    @property
    def state(self) -> BotState:
        return self.store.state

    @property
    def context(self) -> Context:
        return self.session.context

    @property
    def view(self) -> View:
        return self.session.view

    @property
    def policy(self) -> Policy:
        return self.session.policy

    @property
    def lanes(self) -> Lanes:
        return self.session.lanes

    @property
    def forge(self) -> GuardedBot:
        """The part of the forge that only the bot needs. The rest is `context.forge`."""
        return self.context.forge.bot

    def refreshed(self, query: Query | None = None) -> "Tick":
        """Return this tick with a new session, read now, whose view also answers `query`."""
        return replace(self, session=read_session(self.context, query))

    def can_write(self, login: str) -> bool:
        """Return whether the login has write access to the repository. The answer is cached."""
        if login and login not in self.writers:
            self.writers[login] = can_write(self.context.forge.permission(login))
        return self.writers.get(login, False)

    def is_batched(self, request: Request) -> bool:
        """Return whether the request lands through the batch queue, and not by a direct merge."""
        is_for_default = request.trunk in ("", self.view.trunk)
        return self.policy.bot.queue == "batch" and is_for_default and request.priority != "forced"

    def paths_between(self, old: str, new: str) -> list[str]:
        """Return the paths that differ between two commits, with both paths of a rename."""
        objects = self.context.repo.objects
        trees = objects.tree(old), objects.tree(new)
        if trees not in self.diffs:
            self.diffs[trees] = [] if trees[0] == trees[1] else objects.changed_paths(*trees)
        return self.diffs[trees]

    def lanes_between(self, old: str, new: str) -> frozenset[str]:
        """Return the lanes in which two commits differ. Without lanes, any two commits do."""
        if old == new:
            return frozenset()
        if not self.lanes.are_apart:
            return self.lanes.all
        return self.lanes.of(self.paths_between(old, new))

    def admit_stack(
        self, number: int, *, also: Iterable[int] = (), verdicts: bool = False
    ) -> Stack:
        """Read the stack of a pull request from the forge, and allow writes to all of it."""
        stack = read_remote_stack(self.context, number, also=also, verdicts=verdicts)
        self.context.admit(stack.pulls)
        return stack


def check_write_access(view: View) -> None:
    """Refuse a token whose account cannot write to the repository."""
    if not can_write(view.project.permission):
        raise UsageError(
            f"{view.viewer} has no write access to {view.project.name}",
            hint="Give the bot a token with write access. `stacktool bot init` lists the scopes.",
        )


def open_tick(context: Context) -> Tick:
    """Read trunk and the bot's state to begin a tick.

    Refuses a token without write access. It also sets git's fallback email to the bot's.
    """
    context.progress.step("Looking for commands")
    session = read_session(context)
    view = session.view
    check_write_access(view)
    # git commits with this address where its settings name none.
    context.repo.git.env["EMAIL"] = view.viewer_email
    store = Store(session)
    return Tick(session, store, Replies(context, view.viewer, store.state, session.broken))
