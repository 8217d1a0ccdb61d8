"""What GitHub makes of a stack's pushes, creations and edits."""

import random
import re
from functools import partial

from tools.live import settings
from tools.live.recording import Json
from tools.live.repository import Repository, until

_SLOW_DOWN = re.compile(r"rate.limit|too quickly|abuse|resource.limits|timeout", re.IGNORECASE)


def activity(repo: Repository) -> None:
    """`/activity` has every ref of an atomic push by the time of a comment made right after it."""
    clone, numbers = repo.submit(repo.count(10))
    clone.amend("Change 1")
    changes = clone.run("submit", "--json").json["changes"]
    comment = repo.ann.call("POST", f"issues/{numbers[-1]}/comments", {"body": "Now."})
    for change in changes:
        pushes = repo.ann.call("GET", f"activity?ref=refs/heads/{change['branch']}")
        earlier = [push["after"] for push in pushes if push["timestamp"] <= comment["created_at"]]
        assert earlier[:1] == [change["head"]], f"it lacks the last push to {change['branch']}"


def earlier_heads(repo: Repository) -> None:
    """`/activity` keeps a force-push after its branch is deleted, and git fetches the old head."""
    kept = repo.commit("live/lower", {"lower.txt": "lower\n"})
    old = repo.commit("live/lower", {"debug.env": "oops\n"})
    repo.own.git("push", "-q", "--force", "origin", f"{kept}:refs/heads/live/lower")
    repo.own.git("push", "-q", "origin", ":refs/heads/live/lower")
    path = "activity?ref=refs/heads/live/lower&activity_type=force_push"
    is_listed = until(
        lambda: old in (push["before"] for push in repo.ann.call("GET", path)), repo.patience
    )
    assert is_listed, "it lacks the head that was replaced"
    repo.clone().git("fetch", "-q", "origin", old)


def former_base(repo: Repository) -> None:
    """After GitHub has retargeted a pull request, its timeline leads `import` to the merged one."""
    settings.delete_merged_branches(repo)
    numbers, base = [], repo.default_branch
    for head in ("live/lower", "live/upper"):
        repo.commit(head, {"shared.txt": f"{head}\n"}, start=base)
        request = {"head": head, "base": base, "title": f"Add {head}"}
        numbers.append(repo.ann.call("POST", "pulls", request)["number"])
        base = head
    press = partial(repo.ann.send, "PUT", f"pulls/{numbers[0]}/merge", {"merge_method": "squash"})
    assert until(lambda: press().is_success, 60), "the button does not merge the lower one"
    until(lambda: repo.pull(numbers[1])["base"]["ref"] == repo.default_branch, repo.patience)
    clone = repo.clone()
    clone.run("import", numbers[1])
    changed = clone.git("show", "--format=", "--name-status")
    assert changed == "M\tshared.txt", "the imported change holds the work of the merged one"


def reordering(repo: Repository) -> None:
    """Reordering a stack marks no pull request merged, and closes none."""
    clone, numbers = repo.submit(repo.count(4, 3))
    titles, dice = clone.titles(), random.Random(1)
    for _ in range(repo.count(20, 1)):
        while titles == clone.titles():
            dice.shuffle(titles)
        clone.reorder(*titles)
        clone.run("submit")
        states = repo.states(numbers)
        assert set(states) == {"open"}, f"after the order {titles}, they are {states}"


def creations(repo: Repository) -> str:
    """Ten new pull requests to a request are neither throttled nor opened twice."""
    clone, size = repo.clone(), 0
    for goal in (repo.count(30, 2), repo.count(100, 12)):
        clone.stack(*(f"Change {number}" for number in range(size + 1, goal + 1)))
        size = goal
        with repo.recording.exchanges() as seen:
            clone.numbers()
        _expect_no_setback(seen)
        opened = len(repo.ann.items("pulls?state=open"))
        assert opened == size, f"{size} changes have {opened} pull requests"
    return f"{size} opened"


def new_pull_writes(repo: Repository) -> str:
    """A label reaches a pull request that was just opened, within the client's 15 s of retries."""
    clone = repo.clone()
    clone.stack(*(f"Change {number}" for number in range(1, repo.count(10) + 1)))
    with repo.recording.exchanges() as seen:
        clone.numbers("--label", settings.NAME)
    return f"{sum(exchange['status'] == 422 for exchange in seen)} writes were refused at first"


def large_requests(repo: Repository) -> str:
    """A large stack with checks is read within 10 s a request, and edited without throttling."""
    clone, _ = repo.submit(repo.count(100, 3))
    for branch, sha in repo.branches().items():
        if branch.endswith("/head"):
            repo.report_status(sha, "test", "success")
    retitle = "git log -1 --format=%B | sed '1s/$/ again/' | git commit -q --amend -F -"
    with repo.recording.exchanges() as seen:
        clone.run("status")
        clone.git("rebase", "-q", "--exec", retitle, clone.upstream)
        clone.run("submit", "--update-fields")
    _expect_no_setback(seen)
    slowest = max(exchange["seconds"] for exchange in seen)
    assert slowest < 10, f"a request took {slowest} s"
    old = [p["title"] for p in repo.ann.items("pulls?state=open") if "again" not in p["title"]]
    assert not old, f"{len(old)} kept their titles"
    return f"the slowest request took {slowest:.1f} s"


def ref_listing(repo: Repository) -> None:
    """`refs(refPrefix:)` gives names and pull requests by which `prune` spares a slot in use."""
    clone, numbers = repo.submit(2)
    used, spare = (repo.pull(number)["head"]["ref"] for number in numbers)
    clone.run("abandon", numbers[1], "--yes")
    prefix = used.rsplit("/", 2)[0] + "/"
    fields = "name prefix associatedPullRequests(states: OPEN, first: 5) { nodes { number } }"
    refs = repo.ann.read(
        f'refs(refPrefix: "refs/heads/{prefix}", first: 20) {{ nodes {{ {fields} }} }}'
    )
    seen = {
        ref["prefix"] + ref["name"]: [pull["number"] for pull in pulls]
        for ref in refs["refs"]["nodes"]
        if (pulls := ref["associatedPullRequests"]["nodes"])
    }
    assert seen == {f"refs/heads/{used}": numbers[:1]}, f"the open pull requests are {seen}"
    slots = [slot["slot"] for slot in clone.run("prune", "--dry-run", "--json").json["slots"]]
    assert slots == [spare.removesuffix("/head")], f"`prune` would delete {slots}"


def edit_history(repo: Repository) -> None:
    """`userContentEdits` is newest first, and each `diff` is the whole text."""
    _, [number] = repo.submit(1)
    texts = ["Kept\n\nFirst", "Kept\n\nSecond"]
    for text in texts:
        repo.ann.call("PATCH", f"pulls/{number}", {"body": text})
    edits = repo.ann.pull(number, "userContentEdits(first: 2) { nodes { diff } }")
    seen = [edit["diff"] for edit in edits["userContentEdits"]["nodes"]]
    assert seen == texts[::-1], f"it starts with {seen}"


def _expect_no_setback(exchanges: list[Json]) -> None:
    for exchange in exchanges:
        reply, status = exchange["reply"], exchange["status"]
        said = reply.get("errors") or reply.get("message") if isinstance(reply, dict) else None
        is_setback = status >= 500 or status == 429 or _SLOW_DOWN.search(str(said))
        assert not is_setback, f"{exchange['path']} answered {status}: {said}"
