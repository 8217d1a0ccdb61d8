"""Native stacks, and the asynchronous merge that lands them."""

import itertools
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stacktool.sandbox.git.bare import HEADS
from stacktool.sandbox.model import merging, pulls, queue, refs
from stacktool.sandbox.model.records import Pull, Stack
from stacktool.sandbox.model.refusals import Refusal
from stacktool.sandbox.model.state import RepositoryState


@dataclass(frozen=True)
class MergeRequest:
    who: str
    sha: str
    method: str = "default"
    action: str = "default"
    title: str | None = None
    body: str | None = None
    bypass: bool = False


def create(repo: RepositoryState, who: str, numbers: Sequence[int]) -> Stack:
    if len(numbers) < 2:
        raise Refusal(422, "A stack must contain at least two pull requests")
    members = _joining(repo, [], numbers)
    stack = Stack(number=repo.next_number(), base=members[0].base, pulls=[])
    repo.stacks[stack.number] = repo.site.register(stack)
    _join(stack, who, members)
    return stack


def extend(repo: RepositoryState, stack: Stack, who: str, numbers: Sequence[int]) -> None:
    _join(stack, who, _joining(repo, stack.pulls, numbers))


def unstack(repo: RepositoryState, stack: Stack) -> None:
    """Take all pull requests out of a native stack, except for merged and queued ones."""
    free = [pull for pull in stack.pulls if pull.state != "merged" and not pull.queue_entry]
    if not free:
        raise Refusal(422, "No pull request can be removed from this stack")
    for pull in free:
        pull.stack = None
        stack.pulls.remove(pull)
    if not stack.pulls:
        del repo.stacks[stack.number]


def refuse_if_stacked(pull: Pull) -> None:
    if pull.stack:
        raise Refusal(
            403,
            "This pull request is part of a stack and must be merged using the "
            "asynchronous merge REST API.",
        )


def merge_later(pull: Pull, request: MergeRequest) -> dict[str, Any]:
    """Accept an asynchronous merge, and return its pending result.

    The rules are only checked when it runs, and it may then fail.
    """
    ticket = str(uuid.uuid4())
    details = {
        "message": "Merge request accepted.",
        "uuid": ticket,
        "merge_method": request.method,
        "merge_action": request.action,
        "expected_head_sha": request.sha,
    }
    result: dict[str, Any] = {"status": "pending", "details": details}

    def run() -> None:
        try:
            result.update(merge_now(pull, request))
        except Refusal as refusal:
            result.update(status="failed", details={"message": str(refusal)})

    pull.repo.async_merges[ticket] = pull, result
    pull.repo.background.append(run)
    return result


def merge_now(pull: Pull, request: MergeRequest) -> dict[str, Any]:
    """Merge or enqueue a pull request and those below it: all of them, or none."""
    repo, who = pull.repo, request.who
    merging.check_ready(pull, request.sha)
    below = pull.stack.pulls[: pull.stack.pulls.index(pull)] if pull.stack else []
    group = [*(other for other in below if other.state != "merged"), pull]
    for member in group:
        merging.check_ready(member, None)
        if member.stack and member.merge_base != member.base_tip:
            raise Refusal(405, f"The stack must be rebased: #{member.number} is behind its base.")
    has_queue = repo.queue_method(pull.governing_branch)
    if request.action == "merge_queue" or (request.action == "default" and has_queue):
        waiting = [member for member in group if not member.queue_entry]
        for member in waiting:
            queue.check_entry(member, who, None)
        for member in waiting:
            queue.enqueue(member, who)
        return {"status": "enqueued", "details": {"message": "Pull request was enqueued."}}
    for member, sha in zip(group, _build_group(group, request), strict=True):
        merging.finish(member, who, sha)
    if pull.stack:
        rebase_remainder(pull.stack, who)
    return {"status": "merged", "details": {"message": "Merged.", "sha": pull.merge_sha}}


def rebase_remainder(stack: Stack, who: str) -> None:
    """Retarget and force-push a native stack's open pull requests after a partial merge."""
    left = [pull for pull in stack.pulls if pull.state == "open"]
    repo = stack.pulls[0].repo
    if any(pull.queue_entry for pull in left) or (onto := repo.tip(stack.base)) is None:
        return
    merged = [pull for pull in stack.pulls if pull.state == "merged"]
    if left and left[0].base in (pull.head for pull in merged):
        starts = [pull.merge_base for pull in left]
        pulls.move_base(left[0], who, stack.base, "automatic_base_change_succeeded")
        targets = {}
        for pull, start in zip(left, starts, strict=True):
            try:
                onto = targets[HEADS + pull.head] = merging.rebase(pull, who, start, onto)
            except Refusal:
                break
        refs.move(repo, who, targets)
    for pull in merged if repo.settings.delete_on_merge else []:
        if repo.tip(pull.head):
            merging.delete_head(pull, who)


def _build_group(group: list[Pull], request: MergeRequest) -> list[str]:
    """Build and check the merge of each pull request, and return their commits in order."""
    top, repo = group[-1], group[-1].repo
    method = repo.settings.merge_methods[0] if request.method == "default" else request.method
    onto, commits = group[0].base_tip, []
    for pull in group:
        title, body = (request.title, request.body) if pull is top else (None, None)
        new = merging.build(pull, request.who, method, onto, title=title, body=body)
        added = repo.history.between([onto], new)
        merging.check_rules(pull, request.who, method, added, bypass=request.bypass)
        commits.append(onto := new)
    if method == "merge" and len(group) > 1:
        last = repo.objects.commit(onto)
        parents = [group[0].base_tip, top.head_sha]
        return [repo.web_commit(last.tree, parents, last.message, request.who)] * len(group)
    return commits


def _joining(repo: RepositoryState, present: list[Pull], numbers: Sequence[int]) -> list[Pull]:
    """Return the numbered pull requests, or refuse unless they stack on top of `present`."""
    if not numbers or len(present) + len(numbers) > 100:
        raise Refusal(422, "A stack holds at most 100 pull requests, and takes at least one")
    members = []
    for number in numbers:
        pull = repo.pulls.get(number)
        if pull is None or pull.state != "open" or pull.head_repo is not repo:
            raise Refusal(422, f"#{number} is not an open pull request within this repository")
        if pull.stack:
            raise Refusal(422, f"Pull request #{number} is already part of a stack")
        members.append(pull)
    if any(low.head != high.base for low, high in itertools.pairwise(present[-1:] + members)):
        raise Refusal(422, "Pull requests must form a stack: each base is the head below it")
    return members


def _join(stack: Stack, who: str, members: list[Pull]) -> None:
    stack.pulls += members
    for pull in members:
        pull.stack = stack
        pull.announce("stacked", who)
