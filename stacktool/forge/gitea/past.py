"""Reads the past of branches and pull requests, from Gitea's activity and timelines.

A pull request's timeline will not do for pushes: it forgets them on a retarget, and lacks its
base's.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial
from itertools import islice

import msgspec

from stacktool.forge.common import Account
from stacktool.forge.gitea import pulls, verdicts
from stacktool.forge.gitea.api import Api
from stacktool.forge.http import steps
from stacktool.forge.protocol import Past, PullPast, Push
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
    path, found = f"/repos/{steps(repository)}/activities/feeds", list[DatedPush]()
    for one in islice(api.items(path, _Activity, f"read the pushes to {branch}"), MAX_ACTIVITY):
        at = one.created.timestamp()
        # The feed is newest first, but in any order within one second.
        if found and at < found[-1].at < moment:
            break
        if (one.op_type, one.ref_name) == ("commit_repo", f"refs/heads/{branch}") and one.content:
            head = msgspec.json.decode(one.content, type=_Content).head_commit
            who = one.act_user.login if one.act_user else ""
            found += [DatedPush(at, one.id, head.sha1, who)] if head else []
    return sorted(found)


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
