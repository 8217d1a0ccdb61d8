"""The past of branches and pull requests, from Gitea's activity and timelines."""

from stacktool.forge.gitea import pulls, pushes
from stacktool.forge.gitea.api import Api
from stacktool.forge.past import PullPast


class GiteaPast:
    def __init__(self, api: Api) -> None:
        self._api = api

    def of_pull(self, number: int) -> PullPast:
        events = self._api.pacer.retry(lambda: pulls.timeline(self._api, number))
        times = (event.created_at.timestamp() for event in events if event.type == "reopen")
        was_retargeted = any(event.type == "change_target_branch" for event in events)
        return PullPast(max(times, default=None), was_retargeted)

    def former_tips(self, branch: str, since: float) -> list[str]:
        """The activity does not say which pushes were forced, so these are all of them."""
        api = self._api
        found = api.pacer.retry(lambda: pushes.pushes_since(api, api.name, branch, since))
        return [push.sha for push in found]

    def new_name(self, branch: str) -> str | None:
        """Gitea redirects a renamed branch on its web pages only."""
        return None
