"""Two local branches on one lower change."""

import pytest

from tools.harness.looking import everything, lines


@pytest.fixture
def forked(ann):
    """#1 is shared, #2 is on `first` and #3 on `second`, which is checked out."""
    ann.git("switch", "-q", "-c", "first")
    ann.commit("Shared", {"shared.txt": lines()})
    ann.submit("First only")
    ann.git("switch", "-q", "-c", "second", "HEAD~1")
    ann.said = ann.submit("Second only").output
    return ann


def share_a_bottom(developer):
    return developer.git("rev-parse", "first~1") == developer.git("rev-parse", "second~1")


def test_every_table_shows_both_sides_whichever_was_submitted_last(layout, forked):
    tables = [forked.table(number) for number in (1, 2, 3)]
    assert tables[0] == ["#3 (on #1)", "#2", "__->__ #1"]
    assert tables[1] == ["#3 (on #1)", "__->__ #2", "#1"]
    assert "abandon" not in forked.said

    forked.git("switch", "-q", "first")
    assert "abandon" not in forked.run("submit").output
    assert forked.wrote_nothing()


def test_a_clone_with_one_side_keeps_the_other(forked, clone):
    laptop = clone("ann")
    laptop.run("checkout", 2)

    assert "abandon" not in laptop.submit("More").output
    assert laptop.table(3) == ["__->__ #3 (on #1)", "#4", "#2", "#1"]


def test_status_draws_the_fork_with_each_branch_at_its_top(forked):
    drawn = [" ".join(line.split()) for line in forked.run("status").stdout.splitlines()]

    assert drawn[:5] == [
        "● #3 Second only (second) ready",
        "│ ● #2 First only (first) ready",
        "├─╯",
        "● #1 Shared ready",
        "┴ main",
    ]
    assert len(forked.sandbox.traffic.requests) == 1


def test_each_side_lands_by_itself(layout, forked):
    forked.run("land")
    forked.git("switch", "-q", "first")
    forked.run("sync", "--submit")
    assert forked.table(2) in ([], ["__->__ #2", "#1 (landed)"])
    forked.run("land")

    assert forked.trunk_log() == ["Shared (#1)", "Second only (#3)", "First only (#2)"]


def test_abandoning_one_side_leaves_a_straight_table(forked):
    forked.run("abandon", 2)

    assert forked.table(3) == ["__->__ #3", "#1"]


def test_a_first_submit_keeps_the_fork_in_one_piece(ann):
    ann.git("switch", "-q", "-c", "first")
    ann.stack("Shared", "First only")
    ann.git("switch", "-q", "-c", "second", "HEAD~1")
    ann.submit("Second only")

    assert share_a_bottom(ann)


def test_amend_names_the_branch_that_it_leaves_and_restack_moves_it(forked):
    forked.write({"shared.txt": lines(l1="new")})
    said = forked.run("amend", 1).output
    assert "first" in said and "stacktool restack" in said
    assert "older version" in forked.run("status").stdout

    forked.run("restack")

    assert share_a_bottom(forked)
    assert "nothing to change" in forked.run("restack").stdout


@pytest.mark.parametrize("how", ["flag", "config"])
def test_update_refs_moves_it_and_one_undo_takes_both_back(forked, how):
    forked.write({"shared.txt": lines(l1="new")})
    before = everything(forked)
    if how == "config":
        forked.git("config", "rebase.updateRefs", "true")

    forked.run("amend", 1, *["--update-refs"] * (how == "flag"))

    assert share_a_bottom(forked) and "new" in forked.git("show", "first:shared.txt")
    forked.run("undo")
    assert everything(forked) == before


@pytest.mark.parametrize("standing_on", ["first", "second", "main"])
def test_restack_follows_plain_git_from_either_side(forked, standing_on):
    forked.amend("Shared", {"shared.txt": lines(l1="new")})
    forked.git("switch", "-q", standing_on)
    before = everything(forked)

    forked.run("restack")

    assert share_a_bottom(forked) and "new" in forked.git("show", "first:shared.txt")
    forked.run("undo")
    assert everything(forked) == before


def test_submit_on_the_stale_side_names_restack(forked):
    forked.amend("Shared", {"shared.txt": lines(l1="new")})
    forked.run("submit")
    forked.git("switch", "-q", "first")

    assert "stacktool restack" in forked.run("submit", status=3).stderr


def test_a_change_that_both_sides_edited_keeps_both_versions(forked):
    forked.amend("Shared", {"shared.txt": lines(l1="second")})
    forked.git("switch", "-q", "first")
    forked.amend("Shared", {"shared.txt": lines(l9="first")})
    before = everything(forked)

    assert "edited both here and in second" in forked.run("restack").stderr
    assert everything(forked) == before


def test_a_backport_is_no_newer_version(ann, origin):
    ann.git("push", "-q", "origin", "main:release")
    origin.commit("release", "bob", {"version.txt": "1\n"}, "Release")
    ann.git("switch", "-q", "-c", "fix")
    ann.commit("Fix")
    ann.git("fetch", "-q")
    ann.git("switch", "-q", "-c", "backport")
    ann.git("rebase", "-q", "--onto", "origin/release", "main")
    ann.git("switch", "-q", "fix")
    before = everything(ann)

    ann.run("restack")

    assert everything(ann) == before


@pytest.mark.parametrize("then", ["sync", "restack"])
def test_a_conflict_is_resolved_once(forked, origin, then):
    origin.commit("main", "bob", {"shared.txt": "theirs\n"}, "Get there first")
    forked.run("sync", status=4)
    forked.write({"shared.txt": "both\n"})
    forked.run("continue")
    forked.git("switch", "-q", "first")

    forked.run(then)

    assert share_a_bottom(forked)
    assert (forked.path / "shared.txt").read_text() == "both\n"


def test_a_side_that_conflicts_or_is_checked_out_elsewhere_is_named_and_left(forked, tmp_path):
    forked.git("switch", "-q", "-c", "third", "HEAD~1")
    forked.commit("Third only", {"shared.txt": lines(l1="third")})
    forked.git("switch", "-q", "second")
    forked.git("worktree", "add", "-q", tmp_path / "elsewhere", "first")
    tips = forked.git("rev-parse", "first", "third")
    forked.write({"shared.txt": lines(l1="new")})

    said = forked.run("amend", 1, "--update-refs").stderr

    assert "first is checked out in" in said and "conflicts in shared.txt" in said
    assert forked.git("rev-parse", "first", "third") == tips


def test_checkout_names_the_branch_that_has_the_stack(forked):
    assert "git switch first" in forked.run("checkout", 2).stderr
