import pytest

from stacktool.policy.codeowners import CodeOwners
from stacktool.policy.config import LandPolicy
from stacktool.policy.dependencies import Prerequisite, depends_on
from stacktool.policy.facts import Candidate, GateFacts, GateOptions
from stacktool.policy.gate import gate
from stacktool.policy.merge_rules import parse_merge_rules
from stacktool.policy.owners import lookups
from stacktool.policy.verdicts import CheckCounts, Excuse
from stacktool.stack.commits import Identity
from stacktool.stack.model import Submitted
from stacktool.stack.pulls import Check, MessageRule, PullRequest, RequiredCheck, Review, TrunkRules
from stacktool.values import replace

HEAD = "a" * 40
REQUIRES_TEST = TrunkRules(checks=(RequiredCheck("test"),))


def candidate(number=1, **fields):
    pull = PullRequest(number, "", "", "open", "Title", "", "ann", "main", "topic", HEAD)
    pull = replace(pull, **{key: fields.pop(key) for key in list(fields) if hasattr(pull, key)})
    author = Identity("Ann", "ann@example.com", "0 +0000")
    change = Submitted(
        pull, HEAD, "b" * 40, None, "chain", author, base_problem=fields.pop("flaw", None)
    )
    of_head = frozenset(review.author for review in pull.reviews if review.commit == HEAD)
    return Candidate(change, **{"same_patch": of_head, **fields})


def approved(*logins, commit=HEAD):
    return tuple(Review(login, "approved", commit, by_writer=True) for login in logins)


def judge(one, options=None, **snapshot):
    return gate(GateFacts("main", (one,), **snapshot), options or GateOptions())[1]


def kinds(verdict):
    return [reason.kind for reason in verdict.reasons]


def words(verdict):
    return " ".join(f"{reason.text} {reason.remedy}" for reason in verdict.reasons)


@pytest.mark.parametrize(
    ("fields", "kind", "said"),
    [
        ({"state": "closed"}, "closed", "Reopen"),
        ({"state": "merged"}, "closed", "taken off main"),
        ({"draft": True}, "draft", "draft"),
        ({"flaw": "Its base is odd."}, "untrusted-base", "Its base is odd."),
        ({"conflicts": ("a.py", "b.py")}, "conflict", "in a.py and b.py"),
        ({"body": "Differential Revision: [D12](https://x.test/D12)"}, "phabricator", "D12"),
        ({"labels": ("Do Not Merge",)}, "blocking-label", "Do Not Merge"),
        ({"unresolved_threads": 2}, "unresolved-threads", "2 unresolved conversations"),
        ({"title": "WIP: x"}, "message-rule", "must not start with `WIP`"),
        (
            {"reviews": (Review("bob", "changes-requested", "old", True),)},
            "changes-requested",
            "bob",
        ),
    ],
)
def test_each_blocker_refuses_with_its_cause(fields, kind, said):
    rules = TrunkRules(
        resolve_threads=True, message_rules=(MessageRule("starts_with", "WIP", True),)
    )
    setting = {"rules": rules, "policy": LandPolicy(blocking_labels=("do not *",))}
    assert judge(candidate(), **setting).passes
    verdict = judge(candidate(**fields), **setting)
    assert (kinds(verdict), verdict.refused) == ([kind], True)
    assert said in words(verdict)


def test_a_required_label_is_a_glob():
    policy = LandPolicy(required_labels=("release notes: *",))
    assert kinds(judge(candidate(labels=("bug",)), policy=policy)) == ["missing-label"]
    assert judge(candidate(labels=("release notes: ui",)), policy=policy).passes


def test_only_writers_other_than_the_author_have_a_say():
    outsiders = (
        Review("eve", "approved", HEAD, False),
        Review("x", "changes-requested", HEAD, False),
    )
    one = candidate(reviews=approved("ANN", "bob") + outsiders)
    verdict = judge(one, rules=TrunkRules(approvals=2), policy=LandPolicy(approvals=1))
    assert (verdict.approvers, kinds(verdict)) == (("bob",), ["approvals"])
    assert "needs 2 approvals and has 1" in words(verdict)


def test_the_default_number_of_approvals_yields_to_the_policy():
    bot = GateOptions(default_approvals=1)
    assert kinds(judge(candidate(), bot)) == ["approvals"]
    assert judge(candidate(), bot, policy=LandPolicy(approvals=0)).passes


@pytest.mark.parametrize(
    ("is_needed", "same", "counts"),
    [(False, False, True), (True, False, False), (True, True, True)],
)
def test_an_approval_of_an_older_revision(is_needed, same, counts):
    one = candidate(
        reviews=approved("bob", commit="old"),
        needs_same_patch=is_needed,
        same_patch=frozenset(["bob"] if same else []),
    )
    verdict = judge(one, policy=LandPolicy(approvals=1))
    assert verdict.passes == counts
    assert verdict.notes == (() if same else ("changed since approval by bob",))


def test_the_last_push_needs_an_approval_of_its_own():
    rules = TrunkRules(approvals=1, last_push_approval=True)
    stale = candidate(reviews=approved("bob", commit="old"))
    assert kinds(judge(stale, rules=rules)) == ["last-push-approval"]
    assert judge(candidate(reviews=approved("bob")), rules=rules).passes


OWNERS = CodeOwners("*.py @Bob\n*.md @Acme/Docs\n*.c c@example.com\n*.h @acme/typo @bob\n*.go bob")
MEMBERS = {"acme/docs": frozenset({"Cat"}), "c@example.com": frozenset({"dan"}), "acme/typo": None}
OWNED = {"policy": LandPolicy(code_owners=True), "code_owners": OWNERS, "members": MEMBERS}


def test_the_approvals_of_code_owners_add_up():
    paths = ("a.py", "b.md", "c.c", "unowned")
    assert judge(candidate(paths=paths, reviews=approved("bob", "cat", "dan")), **OWNED).passes
    verdict = judge(candidate(paths=paths, reviews=approved("bob", "dan")), **OWNED)
    assert words(verdict) == "No code owner of b.md has approved. Ask Acme/Docs for a review."


@pytest.mark.parametrize(
    ("path", "place"), [("a.h", ":4 names the team"), ("a.go", ":5 names `bob`")]
)
def test_an_owner_that_cannot_be_found_blocks_and_names_its_line(path, place):
    verdict = judge(candidate(paths=(path,), reviews=approved("bob")), **OWNED)
    assert kinds(verdict) == ["unknown-owner"]
    assert f".github/CODEOWNERS{place}" in words(verdict)


def test_only_the_owners_of_changed_files_are_looked_up():
    snapshot = GateFacts("main", (candidate(paths=("a.py", "b.md")),), **OWNED)
    assert lookups(snapshot) == {"acme/docs"}
    assert lookups(replace(snapshot, policy=LandPolicy())) == set()


MERGE_RULES = parse_merge_rules("""\
- {name: Docs, patterns: [docs/**, "*.md"], approved_by: [acme/docs], mandatory_checks_name: [Lint]}
- {name: Code, patterns: [src/**], approved_by: [BOB]}
- {name: Typo, patterns: [typo/**], approved_by: [acme/typo]}
""")


@pytest.mark.parametrize(
    ("paths", "logins", "said"),
    [
        (("src/a",), ["bob"], ""),
        (("docs/a",), ["bob"], "`Docs` covers it, but none of its approvers"),
        (("docs/a", "b.md", "src/c"), ["bob", "cat"], "The nearest, `Docs`, leaves out src/c."),
        (("docs/a",), ["cat"], "`Lint` has not reported"),
        (("typo/a",), ["bob"], "merge_rules.yaml:3 names the team `acme/typo`"),
    ],
)
def test_one_merge_rule_must_cover_and_approve_the_whole_change(paths, logins, said):
    one = candidate(paths=paths, reviews=approved(*logins))
    verdict = judge(one, merge_rules=MERGE_RULES, members=MEMBERS)
    assert said in words(verdict)
    assert verdict.passes == (not said)


def test_a_merge_rule_names_checks_by_a_part_and_the_policy_by_the_whole():
    checks = (Check("ci / Lint [3.11]", "passed"),)
    one = candidate(paths=("docs/a",), reviews=approved("cat"), checks=checks)
    assert judge(one, merge_rules=MERGE_RULES, members=MEMBERS).passes
    assert judge(one, policy=LandPolicy(required_checks=("* Lint [3.11]",))).passes
    assert kinds(judge(one, policy=LandPolicy(required_checks=("Lint",)))) == ["check-missing"]


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (Check("test", "failed", order=(1, 0)), []),
        (Check("test", "failed", order=(3, 0)), ["check-failed"]),
        (Check("test", "pending", order=(3, 0)), ["check-pending"]),
        (Check("test", "failed", order=(1, 0), kind="status"), ["check-failed"]),
        (Check("test", "failed", order=(1, 0), source="nightly"), ["check-failed"]),
        (Check("optional", "failed"), ["check-failed"]),
    ],
)
def test_the_newest_run_of_each_check_decides(other, expected):
    one = candidate(checks=(Check("test", "passed", order=(2, 0)), other))
    assert kinds(judge(one, rules=REQUIRES_TEST)) == expected


def test_silence_waits_and_is_no_pass():
    verdict = judge(candidate(), rules=REQUIRES_TEST)
    assert (verdict.passes, verdict.refused, kinds(verdict)) == (False, False, ["check-missing"])


def test_a_check_from_the_wrong_app_does_not_count():
    rules = TrunkRules(checks=(RequiredCheck("test", app_id=7),))
    assert judge(candidate(checks=(Check("test", "passed", app_id=7),)), rules=rules).passes
    verdict = judge(candidate(checks=(Check("test", "passed", app_id=8),)), rules=rules)
    assert "from the App" in words(verdict)


def test_the_checks_of_an_older_head_say_nothing_about_the_pinned_one():
    trailing = candidate(head_sha="old", checks=(Check("test", "passed"),))
    assert (
        kinds(judge(trailing)) == kinds(judge(trailing, rules=REQUIRES_TEST)) == ["check-missing"]
    )


@pytest.mark.parametrize(
    ("options", "policy", "why"),
    [
        (GateOptions(ignore_checks="CI is down"), LandPolicy(), "CI is down"),
        (GateOptions(waived=frozenset({(1, "test")})), LandPolicy(), "waived"),
        (GateOptions(excuses={(1, "test"): "broken on trunk"}), LandPolicy(), "broken on trunk"),
        (GateOptions(), LandPolicy(unstable_checks=("t*",)), "unstable"),
    ],
)
def test_an_excuse_is_recorded_and_never_covers_what_trunk_requires(options, policy, why):
    failing = candidate(checks=(Check("test", "failed"),))
    verdict = judge(failing, options, policy=policy)
    assert verdict.passes
    assert (verdict.excused, verdict.checks) == ((Excuse("test", why),), CheckCounts(failed=1))
    assert "cannot be skipped" in words(judge(failing, options, policy=policy, rules=REQUIRES_TEST))


def test_a_waiver_is_for_one_pull_request():
    failing = candidate(checks=(Check("test", "failed"),))
    assert judge(failing, GateOptions(waived=frozenset({(2, "test")}))).refused


def test_an_admin_bypasses_trunks_rules_but_not_the_policy():
    options = GateOptions(admin=True, ignore_checks="outage")
    rules = replace(REQUIRES_TEST, approvals=1)
    assert kinds(judge(candidate(), options, rules=rules)) == ["approvals", "check-missing"]
    verdict = judge(candidate(), options, rules=rules, permission="admin")
    assert verdict.passes
    assert [reason.kind for reason in verdict.bypassed] == ["approvals", "check-missing"]
    strict = LandPolicy(approvals=1)
    assert kinds(judge(candidate(), options, policy=strict, permission="admin")) == ["approvals"]


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Depends-On: #5, #6 and #5", (5, 6)),
        ("- **depends on:** https://x.test/acme/app/pull/7.", (7,)),
        ("Depends-On: Acme/App#8 other/app#9", (8, "other/app#9")),
        ("Depends-On: https://x.test/other/pull/1", ("https://x.test/other/pull/1",)),
        ("Depends-On: 12", (12,)),
        ("Depends-On: none\nSee #3", ()),
        ("<!--\nDepends-On: #1\n-->\n```\nDepends-On: #2\n```\n> Depends-On: #3", ()),
    ],
)
def test_reading_depends_on(description, expected):
    assert (
        depends_on(description, "acme/app", {"https://x.test/acme/app/pull/7": 7}.get) == expected
    )


@pytest.mark.parametrize(
    ("known", "said"),
    [
        ({7: Prerequisite(landed=True)}, ""),
        ({7: Prerequisite()}, "#7, which has not landed"),
        ({7: Prerequisite(open=False)}, "closed without landing"),
        ({}, "no such pull request"),
        ({7: Prerequisite(needs=(8,)), 8: Prerequisite(needs=(7, 1))}, "#1 → #7 → #8 → #1"),
    ],
)
def test_a_prerequisite_blocks_until_it_has_landed(known, said):
    verdict = judge(candidate(depends_on=(7,)), prerequisites=known)
    assert said in words(verdict)
    assert verdict.passes == (not said)


def test_depending_on_a_change_below_is_fine_and_on_one_above_is_a_cycle():
    known = {1: Prerequisite(), 3: Prerequisite(needs=(2,))}
    middle = candidate(2, below=(1,), depends_on=(1, 3))
    [verdict] = gate(GateFacts("main", (middle,), prerequisites=known), GateOptions()).values()
    assert [reason.text for reason in verdict.reasons] == ["It depends on itself: #2 → #3 → #2."]
