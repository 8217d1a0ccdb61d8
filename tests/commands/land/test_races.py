"""Other people keep working while a stack lands."""

import pytest

from stacktool.sandbox import Fault

ABC = ["A (#1)", "B (#2)", "C (#3)"]
NOT_MERGEABLE = Fault(405, {"message": "Pull Request is not mergeable"})


def moves_trunk(call):
    return "refs/heads/main" in call.names or call.path.endswith("/merge")


def test_a_push_to_a_change_stops_the_landing_there(sandbox, ann, origin):
    ann.submit(*"ABC")
    sandbox.trap(
        lambda _: origin.commit("gh/ann/2/head", "bob", {"late": "x\n"}), match=moves_trunk
    )

    assert "#2 changed while it was being landed" in ann.run("land", status=3).stderr

    assert ann.trunk_log() == ABC[:1]
    assert "late" in origin.diff(2)


def test_a_push_after_the_last_reading_stops_a_landing_by_push(sandbox, ann, origin, on_trunk):
    ann.submit(*"ABC")
    on_trunk({"news.txt": "news\n"})
    sandbox.trap(
        lambda _: origin.commit("gh/ann/2/head", "bob", {"late": "x\n"}),
        match=lambda call: call.kind == "fetch",
    )

    assert "#2 changed while" in ann.run("land", "--method", "push", status=3).stderr
    assert ann.trunk_log() == ["Set up"]


def test_a_push_just_before_the_merge_is_not_merged(sandbox, ann, origin):
    ann.submit("A")
    sandbox.trap(
        lambda _: origin.commit("gh/ann/1/head", "bob", {"late": "x\n"}), match=moves_trunk
    )

    ann.run("land", status=3)

    assert ann.trunk_log() == []


def test_a_push_just_after_the_landing_is_not_deleted(sandbox, ann, origin):
    ann.submit("A")
    sandbox.trap(
        lambda _: origin.commit("gh/ann/1/head", "bob", {"late": "x\n"}),
        phase="after",
        match=lambda call: call.kind == "push",
    )

    assert "holds edits that main lacks" in ann.run("land", "--method", "push").stderr

    assert "late" in origin.files("gh/ann/1/head")
    assert "late" not in origin.files("main")


def test_a_push_before_a_commit_closes_it_is_not_deleted(ann, origin):
    ann.submit("A")
    origin.commit("gh/ann/1/head", "bob", {"late": "x\n"})
    origin.commit(
        "main", "cat", {"a.txt": "A\n"}, f"A\n\nPull Request resolved: {origin.url}/pull/1"
    )
    assert origin.pulls[1].state == "closed"

    assert "holds edits that main lacks" in ann.run("land", 1).stderr
    assert "late" in origin.files("gh/ann/1/head")


def test_a_change_that_is_aimed_at_another_trunk_meanwhile_lands_nowhere(sandbox, ann, origin):
    origin.protect("main", checks=["test"])
    origin.set_branch("release", "bob", "main")
    ann.submit("A")
    origin.site.set_alarm(5, lambda: origin.edit(1, "bob", base="release"))

    assert "moved from main to release" in ann.run("land", "--timeout", "9s", status=3).stderr
    assert ann.wrote_nothing()


def test_a_change_that_leaves_the_stack_meanwhile_does_not_land(sandbox, ann, clone, origin):
    ann.submit(*"ABC")
    ann.reorder("A", "C")
    sandbox.trap(lambda _: ann.start("submit").wait(), match=moves_trunk)

    assert "#2 lost its place" in clone("bob").run("land", 3, status=3).stderr
    assert ann.trunk_log() == ABC[:1]


def test_a_change_request_in_mid_landing_is_heeded(sandbox, ann, origin):
    ann.submit(*"ABC")
    sandbox.trap(lambda _: origin.review(2, "cat", "CHANGES_REQUESTED"), match=moves_trunk)

    assert "cat requested changes" in ann.run("land", status=3).stderr
    assert ann.trunk_log() == ABC[:1]


@pytest.mark.parametrize("method", ["merge", "push"])
def test_trunk_moving_is_retried(sandbox, ann, origin, on_trunk, method):
    if method == "merge":
        origin.add_ruleset("main", checks=["test"], strict=True)
        origin.add_workflow("test", branches=["main"])
    ann.submit("A", "B")
    names = iter("xy")
    sandbox.trap(lambda _: on_trunk({next(names): "news\n"}), match=moves_trunk, times=2)

    ann.run("land", "--method", method, "--wait")

    assert ann.trunk_log() == ["Set up", "Set up", *ABC[:2]]


def test_a_conflict_that_arrives_in_mid_landing_keeps_what_has_landed(sandbox, ann, on_trunk):
    ann.submit(*"ABC")
    sandbox.trap(lambda _: on_trunk({"b.txt": "other\n"}), phase="after", match=moves_trunk)

    assert "#2: It conflicts with main in b.txt" in ann.run("land", status=3).stderr
    assert (ann.trunk_log(), ann.open_pull_requests()) == (["A (#1)", "Set up"], ["#2 B", "#3 C"])


@pytest.mark.parametrize(
    ("first", "second", "skip"),
    [("merge", "merge", 1), ("merge", "push", 0), ("push", "merge", 0)],
)
def test_two_people_landing_at_once_land_each_change_once(
    sandbox, ann, bob, origin, first, second, skip
):
    ann.submit(*"ABC")
    statuses = []
    sandbox.trap(
        lambda _: statuses.append(bob.start("land", 3, "--method", second).wait()),
        match=moves_trunk,
        skip=skip,
    )

    ann.run("land", "--method", first)

    assert (statuses, ann.trunk_log(), ann.slots()) == ([0], ABC, [])
    assert [pull.state for pull in origin.pulls.values()] == ["merged"] * 3


def test_checks_that_are_slow_to_start_are_not_mistaken_for_none(sandbox, ann, origin):
    ann.submit("A", "B")
    origin.report_check(origin.pulls[1].head_sha, "test")

    def fail():
        origin.report_check(origin.tip("gh/ann/2/head"), "test", "failure")

    sandbox.trap(
        lambda _: origin.site.set_alarm(20, fail),
        match=lambda call: "refs/heads/gh/ann/2/head" in call.names,
    )

    assert "#2: The check `test` failed" in ann.run("land", status=3).stderr


def test_a_new_head_that_is_not_mergeable_yet_is_tried_again(sandbox, ann):
    ann.submit("A", "B")
    sandbox.trap(NOT_MERGEABLE, match=moves_trunk, skip=1)

    ann.run("land")

    assert ann.trunk_log() == ABC[:2]


def test_a_refused_merge_puts_back_what_was_parked_for_it(sandbox, ann, origin):
    origin.settings.delete_on_merge = True
    ann.submit("A", "B")
    slots = ann.slots()
    sandbox.trap(NOT_MERGEABLE, match=moves_trunk)

    ann.run("land", status=3)

    assert (origin.pulls[2].base, ann.slots()) == ("gh/ann/1/head", slots)


def test_a_push_that_trunk_rejects_marks_nothing_merged(sandbox, ann, origin):
    ann.submit("A", "B")
    sandbox.trap(lambda _: origin.protect("main", pull_request=True), match=moves_trunk)

    assert "through a pull request" in ann.run("land", "--method", "push", status=3).stderr
    assert (ann.trunk_log(), ann.open_pull_requests()) == ([], ["#1 A", "#2 B"])
