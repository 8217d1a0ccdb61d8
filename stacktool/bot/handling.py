"""What becomes of a request when working on it raises: it waits, fails for now, or ends.

The code that works on a request only raises. `handling` turns the error into the request's reply,
so that one request's trouble never stops another.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from stacktool import clock
from stacktool.bot.comments.answers import Answer, from_error, usage_lines
from stacktool.bot.comments.syntax import Mistyped
from stacktool.bot.intake import LabelTakenOff, NoReplyNeeded, act_for_author
from stacktool.bot.tick import Tick
from stacktool.errors import Denied, NotYet, Refused, StacktoolError, UsageError
from stacktool.forge.protocol import HeadMoved, MergeRefused
from stacktool.git.transport import BranchMoved
from stacktool.landing.cleanup import clean_up
from stacktool.landing.stacking import leave_merge_queue
from stacktool.stack.model import Stack
from stacktool.values import replace
from stacktool.workspace.bot_state import Request

_TEMPORARY = (NotYet, BranchMoved, HeadMoved, MergeRefused)
"""A race with another tick can raise any of these, and the next reading shows which tick won."""


@contextmanager
def handling(tick: Tick, request: Request) -> Iterator[None]:
    """Catch any error in the block, and make it this request's answer.

    The pull requests and branches that the block admits for writing are forgotten afterwards.
    """
    act_for_author(tick, request)
    try:
        with tick.context.scope.apart(), _answering_refusals(tick, request):
            yield
    except Exception as fault:
        note_fault(tick, request, fault)


@contextmanager
def _answering_refusals(tick: Tick, request: Request) -> Iterator[None]:
    """Turn a refusal in the block into the request's end, and a temporary one into a wait.

    `NoReplyNeeded` drops the request without an answer, and `LabelTakenOff` cancels it.
    """
    replies = tick.replies
    try:
        yield
    except NoReplyNeeded:
        replies.forget(request)
    except LabelTakenOff:
        advice = withdraw(tick, request)
        headline = "Cancelled, since the merge label was taken off."
        replies.note(request, Answer("done", headline, advice=advice))
    except Mistyped as error:
        answer = from_error("refused", "Not understood", error)
        replies.note(request, replace(answer, details=usage_lines(tick.policy.bot.name)))
    except _TEMPORARY as error:
        lead = f"{replies.noun(request)} is waiting"
        _wait_or_time_out(tick, request, from_error("waiting", lead, error), error)
    except Refused as error:
        _end(tick, request, from_error("refused", f"{replies.noun(request)} stopped", error))


def note_fault(tick: Tick, request: Request, fault: Exception) -> None:
    """Answer that the request hit an error and will be tried again.

    A request in the queue keeps its place for as long as the fault lasts. Any other times out.
    """
    replies = tick.replies
    if isinstance(fault, Denied):
        replies.denial = fault
    if not isinstance(fault, StacktoolError):
        kind = type(fault).__name__
        fault = StacktoolError(f"stacktool did not expect a {kind}", details=[str(fault)])
    lead = f"{replies.noun(request)} hit an error, and will be tried again"
    answer = from_error("failed", lead, fault)
    if request.pins:
        request.facts, request.failing_since = "", request.failing_since or int(clock.now())
        replies.note(request, answer)
    else:
        _wait_or_time_out(tick, request, answer, fault)


def _wait_or_time_out(tick: Tick, request: Request, answer: Answer, error: StacktoolError) -> None:
    """Record `answer`, or end the request with `error` once the policy's timeout has passed."""
    policy = tick.policy.bot
    if request.waiting_since is None:
        request.waiting_since = int(clock.now())
    if clock.now() - request.waiting_since > policy.timeout_seconds:
        lead = f"{tick.replies.noun(request)} timed out after {policy.timeout}"
        answer = from_error("refused", lead, error)
        advice = f"{answer.advice} Give the command again.".strip()
        _end(tick, request, replace(answer, advice=advice, cause="timeout"))
    else:
        tick.replies.note(request, answer)


def _end(tick: Tick, request: Request, answer: Answer) -> None:
    """Post the final answer of a request that did not succeed, after dequeuing its changes."""
    # The batch queue puts nothing in the forge's merge queue, so what is there is somebody else's.
    if request.pins and not tick.is_batched(request):
        try:
            _leave_forges_queue(tick, request)
        except (Refused, UsageError) as error:
            tick.context.progress.notice(f"#{request.number}: {error.message}")
    cause = answer.cause or "other" if request.pins else None
    tick.replies.note(request, replace(answer, cause=cause))


def withdraw(tick: Tick, request: Request) -> str:
    """Take a cancelled request out of the forge's merge queue, and clean up what it has landed.

    Returns advice for the reply if the forge refuses that, and otherwise an empty string.
    """
    try:
        if request.pins:
            # Part of it may have landed in a batch, and not be marked as merged yet.
            clean_up(tick.context, _leave_forges_queue(tick, request))
    except (Refused, UsageError) as error:
        return f"Cleaning up failed, so check the pull request: {error.message}."
    return ""


def _leave_forges_queue(tick: Tick, request: Request) -> Stack:
    """Take the request's pull requests out of the forge's own merge queue, and return their stack.

    A pull request that another request still wants to land stays in that queue.
    """
    context, top = tick.context, [*request.pins][-1]
    wanted = {n for other in tick.state.queue if other is not request for n in other.pins}
    stack = tick.admit_stack(top, also=request.pins)
    return leave_merge_queue(context, stack, request.pins.keys() & stack.known.keys() - wanted)
