"""The batch queue: a change lands only once a trial of it has passed the checks of its lanes.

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
from stacktool.bot.queue.lines import BuiltLine, Place, build_lines, fetch_batches
from stacktool.bot.queue.pins import pins_of
from stacktool.bot.queue.plan import Eject, Land, Odds, RunTrials, SetAside
from stacktool.bot.queue.report import record_ejection, report_progress, tell_culprit
from stacktool.bot.queue.schedule import decide_all
from stacktool.bot.queue.trials import STALLS_ALONE, Trials, retest_time
from stacktool.bot.tick import Tick
from stacktool.errors import Denied, Refused
from stacktool.git.objects import Objects
from stacktool.git.transport import BranchMoved, PushRejected
from stacktool.landing.by_push import push_to_trunk
from stacktool.landing.stacking import native_members
from stacktool.policy.checks import demanded, judge_checks
from stacktool.policy.config import POLICY_PATH
from stacktool.policy.routes import stands_on_trunk
from stacktool.policy.verdicts import Reason, counted, listing
from stacktool.read.queries import existing_tip
from stacktool.stack.model import Stack, Submitted
from stacktool.workspace.bot_state import BatchEntry, BotState, TrunkTrial, folder_for
from stacktool.workspace.context import Context

_COMMITS_BACK = 20


def obstacles_to_joining(tick: Tick, item: QueueItem) -> list[Obstacle]:
    """Return the gate's reasons that keep the request out of the batch.

    Waiting that the batch's own trial makes needless is left out. Refuses if the batch queue could
    never land the stack.
    """
    stack = item.stack
    if not _silence(tick, item, stack.unlanded[0]):
        raise Refused(
            "the batch queue has no required check to wait for",
            hint=f"Name one in `required_checks`, under [land] in {POLICY_PATH}.",
        )
    _check_pushable(tick.context, stack, is_new=not item.request.ready)
    return [one for one in obstacles(item) if not _is_left_to_the_trial(tick, item, *one)]


def _silence(tick: Tick, item: QueueItem, change: Submitted) -> Sequence[Reason]:
    """Return what the gate says if none of the checks that the change's trial needs has run."""
    return judge_checks((), tick.lanes.demands(item.lanes[change.number])).reasons


def _is_left_to_the_trial(tick: Tick, item: QueueItem, change: Submitted, reason: Reason) -> bool:
    """Return whether the change's trial makes it needless to wait for this reason to clear.

    A trial never stands in for a required check that it does not need to pass.
    """
    others = tick.lanes.left_to_the_pull_request(item.lanes[change.number])
    open_ = judge_checks(demanded(change.pull.checks, others), others).reasons
    # The gate may have added a sentence on an excuse that does not count.
    if any(reason.text.startswith(one.text) for one in open_):
        return False
    is_upper = not stands_on_trunk(change, item.stack.trunk)
    return (
        (reason.waits and change.number in tick.state.numbers)
        # A revert cannot wait for two runs, and its lower changes may be as red as trunk.
        or (item.rank == "revert" and (reason.waits or reason.kind == "check-failed"))
        # CI that filters on trunk never sees the upper changes of a stack.
        or (is_upper and reason in _silence(tick, item, change))
    )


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


def advance(tick: Tick, trials: Trials, items: Sequence[QueueItem]) -> bool:
    """Build the lines of the ready `items`, and land, eject or test as `decide_all` says.

    Returns whether another round should follow at once. If trunk has moved since the items were
    read, it does nothing and returns True.
    """
    state = tick.state
    if any(item.stack.trunk_tip != tick.view.trunk_tip for item in items):
        return True
    tick.context.progress.step("Building the batch")
    fetch_batches(tick)
    overtaken = _overtaken(tick)
    lines = build_lines(tick, items, trials.red_lanes())
    busy = frozenset().union(*(item.request.lanes for item in items))
    steps = decide_all(
        [trials.line(line) for line in lines],
        tick.policy.bot.parallel,
        _record(state),
        has_idle_lane=not busy.issuperset(tick.lanes.named),
    )
    plans = []
    for line, step in zip(lines, steps, strict=True):
        if not isinstance(step, RunTrials):
            others = [other.entries for other in lines if other is not line]
            if (rest := _settle(tick, trials, items, line, step)) is None:
                return not any(item.request.failing_since for item in items)
            state.set_batches([rest, *others])
            _count_restarts(items, overtaken)
            return True
        plans.append((line, step))
    _count_restarts(items, overtaken)
    _start_trials(tick, trials, plans)
    report_progress(tick, trials, items, plans, _record(state))
    return False


def _settle(
    tick: Tick,
    trials: Trials,
    items: Sequence[QueueItem],
    line: BuiltLine,
    step: Land | Eject | SetAside,
) -> list[BatchEntry] | None:
    """Land, eject or set aside the front of the line, and return what is left of its batch.

    Returns None if a landing did not come about.
    """
    first = line.places[0]
    if isinstance(step, Land):
        if not _land(tick, line.places[: step.count]):
            return None
        trials.landed(line, step.count)
        _count_outcome(tick.state, good=step.count)
        return line.entries[step.count :]
    # A suspect counts from when it is first set aside, since that is when its batch has failed.
    _count_outcome(tick.state, bad=not first.earlier_failures)
    if isinstance(step, SetAside):
        _set_aside(tick.state, line.places[: step.behind])
        return []
    failure = _ejection_refusal(first)
    tell_culprit(tick, items, first, failure)
    _end_requests(tick, items, [first], failure)
    record_ejection(tick, first, failure)
    return []


def _set_aside(state: BotState, places: Sequence[Place]) -> None:
    """Move the requests that need the first change behind those of the other `places`.

    They take its failures with them.
    """
    first, passing = places[0], {place.item.request.comment for place in places}
    number, failures = first.change.number, first.failures
    for request in state.queue:
        if number in request.pins:
            request.suspects = {number: failures}
    end = max(at for at, request in enumerate(state.requests, 1) if request.comment in passing)
    state.requests[:end] = sorted(state.requests[:end], key=lambda request: number in request.pins)


def _record(state: BotState) -> Odds:
    """Return how many recent changes were good and bad, which sizes the batches."""
    return Odds(state.recent_good, state.recent_bad)


def _count_outcome(state: BotState, *, good: int = 0, bad: int = 0) -> None:
    """Add changes that have landed (`good`) or had to leave their line (`bad`) to the record."""
    record = _record(state).after(good=good, bad=bad)
    state.recent_good, state.recent_bad = record.good, record.bad


def _overtaken(tick: Tick) -> set[int]:
    """Return the changes under test in whose lanes trunk has moved since their batch was built."""
    objects, tip, found = tick.context.repo.objects, existing_tip(tick.view), set[int]()
    for batch in tick.state.batches:
        base = batch[-1].commit
        for _ in batch:
            base = next(iter(objects.commit(base).parents), base)
        moved = tick.lanes_between(base, tip)
        found.update(entry.number for entry in batch if moved.intersection(entry.lanes))
    return found


def _count_restarts(items: Sequence[QueueItem], overtaken: set[int]) -> None:
    """Count a restart for each request that has one of the `overtaken` changes."""
    for item in items:
        item.request.restarts += not overtaken.isdisjoint(item.request.pins)


def _start_trials(tick: Tick, trials: Trials, plans: Sequence[tuple[BuiltLine, RunTrials]]) -> None:
    """Mark the trials that each line's step wants as running, and all others as over.

    The lines become the batches, and the wake-up is set for when a red trunk is due to be tested
    again. The branches are pushed with the next save.
    """
    state, now = tick.state, clock.now()
    tested: set[str] = set()
    red: set[str] = set()
    for line, step in plans:
        trunks = trials.trunks(line.lanes)
        doubtful = _start_entries(trials, line.entries, step, now)
        if doubtful:
            _test_trunk(tick, trials, trials.trunks(doubtful), line, now)
        elif 0 in step.trials:
            _test_trunk(tick, trials, _trunks_to_test(trials, trunks, line), line, now)
        if doubtful or 0 in step.trials:
            tested |= line.lanes | doubtful
        if step.is_trunk_red:
            red.update(trunk.lanes[0] for trunk in trunks if trunk.failures)
            for place in line.places:
                # A failure on a red trunk says nothing against the change.
                place.item.request.suspects = {}
    state.set_batches(line.entries for line, _ in plans)
    for name, lane in state.lanes.items():
        lane.is_red = name in red
        if lane.trunk and lane.trunk.is_running and name not in tested:
            lane.trunk.settled = True
    retests = (retest_time(one) for one in map(trials.trunk, red) if not one.is_running)
    state.wake = min((moment for moment in retests if moment > now), default=None)


def _start_entries(
    trials: Trials, entries: Sequence[BatchEntry], step: RunTrials, now: float
) -> set[str]:
    """Start the trials of one line that `step` wants, and end the others.

    Returns the lanes of those that have stalled so often that trunk is to be tested beside them.
    """
    doubtful: set[str] = set()
    for length, entry in enumerate(entries, 1):
        if length not in step.trials:
            # A red trial keeps its branch, so that its commit can still be fetched.
            entry.started, entry.settled = entry.started if entry.failures else None, True
        elif not entry.is_running or trials.is_stalled(entry):
            trials.push(entry, now)
            doubtful.update(entry.lanes if entry.stalls >= STALLS_ALONE else ())
        entry.settled &= entry.started is not None
    return doubtful


def _trunks_to_test(
    trials: Trials, trunks: Sequence[TrunkTrial], line: BuiltLine
) -> list[TrunkTrial]:
    """Return those of a line's trials of trunk that need a new run: none while one is under way."""
    if running := [trunk for trunk in trunks if trunk.is_running]:
        return running if any(map(trials.is_stalled, running)) else []
    failed = {lane for place in line.places for run in place.failures for lane in run.lanes}
    return [one for one in trunks if one.failures or one.lanes[0] in failed] or [*trunks]


def _test_trunk(
    tick: Tick, trials: Trials, trunks: Sequence[TrunkTrial], line: BuiltLine, now: float
) -> None:
    """Start one run of trunk by itself, which serves as the trial of each of these lanes."""
    if not trunks:
        return
    for trunk in trunks:
        trials.push(trunk, now)
    objects, tip = tick.context.repo.objects, trunks[0].tip
    pushes = max(trunk.pushes for trunk in trunks)
    # A new commit each time, since an earlier pass on the same one would look like an answer.
    lanes = [trunk.lanes[0] for trunk in trunks]
    named = listing([*filter(None, lanes)])
    title = f"Test {tick.view.trunk} by itself{named and f' for {named}'}, run {pushes}\n"
    parent = _parent_for_trunks_trial(objects, tip, line.entries)
    commit = objects.create(objects.tree(tip), [parent], title)
    for trunk in trunks:
        trunk.commit, trunk.pushes, trunk.folder = commit, pushes, folder_for(lanes)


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


def _land(tick: Tick, places: Sequence[Place]) -> bool:
    """Check the requests once more, and push these commits to trunk. Return whether they landed."""
    context = tick.context
    items = list({place.item.request.comment: place.item for place in places}.values())
    if not all(_passes_last_check(tick, item) for item in items):
        return False
    with context.scope.apart():
        context.admit(place.change.pull for place in places)
        return _push(tick, items, places)


def _push(tick: Tick, items: Sequence[QueueItem], places: Sequence[Place]) -> bool:
    """Move trunk to the last of these commits, and return whether that worked.

    If the server rejects the push, the requests are ended. If trunk has moved, they are kept.
    """
    context, stack = tick.context, items[0].stack
    changes = [(p.item.stack, p.change, p.item.verdicts[p.change.number]) for p in places]
    try:
        push_to_trunk(context, changes, places[-1].commit)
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


def _ejection_refusal(place: Place) -> Refused:
    """Return the error which says that this change fails CI on top of trunk, or silences it."""
    entry, trunk = place.entry, place.item.stack.trunk
    last, runs = entry.failures[-1], counted(len(place.failures), "run")
    said = next(failure.details for failure in entry.failures if failure.checks == last.checks)
    fails = "fails" if last.checks else "gets no answer from CI"
    return Stopped(
        "batch-failed" if last.checks else "batch-silent",
        f"#{entry.number} {fails} on top of {trunk}, as {short_link(entry.commit)}",
        details=[*said, f"It did so in {runs}, and {trunk} passes without it."],
        hint="When that is fixed, give the command again.",
    )


def _end_requests(
    tick: Tick, items: Sequence[QueueItem], places: Sequence[Place], error: Refused
) -> None:
    """End every request that needs one of these changes, with `error` as its reply."""
    numbers = {place.change.number for place in places}
    for item in items:
        if numbers & pins_of(item.stack).keys():
            with handling(tick, item.request), cleaning_up_on_stop(tick, item.request, item.stack):
                cause = error.cause if isinstance(error, Stopped) else "push-refused"
                raise Stopped(cause, error.message, details=error.details, hint=error.hint)
