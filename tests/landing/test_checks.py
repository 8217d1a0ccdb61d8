"""Which runs count, and the names that they go by."""

import pytest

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
