"""A request to land something, with the stack and the gate's verdicts as they are now.

A revert is such a request too: what it lands is the pull requests that it opened.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from stacktool import clock
from stacktool.bot.chores.retry import will_retry
from stacktool.bot.comments.answers import Answer, AnswerLine, Quoted, Stopped, linked, numbered
from stacktool.bot.comments.replies import AuthorisedCommand, Replies
from stacktool.bot.queue.pins import check_pins, check_record, check_texts, failed_by, pins_of
from stacktool.bot.session import Session
from stacktool.commands.revert import RevertOptions, revert
from stacktool.errors import NotYet, Refused, UsageError
from stacktool.git.transport import PushRejected
from stacktool.landing.cleanup import clean_up
from stacktool.landing.gating import judge
from stacktool.landing.result import LandResult
from stacktool.landing.stacking import return_children
from stacktool.policy.checks import newest
from stacktool.policy.facts import GateOptions
from stacktool.policy.verdicts import Reason, Verdict
from stacktool.read.plain_reverts import why_not_plain_reverts
from stacktool.read.remote import read_remote_stack
from stacktool.stack.credits import asked_for_by
from stacktool.stack.landed_message import closing
from stacktool.stack.markdown import code
from stacktool.stack.model import Stack, Submitted
from stacktool.values import Value, replace
from stacktool.workspace.bot_state import Priority, Request
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import is_sound

BOT_GATE = GateOptions(default_approvals=1, ignore_freeze=True)
"""The queue looks for a freeze once, for all requests."""


class AtTheGate(NotYet):
    """Another try would end alike, until something happens to the stack."""

    is_brief: bool = False
    """A check that it waits for will be passed over within minutes, with no event to say so."""


class QueueItem(Value, frozen=True):
    request: Request
    given: AuthorisedCommand
    stack: Stack
    gate: GateOptions
    verdicts: Mapping[int, Verdict]
    unlike_revert: str | None = None
    """For a `revert`, why it does more than go back, and so has none of a revert's privileges."""

    @property
    def rank(self) -> Priority:
        return "high" if self.unlike_revert else self.given.command.rank


def stack_of(replies: Replies, request: Request) -> Stack:
    verb = replies.given(request).command.verb
    if verb not in ("merge", "revert"):
        raise Refused(f"the bot's state takes `{verb}` for a request to land")
    top = [*request.pins][-1] if verb == "revert" else request.number
    return admit_stack(replies.session.context, top, also=request.pins, verdicts=True)


def admit_stack(
    context: Context, number: int, *, also: Iterable[int] = (), verdicts: bool = False
) -> Stack:
    """Read the stack that a command is about, and let the command write to it."""
    stack = read_remote_stack(context, number, also=also, verdicts=verdicts)
    context.admit(stack.pulls)
    return stack


def describe(request: Request, given: AuthorisedCommand, stack: Stack) -> None:
    """For those who look at the queue."""
    top, comment = stack.path[-1].pull, given.comment
    request.title, request.author, request.priority = top.title, top.author, given.command.rank
    request.asked_by, request.asked = comment.author, comment.created


def check_trunk(stack: Stack) -> None:
    """A comment has no `--base` to say which reading is meant."""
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


def examine(replies: Replies, request: Request, stack: Stack) -> QueueItem:
    session, given = replies.session, replies.given(request)
    check_trunk(stack)
    check_pins(session.context, request, stack)
    check_texts(replies, request, stack)
    in_batch, command = is_batched(session, request), given.command
    gate = replace(BOT_GATE, pushes=in_batch, in_batch=in_batch)
    unlike_revert = why_no_plain_revert(session.context, given, stack)
    if command.verb == "revert" and not unlike_revert:
        # What it restores was on trunk before, and someone with write access asks for it.
        gate = replace(gate, default_approvals=0)
    elif command.is_forced:
        gate = replace(gate, ignore_checks=f"forced by {given.comment.author}: {command.reason}")
    elif command.ignore_current:
        gate = replace(gate, waived=frozenset(request.waived))
    verdicts = judge(session.context, stack, stack.unlanded, gate)
    for number, verdict in verdicts.items():
        for excuse in verdict.excused:
            if excuse.required and (number, excuse.check) in gate.waived:
                what = f"skipping the required check {code(excuse.check)}"
                replies.check_may_force(given.comment.author, what)
    return QueueItem(request, given, stack, gate, verdicts, unlike_revert)


def why_no_plain_revert(context: Context, given: AuthorisedCommand, stack: Stack) -> str | None:
    """For a `revert` that does more than go back, why it is treated like any other change."""
    return why_not_plain_reverts(context, stack) if given.command.verb == "revert" else None


def mends_settings(context: Context, stack: Stack) -> bool:
    """Whether all that the gate reads from trunk can be read once this stack has landed."""
    objects = context.repo.objects
    tree = objects.tree(stack.trunk_tip)
    for change in stack.unlanded:
        merged = objects.merge(objects.tree(change.base), tree, objects.tree(change.head))
        tree = merged if isinstance(merged, str) else tree
    return is_sound(context, tree)


def leave_forges_queue(replies: Replies, request: Request) -> Stack:
    """What another request still wants to land stays there."""
    context, top = replies.session.context, [*request.pins][-1]
    wanted = {n for other in replies.state.queue if other is not request for n in other.pins}
    stack = admit_stack(context, top, also=request.pins)
    for number in request.pins.keys() & stack.known.keys() - wanted:
        if stack.known[number].pull.queued:
            context.forge.dequeue_pull(stack.known[number].pull)
            stack = read_remote_stack(context, top, also=request.pins)
            return_children(context, stack, stack.known[number])
    return stack


def withdraw(replies: Replies, request: Request) -> None:
    """The batch queue puts nothing in the forge's own, so what is there is somebody else's."""
    if is_batched(replies.session, request):
        return
    try:
        leave_forges_queue(replies, request)
    except (Refused, UsageError) as error:
        replies.session.context.progress.notice(f"#{request.number}: {error.message}")


def is_batched(session: Session, request: Request) -> bool:
    is_for_default = request.trunk in ("", session.view.trunk)
    return session.policy.bot.queue == "batch" and is_for_default and request.priority != "forced"


def authorise(replies: Replies, item: QueueItem) -> None:
    """The last look before trunk moves, which takes nothing from the state on trust."""
    given = replies.read_given(item.request)
    check_texts(replies, item.request, item.stack)
    if given.command.verb != "revert":
        check_record(replies.session, item.stack, given.comment)
        _check_waivers(replies.session, item, given.comment.created)
    elif open_reverts(replies.session, given) != [*pins_of(item.stack)]:
        raise Refused("what has to be reverted has changed", hint="Give the command again.")


def _check_waivers(session: Session, item: QueueItem, moment: float) -> None:
    """Each that the gate relies on must be for a check that had failed by the command."""
    for change in item.stack.unlanded:
        excused = (excuse.check for excuse in item.verdicts[change.number].excused)
        if waived := {name for name in excused if (change.number, name) in item.gate.waived}:
            head = session.forge.head_at(change.pull, moment) or change.head
            if later := waived - {*failed_by(session.context.forge.commit_checks(head), moment)}:
                raise Refused(
                    f"{code(min(later))} had not failed on #{change.number} "
                    "when the command was given",
                    hint="To excuse it, give the command again.",
                )


def open_reverts(session: Session, given: AuthorisedCommand) -> list[int]:
    """The pull requests that revert the change and its dependents, bottom first."""
    command, comment = given.command, given.comment
    kind = f"class {command.classification}" if command.classification else ""
    # Mentions in the reason would ping from the new pull request's description.
    reason = f"{command.reason} {asked_for_by(comment.author, kind)}".replace("@", "@\u200b")
    options = RevertOptions(reason.replace("<!", "<\u200b!"))
    result = revert(session.context, comment.number, options)
    return [change.revert_number for change in result.changes if change.revert_number]


@contextmanager
def marking_landed(replies: Replies, request: Request, stack: Stack) -> Iterator[None]:
    """If the request stops inside, mark the part that has landed as merged, and say so."""
    replies.session.context.admit(stack.pulls)
    try:
        yield
    except (Refused, NotYet) as stop:
        landed = _landed(request, stack)
        if any(change.pull.is_open for change in landed):
            clean_up(replies.session.context, stack)
        stop.details = (*(f"#{change.number} has landed." for change in landed), *stop.details)
        raise


def conclude(replies: Replies, request: Request, stack: Stack) -> Answer:
    """Tidy up after a stack that has landed. A rule that forbids that does not undo the landing."""
    answer = landed_answer(request, replies.given(request), stack)
    try:
        clean_up(replies.session.context, stack)
    except PushRejected as rejection:
        said = " ".join(rejection.details)
        return replace(answer, advice=f"Its branches could not be tidied up: {said}")
    return answer


def landed_answer(
    request: Request, given: AuthorisedCommand, stack: Stack, result: LandResult | None = None
) -> Answer:
    """`result` is there if this very tick has landed it."""
    command = given.command
    lines: list[AnswerLine] = [
        (f"#{one.number} ", Quoted(one.pull.title), f" landed as {linked(one.landed or '')}")
        for one in _landed(request, stack)
    ]
    if result:
        lines += [f"#{one.number}: {note}" for one in result.changes for note in one.notes]
    for one in _landed(request, stack) if stack.obeys_keywords and not result else ():
        if closed := closing(one, stack.view.project):
            lines.append(f"#{one.number}: closes {numbered(closed)}")
    if others := result and result.others:
        lines.append(f"Updated the rest of the stack: {numbered(others)}.")
    if command.is_forced and request.pins:
        lines.append((f"{given.comment.author} skipped the checks: ", Quoted(command.reason)))
    done = "Reverted on" if command.verb == "revert" else "Merged into"
    return Answer("done", f"{done} {stack.trunk}.", tuple(lines))


def _landed(request: Request, stack: Stack) -> list[Submitted]:
    """By the pins, since a change that has landed is no longer below the rest."""
    known = (stack.known.get(number) for number in request.pins or [request.number])
    return [change for change in known if change and change.landed]


# Which of the gate's reasons end a request, and which it sits out.


# These clear up without a new patch. The others are somebody's "no", or need one.
_WORTH_WAITING = frozenset(
    {
        "approvals",
        "last-push-approval",
        "pushes-hidden",
        "code-owners",
        "merge-rule",
        "unresolved-threads",
        "missing-label",
        "dependency",
    }
)
SLOW_START = 600
NEVER_BEGAN = (
    "The checks have not begun. A push made with GITHUB_TOKEN starts no workflow, so the bot needs "
    "an App's or a personal token. A workflow's filters can do the same, or skip its jobs."
)

Obstacle = tuple[Submitted, Reason]


def obstacles(item: QueueItem) -> list[Obstacle]:
    changes = item.stack.unlanded
    return [
        (change, reason) for change in changes for reason in item.verdicts[change.number].reasons
    ]


def stop_at(session: Session, item: QueueItem, found: Sequence[Obstacle]) -> None:
    """Raise `Refused` or `NotYet`, unless nothing is in the way."""
    if not found:
        return
    if not all(_may_clear(session, change, reason) for change, reason in found):
        excusable = item.given.command.verb == "merge" and not item.given.command.ignore_current
        failed = any(reason.kind == "check-failed" for _, reason in found)
        waiver = " `merge -i` excuses the checks that fail now." if failed and excusable else ""
        raise Stopped(
            next(reason.kind for one, reason in found if not _may_clear(session, one, reason)),
            "the stack cannot land",
            details=[f"#{c.number}: {r.text} {r.remedy}" for c, r in found if not r.waits],
            hint=f"When that is fixed, give the command again.{waiver}",
        )
    is_silent = any(reason.kind == "check-missing" for _, reason in found)
    stop = AtTheGate(
        "its reviews or checks are not complete",
        details=[
            *(f"#{change.number}: {_awaited(reason)}" for change, reason in found),
            *filter(None, [item.unlike_revert]),
        ],
        hint=_slow_start(item.request.waiting_since) if is_silent else "",
    )
    silent = (one for verdict in item.verdicts.values() for one in verdict.silent)
    stop.is_brief = any(not (one.is_certain or one.is_overdue) for one in silent)
    raise stop


def _awaited(reason: Reason) -> str:
    """Reviews and checks come in their time. A conversation stays open until somebody is told."""
    return f"{reason.text} {reason.remedy}" if reason.kind == "unresolved-threads" else reason.text


def _slow_start(since: float | None) -> str:
    """What to say of checks that have been silent since then."""
    return NEVER_BEGAN if since is not None and clock.now() - since > SLOW_START else ""


def _may_clear(session: Session, change: Submitted, reason: Reason) -> bool:
    if reason.kind == "check-failed":
        checks = change.pull.checks
        failed = [check for check in newest(checks) if check.name == reason.check]
        return any(will_retry(session.policy.bot, checks, check) for check in failed)
    return reason.waits or reason.kind in _WORTH_WAITING
