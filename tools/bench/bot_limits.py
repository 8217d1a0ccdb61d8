"""A day of 300 pull requests through the real bot on the sandbox, against GitHub's hourly limits.

They arrive within twelve hours. The lanes, the bad changes and the flakes are those of `bot_lanes`,
but CI takes a third of the time, and the chores are as by default. Each pull request is approved
and asked for as it is opened, and then waits for its own checks. The bot ticks when something has
happened, at most once a minute, and every five minutes anyway. Other events could wake the
server in each idle minute, and for a burst of twenty ticks an hour. So those are also charged, at
the price of the last tick with no push.
"""

import random
import sys
from collections import Counter
from statistics import median

from stacktool import clock
from tools.bench.bot_day import HOUR, MINUTE, SWEEP, office, one_tick
from tools.bench.bot_lanes import FLAKY, HOURS, arrivals

PULLS, WORKDAY, SEED = 300, 12, 1000
BURST = 20
LIMITS = {"REST requests": 5000, "all requests": 5000, "GraphQL points": 5000, "comments": 500}
POLICY = '[bot]\nqueue = "batch"\nparallel = 8\nfreeze_label = "freeze"\n' + "".join(
    f'[bot.lanes.{lane}]\npaths = ["{lane}/**"]\nchecks = ["{lane}"]\n' for lane in HOURS
)


class Day:
    def __init__(self, bot, count):
        self.bot, self.origin, self.sandbox = bot, bot.origin, bot.sandbox
        self.changes, self.luck = arrivals(SEED, PULLS / WORKDAY, count), random.Random(SEED)
        self.asked, self.waits, self.ejected = {}, [], set()
        self.costs, self.quiet, self.ticks = [], [], 0
        for lane, hours in HOURS.items():
            self.origin.add_workflow(lane, paths=[f"{lane}/**"], duration=hours * HOUR / 3)
            self.origin.add_workflow(
                lane,
                on=["push"],
                branches=[f"stacktool/queue/**/{lane}/**"],
                duration=hours * HOUR / 3,
                verdict=lambda files, lane=lane: self._verdict(lane, files),
            )

    def _verdict(self, lane, files):
        is_broken = any(name.startswith(f"{lane}/bug") for name in files)
        # A trial has about two checks, which share its chance of a flake.
        return not is_broken and self.luck.random() >= FLAKY / 2

    def _arrive(self, change):
        kinds = {lane: "bug" if lane == change.breaks else "fine" for lane in change.lanes}
        files = {f"{lane}/{kind}-{change.number}": "text\n" for lane, kind in kinds.items()}
        number = self.bot.pull_request(f"Change{change.number}", files)
        self.bot.ask(number)
        self.asked[number] = change, clock.now()

    def run(self):
        start, coming = clock.now(), [*self.changes]
        seen, last, idle, waiting = None, 0, Counter(), 0
        while coming or waiting:
            while coming and coming[0].arrives * HOUR <= clock.now() - start:
                self._arrive(coming.pop(0))
            began = clock.now()
            events = len(coming), sum(bool(run.conclusion) for run in self.origin.runs)
            is_due = events != seen or began - last >= SWEEP
            if is_due:
                waiting, cost = self._tick()
                idle = idle if self.sandbox.traffic.pushes else cost
                seen, last = events, began
                self.costs.append((began, cost))
            is_hourly = (began - start) % HOUR < MINUTE
            self.quiet += [(began, idle)] * (1 - is_due + BURST * is_hourly)
            self.sandbox.clock.advance(max(began + MINUTE - clock.now(), 0))
        return self._figures(start)

    def _tick(self):
        result, _ = one_tick(self.bot)
        self.ticks += 1
        self.ejected |= {one.number for one in result.requests if one.cause}
        landed = (one.number for one in result.requests if one.summary.startswith("Merged"))
        self.waits += [clock.now() - self.asked[number][1] for number in landed]
        calls = self.sandbox.traffic.requests
        made = (one for one in calls if one.method == "POST" and one.path.endswith("/comments"))
        return result.waiting, Counter(
            {
                "REST requests": sum(call.kind == "rest" for call in calls),
                "all requests": len(calls),
                "GraphQL points": sum(call.points for call in calls),
                "comments": len([*made]),
                "queued": result.waiting,
            }
        )

    def _figures(self, start):
        bad = {number for number, (change, _) in self.asked.items() if change.breaks}
        assert not any("/bug" in name for name in self.origin.files("main")), "trunk went red"
        merged = {number for number in self.asked if self.origin.pulls[number].state == "merged"}
        assert merged | self.ejected == self.asked.keys(), "one was stranded"
        return {
            "landed": len(merged),
            "bad ones ejected": f"{len(self.ejected & bad)} of {len(bad)}",
            "good ones ejected": len(self.ejected - bad),
            "hours": round((clock.now() - start) / HOUR, 1),
            "ticks": self.ticks,
            "longest queue": max(cost["queued"] for _, cost in self.costs),
            "median minutes to land": round(median(self.waits) / MINUTE),
        } | {
            f"{kind} in the worst hour": f"{_worst_hour(self.costs, kind)} of {limit}, or "
            f"{_worst_hour(self.costs + self.quiet, kind)} with the quiet ticks"
            for kind, limit in LIMITS.items()
        }


def _worst_hour(costs, kind):
    starts = {since for since, _ in costs}
    return max(sum(c[kind] for at, c in costs if since <= at < since + HOUR) for since in starts)


def measure(count=PULLS):
    with office(POLICY) as (bot, _):
        return Day(bot, count).run()


if __name__ == "__main__":
    for name, figure in measure(*map(int, sys.argv[1:])).items():
        print(f"{name}: {figure}")
