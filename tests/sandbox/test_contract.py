"""Every REST route replies as GitHub's description says, and every GraphQL field answers."""

import graphql
import jwt
import pytest

from stacktool.sandbox import Annotation
from stacktool.sandbox.graphql.schema import is_connection, load_schema
from stacktool.sandbox.rest import ROUTES
from tests.sandbox import contract


@pytest.fixture
def busy(sandbox, origin):
    """A repository with one of everything."""
    origin.settings.native_stacks = True
    origin.grant("ann", "admin")
    sandbox.add_team("acme/core", ["bob"])
    files = {"CODEOWNERS": "* @cat @acme/core", ".github/pull_request_template.md": "Why?"}
    origin.commit("main", "bob", files)
    origin.add_workflow("test", verdict=lambda files: False, delay=0)
    for name, base in [("one", "main"), ("two", "one"), ("three", "two"), ("four", "main")]:
        origin.commit(name, "ann", {name: name, "README.md": None}, start=base)
        origin.open_pull("ann", name, base)
    origin.open_issue("bob", "Broken", labels=["bug"])
    origin.label(1, "bob", "bug")
    origin.comment(1, "bob", "Nice")
    origin.edit(1, "bob", title="One", body="Text")
    origin.start_thread(1, "bob", "one", "Why?", line=1)
    origin.dismiss(origin.review(1, "bob"), "ann")
    origin.review(1, "bob")
    origin.report_status("one", "lint")
    origin.report_check("one", "types", "failure", annotations=[Annotation("one", "Wrong")])
    origin.protect("main", approvals=1, checks=["test"], admin_bypass=True)
    origin.add_ruleset(
        "release", merge_queue="squash", checks={"test": 1}, message_pattern=".", pushers=["ann"]
    )
    origin.set_branch("release", "ann", "main")
    return origin


def tour(repo):
    """A request for each route that a user's token can make, in an order that works."""
    pull, sha = repo.pulls[1], repo.tip("one")
    comment, check = f"R/issues/comments/{pull.comments[0].id}", repo.checks[sha][-1].id
    runs = [run.check for run in repo.runs]
    blob = repo.objects.tree(repo.history.tree(sha))["one"].sha
    yield "POST", f"{comment}/reactions", {"content": "eyes"}
    yield "POST", "R/stacks", {"pull_requests": [1, 2]}
    yield "POST", "R/stacks/6/add", {"pull_requests": [3]}
    for path in f"""
        /user /users/bob /meta /rate_limit /search/users?q=bob /orgs/acme/teams/core/members
        /orgs/acme/teams/core/memberships/bob R R/collaborators/bob/permission R/activity
        R/branches R/branches/main R/branches/main/protection R/rules/branches/release R/rulesets
        R/rulesets/{repo.rules[1].id} R/git/ref/heads/one R/git/matching-refs/heads/t
        R/git/blobs/{blob} R/commits R/commits/{sha} R/commits/{sha}/status R/commits/{sha}/pulls
        R/commits/{sha}/statuses R/commits/{sha}/check-runs R/compare/main...two
        R/contents/CODEOWNERS R/contents/.github R/check-runs/{check}
        R/actions/workflows
        R/check-runs/{check}/annotations R/actions/runs R/actions/runs/{runs[0].suite.id}
        R/issues R/issues/1 R/issues/comments?sort=updated R/issues/1/comments {comment}
        {comment}/reactions R/labels R/labels/bug R/issues/1/labels R/issues/events
        R/issues/1/events R/issues/1/timeline R/pulls R/pulls/1 R/pulls/1/files R/pulls/1/commits
        R/pulls/1/reviews R/pulls/2/requested_reviewers R/stacks R/stacks/6
        R/codeowners/errors
    """.split():
        yield "GET", path, None
    yield "POST", "R/stacks/6/unstack", None
    yield "POST", "R/git/refs", {"ref": "refs/heads/new", "sha": sha}
    yield "PATCH", "R/git/refs/heads/new", {"sha": repo.tip("two")}
    yield "POST", "R/pulls", {"head": "new", "base": "main", "title": "New"}
    yield "DELETE", "R/git/refs/heads/new", None
    yield "POST", f"R/statuses/{sha}", {"state": "success", "context": "coverage"}
    yield "POST", f"R/actions/runs/{runs[0].suite.id}/rerun", None
    yield "POST", f"R/actions/runs/{runs[1].suite.id}/rerun-failed-jobs", None
    yield "POST", f"R/actions/jobs/{runs[2].id}/rerun", None
    yield "POST", "R/issues", {"title": "Slow"}
    yield "PATCH", "R/issues/5", {"state": "closed"}
    yield "POST", "R/issues/5/comments", {"body": "Done"}
    yield "PATCH", comment, {"body": "Nicer"}
    yield "DELETE", comment, None
    yield "POST", "R/issues/1/assignees", {"assignees": ["bob"]}
    yield "POST", "R/labels", {"name": "docs"}
    yield "POST", "R/issues/1/labels", {"labels": ["docs"]}
    yield "PUT", "R/issues/1/labels", {"labels": ["a/b c"]}
    yield "DELETE", "R/issues/1/labels/a%2Fb%20c", None
    yield "PATCH", "R/pulls/2", {"base": "main"}
    yield "POST", "R/pulls/1/requested_reviewers", {"team_reviewers": ["core"]}
    yield "DELETE", "R/pulls/1/requested_reviewers", {"reviewers": ["cat"]}
    yield "POST", "R/pulls/1/reviews", {"event": "COMMENT", "body": "Thanks"}
    yield "PUT", f"R/pulls/1/reviews/{pull.reviews[2].id}/dismissals", {"message": "Old"}
    yield "PUT", "R/pulls/1/merge", {"merge_method": "squash"}
    yield "GET", "R/pulls/1/merge", None
    yield "PUT", "R/pulls/4/update-branch", {}
    yield "PUT", "R/pulls/4/merge-async", {}
    yield "GET", f"R/pulls/4/merge-async/{next(iter(repo.async_merges))}", None
    for number in (1, 2, 7):
        yield "GET", f"R/issues/{number}/timeline", None
    yield "DELETE", "R/labels/docs", None
    limit = {"protected_branches": False, "custom_branch_policies": True}
    yield "PUT", "R/environments/live", {"deployment_branch_policy": limit}
    yield "POST", "R/environments/live/deployment-branch-policies", {"name": "main"}
    for path in ("deployment-branch-policies", "secrets", "variables"):
        yield "GET", f"R/environments/live/{path}", None
    for path in ("environments", "actions/secrets", "actions/organization-secrets"):
        yield "GET", f"R/{path}", None
    yield "GET", "R/actions/workflows/test.yml", None
    for switch in ("disable", "enable"):
        yield "PUT", f"R/actions/workflows/test.yml/{switch}", None
    yield "PATCH", "R", {"delete_branch_on_merge": True}
    sections = ("required_status_checks", "required_pull_request_reviews", "restrictions")
    yield "PUT", "R/branches/main/protection", dict.fromkeys(sections) | {"enforce_admins": True}
    yield "DELETE", "R/branches/main/protection", None
    ruleset = {"name": "Keep", "enforcement": "active", "rules": [{"type": "deletion"}]}
    names = {"include": ["refs/heads/main"], "exclude": []}
    yield "POST", "R/rulesets", ruleset | {"conditions": {"ref_name": names}}
    yield "DELETE", f"R/rulesets/{repo.rules[-1].id}", None


def test_every_rest_route_fits_the_description(sandbox, busy, user, visit):
    for method, path, body in tour(busy):
        assert user.rest(method, path, body).is_success, path
    assert user.rest("GET", f"R/actions/jobs/{busy.runs[0].check.id}/logs").status_code == 302
    app = sandbox.add_app("checker")
    installation, now = app.install(busy), int(sandbox.clock.now())
    claims = {"iss": app.client_id, "iat": now, "exp": now + 60}
    as_app = visit(token=jwt.encode(claims, app.private_key, "RS256"))
    for path in ("/app", "/app/installations", "R/installation"):
        as_app.rest("GET", path)
    reply = as_app.rest("POST", f"/app/installations/{installation}/access_tokens")
    bot = visit(token=reply.json()["token"])
    bot.rest("GET", "/installation/repositories")
    check = bot.rest("POST", "R/check-runs", {"name": "x", "head_sha": busy.tip("main")}).json()
    bot.rest("PATCH", f"R/check-runs/{check['id']}", {"conclusion": "failure"})
    bot.rest("POST", f"R/check-runs/{check['id']}/rerequest")

    contract.check_traffic(sandbox.traffic)
    visited = {
        next(r for r in ROUTES if r.method == call.method and r.pattern.fullmatch(call.path))
        for call in sandbox.traffic
        if call.status <= 302
    }
    assert [route.template for route in ROUTES if route not in visited] == []


def test_the_validators_can_fail():
    for check, arguments in [
        (contract.check_document, ["{ viewer { nickname } }"]),
        (contract.check_document, ["query($n: ID!) { node(id: $n) { id } }", {}]),
        (contract.check_request, ["GET", "/repos/a/b/stacked"]),
        (contract.check_request, ["GET", "/repos/a/b/pulls", {"state": "merged"}]),
        (contract.check_request, ["POST", "/repos/a/b/pulls", {}, {"head": "a"}]),
        (contract.check_request, ["PATCH", "/repos/a/b/pulls/1", {}, {"draft": True}]),
        (contract.check_reply, ["GET", "/repos/a/b/pulls/1", 200, {"number": 1}]),
    ]:
        with pytest.raises(AssertionError):
            check(*arguments)


ARGUMENTS = {
    "compare": 'headRef: "two"',
    "context": 'name: "lint"',
    "file": 'path: "CODEOWNERS"',
    "isRequired": "pullRequestNumber: 1",
    "issue": "number: 5",
    "issueOrPullRequest": "number: 5",
    "label": 'name: "bug"',
    "object": 'expression: "main:CODEOWNERS"',
    "pullRequest": "number: 1",
    "ref": 'qualifiedName: "release"',
    "refs": 'refPrefix: "refs/heads/"',
    "team": 'slug: "core"',
}


def everything(schema, kind, path):
    """Selects all of a type's fields, descending until a type comes up again."""
    if graphql.is_abstract_type(kind):
        members = schema.get_possible_types(kind)
        return "__typename " + " ".join(
            f"... on {member} {{ {everything(schema, member, path)} }}" for member in members
        )
    if kind.name in path:
        return "__typename"
    path.add(kind.name)
    selections = []
    for name, field in kind.fields.items():
        arguments = [ARGUMENTS.get(name, "") * bool(field.args), "last: 9" * is_connection(field)]
        text = f"{kind}_{name}: {name}" + f"({' '.join(arguments)})" * any(arguments)
        inner = graphql.get_named_type(field.type)
        if graphql.is_composite_type(inner):
            text += f" {{ {everything(schema, inner, path)} }}"
        selections.append(text)
    return " ".join(selections)


def test_every_graphql_field_answers(busy, user):
    busy.register_stack("ann", [1, 2])
    busy.settings.queue_paused = True
    busy.add_ruleset("main", merge_queue="squash", checks=["lint"])
    busy.rules.pop(0)
    busy.protect("main", approvals=1, checks={"lint": None})
    busy.enqueue(1, "ann")
    user.mutate("addReaction", subjectId=busy.pulls[1].comments[0].node_id, content="EYES")
    schema = load_schema()
    for root in ("Repository", "PullRequest", "Ref"):
        done = {"Repository", "PullRequest", "Ref"} - {root}
        fields = everything(schema, schema.type_map[root], done)
        wrappers = {
            "Repository": fields,
            "PullRequest": f"pullRequests(first: 4) {{ nodes {{ {fields} }} }}",
            "Ref": f'refs(refPrefix: "refs/heads/", first: 6) {{ nodes {{ {fields} }} }}',
        }
        assert user.read(wrappers[root])


def test_every_mutation_answers(sandbox, origin, chain, user, visit):
    pull, one = chain[1], {"pullRequestId": chain[1].node_id}
    origin.add_labels("bug")
    labels = {"labelableId": pull.node_id, "labelIds": [origin.labels["bug"].node_id]}
    comment = origin.comment(2, "ann", "Draft")
    thread = origin.start_thread(2, "cat", "two", "Why?")
    update = {"name": "refs/heads/new", "afterOid": pull.head_sha, "beforeOid": "0" * 40}
    new = {"repositoryId": origin.node_id, "headRefName": "new", "baseRefName": "main"}
    origin.add_ruleset("main", merge_queue="squash")
    steps = [
        ("convertPullRequestToDraft", one, lambda: pull.draft),
        ("markPullRequestReadyForReview", one, lambda: not pull.draft),
        ("closePullRequest", one, lambda: pull.state == "closed"),
        ("reopenPullRequest", one, lambda: pull.state == "open"),
        ("updatePullRequest", {**one, "body": "New"}, lambda: pull.body == "New"),
        ("addLabelsToLabelable", labels, lambda: pull.labels == ["bug"]),
        ("removeLabelsFromLabelable", labels, lambda: not pull.labels),
        (
            "requestReviews",
            {**one, "userIds": [sandbox.add_user("bob").node_id]},
            lambda: pull.requested_reviewers == ["bob"],
        ),
        (
            "requestReviewsByLogin",
            {**one, "userLogins": ["cat"]},
            lambda: pull.requested_reviewers == ["cat"],
        ),
        ("addPullRequestReview", one, lambda: pull.pending_reviews),
        ("submitPullRequestReview", {**one, "event": "COMMENT"}, lambda: pull.reviews[1:]),
        (
            "addPullRequestReviewThreadReply",
            {"pullRequestReviewThreadId": thread.node_id, "body": "Because."},
            lambda: thread.comments[1:],
        ),
        ("resolveReviewThread", {"threadId": thread.node_id}, lambda: thread.resolved),
        ("unresolveReviewThread", {"threadId": thread.node_id}, lambda: not thread.resolved),
        (
            "addReaction",
            {"subjectId": comment.node_id, "content": "EYES"},
            lambda: comment.reactions,
        ),
        ("updateIssueComment", {"id": comment.node_id, "body": "B"}, lambda: comment.body == "B"),
        ("deleteIssueComment", {"id": comment.node_id}, lambda: not pull.comments),
        ("addComment", {"subjectId": pull.node_id, "body": "Hi"}, lambda: pull.comments),
        ("enqueuePullRequest", {"pullRequestId": chain[0].node_id}, lambda: origin.queue),
        ("dequeuePullRequest", {"id": chain[0].node_id}, lambda: not origin.queue),
        (
            "updateRefs",
            {"repositoryId": origin.node_id, "refUpdates": [update]},
            lambda: origin.tip("new"),
        ),
        ("createPullRequest", {**new, "title": "New"}, lambda: 3 in origin.pulls),
        ("mergePullRequest", one, lambda: pull.state == "merged"),
    ]
    assert {name for name, _, _ in steps} == load_schema().mutation_type.fields.keys()
    for name, arguments, has_happened in steps:
        assert visit("eve").mutate(name, **arguments)["errors"][0]["type"] == "NOT_FOUND"
        assert "errors" not in user.mutate(name, **arguments)
        assert has_happened(), name
    contract.check_traffic(sandbox.traffic)
