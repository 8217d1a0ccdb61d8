"""Which runs count, and the names that they go by."""

import pytest

from stacktool.sandbox import BAD_GATEWAY

# A matrix job that is cancelled before it starts keeps its unexpanded name.
CANCELLED = {"build": "cancelled", "test (${{ matrix.os }})": "cancelled"}


@pytest.fixture
def head(ann, origin):
    ann.submit("A")
    return origin.tip(origin.pulls[1].head)


def test_a_run_that_a_green_one_replaced_does_not_block_landing(ann, origin, head):
    origin.report_run(head, CANCELLED)
    origin.report_run(head, {"build": "success", "test (linux)": "success"})

    ann.run("land", status=0)


def test_a_run_of_another_workflow_replaces_nothing(ann, origin, head):
    origin.report_run(head, {"test": "failure"}, "Backend")
    origin.report_run(head, {"test": "success"}, "Frontend")

    ann.run("land", status=3)


def test_a_job_that_has_yet_to_start_is_awaited(ann, origin, head):
    origin.report_run(head, {"build": "success", "test": "success"})
    origin.report_run(head, {"build": "success"}, waiting=["test"])

    assert "`CI` has not finished" in ann.run("land", status=4).output

    origin.report_check(head, "test")
    ann.run("land", status=0)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (".github/merge_rules.yaml", "[Style]"),
        (".github/merge_rules.yaml", "[Build / linux]"),
        (".github/stacktool.toml", '["Build / linux", "Style / *"]'),
    ],
)
def test_a_check_can_be_named_by_its_workflow(clone, origin, path, text):
    rule = "- name: All\n  patterns: ['*']\n  approved_by: [bob]\n  mandatory_checks_name: "
    start = rule if path.endswith("yaml") else "[land]\nrequired_checks = "
    origin.commit("main", "cat", {path: f"{start}{text}\n"}, "Set up")
    ann = clone("ann")
    ann.submit("A")
    origin.review(1, "bob")
    origin.report_check(origin.pulls[1].head_sha, "linux", workflow="Docs")
    ann.run("land", status=4)
    origin.report_check(origin.pulls[1].head_sha, "ruff", workflow="Style")
    origin.report_check(origin.pulls[1].head_sha, "linux", workflow="Build")

    ann.run("land")

    assert ann.trunk_log()[-1] == "A (#1)"


@pytest.mark.parametrize(
    ("setting", "runs"), [("plain", 0), ("required", 2), ("trunk moved", 2), ("for trunk only", 4)]
)
def test_ci_runs_again_only_where_it_can_tell_something_new(ann, origin, setting, runs):
    origin.add_workflow("test")
    if setting == "required":
        origin.add_ruleset("main", checks=["test"])
    if setting == "for trunk only":
        origin.add_workflow("licence", branches=["main"])
    ann.submit("A", "B", "C")
    if setting == "trunk moved":
        origin.commit("main", "bob", {"news.txt": "news\n"})
    before = len(origin.runs)

    ann.run("land", "--wait")

    assert len(origin.runs) - before == runs
    assert ann.trunk_log()[-3:] == ["A (#1)", "B (#2)", "C (#3)"]
    assert "skip ci" not in ann.remote_git("log", "--format=%B", "main")


def test_a_landing_that_stops_after_sparing_ci_starts_it_when_run_again(ann, origin, sandbox):
    origin.commit("main", "cat", {".github/stacktool.toml": '[land]\nrequired_checks = ["test"]'})
    origin.add_workflow("test")
    ann.rebase()
    ann.submit("A", "B")
    trap = sandbox.trap(BAD_GATEWAY, times=99, match=lambda call: call.path.endswith("/2/merge"))
    ann.run("land", status=1)
    sandbox.interceptors.remove(trap)

    ann.run("land")

    assert ann.trunk_log()[1:] == ["A (#1)", "B (#2)"]
