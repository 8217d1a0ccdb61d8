"""What the batch queue tells people: what each request waits for, and why a change was ejected."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

from stacktool import clock
from stacktool.bot.comments.answers import Answer, pull_list
from stacktool.bot.comments.authorship import marker
from stacktool.bot.queue.items import NEVER_BEGAN, QueueItem
from stacktool.bot.queue.lines import BuiltLine, Place
from stacktool.bot.queue.plan import Odds, RunTrials, batch_size
from stacktool.bot.queue.trials import Trials, has_failed_again
from stacktool.bot.tick import Tick
from stacktool.errors import Refused, StacktoolError
from stacktool.policy.config import POLICY_PATH
from stacktool.policy.verdicts import counted
from stacktool.read.remote import read_remote_stack
from stacktool.stack.markdown import code
from stacktool.workspace.bot_state import QUEUE_PREFIX, BatchEntry, Ejection

_RED_TRUNK = "Only a revert or `merge --priority high` is tested until it passes again."
_NEAR = 5
"""Further behind the batch than this, a reply does not follow it, as edits cost requests."""
_SET_ASIDE = "and was set aside so that others can land. It is tested again before it is blamed."
_NEVER_REPORTED = "holds up the batch: it has never run on the queue's branches, as others do."


def report_progress(
    tick: Tick,
    trials: Trials,
    items: Sequence[QueueItem],
    plans: Sequence[tuple[BuiltLine, RunTrials]],
    record: Odds,
) -> None:
    """Record for each ready request an answer on what it waits for, and when it should land."""
    plan_of = {place.change.number: plan for plan in plans for place in plan[0].places}
    lines = [line for line, _ in plans]
    for item in items:
        request, advice = item.request, ""
        request.expected = None
        if plan := plan_of.get(item.stack.unlanded[0].number):
            line, step = plan
            lengths = {place.change.number: n for n, place in enumerate(line.places, 1)}
            own = [lengths.get(change.number, 0) for change in item.stack.unlanded]
            if step.is_trunk_red and (item.rank == "normal" or max(own) not in step.trials):
                details, advice = _why_held(tick, trials, item, line, own)
            elif all(own) or min(filter(None, own)) <= len(_batch(tick, line)):
                details, advice = _progress(tick, trials, line, min(filter(None, own)))
            else:
                details = [_why_left_out(tick, item, lines)]
            if all(own) and not step.is_trunk_red and not request.suspects:
                request.expected = _expected_landing(tick, trials, line, max(own), record)
        else:
            details = [_why_left_out(tick, item, lines)]
        for number, runs in request.suspects.items():
            if number in item.lanes:
                details.append(f"#{number} failed alone on top of {tick.view.trunk}, {_SET_ASIDE}")
                details += runs[-1].details
        if request.restarts:
            times, trunk = counted(request.restarts, "time"), tick.view.trunk
            details.append(f"Its test has started over {times}, since {trunk} moved meanwhile.")
        tick.replies.note_queued(request, *details, advice=advice)


def _batch(tick: Tick, line: BuiltLine) -> list[BatchEntry]:
    """Return the entries of the line that are in a batch, which are its first few."""
    batched = tick.state.numbers
    return [entry for entry in line.entries if entry.number in batched]


def _why_held(
    tick: Tick, trials: Trials, item: QueueItem, line: BuiltLine, lengths: Sequence[int]
) -> tuple[list[str], str]:
    """Return the details and the advice for a request that a red trunk holds.

    `lengths` are the places of its changes in the line.
    """
    trial, trunk = trials.trunks(line.lanes)[0], tick.view.trunk
    is_sure = has_failed_again(trial)
    where = f" in the lane {code(trial.lanes[0])}" if trial.lanes[0] else ""
    doubt = f"CI failed on {trunk}{where}. That may be a flake, so it is being run again"
    details = [f"It is held, since {f'{trunk} fails by itself{where}' if is_sure else doubt}."]
    details += trial.failures[-1].details
    if item.rank != "normal" and any(line.entries[n - 1].failures for n in lengths if n):
        details.append("It did not fix that.")
    return details, _RED_TRUNK if is_sure else ""


def _progress(tick: Tick, trials: Trials, line: BuiltLine, length: int) -> tuple[list[str], str]:
    """Return the details and the advice for a request whose first change has this place."""
    batch, trunk = _batch(tick, line), tick.view.trunk
    running = [entry for entry in batch if entry.is_running]
    trunks = [trial for trial in trials.trunks(line.lanes) if trial.is_running]
    if not (running or trunks):
        return ["It waits for one of the CI runs in other lanes to end."], ""
    if length > len(batch) + _NEAR:
        return ["It waits its turn."], ""
    if length > len(batch):
        ahead = pull_list(entry.number for entry in batch) or trunk
        return [f"It waits its turn, while CI tests {ahead}."], ""
    details = [
        f"Testing {trunk} by itself on `{trial.branch}`, in case the fault is there."
        for trial in trunks[:1]
    ]
    details += _describe_trials(trials, batch, length)
    if silent := next((entry for entry in running if entry.silent), None):
        details += (f"{code(name)} {_NEVER_REPORTED}" for name in silent.silent)
        return details, _remedy_for_silence(tick, silent)
    is_mute = any(one.stalls and not trials.has_begun(one) for one in running)
    return details, NEVER_BEGAN if is_mute else ""


def _describe_trials(trials: Trials, batch: Sequence[BatchEntry], place: int) -> Iterator[str]:
    """Yield sentences on the running trial that matters most to a place, and on the first failure.

    That is the shortest one that holds the place, or else the longest. Naming them all would have
    every reply edited whenever any trial ends.
    """
    running = [length for length, entry in enumerate(batch, 1) if entry.is_running]
    own = next((length for length in running if length >= place), max(running, default=0))
    first_red = next((entry for entry in batch if entry.failures), None)
    for length, entry in enumerate(batch, 1):
        tried = pull_list(one.number for one in batch[:length])
        if length == own:
            yield f"Testing {tried} on `{entry.branch}`."
        if length == own and entry.stalls:
            yield f"It was pushed again after {counted(entry.stalls, 'run')} without a verdict."
            verdict = trials.verdict(entry)
            yield from (reason.text for reason in verdict.reasons if reason.waits)
        if entry is first_red:
            doing = "Bisecting" if length > 1 else "Testing again, to rule out a flake"
            yield f"{doing}, since CI failed for {tried}."
            yield from entry.failures[-1].details


def _remedy_for_silence(tick: Tick, entry: BatchEntry) -> str:
    """Return advice on the setting that makes a trial wait for a check which never reports."""
    policy, name = tick.policy.bot, entry.silent[0]
    lane = next((n for n in entry.lanes if n and name in policy.lanes[n].checks), None)
    if lane:
        edit = f"take it out of `checks` under [bot.lanes.{lane}]"
    elif policy.batch_checks:
        edit = "take it out of `batch_checks` under [bot]"
    else:
        demands = tick.lanes.demands(entry.lanes)
        needed = dict.fromkeys([*(rule.name for rule in demands.by_trunk), *demands.by_policy])
        others = json.dumps([one for one in needed if one not in entry.silent], ensure_ascii=False)
        edit = "name the checks that a batch needs in `batch_checks` under [bot]"
        if others != "[]":
            edit = f"set {code(f'batch_checks = {others}')} under [bot]"
    return (
        f"If {code(name)} runs only on pull requests, {edit} in {POLICY_PATH}, and land that with "
        f'`merge -f "REASON"`. Otherwise have it run on a push to `{QUEUE_PREFIX}**`.'
    )


def _why_left_out(tick: Tick, item: QueueItem, lines: Sequence[BuiltLine]) -> str:
    """Return a sentence on why the request is in no line: new rules, a conflict, or its lanes."""
    met = [line for line in lines if line.lanes.intersection(item.request.lanes)]
    places = [place for line in met for place in line.places]
    if rules := next((place for place in places if place.rule_files), None):
        which = f"#{rules.change.number}, which changes the rules in {code(rules.rule_files[0])}"
        return f"It waits for {which}, and is then judged by those."
    if not any(number in line.left_out for line in met for number in item.lanes):
        return "It waits its turn, behind earlier changes that share a lane with it."
    own = {path for change in item.stack.unlanded for path in tick.paths_between(*change.patch)}
    for place in (place for place in places if place.item is not item):
        if shared := own.intersection(tick.paths_between(*place.change.patch)):
            which = f"#{place.change.number}, in {code(min(shared))}"
            return f"It conflicts with a change that is ahead of it: {which}."
    return "It conflicts with a change that is ahead of it."


def _expected_landing(
    tick: Tick, trials: Trials, line: BuiltLine, length: int, record: Odds
) -> float | None:
    """Estimate when the first `length` changes will land, if every run passes in its usual time.

    Returns None until their lanes have timed a run, and while the line waits for a runner.
    """
    usual = trials.usual_seconds(line.entries[length - 1].lanes)
    if usual is None or not (line.entries[0].number in tick.state.numbers or not tick.state.batch):
        return None
    ends = {
        n: (entry.started or 0) + (trials.usual_seconds(entry.lanes) or usual)
        for n, entry in enumerate(line.entries, 1)
        if entry.is_running
    }
    if covering := [end for n, end in ends.items() if n >= length]:
        return int(min(covering))
    size = batch_size(tick.policy.bot.parallel, record)
    rounds = math.ceil((length - max(ends, default=0)) / size)
    return int(max(ends.values(), default=clock.now()) + rounds * usual)


_MAX_KEPT = 50


def tell_culprit(tick: Tick, items: Sequence[QueueItem], place: Place, error: Refused) -> None:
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


def record_ejection(tick: Tick, place: Place, error: Refused) -> None:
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
