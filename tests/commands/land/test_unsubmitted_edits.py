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


@pytest.mark.parametrize("branch", ["work", "main"])
def test_a_change_that_plain_git_has_dropped_counts(ann, branch):
    ann.git("switch", "-q", "-c", "work")
    ann.submit("A", "B", "C")
    ann.git("branch", "backup")
    ann.git("rebase", "-q", "--onto", "HEAD~2", "HEAD~1")
    ann.git("switch", "-q", branch)

    assert "#2 was dropped from your stack" in ann.run("land", 3, status=3).stderr


def test_a_pick_of_the_top_onto_another_branch_does_not_count(ann, origin):
    ann.git("switch", "-q", "-c", "work")
    ann.submit("A", "B")
    ann.git("switch", "-q", "-c", "try", "main")
    ann.git("cherry-pick", "work")

    ann.run("land", 2)

    assert "a.txt" in origin.files("main")


@pytest.mark.parametrize("change", [[2], []], ids=["by-number", "head"])
def test_a_new_message_counts(ann, change):
    ann.submit("A", "B")
    ann.amend("A", message="A, corrected")

    assert "#1 has a new message" in ann.run("land", *change, status=3).stderr
    ann.run("submit")
    ann.run("land", *change)


def test_an_edit_in_a_worktree_that_stands_in_mid_stack_counts(ann, tmp_path):
    other = tmp_path / "other"
    ann.git("switch", "-q", "-c", "work")
    ann.submit("A", "B")
    ann.git("switch", "-q", "main")
    ann.git("worktree", "add", "-q", str(other), "work")
    ann.run("goto", 1, cwd=other)
    (other / "a.txt").write_text("the fix\n")
    ann.git("-C", str(other), "commit", "-q", "-a", "--amend", "--no-edit")

    assert "#1 has local edits" in ann.run("land", 1, status=3).stderr
