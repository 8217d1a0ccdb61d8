"""A reverted change that is picked again is new work, and half a revert is no revert."""

import pytest

from stacktool.sandbox import Fault


@pytest.fixture
def landed(ann, origin):
    ann.git("switch", "-q", "-c", "work")
    ann.commit("A", {"a.txt": "a\n", "b.txt": "b\n"})
    ann.run("submit")
    ann.run("land")
    return origin.tip("main")


@pytest.fixture(params=["revert", "by-hand"])
def picked(request, ann, origin, landed):
    if request.param == "revert":
        ann.run("revert", 1, "-m", "It broke", "--land")
    else:
        origin.commit("main", "bob", {"a.txt": None, "b.txt": None}, "Take A out")
    ann.run("sync")
    assert not (ann.path / "a.txt").exists()
    ann.git("cherry-pick", landed)


@pytest.mark.parametrize("options", [[], ["--all", "--yes"]], ids=["one", "all"])
def test_sync_keeps_it(ann, on_trunk, picked, options):
    on_trunk({"news.txt": "news\n"})

    ann.run("sync", *options)

    assert ann.titles() == ["A (#1)"]
    assert (ann.path / "a.txt").exists() and (ann.path / "news.txt").exists()


def test_it_gets_a_new_pull_request_and_lands(ann, origin, picked):
    [stack] = ann.run("status", "--json").json["stacks"]
    assert [c["state"] for c in stack["changes"] if c["commit"]] == ["unsubmitted"]
    assert stack["next"]["command"] == "stacktool submit"
    assert "stacktool submit" in ann.run("land", status=3).stderr

    ann.commit("Mend A")
    ann.run("submit")
    assert [pull.title for pull in origin.open_pulls()] == ["A (#1)", "Mend A"]
    ann.run("land")
    ann.run("sync")

    assert "a.txt" in origin.files("main") and ann.titles() == []


def test_a_submit_that_fails_after_its_push_is_finished_in_the_same_slot(sandbox, ann, picked):
    sandbox.trap(Fault(status=422), match=lambda call: "createPullRequest" in call.names)
    assert ann.run("submit", status=None).status
    slots = ann.slots()

    ann.run("submit")

    assert slots and ann.slots() == slots


def test_it_is_new_work_also_with_a_fix_amended_in(ann, origin, landed):
    ann.run("revert", 1, "-m", "It broke", "--land")
    ann.run("sync")
    ann.git("cherry-pick", landed)
    ann.amend("A (#1)", {"a.txt": "mended\n"})

    ann.run("sync", "--submit")

    assert origin.files(origin.open_pulls()[0].head)["a.txt"] == "mended\n"


def test_revert_takes_out_what_a_partial_revert_left(ann, origin, landed):
    origin.commit("main", "bob", {"a.txt": None}, f"Half\n\nThis reverts commit {landed}.")

    ann.run("revert", 1, "-m", "All of it", "--land")

    assert "b.txt" not in origin.files("main")


def test_revert_takes_out_what_came_back_in_part(ann, origin, landed):
    ann.run("revert", 1, "-m", "It broke", "--land")
    message = f"Half again\n\nThis reverts commit {origin.tip('main')}."
    origin.commit("main", "bob", {"a.txt": "a\n"}, message)

    ann.run("revert", 1, "-m", "It broke again", "--land")

    assert "a.txt" not in origin.files("main")


def test_a_revert_whose_conflicts_were_resolved_by_hand_counts(ann, origin, landed):
    origin.commit("main", "bob", {"a.txt": "a\nmore\n"})
    files = {"a.txt": "more\n", "b.txt": None}
    origin.commit("main", "bob", files, f"Revert A\n\nThis reverts commit {landed}.")

    [change] = ann.run("revert", 1, "-m", "It broke", "--json").json["changes"]

    assert change["status"] == "already-reverted"
