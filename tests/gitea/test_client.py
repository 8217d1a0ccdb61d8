"""Where the Gitea client must do more than the contract of every forge shows."""

from contextlib import closing

import pytest

from stacktool import clock
from stacktool.errors import Denied, UsageError
from stacktool.forge.connect import connect
from stacktool.forge.gitea import api, views
from stacktool.forge.protocol import DirectMerge, Query
from stacktool.progress import Silent
from stacktool.stack.pulls import RequiredCheck, TrunkRules
from tools.harness.hosts import chain


def viewer(url, token, state_dir):
    found = connect(
        url, settings={}, credential=lambda url: token, progress=Silent(), state_dir=state_dir
    )
    with closing(found.forge):
        return found.forge.read(Query()).viewer


def test_a_host_is_asked_once_and_gets_no_token_of_githubs(host, proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "for-github")
    url, token = f"{proxy.url}/{host.name}.git", host.token("ann")

    with pytest.raises(UsageError, match="no token found") as caught:
        viewer(url, None, tmp_path)
    assert viewer(url, token, tmp_path) == "ann"

    assert f"{proxy.url}/user/settings/applications" in caught.value.hint
    probe, *rest = proxy.requests
    assert probe == ("GET", "/api/v1/version", None)
    assert {header for _, _, header in rest} == {f"Bearer {token}"}


def test_a_server_below_a_path_is_named_by_its_api(host, proxy):
    proxy.root = "/git"
    forge = host.forge(url=f"git@127.0.0.1:{host.name}", forge="", apiurl=f"{proxy.url}/git/api/v1")

    assert forge.read(Query()).viewer == "ann"
    assert forge.pull_number(f"{proxy.url}/git/{host.name}/pulls/7") == 7


def test_a_missing_scope_is_named(host, gitea_server):
    token = gitea_server.new_token("ann", ["write:repository"])

    with pytest.raises(UsageError, match="may not read its own account") as caught:
        host.forge(token=token).read(Query())
    assert "read:user" in caught.value.details[0]


def test_a_write_whose_reply_is_lost_happens_once(host, proxy, monkeypatch):
    monkeypatch.setattr(clock, "sleep", lambda seconds: None)
    forge = host.forge(url=f"{proxy.url}/{host.name}")
    proxy.losing = {"/pulls", "/comments", "/merge"}

    [pull] = forge.create_pulls(chain(host, 1))
    said = [forge.add_comment(1, "Same"), forge.add_comment(1, "Same")]
    commit = forge.merge_pull(pull, head=pull.head_sha, how=DirectMerge("squash", "Title", ""))

    assert not proxy.losing
    assert (list(host.repo.pulls), forge.comments(1), commit) == ([1], said, host.tip("trunk"))


def test_a_busy_repository_is_read_page_by_page_and_base_by_base(host, monkeypatch):
    monkeypatch.setattr(api, "PAGE", 1)
    monkeypatch.setattr(views, "FEW_OPEN", 1)
    forge = host.forge()
    one, two = forge.create_pulls(chain(host, 2))
    for login in ("bob", "cat"):
        host.review(1, login)
        host.report_status(one.head_sha, login, "success")

    pull = forge.read(Query(pulls=frozenset({1}), verdicts=True)).pulls[1]

    assert [review.author for review in pull.reviews] == [c.name for c in pull.checks]
    assert (len(pull.reviews), pull.requested_reviewers) == (2, ())
    assert forge.read(Query(heads=frozenset({one.head}))).pulls.keys() == {1}
    assert forge.read(Query(bases=frozenset({one.head, "gh/ann/1/base"}))).pulls == {2: two}


def test_a_team_that_may_only_read_passes_for_no_writers(host):
    host.repo.add_team(["dan"], "read")
    host.repo.add_team(["ann", "fay"], "write")

    for asker in ("ann", "root"):
        assert [host.forge(asker).permission(one) for one in ("dan", "fay")] == ["read", "write"]


def test_trunks_rules_as_a_writer_and_as_an_admin_sees_them(host):
    host.repo.grant("cat", "admin")
    host.repo.protect(
        rule_name="tr*",
        required_approvals=2,
        enable_status_check=True,
        status_check_contexts=["ci / {a,b}"],
        block_on_outdated_branch=True,
    )
    seen = {"pull_request": True, "approvals": 2, "checks": (RequiredCheck("ci / *", None, True),)}

    seen["undeletable"] = True
    writers, admins = (host.forge(one).read(Query(verdicts=True)).rules for one in ("ann", "cat"))

    assert writers == TrunkRules(**seen, dismiss_stale=None, strict=None)
    assert admins == TrunkRules(**seen, dismiss_stale=False, strict=True)


def test_owners_who_cannot_write_are_told_apart(host):
    writers, readers = host.repo.add_team(["ann"], "write"), host.repo.add_team(["dan"], "read")
    able = {"@Bob", f"@{writers}", "bob@example.com"}
    void = {"@eve", "@nobody", f"@{readers}", "@other/team"}

    assert host.forge().void_owners("main", able | void) == void


def test_what_a_team_may_not_see_does_not_pass_for_nothing(host):
    others = host.repo.add_team(["fay"], "write")
    host.repo.add_team(["dan"], "write")
    host.forge().add_labels(host.forge().create_pulls(chain(host, 1))[0].number, ["freeze"])
    forge = host.forge("dan")

    with pytest.raises(Denied, match="freeze"):
        forge.bot.open_issue_with("freeze")
    with pytest.raises(Denied, match=others):
        forge.team_members(others)
