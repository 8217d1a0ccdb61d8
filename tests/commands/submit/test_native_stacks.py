"""GitHub's own stacks."""

import pytest

from stacktool.sandbox import BAD_GATEWAY
from tests.sandbox.contract import check_traffic


@pytest.fixture
def native(ann, origin):
    """Three changes, registered."""
    origin.settings.native_stacks = True
    ann.stack(*"ABC")
    ann.run("submit", "--native")


def registered(origin):
    stacks = origin.stacks.values()
    return [titles for s in stacks if (titles := [p.title for p in s.pulls if p.state == "open"])]


def is_linear(origin):
    return all(len(pull.commits) == 1 for pull in origin.open_pulls())


def test_submit_amend_append_reorder_and_land(native, sandbox, ann, origin):
    assert registered(origin) == [list("ABC")]
    ann.run("submit")
    assert ann.wrote_nothing()

    ann.amend("A")
    ann.forget()
    ann.run("submit")
    assert is_linear(origin)
    assert not sandbox.traffic.writes

    numbers = list(origin.stacks)
    ann.submit("D")
    assert (registered(origin), list(origin.stacks)) == ([list("ABCD")], numbers)

    ann.reorder(*"CADB")
    ann.run("submit")
    assert registered(origin) == [list("CADB")]
    assert is_linear(origin)

    ann.run("land")
    paths = [call.path for call in sandbox.traffic.writes]
    assert len(paths) == 4
    assert all(path.endswith("/merge-async") for path in paths)
    assert ann.trunk_log() == ["C (#3)", "A (#1)", "D (#5)", "B (#2)"]
    assert ann.trunk_tree() == ann.tree()
    assert ann.slots() == []


def test_trunks_workflows_reach_every_layer(native, ann, origin):
    origin.add_workflow("test", branches=["main"])
    ann.amend("A")

    ann.run("submit")

    assert sorted(run.pull for run in origin.runs) == [1, 2, 3]


@pytest.mark.parametrize("command", ["pull", "sync"])
def test_the_servers_rebase_is_a_restack(native, ann, bob, origin, command):
    origin.commit("main", "bob", {"news.txt": "news\n"})
    ann.amend("C")
    bob.run("land", "1")

    ann.run(command)
    ann.run("sync")
    ann.run("submit")

    assert ann.titles() == ["B", "C"]
    assert "+more" in origin.diff(3)
    assert registered(origin) == [["B", "C"]]
    assert is_linear(origin)


def test_a_suggestion_is_not_lost_to_the_forced_push(native, ann, origin):
    origin.commit("gh/ann/2/head", "bob", {"b.txt": "B!\n"})
    ann.amend("A")
    assert "your stack lacks" in ann.run("submit", status=3).stderr

    ann.run("pull")
    ann.run("submit")

    assert "+B!" in origin.diff(2)
    assert is_linear(origin)


def test_a_push_during_the_merge_stops_it(native, sandbox, ann, origin):
    sandbox.trap(
        lambda call: origin.commit("gh/ann/1/head", "bob", {"late.txt": "late\n"}),
        match=lambda call: call.path.endswith("/merge-async"),
    )

    assert "#1 changed while it was being landed" in ann.run("land", status=3).stderr
    assert ann.trunk_log() == []


def test_it_lands_through_the_merge_queue(native, ann, origin):
    origin.add_ruleset("main", merge_queue="squash")

    ann.run("land", "--wait")

    assert ann.trunk_tree() == ann.tree()
    assert ann.slots() == []


def test_landing_by_push_is_refused_before_any_write(native, ann):
    assert "native stack" in ann.run("land", "--method", "push", status=3).stderr
    assert ann.wrote_nothing()


def test_abandon_frees_the_changes_above(native, ann, origin):
    ann.run("abandon", "2", "--yes")

    assert (origin.pulls[3].base, origin.pulls[3].changed_paths) == ("gh/ann/1/head", ["c.txt"])


def test_a_chain_that_was_registered_on_the_web_keeps_working(ann, origin):
    origin.settings.native_stacks = True
    ann.submit(*"ABC")
    origin.register_stack("bob", [1, 2, 3])
    ann.amend("A")
    ann.run("submit")
    ann.reorder(*"BAC")
    ann.run("submit")
    ann.submit("D")
    assert registered(origin) == [list("BACD")]
    assert not [update for update in origin.ref_log if update.forced and "/head" in update.ref[10:]]

    ann.run("land", "1")
    ann.run("sync", "--submit")
    ann.run("land")

    assert ann.trunk_tree() == ann.tree()


def test_where_the_feature_is_off_it_says_so_and_makes_a_chain(ann, origin):
    origin.commit("main", "bob", {".github/stacktool.toml": "[submit]\nnative = true\n"})

    run = ann.submit("A", "B")

    assert "does not have native stacks" in run.stderr
    assert "Stack-Base" in origin.objects.commit(origin.pulls[2].head_sha).message


def test_a_plain_chain_that_was_made_native_stays_so(ann, origin):
    origin.settings.native_stacks = True
    ann.submit("A", "B")
    ann.run("submit", "--native")
    ann.amend("A")

    ann.run("submit")

    assert is_linear(origin)


def test_a_new_top_takes_the_place_of_one_that_was_closed_on_the_web(native, ann, origin):
    origin.close(3, "ann")
    ann.reorder(*"AB")

    ann.submit("D")

    assert registered(origin) == [list("ABD")]
    ann.run("submit")
    assert ann.wrote_nothing()


def test_it_says_how_to_start_the_workflows_that_new_layers_missed(ann, origin, monkeypatch):
    origin.settings.native_stacks = True
    origin.add_workflow("test", branches=["main"])
    ann.stack("A", "B")

    assert "stacktool submit --no-skip" in ann.run("submit", "--native").stderr
    assert [run.pull for run in origin.runs] == [1]

    monkeypatch.setenv("GIT_COMMITTER_DATE", "1900000000 +0000")
    assert ann.run("submit", "--no-skip").stderr == ""
    assert 2 in [run.pull for run in origin.runs]


def test_the_requests_fit_githubs_description(sandbox, ann, origin):
    origin.settings.native_stacks = True
    calls = []

    def run(*args):
        ann.run(*args)
        calls.extend(call for call in sandbox.traffic if call.kind == "rest")

    ann.stack("A", "B")
    run("submit", "--native")
    ann.commit("C")
    run("submit")
    ann.reorder(*"ACB")
    run("submit")
    run("land", "1")

    check_traffic(calls)
    routes = {(call.method, call.path.rpartition("/")[2]) for call in calls}
    writes = {("POST", "stacks"), ("POST", "add"), ("POST", "unstack"), ("PUT", "merge-async")}
    assert routes >= {("GET", "stacks"), *writes}
    assert any("/merge-async/" in call.path for call in calls)


@pytest.mark.parametrize("below", [1, 3])
def test_building_on_a_colleagues_stack_leaves_it_as_it_is(native, bob, origin, below):
    bob.run("checkout", below)

    bob.submit("D")

    assert registered(origin) == [list("ABC")]


@pytest.mark.parametrize("by", ["the flag", "someone on the web"])
def test_a_reorder_that_failed_after_taking_it_apart_is_finished(sandbox, ann, origin, by):
    origin.settings.native_stacks = True
    ann.stack("A", "B")
    if by == "the flag":
        ann.run("submit", "--native")
    else:
        ann.run("submit")
        origin.register_stack("bob", [1, 2])
    ann.reorder("B", "A")
    trap = sandbox.trap(BAD_GATEWAY, match=lambda call: "1/head" in str(call.names), times=99)
    ann.run("submit", status=1)
    sandbox.interceptors.remove(trap)

    ann.run("submit")

    assert registered(origin) == [["B", "A"]]
    assert is_linear(origin) == (by == "the flag")


def test_a_submit_of_the_lower_part_leaves_the_rest_in_the_stack(native, ann, origin):
    ann.amend("A")

    ann.run("submit", "HEAD~1")
    assert (origin.pulls[3].base, origin.pulls[3].changed_paths) == ("gh/ann/2/head", ["c.txt"])
    assert registered(origin) == [list("ABC")]
    ann.run("submit", "HEAD~1", "--native")
    assert ann.wrote_nothing()

    ann.forget()
    ann.run("submit")
    assert is_linear(origin)


def test_the_rest_follows_a_lower_part_that_lands(native, ann, origin):
    ann.amend("A")
    ann.run("submit", "HEAD~1")

    ann.run("land", "2")

    assert (origin.pulls[3].base, origin.pulls[3].changed_paths) == ("main", ["c.txt"])


def test_a_stack_of_one_is_registered_when_it_grows(ann, origin):
    origin.settings.native_stacks = True
    ann.commit("A")
    ann.run("submit", "--native")

    ann.submit("B")

    assert registered(origin) == [["A", "B"]]


def test_the_last_change_of_a_stack_stays_native(native, ann, origin):
    ann.run("land", "2")
    ann.run("sync")
    ann.amend("C")

    ann.submit("D")

    assert is_linear(origin)


def test_no_native_is_remembered_too(ann, origin):
    origin.settings.native_stacks = True
    ann.commit("A")
    ann.run("submit", "--native")
    ann.run("submit", "--no-native")

    ann.submit("B")

    assert registered(origin) == []


def test_building_on_a_colleagues_stack_does_not_ask_for_a_native_one(native, bob):
    bob.run("checkout", 3)

    assert bob.submit("D").stderr == ""


@pytest.mark.parametrize("number", [1, 3])
def test_the_servers_rebase_does_not_widen_what_a_colleague_built_on_it(
    native, ann, bob, origin, number
):
    bob.run("checkout", 3)
    bob.submit("D")

    ann.run("land", number)

    assert bob.pull("D").changed_paths == ["d.txt"]
    ann.run("land", 3)
    assert (bob.pull("D").base, bob.pull("D").changed_paths) == ("main", ["d.txt"])


def test_a_refused_merge_puts_the_colleagues_change_back(native, sandbox, ann, bob, origin):
    bob.run("checkout", 3)
    bob.submit("D")
    sandbox.trap(
        lambda call: origin.protect("main", approvals=1),
        match=lambda call: call.path.endswith("/merge-async"),
    )

    ann.run("land", status=3)

    assert bob.pull("D").base == "gh/ann/3/head"


def test_an_earlier_runs_merge_may_end_while_the_stack_is_read(native, sandbox, ann, origin):
    sandbox.trap(lambda call: origin.merge(1, "ann"), match=lambda call: "/stacks" in call.path)

    ann.run("land")

    assert ann.trunk_tree() == ann.tree()
