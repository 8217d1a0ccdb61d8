"""The sharp edges of pull requests."""

import pytest

from stacktool.sandbox import Refusal

RETARGET = "R/pulls/2"


def causes(repo):
    return [(accident.number, accident.state, accident.cause) for accident in repo.accidents]


def test_a_head_reachable_from_its_own_base_turns_merged(origin, chain):
    origin.set_branch("main", "ann", "two")
    assert [pull.state for pull in chain] == ["merged", "open"]
    assert causes(origin) == [(1, "merged", "reachable")]
    assert origin.accidents[0].trunk_sha == origin.tip("main")


def test_swapping_heads_in_one_atomic_push_merges_the_upper_pull_request(origin, chain, user):
    user.clone()
    user.commit("two.txt")
    user.commit("one.txt")
    assert user.push("--atomic", "--force", "HEAD~:two", "HEAD:one") is None
    assert causes(origin) == [(2, "merged", "reachable")]


@pytest.mark.parametrize(("lag", "state"), [(0, "open"), (1, "merged")])
def test_reachability_is_judged_on_the_head_that_is_shown(origin, chain, user, lag, state):
    origin.settings.head_lag = lag
    user.clone("--branch=two")
    user.commit("more.txt")
    assert user.push("--atomic", "HEAD:two", "HEAD~:one") is None
    assert chain[1].state == state


def test_the_head_and_then_mergeability_lag_by_a_number_of_reads(origin, chain, user):
    origin.settle()
    origin.settings.head_lag, origin.settings.mergeability_lag = 2, 1
    old, new = origin.tip("one"), origin.commit("one", "ann", {"one.txt": "uno\n"})
    assert user.rest("PUT", "R/pulls/1/merge", {"sha": new}).status_code == 409
    seen = [tuple(user.pull(1, "headRefOid mergeable").values()) for _ in range(4)]
    assert seen == [(old, "MERGEABLE")] * 2 + [(new, "UNKNOWN"), (new, "MERGEABLE")]
    newest = origin.commit("one", "ann", {"one.txt": "eins\n"})
    origin.settle()
    assert chain[0].head_sha == newest


def test_a_head_forced_onto_its_base_closes(origin, chain):
    origin.set_branch("two", "ann", "one")
    assert causes(origin) == [(2, "closed", "head emptied")]


def test_a_squash_leaves_the_old_merge_base_to_the_pull_request_above(origin, chain):
    origin.merge(1, "bob", delete_branch=True)
    assert (chain[1].state, chain[1].base_changes) == ("open", [("one", "main")])
    assert chain[1].changed_paths == ["one.txt", "two.txt"]
    origin.update_branch(2, "bob")
    assert chain[1].changed_paths == ["two.txt"]
    assert origin.accidents == []


@pytest.mark.parametrize("how", ["api", "setting"])
def test_other_deletions_close_the_pull_request_above(origin, chain, user, how):
    origin.settings.delete_on_merge = origin.settings.delete_closes_children = how == "setting"
    origin.merge(1, "bob")
    user.rest("DELETE", "R/git/refs/heads/one")
    assert causes(origin) == [(2, "closed", "base deleted")]
    assert "closed pull request" in user.rest("PATCH", RETARGET, {"base": "main"}).text
    assert "has been deleted" in user.rest("PATCH", RETARGET, {"state": "open"}).text
    origin.set_branch("one", "ann", chain[0].head_sha)
    assert user.rest("PATCH", RETARGET, {"state": "open"}).json()["state"] == "open"


def test_a_head_rewritten_while_closed_cannot_reopen(origin, chain, user):
    origin.close(2, "ann")
    frozen = chain[1].head_sha
    origin.set_branch("two", "ann", origin.commit("other", "ann", {"x": "x"}))
    reply = user.mutate("reopenPullRequest", pullRequestId=chain[1].node_id)
    assert reply["errors"][0]["message"] == "Could not open the pull request."
    assert chain[1].head_sha == frozen


@pytest.mark.parametrize(
    ("change", "rest", "graphql"),
    [
        ({"base": "one"}, "already exists", "A pull request already exists for acme:two."),
        ({"head": "one", "base": "two"}, "No commits", "No commits between two and one"),
        ({"base": "gone"}, '"field": "base"', "Base ref must be a branch"),
        ({"title": "x" * 257}, "title is too long", "Title is too long"),
        ({"body": "é" * 65537}, "body is too long", "Body is too long"),
    ],
)
def test_refused_creations(origin, chain, user, change, rest, graphql):
    wish = {"head": "two", "base": "main", "title": "Two", **change}
    reply = user.rest("POST", "R/pulls", wish)
    assert reply.status_code == 422 and rest in reply.text
    wish |= {"headRefName": wish.pop("head"), "baseRefName": wish.pop("base")}
    (error,) = user.mutate("createPullRequest", repositoryId=origin.node_id, **wish)["errors"]
    assert error["type"] == "UNPROCESSABLE" and graphql in error["message"]
    assert len(origin.pulls) == 2


def test_a_retarget_that_would_empty_the_diff_is_refused(origin, chain):
    with pytest.raises(Refusal, match="no new commits between base branch 'two'"):
        origin.edit(1, "ann", base="two")


def test_a_closing_keyword_beats_the_merge(origin, chain):
    issue = origin.open_issue("bob", "Broken")
    message = f"Land\n\nFixes #{issue.number}\nPull Request resolved: {chain[0].url}"
    origin.commit("landing", "ann", {}, message, start="one")
    assert issue.state == "open"
    origin.set_branch("main", "ann", "landing")
    assert (issue.state, chain[0].state, chain[1].state) == ("closed", "closed", "open")


def test_text_from_the_web_has_crlf(origin, chain, user):
    origin.edit(1, "bob", body="a\nb")
    assert user.pull(1, "body") == {"body": "a\r\nb"}


def test_merge_methods(origin, chain, user):
    def merge(number, **options):
        return user.rest("PUT", f"R/pulls/{number}/merge", options)

    origin.commit("main", "bob", {"two.txt": "conflict\n"})
    origin.settings.merge_methods = ["squash", "rebase"]
    assert "Merge commits are not allowed" in merge(1).text
    assert merge(1, merge_method="squash", sha="0" * 40).status_code == 409
    landed = origin.objects.commit(merge(1, merge_method="squash").json()["sha"])
    assert (landed.message, landed.author.name, len(landed.parents)) == ("Add one (#1)", "ann", 1)
    origin.edit(2, "ann", base="main")
    origin.settle()
    assert user.pull(2, "mergeStateStatus") == {"mergeStateStatus": "DIRTY"}
    assert merge(2, merge_method="rebase").status_code == 405


def test_a_fork_opens_pull_requests_that_maintainers_can_push_to(sandbox, origin, visit):
    origin.grant("dan", "read")
    fork = sandbox.fork(origin, "dan")
    dan, ann = visit("dan", repo=fork), visit("ann", repo=fork)
    dan.clone()
    dan.commit("fix.txt")
    assert dan.push("HEAD:refs/heads/fix") is None
    wish = {"head": "dan:fix", "base": "main", "title": "Fix"}
    assert visit("dan").rest("POST", "R/pulls", wish).status_code == 201
    assert visit("dan").rest("PUT", "R/pulls/1/merge").status_code == 403

    ann.clone("--branch=fix")
    sha = ann.commit("test.txt")
    assert "permission denied" in ann.push("HEAD:main")
    assert ann.push("HEAD:fix") is None
    assert visit("ann").pull(1, "headRefOid isCrossRepository") == {
        "headRefOid": sha,
        "isCrossRepository": True,
    }
    origin.merge(1, "ann")
    assert set(origin.files()) == {"README.md", "fix.txt", "test.txt"}


def test_pages_escape_what_people_wrote(origin, user):
    origin.commit("<b>", "ann", {"a.html": "<script>diff</script>"})
    pull = origin.open_pull("ann", "<b>", title="<script>title", body="<script>body #1 'q'")
    origin.comment(1, "bob", "<script>comment")
    page = user.client.get(pull.url).text
    assert "<script>" not in page and "<b>" not in page
    assert page.count("&lt;script&gt;") == 5
    assert f'<a href="{pull.url}">#1</a>' in page


def test_a_renamed_default_branch_takes_its_pull_requests_and_protection_along(
    origin, chain, clone
):
    tip, rules = origin.tip("main"), origin.protect("main", approvals=1)

    origin.rename_branch("main", "trunk", "bob")

    assert (origin.default_branch, origin.tip("trunk"), origin.tip("main")) == ("trunk", tip, None)
    assert [(pull.state, pull.base) for pull in chain] == [("open", "trunk"), ("open", "one")]
    assert origin.rules_for("trunk") == [rules]
    assert clone("ann").git("branch", "--show-current") == "trunk"


def test_renaming_a_head_closes_its_pull_request(origin, chain):
    origin.rename_branch("one", "first", "bob")

    assert [(pull.state, pull.base) for pull in chain] == [("closed", "main"), ("open", "first")]


@pytest.mark.parametrize(("old", "new"), [("none", "new"), ("one", "two"), ("one", "a..b")])
def test_a_rename_needs_a_branch_and_a_free_name(origin, chain, old, new):
    with pytest.raises(Refusal):
        origin.rename_branch(old, new, "bob")


def test_a_new_pull_request_starts_with_unknown_mergeability(origin, user):
    origin.commit("topic", "ann", {"a.txt": "a\n"})
    origin.open_pull("ann", "topic")

    assert [user.pull(1, "mergeable")["mergeable"] for _ in range(2)] == ["UNKNOWN", "MERGEABLE"]


def test_a_refused_creation_has_a_payload_beside_its_error(origin, user):
    origin.commit("topic", "ann", {"a.txt": "a\n"})
    given = {"repositoryId": user.read("id")["id"], "headRefName": "topic", "title": "A"}

    reply = user.mutate("createPullRequest", "pullRequest { id }", baseRefName="none", **given)

    assert [(e["type"], e["path"]) for e in reply["errors"]] == [
        ("UNPROCESSABLE", ["createPullRequest"])
    ]
    assert reply["data"] == {"createPullRequest": {"pullRequest": None}}
