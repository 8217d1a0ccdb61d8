import pytest


def revert(developer, number, *options, status=0):
    run = developer.run("revert", number, "-m", "It broke", "--json", *options, status=status)
    return [(change["number"], change["status"]) for change in run.json["changes"]]


def test_a_change_and_those_above_it_are_reverted_top_first(ann, bob, origin, on_trunk, layout):
    ann.submit(*"ABC")
    ann.run("land")
    on_trunk({"news.txt": "news\n"})
    before = bob.git("rev-parse", "HEAD")

    assert revert(bob, 2, "--dry-run") == [(3, "planned"), (2, "planned")]
    assert bob.wrote_nothing()
    assert revert(bob, 2) == [(3, "opened"), (2, "opened")]
    assert bob.open_pull_requests() == ['#4 Revert "C"', '#5 Revert "B"']
    assert "Reverts #2: It broke" in origin.pulls[5].body

    on_trunk({"later.txt": "later\n"})
    revert(bob, 2)
    assert bob.wrote_nothing()
    assert revert(bob, 2, "--land") == [(3, "reverted"), (2, "reverted")]
    assert sorted(origin.files("main")) == ["README.md", "a.txt", "later.txt", "news.txt"]
    assert revert(bob, 2, "--land") == [(3, "already-reverted"), (2, "already-reverted")]
    assert bob.wrote_nothing()
    assert revert(bob, 1, "-n") == [
        (3, "already-reverted"),
        (2, "already-reverted"),
        (1, "planned"),
    ]
    assert (bob.git("rev-parse", "HEAD"), bob.git("status", "--porcelain")) == (before, "")


@pytest.mark.parametrize("evidence", ["records", "tables"])
def test_changes_that_landed_separately_are_found(ann, bob, origin, evidence):
    if evidence == "tables":
        origin.settings.merge_methods = ["rebase"]
    ann.submit("A", "B")
    bob.submit("Unrelated")
    ann.run("land", 1)
    bob.run("land")
    ann.rebase()
    ann.submit("C")
    ann.run("land")
    if evidence == "records":
        for number in origin.pulls:
            origin.edit(number, "ann", body="No table here.")

    assert [number for number, _ in revert(bob, 1, "-n")] == [4, 2, 1]


def test_a_change_that_left_the_stack_is_left_alone(ann, bob):
    ann.submit("A", "B")
    ann.reorder("B")
    ann.run("submit")
    bob.run("land", 1)
    bob.run("land", 2)

    assert revert(bob, 1, "-n") == [(1, "planned")]


def test_a_change_that_was_never_marked_merged_cannot_land_again(ann, origin):
    ann.submit("A")
    origin.commit("main", "ann", {"a.txt": "A\n"}, f"A\n\nPull-Request: {origin.url}/pull/1")

    revert(ann, 1, "--land")
    ann.run("land", 1)

    assert (origin.pulls[1].state, list(origin.files("main"))) == ("merged", ["README.md"])


def test_a_revert_lands_through_the_gate_also_from_a_bare_clone(ann, clone, origin, approve):
    ann.submit("A")
    ann.run("land")
    origin.protect("main", approvals=1)
    bot = clone("cat", "--bare")

    run = bot.run("revert", 1, "-m", f"Oops\nPull-Request: {origin.url}/pull/1", "--land", status=3)

    assert "needs 1 approval" in run.stderr
    assert "`stacktool land 2`" in run.stderr
    approve(2)
    assert revert(bot, 1, "--land") == [(1, "reverted")]
    assert ann.trunk_log() == ["A (#1)", 'Revert "A" (#2)']


@pytest.mark.parametrize("style", ["merge", "rebase", "squash"])
def test_all_of_an_ordinary_pull_request_is_reverted(ann, origin, on_trunk, style):
    origin.commit("topic", "bob", {"x": "1\n"}, "One")
    origin.commit("topic", "bob", {"y": "2\n"}, "Two")
    origin.open_pull("bob", "topic")
    on_trunk({"news.txt": "news\n"})
    origin.merge(1, "bob", style, delete_branch=True)

    revert(ann, 1, "--land")

    assert sorted(origin.files("main")) == ["README.md", "news.txt"]


def test_what_cannot_be_reverted_is_refused_before_any_write(ann, on_trunk):
    def refusal(number, reason="Why", status=3):
        run = ann.run("revert", number, "-m", reason, status=status)
        assert ann.wrote_nothing()
        return run.stderr

    ann.submit("A", "B")
    ann.run("land", 1)
    on_trunk({"a.txt": "edited since\n"})

    assert "reverting #1 conflicts with main in a.txt" in refusal(1)
    assert "#2 has not landed" in refusal(2)
    assert "has no pull request #9" in refusal(9, status=2)
    assert "needs a reason" in refusal(1, " ", status=2)
