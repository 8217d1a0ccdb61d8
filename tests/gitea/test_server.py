"""`bot init` and `bot serve` on a real Gitea, which sends the server its real webhooks."""

import json
import os
import signal
import time
from contextlib import contextmanager, suppress

import pytest

from tools.harness.gitea import until

POLICY = ".github/stacktool.toml"
SECRET = "It's a Secret to Everybody"
LANES = """
[bot]
queue = "batch"
parallel = 2
report = false
merge_label = "merge"

[bot.lanes.docs]
paths = ["docs/**"]
checks = ["docs"]

[bot.lanes.app]
paths = ["app/**"]
checks = ["app"]
"""


@pytest.fixture
def bot(clone, origin):
    origin.grant("mergebot", "write")
    bot = clone("mergebot")
    bot.env["STACKTOOL_WEBHOOK_SECRET"] = SECRET
    return bot


@contextmanager
def serving(bot, origin):
    """Starts a server that after its first tick only webhooks can wake, and points Gitea at it."""
    server = bot.spawn("bot", "serve", "--repo", origin.url, "--port", 0, "--interval", "1h")
    try:
        url = f"http://127.0.0.1:{json.loads(server.stderr.readline())['port']}/webhook"
        config = {"url": url, "content_type": "json", "secret": SECRET}
        events = ["push", "status", "issue_comment", "pull_request"]
        origin.call(
            "POST", "hooks", {"type": "gitea", "active": True, "config": config, "events": events}
        )
        assert json.loads(server.stderr.readline())["event"] == "tick"
        yield server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.communicate(timeout=60)


def test_it_lands_two_lanes_on_webhooks_and_finishes_after_being_killed(bot, origin):
    origin.commit("main", "cat", {POLICY: LANES})
    origin.call("POST", "labels", {"name": "merge", "color": "#00aa00"})
    for number, lane in enumerate(["app", "docs"], 1):
        head = origin.commit(lane, "ann", {f"{lane}/new.txt": "text\n"})
        origin.call("POST", "pulls", {"head": lane, "base": "main", "title": lane}, login="ann")
        origin.review(number, "cat")
        origin.report_status(head, lane)
    start = origin.tip("main")

    def landed():
        return origin.git("log", "--reverse", "--format=%s", f"{start}..main").splitlines()

    def trials():
        """Each commit under test, by the files that it changes."""
        tips = (sha for name, sha in origin.branches().items() if "/queue/" in name)
        return {origin.git("diff", "--name-only", start, sha): sha for sha in tips}

    with serving(bot, origin) as server:
        origin.comment(1, "bob", "@stacktool merge")
        origin.call("POST", "issues/2/labels", {"labels": ["merge"]}, login="bob")
        until(lambda: len(trials()) == 2, "a trial in each lane")
        app, docs = trials()["app/new.txt"], trials()["docs/new.txt"]
        origin.report_status(docs, "docs")
        until(landed, "the docs to land")
        os.killpg(server.pid, signal.SIGKILL)
    assert landed() == ["docs (#2)"]

    # Nobody hears this webhook.
    origin.report_status(app, "app")
    with serving(bot, origin) as server:
        until(lambda: all("Merged into" in origin.comments(n)[-1] for n in (1, 2)), "the replies")
        server.send_signal(signal.SIGTERM)
        log = [json.loads(line) for line in server.stderr]

    assert landed() == ["docs (#2)", "app (#1)"]
    assert (origin.open_pulls(), trials()) == ([], {})
    assert [len(origin.comments(number)) for number in (1, 2)] == [2, 1]
    assert {entry["level"] for entry in log} == {"info"} and log[-1]["event"] == "stopped"


@pytest.mark.long
def test_a_label_is_pinned_and_cancels_when_it_is_taken_off(bot, ann, origin):
    origin.commit("main", "cat", {POLICY: '[bot]\nreport = false\nmerge_label = "Merge"\n'})
    label = origin.call("POST", "labels", {"name": "merge", "color": "#00aa00"}).json()["id"]
    for number, name in enumerate("ab", 1):
        origin.commit(name, "ann", {name: "text\n"})
        origin.call("POST", "pulls", {"head": name, "base": "main", "title": name}, login="ann")
        origin.call("POST", f"issues/{number}/labels", {"labels": [label]}, login="ann")
    time.sleep(1)  # The server's record counts whole seconds.
    origin.commit("a", "ann", {"a": "other\n"})

    bot.run("bot", "run", status=4)
    assert "#1 changed after the command" in origin.comments(1)[-1]
    assert origin.call("GET", "issues/1/labels").json() == []

    origin.call("DELETE", f"issues/2/labels/{label}", login="bob")
    bot.run("bot", "run")
    assert "Cancelled, since the merge label was taken off." in origin.comments(2)[-1]


def test_it_will_not_start_with_a_token_that_cannot_serve(bot, origin):
    def complaint(*options):
        return bot.run("bot", "serve", "--port", 0, *options, status=2).stderr

    assert "On Gitea, give `--repo URL`" in complaint()
    assert "--repo is for a token" in complaint("--repo", origin.url, "--app-id", 1)
    assert "Give `--repo https://HOST/OWNER/NAME`" in complaint("--repo", origin.name)
    assert "has no repository" in complaint("--repo", f"{origin.url}-mistyped")
    # Refused before any request.
    assert "several hosts" in complaint("--repo", origin.url, "--repo", "http://127.0.0.1:1/a/b")
    origin.grant("mergebot", "read")
    assert "mergebot has no write access" in complaint("--repo", origin.url)


def test_init_writes_no_workflow_and_says_how_to_run_the_server_even_without_a_token(ann, origin):
    ann.env["STACKTOOL_TOKEN"] = ""
    ann.run("bot", "init", "--source", "git+https://127.0.0.1:1/acme/stacktool", status=2)
    assert not (ann.path / ".github").exists()

    result = ann.run("bot", "init", "--batch", "--json").json

    assert result["files"] == [{"path": POLICY, "action": "written"}]
    steps = " ".join(result["steps"])
    assert f"`stacktool bot serve --repo {origin.url}`" in steps and "`gh " not in steps
