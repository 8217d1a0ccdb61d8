"""Reads CI's results on a lane's trials, and keeps count of how flaky and how slow CI is.

A pass is never stored, since the state could be forged: every tick reads it from the checks. A run
that gave no verdict is no evidence, and is pushed again. But a change can itself keep CI from
answering, so after two such runs trunk is pushed along with it, to tell that from an outage.
"""

from collections.abc import Sequence

from stacktool import clock
from stacktool.bot.queue.items import SLOW_START
from stacktool.bot.queue.plan import Line, Odds, TrunkStanding
from stacktool.bot.tick import Tick
from stacktool.policy.checks import CheckDemands, answers, is_named, judge_checks, newest
from stacktool.policy.globs import names
from stacktool.policy.verdicts import Verdict
from stacktool.read.queries import existing_tip
from stacktool.stack.markdown import code
from stacktool.stack.pulls import Check
from stacktool.values import replace
from stacktool.workspace.bot_state import BatchEntry, FailedRun, LaneState, Trial, TrunkTrial

STALLS_ALONE = 2
"""After this many runs without a verdict, trunk is tested beside the trial."""
_LONGEST_BACKOFF = 6
_SKEW = 60
_MAX_CHECKS = 200
_MAX_DETAILS = 10
_KNOWN_FLAKY = Odds(good=17, bad=3)


class Trials:
    """The trials of one lane, seen through the checks that the round has read in bulk."""

    def __init__(self, tick: Tick, lane: LaneState) -> None:
        self._lane, self._state = lane, tick.state
        self._checks, self._policy = tick.bulk.checks, tick.policy.bot
        self._tip = existing_tip(tick.view)
        self._demands = CheckDemands(tick.view.rules.checks, tick.policy.land.required_checks)
        self.passed: set[str] = set()
        self.stalled: set[str] = set()

    @property
    def trunk(self) -> TrunkTrial:
        """The trial of trunk by itself, which starts anew whenever trunk's tip has moved."""
        if not (self._lane.trunk and self._lane.trunk.tip == self._tip):
            self._lane.trunk = TrunkTrial(commit=self._tip, tip=self._tip)
        return self._lane.trunk

    @property
    def has_trunk_failed_again(self) -> bool:
        """Whether trunk has failed in two separate runs, and so is no flake.

        Two checks of one run can fail at different times, so the first rerun has to have ended too.
        """
        trunk = self.trunk
        return len(trunk.failures) > 1 and not (trunk.is_running and trunk.pushes == 1)

    def record_results(self) -> bool:
        """Record the verdicts that have come in, and return whether there is anything to act on."""
        if not self._checks:
            return False
        has_news = self._record_trunks_own_ci()
        trunk = self.trunk
        if trunk.is_running and self._record_result(trunk):
            has_news = True
            if trunk.commit in self.passed:
                trunk.settled, trunk.stalls = True, 0
                self._learn(trunk.failures, trunk)
                trunk.passed, trunk.failures = clock.now(), []
        for entry in self._lane.batch:
            has_news |= entry.started is not None and self._record_result(entry)
            has_answered = trunk.settled and (trunk.passed or 0) > (trunk.started or 0)
            if entry.commit in self.stalled and trunk.started == entry.started and has_answered:
                self.stalled.remove(entry.commit)
                self._fail(entry, (), [reason.text for reason in self.verdict(entry).reasons])
        return has_news

    def line(self, entries: Sequence[BatchEntry], urgent: Sequence[int]) -> Line:
        """Summarise trunk's trial and those of `entries` as the pure `Line` that `decide` takes."""
        trials = dict(enumerate([self.trunk, *entries]))
        return Line(
            waiting=len(entries),
            running=frozenset(n for n, trial in trials.items() if trial.is_running),
            passed=frozenset(n for n, trial in trials.items() if n and trial.commit in self.passed),
            failures={n: [*map(self._odds, t.failures)] for n, t in trials.items() if t.failures},
            trunk=self._trunk_standing([f for trial in trials.values() for f in trial.failures]),
            urgent=tuple(urgent),
        )

    def push(self, trial: Trial, now: float) -> None:
        """Mark the trial as started at `now`. Its branch is pushed when the state is next saved."""
        trial.stalls += trial.commit in self.stalled
        trial.pushes = max(trial.pushes, trial.started is not None) + 1
        trial.started, trial.settled = now, False
        trial.counted += self._uncounted_results(trial, self._required(trial.commit))

    def landed(self, entries: Sequence[BatchEntry]) -> None:
        """Record that these entries landed: their failures were flakes, and trunk is green."""
        failures = [failure for entry in entries for failure in entry.failures]
        self._learn(failures, *(entry for entry in entries if entry.commit in self.passed))
        tip = entries[-1].commit
        self._lane.trunk = TrunkTrial(commit=tip, tip=tip, passed=clock.now())

    def verdict(self, trial: Trial) -> Verdict:
        """Judge the trial by the required checks on its commit. Nothing excuses one of those."""
        required = self._required(trial.commit) if self.has_begun(trial) else []
        return judge_checks(required, self._demands)

    def has_begun(self, trial: Trial) -> bool:
        """Return whether the trial's commit has any check that was not skipped."""
        return not all(check.skipped for check in self._checks.get(trial.commit, ()))

    def _record_result(self, trial: Trial) -> bool:
        """Record whether the trial passed, newly failed or stalled, and return True if so."""
        if self.verdict(trial).passes:
            self.passed.add(trial.commit)
            return True
        if trial.settled:
            return False
        failed = [c for c in self._required(trial.commit) if self._is_new_failure(trial, c)]
        if real := [check for check in failed if not check.cancelled]:
            self._fail(trial, [check.name for check in real], _described(real))
            trial.counted += self._uncounted_results(trial, failed)
        elif self._is_overdue(trial, was_cancelled=bool(failed)):
            self.stalled.add(trial.commit)
        return trial.settled or trial.commit in self.stalled

    def _record_trunks_own_ci(self) -> bool:
        """Record a new pass or failure of CI on trunk's tip, and return True if so."""
        is_new = not self._lane.trunk or self._lane.trunk.tip != self._tip
        trunk, checks = self.trunk, self._required(self._tip)
        ended = [c for c in checks if c.state != "pending" and not (c.cancelled or c.skipped)]
        if failed := [
            c for c in ended if c.state == "failed" and _result_key(c) not in trunk.counted
        ]:
            which = tuple(check.name for check in failed)
            trunk.failures.append(
                FailedRun(at=clock.now(), checks=which, details=_described(failed))
            )
            trunk.counted += self._uncounted_results(trunk, failed)
            return True
        if judge_checks(checks, self._demands).passes and (
            marks := self._uncounted_results(trunk, ended)
        ):
            trunk.passed = max(map(_end, ended)) if is_new else clock.now()
            trunk.counted, trunk.failures = trunk.counted + marks, []
            return True
        return False

    def _is_overdue(self, trial: Trial, *, was_cancelled: bool) -> bool:
        """Return whether the trial has lacked a verdict so long that it should run again.

        A cancelled run with nothing pending is overdue at once, unless the trial has stalled often.
        The limit grows with its stalls.
        """
        usual, checks = self._lane.ci_seconds, newest(self._checks.get(trial.commit, ()))
        if any(check.state == "pending" or check.more_to_come for check in checks):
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

    def _fail(self, trial: Trial, checks: Sequence[str], details: Sequence[str]) -> None:
        """Record a red run of the trial, in which these checks failed, and mark the run as over."""
        said = tuple(details[:_MAX_DETAILS])
        trial.failures.append(FailedRun(at=trial.started or 0, checks=tuple(checks), details=said))
        trial.settled, trial.stalls = True, 0 if checks else trial.stalls

    def _required(self, commit: str) -> list[Check]:
        """Return the newest run of each required check on the commit."""
        return [
            replace(check, more_to_come=False)
            for check in newest(self._checks.get(commit, ()))
            if is_named(self._demands.by_policy, check)
            or any(answers(rule, check.name) for rule in self._demands.by_trunk)
        ]

    def _uncounted_results(self, trial: Trial, checks: Sequence[Check]) -> list[str]:
        """Return the keys of those finished checks that the trial has not counted yet."""
        ended = (_result_key(check) for check in checks if check.state != "pending")
        return [mark for mark in ended if mark not in trial.counted]

    def _trunk_standing(self, failures: Sequence[FailedRun]) -> TrunkStanding:
        """Return how far trunk itself is cleared of causing these failures."""
        trunk = self.trunk
        if trunk.failures:
            return "unproven" if trunk.passed else "suspect"
        first = min((failure.at for failure in failures), default=0)
        return "proven" if (trunk.passed or 0) > first else "unproven"

    def _odds(self, failure: FailedRun) -> Odds:
        """Return the odds of the run's least flaky failed check, since that tells most."""

        def of(name: str) -> Odds:
            """Return a check's record, counting one that the policy retries as flaky."""
            odds = Odds(*self._state.checks.get(name, ()))
            is_listed = any(names(pattern, name) for pattern in self._policy.retry)
            return max(odds, _KNOWN_FLAKY, key=_flake_rate) if is_listed else odds

        return min(map(of, failure.checks), key=_flake_rate, default=_KNOWN_FLAKY)

    def _learn(self, flakes: Sequence[FailedRun], *passed: Trial) -> None:
        """Update the checks' odds and a run's usual length from these flakes and passes."""
        state = self._state
        outcomes = [(name, False) for flake in flakes for name in flake.checks]
        for trial in passed:
            checks = self._required(trial.commit)
            outcomes += [(check.name, True) for check in checks]
            if trial.started is None:
                continue
            took = max(max(map(_end, checks)) - trial.started, 0)
            usual = took if self._lane.ci_seconds is None else self._lane.ci_seconds
            self._lane.ci_seconds = round(0.7 * usual + 0.3 * took)
        for name, is_pass in outcomes:
            odds = Odds(*state.checks.pop(name, ())).after(good=is_pass, bad=not is_pass)
            state.checks[name] = odds.good, odds.bad
        state.checks = dict([*state.checks.items()][-_MAX_CHECKS:])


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
