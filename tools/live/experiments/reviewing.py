"""What GitHub makes of comments on a diff, and where it finds pull requests to review."""

from tools.harness.looking import lines
from tools.harness.reviewing import place, suggestion, threads, typed
from tools.live.clone import Clone
from tools.live.repository import Repository, until


def thread_places(repo: Repository) -> None:
    """A review of an older revision takes ranges and deleted lines, and keeps their places."""
    clone, number = _edit(repo)
    below = {"-line 5": "Deleted", "+five": "[", " line 7": f"Range\n{suggestion('six, seven')}"}
    draft = typed(clone.run("review", number, "--print").stdout, below)
    clone.amend("Edit", {"live.txt": "top\n" + lines(l5="five")})
    clone.run("submit")
    repo.current(number)
    _send(clone, number, draft)
    seen = {text: (place(one), one["side"]) for text, one in threads(clone).items()}
    assert seen == {"Deleted": ("gone", "old"), "Range": ("live.txt:7", "new")}, f"they are {seen}"


def replies(repo: Repository) -> None:
    """A reply shows at once, makes no summary, and its thread can be resolved."""
    clone, number = _edit(repo)
    _send(clone, number, typed(clone.run("review", number, "--print").stdout, {"+five": "Why?"}))
    clone.run("reply", threads(clone)["Why?"]["url"], "-m", "Because.", "--resolve")
    [change] = clone.run("comments", "--all", "--json").json["changes"]
    seen = [(one["resolved"], [c["body"] for c in one["comments"]]) for one in change["threads"]]
    assert seen == [(True, ["Why?", "Because."])], f"the threads are {seen}"
    assert not change["reviews"], f"it made the summaries {change['reviews']}"


def pending_review(repo: Repository) -> None:
    """A review that is still pending is among those that its author reads."""
    clone, [number] = repo.submit(1)
    begin = "addPullRequestReview(input: {pullRequestId: $id}) { clientMutationId }"
    repo.ann.graphql(f"mutation($id: ID!) {{ {begin} }}", id=repo.pull(number)["node_id"])
    [change] = clone.run("comments", "--json").json["changes"]
    assert change["pending_review"], "it is not listed"


def review_search(repo: Repository) -> None:
    """A search finds a pull request for whoever is asked to review it, and for whoever has."""
    bob = repo.account("bob")
    clone, [number] = repo.submit(1)
    clone.run("submit", "--reviewer", bob.login)
    theirs = repo.clone(bob)

    def news() -> list[str]:
        stacks = theirs.run("inbox", "--json").json["stacks"]
        return [c["news"] for stack in stacks for c in stack["changes"] if c["number"] == number]

    assert until(lambda: news() == ["new"], repo.patience, 10), "the request is not found"
    theirs.run("review", number, "--comment", "-m", "Seen.")
    clone.amend("Change 1")
    clone.run("submit")
    assert until(lambda: news() == ["changed"], repo.patience, 10), "the review is not found"


def _edit(repo: Repository) -> tuple[Clone, int]:
    repo.commit(repo.default_branch, {"live.txt": lines()})
    clone = repo.clone()
    clone.commit("Edit", {"live.txt": lines(l5="five")})
    return clone, clone.numbers()[0]


def _send(clone: Clone, number: int, draft: str) -> None:
    (clone.path / ".git" / "draft").write_text(draft)
    clone.run("review", number, "--file", ".git/draft")
