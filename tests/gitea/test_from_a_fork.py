"""A contributor without write access, on a real Gitea."""

import time

import pytest


@pytest.fixture
def fork(origin):
    origin.call("PATCH", "", {"private": False})
    return origin.fork("eve")


@pytest.fixture
def eve(clone, fork):
    eve = clone("eve")
    eve.git("remote", "add", "fork", fork.clone_url)
    eve.git("config", "stacktool.pushRemote", "fork")
    return eve


def shown(origin):
    return {pull.title: origin.changed_paths(pull.number) for pull in origin.open_pulls()}


@pytest.mark.long
def test_a_stack_from_a_fork_is_submitted_amended_reordered_and_landed(eve, fork, ann, origin):
    eve.commit("A")
    eve.commit("B", {"a.txt": "rewritten\n"})
    eve.submit("C")
    assert shown(origin) == {"A": ["a.txt"], "WIP: B": ["a.txt"], "WIP: C": ["a.txt", "c.txt"]}

    eve.amend("C")
    eve.reorder(*"CAB")
    eve.run("submit")

    both = ["a.txt", "c.txt"]
    assert shown(origin) == {"C": ["c.txt"], "WIP: A": both, "WIP: B": both}
    assert eve.slots() == []
    ann.run("checkout", "2")
    assert (ann.titles(), ann.tree()) == (list("CAB"), eve.tree())

    ann.run("land", "2")

    assert ann.trunk_log() == ["C (#3)", "A (#1)", "B (#2)"]
    assert ann.trunk_tree() == eve.tree()
    assert [pull.state for pull in origin.pulls.values()] == ["merged"] * 3
    eve.run("prune", "--yes")
    assert list(fork.branches()) == ["main"]


@pytest.mark.long
def test_sync_shrinks_what_remains_and_the_bot_lands_it(eve, ann, clone, origin):
    eve.submit(*"ABC")
    ann.run("land", "1")

    eve.run("sync", "--submit")
    assert shown(origin) == {"B": ["b.txt"], "WIP: C": ["b.txt", "c.txt"]}

    origin.grant("mergebot", "write")
    for number in (2, 3):
        origin.review(number, "cat")
    time.sleep(1)  # The bot cannot order a push and a command within one second.
    origin.comment(3, "bob", "@stacktool merge")
    clone("mergebot").run("bot", "run", "--repo", origin.clone_url)

    assert ann.trunk_log() == ["A (#1)", "B (#2)", "C (#3)"], origin.comments(3)


def test_stacking_inside_ones_own_fork(eve, fork, origin):
    eve.git("config", "stacktool.remote", "fork")

    eve.submit("A", "B")

    assert (shown(fork), shown(origin)) == ({"A": ["a.txt"], "B": ["b.txt"]}, {})


@pytest.mark.long
def test_a_backport_from_a_fork_is_opened_once(eve, ann, origin):
    origin.commit("release/1", "bob", {"VERSION": "1\n"})
    ann.submit("A")
    ann.run("land")

    for _ in range(2):
        eve.run("backport", "1", "--onto", "release/1")

    assert shown(origin) == {"[release/1] A": ["a.txt"]} and eve.slots() == []
    assert origin.comments(1).count("The backport to `release/1` is #2.") == 1
