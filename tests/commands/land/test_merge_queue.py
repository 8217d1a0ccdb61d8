import pytest

ABC = ["A (#1)", "B (#2)", "C (#3)"]


@pytest.fixture
def queue(origin):
    def queue(style="squash", in_queue=lambda files: True):
        origin.add_ruleset("main", merge_queue=style, approvals=1, checks=["test"])
        origin.add_workflow("test", branches=["main"])
        origin.add_workflow("test", on=["merge_group"], verdict=in_queue, duration=5)

    return queue


def test_a_stack_goes_through_the_queue_one_change_at_a_time(ann, origin, queue, approve, layout):
    queue()
    origin.settings.delete_on_merge = origin.settings.delete_closes_children = True
    ann.submit("A\n\nWhy A.", "B", "C")
    ann.amend("B")
    ann.run("submit")
    approve(1, 2, 3)

    assert ann.run("land", "--wait", "--json").json["method"] == "queue"

    assert (ann.trunk_log(), ann.trunk_tree(), ann.slots()) == (ABC, ann.tree(), [])
    assert [pull.state for pull in origin.pulls.values()] == ["merged"] * 3
    body = ann.remote_git("log", "-1", "--format=%b", "main~2")
    assert body == f"Why A.\n\nPull-Request: {origin.url}/pull/1\nApproved-by: bob"


@pytest.mark.parametrize("style", ["merge", "rebase"])
def test_a_queue_that_does_not_squash(ann, queue, approve, style):
    queue(style)
    ann.submit("A", "B")
    approve(1, 2)

    ann.run("land", "--wait")

    assert set(ABC[:2]) < set(ann.remote_git("log", "--format=%s", "main").splitlines())


def test_trunk_moves_between_the_turns_of_a_queued_stack(
    sandbox, ann, queue, approve, on_trunk, policy
):
    queue()
    policy('approvals_cover = "same-patch"')
    ann.submit(*"ABC")
    approve(1, 2, 3)

    for title in "ABC":
        on_trunk({f"before-{title}": "news\n"})
        ann.run("land", status=4)
        sandbox.clock.advance(10)
        ann.origin.settle()
    ann.run("land")

    assert [title for title in ann.trunk_log() if title != "Set up"] == ABC
    assert ann.slots() == []


def test_queued_is_not_merged(ann, origin, queue, approve):
    queue()
    origin.settings.queue_paused = True
    ann.submit("A", "B")
    approve(1, 2)

    result = ann.run("land", "--json", status=4).json

    assert result["changes"][0]["status"] == "queued"
    assert (ann.trunk_log(), origin.pulls[2].base) == ([], "gh/ann/1/head")
    ann.run("land", status=4)
    assert ann.wrote_nothing()
    origin.grant("ann", "admin")
    assert "a second time" in ann.run("land", "--admin", "--method", "push", status=3).stderr
    origin.settings.queue_paused = False
    ann.run("land", "--wait")
    assert ann.trunk_log() == ABC[:2]


def test_an_ejection_stops_the_landing_and_its_author_can_go_on(ann, origin, queue, approve):
    queue(in_queue=lambda files: files.get("b.txt") != "B\n")
    origin.settings.delete_on_merge = True
    ann.submit(*"ABC")
    approve(1, 2, 3)

    assert "#2 left the merge queue" in ann.run("land", "--wait", status=3).stderr

    assert (ann.trunk_log(), ann.open_pull_requests()) == (ABC[:1], ["#2 B", "#3 C"])
    assert origin.pulls[3].base == "gh/ann/2/head"
    ann.rebase()
    ann.amend("B")
    ann.run("submit")
    ann.run("land", "--wait")
    assert (ann.trunk_log(), ann.trunk_tree()) == (ABC, ann.tree())
