"""A forge whose writes are held to a `Scope`."""

from collections.abc import Sequence
from typing import Any, cast

from stacktool.forge.protocol import (
    BotForge,
    Comment,
    DirectMerge,
    Forge,
    NativeStacks,
    NewPull,
    PullEdit,
)
from stacktool.stack.pulls import NativeStack, PullRequest
from stacktool.stack.scope import Scope

_READS = frozenset(
    {
        *("capabilities", "past", "pull_number", "read", "comments", "reviews", "commit_checks"),
        *("permission", "team_members", "login_for_email", "void_owners", "opened_by", "close"),
        *("comments_since", "conversation", "head_at", "target_at", "open_issue_with", "has_label"),
        *("bulk_read", "secrets", "rate_limit", "survey", "timelines", "evidence"),
        *("to_review", "annotations", "log", "branch_uses", "author_edited_since"),
        *("disabled_workflows", "can_resolve", "workflow_run"),
    }
)


def scoped(forge: Forge, scope: Scope) -> Forge:
    return cast("Forge", _ScopedForge(forge, scope))


class _ScopedForge:
    """Only the methods that are known to read pass unchecked, so no new write can slip by."""

    def __init__(self, client: Forge, scope: Scope) -> None:
        self._client = client
        self._scope = scope
        self.stacks = client.stacks and _ScopedStacks(client.stacks, scope)

    def __getattr__(self, name: str) -> Any:
        if name not in _READS:
            raise AttributeError(name)
        return getattr(self._client, name)

    @property
    def bot(self) -> "_BotOnly":
        return _BotOnly(self._client.bot, self._scope)

    @property
    def chores(self) -> "_BotOnly":
        return _BotOnly(self._client.chores, self._scope)

    @property
    def review(self) -> "_ScopedReview":
        return _ScopedReview(self._client.review, self._scope)

    def create_pulls(self, pulls: Sequence[NewPull]) -> list[PullRequest]:
        self._scope.check_branches(pull.head.rpartition(":")[2] for pull in pulls)
        return self._client.create_pulls(pulls)

    def edit_pulls(self, edits: Sequence[PullEdit]) -> None:
        self._scope.check_pulls(edit.pull.number for edit in edits)
        self._client.edit_pulls(edits)

    def merge_pull(self, pull: PullRequest, *, head: str, how: DirectMerge) -> str:
        self._scope.check_pulls([pull.number])
        return self._client.merge_pull(pull, head=head, how=how)

    def enqueue_pull(self, pull: PullRequest, *, head: str) -> None:
        self._scope.check_pulls([pull.number])
        self._client.enqueue_pull(pull, head=head)

    def dequeue_pull(self, pull: PullRequest) -> bool:
        self._scope.check_chore(pull.number)
        return self._client.dequeue_pull(pull)

    def request_reviews(self, pull: PullRequest, reviewers: Sequence[str]) -> None:
        self._scope.check_chore(pull.number)
        self._client.request_reviews(pull, reviewers)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        self._scope.check_chore(number)
        self._client.add_labels(number, labels)

    def add_comment(self, number: int, body: str) -> Comment:
        self._scope.check_chore(number)
        return self._client.add_comment(number, body)

    def close_pull(self, pull: PullRequest) -> None:
        self._scope.check_chore(pull.number)
        self._client.close_pull(pull)


class _BotOnly:
    """A part through which any command may read, and only the bot may write."""

    def __init__(self, part: object, scope: Scope) -> None:
        self._part = part
        self._scope = scope

    def __getattr__(self, name: str) -> Any:
        # A CI job records coverage with a status, which changes no pull request or branch.
        if name not in _READS and name != "set_status":
            self._scope.check_bot()
        return getattr(self._part, name)

    def edit_comment(self, comment: int, body: str) -> None:
        self._scope.check_comment(comment)
        cast("BotForge", self._part).edit_comment(comment, body)


class _ScopedReview:
    """Each of this part's writes takes its pull request first."""

    def __init__(self, part: object, scope: Scope) -> None:
        self._part = part
        self._scope = scope

    def __getattr__(self, name: str) -> Any:
        def write(pull: PullRequest, *args: object) -> Any:
            self._scope.check_pulls([pull.number])
            return getattr(self._part, name)(pull, *args)

        return getattr(self._part, name) if name in _READS else write


class _ScopedStacks:
    def __init__(self, stacks: NativeStacks, scope: Scope) -> None:
        self._stacks = stacks
        self._scope = scope
        self.holding = stacks.holding

    def register(self, numbers: Sequence[int]) -> None:
        self._scope.check_pulls(numbers)
        self._stacks.register(numbers)

    def dissolve(self, stack: NativeStack) -> None:
        """It frees the others in the stack too, and changes nothing else about them."""
        members = (*stack.pulls, *stack.merged)
        self._scope.check_pulls([n for n in members if n in self._scope][:1] or members)
        self._stacks.dissolve(stack)

    def merge(self, pull: PullRequest, *, head: str, how: DirectMerge | None) -> None:
        self._scope.check_pulls([pull.number])
        self._stacks.merge(pull, head=head, how=how)
