"""Ctrl-C, and two commands at once."""

import os
import signal
import threading

import pytest

from stacktool.sandbox import DROP

MOMENTS = {
    "read": lambda call: call.is_api,
    "push": lambda call: call.kind == "push",
    "parallel writes": lambda call: "updatePullRequest" in call.names,
}


def held_at(developer, moment, *args):
    """Starts a command, and returns it once it waits for a reply, with the way to release that."""
    reached, released = threading.Event(), threading.Event()

    def hold(call):
        reached.set()
        released.wait(60)

    developer.sandbox.trap(hold, match=moment)
    process = developer.start(*args)
    assert reached.wait(60)
    return process, released.set


@pytest.mark.parametrize("moment", MOMENTS)
def test_ctrl_c_stops_at_once_and_says_how_to_finish(sandbox, ann, moment):
    ann.stack("A", "B")
    process, release = held_at(ann, MOMENTS[moment], "submit")

    os.killpg(process.pid, signal.SIGINT)

    try:
        _, said = process.communicate(timeout=20)
    finally:
        release()
    assert process.returncode == 130
    assert said == "error: interrupted\nRun the same command again to finish.\n"
    ann.run("submit")
    assert ann.open_pull_requests() == ["#1 A", "#2 B"]


def test_a_second_command_in_the_worktree_waits_unless_it_only_reads(ann):
    ann.stack("A", "B")
    first, release = held_at(ann, MOMENTS["push"], "submit")

    try:
        said = ann.run("submit", status=4).stderr
        assert f"Waiting for `stacktool submit` in {ann.path} (process {first.pid})" in said
        assert "is still running" in said
        ann.run("submit", "--dry-run")
    finally:
        release()

    first.communicate()
    assert first.returncode == 0
    assert ann.open_pull_requests() == ["#1 A", "#2 B"]


def test_a_commit_made_during_a_submit_is_kept(ann):
    ann.stack("A", "B")
    first, release = held_at(ann, MOMENTS["push"], "submit")

    ann.commit("C")
    release()
    first.communicate()

    ann.run("submit")
    assert ann.open_pull_requests() == ["#1 A", "#2 B", "#3 C"]


def test_two_clones_that_claim_the_same_slot_each_get_their_own(ann, clone):
    laptop = clone("ann")
    ann.commit("A")
    first, release = held_at(ann, MOMENTS["push"], "submit")

    laptop.submit("B")
    release()
    first.communicate()

    assert ann.open_pull_requests() == ["#1 B", "#2 A"]


@pytest.mark.parametrize("method", ["merge", "push"])
def test_two_people_who_land_the_same_stack_land_it_once(ann, bob, method):
    ann.submit("A", "B")
    first, release = held_at(bob, lambda call: call.writes, "land", "2", "--method", method)

    try:
        ann.run("land", "--method", method)
    finally:
        release()

    _, said = first.communicate()
    assert first.returncode == 0, said
    assert ann.trunk_log() == ["A (#1)", "B (#2)"]
    assert ann.slots() == []


@pytest.mark.parametrize("kind", ["push", "graphql"])
def test_an_outage_ends_in_an_error_and_the_rerun_finishes(sandbox, ann, kind):
    ann.stack("A", "B")
    sandbox.trap(DROP, match=lambda call: call.kind == kind and call.writes, times=float("inf"))

    assert "same command again" in ann.run("submit", status=1).stderr

    sandbox.reset()
    ann.run("submit")
    assert ann.open_pull_requests() == ["#1 A", "#2 B"]
