"""`backport` copies what has landed to release branches, once, and leaves the checkout alone."""

import shlex

import pytest

from tools.harness.looking import everything

ONE, TWO = "release/1", "release/2"


@pytest.fixture
def releases(origin):
    origin.commit("main", "cat", {"shared.txt": "old\n"})
    for name in (ONE, TWO):
        origin.set_branch(name, "cat", "main")
    origin.commit("main", "cat", {"feature.txt": "unreleased\n"})


@pytest.fixture
def ann(releases, clone):
    """She has landed #1, which edits a file of the releases, and #2, which needs #1."""
    ann = clone("ann")
    ann.commit("Fix\n\nFixes #99, says @cat.", {"shared.txt": "fixed\n"})
    ann.commit("Polish", {"shared.txt": "polished\n"})
    ann.run("submit")
    ann.run("land")
    return ann


def statuses(run):
    return {t["branch"]: [c["status"] for c in t["changes"]] for t in run.json["targets"]}


def comments(origin, number):
    return [comment.body for comment in origin.pulls[number].comments]


def test_each_branch_gets_a_stack_in_the_order_of_landing(layout, ann, origin):
    before = ann.git("for-each-ref", "refs/heads")
    planned = ann.run("backport", 2, 1, "--onto", ONE, "--onto", TWO, "--dry-run", "--json")
    assert ann.wrote_nothing() and statuses(planned)[TWO] == ["planned", "planned"]

    ann.run("backport", 2, 1, "--onto", ONE, "--onto", TWO)

    assert ann.open_pull_requests() == [
        "#3 [release/1] Fix",
        "#4 [release/1] Polish",
        "#5 [release/2] Fix",
        "#6 [release/2] Polish",
    ]
    assert "Backport of #1." in origin.pulls[3].body and "#99" not in origin.pulls[3].body
    assert comments(origin, 2)[-2:] == [
        "The backport to `release/1` is #4.",
        "The backport to `release/2` is #6.",
    ]
    assert ann.git("for-each-ref", "refs/heads") == before
    ann.run("land", 4)
    assert origin.files(ONE)["shared.txt"] == "polished\n"
    assert "feature.txt" not in origin.files(ONE)


def test_nobodys_rerun_opens_anything_twice_or_undoes_an_edit(ann, bob, origin):
    ann.run("backport", 1, 2, "--onto", ONE)
    origin.commit(origin.pulls[4].head, "bob", {"note.txt": "for the release\n"})
    origin.commit(ONE, "cat", {"VERSION": "1.1\n"})

    for developer in (ann, bob):
        run = developer.run("backport", 1, 2, "--onto", ONE, "--json")
        assert developer.wrote_nothing() and statuses(run) == {ONE: ["already-open"] * 2}

    ann.run("land", 4)
    assert statuses(bob.run("backport", 1, 2, "--onto", ONE, "--json")) == {
        ONE: ["already-there"] * 2
    }
    assert bob.wrote_nothing()


@pytest.mark.parametrize(
    "named", [[2], pytest.param([1, 2], marks=pytest.mark.long)], ids=["alone", "with the first"]
)
def test_a_later_backport_stands_on_the_open_one_that_it_needs(layout, ann, origin, named):
    ann.run("backport", 1, "--onto", ONE)

    ann.run("backport", *named, "--onto", ONE)

    assert ann.table(3) == ["#4", "__->__ #3"]
    assert "-fixed\n+polished" in origin.diff(4)


@pytest.mark.long
def test_what_a_branch_has_is_passed_over_until_it_is_reverted(ann, origin):
    origin.set_branch("release/3", "cat", "main")
    origin.commit(ONE, "cat", {"shared.txt": "fixed\n"}, "The same by hand")
    run = ann.run("backport", 1, 2, "--onto", ONE, "--onto", "release/3", "--json")
    assert statuses(run) == {ONE: ["already-there", "opened"], "release/3": ["already-there"] * 2}

    ann.run("land", 3)
    ann.run("revert", 3, "-m", "Too early", "--land", "--yes")

    assert statuses(ann.run("backport", 2, "--onto", ONE, "--json")) == {ONE: ["opened"]}


@pytest.mark.parametrize("is_cut_from_main", [True, pytest.param(False, marks=pytest.mark.long)])
def test_a_conflict_is_named_with_a_command_that_resolves_it(ann, origin, is_cut_from_main):
    """A release with no commit of its own gives a submit no evidence of its trunk."""
    origin.commit(TWO, "cat", {"shared.txt": "fixed\n"})
    if not is_cut_from_main:
        origin.commit(ONE, "cat", {"shared.txt": "diverged\n"})

    run = ann.run("backport", 2, "--onto", ONE, "--onto", TWO, "--json", status=4)

    assert statuses(run) == {ONE: ["conflict"], TWO: ["opened"]}
    resolving = shlex.split(run.json["targets"][0]["command"])[1:]
    assert "conflicts with release/1" in ann.run(*resolving, status=4).stderr
    ann.write({"shared.txt": "resolved\n"})
    ann.run("continue")
    ann.run("submit")
    ann.run("backport", 2, "--onto", ONE)
    assert (origin.pulls[4].title, origin.pulls[4].base) == ("[release/1] Polish", ONE)
    assert comments(origin, 2)[-1] == "The backport to `release/1` is #4."
    assert "+resolved" in origin.diff(4) and len(origin.open_pulls()) == 2


def test_it_leaves_alone_a_checkout_at_a_conflict_and_what_that_has_dropped(ann, origin):
    ann.run("sync")
    ann.commit("C", {"c.txt": "1\n"})
    ann.commit("D", {"c.txt": "2\n"})
    ann.submit("E")
    ann.run("drop", 5)
    ann.run("backport", 1, "--onto", ONE)
    ann.run("move", 4, "--bottom", status=4)
    before = everything(ann)

    ann.run("backport", 1, "--onto", TWO)

    assert everything(ann) == before
    assert [pull.number for pull in origin.open_pulls()] == [3, 4, 5, 6, 7]


def test_what_cannot_be_backported_is_refused_before_the_first_write(ann, origin):
    ann.run("sync")
    ann.submit("Open", "Closed")
    origin.close(4, "ann")

    for words, status, said in [
        (f"1 3 --onto {ONE}", 3, "#3 has not landed"),
        (f"1 4 --onto {ONE}", 3, "#4 was closed without landing"),
        (f"1 --onto {ONE} --onto origin/{TWO}", 2, "Try `release/2`"),
        ("1 --onto gh/ann/3/head", 2, "belongs to a pull request"),
        (f"1 --onto {ONE} --onto {TWO} --checkout", 2, "one branch at a time"),
    ]:
        assert said in ann.run("backport", *words.split(), status=status).stderr
        assert ann.wrote_nothing()


def test_a_contributor_backports_from_a_fork(ann, sandbox, origin, clone):
    origin.grant("dan", "read")
    fork, dan = sandbox.fork(origin, "dan"), clone("dan")
    dan.git("remote", "add", "fork", fork.clone_url)
    dan.git("config", "stacktool.pushRemote", "fork")

    dan.run("backport", 1, "--onto", ONE)
    dan.run("backport", 1, 2, "--onto", ONE)
    dan.run("backport", 1, 2, "--onto", ONE)

    assert dan.wrote_nothing() and dan.slots() == []
    assert [(pull.base, pull.draft) for pull in origin.open_pulls()] == [(ONE, False), (ONE, True)]
    assert comments(origin, 1)[-1] == "The backport to `release/1` is #3."
    ann.run("land", 4)
    assert origin.files(ONE)["shared.txt"] == "polished\n"


def test_a_conventional_title_stays_one(ann, origin):
    ann.run("sync")
    ann.submit("fix(parser): ignore case")
    ann.run("land")

    ann.run("backport", 3, "--onto", ONE)

    assert origin.pulls[4].title == "fix(parser): ignore case [release/1]"
