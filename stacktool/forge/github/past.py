"""The past of branches and pull requests, from GitHub's activity, timelines and redirects."""

from datetime import datetime
from urllib.parse import quote, urlencode

import msgspec

from stacktool.forge.github.documents import Field
from stacktool.forge.github.nodes import Named, Node, Page
from stacktool.forge.github.reader import Question, Reader
from stacktool.forge.past import PullPast

_TIMELINE = """pullRequest(number: $n) {
    reopenings: timelineItems(last: 1, itemTypes: [REOPENED_EVENT]) {
        nodes { ... on ReopenedEvent { createdAt } }
    }
    retargets: timelineItems(last: 1, itemTypes: [BASE_REF_CHANGED_EVENT]) {
        nodes { ... on BaseRefChangedEvent { createdAt } }
    }
}"""


class _Event(Node):
    created_at: datetime


class _Timeline(Node):
    reopenings: Page[_Event]
    retargets: Page[_Event]


class _Push(msgspec.Struct):
    before: str


class GitHubPast:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def of_pull(self, number: int) -> PullPast:
        found: list[_Timeline] = []
        field = Field(_TIMELINE, {"n": ("Int!", number)})
        self._reader.ask([Question(field, _Timeline, found.append)])
        times = (event.created_at.timestamp() for one in found for event in one.reopenings.items)
        return PullPast(max(times, default=None), any(one.retargets.items for one in found))

    def former_tips(self, branch: str, since: float) -> list[str]:
        api = self._reader.api
        query = {"ref": f"refs/heads/{branch}", "activity_type": "force_push", "per_page": 100}
        response = api.call("GET", f"/repos/{self._reader.name}/activity?{urlencode(query)}")
        pushes = api.items(response, _Push, f"read the force-pushes to {branch}")
        return [push.before for push in pushes if push.before.strip("0")]

    def new_name(self, branch: str) -> str | None:
        """GitHub redirects a renamed branch, and a missing `master` to the default one."""
        api = self._reader.api
        response = api.call("GET", f"/repos/{self._reader.name}/branches/{quote(branch)}")
        if response.status == 404:
            return None
        return api.expect(response, Named, f"look for the branch {branch}").name
