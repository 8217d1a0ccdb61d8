"""`land --only` lands one change past those below it."""

import pytest

from stacktool.sandbox import DROP
from tools.harness.looking import lines


def shown(origin):
    origin.settle()
    return {pull.title: pull.changed_paths for pull in origin.open_pulls()}


def test_the_top_change_lands_and_those_below_are_not_pushed_to(ann, origin, layout):
    origin.commit_workflow("test", duration=60)
    ann.rebase()
    ann.submit("A", "B", "C")
    heads = [origin.tip(origin.pulls[number].head) for number in (1, 2)]

    plan = ann.run("land", "--only", "--wait", "--dry-run").stdout
    assert "It is first moved onto main, past #1, #2." in plan
    assert "CI runs again for #3" in plan
    assert ann.wrote_nothing()
    result = ann.run("land", "--only", "--wait", "--json").json

    assert ([c["number"] for c in result["changes"]], result["overtaken"]) == ([3], [1, 2])
    assert ann.trunk_log() == ["Add test", "C (#3)"]
    assert [origin.tip(origin.pulls[number].head) for number in (1, 2)] == heads
    ann.run("land", "--only")
    assert ann.wrote_nothing()
    ann.run("sync", "--submit")
    assert ann.titles() == ["A", "B"]
    assert shown(origin) == {"A": ["a.txt"], "B": ["b.txt"]}


def test_what_stood_on_it_keeps_both_it_and_those_below(ann, bob, origin, layout):
    origin.settings.head_lag, origin.settings.delete_on_merge = 2, True
    ann.stack("A", "B", "C")
    ann.commit("D", {"a.txt": "A, by D\n", "c.txt": "C, by D\n"})
    ann.run("submit")

    bob.run("land", 3, "--only")

    assert ann.trunk_log() == ["C (#3)"]
    assert shown(origin) == {"A": ["a.txt"], "B": ["b.txt"], "D": ["a.txt", "c.txt"]}
    assert not [branch for branch in ann.slots() if branch.endswith("parked")]
    bob.run("land", 4)
    assert ann.trunk_log() == ["C (#3)", "A (#1)", "B (#2)", "D (#4)"]
    assert ann.trunk_tree() == ann.tree()


def test_a_change_that_passed_only_with_the_others_fails_and_nothing_is_lost(ann, origin, layout):
    origin.commit_workflow("test", verdict=lambda files: "b.txt" not in files or "a.txt" in files)
    ann.rebase()
    ann.submit("A", "B", "C")

    assert "test" in ann.run("land", 2, "--only", "--wait", status=3).stderr

    assert ann.trunk_log() == ["Add test"]
    assert shown(origin) == {"A": ["a.txt"], "B": ["b.txt"], "C": ["c.txt"]}
    ann.run("submit")
    ann.run("land", "--wait")
    assert ann.trunk_log()[1:] == ["A (#1)", "B (#2)", "C (#3)"]


def test_a_failure_that_it_has_from_below_does_not_hold_it(ann, origin):
    origin.commit_workflow("test", verdict=lambda files: "a.txt" not in files)
    ann.rebase()
    ann.submit("A", "B")

    ann.run("land", "--only", "--wait")

    assert ann.trunk_log()[1:] == ["B (#2)"]


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        ({"new.txt": "A\n"}, {"new.txt": "B\n"}),
        ({"old.txt": None, "new.txt": lines()}, {"new.txt": lines() + "more\n"}),
        ({"old.txt": lines() + "more\n"}, {"old.txt": "first\n" + lines()}),
    ],
    ids=["edits its file", "follows its rename", "takes back its line"],
)
def test_a_change_that_builds_on_one_below_is_refused(ann, on_trunk, refusal, lower, upper):
    on_trunk({"old.txt": lines()})
    ann.rebase()
    ann.commit("A", lower)
    ann.commit("B", upper)
    ann.run("submit")

    assert "#2: Its patch does not apply to main, in " in refusal("--only")


def test_it_passes_the_gate_before_anything_moves(ann, policy, approve, refusal):
    policy("approvals = 1")
    ann.submit("A", "B", "C\n\nDepends-On: #1")
    approve(3)

    assert "`stacktool land 2 --only` again" in refusal(2, "--only")
    assert "It depends on #1" in refusal(3, "--only")
    assert "--only" not in ann.run("status").stdout
    ann.amend("B")
    assert "`stacktool land 2 --only --as-submitted`" in refusal(2, "--only")


def test_land_and_status_name_an_approved_change_that_could_go_first(ann, policy, approve, refusal):
    policy("approvals = 1")
    ann.submit("A", "B")
    approve(2)
    note = "It waits only for the changes below. `stacktool land 2 --only` lands it first."

    assert f"#2: {note}" in refusal()
    [stack] = ann.run("status", "--json").json["stacks"]
    assert [change["notes"] for change in stack["changes"]] == [[], [note]]


def test_a_push_in_the_middle_of_the_move_puts_the_bases_back(ann, origin, sandbox):
    ann.submit("A", "B", "C")
    bases = [pull.base for pull in origin.open_pulls()]

    def suggest(call):
        origin.commit(origin.pulls[2].head, "cat", {"b.txt": "Better\n"})

    sandbox.trap(suggest, match=lambda call: call.writes and call.kind == "graphql")

    assert "#2 changed while" in ann.run("land", 2, "--only", status=3).stderr
    assert [pull.base for pull in origin.open_pulls()] == bases


def test_a_submit_repairs_a_move_that_was_cut_off(ann, origin, sandbox):
    ann.submit("A", "B", "C", "D")
    head = origin.tip(origin.pulls[3].head)
    sandbox.trap(DROP, times=99, match=lambda call: origin.tip(origin.pulls[3].head) != head)
    ann.run("land", 3, "--only", status=1)
    sandbox.interceptors.clear()

    ann.run("submit")

    assert shown(origin) == {title: [f"{title.lower()}.txt"] for title in "ABCD"}


def test_a_native_stack_is_taken_apart(ann, origin):
    origin.settings.native_stacks = True
    ann.stack("A", "B", "C")
    ann.run("submit", "--native")

    assert "takes the native stack apart" in ann.run("land", 2, "--only", "-n").stdout
    ann.run("land", 2, "--only")

    assert ann.trunk_log() == ["B (#2)"]
    assert shown(origin) == {"A": ["a.txt"], "C": ["c.txt"]}


def test_branches_stacked_by_hand_move_only_once_they_are_imported(ann, origin, refusal):
    for branch, base in (("a", "main"), ("b", "a"), ("c", "b")):
        origin.commit(branch, "ann", {f"{branch}.txt": "x\n"}, branch.upper(), start=base)
        origin.open_pull("ann", branch, base, branch.upper())
    assert "is an ordinary one" in refusal(2, "--only", "--base", "main")
    ann.run("import", 3, "--base", "main")
    ann.run("submit")

    ann.run("land", 2, "--only")

    assert ann.trunk_log() == ["B (#2)"]
    assert shown(origin) == {"A": ["a.txt"], "C": ["c.txt"]}


def test_a_forks_stack_is_left_to_its_author(ann, clone, origin, sandbox, refusal):
    origin.grant("dan", "read")
    dan = clone("dan")
    dan.git("remote", "add", "fork", sandbox.fork(origin, "dan").clone_url)
    dan.git("config", "stacktool.pushRemote", "fork")
    dan.submit("A", "B")

    assert "only its author can reorder" in refusal(2, "--only")
