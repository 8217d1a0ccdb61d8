"""GitHub locks the head of a pull request that is in its merge queue."""

import pytest

from stacktool.sandbox import Fault


@pytest.fixture(autouse=True)
def queued(ann, origin):
    origin.add_ruleset("main", merge_queue="squash")
    origin.settings.queue_paused = True
    ann.submit("A", "B", "C")
    ann.run("land", 1, status=4)


def dequeues(call):
    return "dequeuePullRequest" in call.names


def test_a_reorder_takes_it_out_of_the_queue_before_any_other_write(ann, origin, sandbox):
    ann.reorder("C", "B", "A")
    assert "#1 would leave the merge queue" in ann.run("submit", "--dry-run").output
    assert origin.queue
    sandbox.traffic.clear()

    assert "#1 has left the merge queue" in ann.run("submit").output

    assert dequeues(next(call for call in sandbox.traffic if call.writes))
    assert (origin.queue, origin.pulls[1].base) == ([], "gh/ann/2/head")


def test_nothing_is_parked_if_it_cannot_be_dequeued(ann, origin, sandbox):
    bases = [pull.base for pull in origin.pulls.values()]
    ann.reorder("C", "B", "A")
    refusal = {"type": "UNPROCESSABLE", "path": ["f0"], "message": "It is being merged"}
    sandbox.trap(Fault(200, {"data": {"f0": None}, "errors": [refusal]}), match=dequeues)

    assert "It is being merged" in ann.run("submit", status=3).stderr

    assert [pull.base for pull in origin.pulls.values()] == bases


def test_a_hook_that_refuses_the_push_leaves_it_queued(ann, origin):
    hook = ann.path / ".git" / "hooks" / "pre-push"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    ann.amend("A")

    ann.run("submit", status=3)

    assert origin.pulls[1].queue_entry


def test_nothing_is_pushed_if_the_queue_merges_it_first(ann, origin, sandbox):
    def merge(call):
        origin.settings.queue_paused = False
        origin.settle()

    origin.dequeue(1, "bob")
    origin.enqueue(1, "bob")
    ann.amend("A")
    sandbox.trap(merge, match=dequeues)
    sandbox.traffic.clear()

    assert "the merge queue merged #1" in ann.run("submit", status=3).stderr

    assert not sandbox.traffic.pushes


def test_a_dropped_change_leaves_the_queue_before_the_push(ann, origin, sandbox):
    ann.run("drop", 1, "--yes")
    sandbox.traffic.clear()

    ann.run("submit")

    assert dequeues(next(call for call in sandbox.traffic if call.writes))
    assert (origin.queue, origin.pulls[1].state) == ([], "closed")
