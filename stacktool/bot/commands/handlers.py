"""The first turn of each command: most are done in it, and `merge` and `revert` join the queue.

A tick that is killed here runs the command again, so each can be repeated without harm.
"""

from collections.abc import Callable, Sequence
from datetime import UTC

from stacktool.bot.commands.backport import backport
from stacktool.bot.commands.rebase import rebase
from stacktool.bot.comments.answers import Answer, AnswerLine, Quoted, numbered, usage_lines
from stacktool.bot.comments.replies import AuthorisedCommand, Replies, queued
from stacktool.bot.queue.items import (
    BOT_GATE,
    admit_stack,
    check_trunk,
    conclude,
    describe,
    leave_forges_queue,
    open_reverts,
)
from stacktool.bot.queue.pins import check_record, check_texts, failed_by, pins_of
from stacktool.bot.session import read_session
from stacktool.commands.queue import QueueEntry, describe_queue, held_until, set_pause
from stacktool.errors import Refused, UsageError
from stacktool.landing.cleanup import clean_up
from stacktool.landing.gating import judge
from stacktool.policy.checks import newest
from stacktool.policy.verdicts import listing
from stacktool.read.remote import read_remote_stack
from stacktool.stack.markdown import code
from stacktool.stack.model import Stack
from stacktool.workspace.bot_state import Pause, Request, State, read_pause


def begin(replies: Replies, request: Request) -> None:
    if request.parting:
        replies.note(request, Answer("done", request.parting))
        return
    with replies.handling(request):
        given = replies.given(request)
        replies.session.context.progress.step(f"#{request.number}: {given.command.verb}")
        replies.note(request, _HANDLERS[given.command.verb](replies, request, given))
    if not request.parting:
        replies.publish([request])


def _merge(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    context, command = replies.session.context, given.command
    stack = admit_stack(context, request.number, verdicts=True)
    if not stack.unlanded:
        return conclude(replies, request, stack)
    check_record(replies.session, stack, given.comment)
    check_texts(replies, request, stack)
    check_trunk(stack)
    if command.ignore_current:
        request.waived = [
            (change.number, name)
            for change in stack.unlanded
            for name in failed_by(newest(change.pull.checks), given.comment.created)
        ]
    if command.rebase:
        rebase(context, stack)
    return _join(replies, request, given, stack)


def _revert(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    numbers = open_reverts(replies.session, given)
    if not numbers:
        return Answer("done", f"#{request.number} has been reverted already.")
    return _join(replies, request, given, read_remote_stack(replies.session.context, numbers[-1]))


def _join(replies: Replies, request: Request, given: AuthorisedCommand, stack: Stack) -> Answer:
    """A second command on one pull request replaces the first, and takes over its place."""
    earlier = [one for one in replies.state.requests if one.pins and one.number == request.number]
    request.pins, request.trunk, request.waiting_since = pins_of(stack), stack.trunk, None
    describe(request, given, stack)
    others = [one for one in replies.state.requests if one is not request]
    place = _place_for(replies.state, request, others)
    if earlier:
        place = min(others.index(earlier[0]), len(others) if place is None else place)
    if place is not None:
        others.insert(place, request)
        replies.state.requests = others
    for one in earlier:
        replies.note(
            one, Answer("done", f"Folded into the later command by {given.comment.author}.")
        )
    return queued(replies, request)


def _place_for(state: State, request: Request, others: Sequence[Request]) -> int | None:
    """None for the back of the queue."""
    if request.priority != "high":
        return None if request.priority == "normal" else 0
    running = max((n for n, entry in enumerate(state.batch, 1) if entry.is_running), default=0)
    tested = {entry.number for entry in state.batch[:running]}
    ahead = (one.priority != "normal" or not tested.isdisjoint(one.pins) for one in others)
    return max((place for place, is_ahead in enumerate(ahead, 1) if is_ahead), default=0)


def _cancel(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    doomed = [
        one
        for one in replies.state.requests
        if one.comment < request.comment and request.number in (one.number, *one.pins)
    ]
    if not doomed:
        return Answer("done", f"Nothing is under way for #{request.number}.")
    advice = ""
    for one in doomed:
        try:
            if one.pins:
                # Part of it may have landed in a batch, and not be marked as merged yet.
                clean_up(replies.session.context, leave_forges_queue(replies, one))
        except (Refused, UsageError) as error:
            advice = f"It could not be cleaned up, so look at it: {error.message}."
        replies.note(
            one, Answer("done", f"Cancelled by {given.comment.author} on #{request.number}.")
        )
    asked = numbered(one.number for one in doomed)
    return Answer("done", f"Cancelled what was asked on {asked}.", advice=advice)


def _rebase(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    context = replies.session.context
    stack = admit_stack(context, request.number)
    check_trunk(stack)
    moved = rebase(context, stack, given.command.branch)
    onto = given.command.branch or stack.trunk
    if not moved:
        return Answer("done", f"The stack is already on the tip of {code(onto)}.")
    fetch = stack.path[-1].branches.fetch_command
    advice = f"Run `{fetch}` to bring that into your clone."
    return Answer("done", f"Rebased {numbered(moved)} onto {code(onto)}.", advice=advice)


def _cherry_pick(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    onto, asker = given.command.branch or "", given.comment.author
    pull = backport(replies.session.context, request.number, onto, asker)
    return Answer("done", f"The backport to {code(pull.base)} is #{pull.number}.")


def _label(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    labels = given.command.labels
    # The forge would make a new label of every typo.
    if unknown := [code(label) for label in labels if not replies.session.forge.has_label(label)]:
        raise Refused(
            f"this repository has no label {listing(unknown, 'or')}",
            hint="Put a name with spaces in quotes, or create the label first.",
        )
    replies.session.context.forge.add_labels(request.number, labels)
    return Answer("done", f"Added {listing([code(label) for label in labels])}.")


def _status(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    session = replies.session
    stack = read_remote_stack(session.context, request.number, verdicts=True)
    verdicts = judge(session.context, stack, stack.path, BOT_GATE)
    pause = read_pause(session.context, session.view)
    hold = held_until(session.context, session.policy.bot, pause)
    asked = next((one for one in replies.state.queue if request.number in one.pins), None)
    fine = "It passes its own reviews and checks." if asked or session.broken else "It is ready."
    lines: list[AnswerLine] = []
    for change in stack.path:
        reasons = [reason.text for reason in verdicts[change.number].reasons]
        reasons += [f"It is held {hold}."] if hold else []
        said = "It has landed." if change.landed else " ".join(reasons) or fine
        said += "".join(f" ({note})" for note in verdicts[change.number].notes)
        lines.append((f"#{change.number} ", Quoted(change.pull.title), f": {said}"))
    if not asked:
        return Answer("done", "No merge is under way.", tuple(lines))
    # This is also how to wake the bot for what it cannot see happen.
    asked.facts = ""
    lines += asked.details if asked.ready and not hold else ()
    return Answer(
        "done", f"A merge was asked for on #{asked.number}. {replies.place(asked)}", tuple(lines)
    )


def _queue(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    context, command = replies.session.context, given.command
    session = replies.session
    if command.action:
        pause = Pause(by=given.comment.author, reason=command.reason) if command.reason else None
        has_changed = set_pause(context, session.view, pause)
        replies.session = read_session(context)
        if not pause:
            return Answer("done", "The queue goes on." if has_changed else "It was not paused.")
        advice = "Running tests go on. Only reverts and `merge -f` land until `queue resume`."
        return Answer("done", "The queue is paused.", advice=advice)
    shown = describe_queue(context, session.view, session.policy.bot, replies.state)
    lines = tuple(
        (f"{entry.place}: #{entry.number} ", Quoted(entry.title), f" ({_facts(entry)}). ", reason)
        for entry in shown.entries
        for reason in [" ".join(entry.reasons)]
    )
    return Answer("done", shown.summary, lines)


def _facts(entry: QueueEntry) -> str:
    return ", ".join(entry.facts(UTC))


def _help(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    advice = "All but `status`, `queue` and `help` need write access."
    lines = usage_lines(replies.session.policy.bot.name)
    return Answer("done", "Start a line of a new comment with one of these.", lines, advice)


_HANDLERS: dict[str, Callable[[Replies, Request, AuthorisedCommand], Answer]] = {
    "merge": _merge,
    "revert": _revert,
    "cancel": _cancel,
    "rebase": _rebase,
    "cherry-pick": _cherry_pick,
    "label": _label,
    "status": _status,
    "queue": _queue,
    "help": _help,
}
