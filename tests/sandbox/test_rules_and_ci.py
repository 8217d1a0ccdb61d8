import pytest

from stacktool.sandbox import ACTIONS_APP_ID, Refusal


def refusal(repo, number=1, who="ann", **options):
    with pytest.raises(Refusal) as caught:
        repo.merge(number, who, **options)
    return str(caught.value)


@pytest.fixture(params=["protect", "add_ruleset"])
def guard(request, origin):
    return lambda **options: getattr(origin, request.param)("main", **options)


def test_only_a_writers_latest_opinion_counts(origin, chain, guard, user):
    guard(approvals=1)
    origin.review(1, "stranger")
    assert "At least 1 approving review" in refusal(origin)
    origin.review(1, "bob")
    origin.review(1, "bob", "COMMENTED")
    origin.review(1, "cat", "CHANGES_REQUESTED")
    assert "requesting changes" in refusal(origin)
    origin.review(1, "cat")
    decisions = [user.pull(number, "reviewDecision")["reviewDecision"] for number in (1, 2)]
    assert decisions == ["APPROVED", None]
    assert origin.merge(1, "ann") == origin.tip("main")


@pytest.mark.parametrize(
    ("option", "event", "state"),
    [
        ("dismiss_stale", "push", "DISMISSED"),
        ("dismiss_stale", "empty push", "APPROVED"),
        ("dismiss_stale", "merge base", "DISMISSED"),
        ("dismiss_stale", "retarget", "DISMISSED"),
        ("last_push_approval", "push", "APPROVED"),
        ("last_push_approval", "merge base", "DISMISSED"),
        ("pull_request", "retarget", "APPROVED"),
    ],
)
def test_dismissal(origin, chain, option, event, state):
    origin.protect("main", **{option: True})
    review = origin.review(2 if event == "retarget" else 1, "bob")
    origin.commit("main", "cat", {"other": "x"})
    if event == "retarget":
        origin.edit(2, "ann", base="main")
    elif event == "merge base":
        origin.update_branch(1, "ann")
    else:
        origin.commit("one", "ann", {"one.txt": "new"} if event == "push" else {})
    assert review.state == state


def test_the_last_pusher_cannot_be_the_approver(origin, chain, guard):
    guard(last_push_approval=True)
    origin.commit("one", "bob", {"one.txt": "suggestion"})
    origin.review(1, "bob")
    assert "other than the last pusher" in refusal(origin)


def test_code_owners_are_summoned_when_a_diff_widens(sandbox, origin):
    sandbox.add_team("acme/core", ["cat"])
    origin.grant("acme/core", "write")
    origin.commit("main", "bob", {".github/CODEOWNERS": "/core/ @acme/core\n*.md @bob\n"})
    origin.protect("main", code_owners=True)
    origin.commit("one", "ann", {"core/a.py": "a"})
    origin.commit("two", "ann", {"b.py": "b"}, start="one")
    pull = origin.open_pull("ann", "two", "one")
    assert pull.requested_reviewers == []
    origin.edit(1, "ann", base="main")
    assert pull.requested_reviewers == ["acme/core"]
    origin.review(1, "bob")
    assert "code owner review from acme/core" in refusal(origin)
    origin.review(1, "cat")
    assert origin.merge(1, "ann")


def test_required_checks_are_pinned_and_strict(origin, chain, guard, user):
    guard(checks={"test": ACTIONS_APP_ID}, strict=True)
    origin.report_status("one", "test")
    assert '"test" is expected' in refusal(origin)
    origin.report_check("one", "test", None)
    assert '"test" is in progress' in refusal(origin)
    origin.report_check("one", "test", "skipped")
    origin.settle()
    assert user.pull(1, "mergeStateStatus") == {"mergeStateStatus": "CLEAN"}
    origin.commit("main", "bob", {"other": "x"})
    assert user.pull(1, "mergeStateStatus") == {"mergeStateStatus": "BEHIND"}
    assert '"test" is expected' in refusal(origin)


def test_rules_on_pushed_commits(origin, chain, user):
    origin.add_ruleset("main", signatures=True, linear_history=True, message_pattern="^feat")
    user.clone()
    user.git("merge", "--no-ff", "origin/one")
    said = user.push("HEAD:main")
    for words in ("GH013", "verified signatures", "merge commits", "regex pattern: ^feat"):
        assert words in said
    assert "regex pattern" in refusal(origin)
    assert "Only the author" in refusal(origin, who="bob", title="feat: one")
    assert origin.merge(1, "ann", title="feat: one")


def test_an_approved_head_may_be_pushed_and_an_admin_may_bypass(origin, chain, guard, user):
    guard(approvals=1, admin_bypass=True)
    user.clone()
    assert "approving review" in user.push("origin/one:main")
    origin.review(1, "bob")
    assert user.push("origin/one:main") is None
    assert "force-push" in user.push("--force", "HEAD:main")
    origin.grant("ann", "admin")
    assert user.push("--force", "HEAD:main") is None


def test_a_writer_reads_less_of_classic_protection_than_an_admin(origin, user):
    origin.protect("main", approvals=2, dismiss_stale=True)
    fields = "refUpdateRule { requiredApprovingReviewCount } branchProtectionRule { pattern }"
    for role, status, whole in [("write", 404, None), ("admin", 200, {"pattern": "main"})]:
        origin.grant("ann", role)
        assert user.rest("GET", "R/branches/main/protection").status_code == status
        assert user.read(f"defaultBranchRef {{ {fields} }}")["defaultBranchRef"] == {
            "refUpdateRule": {"requiredApprovingReviewCount": 2},
            "branchProtectionRule": whole,
        }


def test_ci_starts_seconds_after_a_push_but_not_on_a_retarget(sandbox, origin, chain):
    origin.add_workflow("test", branches=["main"], verdict=lambda files: "bug" not in files)
    origin.add_workflow("docs", paths=["docs/**"])
    origin.commit("two", "ann", {"two.txt": "upper"})
    origin.edit(2, "ann", base="main")
    origin.commit("two", "ann", {}, "Wait [skip ci]")
    origin.commit("main", "bob", {"bug": "in the test merge"})
    sha = origin.commit("two", "ann", {})
    assert origin.runs == []
    sandbox.clock.advance(5)
    assert [(run.name, run.sha, run.conclusion) for run in origin.runs] == [
        ("test", sha, "failure")
    ]


def test_the_actions_token_starts_nothing_and_cannot_push_workflows(origin, chain, visit):
    origin.add_workflow("test", on=["push", "pull_request"])
    actions = visit(token=origin.actions_token())
    actions.clone("--branch=one")
    actions.commit("a.txt")
    assert actions.push("HEAD") is None
    assert origin.starting == []
    actions.commit(".github/workflows/ci.yml")
    assert "refusing to allow a GitHub App" in actions.push("HEAD")


def test_a_rerun_leaves_the_rollup_for_a_while_and_replaces_its_job(sandbox, origin, chain, user):
    verdicts = iter([False, True])
    origin.add_workflow("test", duration=1800, verdict=lambda files: next(verdicts))
    origin.commit("one", "ann", {})
    origin.start_runs()
    rerun = f"R/actions/runs/{origin.runs[0].check.suite.id}/rerun-failed-jobs"
    assert user.rest("POST", rerun).status_code == 403
    sandbox.clock.advance(1800)
    assert user.rest("POST", rerun).status_code == 201

    def rollup():
        fields = "state contexts(first: 9) { nodes { ... on CheckRun { conclusion } } }"
        return user.pull(1, f"statusCheckRollup {{ {fields} }}")["statusCheckRollup"]

    assert rollup() is None
    sandbox.clock.advance(12)
    sandbox.clock.advance(1800)
    assert rollup() == {"state": "SUCCESS", "contexts": {"nodes": [{"conclusion": "SUCCESS"}]}}


def test_the_queue_ejects_a_red_entry_and_rebuilds_the_rest(origin, user):
    origin.add_ruleset("main", merge_queue="squash", checks=["test"])
    origin.add_workflow("test", on=["merge_group"], pending=True, verdict=lambda f: "bad" not in f)
    for name in ("bad", "good"):
        origin.report_check(origin.commit(name, "ann", {name: name}), "test")
        pull = origin.open_pull("ann", name)
        assert "merge queue" in refusal(origin, pull.number)
        assert "errors" not in user.mutate("enqueuePullRequest", pullRequestId=pull.node_id)

    def entries():
        return [user.pull(n, "mergeQueueEntry { state }")["mergeQueueEntry"] for n in (1, 2)]

    assert entries() == [{"state": "QUEUED"}, {"state": "AWAITING_CHECKS"}]
    for _ in range(2):
        origin.finish_runs()
        origin.settle()
    assert [run.conclusion for run in origin.runs] == ["failure", "failure", "success"]
    assert entries() == [None, None]
    assert [pull.state for pull in origin.pulls.values()] == ["open", "merged"]
    assert set(origin.files()) == {"README.md", "good"}
    assert list(origin.branches()) == ["bad", "good", "main"]
