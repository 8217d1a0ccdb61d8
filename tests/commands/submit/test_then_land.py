"""The main road: submit a stack, and land it."""

import pytest


@pytest.mark.parametrize("method", ["auto", "merge", "push"])
def test_a_stack_lands_as_one_clean_commit_for_each_change(ann, bob, origin, layout, method):
    origin.settings.head_lag = 1
    ann.submit("A\n\nWhy A.", "B", "C")
    ann.amend("B")
    ann.run("submit")
    origin.review(1, "cat")

    bob.run("land", "#3", "--method", method)

    assert ann.trunk_log() == ["A (#1)", "B (#2)", "C (#3)"]
    assert ann.trunk_tree() == ann.tree()
    assert [pull.state for pull in origin.pulls.values()] == ["merged"] * 3
    assert ann.slots() == []
    assert ann.remote_git("log", "-1", "--format=%ae%n%B", "main~2").splitlines() == [
        ann.user.email,
        "A (#1)",
        "",
        "Why A.",
        "",
        f"Pull-Request: {origin.url}/pull/1",
        "Approved-by: cat",
    ]
    bob.run("land", "3")
    assert bob.wrote_nothing()


@pytest.mark.parametrize("method", ["merge", "push"])
def test_what_remains_is_retargeted_and_restacked(ann, origin, layout, method):
    ann.submit(*"ABC")
    origin.commit("main", "bob", {"news.txt": "news\n"})

    ann.run("land", "1", "--method", method)

    assert origin.pulls[2].base == ("main" if layout == "chain" else "gh/ann/2/base")
    assert origin.history.contains(origin.tip("gh/ann/2/head"), origin.tip("main"))
    assert ann.remote_git("rev-parse", "gh/ann/3/orig~2") == origin.tip("main")
    assert ann.table(3) == ["__->__ #3", "#2", "#1 (landed)"]
    assert not [branch for branch in ann.slots() if branch.startswith("gh/ann/1/")]

    assert "stacktool sync" in ann.run("submit", status=3).stderr
    ann.rebase()
    assert {change["action"] for change in ann.run("submit", "--json").json["changes"]} == {
        "unchanged"
    }
    ann.amend("C")
    ann.run("submit")
    assert ann.table(3) == ["__->__ #3", "#2", "#1 (landed)"]
    ann.run("land")
    assert ann.trunk_tree() == ann.tree()


def test_landing_by_push_takes_three_pushes_with_a_change_left_above(sandbox, ann, layout):
    ann.submit(*"ABCD")

    ann.run("land", "3", "--method", "push")

    assert len(sandbox.traffic.pushes) == 3


def test_landing_head_refuses_edits_that_were_never_submitted(ann, origin):
    ann.submit("A", "B")
    ann.amend("A")

    assert "#1 has local edits" in ann.run("land", status=3).stderr
    assert ann.wrote_nothing()
