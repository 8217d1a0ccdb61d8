"""What a landing asks of the server, and what it does about pushes that come meanwhile."""

import json

import pytest

from stacktool.sandbox import Fault

ABC = ["A (#1)", "B (#2)", "C (#3)"]


def is_merge(call):
    return call.path.endswith("/merge")


def test_a_tip_that_brings_more_than_the_merge_is_fetched(sandbox, ann, origin, on_trunk):
    ann.submit(*"ABC")
    sandbox.trap(lambda _: on_trunk({"before.txt": "x\n"}), match=is_merge)
    sandbox.trap(lambda _: on_trunk({"after.txt": "x\n"}), phase="after", match=is_merge, skip=1)

    ann.run("land", "--method", "merge")

    assert len(sandbox.traffic.fetches) >= 2
    assert ann.trunk_log() == ["Set up", *ABC[:2], "Set up", ABC[2]]
    assert ann.git("show", "origin/main:before.txt", "origin/main:after.txt").split() == ["x", "x"]
    ann.git("fsck", "--connectivity-only")


def test_a_landing_reads_once_after_each_write(sandbox, ann):
    ann.submit(*"ABCDE")

    ann.run("land", "--method", "merge")

    stack_reads = [call for call in sandbox.traffic.reads if call.kind == "graphql"]
    # The plan's and the clean-up's, and one after each merge and each move.
    assert len(stack_reads) <= 2 + 5 + 4
    assert len(ann.trunk_log()) == 5


def test_an_objection_during_the_retarget_stops_the_landing(sandbox, ann, origin):
    ann.submit(*"AB")
    sandbox.trap(
        lambda _: origin.review(2, "cat", "CHANGES_REQUESTED"),
        match=lambda call: any(
            isinstance(given, dict) and given.get("pullRequestId") == origin.pulls[2].node_id
            for given in call.variables.values()
        ),
    )

    assert "cat requested changes" in ann.run("land", "--method", "merge", status=3).stderr
    assert ann.trunk_log() == ABC[:1]


def test_a_chain_is_marked_merged_with_one_wave_of_retargets(sandbox, ann, origin):
    ann.submit(*"ABCDEF")

    ann.run("land", "--method", "push")

    assert sorted(call.writes for call in sandbox.traffic.writes) == [1, 1, 2, 2]
    assert len(sandbox.traffic.pushes) == 3
    assert ann.git("for-each-ref", "refs/remotes/origin/gh") == ""
    assert len(sandbox.traffic.reads) == 4
    assert {pull.state for pull in origin.pulls.values()} == {"merged"}


def test_a_locked_tracking_ref_does_not_stop_a_landing(ann):
    ann.submit(*"ABC")
    lock = ann.path / ".git/refs/remotes/origin/main.lock"
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.touch()

    ann.run("land", "--method", "merge")

    assert ann.trunk_log() == ABC


@pytest.mark.parametrize(("number", "base"), [(1, "main"), (2, "gh/ann/2/base")])
@pytest.mark.parametrize("phase", ["after", "before"], ids=["the landing", "the marks"])
def test_a_push_to_one_that_is_being_marked_can_become_a_new_change(
    sandbox, ann, origin, phase, number, base
):
    ann.submit("A", "B")
    sandbox.trap(
        lambda _: origin.commit(f"gh/ann/{number}/head", "bob", {"late": "x\n"}),
        match=lambda call: call.kind == "push",
        phase=phase,
        skip=int(phase == "before"),
    )

    run = ann.run("land", "--method", "push", "--json")

    assert "its latest edits did not land" in json.loads(run.stdout)["changes"][number - 1]["notes"]
    assert (origin.pulls[number].state, origin.pulls[number].base) == ("open", base)
    assert "late" in origin.diff(number) and (number == 1 or "a.txt" not in origin.diff(number))
    ann.run("sync")
    assert f"`stacktool cherry-pick {number}`" in ann.run("checkout", number, status=3).stderr
    assert f"Next: stacktool cherry-pick {number}" in ann.run("status", "--all").stdout
    ann.run("cherry-pick", number)
    ann.run("sync", "--keep-edits")
    assert ann.git("diff", "--name-only", "origin/main") == "late"
    ann.run("submit")
    ann.run("land")
    assert f"Next: stacktool abandon {number}" in ann.run("status", "--all").stdout
    ann.run("abandon", number, "--yes")
    assert not ann.open_pull_requests() and "late" in origin.files("main")


def test_late_edits_are_named_by_whatever_would_remove_them(sandbox, ann, origin):
    ann.submit("A", "B")
    sandbox.trap(
        lambda _: origin.commit("gh/ann/1/head", "bob", {"late": "x\n"}),
        match=lambda call: call.kind == "push",
        phase="after",
    )
    ann.run("land", "--method", "push")

    for _ in range(2):
        assert "`stacktool cherry-pick 1`" in ann.run("abandon", 1, "--yes").stderr
    [slot] = ann.run("prune", "--dry-run", "--json").json["slots"]
    assert (slot["fate"], slot["commit"]) == ("pushed-after-landing", origin.tip("gh/ann/1/head"))


def test_what_has_landed_is_shown_although_the_tidying_up_fails(sandbox, ann):
    ann.submit("A", "B")
    denial = Fault(403, {"message": "Resource not accessible by personal access token"})
    sandbox.trap(denial, match=lambda call: "updatePullRequest" in call.names, times=9)

    assert "landed  #1 A" in ann.run("land", 1, "--method", "push", status=2).stdout


def test_a_forks_late_push_can_still_be_merged_into_trunk(sandbox, ann, origin):
    fork = sandbox.fork(origin, "eve")
    fork.commit("fix", "eve", {"f": "x\n"}, start="main")
    origin.open_pull("eve", head="eve:fix", base="main", title="Fix")
    sandbox.trap(
        lambda _: fork.commit("fix", "eve", {"late": "x\n"}), match=lambda c: c.kind == "push"
    )

    assert "holds edits that main lacks" in ann.run("land", 1, "--method", "push").stderr

    origin.merge(1, "bob")
    assert "late" in origin.files("main")


def test_a_branch_that_moves_just_before_its_deletion_is_kept(sandbox, ann, origin):
    ann.submit("A")
    sandbox.trap(
        lambda _: origin.commit("gh/ann/1/head", "bob", {"late": "x\n"}),
        match=lambda call: call.kind == "push",
    )

    ann.run("land", "--method", "merge")

    assert "late" in origin.files("gh/ann/1/head")
