"""The steps of one tick: read the forge, take in new commands, move the queue, do the chores.

Events only start a tick, and it keeps no lock on the forge. Every step can be repeated, and of two
ticks at once the one that loses the race for the state stands down.
"""

from collections.abc import Iterable, Iterator
from typing import Literal

from stacktool.bot.chores.budget import Done, Problem
from stacktool.bot.chores.run import ChoresOutcome, do_chores
from stacktool.bot.commands.backport import due_backports
from stacktool.bot.commands.handlers import run_command
from stacktool.bot.comments.answers import AnswerStatus
from stacktool.bot.comments.replies import Replies
from stacktool.bot.intake import take_in_commands
from stacktool.bot.merge_label import take_off_spent_labels
from stacktool.bot.queue.run import run_queue
from stacktool.bot.tick import Tick, open_tick
from stacktool.commands.queue import LaneSummary, describe_lanes
from stacktool.errors import NotYet, StacktoolError
from stacktool.forge.protocol import RateLimit
from stacktool.policy.verdicts import counted
from stacktool.values import Value, field
from stacktool.workspace.bot_state import Request
from stacktool.workspace.context import Context


class RequestOutcome(Value, frozen=True):
    """Where one command stands after a tick. The field names are those of `--json`."""

    number: int
    comment: int
    status: AnswerStatus | Literal["planned"]
    summary: str
    details: tuple[str, ...] = ()
    cause: str | None = None
    """Why the request has left the queue without landing, if it has."""


class TickResult(Value, frozen=True):
    """What one tick did. The field names are those of `bot run --json`."""

    repository: str
    url: str
    requests: tuple[RequestOutcome, ...]
    chores: tuple[Done, ...]
    problems: tuple[Problem, ...]
    """What kept a chore from being done."""
    waiting: int = 0
    """How many requests the queue holds."""
    oldest: int | None = None
    """When the oldest request in the queue was made, in epoch seconds."""
    ci_runs: int = 0
    """How many trials this tick has pushed for CI."""
    rate_limit: RateLimit | None = None
    pull_urls: dict[int, str] = field(default_factory=dict)
    """The URL of each pull request that `requests` and `chores` name."""
    lanes: tuple[LaneSummary, ...] = ()


_SHARE_FOR_THE_QUEUE = 0.2
"""When less than this share of the rate limit is left, the chores wait."""


def run_tick(context: Context, *, dry_run: bool = False) -> TickResult:
    """Run the bot once: carry out new commands, move the queue, do the chores, save the state.

    Raises `NotYet` while a request waits. An error carries the result so far.
    """
    tick = open_tick(context)
    take_in_commands(tick)
    chores = ChoresOutcome(tick.state.chores)
    try:
        if dry_run:
            chores = _do_chores_if_possible(tick, dry_run=True)
            _raise_if_broken(tick)
            return _result(tick, map(_planned, tick.state.requests), chores)
        _run_requests(tick)
        if tick.session.broken:
            # One of the requests may have landed the repair.
            tick = tick.refreshed()
        chores = _do_chores_if_possible(tick)
        tick.state.chores = chores.saved
        tick.store.save()
        _raise_if_broken(tick)
        _raise_if_unfinished(tick)
    except StacktoolError as error:
        error.result = _result(tick, _outcomes(tick.replies), chores)
        raise
    return _result(tick, _outcomes(tick.replies), chores)


def _do_chores_if_possible(tick: Tick, *, dry_run: bool = False) -> ChoresOutcome:
    """Do the chores, unless the rate limit is nearly spent or trunk's settings cannot be read."""
    budget = tick.context.forge.rate_limit
    if budget and budget.remaining < budget.limit * _SHARE_FOR_THE_QUEUE:
        tick.context.progress.notice("The chores wait, since the rate limit is nearly spent.")
    elif not tick.session.broken:
        return do_chores(tick, dry_run=dry_run)
    return ChoresOutcome(tick.state.chores)


def _raise_if_broken(tick: Tick) -> None:
    """Raise the error in trunk's settings files, if they have one."""
    if tick.session.broken:
        raise tick.session.broken


def _run_requests(tick: Tick) -> None:
    """Carry out the commands that are not in the queue, run the queue, and post the replies."""
    state = tick.state
    if new := [request for request in state.requests if request.is_unstarted]:
        tick.store.save()
        for request in new:
            if request in state.requests:
                tick = run_command(tick, request)
        # Once part of a stack has landed, only the pins say that it belonged to the request.
        tick.store.save()
    run_queue(tick)
    for request in due_backports(tick):
        run_command(tick, request)
    if state.batch or state.trunk_trials:
        # The trials' branches have to exist before a reply names them.
        tick.store.save()
    tick.replies.publish(state.requests)
    take_off_spent_labels(tick)


def _raise_if_unfinished(tick: Tick) -> None:
    """Raise an error if a request was denied or failed, or `NotYet` if any still waits."""
    replies = tick.replies
    if replies.denial:
        raise replies.denial
    if failed := [answer for _, answer in replies.answers.values() if answer.status == "failed"]:
        raise StacktoolError(
            f"{counted(len(failed), 'request')} hit an error", hint="The next run tries again."
        )
    # A backport can wait for weeks, and the landing wakes the bot.
    if waiting := sum(not request.awaits_landing for request in tick.state.requests):
        raise NotYet(
            f"{counted(waiting, 'request')} {'is' if waiting == 1 else 'are'} waiting",
            hint="The next run carries on.",
        )


def _planned(request: Request) -> RequestOutcome:
    """Return what a dry run reports for a request: that it would be taken up, or carried on."""
    plan = "Would take up" if request.is_unstarted else "Would carry on with"
    command = "the merge label" if request.labelled else f"the command in comment {request.comment}"
    summary = f"{plan} {command}."
    return RequestOutcome(request.number, request.comment, "planned", summary)


def _outcomes(replies: Replies) -> Iterator[RequestOutcome]:
    """Yield the latest answer to each request, as the tick's result reports it."""
    for request, plain in replies.answers.values():
        answer = replies.shown(request, plain)
        details = (*answer.plain_details, *filter(None, [answer.advice]))
        yield RequestOutcome(
            request.number, request.comment, answer.status, answer.headline, details, answer.cause
        )


def _result(tick: Tick, outcomes: Iterable[RequestOutcome], chores: ChoresOutcome) -> TickResult:
    """Build the tick's result from these outcomes, the queue's size and the rate limit."""
    project, queue = tick.view.project, tick.state.queue
    requests = tuple(outcomes)
    numbers = [*(one.number for one in requests), *(done.number for done in chores.done)]
    return TickResult(
        repository=project.name,
        url=project.url,
        requests=requests,
        chores=chores.done,
        problems=chores.problems,
        waiting=len(queue),
        oldest=min((int(request.asked) for request in queue if request.asked), default=None),
        ci_runs=tick.store.ci_runs,
        rate_limit=tick.context.forge.rate_limit,
        pull_urls={number: project.pull_url(number) for number in numbers},
        lanes=tuple(describe_lanes(tick.policy.bot, tick.state)),
    )
