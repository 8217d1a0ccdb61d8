"""Reads CI's results on the queue's trials, and keeps count of how flaky and how slow CI is.

A pass is never stored, since the state could be forged: every tick reads it from the checks. A run
that gave no verdict is no evidence, and is pushed again. But a change can itself keep CI from
answering, so after two such runs trunk is pushed along with it, to tell that from an outage.
"""

from collections.abc import Collection, Iterable, Sequence

from stacktool import clock
from stacktool.bot.queue.items import SLOW_START
from stacktool.bot.queue.lines import BuiltLine
from stacktool.bot.queue.plan import Line, Odds, TrunkStanding, is_trunk_red
from stacktool.bot.tick import Tick
from stacktool.policy.checks import demanded, judge_checks, missing_required, newest
from stacktool.policy.globs import names
from stacktool.policy.verdicts import Verdict
from stacktool.read.queries import existing_tip
from stacktool.stack.markdown import code
from stacktool.stack.pulls import Check
from stacktool.values import replace
from stacktool.workspace.bot_state import BatchEntry, FailedRun, Trial, TrunkTrial, folder_for

STALLS_ALONE = 2
"""After this many runs without a verdict, trunk is tested beside the trial."""
_RETEST_TRUNK = 3600
"""A red trunk can turn green with no new commit, when something that its CI needs is back."""
_LONGEST_BACKOFF = 6
_SKEW = 60
_MAX_CHECKS = 200
_MAX_DETAILS = 10
_MAX_FAILURES = 10
_KNOWN_FLAKY = Odds(good=17, bad=3)


class Trials:
    """The queue's trials, seen through the checks that one round has read in bulk."""

    def __init__(self, tick: Tick) -> None:
        self._tick, self._state, self._lanes = tick, tick.state, tick.lanes
        self._checks, self._policy = tick.bulk.checks, tick.policy.bot
        self._tip = existing_tip(tick.view)
        self._stalled: set[tuple[str, tuple[str, ...]]] = set()

    def trunk(self, lane: str) -> TrunkTrial:
        """Return a lane's trial of trunk by itself, which starts anew when trunk moves in it."""
        state = self._state.lane(lane)
        if not (state.trunk and self._follow_trunk(lane, state.trunk)):
            state.trunk = TrunkTrial(commit=self._tip, tip=self._tip, lanes=(lane,))
        return state.trunk

    def trunks(self, lanes: Collection[str]) -> list[TrunkTrial]:
        """Return trunk's trial in each of these lanes that has checks, the most failed first."""
        demands = {lane: self._lanes.demands([lane]) for lane in sorted(lanes)}
        tested = [lane for lane, one in demands.items() if one.by_trunk or one.by_policy]
        return sorted(map(self.trunk, tested or demands), key=lambda one: -len(one.failures))

    def red_lanes(self) -> frozenset[str]:
        """Return the lanes whose checks trunk seems to fail by itself."""
        return frozenset(
            lane
            for lane in self._lanes.all
            if (trunk := self.trunk(lane)).failures
            and is_trunk_red(
                Line(0, failures={0: self._odds(trunk.failures)}, trunk=_failed_standing(trunk))
            )
        )

    def record_results(self) -> bool:
        """Record the verdicts that have come in, and return whether there is anything to act on."""
        if not self._checks:
            return False
        known = {lane: state.trunk for lane, state in self._state.lanes.items()}
        self._state.lanes = {lane: self._state.lane(lane) for lane in self._lanes.all}
        has_news = False
        for trunk in self.trunks(self._lanes.all):
            is_new = trunk is not known.get(trunk.lanes[0])
            has_news |= self._record_trunks_own_ci(trunk, is_new=is_new)
            if trunk.is_running and self._record_result(trunk):
                has_news = True
                if self.has_passed(trunk):
                    trunk.settled, trunk.stalls = True, 0
                    self._learn(trunk.failures, trunk)
                    trunk.passed, trunk.failures = clock.now(), []
        for entry in (entry for entry in self._state.batch if entry.started is not None):
            has_news |= self._record_result(entry) | self._record_silence(entry)
            if self.is_stalled(entry) and self._has_trunk_answered_beside(entry):
                self._stalled.remove((entry.commit, entry.lanes))
                self._fail(entry, (), [reason.text for reason in self.verdict(entry).reasons])
        return has_news

    def line(self, built: BuiltLine) -> Line:
        """Summarise a line's trials, and trunk's in its lanes, as a `Line` for `decide`."""
        trunks, places = self.trunks(built.lanes), dict(enumerate(built.places, 1))
        entries = dict(enumerate(built.entries, 1))
        failures = {n: one.failures for n, one in enumerate([trunks[0], *built.entries])}
        running = {n for n, entry in entries.items() if entry.is_running}
        return Line(
            waiting=len(entries),
            running=frozenset(running | {0 for trunk in trunks if trunk.is_running}),
            passed=frozenset(n for n, entry in entries.items() if self.has_passed(entry)),
            failures={n: self._odds(runs) for n, runs in failures.items() if runs},
            trunk=self._trunk_standing(built),
            urgent=built.urgent_ends,
            has_revert=any(place.item.rank == "revert" for place in built.places),
            is_trunk_due=any(retest_time(one) <= clock.now() for one in trunks if one.failures),
            alibis={
                n: self._odds(
                    run
                    for entry in built.entries[n - 1 :]
                    for run in entry.failures
                    if place.lanes.isdisjoint(run.lanes)
                )
                for n, place in places.items()
            },
            suspects={n: self._odds(r) for n, p in places.items() if (r := p.earlier_failures)},
            bystanders=built.bystanders,
        )

    def push(self, trial: Trial, now: float) -> None:
        """Mark the trial as started at `now`. Its branch is pushed when the state is next saved."""
        trial.stalls += self.is_stalled(trial)
        trial.pushes = max(trial.pushes, trial.started is not None) + 1
        trial.started, trial.settled, trial.folder = now, False, folder_for(trial.lanes)
        trial.counted += self._uncounted_results(trial, self._required(trial.commit, trial.lanes))

    def landed(self, line: BuiltLine, count: int) -> None:
        """Record that a line's first changes have landed.

        Their failures were flakes, and trunk is green in their lanes.
        """
        places, entries = line.places[:count], line.entries[:count]
        flakes = [run for one in places for run in one.failures]
        self._learn(flakes, *filter(self.has_passed, entries))
        tip = places[-1].commit
        for lane in entries[-1].lanes:
            trunk = TrunkTrial(commit=tip, tip=tip, lanes=(lane,), passed=clock.now())
            self._state.lane(lane).trunk = trunk

    def verdict(self, trial: Trial) -> Verdict:
        """Judge the trial by the checks that its lanes need. Nothing excuses one of those."""
        required = self._required(trial.commit, trial.lanes)
        has_run = self.has_begun(trial)
        return judge_checks(required if has_run else [], self._lanes.demands(trial.lanes))

    def has_passed(self, trial: Trial) -> bool:
        """Return whether the trial was pushed, and has passed all the checks that it needs."""
        return trial.started is not None and self.has_begun(trial) and self.verdict(trial).passes

    def has_begun(self, trial: Trial) -> bool:
        """Return whether the trial's commit has any check that was not skipped."""
        return not all(check.skipped for check in self._checks.get(trial.commit, ()))

    def is_stalled(self, trial: Trial) -> bool:
        """Return whether this round has found that the trial's run will give no verdict."""
        return (trial.commit, trial.lanes) in self._stalled

    def usual_seconds(self, lanes: Iterable[str]) -> float | None:
        """Return how long the slowest of these lanes takes, or None while one is still untimed."""
        times = [self._state.lane(trunk.lanes[0]).ci_seconds for trunk in self.trunks([*lanes])]
        return None if None in times else max(filter(None, times), default=0)

    def _follow_trunk(self, lane: str, trial: TrunkTrial) -> bool:
        """Carry the trial over to trunk's tip, and return False if trunk has moved in its lane."""
        tick, old = self._tick, trial.tip
        trial.lanes = (lane,)
        if old == self._tip:
            return True
        if not (self._lanes.are_apart and tick.context.transport.can_get([old, self._tip])):
            return False
        if lane in tick.lanes_between(old, self._tip):
            return False
        trial.tip, trial.counted, trial.failures = self._tip, [], trial.failures[-_MAX_FAILURES:]
        return True

    def _record_result(self, trial: Trial) -> bool:
        """Record whether the trial newly failed or stalled. Return True if so, or if it passed."""
        if self.has_passed(trial):
            return True
        if trial.settled:
            return False
        required = self._required(trial.commit, trial.lanes)
        failed = [check for check in required if self._is_new_failure(trial, check)]
        if real := [check for check in failed if not check.cancelled]:
            self._fail(trial, real, _described(real))
            trial.counted += self._uncounted_results(trial, failed)
        elif self._is_overdue(trial, was_cancelled=bool(failed)):
            self._stalled.add((trial.commit, trial.lanes))
        return trial.settled or self.is_stalled(trial)

    def _record_silence(self, entry: BatchEntry) -> bool:
        """Record which checks the trial lacks that no trial has had, once the rest has ended.

        Return whether that is news.
        """
        own, before = newest(self._checks.get(entry.commit, ())), entry.silent
        trials = (one.commit for one in self._state.batch if one.started is not None)
        seen = [check for commit in trials for check in self._checks.get(commit, ())]
        has_ended = self.has_begun(entry) and not any(map(_is_under_way, own))
        missing = (name for name, _ in missing_required(seen, self._lanes.demands(entry.lanes)))
        entry.silent = tuple(
            name
            for name in dict.fromkeys(missing)
            if (has_ended or name in before)
            and not any(names(name, known) for known in self._state.checks)
        )
        return entry.silent != before

    def _record_trunks_own_ci(self, trunk: TrunkTrial, *, is_new: bool) -> bool:
        """Record a new pass or failure of a lane's checks on trunk's tip, and return True if so."""
        checks = self._required(self._tip, trunk.lanes)
        ended = [c for c in checks if c.state != "pending" and not (c.cancelled or c.skipped)]
        if failed := [
            c for c in ended if c.state == "failed" and _result_key(c) not in trunk.counted
        ]:
            which, details = tuple(check.name for check in failed), _described(failed)
            trunk.failures.append(
                FailedRun(at=clock.now(), checks=which, details=details, lanes=trunk.lanes)
            )
            trunk.counted += self._uncounted_results(trunk, failed)
            return True
        if judge_checks(checks, self._lanes.demands(trunk.lanes)).passes and (
            marks := self._uncounted_results(trunk, ended)
        ):
            trunk.passed = max(map(_end, ended)) if is_new else clock.now()
            trunk.counted, trunk.failures = trunk.counted + marks, []
            return True
        return False

    def _has_trunk_answered_beside(self, entry: BatchEntry) -> bool:
        """Return whether trunk was pushed along with the trial, and has passed in all its lanes."""
        return all(
            one.started == entry.started and one.settled and (one.passed or 0) > (one.started or 0)
            for one in self.trunks(entry.lanes)
        )

    def _is_overdue(self, trial: Trial, *, was_cancelled: bool) -> bool:
        """Return whether the trial has lacked a verdict so long that it should run again.

        A cancelled run with nothing pending is overdue at once, unless the trial has stalled often.
        The limit grows with its stalls.
        """
        usual, checks = self.usual_seconds(trial.lanes), newest(self._checks.get(trial.commit, ()))
        if any(map(_is_under_way, checks)):
            limit = min(self._policy.timeout_seconds, 1e9 if usual is None else 2 * usual + 600)
        elif was_cancelled and trial.stalls < STALLS_ALONE:
            return True
        else:
            # Some services say nothing of a run until it has ended.
            limit = max(SLOW_START, 1.5 * (usual or 0))
        backoff = min(1 + trial.stalls // 3, _LONGEST_BACKOFF)
        return bool(clock.now() - (trial.started or 0) > limit * backoff)

    def _is_new_failure(self, trial: Trial, check: Check) -> bool:
        """Return whether the check failed in the trial's latest run, and is uncounted."""
        is_recent = trial.pushes < 2 or check.order[0] >= (trial.started or 0) - _SKEW
        return check.state == "failed" and is_recent and _result_key(check) not in trial.counted

    def _fail(self, trial: Trial, checks: Sequence[Check], details: Sequence[str]) -> None:
        """Record a red run of the trial, in which these checks failed, and mark the run as over."""
        lanes = tuple(one for one in trial.lanes if demanded(checks, self._lanes.demands([one])))
        run = FailedRun(
            at=trial.started or 0,
            checks=tuple(check.name for check in checks),
            details=tuple(details[:_MAX_DETAILS]),
            lanes=lanes or trial.lanes,
        )
        trial.failures.append(run)
        trial.settled, trial.stalls = True, 0 if checks else trial.stalls

    def _required(self, commit: str, lanes: Collection[str]) -> list[Check]:
        """Return the newest run on the commit of each check that these lanes need."""
        checks = demanded(self._checks.get(commit, ()), self._lanes.demands(lanes))
        return [replace(check, more_to_come=False) for check in checks]

    def _uncounted_results(self, trial: Trial, checks: Sequence[Check]) -> list[str]:
        """Return the keys of those finished checks that the trial has not counted yet."""
        ended = (_result_key(check) for check in checks if check.state != "pending")
        return [mark for mark in ended if mark not in trial.counted]

    def _trunk_standing(self, line: BuiltLine) -> TrunkStanding:
        """Return how far trunk itself is cleared of causing the line's failures."""
        trunks = self.trunks(line.lanes)
        if trunks[0].failures:
            return _failed_standing(trunks[0])
        runs = [run for one in line.places for run in one.failures]
        for trunk in trunks:
            starts = [run.at for run in runs if trunk.lanes[0] in run.lanes]
            if starts and (trunk.passed or 0) <= min(starts):
                return "unproven"
        return "proven"

    def _odds(self, runs: Iterable[FailedRun]) -> list[Odds]:
        """Return for each run the odds of its least flaky failed check, since that tells most."""

        def of(name: str) -> Odds:
            """Return a check's record, counting one that the policy retries as flaky."""
            odds = Odds(*self._state.checks.get(name, ()))
            is_listed = any(names(pattern, name) for pattern in self._policy.retry)
            return max(odds, _KNOWN_FLAKY, key=_flake_rate) if is_listed else odds

        return [min(map(of, run.checks), key=_flake_rate, default=_KNOWN_FLAKY) for run in runs]

    def _learn(self, flakes: Sequence[FailedRun], *passed: Trial) -> None:
        """Update the checks' odds and each lane's usual time from these flakes and passes."""
        state = self._state
        outcomes = [(name, False) for flake in flakes for name in flake.checks]
        for trial in passed:
            outcomes += [(check.name, True) for check in self._required(trial.commit, trial.lanes)]
            for name in trial.lanes:
                lane, checks = state.lane(name), self._required(trial.commit, [name])
                took = max(max(map(_end, checks), default=0) - (trial.started or 0), 0)
                usual = took if lane.ci_seconds is None else lane.ci_seconds
                lane.ci_seconds = round(0.7 * usual + 0.3 * took)
        for name, is_pass in outcomes:
            odds = Odds(*state.checks.pop(name, ())).after(good=is_pass, bad=not is_pass)
            state.checks[name] = odds.good, odds.bad
        state.checks = dict([*state.checks.items()][-_MAX_CHECKS:])


def retest_time(trunk: TrunkTrial) -> float:
    """Return when a trunk that has failed is to be tested again: at once, and then every hour."""
    return trunk.failures[-1].at + (_RETEST_TRUNK if len(trunk.failures) > 1 else 0)


def has_failed_again(trunk: TrunkTrial) -> bool:
    """Return whether trunk has failed in two separate runs, and so is no flake.

    Two checks of one run can fail at different times, so the first rerun has to have ended too.
    """
    return len(trunk.failures) > 1 and not (trunk.is_running and trunk.pushes == 1)


def _failed_standing(trunk: TrunkTrial) -> TrunkStanding:
    """Return the standing of a trunk that has failed, which is better if it has also passed."""
    return "unproven" if trunk.passed else "suspect"


def _is_under_way(check: Check) -> bool:
    return check.state == "pending" or check.more_to_come


def _described(failed: Sequence[Check]) -> tuple[str, ...]:
    """Return a sentence for each of the first ten failed checks, with its URL."""
    lines = (f"The check {code(c.name)} failed{': ' + c.url if c.url else '.'}" for c in failed)
    return tuple(lines)[:_MAX_DETAILS]


def _result_key(check: Check) -> str:
    """Return a string that identifies one result of one run of a check."""
    return f"{check.order[0]:.0f} {check.order[1]} {check.state} {check.name}"


def _end(check: Check) -> float:
    """Return when the check ended, or when it started if its end is not known."""
    return max(check.order[0], check.ended)


def _flake_rate(odds: Odds) -> float:
    return odds.flake_rate
