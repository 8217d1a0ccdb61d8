"""The batch queue: trunk moves only to a commit on which the required checks have passed.

A stack is marked as merged, and what remains of it restacked, only when its request ends. Doing so
after each landed prefix would restart the checks of changes that are still being tested.
"""

import dataclasses
from collections.abc import Mapping, Sequence

import msgspec

from stacktool import clock
from stacktool.bot.comments.answers import Answer, linked, numbered
from stacktool.bot.comments.replies import Replies, queued
from stacktool.bot.queue.items import (
    Obstacle,
    QueueItem,
    authorise,
    examine,
    marking_landed,
    obstacles,
    slow_start,
    stack_of,
    stop_at,
)
from stacktool.bot.queue.pins import pins_of
from stacktool.bot.queue.plan import Eject, Land, Odds, decide
from stacktool.bot.state import BatchEntry, trial_branch
from stacktool.errors import Denied, Refused
from stacktool.git.transport import BranchMoved, PushRejected
from stacktool.landing.by_push import build_commits, push_to_trunk
from stacktool.landing.native import registered
from stacktool.policy.checks import CheckDemands, answers, is_named, judge_checks, newest
from stacktool.policy.config import POLICY_PATH, LandPolicy
from stacktool.policy.routes import stands_on_trunk
from stacktool.policy.verdicts import Verdict
from stacktool.stack.model import Stack, Submitted
from stacktool.stack.pulls import CheckState
from stacktool.values import Value, replace
from stacktool.workspace.context import Context
from stacktool.workspace.trunk_files import read_policy

# The ready changes in one line, each as a commit on top of the one before.
#
# The line is built afresh from the patches in every round. A commit that the state names, and that
# CI may have tested, is kept only if it is the very commit that its patch builds there.


class Batched(Value, frozen=True):
    item: QueueItem
    change: Submitted
    entry: BatchEntry


def build_batch(
    context: Context, items: Sequence[QueueItem], earlier: Sequence[BatchEntry], policy: LandPolicy
) -> list[Batched]:
    """Those in `earlier` stay ahead. A change that several requests share stands there once.

    One that conflicts with a change ahead is left out, with what is stacked on it.
    """
    stored = {entry.number: entry for entry in earlier}
    rank = {number: index for index, number in enumerate(stored)}
    wanted: dict[int, tuple[QueueItem, Submitted]] = {}
    for item in items:
        for change in item.stack.unlanded:
            wanted.setdefault(change.number, (item, change))
    line: dict[int, Batched] = {}
    onto = items[0].stack.trunk_tip
    for number in sorted(wanted, key=lambda number: rank.get(number, len(rank))):
        item, change = wanted[number]
        if change.below in wanted and change.below not in line:
            continue
        try:
            entry = _batch_entry(context, item, change, stored.get(number), policy, onto)
        except Refused:
            continue
        line[number], onto = Batched(item, change, entry), entry.commit
    return list(line.values())


def _batch_entry(
    context: Context,
    item: QueueItem,
    change: Submitted,
    stored: BatchEntry | None,
    policy: LandPolicy,
    onto: str,
) -> BatchEntry:
    verdict, objects = item.verdicts[change.number], context.repo.objects

    def build(approvers: tuple[str, ...]) -> str:
        verdicts = {change.number: replace(verdict, approvers=approvers)}
        return build_commits(context, item.stack, [change], verdicts, policy, onto)[0]

    # One more approval is no reason to start CI again.
    if stored and set(stored.approvers) <= set(verdict.approvers):
        old, new = objects.commit(stored.commit), objects.commit(build(stored.approvers))
        if replace(old, sha=new.sha) == new:
            return stored
    return BatchEntry(
        number=change.number, commit=build(verdict.approvers), approvers=verdict.approvers
    )


def obstacles_to_joining(replies: Replies, item: QueueItem) -> list[Obstacle]:
    """The gate's reasons, less the waiting that the batch's own trial makes needless."""
    stack = item.stack
    silence = judge_checks((), _demands(replies.session.context, item)).reasons
    if not silence:
        raise Refused(
            "the batch queue has no required check to wait for",
            hint=f"Name one in `required_checks`, under [land] in {POLICY_PATH}.",
        )
    _check_pushable(replies.session.context, stack)
    tested = {entry.number for entry in replies.state.batch}
    return [
        (change, reason)
        for change, reason in obstacles(item)
        if not (reason.waits and change.number in tested)
        # CI that filters on trunk never sees the upper changes of a stack.
        and not (reason in silence and not stands_on_trunk(change, stack.trunk))
    ]


def _check_pushable(context: Context, stack: Stack) -> None:
    if taken := next((change for change in stack.unlanded if change.pull.queued), None):
        raise Refused(
            f"#{taken.number} is in GitHub's merge queue, which would land it a second time",
            hint="Leave it to that queue, or take it out and give the command again.",
        )
    if registered(context, stack):
        raise Refused(
            f"#{stack.unlanded[0].number} is in a native stack, which the batch queue cannot push",
            hint='Unstack it on its page, or set `queue = "direct"`.',
        )


def advance(replies: Replies, items: Sequence[QueueItem]) -> bool:
    """Take the next step, and say whether another may follow at once."""
    state, context = replies.state, replies.session.context
    if not items:
        state.batch = []
        return False
    if len({item.stack.trunk_tip for item in items}) > 1:
        return True
    context.progress.step("Building the batch")
    earlier = state.batch if context.transport.can_get([e.commit for e in state.batch]) else []
    line = build_batch(context, items, earlier, read_policy(context, items[0].stack.trunk_tip).land)
    results = {
        length: _result(context, place)
        for length, place in enumerate(line, 1)
        if place.entry.started is not None
    }
    record = Odds(state.recent_good, state.recent_bad)
    outcomes = {length: _outcome(result) for length, result in results.items()}
    step = decide(len(line), outcomes, replies.session.policy.bot.parallel, record)
    if isinstance(step, Land):
        record = record.after(good=step.count if _land(replies, line[: step.count]) else 0)
    elif isinstance(step, Eject):
        record = record.after(bad=1)
        _dismiss(replies, items, line[:1], _failure(line[0], results[1]))
    else:
        return _test(replies, items, line, {n: results.get(n) for n in sorted(step.trials)})
    state.recent_good, state.recent_bad = record.good, record.bad
    return True


def _demands(context: Context, item: QueueItem) -> CheckDemands:
    policy = read_policy(context, item.stack.trunk_tip).land
    return CheckDemands(by_trunk=item.stack.view.rules.checks, by_policy=policy.required_checks)


def _result(context: Context, place: Batched) -> Verdict:
    """Only the required checks count here, and nothing excuses them."""
    demands = _demands(context, place.item)
    required = [
        dataclasses.replace(check, more_to_come=False)
        for check in newest(context.forge.commit_checks(place.entry.commit))
        if is_named(demands.by_policy, check)
        or any(answers(rule, check.name) for rule in demands.by_trunk)
    ]
    return judge_checks(required, demands)


def _outcome(result: Verdict) -> CheckState:
    return "passed" if result.passes else "failed" if result.refused else "pending"


def _land(replies: Replies, places: Sequence[Batched]) -> bool:
    context = replies.session.context
    items = list({place.item.request.comment: place.item for place in places}.values())
    if not all(_still_holds(replies, item) for item in items):
        return False
    with context.scope.apart():
        context.admit((place.change.pull for place in places), items[0].stack.trunk)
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
        error = Refused(
            f"the bot may not push to {stack.trunk}", details=rejection.details, hint=hint
        )
        _dismiss(replies, items, places, rejection if isinstance(rejection, Denied) else error)
        return False
    return True


def _still_holds(replies: Replies, item: QueueItem) -> bool:
    """Read the command and gate the stack once more, just before trunk moves."""
    with replies.handling(item.request), marking_landed(replies, item.request, item.stack):
        authorise(replies, item)
        fresh = examine(replies, item.request, stack_of(replies, item.request))
        stop_at(replies.session, fresh, obstacles_to_joining(replies, fresh))
        return pins_of(fresh.stack) == pins_of(item.stack)
    return False


def _failure(place: Batched, result: Verdict) -> Refused:
    tested = linked(place.entry.commit)
    return Refused(
        f"#{place.change.number} fails on top of {place.item.stack.trunk}, as {tested}",
        details=[f"{reason.text} {reason.remedy}" for reason in result.reasons if not reason.waits],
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
                raise Refused(error.message, details=error.details, hint=error.hint)


def _test(
    replies: Replies,
    items: Sequence[QueueItem],
    line: Sequence[Batched],
    trials: Mapping[int, Verdict | None],
) -> bool:
    """Keep or start these trials, of which the new ones have no result."""
    now, policy = int(clock.now()), replies.session.policy.bot
    replies.state.batch = entries = [
        msgspec.structs.replace(
            place.entry, started=(place.entry.started or now) if length in trials else None
        )
        for length, place in enumerate(line[: max(trials, default=0)], 1)
    ]
    details, hint = [], ""
    for length, result in trials.items():
        entry = entries[length - 1]
        tried = f"{numbered(one.number for one in entries[:length])} on `{trial_branch(entry)}`"
        if result and result.refused:
            details.append(f"Bisecting, since CI failed for {tried}.")
            continue
        details.append(f"Testing {tried}.")
        if result and all(reason.kind == "check-missing" for reason in result.reasons):
            hint = hint or slow_start(entry.started)
        if result and now - (entry.started or now) > policy.timeout_seconds:
            late = f"its batch did not finish within {policy.timeout}"
            reasons = [reason.text for reason in result.reasons]
            _dismiss(replies, items, line[:length], Refused(late, details=reasons, hint=hint))
            return True
    _report(replies, items, line, Answer("waiting", "", tuple(details), hint))
    return False


def _report(
    replies: Replies, items: Sequence[QueueItem], line: Sequence[Batched], trials: Answer
) -> None:
    tested = {entry.number for entry in replies.state.batch}
    standing = {place.change.number for place in line}
    for item in items:
        answer, numbers = queued(replies, item.request), pins_of(item.stack).keys()
        if numbers & tested:
            answer = replace(trials, headline=answer.headline)
        elif not numbers <= standing:
            answer = replace(answer, details=("It conflicts with a change that is ahead of it.",))
        replies.note(item.request, answer)
