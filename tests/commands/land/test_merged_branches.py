"""Branches that are merged in their turn: a `develop`, and pull requests stacked by hand."""

import pytest


@pytest.fixture
def released(ann, origin):
    """#2 landed on develop and cat edited its file. Then the release #1 squashed develop."""
    origin.commit("develop", "cat", {"dev.txt": "dev\n"}, "Develop")
    origin.open_pull("cat", "develop", title="Release")
    ann.git("fetch", "-q")
    ann.git("switch", "-q", "-c", "work", "origin/develop")
    ann.stack("A", "B")
    ann.run("submit", "--base", "develop")
    ann.run("land", 2)
    origin.commit("develop", "cat", {"a.txt": "cat's\n"}, "Edit A")

    def release(how):
        if how == "land":
            origin.settings.delete_on_merge = True
            ann.run("land", 1)
        else:
            origin.merge(1, "cat", delete_branch=True)

    return release


@pytest.mark.parametrize("how", ["land", "button"])
def test_a_change_that_a_release_took_along_has_landed(ann, released, how):
    released(how)

    [stack] = ann.run("status", "--json").json["stacks"]
    landed = next(change for change in stack["changes"] if change["number"] == 2)
    assert (landed["state"], landed["local"]) == ("landed", "in-step")
    assert stack["next"]["command"] == "stacktool sync"
    ann.run("sync")
    assert ann.git("log", "--format=%s", "origin/main..") == "B"
    assert (ann.path / "a.txt").read_text() == "cat's\n"


def test_reverting_it_leaves_the_rest_of_the_release_also_after_a_rename(ann, origin, released):
    origin.commit("develop", "cat", {"a.txt": ann.git("show", "HEAD:a.txt") + "\n"}, "Undo that")
    released("button")
    origin.rename_branch("main", "trunk", "cat")

    [change] = ann.run("revert", 2, "-m", "Oops", "--json").json["changes"]

    assert origin.pulls[change["revert_number"]].changed_paths == ["a.txt"]


@pytest.fixture
def by_hand(origin):
    origin.commit("bob/a", "bob", {"ba.txt": "a\n"}, "Bob A")
    origin.open_pull("bob", "bob/a", title="Bob A")
    origin.set_branch("bob/b", "bob", origin.tip("bob/a"))
    origin.commit("bob/b", "bob", {"bb.txt": "b\n"}, "Bob B")
    origin.open_pull("bob", "bob/b", base="bob/a", title="Bob B")


def test_a_commit_on_top_of_them_is_pointed_to_the_upper_one(ann, by_hand):
    ann.git("fetch", "-q")
    ann.git("switch", "-q", "-c", "work", "origin/bob/b")
    ann.commit("A")

    step = ann.run("status", "--json").json["stacks"][0]["next"]
    assert step["command"] == "stacktool checkout 2"

    ann.run("submit", "--base", "bob/b")
    assert "joins bob's open pull request #2" in ann.run("land", "--dry-run").stdout


def test_one_that_targets_a_merged_branch_lands_where_that_did(ann, origin, by_hand):
    origin.merge(1, "cat")

    ann.run("land", 2)

    assert ann.trunk_log() == ["Bob A (#1)", "Bob B (#2)"]


def test_a_push_to_a_colleagues_branch_is_announced(ann, origin):
    ann.submit("A")
    origin.set_branch("dan/on", "bob", origin.tip(origin.pulls[1].head))
    origin.commit("dan/on", "bob", {"d.txt": "d\n"}, "On A")
    origin.open_pull("bob", "dan/on", base=origin.pulls[1].head, title="On A")

    assert "on bob's branch dan/on" in ann.run("abandon", 1).stderr
