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
from stacktool.bot.comments.intake import take_in
from stacktool.bot.comments.replies import Replies
from stacktool.bot.queue.run import run_queue
from stacktool.bot.session import Session
from stacktool.bot.state import BRANCH_PREFIX, Request, Store
from stacktool.errors import NotYet, StacktoolError, UsageError
from stacktool.forge.protocol import Query
from stacktool.policy.config import POLICY_PATH, parse_policy
from stacktool.policy.verdicts import counted
from stacktool.stack.pulls import can_write
from stacktool.values import Value
from stacktool.workspace.context import Context


class RequestOutcome(Value, frozen=True):
    """The field names are those of `--json`."""

    number: int
    comment: int
    status: AnswerStatus | Literal["planned"]
    summary: str
    details: tuple[str, ...] = ()


class TickResult(Value, frozen=True):
    repository: str
    url: str
    requests: tuple[RequestOutcome, ...]
    chores: tuple[Done, ...]
    problems: tuple[Problem, ...]
    """What kept a chore from being done."""


def tick(context: Context, *, dry_run: bool = False) -> TickResult:
    """Raises `NotYet` while a request waits. An error carries the result so far."""
    session = _open_session(context)
    store = Store(session)
    replies, state = Replies(session, store.state), store.state
    take_in(session, state)
    chores = ChoresOutcome(state.chores)
    if dry_run:
        chores = do_chores(session, state.chores, dry_run=True)
        return _result(session, map(_planned, state.requests), chores)
    try:
        _run_requests(replies, store)
        chores = do_chores(session, state.chores)
        state.chores = chores.saved
        store.save()
        _raise_for_the_rest(replies)
    except StacktoolError as error:
        error.result = _result(session, _outcomes(replies), chores)
        raise
    return _result(session, _outcomes(replies), chores)


def _open_session(context: Context) -> Session:
    context.progress.step("Looking for commands")
    view = context.forge.read(Query(files=frozenset({POLICY_PATH}), prefix=BRANCH_PREFIX))
    if not can_write(view.project.permission):
        raise UsageError(
            f"{view.viewer} has no write access to {view.project.name}",
            hint="Give the bot a token that has. `stacktool bot init` lists what it needs.",
        )
    # git takes this where its settings name no address.
    context.repo.git.env["EMAIL"] = view.viewer_email
    policy = parse_policy(view.files.get(POLICY_PATH))
    return Session(context, context.forge.bot, view, policy)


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
    if state.batch:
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
    for request, answer in replies.answers.values():
        details = (*answer.plain_details, *filter(None, [answer.advice]))
        yield RequestOutcome(
            request.number, request.comment, answer.status, answer.headline, details
        )


def _result(
    session: Session, outcomes: Iterable[RequestOutcome], chores: ChoresOutcome
) -> TickResult:
    project = session.view.project
    return TickResult(project.name, project.url, tuple(outcomes), chores.done, chores.problems)
