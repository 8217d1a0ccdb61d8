"""Pull requests from ordinary branches become changes, and keep what they had."""

import pytest

from tools.harness.branch_pulls import on_the_sandbox
from tools.harness.looking import everything, submitted

GRAPHITE = "* #2\n* #1\n\nThis stack of pull requests is managed by <a href='x'>Graphite</a>."
SPR = "Words\n\n---\n\n**Stack**:\n- #2 ⬅\n- #1\n\n*Part of a stack created by [spr](x).*"


def test_it_writes_nothing_and_leaves_the_old_branches(ann, origin):
    on_the_sandbox(ann, "parser", "printer", "docs")
    before, tree = everything(ann), ann.tree()

    run = ann.run("import", "--json")

    assert ann.wrote_nothing()
    assert [(c["number"], c["title"]) for c in run.json["changes"]] == [
        (1, "Add parser"),
        (2, "Add printer"),
        (3, "Add docs"),
    ]
    assert (run.json["branch"], ann.tree()) == ("pr-3", tree)
    ann.run("undo")
    assert everything(ann) == before
    ann.run("checkout", 3)
    ann.amend("Add docs", {"docs.txt": "edited\n"})
    assert "stacktool import 3" in ann.run("submit", status=3).stderr


def test_submit_appends_to_their_branches_and_they_land_under_their_numbers(ann, origin, layout):
    on_the_sandbox(ann, "parser", "printer")
    origin.review(1, "bob")
    tips = origin.branches()
    ann.run("import")
    assert set(submitted(ann)) == {"edited"}
    assert origin.tip("parser") == tips["parser"] or layout == "isolated"
    ann.amend("Add parser", {"parser.txt": "better\n"})
    ann.commit("Add docs")

    assert submitted(ann)[0::2] == ["edited", "created"]

    assert [pull.head for pull in origin.open_pulls()][:2] == ["parser", "printer"]
    assert all(origin.history.contains(origin.tip(b), tips[b]) for b in ("parser", "printer"))
    assert ann.table(2) == ["#3", "__->__ #2", "#1"]
    ann.run("land")
    assert ann.trunk_log() == ["Add parser (#1)", "Add printer (#2)", "Add docs (#3)"]
    assert (ann.trunk_tree(), ann.slots()) == (ann.tree(), [])


def test_they_can_be_reordered_and_another_clone_knows_them(ann, clone, origin):
    on_the_sandbox(ann, "parser", "printer", "docs")
    ann.run("import")
    ann.run("move", 1, "--top")
    ann.run("submit")
    assert [origin.pulls[n].base for n in (2, 3, 1)] == ["main", "printer", "docs"]

    laptop = clone("ann")
    laptop.run("checkout", 1)
    assert laptop.titles() == ["Add printer", "Add docs", "Add parser"]
    laptop.amend("Add docs", {"docs.txt": "edited\n"})
    laptop.run("submit")
    laptop.run("land")
    assert laptop.trunk_log() == ["Add printer (#2)", "Add docs (#3)", "Add parser (#1)"]
    assert laptop.trunk_tree() == laptop.tree()


def test_prune_deletes_what_was_added_to_a_dropped_one_and_not_its_branch(ann, origin):
    on_the_sandbox(ann, "parser", "printer")
    for command in ("import", "submit", "drop 1", "submit", "prune --yes"):
        ann.run(*command.split())

    assert sorted(origin.branches()) == ["gh/_pull/2/orig", "main", "parser", "printer"]


def test_an_old_branch_is_no_side_of_the_stack_and_is_not_submitted_again(ann, origin):
    on_the_sandbox(ann, "parser", commits=1)
    ann.run("import")
    ann.amend("Add parser", {"parser.txt": "better\n"}, message="parser 1")
    ann.submit("On top")
    ann.git("switch", "-q", "parser")
    assert "On top" not in ann.run("status").stdout
    ann.run("land", 2)

    assert "an old commit of #1" in ann.run("submit", status=3).stderr


def test_a_reorder_leaves_their_approvals_as_good_as_they_were(ann, origin):
    for number in on_the_sandbox(ann, "parser", "printer", "docs"):
        ann.sandbox.clock.advance(5)
        origin.review(number, "bob")
    ann.sandbox.clock.advance(5)
    for command in ("import", "move 3 --below 2", "submit"):
        ann.run(*command.split())

    assert "changed since" not in ann.run("status").stdout


def test_the_other_tools_lists_give_way_to_ours(ann, origin):
    on_the_sandbox(ann, "parser", "printer")
    origin.edit(2, "ann", body=SPR)
    mine, bobs = (origin.comment(1, login, GRAPHITE) for login in ("ann", "bob"))
    ann.run("import")
    assert "Stack" not in ann.message()

    ann.run("submit")

    assert "spr" not in origin.pulls[2].body and "Words" in origin.pulls[2].body
    assert ("Graphite" in mine.body, "Graphite" in bobs.body) == (False, True)
    ann.run("submit")
    assert ann.wrote_nothing()


def test_unpushed_work_in_an_old_branch_refuses(ann):
    on_the_sandbox(ann, "parser", "printer")
    ann.git("switch", "-q", "parser")
    ann.commit("Forgotten")
    before = everything(ann)

    assert "Forgotten" in ann.run("import", 2, status=3).stderr
    assert everything(ann) == before


@pytest.mark.parametrize("command", ["submit", "status"])
def test_a_branch_with_a_pull_request_is_told_to_import(ann, command):
    on_the_sandbox(ann, "parser")

    assert "stacktool import 1" in ann.run(command, status=None).output


def test_a_refusal_does_not_speak_of_my_own_pull_request_as_someone_elses(ann):
    on_the_sandbox(ann, "table")
    ann.run("checkout", 1)
    ann.amend("Add table", {"table.txt": "edited\n"})

    assert "ann's" not in ann.run("submit", status=3).output


def test_base_keeps_a_release_out_of_it(ann):
    on_the_sandbox(ann, "develop", "parser")

    assert [
        c["number"] for c in ann.run("import", "--base", "develop", "--json").json["changes"]
    ] == [2]


@pytest.mark.parametrize("kind", ["imported", "ours"])
def test_adopting_sticks_and_the_author_is_told_once(ann, bob, origin, kind):
    if kind == "imported":
        on_the_sandbox(bob, "parser", "printer")
    else:
        bob.submit("Add parser", "Add printer")
    ann.run("import", 2)
    ann.amend("Add parser", {"new.txt": "one\n"})
    ann.run("submit", status=3)

    ann.run("submit", "--adopt")
    ann.amend("Add parser", {"new.txt": "two\n"})
    assert submitted(ann)[0] == "updated"

    [comment] = [comment for pull in origin.pulls.values() for comment in pull.comments]
    assert comment.body.startswith("@bob, I have taken over #1, #2")
    [stack] = ann.run("status", "--all", "--json").json["stacks"]
    assert [change["number"] for change in stack["changes"]] == [1, 2]


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_submit_foresees_that_a_branch_is_the_head_of_a_second_pull_request(ann, origin, flags):
    on_the_sandbox(ann, "parser", "printer")
    ann.run("import")
    origin.set_branch("release", "bob", origin.tip("main"))
    origin.open_pull("bob", "parser", base="release")
    # The swap would begin by parking #2, which is a write.
    ann.reorder("Add printer", "Add parser")

    run = ann.run("submit", *flags, status=3)

    assert "parser is also the head of #3" in run.stderr
    assert ann.wrote_nothing()
