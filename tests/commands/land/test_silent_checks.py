"""No news from CI is not good news: `land` waits for the checks that a change is going to get."""

import pytest

from stacktool.policy.expected_checks import PATIENCE
from stacktool.sandbox import BAD_GATEWAY


def has_no_bug(files):
    return "bug" not in files


@pytest.fixture
def hasty(ann):
    """Ann gives each command before CI has begun to act on the last."""
    ann.is_hasty = True
    return ann


def commit_workflow(developer, name, **options):
    workflow = developer.origin.commit_workflow(name, **options)
    developer.rebase()
    return workflow


def commit_file(developer, text, name="ci.yml"):
    """A workflow that the sandbox does not run."""
    developer.origin.commit("main", "cat", {f".github/workflows/{name}": text}, "Add CI")
    developer.rebase()


@pytest.fixture
def outside_ci(ann, origin):
    """The last pull requests each got the statuses `lint` and `test`, and one got `docs`."""
    for name in ("one", "two", "three"):
        origin.commit(name, "cat", {f"{name}.txt": "x\n"}, name)
        pull = origin.open_pull("cat", name)
        for context in ("lint", "test", *["docs"] * (name == "two")):
            origin.report_status(pull.head_sha, context)
        origin.merge(pull.number, "cat", method="squash")
    ann.rebase()


# What the workflow files say


def test_a_repository_without_ci_lands_at_once(hasty, sandbox):
    hasty.submit("A", "B")
    before = sandbox.clock.now()

    hasty.run("land")

    assert sandbox.clock.now() - before < 30


@pytest.mark.parametrize("on", ["pull_request", "push"])
def test_a_workflow_is_awaited_however_long_it_takes_to_start(hasty, origin, sandbox, layout, on):
    commit_workflow(hasty, "test", on=[on], delay=3600, verdict=has_no_bug)
    hasty.commit("A", {"bug": "x\n"})
    hasty.run("submit")
    sandbox.clock.advance(1800)

    assert "The workflow `test` has not started" in hasty.run("land", status=4).stderr
    assert "`test` failed" in hasty.run("land", "--wait", status=3).stderr


@pytest.mark.parametrize(
    ("trigger", "is_awaited"),
    [
        ("[push, pull_request]", True),
        ("pull_request_target", True),
        ("{pull_request: {paths: ['**/*.py']}}", True),
        ("{pull_request: {paths: ['docs/**']}}", False),
        ("{pull_request: {paths: ['**', '!**.py']}}", False),
        ("{pull_request: {paths-ignore: ['**.py']}}", False),
        ("{pull_request: {paths-ignore: ['docs/**']}}", True),
        ("{pull_request: {branches: ['release/*']}}", False),
        ("{pull_request: {branches-ignore: [main]}}", False),
        ("{pull_request: {types: [labeled, closed]}}", False),
        ("{push: {branches: [main]}}", False),
        ("{push: {tags: ['v*']}}", False),
        ("[schedule, workflow_dispatch]", False),
        ("{not yaml", False),
    ],
)
def test_a_workflows_filters_say_whether_it_is_awaited(ann, trigger, is_awaited):
    commit_file(ann, f"on: {trigger}\njobs: {{}}\n")
    ann.commit("A", {"a.py": "1\n"})
    ann.run("submit")

    ann.run("land", status=4 if is_awaited else 0)


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbfname: CI\r\non:\r\n  pull_request:\r\njobs:\r\n  a: {}\r\n",
        b"jobs:\n  a: {}\nname: CI\n'on': pull_request\n",
    ],
    ids=["from Windows", "jobs first"],
)
def test_a_workflow_file_is_read_however_it_was_saved(ann, text):
    ann.commit("Add CI", {".github/workflows/ci.yaml": text})
    ann.git("push", "-q", "origin", "HEAD:main")
    ann.submit("A")

    assert "The workflow `CI` has not started" in ann.run("land", status=4).stderr


def test_a_disabled_workflow_is_not_awaited(ann):
    commit_workflow(ann, "test", disabled=True)
    ann.submit("A")

    ann.run("land")


def test_an_unstable_workflow_is_not_awaited(ann, policy):
    policy('unstable_checks = ["Nightly / *"]')
    commit_file(ann, "name: Nightly\non: pull_request\n")
    ann.submit("A")

    ann.run("land")


def test_a_workflow_that_never_starts_can_be_skipped_on_the_record(ann, origin):
    commit_file(ann, "name: CI\non: pull_request\n")
    ann.submit("A")

    ann.run("land", "--ignore-checks", "Actions is down")

    assert "Actions is down" in origin.pulls[1].comments[0].body


def test_a_workflow_that_is_newer_than_the_head_is_not_awaited_for_ever(ann, origin, sandbox):
    ann.submit("A")
    sandbox.clock.advance(PATIENCE)
    origin.commit_workflow("test")

    assert "`test` was expected" in ann.run("land").stdout


def test_the_workflow_that_a_change_brings_is_awaited(ann):
    ann.commit("Add CI", {".github/workflows/ci.yml": "name: CI\non: pull_request\n"})
    ann.run("submit")

    assert "`CI`" in ann.run("land", status=4).stderr


def test_the_workflow_that_a_change_deletes_is_not_awaited(ann):
    commit_file(ann, "on: pull_request\n")
    ann.commit("Drop CI", {".github/workflows/ci.yml": None})
    ann.run("submit")

    ann.run("land")


def test_a_workflow_for_trunk_only_runs_for_each_change_in_either_layout(hasty, layout):
    commit_workflow(hasty, "test", branches=["main"], delay=100, verdict=has_no_bug)
    hasty.commit("A")
    hasty.commit("B", {"bug": "x\n"})
    hasty.run("submit")

    hasty.run("land", "--wait", status=3)

    assert hasty.trunk_log() == ["Add test", "A (#1)"]


def test_a_push_that_would_never_start_a_workflow_is_refused(ann, refusal):
    commit_workflow(ann, "test", branches=["main"])
    ann.submit("A", "B")

    assert "#2: The workflow `test` runs only for pull requests into main" in refusal(
        "--method", "push"
    )


# What earlier pull requests and revisions suggest


def test_the_usual_checks_get_a_few_minutes_and_are_then_passed_over_aloud(
    ann, origin, sandbox, outside_ci
):
    ann.submit("A")
    origin.report_status(origin.pulls[4].head_sha, "lint")

    waiting = ann.run("land", status=4).stderr
    assert "`test` is expected" in waiting and "docs" not in waiting

    sandbox.clock.advance(PATIENCE)
    assert "`test` was expected, but has not run" in ann.run("land").stdout


def test_the_minutes_count_from_the_push_and_not_from_a_review(ann, origin, sandbox, outside_ci):
    ann.submit("A")
    sandbox.clock.advance(3600)
    ann.amend("A")
    ann.run("submit")
    ann.run("land", status=4)

    sandbox.clock.advance(PATIENCE + 1)
    origin.review(4, "bob")
    ann.run("land")


def test_the_minutes_start_again_when_a_draft_is_made_ready(ann, origin, sandbox, outside_ci):
    ann.commit("A")
    ann.run("submit", "--draft")
    origin.report_check(origin.pulls[4].head_sha, "test", "skipped", app="outside")
    sandbox.clock.advance(3600)
    origin.edit(4, "ann", draft=False)

    assert "`test` is expected" in ann.run("land", status=4).stderr


def test_a_check_of_the_last_revision_is_awaited_on_the_next(ann, origin):
    ann.submit("A")
    origin.report_status(origin.pulls[1].head_sha, "test", "failure")
    ann.amend("A")
    ann.run("submit")

    ann.run("land", status=4)
    origin.report_status(origin.pulls[1].head_sha, "test")
    ann.run("land")


def test_a_stack_that_was_spared_its_runs_still_shows_what_is_usual(ann, origin):
    ann.submit(*"ABCDEFG")
    for pull in origin.pulls.values():
        origin.report_status(pull.head_sha, "test")
    ann.run("land")
    ann.run("sync")
    ann.submit("H")

    ann.run("land", status=4)


def test_a_workflow_whose_filter_leaves_a_change_out_is_not_awaited_for_being_usual(ann):
    commit_workflow(ann, "test", paths=["*.txt"])
    ann.submit("A")
    ann.run("land")
    ann.run("sync")
    ann.commit("Docs", {"notes.md": "x\n"})
    ann.run("submit")

    assert "expected" not in ann.run("land").stdout


@pytest.mark.parametrize("has_relay", [False, True])
def test_ci_for_trunk_only_is_known_from_the_change_below(ann, origin, has_relay):
    """The wake-up workflow of `bot init` leaves a skipped check on whatever gets a review."""
    origin.add_workflow("test", branches=["main"], delay=60, verdict=has_no_bug)
    ann.commit("A")
    ann.commit("B", {"bug": "x\n"})
    ann.run("submit")
    for pull in origin.pulls.values() if has_relay else ():
        origin.report_check(pull.head_sha, "stacktool wake-up", "skipped", workflow="Wake-up")

    ann.run("land", "--wait", status=3)

    assert ann.trunk_log() == ["A (#1)"]


# What is no evidence of green


def test_a_red_change_does_not_land_just_after_its_rerun_began(hasty, origin):
    origin.add_workflow("test", verdict=lambda files: False, delay=0)
    hasty.submit("A")
    hasty.run("checks", "--rerun", status=None)

    assert "`test` has not finished" in hasty.run("land", status=4).stderr
    hasty.run("land", "--wait", status=3)


def test_a_job_that_passed_on_its_rerun_lands_and_is_called_flaky(hasty, origin):
    outcomes = iter([False, True])
    origin.add_workflow("test", verdict=lambda files: next(outcomes), delay=0)
    hasty.submit("A")
    hasty.run("checks", "--rerun", status=None)
    origin.start_runs()

    assert hasty.run("checks", "--json").json["changes"][0]["flaky"] == ["test"]
    hasty.run("land")


def test_a_workflow_that_fails_before_its_first_job_blocks_landing(ann, origin, refusal):
    ann.submit("A")
    origin.report_run(origin.pulls[1].head_sha, {"lint": "success"}, workflow="Lint")
    origin.report_run(origin.pulls[1].head_sha, {}, workflow="Tests")

    assert "`Tests` failed before its first job" in refusal()

    origin.report_run(origin.pulls[1].head_sha, {"test": "success"}, workflow="Tests")
    ann.run("land")


def test_a_run_whose_jobs_were_all_skipped_does_not_replace_a_red_one(ann, origin, refusal):
    ann.submit("A")
    origin.report_run(origin.pulls[1].head_sha, {"test": "failure"})
    origin.report_run(origin.pulls[1].head_sha, {"test": "skipped"})

    assert "`test` failed" in refusal()


def test_the_runs_beyond_the_first_hundred_count(ann, origin, refusal):
    ann.submit("A")
    for _ in range(100):
        origin.report_run(origin.pulls[1].head_sha, {"wake": "skipped"}, workflow="Wake-up")
    origin.report_run(origin.pulls[1].head_sha, {}, workflow="Tests")

    assert "`Tests` failed" in refusal()


# CI must be able to start


@pytest.mark.parametrize("method", ["merge", "push"])
@pytest.mark.parametrize("marker", ["[skip ci]", "`[CI Skip]`", "\n\n\nskip-checks: true"])
def test_quoted_release_notes_do_not_switch_off_trunks_ci(bob, origin, method, marker):
    origin.add_workflow("deploy", on=["push"], branches=["main"])
    origin.commit("bump", "ann", {"lock.txt": "2.0.1\n"}, "Bump a library")
    origin.open_pull("ann", "bump", title="Bump a library", body=f"Release 2.0.1 {marker}")

    bob.run("land", 1, "--method", method)

    assert [run.name for run in origin.runs] == ["deploy"]
    assert "\nskip-checks" not in bob.remote_git("log", "-1", "--format=%B", "main")


def test_a_marker_in_the_submitted_commit_does_not_spare_it_its_checks(ann):
    commit_workflow(ann, "test", verdict=has_no_bug)
    ann.commit("A\n\nUpstream wrote [skip ci] there.", {"bug": "x\n"})
    ann.run("submit")

    assert "`test` failed" in ann.run("land", "--wait", status=3).stderr


def test_an_ordinary_head_that_switches_off_ci_is_refused(ann, origin, refusal):
    origin.commit_workflow("test")
    origin.commit("fix", "bob", {"fix.txt": "x\n"}, "Fix [no ci]")
    origin.open_pull("bob", "fix")

    assert "the head commit says `[no ci]`" in refusal(1)


@pytest.mark.parametrize("rules", ["add_ruleset", "protect"])
def test_a_protected_trunk_gets_a_run_on_every_head(ann, origin, rules):
    origin.add_workflow("test")
    getattr(origin, rules)("main")
    ann.submit("A", "B")

    ann.run("land", "--wait")

    assert origin.pulls[2].head_sha in [run.sha for run in origin.runs]


def test_a_landing_that_stopped_after_sparing_ci_starts_the_workflow_again(ann, origin, sandbox):
    commit_workflow(ann, "test")
    ann.submit("A", "B")
    trap = sandbox.trap(BAD_GATEWAY, times=99, match=lambda call: call.path.endswith("/2/merge"))
    ann.run("land", status=1)
    sandbox.interceptors.remove(trap)

    ann.run("land")

    assert ann.trunk_log()[1:] == ["A (#1)", "B (#2)"]
