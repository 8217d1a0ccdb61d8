"""`queue`: the merge bot's queue as its last tick left it, and the switch that pauses it."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo

from stacktool import clock
from stacktool.errors import StacktoolError
from stacktool.forge.protocol import Query
from stacktool.landing.gating import frozen_until
from stacktool.policy.config import BotPolicy
from stacktool.policy.verdicts import counted, listing
from stacktool.read.queries import check_can_write, existing_tip
from stacktool.stack.durations import roughly
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import View
from stacktool.stack.scope import Update
from stacktool.state_files import encode_state
from stacktool.values import Value, replace
from stacktool.workspace.bot_state import (
    BRANCH_PREFIX,
    PAUSE_BRANCH,
    PAUSE_FILE,
    STATE_BRANCH,
    BatchEntry,
    BotState,
    Ejection,
    Pause,
    Priority,
    Request,
    TrunkTrial,
    commit_of_file,
    read_pause,
    read_state,
)
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import last_sound_policy, read_policy
from stacktool.workspace.waiting import watching

_RESUMED = "The queue is no longer paused. It resumes at the bot's next run."


class QueueEntry(Value, frozen=True):
    """The field names are those of `--json`. Times are epoch seconds."""

    place: int
    number: int
    """The pull request on which the merge command was given."""
    url: str
    title: str
    changes: tuple[int, ...]
    """Bottom first."""
    author: str
    asked_by: str
    asked: int | None
    priority: Priority
    trial: str | None
    """The branch on which CI is testing it."""
    reasons: tuple[str, ...]
    expected: int | None
    """When it lands if every run passes. None where that depends on more than CI."""
    lanes: tuple[str, ...] = ()
    """The lanes that it is in, of those that the policy names."""

    def facts(self, zone: tzinfo | None = None) -> Iterator[str]:
        """Yield short phrases about the request: its changes, author, wait, priority and ETA."""
        now = clock.now()
        if self.changes != (self.number,):
            yield " ".join(["for", *(f"#{number}" for number in self.changes)])
        if self.author:
            yield f"by {self.author}"
        if self.lanes:
            yield f"in {listing(self.lanes)}"
        if self.asked:
            yield f"waiting for {roughly(now - self.asked)}"
        if self.priority != "normal":
            yield "high priority" if self.priority == "high" else self.priority
        if self.expected and self.expected > now:
            moment = datetime.fromtimestamp(self.expected, UTC).astimezone(zone)
            yield f"expected at {moment:%H:%M %Z}"
        elif self.expected:
            yield "expected any moment"


class LaneSummary(Value, frozen=True):
    """One lane of the batch queue. The field names are those of `--json`."""

    name: str
    waiting: int
    """How many requests are in the lane."""
    oldest: int | None
    """When the oldest of them was made, in epoch seconds."""
    trials: tuple[str, ...]
    """The branches on which CI is running its checks."""
    red: bool
    """Whether it is held, since trunk seems to fail its checks."""
    ci_seconds: int | None
    """How long its checks have lately taken."""

    def facts(self) -> Iterator[str]:
        """Yield short phrases about the lane: its requests, trials, hold and usual time."""
        yield counted(self.waiting, "request") if self.waiting else "empty"
        if self.trials:
            yield f"{counted(len(self.trials), 'test')} running"
        if self.red:
            yield "held by a red trunk"
        if self.waiting and self.ci_seconds:
            yield f"CI takes {roughly(self.ci_seconds)}"


class QueueResult(Value, frozen=True):
    repository: str
    hold: str | None
    """Until when a pause or a freeze holds it."""
    entries: tuple[QueueEntry, ...]
    flake_rates: dict[str, float]
    """For each check that has lately failed on good code, the share of its runs that did."""
    changed: bool = False
    """Whether `pause` or `resume` has changed anything, or would."""
    lanes: tuple[LaneSummary, ...] = ()

    @property
    def summary(self) -> str:
        held = f" It is held {self.hold}." if self.hold else ""
        size = f"has {counted(len(self.entries), 'request')}" if self.entries else "is empty"
        return f"The queue of {self.repository} {size}.{held}"


class QueueNews(Value, frozen=True):
    """The bot's queue, ejections and pause, for commands that mention them in passing."""

    entries: tuple[QueueEntry, ...] = ()
    ejections: tuple[Ejection, ...] = ()
    pause: Pause | None = None


def read_queue(context: Context) -> QueueResult:
    """Read the bot's queue from the branch on which the bot keeps its state."""
    context.progress.step("Reading the queue")
    view = _read(context)
    return describe_queue(context, view, _policy(context, view), read_state(context, view))


def watch_queue(context: Context, shown: QueueResult) -> Iterator[QueueResult]:
    """Yield `shown`, and then each new state of the queue, until the queue is empty."""
    return watching(
        context,
        shown,
        lambda: read_queue(context),
        goes_on=lambda last: bool(last.entries),
        glance=lambda last: context.forge.glance([], [STATE_BRANCH, PAUSE_BRANCH]),
    )


def pause_queue(context: Context, reason: str | None, *, dry_run: bool = False) -> QueueResult:
    """Pause the bot's queue for `reason`, or resume it if `reason` is None."""
    view = _read(context)
    check_can_write(view)
    pause = None if reason is None else Pause(by=view.viewer, reason=reason)
    changed = read_pause(context, view) != pause if dry_run else set_pause(context, view, pause)
    policy = _policy(context, view)
    hold = held_until(context, policy, pause)
    return replace(_result(view, policy, read_state(context, view), pause, hold), changed=changed)


def set_pause(context: Context, view: View, pause: Pause | None) -> bool:
    """Push the pause branch, or delete it for None. Return whether that changed anything."""
    if read_pause(context, view) == pause:
        return False
    old = view.listed.get(PAUSE_BRANCH)
    new = pause and commit_of_file(context, PAUSE_FILE, encode_state(pause), "Pause the queue")
    context.admit([], PAUSE_BRANCH)
    context.transport.push([Update(PAUSE_BRANCH, old.sha if old else None, new or None)])
    return True


def held_until(context: Context, policy: BotPolicy, pause: Pause | None) -> str | None:
    """Return until when a pause or a freeze holds the queue, or None if neither does.

    The text ends a sentence that begins "It is held".
    """
    if pause:
        return f"until `queue resume`, since {pause.news}"
    return frozen_until(context, policy)


def describe_queue(context: Context, view: View, policy: BotPolicy, state: BotState) -> QueueResult:
    """Return the queue in `state` as it is shown, with any pause or freeze that holds it."""
    pause = read_pause(context, view)
    return _result(view, policy, state, pause, held_until(context, policy, pause))


def describe_lanes(policy: BotPolicy, state: BotState) -> Iterator[LaneSummary]:
    """Yield how each lane that the policy names stands in the bot's state."""
    trials: list[BatchEntry | TrunkTrial] = [*state.batch, *state.trunk_trials]
    for name in policy.lanes if policy.queue == "batch" else ():
        lane, requests = state.lane(name), [one for one in state.queue if name in one.lanes]
        yield LaneSummary(
            name=name,
            waiting=len(requests),
            oldest=min((int(request.asked) for request in requests if request.asked), default=None),
            trials=tuple(one.branch for one in trials if one.is_running and name in one.lanes),
            red=lane.is_red,
            ci_seconds=None if lane.ci_seconds is None else int(lane.ci_seconds),
        )


def queue_news(context: Context, stack: Stack) -> QueueNews:
    """Read the bot's queue, ejections and pause, which are empty where there is no bot.

    A command can do without them, so a failure only gives a notice.
    """
    policy = read_policy(context, stack.trunk_tip)
    if not policy.has_bot:
        return QueueNews()
    try:
        view = _read(context)
        state, pause = read_state(context, view), read_pause(context, view)
    except StacktoolError as error:
        context.progress.notice(f"The bot's queue could not be read: {error.message}.")
        return QueueNews()
    entries = _result(view, policy.bot, state, pause, None).entries
    return QueueNews(entries, tuple(state.ejections), pause)


def mention_ejections(
    context: Context, news: QueueNews, changes: Iterable[Submitted]
) -> dict[int, Ejection]:
    """Tell the user which changes failed in the bot's queue, and return those by number."""
    heads = {(change.number, change.head) for change in changes if change.is_pending}
    found = {one.number: one for one in news.ejections if (one.number, one.head) in heads}
    for one in found.values():
        context.progress.notice(" ".join([f"In the bot's queue, {one.summary}.", *one.details]))
    return found


def _read(context: Context) -> View:
    return context.forge.read(Query(prefix=BRANCH_PREFIX))


def _policy(context: Context, view: View) -> BotPolicy:
    return last_sound_policy(context, existing_tip(view)).bot


def _result(
    view: View, policy: BotPolicy, state: BotState, pause: Pause | None, hold: str | None
) -> QueueResult:
    """Build the `queue` command's result: the requests in order, lanes and flaky checks."""
    entries = (_entry(view, state, pause, place, one) for place, one in enumerate(state.queue, 1))
    rates = {name: bad / (good + bad) for name, (good, bad) in state.checks.items() if bad}
    flaky = {name: round(rate, 3) for name, rate in sorted(rates.items()) if rate >= 0.005}
    lanes = tuple(describe_lanes(policy, state))
    return QueueResult(view.project.name, hold, tuple(entries), flaky, lanes=lanes)


def _entry(
    view: View, state: BotState, pause: Pause | None, place: int, request: Request
) -> QueueEntry:
    """Describe one request of the bot's queue, with the reasons for which it waits."""
    is_plain = request.ready and request.details
    reasons = tuple(filter(None, ["" if is_plain else request.headline, *request.details]))
    return QueueEntry(
        place=place,
        number=request.number,
        url=view.project.pull_url(request.number),
        title=request.title,
        changes=tuple(request.pins),
        author=request.author,
        asked_by=request.asked_by,
        asked=int(request.asked) if request.asked else None,
        priority=request.priority,
        trial=state.branch_testing(request),
        reasons=(_RESUMED,) if request.paused and not pause else reasons,
        expected=int(request.expected) if request.expected else None,
        lanes=tuple(filter(None, request.lanes)),
    )
