"""Reads the past of branches and pull requests, from GitHub's activity, timelines and redirects."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial
from itertools import islice, takewhile
from urllib.parse import quote, urlencode

import msgspec

from stacktool.forge.common import Account
from stacktool.forge.github import questions
from stacktool.forge.github.api import Api
from stacktool.forge.github.checks import CheckedCommit
from stacktool.forge.github.documents import on_pull
from stacktool.forge.github.nodes import Named, Node, Page
from stacktool.forge.github.reader import Question, Reader
from stacktool.forge.github.responses import Opinion
from stacktool.forge.http import Response, steps
from stacktool.forge.protocol import BranchRecord, Past, PastReview, PullPast, Push, ReviewState
from stacktool.stack.pulls import Check, Target

_PAGE = 100
_BRANCHES_A_PAGE = 5


class RefUpdate(msgspec.Struct):
    """One push, force-push, creation or deletion in a repository's activity."""

    before: str
    after: str
    timestamp: datetime
    activity_type: str = "push"
    actor: Account | None = None
    ref: str = ""


def activity(api: Api, repository: str, branch: str, **filters: str) -> Response:
    """Request the first page of a branch's updates, newest first."""
    query = urlencode({"ref": f"refs/heads/{branch}", **filters, "per_page": _PAGE})
    return api.call("GET", f"/repos/{steps(repository)}/activity?{query}")


def past_tips(api: Api, target: Target) -> tuple[str, ...] | None:
    """Return the commits that the target's branch was at during its second, or None if unknown.

    A rewrite within the second may have come after the review, and so ends the list.
    """
    first = activity(api, api.name, target.branch)
    if first.status == 404:
        return None
    pushes = api.items(first, RefUpdate, f"read the pushes to {target.branch}")
    tips: list[str] = []
    for push in reversed(pushes):
        moment = push.timestamp.timestamp()
        if moment < target.moment:
            tips = [push.after]
        elif moment == target.moment and push.activity_type in ("push", "branch_creation"):
            tips.append(push.after)
        else:
            break
    return tuple(tip for tip in tips if tip.strip("0")) if pushes else None


_TIMELINE = """
    reopenings: timelineItems(last: 1, itemTypes: [REOPENED_EVENT]) {
        nodes { ... on ReopenedEvent { createdAt } }
    }
    retargets: timelineItems(
        last: 100, itemTypes: [BASE_REF_CHANGED_EVENT, AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT]
    ) {
        nodes {
            ... on BaseRefChangedEvent { previousRefName }
            ... on AutomaticBaseChangeSucceededEvent { oldBase }
        }
    }"""


class _Event(Node):
    created_at: datetime


class _Retarget(Node):
    previous_ref_name: str = ""
    """The former base, if a person changed it."""
    old_base: str = ""
    """The former base, if GitHub changed it."""


class _Timeline(Node):
    reopenings: Page[_Event]
    retargets: Page[_Retarget]


class GitHubPast(Past):
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def of_pull(self, number: int) -> PullPast:
        """Read when the pull request was last reopened, and which bases it has had."""
        return self.of_pulls([number])[number]

    def of_pulls(self, numbers: Collection[int]) -> dict[int, PullPast]:
        """Read the past of all these pull requests together."""
        pasts = dict.fromkeys(numbers, PullPast())

        def keep(number: int, found: _Timeline) -> None:
            """Store what one pull request's timeline says."""
            times = (event.created_at.timestamp() for event in found.reopenings.items)
            moves = found.retargets.items
            pasts[number] = PullPast(
                max(times, default=None),
                any(move.previous_ref_name for move in moves),
                tuple(move.previous_ref_name or move.old_base for move in moves),
            )

        self._reader.ask(
            Question(on_pull(n, _TIMELINE), _Timeline, partial(keep, n)) for n in pasts
        )
        return pasts

    def of_branches(self, branches: Collection[str]) -> dict[str, BranchRecord]:
        """Read the records of many branches from the newest activity of the whole repository.

        In a busy repository that could take more requests than asking about each branch. So it
        stops after a page for every five, and those whose creation it has not met are asked about.
        """
        api, found = self._reader.api, dict[str, BranchRecord]()
        replaced: dict[str, list[str]] = {f"refs/heads/{name}": [] for name in branches}
        most = len(replaced) // _BRANCHES_A_PAGE * _PAGE
        first = api.call("GET", f"activity?per_page={_PAGE}") if most else None
        is_shown = first and first.status == 200
        updates = api.stream(first, RefUpdate, "read the pushes") if first and is_shown else ()
        for update in islice(updates, most):
            if update.ref in replaced and update.activity_type == "force_push":
                replaced[update.ref].append(update.before)
            elif update.ref in replaced and update.activity_type == "branch_deletion":
                del replaced[update.ref]
            elif update.ref in replaced and update.activity_type == "branch_creation":
                tips = tuple(replaced.pop(update.ref))
                found[update.ref.removeprefix("refs/heads/")] = BranchRecord(tips, is_shown=True)
            if not replaced:
                break
        return found | super().of_branches([name for name in branches if name not in found])

    def pushes(self, branch: str, fork: str | None = None) -> list[Push]:
        """Read the pushes to a branch since it was created, oldest first.

        Empty if they are hidden.
        """
        api = self._reader.api
        response = activity(api, fork or api.name, branch)
        if response.status in (403, 404):
            return []
        updates = api.items(response, RefUpdate, f"read the pushes to {branch}")
        # What came before the branch was last deleted belongs to another branch of that name.
        own = takewhile(lambda update: update.activity_type != "branch_deletion", updates)
        return [Push(one.actor.login if one.actor else "", one.after) for one in own][::-1]

    def checks(self, commits: Collection[str]) -> dict[str, Sequence[Check]]:
        """Read the checks that the token may see on each of these commits."""
        found = [CheckedCommit(oid=sha) for sha in sorted(commits)]
        self._reader.ask(map(questions.checks, found))
        return {commit.oid: commit.checks() for commit in found}

    def former_tips(self, branch: str, since: float) -> list[str]:
        """Return every tip of the branch that a force-push has replaced, however old."""
        api = self._reader.api
        response = activity(api, api.name, branch, activity_type="force_push")
        pushes = api.items(response, RefUpdate, f"read the force-pushes to {branch}")
        return [push.before for push in pushes if push.before.strip("0")]

    def new_name(self, branch: str) -> str | None:
        """Return the branch that GitHub redirects this name to, or None if there is none.

        GitHub redirects a renamed branch, and a missing `master` to the default one.
        """
        api = self._reader.api
        response = api.call("GET", f"branches/{quote(branch)}")
        if response.status == 404:
            return None
        return api.expect(response, Named, f"look for the branch {branch}").name


_STATES: dict[str, ReviewState] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes-requested",
    "COMMENTED": "commented",
    "DISMISSED": "dismissed",
}
_REVIEWS = "page: reviews(first: 100, after: $after) { ...Reviews }"


def past_reviews(reader: Reader, number: int) -> list[PastReview]:
    """Read every submitted review of a pull request, and not only each person's latest."""
    found = reader.list_of_pull(number, _REVIEWS, Opinion) or []
    # The viewer also sees the review that they are still writing.
    return [
        PastReview(one.author.name, _STATES[one.state], one.commit.oid if one.commit else None)
        for one in found
        if one.author and one.state in _STATES
    ]
