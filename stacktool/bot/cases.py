"""A request to land something, with the stack and the gate's verdicts as they are now.

A revert is such a request too: what it lands is the pull requests that it opened.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from stacktool.bot.answers import Answer, Line, Quoted, linked, numbered
from stacktool.bot.desk import Desk, Order
from stacktool.bot.pins import check_pins, check_record, failed_by, pins_of
from stacktool.bot.session import Session
from stacktool.bot.state import Request
from stacktool.errors import NotYet, Refused
from stacktool.git.transport import PushRejected
from stacktool.policy.gate import GateOptions
from stacktool.policy.verdicts import Verdict
from stacktool.stack.changes import Change
from stacktool.stack.closing import closing
from stacktool.stack.markdown import code
from stacktool.values import Value, replace
from stacktool.workflows.context import Context
from stacktool.workflows.gating import judge
from stacktool.workflows.land.finish import finish
from stacktool.workflows.land.result import LandResult
from stacktool.workflows.remote_stack import RemoteStack, read_remote_stack
from stacktool.workflows.revert import RevertOptions, revert

BOT_GATE = GateOptions(default_approvals=1)


class Case(Value, frozen=True):
    request: Request
    order: Order
    stack: RemoteStack
    gate: GateOptions
    verdicts: Mapping[int, Verdict]


def read_stack(desk: Desk, request: Request) -> RemoteStack:
    verb = desk.order(request).command.verb
    if verb not in ("merge", "revert"):
        raise Refused(f"the bot's state takes `{verb}` for a request to land")
    top = [*request.pins][-1] if verb == "revert" else request.number
    return open_stack(desk.session.context, top, also=request.pins, verdicts=True)


def open_stack(
    context: Context, number: int, *, also: Iterable[int] = (), verdicts: bool = False
) -> RemoteStack:
    """Read the stack that a command is about, and let the command write to it."""
    stack = read_remote_stack(context, number, also=also, verdicts=verdicts)
    context.admit(stack.pulls)
    return stack


def check_trunk(stack: RemoteStack) -> None:
    """A comment has no `--base` to say which reading is meant."""
    if doubt := stack.doubt:
        number, branch, lower = doubt.pull.number, doubt.lower.head, doubt.lower.number
        raise Refused(
            f"#{number} targets {code(branch)}, the branch of the open pull request #{lower}",
            details=[
                f"If {code(branch)} is a trunk, protect it.",
                f"If #{number} is stacked on #{lower}, merge that first, and retarget #{number}.",
            ],
            hint="Then give the command again.",
        )


def examine(desk: Desk, request: Request, stack: RemoteStack) -> Case:
    session, order = desk.session, desk.order(request)
    check_trunk(stack)
    check_pins(session.context, request, stack)
    gate, command = replace(BOT_GATE, pushes=session.policy.bot.queue == "batch"), order.command
    if command.verb == "revert":
        # What it restores was reviewed once, and someone with write access asks for it.
        gate = replace(gate, default_approvals=0)
    elif command.is_forced:
        gate = replace(gate, ignore_checks=f"forced by {order.remark.author}: {command.reason}")
    elif command.ignore_current:
        gate = replace(gate, waived=frozenset(request.waived))
    return Case(request, order, stack, gate, judge(session.context, stack, stack.unlanded, gate))


def authorise(desk: Desk, case: Case) -> None:
    """The last look before trunk moves, which takes nothing from the state on trust."""
    order = desk.read_order(case.request)
    if order.command.verb != "revert":
        check_record(desk.session, case.stack, order.remark)
        _check_waivers(desk.session, case, order.remark.created)
    elif open_reverts(desk.session, order) != [*pins_of(case.stack)]:
        raise Refused("what has to be reverted has changed", hint="Give the command again.")


def _check_waivers(session: Session, case: Case, moment: float) -> None:
    """Each that the gate relies on must be for a check that had failed by the command."""
    for change in case.stack.unlanded:
        excused = (excuse.check for excuse in case.verdicts[change.number].excused)
        if waived := {name for name in excused if (change.number, name) in case.gate.waived}:
            head = session.forge.head_at(change.pull, moment) or change.head
            if later := waived - {*failed_by(session.context.forge.commit_checks(head), moment)}:
                raise Refused(
                    f"{code(min(later))} had not failed on #{change.number} "
                    "when the command was given",
                    hint="To excuse it, give the command again.",
                )


def open_reverts(session: Session, order: Order) -> list[int]:
    """The pull requests that revert the change and its dependents, bottom first."""
    command, remark = order.command, order.remark
    kind = f", class {command.classification}" if command.classification else ""
    # Mentions in the reason would ping from the new pull request's description.
    reason = f"{command.reason} (asked for by {remark.author}{kind})".replace("@", "@\u200b")
    options = RevertOptions(reason.replace("<!", "<\u200b!"), verify=False)
    result = revert(session.context, remark.number, options)
    return [change.revert_number for change in result.changes if change.revert_number]


@contextmanager
def winding_up(desk: Desk, request: Request, stack: RemoteStack) -> Iterator[None]:
    """If the request stops inside, mark the part that has landed as merged, and say so."""
    desk.session.context.admit(stack.pulls)
    try:
        yield
    except (Refused, NotYet) as stop:
        landed = _landed(request, stack)
        if any(change.pull.is_open for change in landed):
            finish(desk.session.context, stack)
        stop.details = (*(f"#{change.number} has landed." for change in landed), *stop.details)
        raise


def conclude(desk: Desk, request: Request, stack: RemoteStack) -> Answer:
    """Tidy up after a stack that has landed. A rule that forbids that does not undo the landing."""
    answer = landed_answer(request, desk.order(request), stack)
    try:
        finish(desk.session.context, stack)
    except PushRejected as rejection:
        said = " ".join(rejection.details)
        return replace(answer, advice=f"Its branches could not be tidied up: {said}")
    return answer


def landed_answer(
    request: Request, order: Order, stack: RemoteStack, result: LandResult | None = None
) -> Answer:
    """`result` is there if this very tick has landed it."""
    command = order.command
    lines: list[Line] = [
        (f"#{one.number} ", Quoted(one.pull.title), f" landed as {linked(one.landed or '')}")
        for one in _landed(request, stack)
    ]
    if result:
        lines += [f"#{one.number}: {note}" for one in result.changes for note in one.notes]
    for one in _landed(request, stack) if stack.is_for_default_branch and not result else ():
        if closed := closing(one, stack.view.project):
            lines.append(f"#{one.number}: closes {numbered(closed)}")
    if others := result and result.others:
        lines.append(f"Updated the rest of the stack: {numbered(others)}.")
    if command.is_forced and request.pins:
        lines.append((f"{order.remark.author} skipped the checks: ", Quoted(command.reason)))
    done = "Reverted on" if command.verb == "revert" else "Merged into"
    return Answer("done", f"{done} {stack.trunk}.", tuple(lines))


def _landed(request: Request, stack: RemoteStack) -> list[Change]:
    """By the pins, since a change that has landed is no longer below the rest."""
    known = (stack.known.get(number) for number in request.pins or [request.number])
    return [change for change in known if change and change.landed]
