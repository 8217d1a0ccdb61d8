"""The merge bot and its chores, on a real Gitea."""

import time

import pytest


@pytest.fixture
def tick(clone, origin):
    origin.grant("mergebot", "write")
    bot = clone("mergebot")

    def tick(status=0):
        return bot.run("bot", "run", "--repo", origin.clone_url, status=status)

    return tick


@pytest.mark.long
def test_a_comment_lands_the_stack(tick, ann, origin, layout):
    origin.protect(required_approvals=1)
    ann.submit("A", "B")
    origin.review(1, "cat")
    time.sleep(1)  # An unapproved push in the command's own second would be refused.
    origin.comment(1, "eve", "@stacktool merge")
    command = origin.comment(2, "bob", "@stacktool merge")

    tick(status=4)
    reactions = origin.call("GET", f"issues/comments/{command['id']}/reactions").json()
    assert [one["content"] for one in reactions] == ["+1"]
    assert "#2: It needs 1 approval" in origin.comments(2)[-1]
    assert ann.trunk_log() == []

    origin.review(2, "cat")
    tick()
    assert ann.trunk_log() == ["A (#1)", "B (#2)"]
    assert ann.slots() == []
    [_, reply] = origin.comments(2)
    assert f"#2 B landed as {origin.tip('main')[:7]}" in reply


def test_a_push_after_the_command_is_not_landed(tick, ann, origin):
    ann.submit("A")
    origin.review(1, "cat")
    origin.comment(1, "bob", "@stacktool merge")
    time.sleep(1)  # The server's record counts whole seconds.
    ann.amend("A")
    ann.run("submit")

    tick()

    assert ann.trunk_log() == []
    assert "changed" in origin.comments(1)[-1]


def test_the_chores_act_once(tick, ann, origin):
    policy = '[bot.title_labels]\nbug = ["^Fix"]\n'
    origin.commit("main", "cat", {".github/stacktool.toml": policy})
    ann.rebase()
    ann.submit("Fix A")
    origin.report_status(origin.head(1), "lint", "failure")

    tick()
    assert [label["name"] for label in origin.call("GET", "issues/1/labels").json()] == ["bug"]
    [report] = origin.comments(1)
    assert "lint" in report
    assert f"[All checks]({origin.url}/pulls/1)" in report

    origin.call("DELETE", "issues/1/labels", login="ann")
    origin.report_status(origin.head(1), "lint")
    tick()
    assert origin.call("GET", "issues/1/labels").json() == []
    assert report not in origin.comments(1)


def test_a_batch_with_a_flake_lands_whole(tick, ann, origin):
    policy = '[land]\nrequired_checks = ["test"]\n[bot]\nqueue = "batch"\nreport = false\n'
    origin.commit("main", "cat", {".github/stacktool.toml": policy})
    ann.rebase()
    ann.submit("A", "B")
    for number in (1, 2):
        origin.review(number, "cat")
        origin.report_status(origin.head(number), "test")
    origin.comment(2, "bob", "@stacktool merge")
    runs = {}

    # CI: one run for each new branch, of which the first fails.
    while len(runs) < 6 and tick(status=None).status:
        for line in ann.git("ls-remote", "origin", "refs/heads/stacktool/queue/*").splitlines():
            sha, branch = line.split()
            if branch not in runs:
                origin.report_status(sha, "test", "success" if runs else "failure")
                runs[branch] = sha

    assert ann.trunk_log()[1:] == ["A (#1)", "B (#2)"]
    flaked, *_, last = runs.values()
    assert flaked == last == origin.tip("main")
    assert "Merged into main." in origin.comments(2)[-1]
    assert list(ann.run("queue", "--json").json["flake_rates"]) == ["test"]


def test_doctor_says_that_every_branch_can_read_a_secret_of_gitea_actions(ann):
    job = "jobs: {tick: {env: {STACKTOOL_TOKEN: '${{ secrets.STACKTOOL_TOKEN }}'}}}"
    ann.commit("Run the bot", {".gitea/workflows/bot.yml": f"on: issue_comment\n{job}\n"})
    ann.git("push", "-q", "origin", "HEAD:main")

    findings = ann.run("doctor", "--json").json["findings"]

    [finding] = [one for one in findings if one["check"] == "secret"]
    assert "whoever can push a branch can read STACKTOOL_TOKEN" in finding["text"]


def test_a_protected_trunk_takes_a_checked_change_and_no_rebase(tick, ann, origin):
    origin.commit("feature", "ann", {"wip.txt": "never reviewed\n"})
    origin.commit("main", "cat", {"news.txt": "x\n"})
    pushers = {"enable_push_whitelist": True, "push_whitelist_usernames": ["mergebot"]}
    origin.protect(required_approvals=1, enable_push=True, **pushers)
    hook = ann.path / ".git" / "hooks" / "pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\n! git diff --cached | grep SECRET\n")
    hook.chmod(0o755)
    ann.rebase()
    ann.submit("A", "B")

    ann.write({"a.txt": "SECRET\n"})
    assert "pre-commit hook refused" in ann.run("amend", 1, status=3).stderr
    ann.write({"a.txt": "harmless\n"})
    ann.run("amend", 1)
    ann.run("submit")
    origin.review(1, "cat")
    origin.review(2, "cat")
    origin.comment(2, "bob", "@stacktool merge")
    tick()
    assert ann.trunk_log()[1:] == ["A (#1)", "B (#2)"]
    assert origin.git("show", "main:a.txt") == "harmless"

    tip = origin.tip("main")
    origin.call("POST", "pulls", {"head": "main", "base": "feature", "title": "Up"}, login="ann")
    origin.comment(3, "ann", "@stacktool rebase")
    tick()
    assert origin.tip("main") == tip
    assert "main is the default branch" in origin.comments(3)[-1]


def test_one_writer_alone_lands_nothing_in_the_bots_revert(tick, clone, ann, origin):
    origin.protect(required_approvals=1)
    ann.submit("A")
    origin.review(1, "cat")
    origin.merge(1, "cat")
    origin.comment(1, "ann", '@stacktool revert -m "Broken"')
    tick(status=4)
    origin.commit(origin.pull(2).head, "ann", {"extra.txt": "never reviewed\n"})
    origin.review(2, "ann")
    time.sleep(1)  # The server's record counts whole seconds.
    origin.comment(2, "ann", "@stacktool merge")

    # Not by `tick`, whose checker takes Ann's push for a pull request that shows the wrong diff.
    bot = clone("mergebot")
    assert bot._in_process(["bot", "run", "--repo", origin.clone_url], bot.path).status == 4

    assert "The approval of ann does not count" in origin.comments(2)[-1]
    assert ann.trunk_log() == ["A (#1)"]


def test_the_queue_and_a_tick_link_to_giteas_own_page_of_a_pull_request(clone, ann, origin):
    origin.protect(required_approvals=1)
    origin.grant("mergebot", "write")
    ann.submit("A")
    origin.comment(1, "ann", "@stacktool merge")
    page = origin.call("GET", "pulls/1").json()["html_url"]

    tick = clone("mergebot").run("bot", "run", "--repo", origin.clone_url, "--json", status=4)

    assert page.endswith("/pulls/1")
    assert tick.json["pull_urls"] == {"1": page}
    assert [entry["url"] for entry in ann.run("queue", "--json").json["entries"]] == [page]
