"""Forgejo and later Giteas, played by Gitea 1.25 behind a proxy that follows their source."""

import re
import time

import httpx
import pytest

from stacktool.forge.gitea import api, views
from stacktool.forge.protocol import PullEdit, Query
from tools.harness.hosts import chain
from tools.harness.reviewing import threads

NEW_ROUTES = ("pulls/comments/{id}/resolve", "actions/runs/{run}/rerun-failed-jobs")


@pytest.fixture
def forge(host, proxy):
    return host.forge(url=f"{proxy.url}/{host.name}")


def with_json(reply, body):
    total = {name: value for name, value in reply.headers.items() if name == "x-total-count"}
    return httpx.Response(reply.status_code, json=body, headers=total)


def play_later_gitea(proxy, developer, answers):
    """`answers` has the reply to each new route, by a pattern for its method and path."""

    def bend(method, path, forward):
        for pattern, answer in answers.items():
            if re.fullmatch(pattern, f"{method} {path}"):
                return answer
        reply = forward(path)
        if path != "/swagger.v1.json":
            return reply
        added = {f"/repos/{{owner}}/{{repo}}/{route}": {} for route in NEW_ROUTES}
        return with_json(reply, {"paths": reply.json()["paths"] | added})

    proxy.bend = bend
    developer.git("config", "stacktool.apiUrl", f"{proxy.url}/api/v1")


def posted(proxy):
    return [path.split("/", 6)[6] for method, path, _ in proxy.requests if method == "POST"]


@pytest.mark.parametrize("is_paged", [False, True], ids=["1.25", "later"])
def test_a_retarget_is_seen_at_the_end_of_a_long_timeline(
    host, proxy, forge, monkeypatch, is_paged
):
    def first_page_by_default(method, path, forward):
        return forward(f"{path}&page=1" if "/timeline" in path and "page=" not in path else path)

    monkeypatch.setattr(api, "PAGE", 3)
    if is_paged:
        proxy.bend = first_page_by_default
    _, pull = forge.create_pulls(chain(host, 2))
    # The server leaves these out of the timeline, but only after it has cut the page.
    path = host.repo.call("GET", "pulls/2/files").json()[0]["filename"]
    on_lines = [{"path": path, "body": f"Remark {n}", "new_position": 1} for n in range(6)]
    review = {"event": "COMMENT", "body": "Seen", "comments": on_lines}
    host.repo.call("POST", "pulls/2/reviews", review, login="bob")
    before = time.time() - 1
    forge.edit_pulls([PullEdit(pull, base="trunk")])
    proxy.requests.clear()

    now = forge.read(Query(pulls=frozenset({2}))).pulls[2]

    assert (now.base, forge.bot.target_at(now, before).branch) == ("trunk", pull.base)
    assert is_paged or sum("/timeline" in path for _, path, _ in proxy.requests) == 1


def test_a_pull_request_that_forgejo_lists_as_null_is_passed_over(host, proxy, forge, monkeypatch):
    def without_the_newest(method, path, forward):
        reply = forward(path)
        if "/pulls?" not in path:
            return reply
        return with_json(reply, [None if one["number"] == 3 else one for one in reply.json()])

    monkeypatch.setattr(api, "PAGE", 1)
    pulls = forge.create_pulls(chain(host, 3))
    proxy.bend = without_the_newest

    view = forge.read(Query(heads=frozenset(pull.head for pull in pulls)))

    assert (list(view.pulls), view.project.newest_pull) == ([1, 2], 2)


def test_without_a_filter_by_base_the_pull_requests_are_listed_once(
    host, proxy, forge, monkeypatch
):
    monkeypatch.setattr(views, "FEW_OPEN", 1)
    pulls = forge.create_pulls(chain(host, 3))
    proxy.bend = lambda method, path, forward: forward(path.replace("base_branch=", "unknown="))

    view = forge.read(Query(bases=frozenset(pull.head for pull in pulls)))

    assert list(view.pulls) == [2, 3]
    assert sum("state=open" in path for _, path, _ in proxy.requests) == 1


def test_short_pages_without_a_total_are_read_to_their_end(host, proxy, forge):
    def one_to_a_page(method, path, forward):
        reply = forward(path.replace("limit=50", "limit=1"))
        return httpx.Response(reply.status_code, content=reply.content)

    forge.create_pulls(chain(host, 3))
    proxy.bend = one_to_a_page

    assert forge.opened_by("ann") == {1, 2, 3}


def test_a_thread_is_resolved_where_the_server_can(ann, origin, proxy):
    ann.submit("A")
    comment = {"path": "a.txt", "body": "Why?", "new_position": 1}
    review = {"event": "COMMENT", "body": "Seen", "comments": [comment]}
    origin.call("POST", "pulls/1/reviews", review, login="bob")
    thread = threads(ann)["Why?"]
    assert thread["url"] in ann.run("resolve", thread["id"], "--dry-run", status=3).stderr
    play_later_gitea(proxy, ann, {r"POST .*/comments/\d+/resolve": httpx.Response(204)})

    ann.run("resolve", thread["id"])

    assert posted(proxy) == [f"pulls/comments/{thread['url'].rpartition('-')[2]}/resolve"]


def test_the_failed_jobs_of_a_run_are_repeated_where_the_server_can(ann, origin, proxy):
    def reruns():
        [change] = ann.run("checks", "--rerun", "--log", "--json").json["changes"]
        return {one["name"]: (one["rerun"], one["log"]) for one in change["failing"]}

    def jobs(*links):
        listed = [{"id": int(link[-2:]), "html_url": f"{home}/{link}"} for link in links]
        return httpx.Response(200, json={"jobs": listed})

    ann.submit("A")
    home = f"/{origin.name}/actions/runs"
    # The link of `old` is from before the upgrade, and its number is now another run's id.
    links = {"a": "7/jobs/21", "b": "7/jobs/22", "busy": "8/jobs/23", "old": "9/jobs/0"}
    for name, link in links.items():
        status = {"context": name, "state": "failure", "target_url": f"{home}/{link}"}
        origin.call("POST", f"statuses/{origin.head(1)}", status)
    assert reruns() == dict.fromkeys(links, ("not-possible", None))
    answers = {
        r"GET .*/runs/7/jobs\?.*": jobs("7/jobs/21", "7/jobs/22"),
        r"GET .*/runs/8/jobs\?.*": jobs("8/jobs/23"),
        r"GET .*/runs/9/jobs\?.*": jobs("9/jobs/24"),
        r"GET .*/jobs/21/logs": httpx.Response(200, text="Boom"),
        r"POST .*/runs/7/rerun-failed-jobs": httpx.Response(201),
        r"POST .*/runs/8/rerun-failed-jobs": httpx.Response(400, json={"message": "Not done"}),
    }
    play_later_gitea(proxy, ann, answers)

    assert reruns() == {
        "a": ("started", ["Boom"]),
        "b": ("started", None),
        "busy": ("not-possible", None),
        "old": ("not-possible", None),
    }
    assert posted(proxy) == [f"actions/runs/{run}/rerun-failed-jobs" for run in (7, 8)]
