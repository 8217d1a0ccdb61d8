"""A reviewer whose approval a landing has cost is asked again."""

import pytest


@pytest.mark.parametrize("rule", ["dismiss_stale", "last_push_approval"])
def test_the_reviewer_finds_the_same_patch_in_their_inbox(ann, bob, origin, layout, rule):
    origin.settings.head_lag = 2
    origin.add_ruleset("main", pull_request=True, approvals=1, **{rule: True})
    ann.stack("A", "B")
    ann.run("submit", "--reviewer", "bob")
    bob.run("review", 2, "--stack", "--approve")

    run = ann.run("land", status=4)

    number = origin.open_pulls()[0].number
    assert f"Asked bob to approve #{number} again." in run.stdout
    [stack] = bob.run("inbox", "--json").json["stacks"]
    assert [(one["number"], one["news"]) for one in stack["changes"]] == [(number, "unchanged")]


def test_going_out_of_turn_asks_again_too(ann, origin, approve):
    origin.add_ruleset("main", pull_request=True, approvals=1, dismiss_stale=True)
    ann.submit("A", "B")
    approve(2)

    result = ann.run("land", "--only", "--json", status=4).json

    assert result["rerequested"] == [{"number": 2, "reviewer": "bob"}]
    approve(2)
    ann.run("land", "--only")
    assert ann.trunk_log() == ["B (#2)"]


def test_submit_asks_again_for_a_dismissed_approval_of_the_same_patch(ann, origin, policy):
    policy("approvals = 2")
    ann.submit("A")
    origin.dismiss(origin.review(1, "bob"), "ann")
    origin.review(1, "cat")

    assert "Next: stacktool submit --rerequest" in ann.run("status").stdout
    ann.run("submit", "--rerequest")

    assert origin.pulls[1].requested_reviewers == ["bob"]
