"""Refusals in GitHub's own words: those that pass, those of work that is done, and final ones."""

import math
from functools import partial

import pytest

from stacktool.forge.tokens import Token
from stacktool.forge.urls import parse_remote
from stacktool.sandbox import (
    BAD_CREDENTIALS,
    BAD_GATEWAY,
    HEAD_OUT_OF_DATE,
    PUSH_FUMBLES,
    Fault,
    single_sign_on,
    unknown_pull,
)


def to(ending):
    return lambda call: call.writes and call.path.endswith(ending)


def mutation(name):
    return lambda call: name in call.names


def of_kind(kind):
    return lambda call: call.kind == kind


def words(run):
    return " ".join(run.output.split())


# Passing


@pytest.mark.parametrize("fumble", PUSH_FUMBLES)
def test_a_push_that_github_fumbles_once_is_tried_again(ann, sandbox, fumble):
    trap = sandbox.trap(PUSH_FUMBLES[fumble], match=of_kind("push"))

    ann.submit("A")

    assert trap.sprung
    assert ann.open_pull_requests() == ["#1 A"]


@pytest.mark.parametrize(
    ("fumble", "said"), [("commit-refs", "commit_refs"), ("workflow-timeout", "due to timeout")]
)
def test_a_push_that_github_keeps_fumbling_is_a_failure_and_no_rule(ann, sandbox, fumble, said):
    ann.stack("A")
    sandbox.trap(PUSH_FUMBLES[fumble], match=of_kind("push"), times=4)

    run = ann.run("submit", status=1)

    assert said in words(run)
    assert "rule" not in run.output
    ann.run("submit")


@pytest.mark.parametrize(
    "write",
    [to("/labels"), to("/requested_reviewers"), to("/assignees"), mutation("updatePullRequest")],
    ids=["label", "reviewer", "assignee", "table"],
)
def test_a_new_pull_request_is_written_to_once_github_knows_it(ann, origin, sandbox, write):
    ann.stack("A", "B")
    trap = sandbox.trap(unknown_pull, match=write, times=2)

    ann.run("submit", "--label", "bug", "--reviewer", "bob", "--assignee", "cat")

    pull = origin.pulls[1]
    assert len(trap.sprung) == 2
    assert (pull.labels, pull.requested_reviewers, pull.assignees) == (["bug"], ["bob"], ["cat"])
    assert ann.table(1) == ["#2", "__->__ #1"]


@pytest.mark.parametrize(
    ("said", "status", "tries"),
    [("Issue not found", 0, 2), ("Could not resolve to a node with the global id of 'T_1'.", 2, 1)],
)
def test_only_an_unknown_pull_request_is_waited_for(ann, sandbox, said, status, tries):
    ann.stack("A")
    asking = to("/requested_reviewers")
    sandbox.trap(Fault(422, {"message": "Validation Failed", "errors": [said]}), match=asking)

    ann.run("submit", "--reviewer", "bob", status=status)

    assert len([call for call in sandbox.traffic if asking(call)]) == tries


@pytest.mark.parametrize(
    ("fault", "match", "times"),
    [
        (BAD_CREDENTIALS, of_kind("graphql"), 1),
        (BAD_CREDENTIALS, to("/2/merge"), 3),
        (HEAD_OUT_OF_DATE, to("/1/merge"), 2),
    ],
    ids=["first-401", "later-401", "out-of-date"],
)
def test_a_landing_outlives_a_stray_refusal(ann, sandbox, fault, match, times):
    ann.submit("A", "B")
    trap = sandbox.trap(fault, match=match, times=times)

    ann.run("land")

    assert (len(trap.sprung), ann.trunk_log()) == (times, ["A (#1)", "B (#2)"])


def test_a_rerun_is_sent_again_after_a_stray_401(ann, origin, sandbox):
    ann.submit("A")
    origin.report_check("gh/ann/1/head", "test", "failure", workflow="CI")
    sandbox.trap(BAD_CREDENTIALS, match=to("/rerun"))

    ann.run("checks", "--rerun")

    assert [call.status for call in sandbox.traffic if to("/rerun")(call)] == [401, 201]


# Already done


def test_a_push_that_was_taken_and_called_a_failure_is_not_sent_again(ann, origin, sandbox):
    ann.submit("A")
    ann.amend("A")
    sandbox.trap(PUSH_FUMBLES["server-error"], phase="after", match=of_kind("push"))
    sandbox.traffic.clear()

    ann.run("submit")

    assert len(sandbox.traffic.pushes) == 1


@pytest.mark.parametrize(("phase", "status"), [("after", 0), ("before", 3)])
def test_a_retarget_called_a_duplicate_counts_if_it_took_effect(ann, sandbox, phase, status):
    ann.submit("A", "B")
    said = "A pull request already exists for base branch 'main' and head branch 'gh/ann/2/head'"
    error = {"type": "UNPROCESSABLE", "path": ["f0"], "message": said}
    trap = sandbox.trap(
        Fault(200, {"data": {"f0": None}, "errors": [error]}),
        phase=phase,
        match=lambda call: "updatePullRequest" in call.names and "'main'" in str(call.variables),
        times=math.inf,
    )

    ann.run("land", status=status)

    assert trap.sprung


# Final


@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [(BAD_CREDENTIALS, 2, "does not accept the token"), (HEAD_OUT_OF_DATE, 3, "out of date")],
)
def test_a_refusal_that_lasts_is_believed(ann, sandbox, fault, status, said):
    ann.submit("A")
    sandbox.trap(fault, match=to("/merge"), times=math.inf)

    assert said in ann.run("land", status=status).stderr


@pytest.mark.parametrize(
    "match",
    [of_kind("graphql"), mutation("createPullRequest"), to("/labels")],
    ids=["read", "mutation", "rest"],
)
def test_single_sign_on_gives_its_address_and_blames_no_scope(ann, sandbox, match):
    ann.stack("A")
    url = "https://github.example/orgs/acme/sso?authorization_request=1"
    sandbox.trap(partial(single_sign_on, url), match=match, times=math.inf)

    run = ann.run("submit", "--label", "bug", status=2)

    assert f"Authorize it at {url} " in words(run)
    assert "scope" not in run.output


def test_single_sign_on_is_recognised_in_what_git_prints():
    url = "https://github.com/orgs/a/sso?authorization_request=1"
    said = [
        "The `a' organization has enabled or enforced SAML SSO. To access",
        f"this repository, visit {url}",
    ]
    remote, token = parse_remote("https://github.com/a/b"), Token("ghp_1", "gh")

    assert f"at {url} " in remote.git_denial(lambda: token, "push", said, "contents=write").hint


def test_a_job_that_may_not_open_pull_requests_is_told_of_the_setting(ann, origin):
    ann.env |= {"STACKTOOL_TOKEN": origin.actions_token(), "GITHUB_ACTIONS": "true"}
    ann.stack("A")

    said = words(ann.run("submit", status=2))

    assert "GitHub Actions is not permitted to create or approve pull requests" in said
    assert f"{origin.url}/settings/actions" in said
    assert "`permissions`" not in said


def test_a_403_for_another_cause_keeps_its_words_and_blames_no_scope(ann, sandbox):
    ann.stack("A")
    said = "The acme organization has an IP allow list enabled."
    sandbox.trap(Fault(403, {"message": said}), match=of_kind("graphql"))

    run = ann.run("submit", status=2)

    assert said in run.stderr
    assert "scope" not in run.stderr


def test_a_lasting_fault_shows_the_id_that_support_asks_for(ann, sandbox):
    ann.submit("A", "B")
    said = "Something went wrong. Please include `AAAA:1111` when reporting this issue."
    sandbox.trap(BAD_GATEWAY, match=to("/merge"), times=5)
    fault = Fault(200, {"errors": [{"message": said}]})

    assert "Request id: 5A4D:" in ann.run("land", status=1).stderr
    sandbox.trap(fault, match=mutation("updatePullRequest"), times=math.inf)
    assert "AAAA:1111" in ann.run("land", status=1).stderr
