"""What the batch queue tells people: what each request waits for, and why a change was ejected."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

from stacktool import clock
from stacktool.bot.comments.answers import Answer, pull_list
from stacktool.bot.comments.authorship import marker
from stacktool.bot.queue.items import NEVER_BEGAN, QueueItem
from stacktool.bot.queue.lane import Lane, LineEntry
from stacktool.bot.queue.plan import RunTrials, batch_size
from stacktool.bot.queue.trials import Trials
from stacktool.bot.tick import Tick
from stacktool.errors import Refused, StacktoolError
from stacktool.policy.verdicts import counted
from stacktool.read.remote import read_remote_stack
from stacktool.stack.markdown import code
from stacktool.workspace.bot_state import BatchEntry, Ejection

_RED_TRUNK = "Only a revert or `merge --priority high` is tested until it passes again."


def report_progress(
    tick: Tick,
    lane: Lane,
    items: Sequence[QueueItem],
    line: Sequence[LineEntry],
    step: RunTrials,
) -> None:
    """Record for each ready request an answer on what it waits for, and when it should land."""
    trials, batch, trunk = lane.trials, lane.state.batch, tick.view.trunk
    lengths = {place.change.number: length for length, place in enumerate(line, 1)}
    under_way = [*_describe_trials(trials, batch, trunk)]
    is_mute = any(one.is_running and one.stalls and not trials.has_begun(one) for one in batch)
    for item in items:
        request, advice = item.request, ""
        own = [lengths.get(change.number, 0) for change in item.stack.unlanded]
        request.expected = None
        if step.is_trunk_red and (item.rank == "normal" or max(own) not in step.trials):
            is_sure = trials.has_trunk_failed_again
            doubt = f"CI failed on {trunk}. That may be a flake, so it is being run again"
            details = [f"It is held, since {f'{trunk} fails by itself' if is_sure else doubt}."]
            details += trials.trunk.failures[-1].details
            details += ["It did not mend that."] * (
                item.rank != "normal" and _has_failed(line, own)
            )
            advice = _RED_TRUNK if is_sure else ""
        elif not all(own) and not any(0 < length <= len(batch) for length in own):
            details = [_why_left_out(tick, item, line)]
        elif min(filter(None, own)) <= len(batch):
            details, advice = [*under_way], NEVER_BEGAN if is_mute else ""
        else:
            ahead = pull_list(entry.number for entry in batch) or trunk
            details = [f"It waits its turn, while CI tests {ahead}."]
        if all(own) and not step.is_trunk_red:
            request.expected = _expected_landing(tick, lane, max(own))
        if request.restarts:
            times = counted(request.restarts, "time")
            details.append(f"Its test has started over {times}, since {trunk} moved meanwhile.")
        tick.replies.note_queued(request, *details, advice=advice)


def _describe_trials(trials: Trials, batch: Sequence[BatchEntry], trunk: str) -> Iterator[str]:
    """Yield sentences on which trials are running, and which failure is being looked into."""
    if trials.trunk.is_running:
        yield f"Testing {trunk} by itself on `{trials.trunk.branch}`, in case the fault is there."
    first_red = next((entry for entry in batch if entry.failures), None)
    for length, entry in enumerate(batch, 1):
        tried = pull_list(one.number for one in batch[:length])
        if entry.is_running:
            yield f"Testing {tried} on `{entry.branch}`."
        if entry.is_running and entry.stalls:
            yield f"It was pushed again after {counted(entry.stalls, 'run')} without a verdict."
            verdict = trials.verdict(entry)
            yield from (reason.text for reason in verdict.reasons if reason.waits)
        if entry is first_red:
            doing = "Bisecting" if length > 1 else "Checking whether that is a flake"
            yield f"{doing}, since CI failed for {tried}."
            yield from entry.failures[-1].details


def _has_failed(line: Sequence[LineEntry], lengths: Sequence[int]) -> bool:
    """Return whether a trial of any of these lengths has failed."""
    return any(line[length - 1].entry.failures for length in lengths if length)


def _why_left_out(tick: Tick, item: QueueItem, line: Sequence[LineEntry]) -> str:
    """Return a sentence on why the request is not in the line: a conflict, or a change of rules."""
    if line and (last := line[-1]).rule_files:
        which = f"#{last.change.number}, which changes the rules in {code(last.rule_files[0])}"
        return f"It waits for {which}, and is then judged by those."
    paths = tick.context.repo.objects.changed_paths
    own = {path for change in item.stack.unlanded for path in paths(*change.patch)}
    for place in line:
        if place.item is not item and (shared := own.intersection(paths(*place.change.patch))):
            which = f"#{place.change.number}, in {code(min(shared))}"
            return f"It conflicts with a change that is ahead of it: {which}."
    return "It conflicts with a change that is ahead of it."


def _expected_landing(tick: Tick, lane: Lane, length: int) -> float | None:
    """Estimate when the first `length` changes will land, if every run passes in its usual time.

    Returns None until the lane has timed a run.
    """
    state = lane.state
    if state.ci_seconds is None:
        return None
    ends = {
        n: (entry.started or 0) + state.ci_seconds
        for n, entry in enumerate(state.batch, 1)
        if entry.is_running
    }
    if covering := [end for n, end in ends.items() if n >= length]:
        return int(min(covering))
    size = batch_size(tick.policy.bot.parallel, lane.record)
    rounds = math.ceil((length - max(ends, default=0)) / size)
    return int(max(ends.values(), default=clock.now()) + rounds * state.ci_seconds)


_MAX_KEPT = 50


def tell_culprit(tick: Tick, items: Sequence[QueueItem], place: LineEntry, error: Refused) -> None:
    """Comment once on the ejected pull request, unless a command's reply there says it.

    A failure to comment is only a notice.
    """
    number = place.change.number
    asked = [item.request.number for item in items if number in item.request.pins]
    if number in asked:
        return
    advice = f"When that is fixed, give the command on {pull_list(asked)} again."
    answer = Answer("refused", f"Taken out of the queue: {error.message}.", error.details, advice)
    first = marker(f"ejected {place.entry.commit}")
    try:
        # A tick that was killed may have come this far.
        said = tick.forge.conversation(number) or []
        if not any(c.author == tick.view.viewer and c.body.startswith(first) for c in said):
            tick.context.forge.add_comment(number, f"{first}\n{answer.markdown}")
    except StacktoolError as failure:
        tick.context.progress.notice(f"#{number}: {failure.message}")


def record_ejection(tick: Tick, place: LineEntry, error: Refused) -> None:
    """Store the change's ejection in the bot's state, for `status` and the report on its checks.

    Call this once its requests have ended, since that gives it a new head if changes below have
    landed.
    """
    state, change = tick.state, place.change
    if any(one.landed for one in place.item.stack.known.values()):
        with suppress(StacktoolError):
            change = read_remote_stack(tick.context, change.number).known[change.number]
    ejection = Ejection(
        number=change.number,
        head=change.head,
        summary=error.message,
        details=error.details,
        commit=place.entry.commit,
        checks=place.entry.failures[-1].checks,
    )
    others = [one for one in state.ejections if one.number != change.number]
    state.ejections = [*others, ejection][-_MAX_KEPT:]
