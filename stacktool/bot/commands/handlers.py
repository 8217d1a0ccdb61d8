"""The first turn of each command: most are done in it, and `merge` and `revert` join the queue.

A tick that is killed here runs the command again, so each can be repeated without harm.
"""

from collections.abc import Callable

from stacktool.bot.commands.backport import backport
from stacktool.bot.commands.rebase import rebase
from stacktool.bot.comments.answers import Answer, AnswerLine, Quoted, numbered, usage_lines
from stacktool.bot.comments.replies import AuthorisedCommand, Replies, queued
from stacktool.bot.queue.items import BOT_GATE, admit_stack, check_trunk, conclude, open_reverts
from stacktool.bot.queue.pins import check_record, failed_by, pins_of
from stacktool.bot.session import Session
from stacktool.bot.state import Request
from stacktool.errors import Refused, UsageError
from stacktool.landing.cleanup import clean_up
from stacktool.landing.gating import judge
from stacktool.landing.parking import return_children
from stacktool.policy.checks import newest
from stacktool.policy.verdicts import listing
from stacktool.read.remote import read_remote_stack
from stacktool.stack.markdown import code
from stacktool.stack.model import Stack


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
    if earlier or given.command.is_urgent:
        others = [one for one in replies.state.requests if one is not request]
        others.insert(0 if given.command.is_urgent else others.index(earlier[0]), request)
        replies.state.requests = others
    for one in earlier:
        replies.note(
            one, Answer("done", f"Folded into the later command by {given.comment.author}.")
        )
    return queued(replies, request)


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
                _withdraw(replies.session, one)
        except (Refused, UsageError) as error:
            advice = f"It could not be cleaned up, so look at it: {error.message}."
        replies.note(
            one, Answer("done", f"Cancelled by {given.comment.author} on #{request.number}.")
        )
    asked = numbered(one.number for one in doomed)
    return Answer("done", f"Cancelled what was asked on {asked}.", advice=advice)


def _withdraw(session: Session, request: Request) -> None:
    context, top = session.context, [*request.pins][-1]
    stack = admit_stack(context, top)
    for change in (change for change in stack.unlanded if change.pull.queued):
        session.forge.dequeue(change.pull)
        stack = read_remote_stack(context, top)
        return_children(context, stack, stack.known[change.number])
    # Part of it may have landed in a batch, and not be marked as merged yet.
    clean_up(context, stack)


def _rebase(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    context = replies.session.context
    stack = admit_stack(context, request.number)
    check_trunk(stack)
    moved = rebase(context, stack, given.command.branch)
    onto = given.command.branch or stack.trunk
    if not moved:
        return Answer("done", f"The stack is already on the tip of {code(onto)}.")
    fetch = "stacktool sync" if stack.path[-1].slot else "git pull"
    advice = f"Run `{fetch}` to bring that into your clone."
    return Answer("done", f"Rebased {numbered(moved)} onto {code(onto)}.", advice=advice)


def _cherry_pick(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    pull = backport(replies.session.context, request.number, given.command.branch or "")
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
    lines: list[AnswerLine] = []
    for change in stack.path:
        reasons = " ".join(reason.text for reason in verdicts[change.number].reasons)
        said = "It has landed." if change.landed else reasons or "It is ready."
        said += "".join(f" ({note})" for note in verdicts[change.number].notes)
        lines.append((f"#{change.number} ", Quoted(change.pull.title), f": {said}"))
    asked = next((one for one in replies.state.requests if request.number in one.pins), None)
    if not asked:
        return Answer("done", "No merge is under way.", tuple(lines))
    return Answer(
        "done", f"A merge was asked for on #{asked.number}. {replies.place(asked)}", tuple(lines)
    )


def _help(replies: Replies, request: Request, given: AuthorisedCommand) -> Answer:
    advice = "All but `status` and `help` need write access."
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
    "help": _help,
}
