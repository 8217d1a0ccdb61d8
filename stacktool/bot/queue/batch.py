"""The batch queue: trunk moves only to a commit on which the required checks have passed.

A stack is marked as merged, and what remains of it restacked, only when its request ends. Doing so
after each landed prefix would restart the checks of changes that are still being tested.
"""

from collections.abc import Sequence

from stacktool import clock
from stacktool.bot.comments.answers import Stopped, linked
from stacktool.bot.comments.replies import Replies
from stacktool.bot.queue.ejections import record_ejection, tell_culprit
from stacktool.bot.queue.items import (
    Obstacle,
    QueueItem,
    authorise,
    examine,
    marking_landed,
    obstacles,
    stack_of,
    stop_at,
)
from stacktool.bot.queue.line import Batched, build_line, urgent_ends
from stacktool.bot.queue.pins import pins_of
from stacktool.bot.queue.plan import Eject, Land, Odds, RunTrials, decide
from stacktool.bot.queue.report import report
from stacktool.bot.queue.trials import STALLS_ALONE, Trials, up_to_last_trial
from stacktool.errors import Denied, Refused
from stacktool.git.objects import Objects
from stacktool.git.transport import BranchMoved, PushRejected
from stacktool.landing.by_push import push_to_trunk
from stacktool.landing.stacking import registered
from stacktool.policy.checks import CheckDemands, judge_checks
from stacktool.policy.config import POLICY_PATH
from stacktool.policy.routes import stands_on_trunk
from stacktool.policy.verdicts import counted
from stacktool.stack.model import Stack
from stacktool.workspace.bot_state import BatchEntry
from stacktool.workspace.context import Context

_RETEST_TRUNK = 3600
"""A red trunk can turn green with no new commit, when something that its CI needs is back."""
_COMMITS_BACK = 20


def obstacles_to_joining(replies: Replies, item: QueueItem) -> list[Obstacle]:
    """The gate's reasons, less the waiting that the batch's own trial makes needless."""
    stack, required = item.stack, replies.session.policy.land.required_checks
    silence = judge_checks((), CheckDemands(stack.view.rules.checks, required)).reasons
    if not silence:
        raise Refused(
            "the batch queue has no required check to wait for",
            hint=f"Name one in `required_checks`, under [land] in {POLICY_PATH}.",
        )
    _check_pushable(replies.session.context, stack, is_new=not item.request.ready)
    tested = {entry.number for entry in replies.state.batch}
    return [
        (change, reason)
        for change, reason in obstacles(item)
        if not (reason.waits and change.number in tested)
        # A revert cannot wait for two runs, and its lower changes may be as red as trunk.
        and not (item.rank == "revert" and (reason.waits or reason.kind == "check-failed"))
        # CI that filters on trunk never sees the upper changes of a stack.
        and not (reason in silence and not stands_on_trunk(change, stack.trunk))
    ]


def _check_pushable(context: Context, stack: Stack, *, is_new: bool) -> None:
    if taken := next((change for change in stack.unlanded if change.pull.queued), None):
        raise Refused(
            f"#{taken.number} is in GitHub's merge queue, which would land it a second time",
            hint="Leave it to that queue, or take it out and give the command again.",
        )
    if stack.view.rules.signatures and not context.repo.objects.signs:
        raise Refused(
            f"{stack.trunk} requires signed commits, and the bot would push unsigned ones",
            hint='Give the bot a signing key and `commit.gpgSign`, or set `queue = "direct"`.',
        )
    if is_new and registered(context, stack):
        raise Refused(
            f"#{stack.unlanded[0].number} is in a native stack, which the batch queue cannot push",
            hint='Unstack it on its page, or set `queue = "direct"`.',
        )


def advance(replies: Replies, trials: Trials, items: Sequence[QueueItem]) -> bool:
    """Take the next step, and say whether another may follow at once."""
    state, session = replies.state, replies.session
    if any(item.stack.trunk_tip != session.view.trunk_tip for item in items):
        return True
    session.context.progress.step("Building the batch")
    can_get = session.context.transport.can_get([entry.commit for entry in state.batch])
    earlier = state.batch if can_get else []
    line = build_line(session, items, earlier)
    entries = [place.entry for place in line]
    record = Odds(state.recent_good, state.recent_bad)
    step = decide(trials.line(entries, urgent_ends(line)), session.policy.bot.parallel, record)
    if isinstance(step, Land):
        if not _land(replies, line[: step.count]):
            return not any(item.request.failing_since for item in items)
        trials.landed(entries[: step.count])
        state.batch, record = up_to_last_trial(entries[step.count :]), record.after(good=step.count)
    elif isinstance(step, Eject):
        failure = _failure(line[0])
        tell_culprit(replies, items, line[0], failure)
        _dismiss(replies, items, line[:1], failure)
        record_ejection(replies, line[0], failure)
        state.batch, record = [], record.after(bad=1)
    else:
        _count_restarts(session.context, items, earlier)
        _test(replies, trials, entries, step)
        report(replies, trials, items, line, step)
        return False
    state.recent_good, state.recent_bad = record.good, record.bad
    return True


def _count_restarts(
    context: Context, items: Sequence[QueueItem], earlier: Sequence[BatchEntry]
) -> None:
    if earlier and context.repo.objects.commit(earlier[0].commit).parents != (
        items[0].stack.trunk_tip,
    ):
        tested = {entry.number for entry in earlier}
        for item in items:
            item.request.restarts += not tested.isdisjoint(item.request.pins)


def _test(replies: Replies, trials: Trials, entries: Sequence[BatchEntry], step: RunTrials) -> None:
    state, trunk, now = replies.state, trials.trunk, clock.now()
    wanted, is_doubtful = set(step.trials), False
    for length, entry in enumerate(entries, 1):
        if length not in wanted:
            # A red trial keeps its branch, so that its commit can still be fetched.
            entry.started, entry.settled = entry.started if entry.failures else None, True
        elif not entry.is_running or entry.commit in trials.stalled:
            trials.push(entry, now)
            is_doubtful |= entry.stalls >= STALLS_ALONE
        entry.settled &= entry.started is not None
    state.batch, state.wake = up_to_last_trial(entries), None
    if step.is_trunk_red:
        due = trunk.failures[-1].at + (_RETEST_TRUNK if len(trunk.failures) > 1 else 0)
        if trunk.is_running or due <= now:
            wanted.add(0)
        else:
            state.wake = due
    if is_doubtful or (0 in wanted and (not trunk.is_running or trunk.commit in trials.stalled)):
        objects = replies.session.context.repo.objects
        trials.push(trunk, now)
        # A new commit each time, since an earlier pass on the same one would look like an answer.
        title = f"Test {replies.session.view.trunk} by itself, run {trunk.pushes}\n"
        parent = _parent_for_trunks_trial(objects, trunk.tip, entries)
        trunk.commit = objects.create(objects.tree(trunk.tip), [parent], title)


def _parent_for_trunks_trial(objects: Objects, tip: str, entries: Sequence[BatchEntry]) -> str:
    """A commit on the server that differs from trunk in paths which are known to start CI.

    On trunk's own tip the trial would change no file, and start no workflow that filters on paths.
    A red trial has started CI. So have trunk's latest commits, most likely.
    """
    if red := [entry.commit for entry in entries if any(one.checks for one in entry.failures)]:
        return red[-1]
    for _ in range(_COMMITS_BACK):
        tip = next(iter(objects.commit(tip).parents), tip)
    return tip


def _land(replies: Replies, places: Sequence[Batched]) -> bool:
    context = replies.session.context
    items = list({place.item.request.comment: place.item for place in places}.values())
    if not all(_still_holds(replies, item) for item in items):
        return False
    with context.scope.apart():
        context.admit(place.change.pull for place in places)
        return _push(replies, items, places)


def _push(replies: Replies, items: Sequence[QueueItem], places: Sequence[Batched]) -> bool:
    context, stack = replies.session.context, items[0].stack
    changes = [(p.item.stack, p.change, p.item.verdicts[p.change.number]) for p in places]
    try:
        push_to_trunk(context, changes, places[-1].entry.commit)
    except BranchMoved:
        return False
    except PushRejected as rejection:
        hint = f'Let the bot bypass the rules of {stack.trunk}, or set `queue = "direct"`.'
        error = Stopped(
            "push-refused",
            f"the bot may not push to {stack.trunk}",
            details=rejection.details,
            hint=hint,
        )
        _dismiss(replies, items, places, rejection if isinstance(rejection, Denied) else error)
        return False
    return True


def _still_holds(replies: Replies, item: QueueItem) -> bool:
    """Read the command and gate the stack once more, just before trunk moves."""
    with replies.handling(item.request), marking_landed(replies, item.request, item.stack):
        item.request.ready, item.request.facts = False, ""
        authorise(replies, item)
        fresh = examine(replies, item.request, stack_of(replies, item.request))
        stop_at(replies.session, fresh, obstacles_to_joining(replies, fresh))
        return pins_of(fresh.stack) == pins_of(item.stack)
    return False


def _failure(place: Batched) -> Refused:
    entry, trunk = place.entry, place.item.stack.trunk
    last, runs = entry.failures[-1], counted(len(entry.failures), "run")
    said = next(failure.details for failure in entry.failures if failure.checks == last.checks)
    fails = "fails" if last.checks else "gets no answer from CI"
    return Stopped(
        "batch-failed" if last.checks else "batch-silent",
        f"#{entry.number} {fails} on top of {trunk}, as {linked(entry.commit)}",
        details=[*said, f"It did so in {runs}, and {trunk} passes without it."],
        hint="When that is fixed, give the command again.",
    )


def _dismiss(
    replies: Replies, items: Sequence[QueueItem], places: Sequence[Batched], error: Refused
) -> None:
    """End every request that needs one of these changes."""
    numbers = {place.change.number for place in places}
    for item in items:
        if numbers & pins_of(item.stack).keys():
            with replies.handling(item.request), marking_landed(replies, item.request, item.stack):
                cause = error.cause if isinstance(error, Stopped) else "push-refused"
                raise Stopped(cause, error.message, details=error.details, hint=error.hint)
