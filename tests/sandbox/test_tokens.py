import pytest

CHECKS = """pullRequest(number: 1) { statusCheckRollup { contexts(first: 9) { nodes {
    ... on StatusContext { context } ... on CheckRun { checkSuite { workflowRun { event } } }
} } } }"""


def denied(visitor, fields):
    where = f'owner: "{visitor.repo.owner}", name: "{visitor.repo.name}"'
    errors = visitor.graphql(f"{{ repository({where}) {{ {fields} }} }}").get("errors", [])
    return [(error["type"], error["path"][-1]) for error in errors]


def test_checks_are_withheld_piece_by_piece_and_only_in_private(sandbox, origin, chain, visit):
    origin.report_check("one", "test")
    origin.report_status("one", "lint")
    person = visit(token=sandbox.fine_grained_token("ann"))
    job = visit(token=origin.actions_token({"pull_requests": "read", "checks": "read"}))

    assert denied(person, CHECKS) == [("FORBIDDEN", 0)]
    assert denied(job, CHECKS) == [("FORBIDDEN", "workflowRun"), ("FORBIDDEN", 1)]
    refusal = person.rest("GET", "R/commits/one/check-runs")
    assert refusal.headers["x-accepted-github-permissions"] == "checks=read"
    origin.settings.private = False
    assert denied(person, CHECKS) == denied(job, CHECKS) == []


def test_a_permission_that_github_does_not_offer_cannot_be_had(sandbox, origin):
    with pytest.raises(ValueError, match="checks"):
        sandbox.fine_grained_token("ann", {"checks": "read"})
    with pytest.raises(ValueError, match="workflows"):
        origin.actions_token({"workflows": "write"})


def test_a_classic_token_is_held_to_its_scopes(sandbox, origin, visit):
    assert visit(token=sandbox.classic_token("ann", ["gist"])).rest("GET", "R").status_code == 404
    ann = visit(token=sandbox.classic_token("ann", ["repo"]))
    assert ann.rest("GET", "R").headers["x-oauth-scopes"] == "repo"
    ann.clone()
    ann.commit(".github/workflows/ci.yml")
    assert "without `workflow` scope" in ann.push("HEAD:refs/heads/ci")


def test_rules_are_shown_as_they_bind_the_viewer(origin, visit):
    fields = "defaultBranchRef { refUpdateRule { requiredApprovingReviewCount } }"
    origin.grant("cat", "admin")
    origin.protect("main", approvals=2, bypass=["bob"], admin_bypass=True)

    seen = [visit(who).read(fields)["defaultBranchRef"] for who in ("ann", "bob", "cat")]

    counts = [{"requiredApprovingReviewCount": count} for count in (2, 0)]
    assert [ref["refUpdateRule"] for ref in seen] == [*counts, None]
    origin.settings.free_plan = True
    assert "Upgrade to GitHub Pro" in visit("ann").rest("GET", "R/rules/branches/main").text
