"""What a review's diff was drawn against.

GitHub stores a review's head and not its base. The timeline names the branch that the pull request
targeted at the time, and the repository's activity says where that branch was.
"""

from collections.abc import Sequence
from datetime import datetime
from urllib.parse import urlencode

import msgspec

from stacktool.forge.github.api import Api
from stacktool.forge.github.nodes import Node
from stacktool.stack.pulls import Target


class Happening(Node):
    """A review, which has an `id`, or something that happened to the base."""

    id: str | None = None
    previous_ref_name: str | None = None
    old_base: str | None = None


class _Push(msgspec.Struct):
    after: str
    timestamp: datetime
    activity_type: str = "push"


def target_of(review: str, moment: float, base: str, timeline: Sequence[Happening]) -> Target:
    """`base` is the present one. Times are whole seconds, so the timeline's order decides."""
    start = next((at for at, item in enumerate(timeline) if item.id == review), 0)
    since = [item for item in timeline[start:] if not item.id]
    left = filter(None, (item.previous_ref_name or item.old_base for item in since))
    return Target(next(left, base), moment, is_past=bool(since))


def past_tips(api: Api, repository: str, target: Target) -> tuple[str, ...] | None:
    """Where the branch was during that second, or None if GitHub does not say.

    A rewrite within the second may have come after the review, and so ends the list.
    """
    query = urlencode({"ref": f"refs/heads/{target.branch}", "per_page": 100})
    first = api.call("GET", f"/repos/{repository}/activity?{query}")
    if first.status == 404:
        return None
    pushes = api.items(first, _Push, f"read the pushes to {target.branch}")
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
