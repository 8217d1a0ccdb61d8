"""The state's branch, and the branches under test, which move with it in one leased push."""

from stacktool.bot.session import Session
from stacktool.bot.state import (
    STATE_BRANCH,
    STATE_FILE,
    VERSION,
    Entry,
    State,
    decode_state,
    encode_state,
)
from stacktool.errors import NotYet
from stacktool.git.transport import BranchMoved
from stacktool.stack.commits import short
from stacktool.stack.updates import Update

BRANCH_PREFIX = "stacktool/"
QUEUE_PREFIX = "stacktool/queue/"


class Overtaken(NotYet):
    def __init__(self) -> None:
        super().__init__(
            "another tick is at work on this repository",
            hint="It, or the next one, carries on. No command is lost.",
        )


def trial_branch(entry: Entry) -> str:
    return f"{QUEUE_PREFIX}{entry.number}-{short(entry.commit)}"


class Store:
    def __init__(self, session: Session) -> None:
        self._context = context = session.context
        listed = {name: branch.sha for name, branch in session.view.listed.items()}
        self._tip = listed.get(STATE_BRANCH)
        self._trials = {name: sha for name, sha in listed.items() if name.startswith(QUEUE_PREFIX)}
        self.state = State(version=VERSION)
        if self._tip:
            context.transport.fetch([self._tip])
            self.state = decode_state(context.repo.objects.file(self._tip, STATE_FILE) or b"")
        self._saved = encode_state(self.state)

    def save(self) -> None:
        """Push whatever differs. Raises `Overtaken` if another tick has saved since the reading."""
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
            raise Overtaken from None
        self._tip, self._trials, self._saved = tip, trials, text

    def _commit(self, text: str) -> str:
        """Without a parent, so that a fresh cache fetches one small commit however old the bot."""
        repo = self._context.repo
        blob = repo.git.run("hash-object", "-w", "--stdin", stdin=text)
        tree = repo.git.run("mktree", stdin=f"100644 blob {blob}\t{STATE_FILE}\n")
        return repo.objects.create(tree, [], "Record the merge bot's state [skip ci]\n")
