"""What commands spend of GitHub's 5,000 GraphQL points an hour, as the sandbox charges them."""

from types import SimpleNamespace

import pytest

from stacktool import clock
from stacktool.workspace.lookout import Lookout

LONG = pytest.mark.long


def submit(ann, changes):
    ann.stack(*(f"Change {number}" for number in range(changes)))
    ann.run("submit", "--yes")


@pytest.fixture
def spent(sandbox):
    """What each query cost."""
    spent = []

    def count(call, phase):
        if phase == "after" and call.kind == "graphql" and call.reply.get("data"):
            cost = call.reply["data"].get("rateLimit", {"cost": 1})["cost"]
            spent.append(cost)

    sandbox.interceptors.append(count)
    return spent


@pytest.fixture
def for_an_hour(sandbox, monkeypatch, spent):
    """Lets a command wait for an hour, with `meanwhile` called at each pause, and then stops it."""

    def for_an_hour(meanwhile=lambda seconds: None):
        start = sandbox.clock.now()
        spent.clear()

        def sleep(seconds):
            sandbox.clock.advance(seconds)
            if sandbox.clock.now() - start > 3600:
                raise KeyboardInterrupt
            meanwhile(sandbox.clock.now() - start)

        monkeypatch.setattr(clock, "sleep", sleep)

    return for_an_hour


def test_after_its_plan_a_landing_asks_for_the_verdicts_of_two_changes_at_most(ann, sandbox):
    submit(ann, 4)

    ann.run("land", "--method", "merge")

    counts = [call.document.count("...Verdicts") for call in sandbox.traffic.reads]
    assert [count for count in counts if count] == [4, 2, 1, 2, 1, 2, 1, 1]


@LONG
def test_a_landing_costs_in_step_with_its_stack(ann, spent):
    submit(ann, 50)
    spent.clear()

    ann.run("land", "--method", "merge", "--yes")

    assert len(ann.trunk_log()) == 50
    assert sum(spent) <= 175


@pytest.mark.parametrize("cost", [2, 3, 15, 70, 139, 280])
@pytest.mark.parametrize("is_busy", [False, True], ids=["quiet", "busy"])
def test_no_hour_of_a_wait_costs_a_thousand_points(monkeypatch, cost, is_busy):
    forge, totals = SimpleNamespace(points=cost), [0]
    monkeypatch.setattr(clock, "now", lambda: 10.0 * len(totals))

    def glance():
        forge.points += 1
        return is_busy and clock.now()

    lookout, readings = Lookout(forge, 10), 0
    lookout.begin_after_reading(glance)
    while len(totals) < 3 * 360:
        totals.append(forge.points)
        if lookout.is_due(glance):
            forge.points, readings = forge.points + cost, readings + 1

    assert max(end - start for start, end in zip(totals, totals[360:], strict=False)) < 1000
    assert readings >= 3


@LONG
@pytest.mark.parametrize("changes", [10, 50])
def test_a_watch_lasts_the_hour_however_much_happens(ann, origin, spent, for_an_hour, changes):
    origin.add_workflow("lint", verdict=lambda files: False)
    submit(ann, changes)
    for_an_hour(lambda seconds: origin.comment(1, "bob", f"Still there after {seconds}s?"))

    ann.run("status", "--watch")

    assert sum(spent) < 1000


def test_a_quiet_watch_only_glances_and_still_shows_news_at_once(
    ann, origin, sandbox, spent, monkeypatch
):
    origin.add_workflow("slow", pending=True)
    submit(ann, 7)
    news = [lambda: None, lambda: None, origin.finish_runs, lambda: ann.amend("Change 6")]
    was_read = []

    def sleep(seconds):
        sandbox.clock.advance(seconds)
        was_read.append(max(spent) > 1)
        spent.clear()
        if not news:
            raise KeyboardInterrupt
        news.pop(0)()

    spent.clear()
    monkeypatch.setattr(clock, "sleep", sleep)

    # Not by `run`, whose checker would blame the command for the amended file.
    shown = ann._in_process(["status", "--watch", "--short"], ann.path).stdout

    assert len([line for line in shown.splitlines() if line]) == 3
    assert was_read == [True, False, False, True, True]


@LONG
def test_a_landing_that_waits_lasts_the_hour(ann, origin, spent, for_an_hour):
    origin.add_workflow("slow", pending=True)
    submit(ann, 50)
    for_an_hour(lambda seconds: origin.comment(1, "bob", f"Still there after {seconds}s?"))

    ann.run("land", "--wait", "--yes", "--timeout", "59m", status=4)

    assert sum(spent) < 1000
