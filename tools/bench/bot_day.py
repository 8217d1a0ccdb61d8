"""A busy day through the real bot, on the sandbox's clock, and the cost of a tick while it waits.

As under the server, the bot ticks when something has happened, at most once a minute, and every
five minutes anyway. A busier repository would wake it in each other slot too, so those are charged
at the price of the last tick that found nothing new.
"""

import contextlib
import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

from stacktool import clock
from stacktool.bot.cache import BotRepository, open_cache
from stacktool.bot.run import run_tick
from stacktool.errors import NotYet
from stacktool.progress import Silent
from stacktool.sandbox import Sandbox
from tools.harness.bot import Bot
from tools.harness.developer import Developer

STACKS = 30
BAD, FLAKY = 0.05, 0.15
MINUTE, HOUR = 60, 3600
CI, PACE, SWEEP, WORKDAY = 20 * MINUTE, MINUTE, 5 * MINUTE, 8 * HOUR
POLICY = """
[land]
required_checks = ["test"]
[bot]
queue = "batch"
parallel = 2
freeze_label = "freeze"
"""


@contextlib.contextmanager
def office(policy=POLICY):
    with tempfile.TemporaryDirectory() as root, Sandbox(Path(root, "forge")) as sandbox:
        origin = sandbox.add_repository("acme/widgets")
        for login in ("mergebot", "ann", "bob", "cat"):
            origin.grant(login, "write")
        origin.commit("main", "cat", {".github/stacktool.toml": policy})
        Path(root, ".gitconfig").write_text("[stacktool]\nforge = github\n[core]\nfsync = none\n")
        bot = Bot(sandbox, origin, "mergebot", Path(root))
        with (
            mock.patch.dict(os.environ, {"HOME": root, **bot.env}),
            mock.patch.multiple(clock, now=sandbox.clock.now, sleep=sandbox.clock.advance),
        ):
            yield bot, Developer.with_clone(sandbox, origin, "ann", Path(root, "ann"))


def one_tick(bot, cache="cache"):
    """Its result, and its requests to the API and to git together."""
    traffic = bot.sandbox.traffic
    traffic.clear()
    try:
        with open_cache(BotRepository(bot.origin.clone_url, bot.path / cache), Silent()) as context:
            result = run_tick(context)
    except NotYet as waiting:
        result = waiting.result
    return result, len(traffic.requests) + len(traffic.git_connections)


def submit(bot, ann, files):
    """A stack with a change for each file, approved and asked for. Returns its numbers."""
    ann.git("fetch", "-q", "origin", "main")
    ann.git("reset", "-q", "--hard", "FETCH_HEAD")
    for name in files:
        ann.commit(f"Add {name}", {name: "text\n"})
    # Past the checker of promises, which the tests have, and which takes longer than the day.
    changes = ann._in_process(["submit", "--json"], ann.path).json["changes"]
    numbers = [change["number"] for change in changes]
    bot.approve(*numbers)
    bot.ask(numbers[-1])
    return numbers


def worst_hour(costs):
    return max(sum(c for at, c in costs if since <= at < since + HOUR) for since, _ in costs)


class Day:
    def __init__(self, bot, ann, seed):
        self.bot, self.ann, self.origin = bot, ann, bot.origin
        self.chance, self.luck = random.Random(seed), random.Random(f"CI {seed}")
        self.stacks, self.bad, self.flakes = [], set(), 0
        self.costs, self.charged, self.ejected, self.trials = [], [], set(), 0
        self.origin.add_workflow("test", duration=CI)
        branches = ["main", "stacktool/queue/**"]
        self.ci = self.origin.add_workflow(
            "test", on=["push"], branches=branches, duration=CI, verdict=self._verdict
        )
        arrivals = [(self.chance.uniform(0, WORKDAY), self._arrive) for _ in range(STACKS)]
        incidents = [
            (2 * HOUR, self._break_trunk),
            (2.75 * HOUR, self._revert),
            (4.5 * HOUR, self._stop_ci),
            (5.5 * HOUR, lambda: setattr(self.ci, "on", ["push"])),
            (6.5 * HOUR, self._freeze),
            (7.5 * HOUR, lambda: self.origin.close(self.freeze.number, "cat")),
        ]
        self.agenda = sorted(arrivals + incidents, key=lambda event: event[0])

    def _verdict(self, files):
        if any(name.startswith("bug") for name in files):
            return False
        is_flake = self.luck.random() < FLAKY
        self.flakes += is_flake
        return not is_flake

    def _arrive(self):
        kinds = ["bug" if self.chance.random() < BAD else "fine" for _ in range(3)]
        kinds = kinds[: self.chance.randint(1, 3)]
        files = [f"{kind}-{len(self.stacks)}-{at}" for at, kind in enumerate(kinds)]
        self.stacks.append(submit(self.bot, self.ann, files))
        self.bad |= {self.stacks[-1][-1]} if "bug" in kinds else set()

    def _break_trunk(self):
        self.culprit = self.bot.pull_request("Hurried", {"bug": "!\n"})
        self.origin.merge(self.culprit, "cat")

    def _revert(self):
        self.bot.ask(self.culprit, 'revert -m "It breaks trunk"')
        self.revert_asked = clock.now()

    def _stop_ci(self):
        """What is running hangs for good, and nothing starts."""
        self.ci.on = []
        for run in self.origin.runs:
            if run.event == "push" and not run.conclusion:
                run.check = mock.Mock(suite=run.check.suite, conclusion="lost")

    def _freeze(self):
        self.freeze = self.origin.open_issue("cat", "Release", labels=["freeze"])

    def run(self):
        sandbox, start, seen, last, idle_cost = self.bot.sandbox, clock.now(), None, 0, 0
        while clock.now() - start < 48 * HOUR:
            while self.agenda and self.agenda[0][0] <= clock.now() - start:
                self.agenda.pop(0)[1]()
            began, events = clock.now(), self._events()
            if events != seen or began - last >= SWEEP:
                result, cost = self._tick()
                if not (self.agenda or result.waiting):
                    break
                has_written = sandbox.traffic.writes or sandbox.traffic.pushes
                idle_cost = cost if events == seen and not has_written else idle_cost
                seen, last = None if has_written else events, began
            else:
                self.charged.append((began, idle_cost))
            sandbox.clock.advance(max(began + PACE - clock.now(), 0))
        return self._figures(start)

    def _events(self):
        return len(self.agenda), sum(bool(run.conclusion) for run in self.origin.runs)

    def _tick(self):
        began, (result, cost) = clock.now(), one_tick(self.bot)
        self.costs.append((began, cost))
        self.trials += result.ci_runs
        self.ejected |= {one.number for one in result.requests if one.cause}
        if any(one.summary.startswith("Reverted") for one in result.requests):
            self.revert_took = clock.now() - self.revert_asked
        return result, cost

    def _figures(self, start):
        origin, ejected = self.origin, self.ejected
        moves = [u.new for u in origin.ref_log if u.branch == "main" and u.who == "mergebot"]
        green = {run.sha for run in origin.runs if run.conclusion == "success"}
        states = Counter(origin.pulls[n].state for stack in self.stacks for n in stack)
        good = {stack[-1] for stack in self.stacks} - self.bad
        assert set(moves) <= green, "trunk moved to a commit that had not passed"
        assert not any(name.startswith("bug") for name in origin.files("main"))
        assert all(origin.pulls[n].state == "merged" for n in good - ejected), "one was stranded"
        return {
            "landed": states["merged"],
            "flakes": self.flakes,
            "bad stacks ejected": f"{len(ejected & self.bad)} of {len(self.bad)}",
            "good stacks ejected": len(ejected - self.bad),
            "trials": self.trials,
            "minutes for the revert": round(self.revert_took / MINUTE),
            "hours": round((clock.now() - start) / HOUR, 1),
            "requests in the worst hour": worst_hour(self.costs),
            "with every slot charged": worst_hour(self.costs + self.charged),
        }


def idle(stacks, size):
    """With an empty cache, as on Actions."""
    with office() as (bot, ann):
        bot.origin.add_workflow("test")
        bot.origin.add_workflow("test", on=["push"], branches=["stacktool/queue/**"], pending=True)
        for stack in range(stacks):
            submit(bot, ann, [f"{stack}-{at}" for at in range(size)])
        for _ in range(30):
            bot.sandbox.clock.advance(11 * MINUTE)
            one_tick(bot)
            if not bot.sandbox.traffic.pushes:
                break
        result, cost = one_tick(bot, "empty")
        assert result.waiting == stacks
        return cost


def measure(seed):
    with office() as (bot, ann):
        return Day(bot, ann, seed).run()


if __name__ == "__main__":
    parts = sys.argv[1:] or ["idle", "1"]
    for part in parts:
        if part == "idle":
            for stacks in (20, 100):
                print(f"A tick with {stacks} stacks of two waiting: {idle(stacks, 2)} requests")
        else:
            print(f"Day {part}: {measure(int(part))}")
