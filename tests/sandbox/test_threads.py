"""Comments on a diff, as GitHub's schema and docs describe them."""

import httpx
import pytest

from tools.harness.looking import lines

FIELDS = "isOutdated line startLine originalLine subjectType comments(first: 9) { nodes { state } }"


@pytest.fixture
def pull(origin):
    origin.commit("main", "ann", {"f": lines(30)})
    origin.commit("topic", "ann", {"f": lines(30, l5="five", l25="twenty-five")})
    return origin.open_pull("ann", "topic")


def threads(visitor):
    query = f"pullRequest(number: 1) {{ reviewThreads(first: 9) {{ nodes {{ {FIELDS} }} }} }}"
    return visitor.read(query)["pullRequest"]["reviewThreads"]["nodes"]


def test_a_thread_moves_with_its_lines_until_they_change(origin, pull, user):
    origin.start_thread(1, "bob", "f", "Range", start_line=4, line=6)
    origin.start_thread(1, "bob", "f", "Line", line=25)
    origin.start_thread(1, "bob", "f", "Deleted", line=25, side="LEFT")
    origin.start_thread(1, "bob", "f", "File")
    origin.commit("topic", "ann", {"f": "new\n" + lines(30, l5="five", l25="other")})

    assert [tuple(thread.values())[:5] for thread in threads(user)] == [
        (False, 7, 5, 6, "LINE"),
        (True, None, None, 25, "LINE"),
        (False, 25, None, 25, "LINE"),
        (False, 1, None, 1, "FILE"),
    ]


@pytest.mark.parametrize(
    "place",
    [
        {"line": 15},
        {"line": 5, "path": "g"},
        {"line": 25, "startLine": 5},
        {"line": 5, "startLine": 5},
        {},
    ],
)
def test_one_comment_outside_the_diff_fails_the_whole_review(pull, user, place):
    drafts = [{"path": "f", "line": 5, "body": "Fine"}, {"path": "f", "body": "Lost", **place}]

    reply = user.mutate(
        "addPullRequestReview", pullRequestId=pull.node_id, event="COMMENT", threads=drafts
    )

    assert reply["errors"][0]["type"] == "UNPROCESSABLE"
    assert not pull.reviews + pull.threads


def test_a_pending_review_is_private_and_swallows_replies(origin, pull, user, visit):
    thread, bob = origin.start_thread(1, "ann", "f", "Seen by all", line=5), visit("bob")
    origin.start_review(1, "bob")
    origin.start_thread(1, "bob", "f", "Not yet", line=6)
    bob.mutate(
        "addPullRequestReviewThreadReply", pullRequestReviewThreadId=thread.node_id, body="Hm"
    )

    def states(visitor):
        return [[c["state"] for c in one["comments"]["nodes"]] for one in threads(visitor)]

    assert states(user) == [["SUBMITTED"]]
    assert states(bob) == [["SUBMITTED", "PENDING"], ["PENDING"]]
    assert bob.mutate("addPullRequestReview", pullRequestId=pull.node_id, event="APPROVE")["errors"]
    origin.finish_review(1, "bob")
    assert states(user) == [["SUBMITTED", "SUBMITTED"], ["SUBMITTED"]]


def test_a_log_is_behind_a_short_lived_address_that_takes_no_token(sandbox, origin, user):
    job = origin.report_check("main", "test", "failure", log="boom")
    address = user.rest("GET", f"R/actions/jobs/{job.id}/logs").headers["location"]

    assert "Z boom\n" in httpx.get(address).text
    assert httpx.get(address, headers={"Authorization": "Bearer x"}).status_code == 401
    sandbox.clock.advance(61)
    assert httpx.get(address).status_code == 403
