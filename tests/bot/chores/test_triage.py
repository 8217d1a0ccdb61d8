import pytest

from stacktool.policy import triage as sorting
from stacktool.policy.triage import Evidence, broken_on_trunk, triage
from stacktool.stack.pulls import Check


def run(run_id, state="failed", source="CI (pull_request)", **more):
    return Check("test", state, order=(run_id, 0), source=source, run_id=run_id, **more)


def said(summary="", *errors, outcome="failure"):
    return Evidence(outcome, summary, frozenset(("t.py", error) for error in errors))


def words(checks, lower, evidence):
    tested = [sorting.Tested(number or None, "", [one]) for number, one in enumerate(lower)]
    failures = triage(checks, tested, (), evidence)
    return [f"from #{one.below}" if one.below else one.kind.replace("-", " ") for one in failures]


@pytest.mark.parametrize(
    ("ours", "trunks", "expected"),
    [
        (said(), said(), "broken on trunk"),
        (said("", "a"), said("", "a", "b"), "broken on trunk"),
        (said("1 failed, 8 passed in 3.1s"), said("1 failed, 7 passed in 2s"), "broken on trunk"),
        (said("Failing after 3m"), said("Failing after 1m 20s"), "broken on trunk"),
        (said("", "a", "b"), said("", "a"), "new"),
        (said("", "assert 1 == 2"), said("", "assert 1 == 3"), "new"),
        (said("2 failed", "a"), said("1 failed", "a"), "new"),
        (said(), said(outcome="timed_out"), "new"),
        (said(), None, "new"),
        (None, said(), "new"),
    ],
)
def test_trunk_is_blamed_only_for_the_same_failure(ours, trunks, expected):
    assert words([run(2)], [run(1, source="CI (push)")], {2: ours, 1: trunks}) == [expected]


@pytest.mark.parametrize(
    ("lower", "expected"),
    [
        ([run(1, "passed"), run(2), run(3)], "from #1"),
        ([run(1, "passed"), run(2), run(3, "pending")], "from #1"),
        ([run(1), run(2, "passed"), run(3)], "from #2"),
        ([run(1), run(2), run(3, "passed")], "new"),
        ([run(1, cancelled=True)], "new"),
        ([run(1, source="Nightly (push)")], "new"),
        ([run(1, app_id=7)], "new"),
    ],
)
def test_a_failure_is_followed_down_until_the_trail_ends(lower, expected):
    assert words([run(9)], lower, dict.fromkeys(range(10), said())) == [expected]


def test_only_a_pass_after_a_real_failure_is_flaky():
    assert words([run(1), run(2, "passed")], [], {}) == ["flaky"]
    assert words([run(1, cancelled=True), run(2, "passed")], [], {}) == []
    assert words([run(1, "passed"), run(2)], [], {}) == ["new"]


def test_a_namesake_that_fails_anew_spoils_the_excuse():
    trunk, evidence = [sorting.Tested(None, "", [run(1)])], dict.fromkeys(range(4), said())
    assert broken_on_trunk(triage([run(2)], trunk, (), evidence)) == {"test"}
    both = [run(2), run(3, source="GPU (pull_request)")]
    assert broken_on_trunk(triage(both, trunk, (), evidence)) == set()


def test_land_excuses_a_broken_trunk_only_where_it_may(robot, origin, clone, sandbox):
    trunk = robot.configure("[land]\nexcuse_broken_trunk = true")
    origin.report_check(trunk, "test", "failure", summary="test_io failed")
    ann = clone("ann")
    ann.submit("Add parser")
    origin.report_check(robot.head(1), "test")
    ann.run("land", "--dry-run")
    when_green = len(sandbox.traffic.requests)

    origin.report_check(robot.head(1), "test", "failure", summary="test_parser failed")
    assert "`test` failed" in ann.run("land", status=3).output
    origin.report_check(robot.head(1), "test", "failure", summary="test_io failed")
    ann.run("land", "--dry-run")
    assert len(sandbox.traffic.requests) == when_green + 3  # One is for the earlier attempts.

    origin.protect("main", checks=["test"])
    assert "rules require it" in ann.run("land", status=3).output
    origin.rules.clear()
    ann.run("land")
    assert f"excused: broken on trunk at {trunk[:7]}" in origin.pulls[1].comments[0].body
    assert ann.trunk_log()[-1] == "Add parser (#1)"


def test_status_shows_the_same_classes(robot, origin, three):
    trunk = robot.configure('[land]\nunstable_checks = ["gpu"]')
    ann = three()
    for name, commits in {"old": [trunk, 1, 2], "low": [1, 2], "own": [2], "gpu": [2]}.items():
        for commit in commits:
            origin.report_check(commit if commit == trunk else robot.head(commit), name, "failure")
    for conclusion in ("failure", "success"):
        origin.report_check(robot.head(2), "net", conclusion)

    shown = " ".join(ann.run("status").stdout.split())
    change = ann.run("status", "--json").json["stacks"][0]["changes"][1]

    for text in ("own failed (new)", "low failed (from #1)", "(broken on trunk)", "flaky: net"):
        assert text in shown
    assert [(one["name"], one["kind"], one["below"]) for one in change["failing_checks"]] == [
        ("own", "new", None),
        ("gpu", "unstable", None),
        ("low", "from-below", 1),
        ("old", "broken-on-trunk", None),
    ]
