"""The batch queue: trunk moves only to a commit on which the required checks have passed.

A stack is marked as merged, and what remains of it restacked, only when its request ends. Doing so
after each landed prefix would restart the checks of changes that are still being tested.
"""

from collections.abc import Sequence

from stacktool import clock
from stacktool.bot.comments.answers import Stopped, short_link
from stacktool.bot.handling import handling
from stacktool.bot.queue.items import (
    Obstacle,
    QueueItem,
    cleaning_up_on_stop,
    gate_request,
    obstacles,
    raise_for_obstacles,
    read_request_stack,
    recheck_command,
)
from stacktool.bot.queue.lane import Lane, LineEntry, build_line, urgent_ends
from stacktool.bot.queue.pins import pins_of
from stacktool.bot.queue.plan import Eject, Land, RunTrials, decide
from stacktool.bot.queue.report import record_ejection, report_progress, tell_culprit
from stacktool.bot.queue.trials import STALLS_ALONE
from stacktool.bot.tick import Tick
from stacktool.errors import Denied, Refused
from stacktool.git.objects import Objects
from stacktool.git.transport import BranchMoved, PushRejected
from stacktool.landing.by_push import push_to_trunk
from stacktool.landing.stacking import native_members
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


def obstacles_to_joining(tick: Tick, item: QueueItem) -> list[Obstacle]:
    """Return the gate's reasons that keep the request out of the batch.

    Waiting that the batch's own trial makes needless is left out. Refuses if the batch queue could
    never land the stack.
    """
    stack, required = item.stack, tick.policy.land.required_checks
    silence = judge_checks((), CheckDemands(stack.view.rules.checks, required)).reasons
    if not silence:
        raise Refused(
            "the batch queue has no required check to wait for",
            hint=f"Name one in `required_checks`, under [land] in {POLICY_PATH}.",
        )
    _check_pushable(tick.context, stack, is_new=not item.request.ready)
    tested = tick.state.lane.numbers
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
    """Refuse a stack that the batch cannot push to trunk.

    That is one in the forge's merge queue or in a native stack, or on a trunk that wants signatures
    which the bot cannot make. Only a request that `is_new` is checked for a native stack.
    """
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
    if is_new and native_members(context, stack):
        raise Refused(
            f"#{stack.unlanded[0].number} is in a native stack, which the batch queue cannot push",
            hint='Unstack it on its page, or set `queue = "direct"`.',
        )


def advance(tick: Tick, lane: Lane, items: Sequence[QueueItem]) -> bool:
    """Build the lane's batch from the ready `items`, and land, eject or test as `decide` says.

    Returns whether another round should follow at once. If trunk has moved since the items were
    read, it does nothing and returns True.
    """
    state, trials = lane.state, lane.trials
    if any(item.stack.trunk_tip != tick.view.trunk_tip for item in items):
        return True
    tick.context.progress.step("Building the batch")
    can_get = tick.context.transport.can_get([entry.commit for entry in state.batch])
    earlier = state.batch if can_get else []
    line = build_line(tick, items, earlier)
    entries = [place.entry for place in line]
    step = decide(trials.line(entries, urgent_ends(line)), tick.policy.bot.parallel, lane.record)
    if isinstance(step, Land):
        if not _land(tick, line[: step.count]):
            return not any(item.request.failing_since for item in items)
        trials.landed(entries[: step.count])
        lane.set_batch(entries[step.count :])
        lane.count_outcome(good=step.count)
    elif isinstance(step, Eject):
        failure = _ejection_refusal(line[0])
        tell_culprit(tick, items, line[0], failure)
        _end_requests(tick, items, line[:1], failure)
        record_ejection(tick, line[0], failure)
        lane.set_batch([])
        lane.count_outcome(bad=1)
    else:
        _count_restarts(tick.context, items, earlier)
        _start_trials(tick, lane, entries, step)
        report_progress(tick, lane, items, line, step)
        return False
    return True


def _count_restarts(
    context: Context, items: Sequence[QueueItem], earlier: Sequence[BatchEntry]
) -> None:
    """If trunk has moved from under the `earlier` batch, count a restart for each request in it."""
    if earlier and context.repo.objects.commit(earlier[0].commit).parents != (
        items[0].stack.trunk_tip,
    ):
        tested = {entry.number for entry in earlier}
        for item in items:
            item.request.restarts += not tested.isdisjoint(item.request.pins)


def _start_trials(tick: Tick, lane: Lane, entries: Sequence[BatchEntry], step: RunTrials) -> None:
    """Mark the trials that `step` wants as running and the others as over.

    `entries` become the lane's batch. Where trunk is a suspect, a commit is created to test it by
    itself, or the lane's wake-up is set for when that is due. The branches are pushed with the next
    save.
    """
    state, trials = lane.state, lane.trials
    trunk, now = trials.trunk, clock.now()
    wanted, is_doubtful = set(step.trials), False
    for length, entry in enumerate(entries, 1):
        if length not in wanted:
            # A red trial keeps its branch, so that its commit can still be fetched.
            entry.started, entry.settled = entry.started if entry.failures else None, True
        elif not entry.is_running or entry.commit in trials.stalled:
            trials.push(entry, now)
            is_doubtful |= entry.stalls >= STALLS_ALONE
        entry.settled &= entry.started is not None
    lane.set_batch(entries)
    state.wake = None
    if step.is_trunk_red:
        due = trunk.failures[-1].at + (_RETEST_TRUNK if len(trunk.failures) > 1 else 0)
        if trunk.is_running or due <= now:
            wanted.add(0)
        else:
            state.wake = due
    if is_doubtful or (0 in wanted and (not trunk.is_running or trunk.commit in trials.stalled)):
        objects = tick.context.repo.objects
        trials.push(trunk, now)
        # A new commit each time, since an earlier pass on the same one would look like an answer.
        title = f"Test {tick.view.trunk} by itself, run {trunk.pushes}\n"
        parent = _parent_for_trunks_trial(objects, trunk.tip, entries)
        trunk.commit = objects.create(objects.tree(trunk.tip), [parent], title)


def _parent_for_trunks_trial(objects: Objects, tip: str, entries: Sequence[BatchEntry]) -> str:
    """Choose the parent for a trial of trunk alone, so that its diff has paths that start CI.

    On trunk's own tip the trial would change no file, and start no workflow that filters on paths.
    A red trial has started CI. So have trunk's latest commits, most likely.
    """
    if red := [entry.commit for entry in entries if any(one.checks for one in entry.failures)]:
        return red[-1]
    for _ in range(_COMMITS_BACK):
        tip = next(iter(objects.commit(tip).parents), tip)
    return tip


def _land(tick: Tick, places: Sequence[LineEntry]) -> bool:
    """Check the requests once more, and push these commits to trunk. Return whether they landed."""
    context = tick.context
    items = list({place.item.request.comment: place.item for place in places}.values())
    if not all(_passes_last_check(tick, item) for item in items):
        return False
    with context.scope.apart():
        context.admit(place.change.pull for place in places)
        return _push(tick, items, places)


def _push(tick: Tick, items: Sequence[QueueItem], places: Sequence[LineEntry]) -> bool:
    """Move trunk to the last of these commits, and return whether that worked.

    If the server rejects the push, the requests are ended. If trunk has moved, they are kept.
    """
    context, stack = tick.context, items[0].stack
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
        _end_requests(tick, items, places, rejection if isinstance(rejection, Denied) else error)
        return False
    return True


def _passes_last_check(tick: Tick, item: QueueItem) -> bool:
    """Read the command and gate the stack once more, just before trunk moves.

    Returns whether the request may still land with the same patches.
    """
    with handling(tick, item.request), cleaning_up_on_stop(tick, item.request, item.stack):
        item.request.ready, item.request.facts = False, ""
        recheck_command(tick, item)
        fresh = gate_request(tick, item.request, read_request_stack(tick, item.request))
        raise_for_obstacles(tick, fresh, obstacles_to_joining(tick, fresh))
        return pins_of(fresh.stack) == pins_of(item.stack)
    return False


def _ejection_refusal(place: LineEntry) -> Refused:
    """Return the error which says that this change fails CI on top of trunk, or silences it."""
    entry, trunk = place.entry, place.item.stack.trunk
    last, runs = entry.failures[-1], counted(len(entry.failures), "run")
    said = next(failure.details for failure in entry.failures if failure.checks == last.checks)
    fails = "fails" if last.checks else "gets no answer from CI"
    return Stopped(
        "batch-failed" if last.checks else "batch-silent",
        f"#{entry.number} {fails} on top of {trunk}, as {short_link(entry.commit)}",
        details=[*said, f"It did so in {runs}, and {trunk} passes without it."],
        hint="When that is fixed, give the command again.",
    )


def _end_requests(
    tick: Tick, items: Sequence[QueueItem], places: Sequence[LineEntry], error: Refused
) -> None:
    """End every request that needs one of these changes, with `error` as its reply."""
    numbers = {place.change.number for place in places}
    for item in items:
        if numbers & pins_of(item.stack).keys():
            with handling(tick, item.request), cleaning_up_on_stop(tick, item.request, item.stack):
                cause = error.cause if isinstance(error, Stopped) else "push-refused"
                raise Stopped(cause, error.message, details=error.details, hint=error.hint)
