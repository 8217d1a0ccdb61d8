"""`queue`: the merge bot's queue as its last tick left it, and the switch that pauses it."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo

from stacktool import clock
from stacktool.errors import StacktoolError
from stacktool.forge.protocol import Query
from stacktool.landing.gating import frozen_until
from stacktool.policy.config import BotPolicy
from stacktool.policy.verdicts import counted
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
    BotState,
    Ejection,
    Pause,
    Priority,
    Request,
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

    def facts(self, zone: tzinfo | None = None) -> Iterator[str]:
        """Yield short phrases about the request: its changes, author, wait, priority and ETA."""
        now = clock.now()
        if self.changes != (self.number,):
            yield " ".join(["for", *(f"#{number}" for number in self.changes)])
        if self.author:
            yield f"by {self.author}"
        if self.asked:
            yield f"waiting for {roughly(now - self.asked)}"
        if self.priority != "normal":
            yield "high priority" if self.priority == "high" else self.priority
        if self.expected and self.expected > now:
            moment = datetime.fromtimestamp(self.expected, UTC).astimezone(zone)
            yield f"expected at {moment:%H:%M %Z}"
        elif self.expected:
            yield "expected any moment"


class QueueResult(Value, frozen=True):
    repository: str
    hold: str | None
    """Until when a pause or a freeze holds it."""
    entries: tuple[QueueEntry, ...]
    flake_rates: dict[str, float]
    """For each check that has lately failed on good code, the share of its runs that did."""
    changed: bool = False
    """Whether `pause` or `resume` has changed anything, or would."""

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
    return watching(context, shown, lambda: read_queue(context), lambda last: bool(last.entries))


def pause_queue(context: Context, reason: str | None, *, dry_run: bool = False) -> QueueResult:
    """Pause the bot's queue for `reason`, or resume it if `reason` is None."""
    view = _read(context)
    check_can_write(view)
    pause = None if reason is None else Pause(by=view.viewer, reason=reason)
    changed = read_pause(context, view) != pause if dry_run else set_pause(context, view, pause)
    hold = held_until(context, _policy(context, view), pause)
    return replace(_result(view, read_state(context, view), pause, hold), changed=changed)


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
    return _result(view, state, pause, held_until(context, policy, pause))


def queue_news(context: Context, stack: Stack) -> QueueNews:
    """Read the bot's queue, ejections and pause, which are empty where there is no bot.

    A command can do without them, so a failure only gives a notice.
    """
    if not read_policy(context, stack.trunk_tip).has_bot:
        return QueueNews()
    try:
        view = _read(context)
        state, pause = read_state(context, view), read_pause(context, view)
    except StacktoolError as error:
        context.progress.notice(f"The bot's queue could not be read: {error.message}.")
        return QueueNews()
    return QueueNews(_result(view, state, pause, None).entries, tuple(state.ejections), pause)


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


def _result(view: View, state: BotState, pause: Pause | None, hold: str | None) -> QueueResult:
    """Build the `queue` command's result: the requests in order, and the flaky checks."""
    entries = (_entry(view, state, pause, place, one) for place, one in enumerate(state.queue, 1))
    rates = {name: bad / (good + bad) for name, (good, bad) in state.checks.items() if bad}
    flaky = {name: round(rate, 3) for name, rate in sorted(rates.items()) if rate >= 0.005}
    return QueueResult(view.project.name, hold, tuple(entries), flaky)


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
        trial=state.lane.branch_testing(request),
        reasons=(_RESUMED,) if request.paused and not pause else reasons,
        expected=int(request.expected) if request.expected else None,
    )
