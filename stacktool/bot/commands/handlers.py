"""The first turn of each command: most are done in it, and `merge` and `revert` join the queue.

A tick that is killed here runs the command again, so each can be repeated without harm.
"""

from collections.abc import Callable

from stacktool.bot.commands.backport import backport
from stacktool.bot.commands.rebase import rebase
from stacktool.bot.comments.answers import Answer, Line, Quoted, numbered, usage_lines
from stacktool.bot.comments.replies import Desk, Order, queued
from stacktool.bot.queue.items import BOT_GATE, check_trunk, conclude, open_reverts, open_stack
from stacktool.bot.queue.pins import check_record, failed_by, pins_of
from stacktool.bot.session import Session
from stacktool.bot.state import Request
from stacktool.errors import Refused, UsageError
from stacktool.landing.cleanup import finish
from stacktool.landing.gating import judge
from stacktool.landing.parking import return_children
from stacktool.policy.checks import newest
from stacktool.policy.verdicts import listing
from stacktool.read.remote import RemoteStack, read_remote_stack
from stacktool.stack.markdown import code


def begin(desk: Desk, request: Request) -> None:
    if request.parting:
        desk.note(request, Answer("done", request.parting))
        return
    with desk.attending(request):
        order = desk.order(request)
        desk.session.context.progress.step(f"#{request.number}: {order.command.verb}")
        desk.note(request, _HANDLERS[order.command.verb](desk, request, order))
    if not request.parting:
        desk.publish([request])


def _merge(desk: Desk, request: Request, order: Order) -> Answer:
    context, command = desk.session.context, order.command
    stack = open_stack(context, request.number, verdicts=True)
    if not stack.unlanded:
        return conclude(desk, request, stack)
    check_record(desk.session, stack, order.remark)
    check_trunk(stack)
    if command.ignore_current:
        request.waived = [
            (change.number, name)
            for change in stack.unlanded
            for name in failed_by(newest(change.pull.checks), order.remark.created)
        ]
    if command.rebase:
        rebase(context, stack)
    return _join(desk, request, order, stack)


def _revert(desk: Desk, request: Request, order: Order) -> Answer:
    numbers = open_reverts(desk.session, order)
    if not numbers:
        return Answer("done", f"#{request.number} has been reverted already.")
    return _join(desk, request, order, read_remote_stack(desk.session.context, numbers[-1]))


def _join(desk: Desk, request: Request, order: Order, stack: RemoteStack) -> Answer:
    """A second command on one pull request replaces the first, and takes over its place."""
    earlier = [one for one in desk.state.requests if one.pins and one.number == request.number]
    request.pins, request.trunk, request.waiting_since = pins_of(stack), stack.trunk, None
    if earlier or order.command.is_urgent:
        others = [one for one in desk.state.requests if one is not request]
        others.insert(0 if order.command.is_urgent else others.index(earlier[0]), request)
        desk.state.requests = others
    for one in earlier:
        desk.note(one, Answer("done", f"Folded into the later command by {order.remark.author}."))
    return queued(desk, request)


def _cancel(desk: Desk, request: Request, order: Order) -> Answer:
    doomed = [
        one
        for one in desk.state.requests
        if one.comment < request.comment and request.number in (one.number, *one.pins)
    ]
    if not doomed:
        return Answer("done", f"Nothing is under way for #{request.number}.")
    advice = ""
    for one in doomed:
        try:
            if one.pins:
                _withdraw(desk.session, one)
        except (Refused, UsageError) as error:
            advice = f"It could not be wound up, so look at it: {error.message}."
        desk.note(one, Answer("done", f"Cancelled by {order.remark.author} on #{request.number}."))
    asked = numbered(one.number for one in doomed)
    return Answer("done", f"Cancelled what was asked on {asked}.", advice=advice)


def _withdraw(session: Session, request: Request) -> None:
    context, top = session.context, [*request.pins][-1]
    stack = open_stack(context, top)
    for change in (change for change in stack.unlanded if change.pull.queued):
        session.forge.dequeue(change.pull)
        stack = read_remote_stack(context, top)
        return_children(context, stack, stack.known[change.number])
    # Part of it may have landed in a batch, and not be marked as merged yet.
    finish(context, stack)


def _rebase(desk: Desk, request: Request, order: Order) -> Answer:
    context = desk.session.context
    stack = open_stack(context, request.number)
    check_trunk(stack)
    moved = rebase(context, stack, order.command.branch)
    onto = order.command.branch or stack.trunk
    if not moved:
        return Answer("done", f"The stack is already on the tip of {code(onto)}.")
    fetch = "stacktool sync" if stack.changes[-1].slot else "git pull"
    advice = f"Run `{fetch}` to bring that into your clone."
    return Answer("done", f"Rebased {numbered(moved)} onto {code(onto)}.", advice=advice)


def _cherry_pick(desk: Desk, request: Request, order: Order) -> Answer:
    pull = backport(desk.session.context, request.number, order.command.branch or "")
    return Answer("done", f"The backport to {code(pull.base)} is #{pull.number}.")


def _label(desk: Desk, request: Request, order: Order) -> Answer:
    labels = order.command.labels
    # The forge would make a new label of every typo.
    if unknown := [code(label) for label in labels if not desk.session.forge.has_label(label)]:
        raise Refused(
            f"this repository has no label {listing(unknown, 'or')}",
            hint="Put a name with spaces in quotes, or create the label first.",
        )
    desk.session.context.forge.add_labels(request.number, labels)
    return Answer("done", f"Added {listing([code(label) for label in labels])}.")


def _status(desk: Desk, request: Request, order: Order) -> Answer:
    session = desk.session
    stack = read_remote_stack(session.context, request.number, verdicts=True)
    verdicts = judge(session.context, stack, stack.changes, BOT_GATE)
    lines: list[Line] = []
    for change in stack.changes:
        reasons = " ".join(reason.text for reason in verdicts[change.number].reasons)
        said = "It has landed." if change.landed else reasons or "It is ready."
        said += "".join(f" ({note})" for note in verdicts[change.number].notes)
        lines.append((f"#{change.number} ", Quoted(change.pull.title), f": {said}"))
    asked = next((one for one in desk.state.requests if request.number in one.pins), None)
    if not asked:
        return Answer("done", "No merge is under way.", tuple(lines))
    return Answer(
        "done", f"A merge was asked for on #{asked.number}. {desk.place(asked)}", tuple(lines)
    )


def _help(desk: Desk, request: Request, order: Order) -> Answer:
    advice = "All but `status` and `help` need write access."
    lines = usage_lines(desk.session.policy.bot.name)
    return Answer("done", "Start a line of a new comment with one of these.", lines, advice)


_HANDLERS: dict[str, Callable[[Desk, Request, Order], Answer]] = {
    "merge": _merge,
    "revert": _revert,
    "cancel": _cancel,
    "rebase": _rebase,
    "cherry-pick": _cherry_pick,
    "label": _label,
    "status": _status,
    "help": _help,
}
