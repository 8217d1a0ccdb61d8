"""Gates one request to land: reads its stack, judges it, and words why it waits or has ended.

A revert is such a request too: what it lands is the pull requests that it opened.
"""

import operator
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate

from stacktool import clock
from stacktool.bot.chores.retry import will_retry
from stacktool.bot.comments.answers import (
    Answer,
    AnswerLine,
    Quoted,
    Stopped,
    pull_list,
    short_link,
)
from stacktool.bot.intake import check_may_force, read_command, reread_command
from stacktool.bot.queue.pins import (
    check_pins,
    check_push_record,
    check_texts,
    names_failed_by,
    pins_of,
)
from stacktool.bot.tick import AuthorisedCommand, Tick
from stacktool.commands.revert import RevertOptions, revert
from stacktool.errors import NotYet, Refused
from stacktool.git.transport import PushRejected
from stacktool.landing.cleanup import clean_up
from stacktool.landing.gating import judge
from stacktool.landing.result import LandResult
from stacktool.policy.checks import newest
from stacktool.policy.facts import GateOptions
from stacktool.policy.verdicts import Reason, Verdict
from stacktool.read.plain_reverts import why_not_plain_reverts
from stacktool.stack.credits import asked_for_by
from stacktool.stack.landed_message import closing
from stacktool.stack.markdown import code
from stacktool.stack.model import Stack, Submitted
from stacktool.values import Value, replace
from stacktool.workspace.bot_state import Priority, Request
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import is_sound

BOT_GATE = GateOptions(default_approvals=1, ignore_freeze=True)
"""The gate's options for the bot. They ignore a freeze, which the queue checks once for all."""


class WaitingAtGate(NotYet):
    """The request waits for reviews or checks, and need not be gated again until
    something changes.
    """

    is_brief: bool = False
    """Whether a silent check will be given up within minutes, with no event to say so."""


class QueueItem(Value, frozen=True):
    """A request to land, with its command, its stack and the gate's verdicts as they are now."""

    request: Request
    given: AuthorisedCommand
    stack: Stack
    gate: GateOptions
    verdicts: Mapping[int, Verdict]
    lanes: Mapping[int, frozenset[str]]
    """The lanes of each unlanded change, which include those of the changes below it."""
    unlike_revert: str | None = None
    """For a `revert` that does more than undo a change, why it has no privileges."""

    @property
    def rank(self) -> Priority:
        """The request's priority. A revert that does more than undo counts only as high."""
        return "high" if self.unlike_revert else self.given.command.rank


def read_request_stack(tick: Tick, request: Request, known: Stack | None = None) -> Stack:
    """Read the stack that a `merge` or `revert` request would land, and allow writes to it.

    A stack that is `known` from this round is not read again, if it ends where the request does.
    """
    verb = read_command(tick, request).command.verb
    if verb not in ("merge", "revert"):
        raise Refused(f"the bot's state takes `{verb}` for a request to land")
    top = [*request.pins][-1] if verb == "revert" else request.number
    if known and known.path[-1].number == top:
        tick.context.admit(known.pulls)
        return known
    return tick.admit_stack(top, also=request.pins, verdicts=True)


def record_summary(tick: Tick, request: Request, given: AuthorisedCommand, stack: Stack) -> None:
    """Store in the request the title, author, priority, time and lanes that `queue` shows."""
    top, comment = stack.path[-1].pull, given.comment
    request.title, request.author, request.priority = top.title, top.author, given.command.rank
    request.asked_by, request.asked = comment.author, comment.created
    if stack.unlanded:
        lanes = lanes_of_stack(tick, stack)[stack.unlanded[-1].number]
        request.lanes = tuple(sorted(lanes)) if tick.is_batched(request) else ()


def check_trunk(stack: Stack) -> None:
    """Refuse a stack whose base could be either a trunk or another pull request's branch.

    A comment has no `--base` with which to say which is meant.
    """
    if doubt := stack.ambiguous_trunk:
        number, branch, lower = doubt.pull.number, doubt.lower.head, doubt.lower.number
        first = "merge that first, and " if doubt.lower.is_open else ""
        raise Refused(
            f"#{number} targets {code(branch)}, "
            f"the branch of the {doubt.lower.state} pull request #{lower}",
            details=[
                f"If {code(branch)} is a trunk, protect it.",
                f"If #{number} is stacked on #{lower}, {first}retarget #{number}.",
            ],
            hint="Then give the command again.",
        )


def gate_request(tick: Tick, request: Request, stack: Stack) -> QueueItem:
    """Judge each unlanded change of the request's stack, with what its command waives.

    Refuses if the patches or texts have changed since the command. Failing verdicts are only
    returned. It also refuses if `merge -i` would skip a required check, and its author may not
    force.
    """
    given = read_command(tick, request)
    check_trunk(stack)
    check_pins(tick.context, request, stack)
    check_texts(tick, request, stack)
    in_batch, command = tick.is_batched(request), given.command
    gate = replace(BOT_GATE, pushes=in_batch, in_batch=in_batch)
    unlike_revert = why_no_plain_revert(tick.context, given, stack)
    if command.verb == "revert" and not unlike_revert:
        # A revert needs no approval: it restores what was on trunk, and a writer asks for it.
        gate = replace(gate, default_approvals=0)
    elif command.is_forced:
        gate = replace(gate, ignore_checks=f"forced by {given.comment.author}: {command.reason}")
    elif command.ignore_current:
        gate = replace(gate, waived=frozenset(request.waived))
    verdicts = judge(tick.context, stack, stack.unlanded, gate)
    for number, verdict in verdicts.items():
        for excuse in verdict.excused:
            if excuse.required and (number, excuse.check) in gate.waived:
                what = f"skipping the required check {code(excuse.check)}"
                check_may_force(tick, given.comment.author, what)
    lanes = lanes_of_stack(tick, stack)
    return QueueItem(request, given, stack, gate, verdicts, lanes, unlike_revert)


def lanes_of_stack(tick: Tick, stack: Stack) -> dict[int, frozenset[str]]:
    """Return the lanes of each unlanded change: those of its own patch, and of all below it."""
    own = (tick.lanes_between(*change.patch) or tick.lanes.all for change in stack.unlanded)
    return dict(zip(pins_of(stack), accumulate(own, operator.or_), strict=True))


def why_no_plain_revert(context: Context, given: AuthorisedCommand, stack: Stack) -> str | None:
    """For a `revert` that does more than undo a change, return the reason.

    Otherwise return None.
    """
    return why_not_plain_reverts(context, stack) if given.command.verb == "revert" else None


def mends_settings(context: Context, stack: Stack) -> bool:
    """Return whether trunk's settings files would all be valid once this stack has landed."""
    objects = context.repo.objects
    tree = objects.tree(stack.trunk_tip)
    for change in stack.unlanded:
        merged = objects.merge(objects.tree(change.base), tree, objects.tree(change.head))
        tree = merged if isinstance(merged, str) else tree
    return is_sound(context, tree)


def recheck_command(tick: Tick, item: QueueItem) -> None:
    """Just before trunk moves, verify the request against the forge, trusting nothing in the state.

    Refuses if the comment, its author's permission, the patches or the waived checks no longer
    hold.
    """
    given = reread_command(tick, item.request)
    check_texts(tick, item.request, item.stack)
    if given.command.verb != "revert":
        check_push_record(tick, item.stack, given.comment)
        _check_waivers(tick, item, given.comment.created)
    elif open_reverts(tick, given) != [*pins_of(item.stack)]:
        raise Refused("what has to be reverted has changed", hint="Give the command again.")


def _check_waivers(tick: Tick, item: QueueItem, moment: float) -> None:
    """Refuse if `merge -i` would excuse a check that had not failed by `moment`."""
    for change in item.stack.unlanded:
        excused = (excuse.check for excuse in item.verdicts[change.number].excused)
        if waived := {name for name in excused if (change.number, name) in item.gate.waived}:
            head = tick.forge.head_at(change.pull, moment) or change.head
            if later := waived - {*names_failed_by(tick.context.forge.commit_checks(head), moment)}:
                raise Refused(
                    f"{code(min(later))} had not failed on #{change.number} "
                    "when the command was given",
                    hint="To excuse it, give the command again.",
                )


def open_reverts(tick: Tick, given: AuthorisedCommand) -> list[int]:
    """Open or find the pull requests that revert the command's change and its dependents.

    Returns their numbers, bottom first.
    """
    command, comment = given.command, given.comment
    kind = f"class {command.classification}" if command.classification else ""
    # Mentions in the reason would ping from the new pull request's description.
    reason = f"{command.reason} {asked_for_by(comment.author, kind)}".replace("@", "@\u200b")
    options = RevertOptions(reason.replace("<!", "<\u200b!"))
    result = revert(tick.context, comment.number, options)
    return [change.revert_number for change in result.changes if change.revert_number]


@contextmanager
def cleaning_up_on_stop(tick: Tick, request: Request, stack: Stack) -> Iterator[None]:
    """Allow writes to the stack, and tidy up if the block refuses or waits.

    The changes that have landed so far are marked as merged, and listed in the error.
    """
    tick.context.admit(stack.pulls)
    try:
        yield
    except (Refused, NotYet) as stop:
        landed = _landed(request, stack)
        if any(change.pull.is_open for change in landed):
            clean_up(tick.context, stack)
        stop.details = (*(f"#{change.number} has landed." for change in landed), *stop.details)
        raise


def finish_landed(tick: Tick, request: Request, stack: Stack) -> Answer:
    """Clean up the branches of a stack that has landed, and return the request's final answer.

    If a rule forbids the clean-up, the answer says so and still reports success.
    """
    answer = landed_answer(request, read_command(tick, request), stack)
    try:
        clean_up(tick.context, stack)
    except PushRejected as rejection:
        said = " ".join(rejection.details)
        return replace(answer, advice=f"Its branches could not be tidied up: {said}")
    return answer


def landed_answer(
    request: Request, given: AuthorisedCommand, stack: Stack, result: LandResult | None = None
) -> Answer:
    """Return the final answer that lists what the request has landed.

    `result` is given if this very tick merged the stack, and adds that landing's notes.
    """
    command = given.command
    lines: list[AnswerLine] = [
        (f"#{one.number} ", Quoted(one.pull.title), f" landed as {short_link(one.landed or '')}")
        for one in _landed(request, stack)
    ]
    if result:
        lines += [f"#{one.number}: {note}" for one in result.changes for note in one.notes]
    for one in _landed(request, stack) if stack.obeys_keywords and not result else ():
        if closed := closing(one, stack.view.project):
            lines.append(f"#{one.number}: closes {pull_list(closed)}")
    if others := result and result.others:
        lines.append(f"Updated the rest of the stack: {pull_list(others)}.")
    if command.is_forced and request.pins:
        lines.append((f"{given.comment.author} skipped the checks: ", Quoted(command.reason)))
    done = "Reverted on" if command.verb == "revert" else "Merged into"
    return Answer("done", f"{done} {stack.trunk}.", tuple(lines))


def _landed(request: Request, stack: Stack) -> list[Submitted]:
    """Return the request's changes that have landed.

    They are found by its pins, since a landed change is no longer below the rest of the stack.
    """
    known = (stack.known.get(number) for number in request.pins or [request.number])
    return [change for change in known if change and change.landed]


SLOW_START = 600
"""After this many seconds without a check, CI is suspected of not having started."""
NEVER_BEGAN = (
    "The checks have not begun. A push made with GITHUB_TOKEN starts no workflow, so the bot needs "
    "an App's or a personal token. A workflow's filters can do the same, or skip its jobs."
)

Obstacle = tuple[Submitted, Reason]


def obstacles(item: QueueItem) -> list[Obstacle]:
    """Return the gate's reasons against the request, each with its change."""
    changes = item.stack.unlanded
    return [
        (change, reason) for change in changes for reason in item.verdicts[change.number].reasons
    ]


def raise_for_obstacles(tick: Tick, item: QueueItem, found: Sequence[Obstacle]) -> None:
    """Raise `Stopped` if an obstacle needs someone to act, or `WaitingAtGate` if all may clear.

    With no obstacles it does nothing.
    """
    if not found:
        return
    if not all(_may_clear(tick, change, reason) for change, reason in found):
        excusable = item.given.command.verb == "merge" and not item.given.command.ignore_current
        failed = any(reason.kind == "check-failed" for _, reason in found)
        waiver = " `merge -i` excuses the checks that fail now." if failed and excusable else ""
        raise Stopped(
            next(reason.kind for one, reason in found if not _may_clear(tick, one, reason)),
            "the stack cannot land",
            details=[f"#{c.number}: {r.text} {r.remedy}" for c, r in found if not r.waits],
            hint=f"When that is fixed, give the command again.{waiver}",
        )
    is_silent = any(reason.kind == "check-missing" for _, reason in found)
    stop = WaitingAtGate(
        "its reviews or checks are not complete",
        details=[
            *(f"#{change.number}: {_waiting_text(reason)}" for change, reason in found),
            *filter(None, [item.unlike_revert]),
        ],
        hint=_slow_start_hint(item.request.waiting_since) if is_silent else "",
    )
    silent = (one for verdict in item.verdicts.values() for one in verdict.silent)
    stop.is_brief = any(not (one.is_certain or one.is_overdue) for one in silent)
    raise stop


def _waiting_text(reason: Reason) -> str:
    """Word a reason for waiting.

    Only unresolved threads get a remedy, as they never clear unasked.
    """
    return f"{reason.text} {reason.remedy}" if reason.kind == "unresolved-threads" else reason.text


def _slow_start_hint(since: float | None) -> str:
    """Return a hint on why CI may never start, if the wait began over ten minutes ago. Else ""."""
    return NEVER_BEGAN if since is not None and clock.now() - since > SLOW_START else ""


def _may_clear(tick: Tick, change: Submitted, reason: Reason) -> bool:
    """Return whether the reason can go away without a new patch, so that waiting is worthwhile."""
    if reason.kind == "check-failed":
        checks = change.pull.checks
        failed = [check for check in newest(checks) if check.name == reason.check]
        return any(will_retry(tick.policy.bot, checks, check) for check in failed)
    return reason.may_clear
