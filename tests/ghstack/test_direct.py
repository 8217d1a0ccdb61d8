"""A stack that `ghstack --direct` made is adopted as a chain."""

import pytest


@pytest.fixture
def direct(ann, ghstack):
    ann.stack("A", "B", "C")
    ghstack(ann, "submit", "--direct")
    ann.amend("A")
    ghstack(ann, "submit", "--direct")


def test_it_is_updated_reordered_and_landed(ann, origin, direct):
    ann.amend("B")
    assert ann.run("submit", "--json").json["layout"] == "chain"
    ann.reorder("B", "A", "C")
    ann.run("submit")
    assert [origin.pulls[n].base for n in (2, 1, 3)] == ["main", "gh/ann/2/head", "gh/ann/1/head"]

    ann.run("land")

    assert ann.trunk_log() == ["B (#2)", "A (#1)", "C (#3)"]
    assert ann.trunk_tree() == ann.tree()
    assert ann.slots() == []


def test_it_lands_untouched_from_another_clone(ann, bob, origin, direct):
    bob.run("land", 3)

    assert ann.trunk_log() == ["A (#1)", "B (#2)", "C (#3)"]
    assert ann.trunk_tree() == ann.tree()
    assert "ghstack" not in ann.remote_git("log", "--format=%B", "main")
    assert ann.slots() == []


def test_landing_a_part_leaves_the_rest_fit_to_work_on(ann, bob, origin, direct):
    bob.run("land", 1)
    assert [origin.pulls[n].changed_paths for n in (2, 3)] == [["b.txt"], ["c.txt"]]

    ann.rebase()
    ann.amend("C")
    ann.run("submit")
    ann.run("land")

    assert ann.trunk_log() == ["A (#1)", "B (#2)", "C (#3)"]
    assert ann.trunk_tree() == ann.tree()


@pytest.mark.parametrize("delete_branch", [False, True])
def test_the_rest_lands_after_the_button_squashed_the_bottom(
    ann, bob, origin, direct, delete_branch
):
    origin.merge(1, "cat", delete_branch=delete_branch)
    origin.commit("main", "cat", {"a.txt": "Rewritten since.\n"}, "Rewrite A")

    bob.run("land", 3)

    assert ann.trunk_log()[1:] == ["Rewrite A", "B (#2)", "C (#3)"]
    assert origin.files()["a.txt"] == "Rewritten since.\n"
    assert ann.slots() == []


def test_one_of_its_changes_is_abandoned(ann, bob, origin, direct):
    ann.run("abandon", 2)
    bob.run("land", 3)

    assert ann.trunk_log() == ["A (#1)", "C (#3)"]
    assert "b.txt" not in origin.files()
