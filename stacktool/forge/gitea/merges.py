"""Merges and closes pull requests on Gitea.

Gitea's reply to a merge has no commit in it, and its refusals do not tell "no" from "already done".
So the pull request is read round every try, and its state decides.
"""

from functools import partial

from stacktool import clock
from stacktool.forge.common import base_moved, head_moved, merge_refused
from stacktool.forge.gitea import pulls
from stacktool.forge.gitea.api import Api
from stacktool.forge.gitea.responses import Pull
from stacktool.forge.protocol import DirectMerge
from stacktool.forge.rest import details_of
from stacktool.stack.pulls import PullRequest

CHECK_SECONDS = 60
"""How long Gitea gets to look for conflicts, which it does in a queue after every push."""

_UNDECIDED = "try again later"


def merge_pull(api: Api, pull: PullRequest, head: str, how: DirectMerge) -> str:
    """Merge a pull request with `head` pinned and return its commit, waiting for Gitea's checks.

    Gitea looks for conflicts in the background, and gets a minute for that.
    """
    request = {
        "Do": how.style,
        "MergeTitleField": how.title,
        "MergeMessageField": how.body,
        "head_commit_id": head,
        "force_merge": how.bypass,
        # A deletion would move the pull requests above onto trunk, with the wrong diff.
        "delete_branch_after_merge": False,
    }
    end, pause = clock.now() + CHECK_SECONDS, 0.1
    while not (commit := api.pacer.retry(partial(_attempt, api, pull, head, request))):
        if clock.now() > end:
            said = [f"It conflicts with {pull.base}, or Gitea has not finished checking that."]
            raise merge_refused(api, pull, "merge", said)
        api.progress.wait(pause, f"Waiting for Gitea to check #{pull.number} for conflicts")
        pause = min(pause * 2, 5)
    return commit


def close_pull(api: Api, pull: PullRequest) -> None:
    """Close a pull request. One that is closed or merged already is no error."""
    response = api.call("PATCH", f"pulls/{pull.number}", {"state": "closed"})
    if response.status >= 300:
        now = api.pacer.retry(partial(pulls.numbered, api, pull.number))
        if now is None or now.is_open:
            raise api.error(response, f"close #{pull.number}")


def _attempt(api: Api, pull: PullRequest, head: str, request: object) -> str | None:
    """Try the merge once.

    Return its commit, or None while Gitea cannot say if it merges cleanly. One that is merged
    already is not sent again. Any other failure raises.
    """
    if commit := _outcome(pull, before := pulls.numbered(api, pull.number), head):
        return commit
    response = api.send("POST", f"pulls/{pull.number}/merge", request)
    said = details_of(response)
    words = " ".join(said).lower()
    if _UNDECIDED in words and before and before.is_open:
        return None
    if commit := _outcome(pull, pulls.numbered(api, pull.number), head):
        return commit
    if response.status == 403:
        raise api.error(response, f"merge #{pull.number}")
    if "merge push out of date" in words:
        raise base_moved(pull)
    if response.status < 300:
        return None
    raise merge_refused(api, pull, "merge", said)


def _outcome(pull: PullRequest, now: Pull | None, head: str) -> str | None:
    """Return the merge commit if the pull request is merged `now`, or else None.

    Raises if its head or base is no longer what was checked.
    """
    if now and now.merged:
        return now.merge_commit_sha or head
    if now and now.is_open and now.head.sha != head:
        raise head_moved(pull, now.head.sha)
    # A merge on Gitea pins only the head, so the base is checked here.
    if now and now.base.label != pull.base:
        raise base_moved(pull, now.base.label)
    return None
