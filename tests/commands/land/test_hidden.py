"""What the token may not see is never read as absent, or as green."""

import pytest

from stacktool.sandbox import Fault

NO_ACTIONS = dict.fromkeys(["contents", "pull_requests", "checks", "statuses"], "write")


def head_of(origin, number):
    return origin.pulls[number].head_sha


def bend(sandbox, **values):
    """GitHub as it would be if one of our guesses about it were wrong."""

    def rewrite(found):
        if isinstance(found, dict):
            return {key: values.get(key, rewrite(value)) for key, value in found.items()}
        return [rewrite(one) for one in found] if isinstance(found, list) else found

    sandbox.trap(
        lambda call: Fault(200, rewrite(call.reply)),
        phase="after",
        match=lambda call: call.kind == "graphql" and not call.writes,
        times=10_000,
    )


def test_a_fine_grained_token_shows_checks_as_hidden_and_lands_only_without_them(ann, origin):
    ann.submit("A")
    origin.report_check(head_of(origin, 1), "test", "failure")
    ann.env["STACKTOOL_TOKEN"] = ann.sandbox.fine_grained_token("ann")

    shown = ann.run("status").stdout
    assert "checks hidden" in shown
    assert "no checks" not in shown
    assert "no fine-grained token can have" in ann.run("land", "--json", status=2).stdout

    origin.settings.private = False
    assert "test failed" in ann.run("status").stdout
    origin.settings.private = True
    ann.run("land", "--ignore-checks", "Seen on the web")


def test_a_rollup_that_is_denied_whole_is_hidden_too(ann, origin, sandbox):
    def deny(call):
        for alias, field in call.reply["data"]["repository"].items():
            if isinstance(field, dict) and "statusCheckRollup" in field:
                path = ["repository", alias, "statusCheckRollup"]
                return Fault(200, {**call.reply, "errors": [{"type": "FORBIDDEN", "path": path}]})
        return None

    ann.submit("A")
    sandbox.trap(deny, phase="after", match=lambda call: "Verdicts" in call.document, times=99)

    assert "checks are hidden" in ann.run("land", status=2).stderr


def test_a_red_job_is_not_hidden_when_the_token_may_not_read_actions(ann, origin, sandbox):
    ann.submit("A")
    origin.report_check(head_of(origin, 1), "test", "failure", workflow="Backend")
    sandbox.clock.advance(5)
    origin.report_check(head_of(origin, 1), "test", "success", workflow="Frontend")
    ann.env["STACKTOOL_TOKEN"] = origin.actions_token(NO_ACTIONS)

    assert "`test` failed" in ann.run("land", status=3).stderr


def test_a_hidden_workflow_is_still_awaited_between_its_jobs(ann, origin):
    ann.submit("A")
    origin.report_run(head_of(origin, 1), {"build": "success"}, waiting=["test"])
    ann.env["STACKTOOL_TOKEN"] = origin.actions_token(NO_ACTIONS)

    ann.run("land", status=4)


def test_a_required_check_of_an_app_that_the_token_may_not_see_counts(ann, origin, sandbox):
    inhouse = sandbox.add_app("inhouse")
    ann.submit("A")
    origin.report_check(head_of(origin, 1), "ci", app="inhouse")
    origin.add_ruleset("main", checks={"ci": inhouse.id})
    ann.env["STACKTOOL_TOKEN"] = origin.actions_token()

    ann.run("land")

    errors = (error for call in sandbox.traffic.reads for error in call.reply.get("errors", ()))
    assert any(error["path"][-1] == "app" for error in errors)


@pytest.mark.parametrize("fails_whole", [False, True])
def test_a_private_repository_on_the_free_plan_just_works(ann, origin, sandbox, fails_whole):
    origin.settings.free_plan = True
    if fails_whole:
        refusal = {"errors": [{"type": "FORBIDDEN", "message": "Upgrade to GitHub Pro."}]}
        sandbox.trap(Fault(200, refusal), match=lambda call: " rules(" in call.document, times=99)
    ann.submit("A")

    for command in ("doctor", "status", "land"):
        ann.run(command)

    assert origin.pulls[1].state == "merged"


def test_someone_on_the_bypass_list_lands_only_with_trunks_reviews(ann, origin):
    origin.protect("main", approvals=2, resolve_threads=True, bypass=["ann"])
    ann.submit("A")
    origin.review(1, "bob")
    assert "lacks a review" in ann.run("land", status=3).stderr

    origin.review(1, "cat")
    thread = origin.start_thread(1, "bob", "a.txt", "Why?")
    assert "unresolved conversation" in ann.run("land", status=3).stderr
    thread.resolved = True
    ann.run("land")


def test_an_admins_token_that_is_shown_no_rule_keeps_to_them_all_the_same(ann, origin, sandbox):
    origin.grant("ann", "admin")
    origin.protect("main", approvals=1, checks=["test"], admin_bypass=True)
    ann.submit("A")
    ann.env["STACKTOOL_TOKEN"] = sandbox.fine_grained_token("ann")

    ann.run("land", status=3)
    origin.review(1, "bob")
    assert "`test` has not reported" in ann.run("land", status=4).stderr


@pytest.mark.parametrize("hides", ["count", "rules"])
def test_without_a_review_decision_the_policy_has_to_say(ann, origin, sandbox, hides):
    guard = origin.protect if hides == "count" else origin.add_ruleset
    guard("main", approvals=2, bypass=["ann"])
    ann.submit("A")
    origin.review(1, "bob")
    bend(sandbox, reviewDecision=None, rules={"nodes": []})

    assert "Set `approvals`" in ann.run("land", "--json", status=2).stdout
    origin.commit("main", "cat", {".github/stacktool.toml": "[land]\napprovals = 2\n"})
    ann.run("land", status=3)
    origin.review(1, "cat")
    ann.run("land")


@pytest.mark.parametrize(
    "guess", [{"viewerCanPush": False}, {"requiredApprovingReviewCount": 0}], ids=str
)
def test_a_writer_lands_however_classic_protection_is_summed_up(ann, origin, sandbox, guess):
    origin.protect("main", checks=["test"])
    ann.submit("A")
    origin.report_check(head_of(origin, 1), "test")
    bend(sandbox, **guess)

    ann.run("land")


def test_the_queue_is_found_though_it_has_to_be_asked_for_by_name(ann, origin, sandbox):
    def forget_the_queue(call):
        for alias, field in call.reply["data"]["repository"].items():
            is_queue = isinstance(field, dict) and "configuration" in field
            if is_queue and call.variables[f"{alias}_name"] is None:
                call.reply["data"]["repository"][alias] = None
        return Fault(200, call.reply)

    origin.protect("main", merge_queue="squash")
    ann.submit("A")
    sandbox.trap(
        forget_the_queue, phase="after", match=lambda c: "mergeQueue(" in c.document, times=99
    )

    assert ann.run("land", "--dry-run", "--json").json["method"] == "queue"


def test_an_app_is_known_by_its_token_whatever_it_is_told_about_itself(ann, origin, sandbox):
    ann.submit("A")
    ann.env["STACKTOOL_TOKEN"] = origin.actions_token()
    bend(sandbox, viewer={"login": "github-actions"}, viewerPermission="READ")

    assert "no rule keeps github-actions[bot]" in ann.run("doctor").stdout


def test_prune_does_not_trust_the_list_of_branches_about_pull_requests(ann, sandbox):
    ann.submit("A")
    slots = ann.slots()
    bend(sandbox, associatedPullRequests={"nodes": []})

    ann.run("prune", "--yes")

    assert ann.slots() == slots
