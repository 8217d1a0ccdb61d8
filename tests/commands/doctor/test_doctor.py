import shutil

import pytest

from stacktool.policy.workflow_triggers import parse_workflow

FILTERED = "on:\n  pull_request:\n    branches: [main]\n"


def troubles(developer, status=0, **options):
    """The findings that are not fine, each of which must have a remedy."""
    findings = developer.run("doctor", "--json", status=status, **options).json["findings"]
    found = [one for one in findings if one["level"] in ("warning", "problem")]
    assert all(one["remedy"] for one in found)
    return [(one["check"], one["level"]) for one in found]


def test_a_sound_set_up_names_the_tokens_source_and_never_the_token(ann):
    run = ann.run("doctor", "--verbose")

    assert "ann's, from STACKTOOL_TOKEN" in run.stdout
    assert ann.user.token not in run.output
    assert troubles(ann) == []
    assert ann.wrote_nothing()


def test_it_predicts_what_trunks_rules_and_workflows_will_do(ann, origin):
    files = {"test.yml": FILTERED, "lint.yaml": "on: [push]\n", "odd.yml": "on: [\n", "x.md": ""}
    origin.commit("main", "bob", {f".github/workflows/{name}": v for name, v in files.items()})
    origin.add_ruleset(
        "main", approvals=1, dismiss_stale=True, signatures=True, merge_queue="squash", checks=["t"]
    )

    assert troubles(ann, status=2) == [
        *[("workflows", "warning")] * 3,
        ("reviews", "warning"),
        ("queue", "warning"),
        ("signatures", "problem"),
    ]
    run = ann.run("doctor", status=2)
    assert '"gh/*/*/head"' in run.stdout
    assert max(map(len, run.stdout.splitlines())) <= 80


def test_a_setting_that_github_hides_is_not_called_fine(ann, origin):
    origin.protect("main", approvals=1, dismiss_stale=True)

    assert troubles(ann) == [("reviews", "warning")]


@pytest.mark.parametrize(("token", "check"), [("", "token"), ("revoked", "access")])
def test_without_a_working_token_it_still_reads_the_clone(origin, clone, token, check):
    files = {
        ".github/stacktool.toml": "[land]\naprovals = 1\n",
        ".github/workflows/a.yml": FILTERED,
    }
    origin.commit("main", "bob", files)
    ann = clone("ann")
    ann.git("config", "stacktool.layout", "sideways")
    ann.env["STACKTOOL_TOKEN"] = token

    assert troubles(ann, status=2) == [
        ("settings", "problem"),
        (check, "problem"),
        ("policy", "problem"),
        ("workflows", "warning"),
    ]


def test_a_reader_a_missing_trunk_a_missing_remote_and_no_clone(ann, origin, tmp_path):
    origin.grant("ann", "read")
    ann.git("config", "stacktool.trunk", "mian")
    assert troubles(ann, status=2) == [("access", "problem"), ("trunk", "problem")]
    ann.git("remote", "remove", "origin")
    assert troubles(ann, status=2) == [("remote", "problem")]
    assert troubles(ann, status=2, cwd=tmp_path) == [("clone", "problem")]


def test_an_old_git_is_a_problem(ann, tmp_path):
    old = tmp_path / "git"
    old.write_text(
        '#!/bin/sh\n[ "$1" = version ] && echo "git version 2.9.5" && exit\n'
        f'exec "{shutil.which("git")}" "$@"\n'
    )
    old.chmod(0o755)
    ann.env["GIT_PYTHON_GIT_EXECUTABLE"] = str(old)

    assert troubles(ann, status=2) == [("git", "problem")]


@pytest.mark.parametrize(
    ("trigger", "starts"),
    [
        ("push", True),
        ("{push: null}", True),
        ("{push: {paths: [src]}}", True),
        ("{push: {tags: ['v*']}}", False),
        ("{push: {branches: main}}", False),
        ("{push: {branches: ['*']}}", False),
        ("{push: {branches: ['**']}}", True),
        ("{push: {branches: ['gh/*/*/head']}}", True),
        ("{push: {branches: ['gh/**/base']}}", False),
        ("{push: {branches: ['gh/ann?/[0-9]+/heads?']}}", True),
        ("{push: {branches: ['**', '!gh/**']}}", False),
        ("{push: {branches: ['**', '!gh/**', '**/head']}}", True),
        ("{push: {branches: ['+(', '[9-0]', '']}}", False),
        ("{push: {branches-ignore: ['gh/**']}}", False),
    ],
)
def test_branch_filters_mean_what_they_mean_to_github(trigger, starts):
    triggers = parse_workflow(f"on: {trigger}\n", "test.yml").triggers

    assert triggers["push"].starts_for("gh/ann/12/head") == starts


def test_a_contributor_needs_write_access_only_to_their_fork(sandbox, ann, origin):
    origin.grant("ann", "read")
    ann.git("remote", "add", "fork", sandbox.fork(origin, "ann").clone_url)
    assert ("access", "problem") in troubles(ann, status=2)

    origin.commit("main", "bob", {".github/workflows/test.yml": FILTERED})
    ann.git("config", "stacktool.pushRemote", "frok")
    assert "stacktool.pushRemote NAME" in " ".join(ann.run("doctor", status=2).stdout.split())

    ann.git("config", "stacktool.pushRemote", "fork")

    assert troubles(ann) == [("merging", "warning")]


def test_a_ruleset_bars_only_those_who_cannot_bypass_it(sandbox, ann, bob, origin):
    sandbox.add_team("acme/release", ["ann"])
    origin.add_ruleset("main", pushers=[], bypass=["acme/release"])

    assert (troubles(ann), troubles(bob)) == ([], [("merging", "warning")])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_doctor_and_submit_decode_the_policy_alike(ann, origin, encoding):
    policy = '[submit]\rbranch_prefix = "pilé"\r'.encode(encoding)
    origin.commit("main", "cat", {".github/stacktool.toml": policy})

    assert troubles(ann) == []
    ann.submit("A")
    assert origin.pulls[1].head == "pilé/ann/1/head"


def test_each_file_that_does_not_load_is_named_with_its_line(ann, origin):
    files = {
        ".github/stacktool.toml": "[land]\r\r\raprovals = 1\r",
        ".github/merge_rules.yaml": "- name: x\n",
        ".github/labeler.yml": "python:\n- **/*.py\n",
        ".github/CODEOWNERS": "* @bob\n/docs cat\n",
        "CODEOWNERS": "* @cat\n",
    }
    origin.commit("main", "bob", files)

    findings = ann.run("doctor", "--json", status=2).json["findings"]

    assert [(f["level"], f["text"].split()[0]) for f in findings if f["check"] == "policy"] == [
        ("problem", ".github/stacktool.toml:4:"),
        ("problem", ".github/merge_rules.yaml:1:"),
        ("warning", ".github/labeler.yml:2:"),
        ("warning", "CODEOWNERS"),
        ("warning", ".github/CODEOWNERS:2:"),
    ]


def test_a_file_that_is_ignored_for_a_slip_in_its_name_is_named(ann, origin):
    slips = {
        ".github/merge_rules.yml",
        ".github/Stacktool.toml",
        ".github/labeler.yaml",
        ".github/CODEOWNERS.txt",
        ".github/pull-request-template.md",
        "stacktool.toml",
    }
    others = {".github/labels.yml", "docs/stacktool.md", "docs/codeowners.md", "stacktool/a.py"}
    origin.commit("main", "bob", dict.fromkeys(slips | others, "# The team's rules\n"))

    output = ann.run("doctor").output

    assert {name for name in slips | others if f"ignores {name}," in output} == slips


def test_it_finds_what_the_token_cannot_read_before_and_after_that_matters(ann, origin, sandbox):
    ann.submit("A")
    ann.env["STACKTOOL_TOKEN"] = sandbox.fine_grained_token("ann")
    assert troubles(ann) == [("permissions", "warning")]

    origin.report_check(origin.pulls[1].head_sha, "test")
    assert ("permissions", "problem") in troubles(ann, status=2)


def test_it_finds_the_scopes_that_a_classic_token_lacks(ann, origin, sandbox):
    ann.env["STACKTOOL_TOKEN"] = sandbox.classic_token("ann", ["repo"])
    assert troubles(ann) == [("permissions", "warning")]
    assert "`workflow`" in ann.run("doctor").stdout

    origin.grant(sandbox.add_team("acme/doctors", ["bob"]).full_name, "write")
    origin.commit("main", "bob", {"CODEOWNERS": "* @acme/doctors\n"})
    assert "`read:org`" in ann.run("doctor", status=2).stdout


@pytest.mark.parametrize(
    ("push", "complaint"),
    [
        ("{branches: [main]}", "no workflow runs for the bot's batches"),
        ("{branches: ['stacktool/queue/**'], paths: ['src/**']}", "a path filter in ci.yml"),
        ("{branches: ['stacktool/queue/**']}", "no filter blocks stacks"),
    ],
)
def test_the_filters_that_keep_ci_from_a_batch(ann, origin, push, complaint):
    files = {
        ".github/stacktool.toml": '[bot]\nqueue = "batch"\n',
        ".github/workflows/ci.yml": f"on: {{pull_request: null, push: {push}}}\n",
    }
    origin.commit("main", "cat", files)
    ann.rebase()

    assert complaint in " ".join(ann.run("doctor", status=None).stdout.split())


def test_a_mistyped_key_in_git_config_is_named_with_the_right_one(ann):
    ann.git("config", "stacktool.pushRemote", "")
    ann.git("config", "stacktool.onlyChange", "true")

    assert troubles(ann) == [("settings", "warning")]
    assert "Did you mean stacktool.onlyChanged?" in ann.run("doctor").stdout
