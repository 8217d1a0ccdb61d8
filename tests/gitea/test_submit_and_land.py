"""The main road, on a real Gitea."""

import pytest


@pytest.mark.long
def test_a_stack_is_submitted_amended_reordered_and_landed(ann, bob, origin, layout):
    ann.submit("A\n\nWhy A.", "B", "C")
    ann.amend("B")
    ann.reorder("A", "C", "B")
    ann.run("submit")
    assert ann.open_pull_requests() == ["#1 A", "#2 B", "#3 C"]
    assert ann.table(3) == ["#2 B", "→ #3 C", "#1 A"]
    ann.run("submit")
    assert ann.wrote_nothing()
    origin.review(1, "cat")

    bob.run("land", "1", "--method", "merge")

    assert ann.table(3) == ["#2 B", "→ #3 C", "#1 (landed) A"]
    assert ann.remote_git("log", "-1", "--format=%ae%n%B", "main").splitlines()[:7] == [
        ann.user.email,
        "A (#1)",
        "",
        "Why A.",
        "",
        f"Pull-Request: {origin.url}/pulls/1",
        "Approved-by: cat",
    ]

    bob.run("land", "2", "--method", "push")

    assert ann.trunk_log() == ["A (#1)", "C (#3)", "B (#2)"]
    assert ann.trunk_tree() == ann.tree()
    assert [pull.state for pull in origin.pulls.values()] == ["merged"] * 3
    assert ann.slots() == []
    bob.run("land", "2")
    assert bob.wrote_nothing()


def test_a_protected_trunk_keeps_approvals_through_a_restack(ann, origin):
    policy = '[submit]\nlayout = "isolated"\n[land]\napprovals_cover = "same-patch"\n'
    origin.commit("main", "cat", {".github/stacktool.toml": policy}, message="Policy")
    ann.rebase()
    origin.protect(
        required_approvals=1,
        enable_status_check=True,
        status_check_contexts=["ci / *"],
        dismiss_stale_approvals=True,
    )
    ann.submit("A", "B")
    assert "needs 1 approval" in ann.run("land", status=3).stderr
    assert "do not allow landing by push" in ann.run("land", "--method", "push", status=3).stderr
    origin.review(1, "bob")
    origin.review(2, "bob")

    for number in (1, 2):
        assert f"#{number}: The required check `ci / *`" in ann.run("land", status=4).stderr
        origin.report_status(origin.head(number), "ci / test (push)")
    ann.run("land")

    assert ann.trunk_log() == ["Policy", "A (#1)", "B (#2)"]
    assert ann.slots() == []


@pytest.mark.long
def test_an_admin_overrides_the_rules_only_when_asking_to(ann, clone, origin):
    origin.protect(required_approvals=1)
    origin.grant("cat", "admin")
    ann.submit("A")
    cat = clone("cat")

    cat.run("land", "1", status=3)
    cat.run("land", "1", "--admin")

    assert ann.trunk_log() == ["A (#1)"]


@pytest.mark.long
def test_a_branch_that_must_be_up_to_date_is_restacked(ann, origin):
    ann.submit("A")
    origin.commit("main", "bob", {"news.txt": "news\n"}, message="News")
    origin.protect(block_on_outdated_branch=True)

    ann.run("land")

    assert ann.trunk_log() == ["News", "A (#1)"]


def test_the_mark_of_a_draft_stays_out_of_titles_and_commits(ann, origin):
    ann.commit("A" * 251)
    assert "the limit is 250" in ann.run("submit", status=3).stderr
    assert ann.wrote_nothing()
    ann.amend("A" * 251, message="A")
    ann.run("submit", "--draft")
    ann.amend("A", message="Better")

    ann.run("submit")

    assert origin.pull(1).title == "WIP: Better"
    assert "draft" in ann.run("land", status=3).stderr
    ann.run("submit", "--ready")
    ann.run("land")
    assert ann.trunk_log() == ["Better (#1)"]


def test_an_approval_covers_the_diff_that_was_shown(ann, origin):
    policy = '[land]\napprovals = 1\napprovals_cover = "same-patch"\n'
    origin.commit("main", "cat", {".github/stacktool.toml": policy}, message="Policy")
    origin.commit("below", "ann", {"unseen.txt": "unseen\n"})
    origin.commit("above", "ann", {"seen.txt": "seen\n"}, start="below")
    origin.call("POST", "pulls", {"head": "above", "base": "below", "title": "A"}, login="ann")
    origin.review(1, "bob")
    origin.call("PATCH", "pulls/1", {"base": "main"}, login="ann")

    assert "changed since bob approved" in ann.run("land", "1", status=3).stderr


@pytest.mark.long
def test_a_change_lands_out_of_turn_and_its_reviewer_is_asked_again(ann, bob, origin, layout):
    origin.protect(required_approvals=1, dismiss_stale_approvals=True)
    ann.submit("A", "B", "C", "D")
    origin.review(3, "bob")

    if ann.run("land", "3", "--only", status=None).status:
        assert "#3" in bob.run("inbox").stdout
        origin.review(3, "bob")
        ann.run("land", "3", "--only")

    assert ann.trunk_log() == ["C (#3)"]
    assert ann.open_pull_requests() == ["#1 A", "#2 B", "#4 D"]
