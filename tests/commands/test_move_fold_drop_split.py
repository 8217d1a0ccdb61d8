"""`move`, `fold`, `drop`, `split` and `amend`, and what the next submit makes of them."""

import pytest

from tools.harness.looking import everything, lines, show, submitted


@pytest.mark.parametrize(
    ("command", "titles"),
    [("3 --bottom", "CAB"), ("1 --top", "BCA"), ("1 --above 2", "BAC"), ("HEAD --below 2", "ACB")],
)
def test_move(abc, command, titles):
    abc.run("move", *command.split())

    assert abc.titles() == list(titles) and not abc.sandbox.traffic.calls


def test_a_fold_keeps_both_messages_and_the_next_submit_closes_the_other(layout, abc, origin):
    abc.git("commit", "-q", "--amend", "--author=Bob <bob@example.com>", "--signoff", "--no-edit")
    abc.run("fold", 3, "--into", 1)
    assert abc.titles() == ["A", "B"]
    words = abc.message("HEAD~")
    assert (
        words.startswith("A\n\nAbout A.\n\nC\n\nAbout C.\n\n") and words.count("Pull-Request") == 1
    )
    assert "Co-authored-by: Bob <bob@example.com>" in words and "Signed-off-by: Ann" in words
    assert 'C (folded into "A")' in abc.run("submit", "--dry-run").stdout

    assert "abandon" not in abc.run("submit").output

    assert abc.open_pull_requests() == ["#1 A", "#2 B"]
    assert [comment.body[:14] for comment in origin.pulls[3].comments] == ["Folded into #1"]
    assert abc.table(2) == ["__->__ #2", "#1"]
    abc.run("submit")
    assert abc.wrote_nothing()


@pytest.mark.parametrize("number", [1, 2, 3])
def test_the_next_submit_closes_a_dropped_change(layout, abc, origin, number):
    abc.run("drop", number)
    abc.run("submit")

    assert origin.pulls[number].state == "closed" and len(origin.open_pulls()) == 2
    assert origin.pulls[number].comments[0].body.startswith("Dropped from the stack")


def test_nothing_is_closed_that_merely_vanished_or_that_came_back(abc):
    abc.run("drop", 1)
    abc.run("undo")
    abc.reorder("B", "C")

    assert "abandon 1" in abc.run("submit").stderr
    assert len(abc.open_pull_requests()) == 3


def test_a_dropped_change_stays_open_while_another_branch_stands_on_it(abc):
    abc.git("switch", "-q", "-c", "other")
    abc.submit("Other")
    abc.git("switch", "-q", "work")
    abc.run("drop", 3)

    abc.run("submit")

    assert len(abc.open_pull_requests()) == 4


def test_abandon_can_drop_too(abc):
    assert abc.run("abandon", 2, "--drop", "--json").json["dropped"]["branch"] == "work"
    assert abc.titles() == ["A", "C"] and submitted(abc) == ["unchanged"] * 2


@pytest.mark.parametrize("above", [False, True])
def test_a_split_leaves_the_pull_request_with_the_rest(abc, above):
    abc.amend("B", {"docs/b.md": "text\n", "docs/ü.md": "text\n"})
    tree = abc.tree()

    abc.run("split", 2, ".", "-m", "Docs", *["--above"] * above, cwd=abc.path / "docs")

    assert abc.titles() == (["A", "B", "Docs", "C"] if above else ["A", "Docs", "B", "C"])
    assert abc.git("show", "--format=", "--name-only", abc.sha("B")) == "b.txt"
    abc.run("submit")
    assert (abc.tree(), abc.pull("B").number, abc.pull("Docs").number) == (tree, 2, 4)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_script_splits_inside_a_file_by_ids_that_outlast_a_rebase(abc, end):
    def text(**changed):
        return lines(**changed).replace("\n", end).rstrip()

    abc.commit("Base", {"f.txt": text()})
    abc.commit("Both", {"f.txt": text(l2="one", l12="two"), "logo.png": b"\0\1"})
    hunks = abc.run("split", "HEAD", "--list", "--json").json["hunks"]
    assert [(h["line"], h["added"]) for h in hunks] == [(2, ["one"]), (12, ["two"]), (None, [])]
    abc.run("drop", 1)

    abc.run("split", "HEAD", "--hunks", hunks[1]["id"], "-m", "Two")

    assert abc.git("show", "HEAD~:f.txt") == text(l12="two")


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("move 1", 2, "say where it goes"),
        ("move 1 --above 1", 2, "the same change"),
        ("fold 1", 3, "no change below"),
        ("drop 9", 2, "neither a commit nor"),
        ("split 1 a.txt -m All", 3, "in one piece"),
        ("split 1 b.txt -m None", 2, "changes nothing in b.txt"),
        ("split 1 --hunks 123 -m None", 2, "has no hunk 123"),
        ("split 1 -m None", 2, "say what the new change takes"),
        ("continue", 3, "no command has stopped"),
        ("redo", 3, "nothing to redo"),
    ],
)
def test_bad_input_changes_nothing(abc, command, status, words):
    before = everything(abc)

    assert words in abc.run(*command.split(), status=status).stderr
    assert everything(abc) == before


def test_an_edit_tells_its_cost_from_what_status_last_saw(abc, origin):
    abc.commit("D", {"b.txt": lines(l1="D")})
    for number in (1, 2):
        origin.review(number, "bob")
    abc.run("status")
    abc.write({"b.txt": lines(l1="D", l9="new")})
    amend = abc.run("amend", 2, "--dry-run", "--json")
    assert amend.json["cost"] == {"conflicts": [], "approved": [2], "reruns": [2, 3]}
    assert "the approved patch of #2 will change; 2 pull requests will run CI" in amend.stderr

    assert abc.run("drop", 2, "-n", "--json").json["cost"]["conflicts"] == ["D"]
    assert not abc.sandbox.traffic.calls


def test_the_ways_to_reword(abc):
    abc.run("amend", 1, "--title", "Better")
    assert abc.message("HEAD~2").startswith("Better\n\nAbout A.")
    abc.env["GIT_EDITOR"] = "sed -i 's/About/# Why/'"
    abc.run("amend", 1, "--edit")
    assert abc.message("HEAD~2").startswith("Better\n\n# Why A.\n\nghstack-source-id")

    assert "removed the description" in abc.run("amend", 1, "-m", "Bare").stderr


@pytest.mark.parametrize("command", [("amend", 1), ("absorb",)])
def test_all_takes_unstaged_edits_and_undo_unstages_them(abc, command):
    abc.write({"a.txt": lines(l1="staged")})
    (abc.path / "a.txt").write_text(lines(l1="staged", l9="unstaged"))
    assert "`stacktool absorb`" in abc.run("submit").stderr
    before = everything(abc)

    abc.run(*command, "-a")

    after = everything(abc)
    assert show(abc, "A", "a.txt") == lines(l1="staged", l9="unstaged")
    assert abc.git("status", "--porcelain") == ""
    for step, state in (("undo", before), ("redo", after), ("undo", before)):
        abc.run(step)
        assert everything(abc) == state


def test_undo_lists_what_it_can_take_back_and_redo(abc):
    for command in ("drop 1", "fold 3", "undo"):
        abc.run(*command.split())

    listed = abc.run("undo", "--list").stdout.splitlines()

    assert 'folded "C"  (undone)' in listed[0] and listed[1].endswith('dropped "A"')
    abc.run("amend", "--title", "New")
    abc.run("redo", status=3)


def test_the_hook_runs_and_notes_come_along(abc):
    hook = abc.path / ".git/hooks/post-rewrite"
    hook.parent.mkdir()
    hook.write_text('#!/bin/sh\n{ echo "$1"; cat; } > .git/rewritten\n')
    hook.chmod(0o755)
    abc.git("config", "notes.rewriteRef", "refs/notes/commits")
    abc.git("notes", "add", "-m", "A note")
    old = abc.git("rev-parse", "HEAD")

    abc.run("drop", 2)

    assert (abc.path / ".git/rewritten").read_text().split() == ["rebase", old, abc.sha("C")]
    assert abc.git("notes", "show") == "A note"


def test_submit_warns_in_the_middle_of_a_rebase(abc):
    abc.git("rebase", "-q", "--exec", "false", "HEAD~2", check=False)

    assert "`git rebase` is in progress" in abc.run("submit").stderr


def test_a_drop_loads_nothing_for_the_forge(abc):
    abc.env |= {"PYTHONPROFILEIMPORTTIME": "1"}

    said = abc.run("drop", 2, "--verbose", process=True).stderr.splitlines()

    imported = {line.rpartition("|")[2].strip() for line in said if line.startswith("import time")}
    assert "stacktool.rewrite.git_editor" in imported
    assert not imported & {"httpx", "rich", "stacktool.git.transport"}
    assert sum("git " in line for line in said) <= 24


@pytest.mark.parametrize("edit", ["drop 1", "fold 1 --into 3"])
def test_a_number_does_not_land_what_was_taken_out(abc, edit):
    abc.run(*edit.split())

    said = abc.run("land", 2, status=3).stderr

    assert "#1 was" in said and "`stacktool checkout 2`" in said and abc.wrote_nothing()
    abc.run("checkout", 2)
    abc.run("land", 2)
    assert abc.trunk_log()[-2:] == ["A (#1)", "B (#2)"]


def test_a_drop_that_no_submit_will_get_to_is_not_offered_for_landing(abc):
    abc.run("drop", 3)
    assert "the next submit of its stack closes it" in abc.run("status").stdout
    abc.run("land")
    abc.run("sync")

    assert "Next: stacktool abandon 3" in abc.run("status", "--all").stdout


def test_dropping_the_last_change_names_all_that_stay_open(abc):
    for number in (1, 2, 3):
        said = abc.run("drop", number).stderr

    assert all(f"`stacktool abandon {number}`" in said for number in (1, 2, 3))


def test_land_tells_a_move_from_a_drop(abc):
    abc.run("move", 3, "--bottom")
    abc.run("bottom")

    assert "#1 was moved in your stack" in abc.run("land", status=3).stderr


def test_split_does_not_take_an_unrelated_deletion_with_an_empty_file(ann):
    ann.commit("Old", {"old/__init__.py": "", "old/a.py": "a\n"})
    ann.git("rm", "-q", "-r", "old")
    ann.commit("Both", {"new/__init__.py": "", "new/b.py": "b = 2\n"})

    ann.run("split", "HEAD", "new", "-m", "Add the new package")

    changed = ann.git("show", "--format=", "--name-status", "--no-renames", "HEAD~").split()
    assert changed == ["A", "new/__init__.py", "A", "new/b.py"]


@pytest.mark.parametrize(("at", "summary"), [(0, "mode change"), (1, "1 insertion")])
def test_split_parts_a_new_mode_from_an_edit(ann, at, summary):
    ann.commit("Script", {"run.sh": "one\n"})
    (ann.path / "run.sh").chmod(0o755)
    ann.commit("Both", {"run.sh": "one\ntwo\n"})
    hunks = ann.run("split", "HEAD", "--list", "--json").json["hunks"]
    assert [hunk["summary"] for hunk in hunks] == ["new mode", ""]

    ann.run("split", "HEAD", "--hunks", hunks[at]["id"], "-m", "Part")

    shown = [ann.git("show", "--shortstat", "--summary", name) for name in ("HEAD~", "HEAD")]
    assert [summary in text for text in shown] == [True, False]


def test_both_halves_of_a_split_ask_the_originals_reviewers(ann, origin):
    ann.commit("Whole", {"a.txt": "a\n", "b.txt": "b\n", "c.txt": "c\n"})
    ann.run("submit", "--reviewer", "bob,cat")
    origin.review(1, "cat")
    origin.review(1, "dan", "COMMENTED", "I am only passing by.")
    ann.run("split", 1, "a.txt", "b.txt", "-m", "Half")
    ann.run("split", "HEAD~", "a.txt", "-m", "Quarter")

    assert "dan cannot be asked to review #2" in ann.run("submit").stderr

    asked = [sorted(pull.requested_reviewers) for pull in origin.open_pulls()]
    assert asked == [["bob", "cat"]] * 3
    assert "Split" not in ann.git("log") + origin.pulls[2].body
    origin.review(2, "cat")
    ann.run("submit")
    assert ann.wrote_nothing()
