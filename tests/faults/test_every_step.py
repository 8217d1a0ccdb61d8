"""Each request and push of `submit`, `land` and `backport` fails in turn, and a rerun mends it.

By default each scenario tries a seeded sample. STACKTOOL_TEST_FAULTS=all tries every point, and
STACKTOOL_TEST_FAULTS=7-after-kill only that one.
"""

import contextlib
import itertools
import os
import random
import re
import signal
import socket
import time
from typing import NamedTuple

import pytest

from stacktool.sandbox import BAD_GATEWAY, DROP
from tests.faults.checkpoint import Checkpoint
from tests.faults.forks import Forks
from tools.harness.promises import ForgePromises, check_append_only, check_no_accidents

WANTED = os.environ.get("STACKTOOL_TEST_FAULTS", "")
SAMPLE = 3
ANSWERS = {"drop": DROP, "502": BAD_GATEWAY}
FAULTS = ("kill", "kill_and_forget", *ANSWERS)


def first_submit(ann, clone):
    ann.origin.add_labels("stacked")
    ann.stack("A\n\nWhy A.", "B", "C")
    return ann, ["submit", "--reviewer", "bob", "--label", "stacked"]


def update(ann, clone):
    ann.submit("A\n\nWhy A.", "B")
    ann.origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.rebase()
    ann.amend("A")
    ann.commit("C")
    return ann, ["submit"]


def reorder(ann, clone):
    ann.submit("A", "B", "C")
    ann.reorder("C", "A", "B")
    return ann, ["submit"]


def landing(ann, clone, method):
    """Bob lands two changes of three, from a clone that has seen neither them nor trunk's tip."""
    bob = clone("bob")
    ann.origin.add_workflow("test", on=["pull_request", "merge_group"])
    ann.origin.add_workflow("lint", verdict=lambda files: False)
    ann.submit("A\n\nWhy A.", "B", "C")
    ann.origin.commit("main", "cat", {"news.txt": "news\n"})
    ann.origin.review(1, "cat")
    return bob, ["land", "2", "--wait", "--method", method, "--ignore-checks", "lint is broken"]


def land_by_merge(ann, clone):
    return landing(ann, clone, "merge")


def land_by_push(ann, clone):
    return landing(ann, clone, "push")


def land_by_queue(ann, clone):
    ann.origin.add_ruleset("main", merge_queue="squash", checks=["test"])
    return landing(ann, clone, "queue")


def land_out_of_turn(ann, clone):
    """Bob lands the third change of four, so that the other three all have to move."""
    bob = clone("bob")
    ann.origin.add_workflow("test")
    ann.submit("A", "B", "C\n\nWhy C.", "D")
    ann.origin.commit("main", "cat", {"news.txt": "news\n"})
    ann.origin.review(3, "cat")
    return bob, ["land", "3", "--only", "--wait"]


def backport(ann, clone):
    """Bob takes two landed changes to two releases, from a clone that has seen neither."""
    bob = clone("bob")
    for name in ("release/1", "release/2"):
        ann.origin.commit(name, "cat", {"VERSION": f"{name}\n"})
    ann.submit("A", "B")
    ann.run("land")
    return bob, ["backport", "1", "2", "--onto", "release/1", "--onto", "release/2"]


class Point(NamedTuple):
    call: int
    phase: str
    fault: str

    def __str__(self):
        return "-".join(map(str, self))


@pytest.fixture(scope="module")
def forks(tmp_path_factory):
    with contextlib.closing(Forks(tmp_path_factory.mktemp("killed"))) as forks:
        yield forks


@pytest.mark.parametrize(
    "scenario",
    [
        *(first_submit, update, reorder, backport),
        *(land_by_merge, land_by_push, land_by_queue, land_out_of_turn),
    ],
)
def test_one_rerun_ends_like_an_undisturbed_run(ann, clone, layout, forks, tmp_path, scenario):
    ann.origin.settings.head_lag = 1
    developer, args = scenario(ann, clone)
    ann.origin.settle()
    start = Checkpoint(developer, tmp_path / "start")
    developer.run(*args)
    calls = [call for call in ann.sandbox.traffic if call.kind != "handshake"]
    undisturbed = outcome(developer)

    failures = []
    for point in choose(calls, seed=f"{scenario.__name__} {layout}"):
        start.restore()
        try:
            disturb(developer, args, point, forks, undisturbed)
        except AssertionError as failure:
            print(f"\n{point} failed: {calls[point.call]}\n{failure}")  # noqa: T201
            failures.append(str(point))
    assert not failures


def choose(calls, seed):
    points = [
        Point(*parts) for parts in itertools.product(range(len(calls)), ("before", "after"), FAULTS)
    ]
    if WANTED:
        return [point for point in points if WANTED in ("all", str(point))]
    # A failed read has changed nothing, so the sample spends its time on the writes.
    return random.Random(seed).sample([p for p in points if calls[p.call].writes], SAMPLE)


def disturb(developer, args, point, forks, undisturbed):
    sandbox, origin = developer.sandbox, developer.origin
    sandbox.reset()

    def kill(call):
        forks.kill()
        return DROP

    trap = sandbox.trap(ANSWERS.get(point.fault, kill), phase=point.phase, skip=point.call)
    if point.fault in ANSWERS:
        # One bad answer is not even worth a rerun.
        developer.run(*args)
        assert outcome(developer) == undisturbed
    else:
        promises = ForgePromises(developer, args)
        forks.start(developer, args)
        assert forks.go() == -signal.SIGKILL
        drain(sandbox)
        promises.check()
    assert trap.sprung

    if point.fault != "kill":
        developer.forget()
    developer.run(*args)
    assert developer.wrote_nothing() or point.fault not in ANSWERS
    assert outcome(developer) == undisturbed
    check_append_only(origin, origin.ref_log, developer.login)
    check_no_accidents(origin, origin.accidents)


def drain(sandbox):
    """What the dead process had sent in parallel must not race the rerun."""
    with socket.create_connection(sandbox.host.split(":")) as last_in_line:
        last_in_line.sendall(b"GET / HTTP/1.0\r\n\r\n")
        last_in_line.recv(1)
    while not all(call.applied or call.faulted for call in sandbox.traffic):
        time.sleep(0.001)


def outcome(developer):
    """All that people can see, but for commit ids, which depend on the time of day."""
    origin = developer.origin
    origin.settle()
    seen = {"local": developer.git("log", "--format=%T %an %ad%n%B")}
    for number, pull in origin.pulls.items():
        seen[f"#{number}"] = pull.state, pull.head, pull.base, pull.draft, pull.title, pull.body
        seen[f"#{number} people"] = pull.labels[:], pull.requested_reviewers[:]
        seen[f"#{number} comments"] = [re.sub(r"[0-9a-f]{7,}", "", c.body) for c in pull.comments]
    for branch, tip in origin.branches().items():
        seen[branch] = origin.history.tree(tip)
        if branch == origin.default_branch or branch.endswith("/orig"):
            commits = map(origin.objects.commit, origin.history.log(tip))
            seen[f"{branch} log"] = [(c.tree, c.author.email, c.message) for c in commits]
    return seen
