"""One tick: read the forge, take in new commands, move the queue, do the chores.

Events only start a tick, and it keeps no lock on the forge. Every step can be repeated, and of two
ticks at once the one that loses the race for the state stands down.
"""

from collections.abc import Iterable, Iterator
from typing import Literal

from stacktool.bot.chores.budget import Done, Problem
from stacktool.bot.chores.run import ChoresOutcome, do_chores
from stacktool.bot.commands.handlers import begin
from stacktool.bot.comments.answers import AnswerStatus
from stacktool.bot.comments.replies import Replies
from stacktool.bot.intake import take_in
from stacktool.bot.queue.items import withdraw
from stacktool.bot.queue.run import run_queue
from stacktool.bot.store import Store
from stacktool.bot.tick import Session, read_session
from stacktool.errors import NotYet, StacktoolError, UsageError
from stacktool.forge.protocol import RateLimit
from stacktool.policy.verdicts import counted
from stacktool.stack.pulls import can_write
from stacktool.values import Value
from stacktool.workspace.bot_state import Request
from stacktool.workspace.context import Context


class RequestOutcome(Value, frozen=True):
    """The field names are those of `--json`."""

    number: int
    comment: int
    status: AnswerStatus | Literal["planned"]
    summary: str
    details: tuple[str, ...] = ()
    cause: str | None = None
    """Why it has left the queue without landing."""


class TickResult(Value, frozen=True):
    repository: str
    url: str
    requests: tuple[RequestOutcome, ...]
    chores: tuple[Done, ...]
    problems: tuple[Problem, ...]
    """What kept a chore from being done."""
    waiting: int = 0
    """How many requests the queue holds."""
    oldest: int | None = None
    """When the first of them was made, in epoch seconds."""
    ci_runs: int = 0
    """How many this tick has started."""
    rate_limit: RateLimit | None = None


_SHARE_FOR_THE_QUEUE = 0.2
"""With less of the rate limit left, the chores wait."""


def tick(context: Context, *, dry_run: bool = False) -> TickResult:
    """Raises `NotYet` while a request waits. An error carries the result so far."""
    session = _open_session(context)
    store = Store(session)
    replies, state = Replies(session, store.state, withdraw), store.state
    take_in(session, state)
    chores = ChoresOutcome(state.chores)
    try:
        if dry_run:
            chores = _do_chores(session, store, dry_run=True)
            _raise_if_broken(session)
            return _result(session, store, map(_planned, state.requests), chores)
        _run_requests(replies, store)
        if session.broken:
            session = read_session(context)
        chores = _do_chores(session, store)
        state.chores = chores.saved
        store.save()
        _raise_if_broken(session)
        _raise_for_the_rest(replies)
    except StacktoolError as error:
        error.result = _result(session, store, _outcomes(replies), chores)
        raise
    return _result(session, store, _outcomes(replies), chores)


def _do_chores(session: Session, store: Store, *, dry_run: bool = False) -> ChoresOutcome:
    budget = session.context.forge.rate_limit
    if budget and budget.remaining < budget.limit * _SHARE_FOR_THE_QUEUE:
        session.context.progress.notice("The chores wait, since the rate limit is nearly spent.")
    elif not session.broken:
        return do_chores(session, store.state, dry_run=dry_run)
    return ChoresOutcome(store.state.chores)


def _raise_if_broken(session: Session) -> None:
    if session.broken:
        raise session.broken


def _open_session(context: Context) -> Session:
    context.progress.step("Looking for commands")
    session = read_session(context)
    view = session.view
    if not can_write(view.project.permission):
        raise UsageError(
            f"{view.viewer} has no write access to {view.project.name}",
            hint="Give the bot a token that has. `stacktool bot init` lists what it needs.",
        )
    # git takes this where its settings name no address.
    context.repo.git.env["EMAIL"] = view.viewer_email
    return session


def _run_requests(replies: Replies, store: Store) -> None:
    state = store.state
    if new := [request for request in state.requests if not request.pins]:
        store.save()
        for request in new:
            if request in state.requests:
                begin(replies, request)
        # Once part of a stack has landed, only the pins say that it belonged to the request.
        store.save()
    run_queue(replies, store.save)
    if state.batch or state.trunk:
        # The branches have to exist before a comment names them.
        store.save()
    replies.publish(state.requests)


def _raise_for_the_rest(replies: Replies) -> None:
    if replies.denial:
        raise replies.denial
    if failed := [answer for _, answer in replies.answers.values() if answer.status == "failed"]:
        raise StacktoolError(
            f"{counted(len(failed), 'request')} hit an error", hint="The next run tries again."
        )
    if waiting := len(replies.state.requests):
        raise NotYet(
            f"{counted(waiting, 'request')} {'is' if waiting == 1 else 'are'} waiting",
            hint="The next run carries on.",
        )


def _planned(request: Request) -> RequestOutcome:
    plan = "Would carry on with" if request.pins else "Would take up"
    summary = f"{plan} the command in comment {request.comment}."
    return RequestOutcome(request.number, request.comment, "planned", summary)


def _outcomes(replies: Replies) -> Iterator[RequestOutcome]:
    for request, plain in replies.answers.values():
        answer = replies.shown(request, plain)
        details = (*answer.plain_details, *filter(None, [answer.advice]))
        yield RequestOutcome(
            request.number, request.comment, answer.status, answer.headline, details, answer.cause
        )


def _result(
    session: Session, store: Store, outcomes: Iterable[RequestOutcome], chores: ChoresOutcome
) -> TickResult:
    project, queue = session.view.project, store.state.queue
    return TickResult(
        repository=project.name,
        url=project.url,
        requests=tuple(outcomes),
        chores=chores.done,
        problems=chores.problems,
        waiting=len(queue),
        oldest=min((int(request.asked) for request in queue if request.asked), default=None),
        ci_runs=store.ci_runs,
        rate_limit=session.context.forge.rate_limit,
    )
