"""GitHub's native stacks, and the asynchronous merge that alone can land them.

They are read over REST and only when needed: a server without them would fail any GraphQL query
that named their fields. Each write first looks at what is there, and so is safe to repeat.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec

from stacktool.errors import NotYet
from stacktool.forge.github import merges
from stacktool.forge.github.reader import Reader
from stacktool.forge.github.views import read_pull
from stacktool.forge.http import Response
from stacktool.forge.pacing import TransientError
from stacktool.forge.protocol import DirectMerge, NativeStacks
from stacktool.forge.rest import words_of
from stacktool.stack.pulls import NativeStack, PullRequest

_PAGE = 30
_POLLS = (0.1, 0.2, 0.4, *[1.0] * 300)


class _Member(msgspec.Struct):
    number: int
    state: str
    merged_at: str | None = None


class _Stack(msgspec.Struct):
    number: int
    pull_requests: list[_Member]

    def value(self) -> NativeStack:
        """Convert the response to a `NativeStack`, with its open and merged members apart."""
        members = (member.number for member in self.pull_requests if member.state == "open")
        has_closed = any(one.state == "closed" and not one.merged_at for one in self.pull_requests)
        merged = (member.number for member in self.pull_requests if member.merged_at)
        return NativeStack(self.number, tuple(members), has_closed, tuple(merged))


class _Details(msgspec.Struct):
    message: str = ""
    uuid: str | None = None


class _Progress(msgspec.Struct):
    status: Literal["pending", "merged", "enqueued", "failed"]
    details: _Details = msgspec.field(default_factory=_Details)


class GitHubStacks(NativeStacks):
    def __init__(self, reader: Reader) -> None:
        self._reader, self._api = reader, reader.api

    def holding(self, numbers: Sequence[int]) -> list[NativeStack] | None:
        """Return the native stacks with any of these pull requests, or None if switched off."""
        # The newest page usually has them all. Older stacks are asked for by pull request.
        stacks = self._list(f"per_page={_PAGE}")
        if stacks is None:
            return None
        for number in numbers if len(stacks) == _PAGE else ():
            if not any(number in stack.pulls for stack in stacks):
                stacks += self._list(f"pull_request={number}") or []
        return [one for one in dict.fromkeys(stacks) if {*one.pulls, *one.merged} & set(numbers)]

    def register(self, numbers: Sequence[int]) -> None:
        """Make a native stack of these, or add the missing ones to the bottom's stack."""

        def attempt() -> None:
            """Try once to add the pull requests that the native stack lacks."""
            present = next(iter(self.holding(numbers[:1]) or ()), None)
            missing = [number for number in numbers if not present or number not in present.pulls]
            if missing:
                self._write(
                    f"/{present.number}/add" if present else "", missing, "register the stack"
                )

        self._api.pacer.retry(attempt)

    def dissolve(self, stack: NativeStack) -> None:
        """Take a native stack apart, unless it is gone already."""

        def attempt() -> None:
            """Try once to take the stack apart, if it still exists."""
            if self.holding(stack.pulls):
                self._write(f"/{stack.number}/unstack", None, "take the stack apart")

        self._api.pacer.retry(attempt)

    def merge(self, pull: PullRequest, *, head: str, how: DirectMerge | None) -> None:
        """Merge a layer with `head` pinned, or queue it if `how` is None, and wait."""
        request: dict[str, object] = {"sha": head, "merge_action": "merge_queue"}
        if how:
            request |= {"merge_action": "direct_merge", **merges.merge_fields(how)}
            request |= {"bypass_rules": True} if how.bypass else {}
        path = f"pulls/{pull.number}/merge-async"

        def attempt() -> None:
            """Start the merge once and wait for it. Raises unless it merged or was queued."""
            said = self._follow(pull, path, self._api.send("PUT", path, request))
            if said is not None:
                now = read_pull(self._reader, pull.number)
                if not (now and now.state == "MERGED"):
                    raise merges.refusal(
                        self._reader, pull, now, head, said, "merge" if how else "queue"
                    )

        self._api.pacer.retry(attempt)

    def _follow(self, pull: PullRequest, path: str, response: Response) -> list[str] | None:
        """Poll an asynchronous merge until it ends.

        Return GitHub's words if it failed, or else None.

        A 409 names a merge that is under way, which is then followed. Raises `NotYet` after five
        minutes.
        """
        if response.status not in (200, 202, 400, 409):
            return words_of(response)
        outcome = self._api.decode(response, _Progress)
        ticket = outcome.details.uuid
        for pause in _POLLS:
            if outcome.status != "pending":
                return [outcome.details.message] if outcome.status == "failed" else None
            self._api.progress.wait(pause, f"Waiting for GitHub to merge #{pull.number}")
            response = self._api.call("GET", f"{path}/{ticket}")
            outcome = self._api.expect(
                response, _Progress, f"report on the merge of #{pull.number}"
            )
        raise NotYet(
            f"GitHub is still merging #{pull.number}", rerun="Run the same command again later."
        )

    def _list(self, query: str) -> list[NativeStack] | None:
        """Read one page of native stacks, or return None if the repository has the feature off."""
        response = self._api.call("GET", f"stacks?{query}")
        if response.status == 404:
            return None
        return [stack.value() for stack in self._api.expect(response, list[_Stack], "list stacks")]

    def _write(self, path: str, numbers: Sequence[int] | None, action: str) -> None:
        """POST one change to the native stacks.

        A conflict with another change raises for a retry.
        """
        body = None if numbers is None else {"pull_requests": list(numbers)}
        response = self._api.send("POST", f"stacks{path}", body)
        if response.status == 409:
            raise TransientError("Someone else is changing the stack")
        self._api.check(response, action)
