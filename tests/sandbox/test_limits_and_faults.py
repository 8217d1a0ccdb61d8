import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from stacktool.sandbox import BAD_GATEWAY, DROP, Call, Latency, Limits


def comment_on_each(user, *node_ids):
    fields = [
        f'm{n}: addComment(input: {{subjectId: "{node_id}", body: "Hi"}}) {{ clientMutationId }}'
        for n, node_id in enumerate(node_ids)
    ]
    return user.graphql(f"mutation {{ {' '.join(fields)} }}")


def test_strangers_and_bad_requests_are_turned_away(sandbox, visit, user):
    assert visit(token="wrong").rest("GET", "R").status_code == 401
    assert (
        user.client.post(sandbox.graphql_url, json={"query": "{viewer{login}}"}).status_code == 401
    )
    assert visit("eve").rest("GET", "R").status_code == 404
    assert user.rest("GET", "R", **{"user-agent": ""}).status_code == 403
    assert user.rest("GET", "R", **{"x-github-api-version": "1999"}).status_code == 400
    assert user.rest("POST", "R/pulls", {"head": 1}).status_code == 422
    assert user.rest("GET", "R/issues?since=yesterday").status_code == 422
    for content in ("{", r'{"query": "\ud800"}'):
        assert user.client.post(sandbox.graphql_url, content=content).status_code == 400
    for text in ("", "{", "{ nonsense }", "query($n: ID!) { node(id: $n) { id } }"):
        assert list(user.graphql(text)) == ["errors"]


@pytest.mark.parametrize(
    ("selection", "kind"),
    [
        ("issues { nodes { id } }", "MISSING_PAGINATION_BOUNDARIES"),
        ("issues(first: 101) { totalCount }", "EXCESSIVE_PAGINATION"),
        ("issues(last: 0) { totalCount }", "EXCESSIVE_PAGINATION"),
        ('issues(first: 1, after: "?") { totalCount }', "INVALID_CURSOR_ARGUMENTS"),
        (
            "issues(first: 100) { nodes { comments(first: 100) { nodes "
            "{ reactions(first: 100) { totalCount } } } } }",
            "MAX_NODE_LIMIT_EXCEEDED",
        ),
    ],
)
def test_connections_are_bounded(origin, user, selection, kind):
    reply = user.graphql(
        f'{{ node(id: "{origin.node_id}") {{ ... on Repository {{ {selection} }} }} }}'
    )
    assert [error["type"] for error in reply["errors"]] == [kind]


def test_both_apis_page(origin, user):
    for name in "abc":
        origin.set_branch(f"gh/ann/{name}", "ann", "main")
    refs = 'refs(refPrefix: "refs/heads/gh/", first: 2%s) { nodes { name } pageInfo { endCursor } }'
    cursor = user.read(refs % "")["refs"]["pageInfo"]["endCursor"]
    assert user.read(refs % f', after: "{cursor}"')["refs"]["nodes"] == [{"name": "ann/c"}]
    following = user.rest("GET", "R/branches?per_page=3").links["next"]["url"]
    last = user.rest("GET", following.partition("/api/v3")[2])
    assert [branch["name"] for branch in last.json()] == ["main"] and "next" not in last.links


def test_a_batch_is_no_transaction(sandbox, chain, user):
    sandbox.limits = Limits(mutations_per_request=3)
    reply = comment_on_each(user, chain[0].node_id, "PR_0", chain[1].node_id, chain[1].node_id)
    failures = [(error["path"], error["type"]) for error in reply["errors"]]
    assert failures == [(["m1"], "NOT_FOUND"), (["m3"], "RESOURCE_LIMITS_EXCEEDED")]
    assert [len(pull.comments) for pull in chain] == [1, 1]
    assert (len(sandbox.traffic.writes), sandbox.traffic.write_count) == (1, 4)


def test_the_secondary_limit_stops_a_batch_half_way(sandbox, chain, user):
    sandbox.clock.set(1_800_000_000)
    sandbox.limits = Limits(creations_per_minute=1)
    assert "secondary rate limit" in comment_on_each(user, *[chain[0].node_id] * 2)["message"]
    assert len(chain[0].comments) == 1
    sandbox.clock.advance(20)
    assert user.rest("POST", "R/issues/1/comments", {"body": "Hi"}).headers["retry-after"] == "40"
    sandbox.clock.advance(40)
    assert user.rest("POST", "R/issues/1/comments", {"body": "Hi"}).status_code == 201


def test_pull_requests_can_be_submitted_too_quickly(sandbox, chain, user):
    sandbox.limits = Limits(pulls_per_minute=0)
    reply = user.rest("POST", "R/pulls", {"head": "two", "base": "main", "title": "Two"})
    assert reply.status_code == 422 and "was submitted too quickly" in reply.text


def test_each_api_has_its_own_primary_limit_and_a_304_is_free(sandbox, user):
    sandbox.limits = Limits(requests_per_hour=2)
    tag = user.rest("GET", "R").headers["etag"]
    assert user.rest("GET", "R", **{"if-none-match": tag}).status_code == 304
    assert [user.rest("GET", "R").status_code for _ in range(2)] == [200, 403]
    replies = [user.graphql("{ viewer { login } }") for _ in range(3)]
    assert "data" in replies[1] and replies[2]["errors"][0]["type"] == "RATE_LIMITED"
    sandbox.clock.advance(3600)
    assert user.rest("GET", "R").headers["x-ratelimit-remaining"] == "1"


@pytest.mark.parametrize(("phase", "comments"), [("before", 0), ("after", 2)])
def test_faults_come_before_or_after_the_write(sandbox, chain, user, phase, comments):
    sandbox.trap(BAD_GATEWAY, phase=phase)
    sandbox.trap(DROP, phase=phase)
    assert user.rest("POST", "R/issues/1/comments", {"body": "Hi"}).status_code == 502
    with pytest.raises(httpx.TransportError):
        user.rest("POST", "R/issues/1/comments", {"body": "Hi"})
    assert len(chain[0].comments) == comments
    assert user.rest("GET", "R").status_code == 200


def test_a_failing_interceptor_is_not_swallowed(sandbox, user):
    sandbox.trap(lambda call: 1 / 0)
    assert user.rest("GET", "R").status_code == 500
    with pytest.raises(ExceptionGroup):
        sandbox.reset()


def test_requests_wait_side_by_side(sandbox, user):
    meeting = threading.Barrier(3, timeout=10)
    sandbox.trap(lambda call: meeting.wait(), times=3)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: user.rest("GET", "R").status_code, range(3))) == [200] * 3
    assert sandbox.traffic.most_at_once == 3


def test_latency_charges_for_each_write_of_a_batch():
    calls = [("rest", 0), ("graphql", 3), ("handshake", 0), ("push", 1), ("fetch", 0)]
    latency = Latency(request=1, write=10, push=100)
    assert [latency.of(Call(kind, "", "", writes=n)) for kind, n in calls] == [1, 31, 0, 100, 1]


def test_a_renamed_repository_redirects(origin, user):
    old, remote = origin.full_name, user.remote
    origin.rename(f"{old}-new")
    assert user.rest("POST", f"/repos/{old}/issues", {"title": "Hi"}).status_code == 307
    moved = user.rest("GET", f"/repos/{old}")
    assert moved.status_code == 301
    there = user.rest("GET", moved.headers["location"].partition("/api/v3")[2])
    assert there.json()["full_name"] == f"{old}-new"
    assert origin.tip("main") in user.git("ls-remote", remote).stdout
