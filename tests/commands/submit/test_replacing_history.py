"""A secret can be taken out of a stack's branches, and what trunk has lost is taken out unasked."""

import pytest

from stacktool.cli.terminal import Terminal
from stacktool.sandbox import BAD_GATEWAY
from tests.commands.sync.test_trunk_moves import stand_on_a_commit_to_be_purged
from tools.harness.branch_pulls import on_the_sandbox

REWRITE = ("submit", "--rewrite-history", "--yes")


def has_password(developer, branches="--branches"):
    return "hunter2" in developer.remote_git("log", "-p", "-m", branches)


def amend_a_password_away(ann):
    ann.commit("A", {"a.txt": "A\n", "password.txt": "hunter2\n"})
    ann.submit("B", "C")
    ann.amend("A", {"password.txt": None})
    ann.run("submit")
    assert has_password(ann)


def shown(origin):
    return {pull.number: pull.changed_paths for pull in origin.open_pulls()}


def test_a_password_that_was_amended_away_can_be_taken_out_of_the_branches(ann, origin, layout):
    amend_a_password_away(ann)

    run = ann.run(*REWRITE)

    assert not has_password(ann)
    assert shown(origin) == {1: ["a.txt"], 2: ["b.txt"], 3: ["c.txt"]}
    assert run.stdout.count("(new history)") == 3
    assert all(word in run.stderr for word in ("SHA", "timeline", "rotate"))
    ann.run(*REWRITE)
    assert ann.wrote_nothing()
    ann.run("submit")
    assert ann.wrote_nothing()
    ann.run("land")
    assert ann.trunk_log() == ["A (#1)", "B (#2)", "C (#3)"]


@pytest.mark.parametrize("flags", [(), ("--native",)], ids=["plain", "native"])
def test_a_password_in_a_message_goes_too(ann, origin, flags):
    origin.settings.native_stacks = bool(flags)
    ann.stack("A\n\nLog in with hunter2.", "B")
    ann.run("submit", *flags)
    ann.run("amend", "1", "-m", "A")

    ann.run(*REWRITE)

    assert not has_password(ann)
    assert shown(origin) == {1: ["a.txt"], 2: ["b.txt"]}


def test_it_asks_first(ann, monkeypatch):
    amend_a_password_away(ann)

    assert "--yes" in ann.run("submit", "--rewrite-history", status=3).stderr
    assert ann.wrote_nothing()
    planned = ann.run("submit", "--rewrite-history", "--dry-run", "--json").json
    assert [change["history_replaced"] for change in planned["changes"]] == [True] * 3
    assert ann.wrote_nothing()
    questions = []
    monkeypatch.setattr(Terminal, "is_interactive", True)
    monkeypatch.setattr(Terminal, "ask", lambda self, question: questions.append(question))
    ann.run("submit", "--rewrite-history", status=3)
    assert questions == ["Force-push #1, #2, #3, and drop the earlier revisions?"]
    assert ann.wrote_nothing()


def test_it_takes_the_whole_stack_and_nobody_elses_edits(ann, origin):
    ann.submit("A", "B")
    assert "whole stack" in ann.run(*REWRITE, "HEAD~1", status=2).stderr
    origin.commit("gh/ann/1/head", "bob", {"a.txt": "A!\n"})

    assert "your stack lacks" in ann.run(*REWRITE, status=3).stderr


def test_a_rerun_finishes_it_also_with_a_reorder(sandbox, ann, origin, layout):
    amend_a_password_away(ann)
    ann.reorder("B", "A", "C")
    old = origin.tip("gh/ann/1/head")
    trap = sandbox.trap(
        BAD_GATEWAY,
        match=lambda call: call.is_api and origin.tip("gh/ann/1/head") != old,
        times=99,
    )
    ann.run(*REWRITE, status=1)
    sandbox.interceptors.remove(trap)
    new = origin.tip("gh/ann/1/head")

    assert "rotate" in ann.run(*REWRITE).stderr

    assert not has_password(ann) and origin.tip("gh/ann/1/head") == new
    assert shown(origin) == {1: ["a.txt"], 2: ["b.txt"], 3: ["c.txt"]}


def test_a_colleagues_change_on_top_keeps_its_diff_and_is_named(ann, bob, origin):
    amend_a_password_away(ann)
    bob.run("checkout", 3)
    bob.submit("D")

    assert "#4 is not in this submit, and its branches keep" in ann.run(*REWRITE).stderr

    assert shown(origin)[4] == ["d.txt"]
    bob.run("pull")
    bob.run(*REWRITE)
    assert not has_password(ann) and shown(origin)[4] == ["d.txt"]


def test_an_imported_branch_is_replaced_too(ann, origin, layout):
    on_the_sandbox(ann, "parser", "printer")
    origin.commit("parser", "ann", {"password.txt": "hunter2\n"})
    origin.commit("parser", "ann", {"password.txt": None})
    ann.run("import")

    ann.run(*REWRITE)

    assert not has_password(ann)
    assert shown(origin) == {1: ["parser.txt"], 2: ["printer.txt"]}


@pytest.mark.parametrize("where", ["this clone", "a new clone"])
def test_what_was_purged_from_trunk_is_in_no_branch_that_we_push(ann, clone, origin, layout, where):
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    ann.submit("A", "B")
    origin.set_branch("main", "bob", clean)
    if where == "a new clone":
        ann = clone("ann")
        ann.run("checkout", 2)

    assert "rotate" in ann.run("sync", "--submit").stderr

    assert not has_password(ann)
    assert shown(origin) == {1: ["a.txt"], 2: ["b.txt"]}
    ann.run("submit")
    assert ann.wrote_nothing()


def test_a_purge_is_not_spared_by_only_changed(ann, origin, layout):
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    ann.submit("A", "B", "C")
    origin.set_branch("main", "bob", clean)
    ann.run("sync")

    ann.run("submit", "--only-changed")

    assert not has_password(ann)


def test_a_change_does_not_stand_on_a_colleagues_revision_that_holds_a_purge(ann, bob, origin):
    clean = stand_on_a_commit_to_be_purged(bob, origin)
    origin.commit("main", "bob", {"password.txt": None})
    bob.git("pull", "-q", "origin", "main")
    bob.submit("Theirs")
    origin.set_branch("main", "bob", clean)
    ann.run("checkout", 1)

    ann.submit("Mine")

    assert not has_password(ann, "--branches=gh/ann/*")
    assert shown(origin)[2] == ["mine.txt"]


def test_a_restack_does_not_carry_a_purged_commit_along(ann, clone, origin, layout):
    clean = stand_on_a_commit_to_be_purged(ann, origin)
    ann.submit("A", "B", "C")
    origin.set_branch("main", "bob", clean)
    head = origin.tip("gh/ann/3/head")

    clone("ann").run("abandon", 2)

    assert origin.tip("gh/ann/3/head") == head
    assert shown(origin)[3] == ["c.txt"]


def test_a_review_of_a_replaced_revision_is_compared_by_its_patch(ann, bob, origin, layout):
    amend_a_password_away(ann)
    for number in origin.pulls:
        origin.review(number, "bob")
    ann.sandbox.clock.advance(2)
    ann.amend("C", {"c.txt": "edited\n"})

    ann.run(*REWRITE)

    assert ann.run("status").stdout.count("changed since approval") == 1
    since = (bob.run("diff", n, "--since-review", "--json").json["files"] for n in (1, 2, 3))
    assert [[file["path"] for file in files] for files in since] == [[], [], ["c.txt"]]


def test_a_change_whose_squash_was_purged_leaves_the_branches_above_it(ann, origin, layout):
    clean = origin.tip("main")
    ann.commit("A", {"password.txt": "hunter2\n"})
    ann.submit("B")
    if layout == "isolated":
        origin.edit(1, "bob", base="main")
    origin.merge(1, "bob")
    origin.set_branch("main", "bob", clean)
    ann.run("drop", 1)

    ann.run("submit")

    assert not has_password(ann, "--branches=gh/ann/2/*")
    assert shown(origin) == {2: ["b.txt"]}
