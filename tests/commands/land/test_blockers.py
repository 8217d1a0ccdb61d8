"""Each thing that keeps a change from landing does so before the first write."""

import pytest

RULES = """\
- name: Letters
  patterns: [a.txt, b.txt]
  approved_by: [acme/Letters]
  mandatory_checks_name: [lint]
- name: Docs
  patterns: [docs/**]
  approved_by: [bob]
"""


def test_trunks_rules_hold_for_a_pull_request_that_targets_another_branch(
    ann, origin, approve, refusal, layout
):
    origin.protect("main", approvals=1)
    ann.submit(*"ABC")
    approve(1, 3)
    origin.review(2, "bob", "COMMENTED", "LGTM, approved!")
    origin.review(2, "outsider")

    said = refusal()
    assert "#2: It needs 1 approval and has none" in said
    assert "--passing" in said

    result = ann.run("land", "--passing", "--json").json
    assert [change["status"] for change in result["changes"]] == ["landed", "blocked", "held"]
    assert (ann.trunk_log(), result["restacked"][0]) == (["A (#1)"], 2)


def test_requested_changes_block_until_that_reviewer_relents(ann, origin, approve, refusal):
    ann.submit("A", "B")
    origin.review(1, "cat", "CHANGES_REQUESTED")
    dismissed = origin.review(2, "cat", "CHANGES_REQUESTED")
    origin.review(1, "cat", "COMMENTED", "Looks good now")
    approve(1, 2)

    assert refusal("--ignore-checks", "hurry").count("cat requested changes") == 2
    approve(1, by="cat")
    origin.dismiss(dismissed, "bob")
    ann.run("land")


def test_every_other_blocker_is_named_at_once(ann, origin, policy, refusal):
    policy('blocking_labels = ["wip"]\nrequired_labels = ["notes: *"]')
    origin.add_ruleset("main", resolve_threads=True, message_pattern="^[A-Z]")
    ann.submit("A", "B", "c", "D\n\nDifferential Revision: D123")
    origin.edit(1, "ann", draft=True)
    origin.label(1, "bob", "WIP", "notes: ui")
    origin.start_thread(2, "bob", "b.txt", "Why?")
    origin.label(3, "bob", "notes: ui")
    origin.label(4, "bob", "notes: ui")
    origin.report_status(origin.pulls[4].head_sha, "build", "failure")

    refusal()
    changes = ann.run("land", "--json", status=3).json["changes"]
    assert [[reason["kind"] for reason in change["reasons"]] for change in changes] == [
        ["draft", "blocking-label"],
        ["missing-label", "unresolved-threads"],
        ["message-rule"],
        ["phabricator", "check-failed"],
    ]


def test_a_closed_change_below_blocks(ann, origin, refusal):
    ann.submit("A", "B")
    origin.close(1, "bob")

    assert "#1: It is closed." in refusal(2)


def test_one_merged_into_its_own_base_has_not_landed(ann, origin, refusal):
    ann.stack("A")
    ann.run("submit", "--no-direct")
    origin.merge(1, "bob")

    assert "main does not have it" in refusal(1)


def test_an_approval_survives_a_rebase_and_not_one_space(
    ann, policy, on_trunk, approve, refusal, layout
):
    policy('approvals = 1\napprovals_cover = "same-patch"')
    ann.commit("A")
    ann.commit("B", {"b.py": "if a:\n b\n"})
    ann.run("submit")
    approve(1, 2)
    on_trunk({"news.txt": "news\n"})
    ann.rebase()
    ann.amend("B", {"b.py": "if a:\n  b\n"})
    ann.run("submit")

    said = refusal()
    assert "#2: It needs 1 approval and has none. The patch has changed since bob" in said
    assert "#1" not in said
    ann.amend("B", {"b.py": "if a:\n b\n"})
    ann.run("submit")
    ann.run("land")


def test_code_owners_come_from_trunk_and_own_both_paths_of_a_rename(
    sandbox, clone, origin, policy, on_trunk, approve, refusal
):
    sandbox.add_team("acme/vault", ["cat"])
    origin.grant("acme/vault")
    email = sandbox.add_user("bob").email
    policy("code_owners = true")
    on_trunk({"docs/CODEOWNERS": f"\ufeff*\t{email}\r\n/vault/ @ACME/Vault\r\n", "vault/k": "k\n"})
    ann = clone("ann")
    ann.commit("Own it all", {".github/CODEOWNERS": "* @bob\n", ".github/stacktool.toml": ""})
    ann.commit("Move", {"vault/k": None, "open/k": "k\n"})
    ann.run("submit")
    approve(1, 2)

    assert "#2: No code owner of vault/k has approved. Ask ACME/Vault" in refusal(by=ann)
    approve(2, by="cat")
    ann.run("land")


def test_a_file_that_trunk_has_moved_needs_its_new_owner(clone, policy, on_trunk, approve, refusal):
    policy("code_owners = true")
    on_trunk({"CODEOWNERS": "* @bob\n/vault/ @cat\n", "k": "1\n2\n3\n"})
    ann = clone("ann")
    ann.commit("Edit", {"k": "1\n2\n3\n4\n"})
    ann.run("submit")
    approve(1)
    on_trunk({"k": None, "vault/k": "1\n2\n3\n"})

    assert "No code owner of vault/k" in refusal(by=ann)


def test_merge_rules(sandbox, ann, origin, on_trunk, approve, refusal):
    on_trunk({".github/merge_rules.yaml": RULES.replace("Letters]", "Leters]")})
    sandbox.add_team("acme/letters", ["cat"])
    origin.grant("acme/letters")
    ann.submit(*"ABC")
    approve(1, 2, 3)

    assert "merge_rules.yaml:3 names the team `acme/Leters`" in refusal(1)
    on_trunk({".github/merge_rules.yaml": RULES})
    said = refusal()
    assert "#1: The merge rule `Letters` covers it, but none" in said
    assert (
        "#3: No merge rule covers all its files. The nearest, `Letters`, leaves out c.txt" in said
    )
    approve(1, by="cat")
    assert "`lint` has not reported" in refusal(1, status=4)
    origin.report_check(origin.pulls[1].head_sha, "ci / lint (3.11)")
    ann.run("land", 1)


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        (".github/stacktool.toml", "[land]\naprovals = 1", "stacktool.toml:2: unknown key"),
        (".github/merge_rules.yaml", "- name: a\n  patterns: *", "merge_rules.yaml:2: this is not"),
    ],
)
def test_a_broken_file_lets_nothing_land(ann, on_trunk, refusal, path, text, said):
    ann.submit("A")
    on_trunk({path: text})

    assert said in refusal(status=2)


def test_the_newest_run_counts_also_past_the_first_page(ann, origin, refusal):
    ann.submit("A")
    head = origin.pulls[1].head_sha
    for name in [f"shard {n}" for n in range(120)] + ["test"]:
        origin.report_check(head, name)
    origin.report_check(head, "test", "failure")

    assert "`test` failed" in refusal()
    origin.report_check(head, "test", None)
    assert "`test` has not finished" in refusal(status=4)
    origin.report_check(head, "test", "skipped")
    ann.run("land")


def test_ignoring_checks_records_why_and_stops_at_trunks_rules(ann, origin, policy, refusal):
    policy('required_checks = ["docs *"]')
    ann.submit("A")
    origin.report_check(origin.pulls[1].head_sha, "test", "failure")
    rules = origin.add_ruleset("main", checks=["test"])

    assert "needs a reason" in refusal("--ignore-checks", " ", status=2)
    assert "cannot be skipped" in refusal("--ignore-checks", "CI is down")
    origin.rules.remove(rules)
    ann.run("land", "--ignore-checks", "CI is down, says @cat")

    [comment] = origin.pulls[1].comments
    assert "test was excused: CI is down" in comment.body
    assert "@cat" not in comment.body


def test_a_prerequisite_blocks_until_it_has_landed(ann, bob, origin, refusal):
    bob.submit("X", "Y")
    ann.submit(f"A\n\nDepends-On: {origin.url}/pull/2", "B\n\nDepends-On: #3, #99")

    said = refusal()
    assert "#3: It depends on #2, which has not landed" in said
    assert "#4: It depends on #99, and there is no such" in said
    origin.edit(1, "bob", body=origin.pulls[1].body + "\n\nDepends-On: #3")
    assert "#3 → #2 → #1 → #3" in refusal(3)
    origin.edit(1, "bob", body="")
    bob.run("land", "--method", "push")
    ann.run("land", 3)


def test_an_export_counts_as_landed_when_its_commit_reaches_trunk(ann, origin, policy):
    ann.submit("A\n\nDifferential Revision: D12", "B\n\nDifferential Revision: D123")
    origin.commit("main", "cat", {"a.txt": "A\n"}, "A\n\nDifferential Revision: D12")
    origin.close(1, "cat")
    policy('phabricator = "allow"')

    result = ann.run("land", "--json").json

    assert [change["status"] for change in result["changes"]] == ["already-landed", "landed"]
    assert "Differential Revision: D123\n" in ann.remote_git("log", "-1", "--format=%B", "main")


def test_a_conflict_names_its_files_and_leaves_the_rest_untouched(
    ann, origin, on_trunk, refusal, layout
):
    ann.submit(*"ABC")
    on_trunk({"b.txt": "other\n"})
    heads = [origin.pulls[n].head_sha for n in (2, 3)]

    said = refusal()
    assert "#2: It conflicts with main in b.txt" in said
    assert "#3" not in said
    assert "#2 conflicts with main in b.txt" in ann.run("land", "--passing").stderr
    assert (ann.trunk_log()[1:], ann.open_pull_requests()) == (["A (#1)"], ["#2 B", "#3 C"])
    assert [origin.pulls[n].head_sha for n in (2, 3)] == heads


def test_what_was_dropped_or_moved_here_does_not_land_as_submitted(ann, refusal):
    ann.submit(*"ABC")

    ann.reorder("B", "A", "C")
    assert "#1 was moved in your stack" in refusal()
    ann.reorder("B", "C")
    assert "#1 was dropped from your stack" in refusal()


def test_a_reader_cannot_land(ann, clone, origin, refusal):
    ann.submit("A")
    origin.grant("dan", "read")

    assert "no write access" in refusal(1, by=clone("dan"))


def test_rules_and_a_policy_without_teams_cost_no_request(
    sandbox, ann, origin, policy, on_trunk, approve
):
    ann.submit(*"ABC")
    approve(1, 2, 3)
    ann.run("land", "--dry-run")
    without = len(sandbox.traffic.requests)
    policy('approvals = 1\napprovals_cover = "same-patch"\ncode_owners = true')
    on_trunk({"CODEOWNERS": "* @bob\n/elsewhere/ @acme/others\n"})
    origin.add_ruleset("main", approvals=1, bypass=["ann"])

    ann.run("land", "--dry-run")

    assert len(sandbox.traffic.requests) == without


@pytest.mark.parametrize("owner", ["@dan", "@somebody-who-left", "@acme/readers"])
def test_a_code_owner_who_cannot_write_is_passed_over(clone, origin, sandbox, owner):
    sandbox.add_team("acme/readers", ["dan"])
    origin.grant("acme/readers", "read")
    origin.commit("main", "cat", {"CODEOWNERS": f"*.txt {owner}\nb.txt {owner} @cat\n"}, "Own")
    origin.add_ruleset("main", approvals=1, code_owners=True)
    ann = clone("ann")
    ann.submit("A", "B")
    for number in (1, 2):
        origin.review(number, "bob")

    assert f"cannot write or do not exist: {owner}" in " ".join(ann.run("doctor").output.split())
    assert "Ask cat for a review" in ann.run("land", status=3).output
    ann.run("land", "1")
