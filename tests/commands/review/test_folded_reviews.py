"""A request for changes and open conversations follow a fold, and block the surviving change."""

import pytest

from tools.harness.looking import lines


@pytest.fixture
def thread(ann, origin):
    """Bob objects to #2, which Ann then folds into #1."""
    ann.commit("A")
    ann.commit("B", {"b.txt": lines()})
    ann.run("submit")
    thread = origin.start_thread(2, "bob", "b.txt", "This loses data.", line=6)
    origin.review(2, "bob", "CHANGES_REQUESTED", "Not yet.")
    return thread


def fold(ann, *args):
    ann.run("fold", *args)
    ann.run("submit")


def resolve(developer):
    changes = developer.run("comments", 1, "--json").json["changes"]
    developer.run("resolve", *(t["id"] for change in changes for t in change["threads"]))


def test_the_review_is_shown_and_blocks_in_every_clone(ann, bob, origin, thread):
    fold(ann, 2)

    assert origin.pulls[2].state == "closed"
    assert "bob" in ann.run("status").stdout
    assert "This loses data." in ann.run("comments").stdout
    refusal = bob.run("land", 1, status=3).stderr
    assert "bob requested changes on #2, which was folded into it" in refusal
    assert "1 unresolved conversation" in refusal


def test_it_lands_once_the_reviewer_approves_and_the_thread_is_resolved(ann, origin, thread):
    fold(ann, 2)
    origin.review(1, "bob")
    ann.run("land", status=3)
    resolve(ann)

    ann.run("land")

    assert "folded" not in ann.remote_git("log", "-1", "main")


def test_an_approval_from_before_the_fold_does_not_answer_the_request(ann, origin, thread):
    origin.review(1, "bob")
    fold(ann, 2)
    resolve(ann)

    assert "bob requested changes on #2" in ann.run("land", status=3).stderr


def test_new_words_from_the_commit_do_not_shed_it(ann, thread):
    fold(ann, 2)
    ann.amend("A", message="A\n\nOther words.")
    ann.run("submit", "-u")

    assert "bob requested changes on #2" in ann.run("land", status=3).stderr


def test_it_follows_a_second_fold(ann, thread):
    fold(ann, 2)
    ann.submit("C")
    fold(ann, 1, "--into", 3)

    assert "bob requested changes on #2" in ann.run("land", status=3).stderr


def test_a_fold_of_an_unreviewed_change_leaves_no_line(ann, origin):
    ann.submit("A", "B")

    fold(ann, 2)

    assert "folded" not in origin.pulls[1].body
    ann.run("land")


def in_one_second(developer, *titles):
    """Commits that share their author line, as a script's do."""
    for title in titles:
        developer.commit(title)
        developer.git("commit", "-q", "--amend", "--no-edit", "--date=1700000000 +0100")


def test_the_survivor_is_told_from_other_commits_of_the_same_second(ann, origin):
    in_one_second(ann, "A", "B", "C")
    ann.run("submit")
    origin.review(3, "bob", "CHANGES_REQUESTED", "Not yet.")

    ann.run("fold", 3)
    ann.amend("B", message="B and C")
    assert 'folded into "B and C"' in ann.run("submit", "-u").stdout

    ann.run("land", 1)
    assert "bob requested changes on #3" in ann.run("land", 2, status=3).stderr


def test_so_is_a_survivor_that_has_no_pull_request_yet(ann, thread):
    in_one_second(ann, "C", "D", "E")

    ann.run("fold", 2, "--into", ann.sha("D"))

    assert 'folded into "D"' in ann.run("submit").stdout


def test_submit_stops_where_nothing_tells_the_survivor(ann, origin, thread):
    in_one_second(ann, "C", "D")
    ann.run("fold", 2, "--into", ann.sha("D"))
    ann.git("commit", "-q", "--amend", "-m", "Other words")

    refusal = ann.run("submit", status=3).stderr

    assert "#2 was folded into one of these commits" in refusal
    assert len(origin.pulls) == 2


def test_it_follows_two_folds_with_no_submit_between_them(ann, origin, thread):
    ann.commit("C")
    ann.run("fold", 2, "--into", ann.sha("C"))

    fold(ann, ann.sha("C"), "--into", 1)

    assert origin.pulls[2].state == "closed"
    assert "bob requested changes on #2" in ann.run("land", status=3).stderr


def test_undoing_the_second_fold_keeps_the_first(ann, thread):
    ann.commit("C")
    ann.run("fold", 2, "--into", ann.sha("C"))
    ann.run("fold", ann.sha("C"), "--into", 1)

    ann.run("undo")

    assert 'folded into "C"' in ann.run("submit").stdout


@pytest.fixture
def objection(ann, origin, policy):
    """Bob objects to #1, which has two files and a blocking label."""
    policy('blocking_labels = ["hold*"]')
    ann.commit("A", {"a.txt": lines(), "b.txt": lines()})
    ann.run("submit", "--label", "Hold on,backend")
    origin.review(1, "bob", "CHANGES_REQUESTED", "Not yet.")


def test_a_split_sheds_neither_an_objection_nor_a_blocking_label(ann, bob, origin, objection):
    ann.run("split", 1, "b.txt", "-m", "B")
    ann.run("submit")
    origin.review(2, "cat")
    origin.review(1, "bob")

    refusal = bob.run("land", 2, status=3).stderr
    assert "bob requested changes on #1, which it was split off" in refusal
    assert list(origin.pulls[2].labels) == ["Hold on"]

    origin.review(2, "bob")
    origin.unlabel(2, "bob", "Hold on")
    ann.run("land", 2)
    assert "split" not in ann.remote_git("log", "-1", "main")


def test_a_fold_sheds_no_blocking_label(ann, origin, objection):
    ann.submit("C")
    fold(ann, 1, "--into", 2)

    assert list(origin.pulls[2].labels) == ["Hold on"]
