"""Points of the matrix, and turns of the random histories, that are worth trying every time."""

import pytest

from stacktool.sandbox import DROP


def outage(sandbox, begins):
    sandbox.trap(DROP, match=begins, times=float("inf"))


def edits_a_body(call):
    return "updatePullRequest" in call.names and "(landed)" in str(call.variables)


def test_a_change_that_was_already_restacked_still_gets_its_table(sandbox, ann, origin, layout):
    origin.settings.delete_on_merge = True
    ann.submit("A", "B")
    outage(sandbox, edits_a_body)
    ann.run("land", "1", status=1)
    sandbox.reset()

    ann.run("land", "1")

    assert ann.table(2) == ["__->__ #2", "#1 (landed)"]
    assert "gh/ann/2/parked" not in ann.slots()


def test_a_change_merged_into_the_one_below_does_not_block_the_rerun(ann, origin):
    origin.settings.delete_on_merge = True
    ann.submit("A", "B", "C")
    origin.merge(2, "cat", "merge")
    ann.run("land", "3", "--method", "push")
    assert ann.trunk_tree() == ann.tree()

    run = ann.run("land", "3", "--method", "push", "--json")

    assert [change["status"] for change in run.json["changes"]] == ["already-landed"] * 2
    assert ann.wrote_nothing()


@pytest.mark.parametrize("is_cut_off", [False, True])
def test_marking_appends_to_a_base_that_is_ahead_of_its_head(sandbox, ann, origin, is_cut_off):
    ann.stack("A")
    ann.run("submit", "--layout", "isolated")
    origin.commit("main", "bob", {"news.txt": "news\n"})
    origin.commit("main", "bob", {"news.txt": None})
    ann.rebase()
    ann.run("submit")
    assert not origin.history.contains(origin.tip("gh/ann/1/head"), origin.tip("gh/ann/1/base"))
    if is_cut_off:
        outage(sandbox, lambda call: origin.pulls[1].state == "merged")
        ann.run("land", "--method", "push", status=1)
        sandbox.reset()

    ann.run("land", "--method", "push")

    assert not [update for update in origin.ref_log if update.forced and "/base" in update.ref]
    assert (origin.pulls[1].state, ann.slots()) == ("merged", [])
