"""Reads the past of branches and pull requests, from Gitea's activity and timelines.

A pull request's timeline will not do for pushes: it forgets them on a retarget, and lacks its
base's.
"""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import islice

import msgspec

from stacktool.forge.common import Account
from stacktool.forge.gitea import pulls, verdicts
from stacktool.forge.gitea.api import Api
from stacktool.forge.http import steps
from stacktool.forge.protocol import BranchRecord, Past, PullPast, Push
from stacktool.stack.pulls import Check
from stacktool.values import Value

MAX_ACTIVITY = 1000


class DatedPush(Value, frozen=True, order=True):
    at: float
    id: int
    sha: str
    who: str


class _Activity(msgspec.Struct):
    id: int
    op_type: str
    created: datetime
    ref_name: str = ""
    content: str = ""
    act_user: Account | None = None


class _Commit(msgspec.Struct, rename="pascal"):
    sha1: str


class _Content(msgspec.Struct, rename="pascal"):
    head_commit: _Commit | None = None


def pushes_since(api: Api, repository: str, branch: str, moment: float) -> list[DatedPush]:
    """Return a branch's pushes, oldest first, from the last one before `moment` on.

    They come from the repository's last 1,000 activities. This does not retry.
    """
    found = list[DatedPush]()
    for one in _activities(api, repository, f"read the pushes to {branch}"):
        # The feed is newest first, but in any order within one second.
        if found and one.created.timestamp() < found[-1].at < moment:
            break
        if one.ref_name == f"refs/heads/{branch}" and (push := _push_in(one)):
            found.append(push)
    return sorted(found)


def _activities(api: Api, repository: str, action: str) -> Iterator[_Activity]:
    """Yield a repository's latest activities, newest first, and read each page when it is due."""
    path = f"/repos/{steps(repository)}/activities/feeds"
    return islice(api.items(path, _Activity, action), MAX_ACTIVITY)


def _push_in(one: _Activity) -> DatedPush | None:
    """Return the push that an activity records, or None if it records something else."""
    if one.op_type != "commit_repo" or not one.content:
        return None
    head = msgspec.json.decode(one.content, type=_Content).head_commit
    who = one.act_user.login if one.act_user else ""
    return DatedPush(one.created.timestamp(), one.id, head.sha1, who) if head else None


def tip_before(api: Api, branch: str, moment: float) -> tuple[str, ...] | None:
    """Return the branch's tip just before `moment` in a tuple, or None if Gitea has no record.

    A push within that very second may have come later, so it counts only if it was the first.
    """
    pushes = pushes_since(api, api.name, branch, moment)
    earlier = [push for push in pushes if push.at < moment] or pushes[:1]
    return tuple(push.sha for push in earlier[-1:] if push.at <= moment) if pushes else None


class GiteaPast(Past):
    def __init__(self, api: Api) -> None:
        self._api = api

    def of_pull(self, number: int) -> PullPast:
        """Read when the pull request was last reopened, and which bases it has had."""
        events = self._api.pacer.retry(lambda: pulls.timeline(self._api, number))
        times = (event.created_at.timestamp() for event in events if event.type == "reopen")
        bases = tuple(event.old_ref for event in events if event.type == "change_target_branch")
        return PullPast(max(times, default=None), bool(bases), bases)

    def pushes(self, branch: str, fork: str | None = None) -> list[Push]:
        """Read the pushes to a branch of this repository or of `fork`, oldest first."""
        api = self._api
        found = api.pacer.retry(lambda: pushes_since(api, fork or api.name, branch, 0))
        return [Push(push.who, push.sha) for push in found]

    def checks(self, commits: Collection[str]) -> dict[str, Sequence[Check]]:
        """Read the commit statuses of each of these commits."""
        found: dict[str, Sequence[Check]] = {}

        def read(sha: str) -> None:
            """Read and store the checks of one commit."""
            found[sha] = verdicts.checks(self._api, sha)

        self._api.together(partial(read, sha) for sha in sorted(commits))
        return found

    def former_tips(self, branch: str, since: float) -> list[str]:
        """Return every tip that the branch has had since then. Gitea does not mark force-pushes."""
        api = self._api
        found = api.pacer.retry(lambda: pushes_since(api, api.name, branch, since))
        return [push.sha for push in found]

    def of_branches(self, branches: Collection[str]) -> dict[str, BranchRecord]:
        """Read every tip that these branches have had, in one pass over the activities."""
        api, tips = self._api, {f"refs/heads/{name}": list[str]() for name in branches}
        for one in api.pacer.retry(lambda: [*_activities(api, api.name, "read the pushes")]):
            if one.ref_name in tips and (push := _push_in(one)):
                tips[one.ref_name].append(push.sha)
        found = {name: tips[f"refs/heads/{name}"] for name in branches}
        return {name: BranchRecord(tuple(shas), bool(shas)) for name, shas in found.items()}
