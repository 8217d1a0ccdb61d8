"""Landing by number does not pass over an edit that only this clone has."""

import shlex

import pytest


@pytest.fixture
def edited(ann):
    ann.git("switch", "-q", "-c", "work")
    ann.submit("A", "B")
    ann.amend("A", {"a.txt": "the fix\n"})


@pytest.mark.parametrize("change", [[1], [2], []], ids=["it", "above-it", "head"])
def test_the_refusal_names_a_way_to_land_the_servers_version(ann, origin, edited, change):
    submitted = origin.files(origin.pulls[1].head)["a.txt"]

    run = ann.run("land", *change, status=3)

    assert "#1 has local edits that were never submitted" in run.stderr and ann.wrote_nothing()
    ann.run(*shlex.split(run.stderr.split("`")[-2])[1:])
    assert origin.files("main")["a.txt"] == submitted


def test_an_edit_on_another_branch_counts(ann, origin, edited):
    ann.git("switch", "-q", "main")

    assert "on the branch work" in ann.run("land", 1, status=3).stderr
    [stack] = ann.run("status", 2, "--json").json["stacks"]
    assert stack["next"]["command"] == "git switch work"

    ann.git("switch", "-q", "work")
    ann.run("submit")
    ann.run("land", 1)
    assert origin.files("main")["a.txt"] == "the fix\n"


def test_a_backup_of_an_edit_that_was_superseded_does_not_count(ann, origin, edited):
    ann.git("branch", "backup")
    ann.amend("A", {"a.txt": "the better fix\n"})
    ann.run("submit")

    ann.run("land", 2)

    assert origin.files("main")["a.txt"] == "the better fix\n"


def test_an_edit_above_or_a_rebase_does_not_count(ann, origin, on_trunk):
    ann.submit("A", "B")
    on_trunk({"news.txt": "news\n"})
    ann.rebase()
    ann.amend("B")

    ann.run("land", 1)

    assert "a.txt" in origin.files("main")


def test_an_edit_on_a_detached_head_counts(ann):
    ann.commit("A", {"a.txt": "one\n"})
    ann.commit("B", {"a.txt": "two\n"})
    ann.run("submit")
    ann.git("switch", "-q", "--detach", "HEAD~1")
    ann.write({"a.txt": "the fix\n"})
    ann.git("commit", "-q", "--amend", "--no-edit")

    assert "#1 has local edits" in ann.run("land", 1, status=3).stderr
