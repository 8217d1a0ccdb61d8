"""Standing on a lower change, with the whole stack still there."""

import pytest

from tools.harness.looking import everything, lines, submitted


def branch_titles(developer, branch="work"):
    return developer.git("log", "--reverse", "--format=%s", f"origin/main..{branch}").split()


def place(developer):
    return developer.git("log", "-1", "--format=%s"), developer.git("branch", "--show-current")


def test_each_way_to_move_takes_uncommitted_work_along(abc):
    abc.write({"a.txt": lines(l1="staged")})
    (abc.path / "a.txt").write_text(lines(l1="staged", l9="unstaged"))
    before = everything(abc)
    for command, title in [("down", "B"), ("bottom", "A"), ("up", "B"), ("goto 1", "A")]:
        assert abc.run(*command.split(), "--json").json["title"] == title
        assert (place(abc), abc.git("status", "--porcelain")) == ((title, ""), "MM a.txt")
    assert "at the bottom" in abc.run("down", status=3).stderr

    assert abc.run("top").stdout == "On #3 C  (the top in work)\n"
    assert everything(abc) == before and abc.wrote_nothing()


def test_status_and_submit_see_the_whole_stack(abc):
    abc.commit("D")
    abc.run("goto", 2)
    abc.write({"b.txt": lines(l1="new")})
    abc.run("amend")

    assert "◉ #2" in abc.run("status").stdout
    assert submitted(abc) == ["edited", "edited", "edited", "created"]
    assert place(abc) == ("B", "")
    abc.run("up", 2)
    assert place(abc) == ("D", "work")


@pytest.mark.parametrize(
    ("git", "titles"),
    [
        ("commit -qam New", ["A", "B", "New", "C"]),
        ("commit -qa --amend --no-edit", ["A", "B", "C"]),
        ("commit -qa --fixup HEAD", ["A", "B", "C"]),
        ("reset -q --hard HEAD~", ["A", "C"]),
    ],
)
@pytest.mark.parametrize("then", ["restack", "top"])
def test_the_rest_goes_back_on_top_of_what_plain_git_did(abc, git, titles, then):
    abc.run("down")
    (abc.path / "b.txt").write_text(lines(l1="new"))
    abc.git(*git.split())
    assert "stacktool restack" in abc.run("submit", status=3).stderr

    abc.run(then)

    assert branch_titles(abc) == titles
    assert place(abc)[0] == titles[-1 if then == "top" else -2]
    assert "B" not in titles or abc.git("show", "work:b.txt").startswith("new")


def test_a_conflict_above_ends_back_on_the_same_change(abc):
    abc.commit("D", {"a.txt": lines(l1="from D")})
    abc.run("bottom")
    abc.write({"a.txt": lines(l1="from A")})
    before = everything(abc)
    abc.run("amend", status=4)
    abc.run("abort")
    assert everything(abc) == before

    abc.run("amend", status=4)
    abc.write({"a.txt": lines(l1="both")})
    abc.run("continue")

    assert (place(abc), abc.git("status", "--porcelain")) == (("A", ""), "")
    abc.run("top")
    assert (abc.path / "a.txt").read_text() == lines(l1="both")


def test_a_conflict_right_where_you_stand(abc):
    abc.run("down")
    abc.commit("New", {"c.txt": "in the way\n"})
    assert "stacktool continue" in abc.run("top", status=4).stderr
    abc.write({"c.txt": "both\n"})
    abc.run("continue")

    assert abc.run("up", "--json").json["title"] == "C"
    assert branch_titles(abc) == ["A", "B", "New", "C"]


def test_a_switch_with_git_ends_the_visit_and_restack_mends_a_detached_amend(abc):
    abc.run("bottom")
    abc.git("switch", "-q", "--detach", "work~1")
    abc.write({"b.txt": lines(l1="new")})

    assert "stay on the old commits: work" in abc.run("amend").stderr
    assert "no branch has its commit" in abc.run("down", status=3).stderr
    abc.run("restack")

    assert abc.git("rev-parse", "work~1") == abc.git("rev-parse", "HEAD")


def test_up_lists_the_choices_at_a_fork(abc):
    abc.git("switch", "-q", "-c", "other", "HEAD~1")
    abc.commit("Other")
    abc.run("down")

    said = abc.run("up", status=3).stderr

    assert "C (work)" in said and "Other (other)" in said
    abc.run("goto", 3)
    assert place(abc) == ("C", "work")


def test_sync_keeps_your_place(abc, origin):
    abc.run("down")
    origin.commit("main", "bob", {"news.txt": "news\n"})

    abc.run("sync")

    assert place(abc) == ("B", "") and (abc.path / "news.txt").exists()
    assert abc.git("rev-parse", "work~3") == origin.tip("main")


def test_land_takes_the_change_that_you_stand_on_and_none_above(abc):
    abc.run("down")

    abc.run("land")

    assert abc.trunk_log() == ["A (#1)", "B (#2)"]


@pytest.mark.parametrize("git", ["commit -qam New", "commit -qa --amend --no-edit"])
def test_undoing_the_restack_keeps_what_plain_git_did(abc, git):
    abc.run("down")
    (abc.path / "b.txt").write_text("precious\n")
    abc.git(*git.split())
    before = everything(abc)
    assert "HEAD has since moved to" in abc.run("status").stdout
    abc.run("up")

    assert "stacktool restack" in abc.run("undo").stderr

    assert everything(abc) == before
    abc.run("top")
    assert (abc.path / "b.txt").read_text() == "precious\n" and place(abc) == ("C", "work")


def test_a_branch_made_of_an_amended_change_is_the_newer_one(abc):
    abc.run("down")
    abc.write({"b.txt": "new\n"})
    abc.git("commit", "-q", "--amend", "--no-edit")
    abc.git("switch", "-qc", "side")

    abc.run("restack")

    assert abc.git("rev-parse", "work~1") == abc.git("rev-parse", "side")


@pytest.mark.parametrize(("command", "title"), [("top", "C"), ("up", "B"), ("bottom", "B")])
def test_moving_on_after_a_reset_of_the_bottom(abc, command, title):
    abc.run("bottom")
    abc.git("reset", "-q", "--hard", "HEAD~")

    abc.run(command)

    assert (place(abc)[0], branch_titles(abc)) == (title, ["B", "C"])


def test_undo_of_a_drop_leaves_someone_at_the_top_there(abc):
    for command in ("bottom", "drop 2", "top", "undo"):
        said = abc.run(*command.split()).stderr

    assert place(abc) == ("C", "work") and "You have checked out" not in said


def test_undo_says_where_it_leaves_someone_in_mid_stack(abc):
    abc.run("bottom")
    abc.run("drop", 2)

    assert "You have checked out" in abc.run("undo").stderr and place(abc) == ("A", "")


def test_a_branch_that_stands_on_a_dropped_commit_gets_a_step_that_works(abc):
    abc.git("switch", "-q", "-c", "side", "HEAD~")
    abc.commit("Side")
    abc.git("switch", "-q", "work")

    said = abc.run("drop", 2).stderr
    abc.git("switch", "-q", "side")
    abc.run(
        *said.partition('side still has "B". On that branch, `stacktool ')[2].split("`")[0].split()
    )

    assert branch_titles(abc, "side") == ["A", "Side"]


def test_undo_keeps_a_commit_that_git_has_made_in_mid_stack(abc):
    abc.run("drop", 2)
    abc.run("bottom")
    abc.commit("New")

    assert "`stacktool restack` puts that back" in abc.run("undo").stderr
    abc.run("top")

    assert branch_titles(abc) == ["A", "New", "B", "C"]


def test_undo_refuses_under_a_commit_that_stands_on_its_result(abc):
    abc.run("drop", 1)
    abc.run("bottom")
    abc.commit("New")
    before = everything(abc)

    assert "`git switch work`" in abc.run("undo", status=3).stderr
    assert everything(abc) == before
    abc.git("switch", "-q", "work")
    abc.run("undo")
    assert branch_titles(abc) == ["A", "B", "C"]


def test_undo_returns_to_where_the_edits_that_it_gives_back_were_made(abc):
    abc.write({"c.txt": lines(l1="new")})
    before = everything(abc)
    abc.run("amend")
    abc.run("down")

    abc.run("undo")

    assert everything(abc) == before


@pytest.mark.parametrize("then", ["", "switch -qc keep"])
def test_restack_finds_an_amend_that_was_left_and_returned_to(abc, then):
    abc.run("down")
    abc.write({"b.txt": lines(l1="new")})
    for command in filter(
        None, ["commit -q --amend --no-edit", "switch -q main", "switch -qd -", then]
    ):
        abc.git(*command.split())

    abc.run("restack")

    assert abc.git("rev-parse", "work~1") == abc.git("rev-parse", "HEAD")


def test_a_change_that_was_picked_further_down_is_not_called_empty(abc):
    abc.run("bottom")
    abc.git("cherry-pick", "work")

    assert "abandon" not in abc.run("top").stderr
    assert branch_titles(abc) == ["A", "C", "B"]


def test_changes_that_git_has_taken_out_are_named(abc):
    abc.run("down")
    abc.git("reset", "-q", "--hard", "origin/main")

    assert "work no longer has #1 and #2." in abc.run("top").stderr


@pytest.mark.parametrize("reset", ["HEAD", "HEAD~"])
def test_a_fixup_reaches_a_change_above_it(abc, reset):
    abc.run("bottom")
    abc.git("reset", "-q", "--hard", reset)
    abc.commit("fixup! C", {"more.txt": "more\n"})

    abc.run("top")

    assert branch_titles(abc)[-2:] == ["B", "C"]
    assert abc.git("show", "--format=", "--name-only").split() == ["c.txt", "more.txt"]


def test_restack_names_a_fixup_of_nothing(abc):
    abc.commit("fixup! Gone", {"more.txt": "more\n"})

    assert "names no change of this stack" in abc.run("restack").stderr
