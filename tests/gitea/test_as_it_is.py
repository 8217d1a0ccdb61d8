"""What Gitea's source and its Swagger file say, held against the real server."""

import re
import shutil
from urllib.parse import parse_qs, urlsplit

import httpx

from stacktool.forge.gitea.api import Api
from tools.harness.gitea import until


def set_policy(origin, text):
    origin.commit("main", "cat", {".github/stacktool.toml": text})


def test_asking_again_does_not_silence_a_request_for_changes(ann, origin):
    ann.submit("A")
    origin.review(1, "bob", "REQUEST_CHANGES")
    origin.call("POST", "pulls/1/requested_reviewers", {"reviewers": ["bob"]}, login="ann")

    assert "bob requested changes" in ann.run("land", status=3).stderr


def test_an_approval_of_a_readers_agit_pull_request_does_not_outlive_a_push(clone, origin):
    set_policy(origin, "[land]\napprovals = 1\n")
    eve, bob = clone("eve"), clone("bob")
    hooks = origin.server.folder / "hooks"
    hook = shutil.copy(hooks / "pre-receive", hooks / "proc-receive")
    hook.write_text(hook.read_text().replace("pre-receive", "proc-receive"))

    def push_and_wait():
        eve.git("push", "-q", "origin", "HEAD:refs/for/main/topic")
        head = eve.git("rev-parse", "HEAD")
        until(lambda: origin.call("GET", "pulls/1").json()["head"]["sha"] == head, "the push")

    def approve():
        origin.call("POST", "pulls/1/reviews", {"event": "APPROVED"}, login="cat")

    eve.commit("A")
    push_and_wait()
    approve()
    eve.commit("Something else")
    push_and_wait()

    assert "has changed since cat approved" in bob.run("land", 1, status=3).stderr
    approve()
    bob.run("land", 1)
    assert origin.pull(1).state == "merged"


def test_trunks_allow_list_holds_for_an_upper_change_too(ann, origin):
    origin.grant("ann", "admin")
    origin.protect(
        required_approvals=1, enable_approvals_whitelist=True, approvals_whitelist_username=["cat"]
    )
    ann.submit("A", "B")
    origin.review(1, "cat")
    origin.review(2, "bob")

    assert "#2: It needs 1 approval" in ann.run("land", status=3).stderr


def test_a_purge_is_found_in_the_activity(ann, clone, origin):
    clean = origin.tip("main")
    origin.commit("main", "bob", {"password.txt": "hunter2\n"}, message="Add the password")
    origin.commit("topic", "bob", {"topic.txt": "topic\n"})
    origin.call("POST", "pulls", {"head": "topic", "base": "main", "title": "T"}, login="bob")
    ann.git("push", "-q", "--force", "origin", f"{clean}:main")
    until(lambda: "Add the password" in origin.call("GET", "activities/feeds").text, "the feed")

    assert "was taken off main" in clone("cat").run("land", 1, status=3).stderr


def test_pull_requests_stay_open_when_their_history_is_replaced(ann, origin, layout):
    ann.commit("A", {"a.txt": "A\n", "password.txt": "hunter2\n"})
    ann.submit("B")
    ann.amend("A", {"password.txt": None})

    ann.run("submit", "--rewrite-history", "--yes")

    ann.git("fetch", "-q")
    assert ann.git("log", "--remotes", "--full-history", "--", "password.txt") == ""
    assert len(origin.open_pulls()) == 2
    until(lambda: [*map(origin.changed_paths, (1, 2))] == [["a.txt"], ["b.txt"]], "the diffs")


def test_every_request_is_in_the_swagger_file(ann, clone, origin, monkeypatch):
    sent, send = [], Api.send

    def record(api, method, path, body=None):
        whole = path if path.startswith("/") else f"/repos/{api.name}/{path}".rstrip("/")
        sent.append((method.lower(), urlsplit(whole), body))
        return send(api, method, path, body)

    monkeypatch.setattr(Api, "send", record)
    origin.grant("mergebot", "write")
    origin.protect(required_approvals=1)
    ann.stack("A", "B")
    ann.run("submit", "--reviewer", "cat", "--label", "stacked")
    origin.review(1, "cat")
    origin.comment(1, "ann", "@stacktool merge")
    clone("mergebot").run("bot", "run", "--repo", origin.clone_url, status=None)
    swagger = httpx.get(f"{origin.server.url}/swagger.v1.json", trust_env=False).json()

    def is_described(method, url, body):
        for template, methods in swagger["paths"].items():
            pattern = re.sub(
                r"\{\w+\}", "[^/]+", re.sub(r"\{(ref|filepath|branch)\}$", ".+", template)
            )
            if method in methods and re.fullmatch(pattern, url.path):
                given = methods[method].get("parameters", [])
                names = {one["name"] for one in given if one["in"] == "query"}
                schemas = (one["schema"]["$ref"] for one in given if one["in"] == "body")
                shapes = (swagger["definitions"][name.rpartition("/")[2]] for name in schemas)
                fields = {field for shape in shapes for field in shape["properties"]}
                if parse_qs(url.query).keys() <= names and set(body or ()) <= fields:
                    return True
        return False

    assert {"get", "post", "patch"} <= {method for method, _, _ in sent}
    assert [
        (m, url.geturl(), body) for m, url, body in sent if not is_described(m, url, body)
    ] == []
