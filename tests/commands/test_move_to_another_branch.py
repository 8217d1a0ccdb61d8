"""`move --to` takes a change and its pull request to another stack."""

import pytest

from tools.harness.looking import everything, lines


@pytest.fixture
def two(abc):
    """A, B and C are #1 to #3 on `work`, which is checked out. X is #4 on `other`."""
    abc.git("switch", "-q", "-c", "other", "origin/main")
    abc.submit("X")
    abc.git("switch", "-q", "work")
    return abc


def stacks(ann):
    names = ann.git("branch", "--format=%(refname:short)").split()
    logs = {n: ann.git("log", "--reverse", "--format=%s", f"origin/main..{n}") for n in names}
    return {name: "".join(log.split()) for name, log in logs.items() if log}


def submit(ann, *branches):
    for branch in branches:
        ann.git("switch", "-q", branch)
        assert "abandon" not in ann.run("submit").output


@pytest.mark.parametrize("order", [("work", "other"), ("other", "work")], ids="-then-".join)
def test_both_stacks_are_submitted_in_either_order(layout, two, origin, order):
    two.run("move", 2, "--to", "other")
    assert stacks(two) == {"work": "AC", "other": "XB"} and not two.sandbox.traffic.calls

    submit(two, *order)

    assert [pull.changed_paths for pull in origin.open_pulls()] == [[f"{x}.txt"] for x in "abcx"]
    assert (two.table(1), two.table(2)) == (["#3", "__->__ #1"], ["__->__ #2", "#4"])
    for branch in order:
        submit(two, branch)
        assert two.wrote_nothing()
    two.run("land", 2)
    assert two.trunk_log() == ["X (#4)", "B (#2)"]


@pytest.mark.parametrize("number", [1, pytest.param(3, marks=pytest.mark.long)])
def test_a_new_branch_lands_before_the_old_stack_is_submitted(layout, abc, origin, number):
    assert "Created the branch alone." in abc.run("move", number, "--to", "alone").stdout
    submit(abc, "alone")
    abc.run("land")
    abc.git("switch", "-q", "work")

    abc.run("sync", "--submit")

    assert len(abc.trunk_log()) == 1
    assert [len(pull.changed_paths) for pull in origin.open_pulls()] == [1, 1]


@pytest.mark.parametrize(
    ("to", "undone_on"),
    [pytest.param("other", "work", marks=pytest.mark.long), ("other", "other"), ("alone", "work")],
)
def test_one_undo_takes_back_both_branches_also_after_their_submits(two, origin, to, undone_on):
    before = stacks(two)
    two.run("move", 2, "--to", to)
    moved = stacks(two)
    submit(two, to, "work")
    two.git("switch", "-q", undone_on)

    two.run("undo")
    assert stacks(two) == before
    two.run("redo")
    assert stacks(two) == moved
    two.run("undo")

    submit(two, "work", "other")
    assert two.table(1) == ["#3", "#2", "__->__ #1"] and len(origin.pulls) == 4


def test_an_undo_that_could_not_restore_both_branches_changes_neither(two):
    two.run("move", 2, "--to", "other")
    two.amend("C")
    two.git("switch", "-q", "other")

    assert "also changed work" in two.run("undo", status=3).stderr
    assert stacks(two) == {"work": "AC", "other": "XB"}


def test_a_conflict_on_either_branch_is_resolved_or_given_up(ann):
    ann.git("switch", "-q", "-c", "work")
    for title in "ABC":
        ann.commit(title, {"one.txt": f"{title}\n"})
    before = everything(ann)
    assert '"B" conflicts with alone' in ann.run("move", "HEAD~", "--to", "alone", status=4).stderr
    ann.run("abort")
    assert everything(ann) == before

    ann.run("move", "HEAD~", "--to", "alone", status=4)
    ann.write({"one.txt": "B alone\n"})
    assert '"C" conflicts' in ann.run("continue", status=4).stderr
    ann.write({"one.txt": "C on A\n"})
    ann.run("continue")

    assert stacks(ann) == {"work": "AC", "alone": "B"}
    assert [ann.git("show", f"{b}:one.txt") for b in ("alone", "work")] == ["B alone", "C on A"]
    ann.run("undo")
    assert stacks(ann) == {"work": "ABC"}


def test_a_move_that_left_the_change_on_both_branches_is_finished_by_a_rerun(two):
    tip = two.git("rev-parse", "HEAD")
    two.run("move", 2, "--to", "other")
    two.git("reset", "-q", "--hard", tip)

    two.run("move", 2, "--to", "other")

    assert stacks(two) == {"work": "AC", "other": "XB"}


def test_what_was_folded_into_the_change_is_closed_from_its_new_branch(abc, origin):
    abc.run("fold", 3)
    abc.run("move", 2, "--to", "alone")

    submit(abc, "work", "alone")

    assert abc.open_pull_requests() == ["#1 A", "#2 B"]
    assert origin.pulls[3].comments[0].body.startswith("Folded into #2")


def test_a_new_branch_keeps_the_trunk_of_a_fresh_release(ann, origin):
    origin.set_branch("release/1", "cat", "main")
    ann.git("fetch", "-q")
    ann.git("switch", "-q", "-c", "hotfix", "origin/release/1")
    ann.stack("A", "B")

    ann.run("move", "HEAD", "--to", "alone")

    ann.git("switch", "-q", "alone")
    assert "trunk is release/1" in ann.run("submit").stdout


def test_a_move_that_cannot_work_changes_nothing(two, origin, tmp_path):
    origin.commit("release/1", "cat", {"VERSION": "1\n"})
    two.git("fetch", "-q")
    two.git("branch", "hotfix", "origin/release/1")
    two.git("branch", "backup")
    two.git("worktree", "add", "-q", "-b", "busy", tmp_path / "busy", "origin/main")
    (two.path / "b.txt").write_text(f"uncommitted\n{lines()}")
    before = everything(two), stacks(two)

    for to, status, said in [
        ("work", 2, "in work already"),
        ("origin/main", 2, "not one of your stacks"),
        ("other/part", 2, "while there is one called other"),
        ("main", 3, "give `--to` a new name"),
        ("hotfix", 3, "stacktool backport 2 --onto release/1"),
        ("backup", 3, 'already has "B"'),
        ("busy", 3, "is checked out in"),
        ("other", 3, "uncommitted edits conflict"),
    ]:
        assert said in two.run("move", 2, "--to", to, status=status).stderr
        assert (everything(two), stacks(two)) == before
    assert "Would create the branch new." in two.run("move", 1, "--to", "new", "-n").stdout
    assert (everything(two), stacks(two)) == before
