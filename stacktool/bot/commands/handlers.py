"""A handler for each of the bot's commands. Most finish here; `merge` and `revert` join the queue.

A tick that is killed here runs the command again, so each can be repeated without harm.
"""

from collections.abc import Callable, Sequence
from datetime import UTC

from stacktool.bot.commands.backport import cherry_pick
from stacktool.bot.commands.rebase import rebase
from stacktool.bot.comments.answers import Answer, AnswerLine, Quoted, pull_list, usage_lines
from stacktool.bot.handling import handling, withdraw
from stacktool.bot.intake import read_command
from stacktool.bot.queue.items import (
    BOT_GATE,
    check_trunk,
    finish_landed,
    open_reverts,
    record_summary,
)
from stacktool.bot.queue.pins import check_push_record, check_texts, names_failed_by, pins_of
from stacktool.bot.tick import AuthorisedCommand, Tick
from stacktool.commands.queue import QueueEntry, describe_queue, held_until, set_pause
from stacktool.errors import Refused
from stacktool.landing.gating import judge
from stacktool.policy.checks import newest
from stacktool.policy.verdicts import listing
from stacktool.read.remote import read_remote_stack
from stacktool.stack.markdown import code
from stacktool.stack.model import Stack
from stacktool.workspace.bot_state import BotState, Pause, Request, read_pause


def run_command(tick: Tick, request: Request) -> Tick:
    """Carry out a new command, or put it in the queue, and post its reply.

    Returns the tick to go on with, which is read afresh after `queue pause` and `queue resume`.
    """
    if request.parting:
        tick.replies.note(request, Answer("done", request.parting))
        return tick
    with handling(tick, request):
        given = read_command(tick, request)
        tick.context.progress.step(f"#{request.number}: {given.command.verb}")
        answer = _HANDLERS[given.command.verb](tick, request, given)
        if given.command.action:
            tick = tick.refreshed()
        tick.replies.note(request, answer)
    if not request.parting:
        tick.replies.publish([request])
    return tick


def _merge(tick: Tick, request: Request, given: AuthorisedCommand) -> Answer:
    """Handle `merge`: check that the stack is as it was at the command, and put it in the queue.

    With `-r` it first rebases and pushes, and with `-i` it stores the failed checks as waived. A
    stack that has landed is only finished off.
    """
    context, command = tick.context, given.command
    stack = tick.admit_stack(request.number, verdicts=True)
    if not stack.unlanded:
        return finish_landed(tick, request, stack)
    check_push_record(tick, stack, given.comment)
    check_texts(tick, request, stack)
    check_trunk(stack)
    if command.ignore_current:
        request.waived = [
            (change.number, name)
            for change in stack.unlanded
            for name in names_failed_by(newest(change.pull.checks), given.comment.created)
        ]
    if command.rebase:
        rebase(context, stack)
    return _join_queue(tick, request, given, stack)


def _revert(tick: Tick, request: Request, given: AuthorisedCommand) -> Answer:
    """Handle `revert`: open the pull requests that revert the change, and put them in the queue."""
    numbers = open_reverts(tick, given)
    if not numbers:
        return Answer("done", f"#{request.number} has been reverted already.")
    return _join_queue(tick, request, given, read_remote_stack(tick.context, numbers[-1]))


def _join_queue(tick: Tick, request: Request, given: AuthorisedCommand, stack: Stack) -> Answer:
    """Pin the stack's patches in the request, and place it in the queue by its priority.

    A second command on one pull request replaces the first, and takes over its place. Returns the
    answer that it is queued.
    """
    earlier = [one for one in tick.state.requests if one.pins and one.number == request.number]
    request.pins, request.trunk, request.waiting_since = pins_of(stack), stack.trunk, None
    record_summary(tick, request, given, stack)
    others = [one for one in tick.state.requests if one is not request]
    place = _place_for(tick.state, request, others)
    if earlier:
        place = min(others.index(earlier[0]), len(others) if place is None else place)
    if place is not None:
        others.insert(place, request)
        tick.state.requests = others
    for one in earlier:
        tick.replies.note(
            one, Answer("done", f"Replaced by the later command from {given.comment.author}.")
        )
    return tick.replies.queued(request)


def _place_for(state: BotState, request: Request, others: Sequence[Request]) -> int | None:
    """Return the index among `others` that the request's priority earns, or None for the back.

    High priority goes behind other urgent requests, and behind those that CI is testing.
    """
    if request.priority != "high":
        return None if request.priority == "normal" else 0
    tested = state.under_test().keys()
    ahead = (one.priority != "normal" or not tested.isdisjoint(one.pins) for one in others)
    return max((place for place, is_ahead in enumerate(ahead, 1) if is_ahead), default=0)


def _cancel(tick: Tick, request: Request, given: AuthorisedCommand) -> Answer:
    """Handle `cancel`: end the earlier requests on this pull request or that land it.

    Their changes leave the forge's merge queue, and what has landed is cleaned up. A backport that
    awaits the landing is ended only if there is nothing else to end.
    """
    doomed = [
        one
        for one in tick.state.requests
        if one.precedes(given.comment) and request.number in (one.number, *one.pins)
    ]
    # Whoever stops a merge will still want the backport, once the change lands after all.
    doomed = [one for one in doomed if not one.awaits_landing] or doomed
    if not doomed:
        return Answer("done", f"Nothing is under way for #{request.number}.")
    advice = ""
    for one in doomed:
        advice = withdraw(tick, one) or advice
        tick.replies.note(
            one, Answer("done", f"Cancelled by {given.comment.author} on #{request.number}.")
        )
    asked = pull_list(one.number for one in doomed)
    return Answer("done", f"Cancelled the request on {asked}.", advice=advice)


def _rebase(tick: Tick, request: Request, given: AuthorisedCommand) -> Answer:
    """Handle `rebase`: move the stack onto the tip of trunk, or of the branch given with `-b`."""
    context = tick.context
    stack = tick.admit_stack(request.number)
    check_trunk(stack)
    moved = rebase(context, stack, given.command.branch)
    onto = given.command.branch or stack.trunk
    if not moved:
        return Answer("done", f"The stack is already on the tip of {code(onto)}.")
    fetch = stack.path[-1].branches.fetch_command
    advice = f"Run `{fetch}` to bring that into your clone."
    return Answer("done", f"Rebased {pull_list(moved)} onto {code(onto)}.", advice=advice)


def _label(tick: Tick, request: Request, given: AuthorisedCommand) -> Answer:
    """Handle `label`: add labels. Refuses the merge label, and unknown ones."""
    labels = given.command.labels
    if any(map(tick.policy.bot.is_merge_label, labels)):
        raise Refused(
            "the bot does not put the merge label on for anyone",
            hint=f"Comment `@{tick.policy.bot.name} merge`.",
        )
    # The forge would make a new label of every typo.
    if unknown := [code(label) for label in labels if not tick.forge.has_label(label)]:
        raise Refused(
            f"this repository has no label {listing(unknown, 'or')}",
            hint="Put a name with spaces in quotes, or create the label first.",
        )
    tick.context.forge.add_labels(request.number, labels)
    return Answer("done", f"Added {listing([code(label) for label in labels])}.")


def _status(tick: Tick, request: Request, given: AuthorisedCommand) -> Answer:
    """Handle `status`: say what keeps this change and each one below it from landing.

    A queued request for it is marked to be gated again.
    """
    stack = read_remote_stack(tick.context, request.number, verdicts=True)
    verdicts = judge(tick.context, stack, stack.path, BOT_GATE)
    pause = read_pause(tick.context, tick.view)
    hold = held_until(tick.context, tick.policy.bot, pause)
    asked = next((one for one in tick.state.queue if request.number in one.pins), None)
    fine = (
        "It passes its own reviews and checks." if asked or tick.session.broken else "It is ready."
    )
    lines: list[AnswerLine] = []
    for change in stack.path:
        reasons = [reason.text for reason in verdicts[change.number].reasons]
        reasons += [f"It is held {hold}."] if hold else []
        said = "It has landed." if change.landed else " ".join(reasons) or fine
        said += "".join(f" ({note})" for note in verdicts[change.number].notes)
        lines.append((f"#{change.number} ", Quoted(change.pull.title), f": {said}"))
    if not asked:
        return Answer("done", "No merge is under way.", tuple(lines))
    # Have the request gated again, so that `status` also wakes the bot for what it cannot see.
    asked.facts = ""
    lines += asked.details if asked.ready and not hold else ()
    headline = f"A merge was asked for on #{asked.number}. {tick.replies.place(asked)}"
    return Answer("done", headline, tuple(lines))


def _queue(tick: Tick, request: Request, given: AuthorisedCommand) -> Answer:
    """Handle `queue`: list the queue, or pause or resume it."""
    context, command = tick.context, given.command
    if command.action:
        pause = Pause(by=given.comment.author, reason=command.reason) if command.reason else None
        has_changed = set_pause(context, tick.view, pause)
        if not pause:
            return Answer("done", "The queue goes on." if has_changed else "It was not paused.")
        advice = "Running tests go on. Only reverts and `merge -f` land until `queue resume`."
        return Answer("done", "The queue is paused.", advice=advice)
    shown = describe_queue(context, tick.view, tick.policy.bot, tick.state)
    lines = tuple(
        (f"{entry.place}: #{entry.number} ", Quoted(entry.title), f" ({_facts(entry)}). ", reason)
        for entry in shown.entries
        for reason in [" ".join(entry.reasons)]
    )
    lanes = (f"The lane {code(lane.name)}: {', '.join(lane.facts())}." for lane in shown.lanes)
    return Answer("done", shown.summary, (*lanes, *lines))


def _facts(entry: QueueEntry) -> str:
    """Return a queue entry's author, wait, priority and expected time as one phrase, in UTC."""
    return ", ".join(entry.facts(UTC))


def _help(tick: Tick, request: Request, given: AuthorisedCommand) -> Answer:
    """Handle `help`: list the commands."""
    advice = "All but `status`, `queue` and `help` need write access."
    lines = usage_lines(tick.policy.bot.name)
    return Answer("done", "Start a line of a new comment with one of these.", lines, advice)


_HANDLERS: dict[str, Callable[[Tick, Request, AuthorisedCommand], Answer]] = {
    "merge": _merge,
    "revert": _revert,
    "cancel": _cancel,
    "rebase": _rebase,
    "cherry-pick": cherry_pick,
    "label": _label,
    "status": _status,
    "queue": _queue,
    "help": _help,
}
