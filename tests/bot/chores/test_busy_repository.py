from stacktool.bot.chores import budget as shift
from stacktool.bot.chores import state as ledger
from stacktool.sandbox import Fault
from tests.bot.chores.robot import DAY

EVERYTHING = """
    [bot]
    retry = ["network"]
    reviewers = true
    [bot.labels]
    python = ["**/*.py"]
    [bot.cc]
    python = ["bob"]
    [bot.stale]
    days = 60
"""


def open_pulls(origin, count):
    commit = origin.commit("work", "ann", {"work.py": "work\n"})
    for index in range(count):
        origin.bare.write(f"refs/heads/work-{index}", commit)
        origin.open_pull("ann", f"work-{index}")
    return commit


def test_a_thousand_old_pull_requests_are_left_in_peace(robot, origin, three, sandbox):
    origin.report_check(open_pulls(origin, 1000), "test", None)
    robot.configure(EVERYTHING, {"CODEOWNERS": "* @cat\n"})
    sandbox.clock.advance(8 * DAY)
    three()
    origin.report_check(robot.head(1002), "test", "failure")

    assert {line.split()[0] for line in robot.tick()} <= {"#1001", "#1002", "#1003"}
    robot.check_rests()

    origin.comment(500, "bob", "Still wanted?")
    assert robot.tick() == [
        "#500 labels: add python",
        "#500 reviewers: ask cat",
        "#500 cc: @bob",
        "#500 report: post",
    ]


def test_a_check_that_ends_on_a_long_untouched_pull_request_is_noticed(robot, origin, sandbox):
    slow = origin.commit("slow", "ann", {"slow.py": "slow\n"})
    origin.open_pull("ann", "slow")
    origin.report_check(slow, "one", None)
    origin.report_check(slow, "two", None)
    robot.tick()
    sandbox.clock.advance(60)
    open_pulls(origin, 200)
    robot.tick()

    origin.report_check(slow, "one")
    assert robot.tick() == ["#1 report: update"]
    assert robot.headline(1) == "⏳ No failures, 1 pending"


def test_a_backlog_is_spread_over_ticks_and_hours(robot, origin, sandbox, monkeypatch):
    monkeypatch.setattr(shift, "WRITES_A_TICK", 2)
    monkeypatch.setattr(ledger, "WRITES_AN_HOUR", 3)
    origin.report_check(open_pulls(origin, 4), "test")
    planned = robot.run("--dry-run", "--json")
    assert len(planned.json["chores"]) == 2
    assert "2 pull requests will be done in later runs" in planned.stderr
    assert not sandbox.traffic.writes and not sandbox.traffic.pushes

    assert [len(robot.tick()) for _ in range(3)] == [2, 1, 0]
    sandbox.clock.advance(3600)
    assert len(robot.tick()) == 1
    assert [len(robot.comments(number)) for number in origin.pulls] == [1, 1, 1, 1]
    robot.check_rests()


def test_one_broken_pull_request_does_not_stop_the_others(robot, origin, sandbox):
    origin.report_check(open_pulls(origin, 3), "test")
    locked = Fault(403, {"message": "Unable to create comment because issue is locked."})
    trap = sandbox.trap(locked, times=99, match=lambda call: "/issues/2/comments" in call.path)

    [problem] = robot.run("--json").json["problems"]

    assert problem["number"] == 2 and "issue is locked" in problem["text"]
    assert [len(robot.comments(number)) for number in origin.pulls] == [1, 0, 1]
    robot.check_rests()
    sandbox.interceptors.remove(trap)
    sandbox.clock.advance(3600)
    assert robot.tick() == ["#2 report: post"]
