"""What GitHub does to a stack while it lands."""

import time
from functools import partial
from typing import Any

from tools.live import settings
from tools.live.account import words
from tools.live.clone import Clone, GitFailed
from tools.live.repository import Repository, until
from tools.live.verdicts import Needs

_MERGEABLE_SECONDS = 7
_QUEUE = {
    "check_response_timeout_minutes": 5,
    "grouping_strategy": "ALLGREEN",
    "max_entries_to_build": 5,
    "max_entries_to_merge": 5,
    "merge_method": "SQUASH",
    "min_entries_to_merge": 1,
    "min_entries_to_merge_wait_minutes": 0,
}


def mergeable_soon(repo: Repository) -> str:
    """A new head is mergeable within 7 s, and merges in a row get past a base that just moved."""
    clone, numbers = repo.submit(repo.count(10))
    clone.amend("Change 1")
    head = clone.run("submit", "--json").json["changes"][0]["head"]
    started, wanted = time.monotonic(), {"headRefOid": head, "mergeable": "MERGEABLE"}
    look = partial(repo.ann.pull, numbers[0], "headRefOid mergeable")
    is_ready = until(lambda: look() == wanted, _MERGEABLE_SECONDS, 0.5)
    seconds = time.monotonic() - started
    assert is_ready, f"#{numbers[0]} is not mergeable after {seconds:.0f} s"
    _land(repo, clone, numbers, "--method", "merge")
    return f"after {seconds:.1f} s, in a small repository"


def approvals_stay(repo: Repository) -> None:
    """An approval outlives a retarget and a restack, and its `commit` stays the one approved."""
    clone, numbers = _approved(repo, repo.count(3))
    before = [_reviews(repo, number) for number in numbers[1:]]
    _land(repo, clone, numbers[:1])
    after = [_reviews(repo, number) for number in numbers[1:]]
    assert after == before, f"the reviews {before} became {after}"
    _land(repo, clone, numbers)


def approvals_dismissed(repo: Repository) -> None:
    """Where stale approvals are dismissed, a change loses them when it moves onto trunk."""
    repo.account("bob")
    reviews = {"required_approving_review_count": 1, "dismiss_stale_reviews": True}
    settings.protect(repo, required_pull_request_reviews=reviews)
    clone, numbers = _approved(repo, repo.count(3))
    _land(repo, clone, numbers[:1])
    is_gone = until(lambda: _reviews(repo, numbers[1])[0]["state"] == "DISMISSED", repo.patience)
    assert is_gone, f"#{numbers[1]} is still approved"


def deleted_branches(repo: Repository) -> None:
    """Parking keeps the changes above open when GitHub deletes a merged branch."""
    settings.delete_merged_branches(repo)
    clone, numbers = repo.submit(repo.count(3))
    _land(repo, clone, numbers[:1], "--method", "merge")
    states = repo.states(numbers[1:])
    assert set(states) == {"open"}, f"those above are {states}"
    _land(repo, clone, numbers, "--method", "merge")


def pushed_base(repo: Repository) -> None:
    """A pull request whose base is pushed to its head turns merged before `land` gives up."""
    clone, numbers = repo.submit(repo.count(10), layout="isolated")
    _land(repo, clone, numbers, "--method", "push")


def merge_queue(repo: Repository) -> None:
    """`mergeQueue(branch: null)` is the default branch's, and a flattened head stays approved."""
    repo.account("bob")
    queue = {"type": "merge_queue", "parameters": _QUEUE}
    settings.add_ruleset(repo, settings.one_approval(), queue)
    named = f'mergeQueue(branch: "{repo.default_branch}") {{ id }}'
    seen = repo.ann.read(f"named: {named} unnamed: mergeQueue(branch: null) {{ id }}")
    assert seen["named"] and seen["unnamed"] == seen["named"], f"the queues are {seen}"
    clone, numbers = _approved(repo, 2)
    _land(repo, clone, numbers, "--timeout", "10m")


def queued_head(repo: Repository) -> None:
    """The head of a queued pull request is locked, and takes a push as soon as it is dequeued."""
    # The queue holds it for as long as this check is missing from its own commit.
    checks = {
        "required_status_checks": [{"context": "test"}],
        "strict_required_status_checks_policy": False,
    }
    settings.add_ruleset(
        repo,
        {"type": "merge_queue", "parameters": _QUEUE},
        {"type": "required_status_checks", "parameters": checks},
    )
    clone, [number] = repo.submit(1)
    pull = repo.current(number)
    repo.report_status(pull["head"]["sha"], "test", "success")
    enqueue = """mutation($id: ID!) {
        enqueuePullRequest(input: {pullRequestId: $id}) { clientMutationId }
    }"""
    request = {"query": enqueue, "variables": {"id": pull["node_id"]}}
    is_queued = until(
        lambda: "errors" not in repo.ann.call("POST", "/graphql", request), repo.patience
    )
    assert is_queued, f"#{number} was not taken into the queue"
    try:
        repo.commit(pull["head"]["ref"], {"late.txt": "late\n"})
    except GitFailed as refusal:
        assert "merge queue" in str(refusal), f"the push was refused with: {refusal}"
    else:
        raise AssertionError("the head of a queued pull request took a push")
    clone.amend("Change 1")
    clone.run("submit")
    assert not repo.ann.pull(number, "isInMergeQueue")["isInMergeQueue"], "it is still queued"


def merge_at_once(repo: Repository) -> str:
    """A pull request can be merged at once, while its mergeability may still be unknown."""
    repo.commit("live/new", {"new.txt": "new\n"})
    request = {"head": "live/new", "base": repo.default_branch, "title": "New"}
    pull = repo.ann.call("POST", "pulls", request)
    repo.ann.call("PUT", f"pulls/{pull['number']}/merge", {"merge_method": "squash"})
    return f"it was opened as {pull['mergeable_state']}"


def native_stack(repo: Repository) -> None:
    """A native stack accepts heads that hold merge commits, and lands."""
    if not (reply := repo.ann.send("GET", "stacks")).is_success:
        raise Needs(f"a repository with GitHub's native stacks ({words(reply)})")
    clone, numbers = repo.submit(3)
    clone.amend("Change 1")
    clone.run("submit")
    repo.current(numbers[-1])
    repo.ann.call("POST", "stacks", {"pull_requests": numbers})
    clone.amend("Change 1")
    clone.run("submit")
    _land(repo, clone, numbers[:2], "--timeout", "10m")
    clone.run("sync")
    assert clone.titles() == ["Change 3"], f"`sync` left {clone.titles()}"


def _approved(repo: Repository, count: int) -> tuple[Clone, list[int]]:
    repo.account("bob")
    clone, numbers = repo.submit(count)
    for number in numbers:
        repo.review(number)
    return clone, numbers


def _reviews(repo: Repository, number: int) -> Any:
    fields = "reviews(first: 5) { nodes { state commit { oid } } }"
    return repo.ann.pull(number, fields)["reviews"]["nodes"]


def _land(repo: Repository, clone: Clone, numbers: list[int], *options: str) -> None:
    clone.run("land", numbers[-1], *options)
    states = repo.states(numbers)
    assert set(states) == {"merged"}, f"after landing, they are {states}"
