import pytest

from tests.bot.chores.robot import DAY

POLICY = """
    [bot.stale]
    days = 30
    close_after = 7
    exempt_labels = ["no-stale"]
"""


@pytest.fixture
def after(robot, sandbox):
    robot.configure(POLICY)

    def after(days):
        sandbox.clock.advance(days * DAY)
        return robot.tick()

    return after


def labelled(origin):
    return [number for number, pull in origin.pulls.items() if "stale" in pull.labels]


def test_a_resting_stack_is_warned_and_then_closed_top_first(robot, origin, after, three, layout):
    three()
    assert after(0) == []
    origin.report_check(robot.head(1), "test")
    origin.comment(2, "dependabot[bot]", "Beep.")
    assert after(29) == ["#1 report: post"]

    after(2)
    assert labelled(origin) == [1, 2, 3]
    assert robot.comments(3) == [
        "<!-- stacktool:stale -->\nThis stack has had no activity for 30 days. It will be closed "
        "in 7 days. A comment, a review or a push on any of its pull requests keeps it open. "
        "The label **no-stale** keeps it open for good."
    ]
    robot.check_rests()

    origin.delete_branch("stacktool/state", "cat")
    assert after(6) == []
    assert after(2) == ["#3 stale: close", "#2 stale: close", "#1 stale: close"]
    assert "gh/ann/1/head" in origin.branches()
    robot.check_rests()


def test_activity_anywhere_in_the_stack_clears_it(robot, origin, after, three):
    ann = three()
    after(31)
    origin.comment(1, "bob", "I will look.")
    assert after(8) == [f"#{number} stale: remove stale" for number in (1, 2, 3)]

    assert len(after(23)) == 6
    ann.amend("Describe it", {"docs/guide.md": "more\n"})
    ann.run("submit")
    after(8)
    assert labelled(origin) == []
    origin.delete_branch("stacktool/state", "cat")
    after(8)
    assert len(origin.open_pulls()) == 3


def test_an_exempt_label_protects_the_whole_stack(robot, origin, after, three):
    three()
    origin.label(2, "bob", "No-Stale")
    origin.label(3, "bob", "stale")
    assert after(100) == []
    origin.unlabel(2, "bob", "no-stale")
    assert after(29) == []
    after(2)
    assert labelled(origin) == [1, 2, 3]
