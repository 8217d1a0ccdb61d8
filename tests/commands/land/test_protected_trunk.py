"""Landing under each of the rules and settings that real repositories have."""

import io

import pytest

from stacktool.cli.terminal import Terminal

ABC = ["A (#1)", "B (#2)", "C (#3)"]


def states(origin):
    return [pull.state for pull in origin.pulls.values()]


@pytest.mark.parametrize(
    ("layout", "kind"), [("chain", "protect"), ("isolated", "add_ruleset")], indirect=["layout"]
)
def test_a_review_and_a_strict_check_that_runs_only_for_trunk(
    ann, origin, approve, on_trunk, layout, kind
):
    getattr(origin, kind)("main", approvals=1, checks=["test"], strict=True)
    origin.add_workflow("test", branches=["main"], duration=20)
    origin.settings.head_lag = 1
    ann.submit(*"ABC")
    approve(1, 2, 3)
    on_trunk({"news.txt": "news\n"})

    result = ann.run("land", "--wait", "--json").json

    assert (result["method"], ann.trunk_log()[1:]) == ("merge", ABC)
    assert (states(origin), ann.slots()) == (["merged"] * 3, [])
    tested = {origin.history.tree(run.sha) for run in origin.runs if run.conclusion == "success"}
    assert {origin.history.tree(change["commit"]) for change in result["changes"]} <= tested


def test_without_waiting_each_run_goes_as_far_as_it_can(ann, bob, origin):
    origin.add_ruleset("main", checks=["test"], strict=True)
    origin.add_workflow("test", branches=["main"], pending=True)
    ann.submit("A", "B")

    assert "`stacktool land 2 --wait`" in bob.run("land", 2, status=4).stderr
    assert bob.wrote_nothing()
    origin.finish_runs()
    result = bob.run("land", 2, "--json", status=4).json
    assert [change["status"] for change in result["changes"]] == ["landed", "waiting"]
    bob.run("land", 2, status=4)
    assert bob.wrote_nothing()
    origin.finish_runs()
    bob.run("land", 2)
    assert (ann.trunk_log(), len(origin.runs), ann.slots()) == (ABC[:2], 2, [])


def test_a_check_that_fails_at_a_changes_turn_stops_there(ann, origin):
    origin.protect("main", checks=["test"])
    origin.add_workflow("test", branches=["main"], verdict=lambda files: "b.txt" not in files)
    ann.submit(*"ABC")

    assert "#2: The check `test` failed" in ann.run("land", "--wait", status=3).stderr
    assert (ann.trunk_log(), states(origin)) == (ABC[:1], ["merged", "open", "open"])


def test_waiting_ends_at_the_timeout(sandbox, ann, origin, refusal):
    origin.protect("main", checks=["never"])
    ann.submit("A")
    start = sandbox.clock.now()

    assert "the timeout has passed" in refusal("--timeout", "40s", status=4)
    assert sandbox.clock.now() - start >= 40


def test_checks_that_passed_on_the_same_tree_are_not_awaited_again(ann, origin):
    origin.add_workflow("test", pending=True)
    ann.submit(*"ABC")
    origin.finish_runs()

    ann.run("land")

    assert ann.trunk_log() == ABC


def test_a_reordered_change_gets_the_checks_that_its_retarget_did_not_start(ann, origin):
    origin.protect("main", checks=["test"])
    origin.add_workflow("test", branches=["main"])
    ann.submit("A", "B")
    ann.reorder("B", "A")
    ann.run("submit")

    ann.run("land", "--timeout", "30s")

    assert ann.trunk_log() == ["B (#2)", "A (#1)"]


def test_so_does_one_that_the_merge_button_retargeted(ann, origin):
    origin.protect("main", checks=["test"])
    origin.add_workflow("test", branches=["main"])
    ann.submit("A", "B")
    origin.merge(1, "bob", "merge", delete_branch=True)

    ann.run("land", "--timeout", "30s")

    assert (ann.trunk_tree(), ann.slots()) == (ann.tree(), [])


@pytest.mark.parametrize("rule", ["dismiss_stale", "last_push_approval"])
def test_dismissals_are_foretold_and_the_rest_waits_for_a_new_approval(ann, origin, approve, rule):
    origin.add_ruleset("main", approvals=1, **{rule: True})
    ann.submit("A", "B")
    approve(1, 2)

    plan = ann.run("land", "--dry-run", "--json").json
    assert [change["loses_approvals"] for change in plan["changes"]] == [False, True]
    assert ann.wrote_nothing()
    assert "approvals of #2 were dismissed" in ann.run("land", status=4).stderr
    assert ann.trunk_log() == ABC[:1]
    approve(2)
    ann.run("land")
    assert ann.trunk_log() == ABC[:2]


def test_the_plan_shows_approvals_checks_and_the_method(ann, origin, approve):
    origin.protect("main", approvals=1)
    origin.add_workflow("test")
    ann.submit("A", "B")
    approve(1, 2)
    ann.amend("B")
    ann.run("submit")

    assert ann.run("land", "--dry-run").stdout.splitlines() == [
        "Will squash-merge 2 pull requests into main:",
        "ready  #2 B",
        "    approved by: bob; checks: 1 passed",
        "    changed since approval by bob",
        "    Its approvals may be dismissed when it moves onto trunk's tip.",
        "ready  #1 A",
        "    approved by: bob; checks: 1 passed",
    ]


@pytest.mark.parametrize(("answers", "status", "landed"), [("y\ny\n", 0, 2), ("y\nn\n", 4, 1)])
def test_a_plan_that_must_stop_for_ci_offers_to_wait(
    ann, origin, monkeypatch, answers, status, landed
):
    origin.add_ruleset("main", checks=["test"])
    origin.add_workflow("test", duration=300)
    ann.submit("A", "B")
    ann.sandbox.clock.advance(400)
    monkeypatch.setattr(Terminal, "is_interactive", True)
    monkeypatch.setattr("sys.stdin", io.StringIO(answers))

    run = ann.run("land", status=status)

    assert "CI runs again for #2 after the rebase onto main" in run.stdout
    assert "Wait for the checks" in run.stderr
    assert len(ann.trunk_log()) == landed


def test_deleting_merged_heads_closes_nothing(ann, origin):
    origin.settings.delete_on_merge = origin.settings.delete_closes_children = True
    ann.submit(*"ABC")

    ann.run("land", 2)

    assert (states(origin), origin.pulls[3].base) == (["merged", "merged", "open"], "main")
    assert sorted(ann.slots()) == ["gh/ann/3/head", "gh/ann/3/orig"]


@pytest.mark.parametrize(
    ("layout", "style"), [("chain", "merge"), ("isolated", "rebase")], indirect=["layout"]
)
def test_a_repository_without_squash_gets_one_clean_commit_for_each_change(
    ann, origin, layout, style
):
    origin.settings.merge_methods = [style]
    origin.protect("main", pull_request=True)
    ann.submit(*"ABC")
    ann.amend("A")
    ann.run("submit")

    ann.run("land", 2)
    ann.run("land", 3)

    assert (
        sorted(title for title in ann.trunk_log() if not title.startswith(("Merge", "Init"))) == ABC
    )
    assert (ann.trunk_tree(), states(origin), ann.slots()) == (ann.tree(), ["merged"] * 3, [])


def test_a_method_that_the_rules_forbid_is_refused(ann, origin, refusal):
    ann.submit("A")
    origin.protect("main", pull_request=True)
    assert "landing by push" in refusal("--method", "push")
    assert "landing by queue" in refusal("--method", "queue")
    origin.settings.merge_methods = ["merge"]
    origin.protect("main", linear_history=True)
    assert "no way of merging" in refusal()
    origin.protect("main", pushers=["bob"])
    assert "do not let you update it" in refusal()


@pytest.mark.parametrize(
    ("lander", "method"), [("ann", "merge"), ("bob", "merge"), ("bob", "push")]
)
def test_a_trunk_that_requires_signatures(ann, clone, origin, sign, refusal, lander, method):
    origin.add_ruleset("main", signatures=True)
    sign(ann)
    ann.submit("A", "B")
    lander = clone(lander)

    assert "commit.gpgSign" in refusal(2, "--method", method, by=lander)
    sign(lander)
    lander.run("land", 2, "--method", method)

    assert (ann.trunk_tree(), states(origin)) == (ann.tree(), ["merged"] * 2)


def test_what_signatures_rule_out_is_refused_up_front(ann, bob, origin, sign, refusal):
    origin.protect("main", signatures=True, linear_history=True)
    ann.submit("A")
    sign(ann)

    assert "then run `stacktool submit --force`" in refusal()
    assert "only the author may squash. Ask ann." in refusal(1, by=bob)


def test_an_admins_bypass_is_used_only_when_asked_for(ann, bob, origin, refusal):
    origin.grant("ann", "admin")
    origin.protect("main", approvals=1, checks=["test"], admin_bypass=True)
    ann.submit("A", "B")

    assert "needs 1 approval" in refusal()
    assert "--admin is for admins" in refusal(2, "--admin", by=bob)
    ann.run("land", "--admin")

    assert ann.trunk_log() == ABC[:2]
    assert "An admin bypassed this: It needs 1 approval" in origin.pulls[2].comments[0].body


def test_a_rulesets_bypass_opens_the_way_and_not_the_gate(
    sandbox, ann, bob, origin, approve, refusal
):
    sandbox.add_team("acme/release", ["ann"])
    origin.add_ruleset("main", pushers=[], approvals=1, bypass=["acme/release"], admin_bypass=True)
    ann.submit("A", "B")

    assert "needs 1 approval" in refusal()
    approve(1, 2)
    assert "do not let you update it" in refusal(2, by=bob)
    origin.grant("bob", "admin")
    assert "An admin can use `--admin`" in refusal(2, by=bob)
    ann.run("land", 1)
    other = origin.add_ruleset("main", pull_request=True)
    assert "landing by push" in refusal(2, "--method", "push")
    origin.rules.remove(other)
    ann.run("land", 2, "--method", "push")
    assert ann.trunk_log() == ABC[:2]


@pytest.mark.parametrize("style", ["squash", "merge"])
def test_a_rule_about_messages_is_met_by_every_commit(ann, origin, style):
    origin.add_ruleset("main", merge_methods=[style], message_pattern="(?s)^feat: .*Signed-off-by")
    ann.submit("feat: A\n\nSigned-off-by: Ann <ann@example.com>")
    origin.edit(1, "ann", body="Rewritten on the web.")

    ann.run("land")

    assert ann.trunk_tree() == ann.tree()


def test_a_cap_on_the_refs_of_a_push(ann, origin):
    ann.submit(*"ABCD")
    origin.settings.max_refs_per_push = 2

    ann.run("land", 3, "--method", "push")

    assert (ann.trunk_log(), states(origin)) == (ABC, [*["merged"] * 3, "open"])


def test_a_landed_head_stays_while_another_pull_request_comes_from_it(ann, origin):
    origin.set_branch("release", "bob", "main")
    ann.submit("A")
    backport = origin.open_pull("bob", "gh/ann/1/head", "release")

    ann.run("land")

    assert (backport.state, ann.slots()) == ("open", ["gh/ann/1/head"])


def test_other_peoples_pull_requests_on_a_landed_change_stay_open(sandbox, ann, origin):
    origin.settings.delete_on_merge = origin.settings.delete_closes_children = True
    ann.submit("A")
    origin.commit("topic", "bob", {"x": "1\n"}, start="gh/ann/1/head")
    origin.open_pull("bob", "topic", "gh/ann/1/head")
    sandbox.fork(origin, "cat").commit("gh/ann/1/head", "cat", {"y": "2\n"})
    origin.open_pull("cat", "cat:gh/ann/1/head", "gh/ann/1/head")

    ann.run("land")

    assert states(origin) == ["merged", "open", "open"]
    assert [origin.pulls[n].base for n in (2, 3)] == ["main", "main"]
    assert (origin.pulls[2].changed_paths, ann.slots()) == (["x"], [])
    origin.commit("main", "bob", {"a.txt": None})
    ann.run("land", 2)
    assert sorted(origin.files("main")) == ["README.md", "x"]
