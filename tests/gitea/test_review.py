"""The review loop, on a real Gitea."""

from types import SimpleNamespace

from tools.harness.looking import lines
from tools.harness.review_week import play_the_review
from tools.harness.reviewing import place, threads, typed


def test_a_review_from_request_to_trunk_without_a_browser(ann, bob, origin):
    def report(number, passed):
        origin.report_status(origin.head(number), "test", "success" if passed else "failure")

    play_the_review(ann, bob, SimpleNamespace(report=report), resolves=False)


def test_deleted_lines_pending_reviews_and_the_ends_of_its_api(ann, bob, origin):
    origin.commit("main", "bob", {"f.txt": lines()})
    ann.rebase()
    ann.commit("Edit", {"f.txt": lines(l5="five")})
    ann.run("submit", "--assignee", "cat")
    ann.run("submit", "--assignee", "bob")
    assert {one["login"] for one in origin.call("GET", "pulls/1").json()["assignees"]} == {
        "bob",
        "cat",
    }
    draft = bob.run("review", 1, "--print").stdout
    (bob.path / "draft").write_text(typed(draft, {"-line 5": "Deleted", " line 6": "Context"}))
    for _ in range(2):
        bob.run("review", 1, "--file", "draft")
    pending = {
        "event": "PENDING",
        "body": "Later",
        "comments": [{"path": "f.txt", "body": "Unseen", "new_position": 5}],
    }
    origin.call("POST", "pulls/1/reviews", pending, login="bob")

    found = threads(ann)

    assert {text: (place(one), len(one["comments"])) for text, one in found.items()} == {
        "Deleted": ("gone", 1),
        "Context": ("f.txt:6", 1),
    }
    assert (
        "still pending" in bob.run("reply", found["Context"]["id"], "-m", "More", status=3).stderr
    )
    replied = ann.run("reply", found["Deleted"]["url"], "-m", "On purpose.", "--resolve")
    assert f"cannot resolve a thread. Do that at {found['Deleted']['url']}" in replied.stderr
    assert "comments by bob\n│     ! 2 unresolved threads, 1 waiting" in ann.run("status").stdout
