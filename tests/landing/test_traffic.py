"""What a landing asks of the server, and that its shortcuts change nothing else."""

import json
import time

import pytest

from stacktool.sandbox import BAD_CREDENTIALS, Fault, Latency

ABC = ["A (#1)", "B (#2)", "C (#3)"]


def is_merge(call):
    return call.path.endswith("/merge")


def test_its_own_merges_are_not_fetched(sandbox, layout, ann, origin, on_trunk):
    ann.submit(*"ABC")
    on_trunk({"news.txt": "news\n"})
    ann.git("fetch")

    ann.run("land", "--method", "merge")

    assert sandbox.traffic.fetches == []
    assert ann.trunk_log() == ["Set up", *ABC]
    assert ann.git("rev-parse", "origin/main") == origin.tip("main")
    ann.git("fsck", "--connectivity-only")


def test_a_tip_that_brings_more_than_the_merge_is_fetched(sandbox, ann, origin, on_trunk):
    ann.submit(*"ABC")
    sandbox.trap(lambda _: on_trunk({"before.txt": "x\n"}), match=is_merge)
    sandbox.trap(lambda _: on_trunk({"after.txt": "x\n"}), phase="after", match=is_merge, skip=1)

    ann.run("land", "--method", "merge")

    assert len(sandbox.traffic.fetches) >= 2
    assert ann.trunk_log() == ["Set up", *ABC[:2], "Set up", ABC[2]]
    assert ann.git("show", "origin/main:before.txt", "origin/main:after.txt").split() == ["x", "x"]
    ann.git("fsck", "--connectivity-only")


def test_a_signed_text_that_is_not_the_commit_is_not_believed(sandbox, ann, origin, monkeypatch):
    ann.submit(*"ABC")
    honest = origin.objects.signed_parts
    monkeypatch.setattr(
        origin.objects, "signed_parts", lambda sha: (honest(sha)[0] + "More\n", honest(sha)[1])
    )

    ann.run("land", "--method", "merge")

    assert len(sandbox.traffic.fetches) == 3
    assert ann.trunk_log() == ABC


def test_slow_pushes_cost_two_early_looks_in_all(sandbox, ann):
    ann.submit(*"ABCDE")
    sandbox.latency = Latency(push=0.3)

    ann.run("land", "--method", "merge")

    stack_reads = [call for call in sandbox.traffic.reads if call.kind == "graphql"]
    # The plan's and the clean-up's, and one after each merge and each move.
    assert len(stack_reads) <= 2 + 5 + 4 + 2
    assert len(ann.trunk_log()) == 5


def test_a_look_that_overlaps_the_push_is_gated_like_any_other(sandbox, ann, origin):
    ann.submit(*"AB")
    sandbox.latency = Latency(write=0.5)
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

    assert [call.writes for call in sandbox.traffic.writes] == [1] * 8
    assert len(sandbox.traffic.pushes) == 1
    assert ann.git("for-each-ref", "refs/remotes/origin/gh") == ""
    assert len(sandbox.traffic.reads) == 4
    assert {pull.state for pull in origin.pulls.values()} == {"merged"}


def pushes_second(call):
    return call.kind == "push" and "refs/heads/gh/ann/2/head" in call.names


def test_a_look_that_a_slow_push_outlasts_is_taken_again(sandbox, ann, origin):
    def object_late(_):
        time.sleep(1.5)
        origin.review(2, "cat", "CHANGES_REQUESTED")

    ann.submit(*"AB")
    sandbox.latency = Latency(write=0.4)
    sandbox.trap(object_late, phase="after", match=pushes_second)

    assert "cat requested changes" in ann.run("land", "--method", "merge", status=3).stderr
    assert ann.trunk_log() == ABC[:1]


def test_a_failed_look_does_not_hide_why_the_push_failed(sandbox, ann):
    def is_early_look(call):
        return not call.writes and any("updatePullRequest" in c.names for c in sandbox.traffic)

    ann.submit(*"AB")
    sandbox.trap(Fault(403, {"message": "No"}), match=pushes_second, times=9)
    sandbox.trap(BAD_CREDENTIALS, match=lambda c: c.is_api and is_early_look(c), times=9)

    assert "may not push to origin" in ann.run("land", "--method", "merge", status=2).stderr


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
        match=lambda call: call.kind == "push" or "updateRefs" in call.names,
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


def test_branches_that_the_api_will_not_move_are_pushed(sandbox, ann, origin):
    ann.submit("A", "B")
    denial = Fault(403, {"message": "Resource not accessible by personal access token"})
    sandbox.trap(denial, match=lambda call: "updateRefs" in call.names, times=9)

    ann.run("land", "--method", "push")

    assert {pull.state for pull in origin.pulls.values()} == {"merged"}
    assert list(origin.branches()) == ["main"]


def test_a_branch_that_moves_just_before_its_deletion_is_kept(sandbox, ann, origin):
    ann.submit("A")
    sandbox.trap(
        lambda _: origin.commit("gh/ann/1/head", "bob", {"late": "x\n"}),
        match=lambda call: "updateRefs" in call.names,
    )

    ann.run("land", "--method", "merge")

    assert "late" in origin.files("gh/ann/1/head")
