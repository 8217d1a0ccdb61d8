"""The state's branch, and the branches under test, which move with it in one leased push."""

from stacktool.bot.tick import Session
from stacktool.errors import NotYet
from stacktool.git.transport import BranchMoved
from stacktool.stack.scope import Update
from stacktool.state_files import encode_state
from stacktool.workspace.bot_state import (
    QUEUE_PREFIX,
    STATE_BRANCH,
    STATE_FILE,
    commit_of_file,
    read_state,
)


class AlreadyRunning(NotYet):
    def __init__(self) -> None:
        super().__init__(
            "the bot is already running on this repository",
            hint="That run or the next carries on. No command is lost.",
        )


class Store:
    def __init__(self, session: Session) -> None:
        self._context = session.context
        listed = {name: branch.sha for name, branch in session.view.listed.items()}
        self._tip = listed.get(STATE_BRANCH)
        self._trials = {name: sha for name, sha in listed.items() if name.startswith(QUEUE_PREFIX)}
        self.state = read_state(session.context, session.view)
        self._saved = encode_state(self.state)
        self.ci_runs = 0
        """How many trials it has pushed."""

    def save(self) -> None:
        """Push whatever differs. Raises `AlreadyRunning` if another tick has saved meanwhile."""
        state, text = self.state, encode_state(self.state)
        trials = {entry.branch: entry.commit for entry in state.batch if entry.started is not None}
        if state.trunk and state.trunk.is_running:
            trials[state.trunk.branch] = state.trunk.commit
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
