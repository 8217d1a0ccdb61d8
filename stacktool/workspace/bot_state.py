"""What the bot remembers between ticks, which anyone with read access can look at.

Anyone who can push can write it, so it is a cache of intent and never an authority: it says which
comments to look at, and what they ask for is read from the forge again before anything lands.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import dropwhile, groupby
from typing import Annotated, Any, Literal

import msgspec

from stacktool.errors import StacktoolError
from stacktool.forge.protocol import Comment
from stacktool.policy.config import COMMON_LANE
from stacktool.stack.commits import short
from stacktool.stack.markdown import code
from stacktool.stack.pulls import View
from stacktool.stack.skip_markers import SKIP_CI
from stacktool.state_files import Damaged, Newer, decode_state, encode_state
from stacktool.workspace.context import Context

BRANCH_PREFIX = "stacktool/"
QUEUE_PREFIX = "stacktool/queue/"
STATE_BRANCH = "stacktool/state"
STATE_FILE = "state.json"
PAUSE_BRANCH = "stacktool/paused"
"""A branch of its own, so that a pause races no tick and outlives a state that is deleted."""
PAUSE_FILE = "pause.json"

_MAX_REASON = 200
_MARKER = re.compile(r"<!-- stacktool:reply ([0-9]{1,20}) (open|final) -->\n")

Sha = Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{40}|[0-9a-f]{64})\Z")]
Number = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Moment = Annotated[float, msgspec.Meta(ge=0, lt=1e11)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
Priority = Literal["forced", "revert", "high", "normal"]
_ONLY_COMMON = (COMMON_LANE,)


class FailedRun(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One run of CI on a trial that ended red."""

    at: Moment
    checks: tuple[str, ...] = ()
    """The checks that failed. Empty if CI kept silent on the trial while it answered for trunk."""
    details: tuple[str, ...] = ()
    lanes: tuple[str, ...] = _ONLY_COMMON
    """The lanes whose checks failed."""


class Request(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A command to the bot that has no final reply yet."""

    comment: int
    """The id of the comment or the labelling that gave the command, on the pull request `number`.
    """
    number: Number
    labelled: Moment | None = None
    """When the merge label was put on, if that gave the command."""
    pins: dict[Number, tuple[Sha, Sha]] = {}
    """The base and head of each change that may land. Empty until the request has joined the queue.
    """
    texts: dict[Number, str] = {}
    """A digest of the title and description of each change whose author has no write access."""
    trunk: str = ""
    waived: list[tuple[Number, str]] = []
    """The pull requests and names of the failed checks that `merge -i` excuses."""
    waiting_since: Moment | None = None
    said: str = ""
    """A digest of the bot's reply, so that an unchanged one costs no request."""
    parting: str = ""
    """The headline of a final reply that could not be posted yet."""
    awaits_landing: bool = False
    """Set for a `cherry-pick` of an open pull request, which waits outside the queue."""

    ready: bool = False
    """Whether the request has passed the gate, so that only the batch's checks are left."""
    facts: str = ""
    """A digest of what the request was last judged on.

    It is gated again when that changes, or at `wake`.
    """
    wake: Moment | None = None
    failing_since: Moment | None = None
    restarts: Count = 0
    """How often trunk has moved from under the request's trial."""
    lanes: tuple[str, ...] = _ONLY_COMMON
    """The lanes that the request's changes were in when it was last gated."""
    suspects: dict[Number, list[FailedRun]] = {}
    """The changes that were set aside, each with the runs in which it failed alone on trunk."""

    # For those who look at the queue.
    title: str = ""
    author: str = ""
    asked_by: str = ""
    asked: Moment | None = None
    priority: Priority = "normal"
    headline: str = ""
    details: tuple[str, ...] = ()
    advice: str = ""
    expected: Moment | None = None
    paused: bool = False
    """Whether the headline is about a pause, and so is out of date once that has ended."""

    @property
    def is_unstarted(self) -> bool:
        """Whether the command is yet to be carried out, to join the queue, or to begin to wait."""
        return not (self.pins or self.awaits_landing)

    def precedes(self, comment: Comment) -> bool:
        """Return whether the command came before this comment, or may have."""
        return self.labelled <= comment.created if self.labelled else self.comment < comment.id


class Ejection(msgspec.Struct, frozen=True, kw_only=True):
    """Why the batch queue threw a change out. The field names are those of `status --json`."""

    number: Number
    head: Sha
    """The head that was ejected. The ejection no longer applies once the pull request has another.
    """
    summary: str
    details: tuple[str, ...] = ()
    commit: Sha | None = None
    """The change on top of trunk, on which the checks failed."""
    checks: tuple[str, ...] = ()


class Trial(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A commit that the bot pushes to a branch of its own for CI to test, and the runs so far."""

    commit: Sha
    lanes: tuple[str, ...] = _ONLY_COMMON
    """The lanes whose checks it needs. For changes, these are worked out again before a landing."""
    folder: Annotated[str, msgspec.Meta(pattern=r"\A([\w-]+/)*\Z")] = ""
    """The part of its branch's name that told CI, at the last push, which lanes to test."""
    started: Moment | None = None
    """When the commit was last pushed for CI. None if it has no branch."""
    settled: bool = False
    """Whether the verdict of the last run has been recorded."""
    pushes: Count = 0
    stalls: Count = 0
    """How many runs in a row gave no verdict."""
    failures: list[FailedRun] = []
    counted: list[str] = []
    """Keys of the checks' results that have been recorded, so that none counts twice."""

    @property
    def is_running(self) -> bool:
        return self.started is not None and not self.settled

    def _branch(self, name: object) -> str:
        """Return the trial's branch. Each push gets a new name, since that makes CI run again."""
        again = f"-{self.pushes}" if self.pushes > 1 else ""
        return f"{QUEUE_PREFIX}{self.folder}{name}-{short(self.commit)}{again}"


class BatchEntry(Trial, kw_only=True, omit_defaults=True):
    """One commit of a batch, and the trial that ends there."""

    number: Number
    approvers: tuple[str, ...] = ()
    line: Count = 0
    """Which batch it belongs to, where several are tested side by side."""
    silent: tuple[str, ...] = ()
    """The checks that it needs and that no trial has had, once the rest of its CI has ended."""

    @property
    def branch(self) -> str:
        return self._branch(self.number)


class TrunkTrial(Trial, kw_only=True, omit_defaults=True):
    """The trial of trunk alone, by the checks of one lane.

    `commit` is its tip, or a commit of the same tree once it is tested.
    """

    tip: Sha
    """The latest tip of trunk that the trial speaks for."""
    passed: Moment | None = None

    @property
    def branch(self) -> str:
        return self._branch("trunk")


class LaneState(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What the queue remembers of one lane's checks: how trunk fares, and how slow they are."""

    trunk: TrunkTrial | None = None
    is_red: bool = False
    """Whether the lane's requests are held, since trunk seems to fail its checks."""
    ci_seconds: Moment | None = None
    """How long the lane's checks have lately taken on a trial."""


class BotState(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The contents of `state.json`, where the common lane's keys stand beside the others."""

    since: Moment | None = None
    """Comments from before this moment have been dealt with."""
    seen: dict[int, Moment] = {}
    """The commands after `since` that have been taken in, with the time of their last edit."""
    labellings: dict[Number, int] = {}
    """The labelling that has been taken in, for each open pull request with the merge label."""
    requests: list[Request] = []
    batch: list[BatchEntry] = []
    """The commits under test, batch after batch. Each batch is a line of commits from trunk up."""
    planned: str = ""
    """A digest of the requests that the batches were planned for. The plan stands until `wake`."""
    wake: Moment | None = None
    lanes: dict[str, LaneState] = {}
    recent_good: Weight = 0
    """How many changes have lately landed, with older ones counting for less."""
    recent_bad: Weight = 0
    """How many changes were lately ejected or set aside, counted in the same way."""
    checks: dict[str, tuple[Weight, Weight]] = {}
    """For each check's name, how often it has lately passed and failed on good code."""
    ejections: list[Ejection] = []
    """The last ejection of each change, oldest first."""
    chores: dict[str, Any] = {}
    """The state of the chores, which the rest of the bot does not look into."""

    def encode(self) -> str:
        """Return the text of `state.json`."""
        document = msgspec.to_builtins(self)
        lanes = {name: lane for name, lane in sorted(document.pop("lanes", {}).items()) if lane}
        document |= lanes.pop(COMMON_LANE, {})
        return encode_state(document | ({"lanes": lanes} if lanes else {}))

    @classmethod
    def decode(cls, data: bytes, name: str) -> "BotState":
        """Parse `state.json`. Raises `Newer` or `Damaged`, which call the file `name`."""
        state = decode_state(data, cls, name)
        state.lanes[COMMON_LANE] = decode_state(data, LaneState, name)
        return state

    @property
    def queue(self) -> list[Request]:
        """The requests that have joined the merge queue, first in line first."""
        return [request for request in self.requests if request.pins]

    def lane(self, name: str) -> LaneState:
        """Return what is remembered of a lane, which starts out empty."""
        return self.lanes.setdefault(name, LaneState())

    @property
    def batches(self) -> list[list[BatchEntry]]:
        """The batches that are tested side by side, each from trunk up."""
        return [[*entries] for _, entries in groupby(self.batch, lambda entry: entry.line)]

    def set_batches(self, batches: Iterable[Sequence[BatchEntry]]) -> None:
        """Store these batches, each up to its last entry that has a branch.

        The commits behind that one are on no branch, so the next tick might not get them.
        """
        kept = [[*dropwhile(lambda one: one.started is None, reversed(b))] for b in batches]
        self.batch = []
        for line, entries in enumerate(filter(None, kept)):
            for entry in reversed(entries):
                entry.line = line
                self.batch.append(entry)

    @property
    def numbers(self) -> set[int]:
        """The pull requests whose commits are in a batch."""
        return {entry.number for entry in self.batch}

    @property
    def trunk_trials(self) -> list[TrunkTrial]:
        """The trials of trunk alone, of which each lane can have one."""
        return [lane.trunk for lane in self.lanes.values() if lane.trunk]

    @property
    def branches(self) -> dict[str, str]:
        """The branches that must exist for CI to run the trials, each with its commit."""
        branches = {one.branch: one.commit for one in self.batch if one.started is not None}
        return branches | {one.branch: one.commit for one in self.trunk_trials if one.is_running}

    def branch_testing(self, request: Request) -> str | None:
        """Return the branch of the shortest running trial that holds a change of the request.

        None if no such trial runs.
        """
        behind = (dropwhile(lambda one: one.number not in request.pins, b) for b in self.batches)
        return next((one.branch for batch in behind for one in batch if one.is_running), None)

    def under_test(self) -> dict[int, int]:
        """Return the pull requests that a running trial holds, each with its batch's `line`."""
        held = (dropwhile(lambda one: not one.is_running, reversed(b)) for b in self.batches)
        return {entry.number: entry.line for batch in held for entry in batch}

    def drop_trials(self) -> None:
        """Forget the batches and trunk's trials, so that the next save deletes their branches."""
        self.batch, self.planned, self.wake = [], "", None
        for lane in self.lanes.values():
            lane.trunk, lane.is_red = None, False


class Pause(msgspec.Struct, kw_only=True):
    """Who paused the queue, and why."""

    by: str = "someone"
    reason: str = "no reason given"

    @property
    def news(self) -> str:
        """A sentence that says who paused the queue and why, without its full stop."""
        reason = code(" ".join(self.reason.split())[:_MAX_REASON])
        return f"{self.by} paused the queue: {reason}"


def folder_for(lanes: Collection[str]) -> str:
    """Return what follows `QUEUE_PREFIX` in the branch of a trial in these lanes, as `docs/web/`.

    A trial that needs the common lane's checks has no folder, as in a queue without lanes.
    """
    return "" if COMMON_LANE in lanes else "".join(f"{lane}/" for lane in sorted(lanes))


def read_state(context: Context, view: View) -> BotState:
    """Fetch and parse the bot's state, which is empty if it has no branch yet.

    `view` must list the branches under `BRANCH_PREFIX`.
    """
    if STATE_BRANCH not in view.listed:
        return BotState()
    name = f"the bot's state, {STATE_FILE} on the branch {STATE_BRANCH},"
    try:
        return BotState.decode(_file(context, view, STATE_BRANCH, STATE_FILE), name)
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


def read_pause(context: Context, view: View) -> Pause | None:
    """Return the queue's pause, or None. Whatever is pushed to the pause's branch counts as one."""
    if PAUSE_BRANCH not in view.listed:
        return None
    try:
        return decode_state(_file(context, view, PAUSE_BRANCH, PAUSE_FILE), Pause, PAUSE_FILE)
    except (Newer, Damaged):
        return Pause()


def commit_of_file(context: Context, name: str, text: str, title: str) -> str:
    """Create a commit whose tree is this one file, and return its id.

    The commit has no parent, so a reader fetches one small commit however old the bot is.
    """
    objects = context.repo.objects
    tree = objects.trees.of_one_file(name, text.encode())
    return objects.create(tree, [], f"{title} {SKIP_CI}\n")


def _file(context: Context, view: View, branch: str, name: str) -> bytes:
    """Fetch a branch that the view lists, and return a file at its tip, or no bytes."""
    tip = view.listed[branch].sha
    context.transport.fetch([tip])
    return context.repo.objects.file(tip, name) or b""


def marker(command: int, *, is_final: bool) -> str:
    """Return the hidden first line of the bot's reply to the comment with the id `command`."""
    return f"<!-- stacktool:reply {command} {'final' if is_final else 'open'} -->"


def read_marker(body: str) -> tuple[int, bool] | None:
    """Return the id of the command that a reply answers, and whether it is final.

    None if the text does not start with a reply's marker.
    """
    found = _MARKER.match(body)
    return (int(found[1]), found[2] == "final") if found else None
