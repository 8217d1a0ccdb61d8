"""The forge contract of the tests, each of its tests as one trial."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial

from tools.harness import forge_contract
from tools.harness.hosts import Host
from tools.live import settings
from tools.live.repository import Repository, until
from tools.live.verdicts import Needs, Trial


class LiveHost(Host):  # type: ignore[misc]
    def __init__(self, repo: Repository) -> None:
        super().__init__(repo, repo.facts["full_name"])
        self.kind, self.trunk, self.role = repo.remote.forge, repo.default_branch, repo.ann.role
        self.newest_pull = repo.newest_pull()
        self.review = repo.review
        self._repo = repo

    def login(self, name: str) -> str:
        return self._repo.account(name).login

    def token(self, name: str) -> str:
        return self._repo.account(name).token

    def commit(self, branch: str, files: Mapping[str, str], start: str = "") -> str:
        return self._repo.commit(branch, files, start)

    def add_label(self, name: str) -> None:
        assert name == settings.NAME, "the clean-up knows no other label"
        self._repo.ann.call("POST", "labels", {"name": name, "color": "00aabb"})

    def reopen(self, number: int) -> None:
        self._repo.ann.call("PATCH", f"pulls/{number}", {"state": "open"})

    def force_push(self, branch: str, sha: str) -> None:
        self._repo.own.git("push", "-q", "--force", "origin", f"{sha}:refs/heads/{branch}")

    def eventually(self, look: Callable[[], object]) -> object:
        seen = until(look, 60)
        assert seen, "after a minute, the server still does not show it"
        return seen

    def open_issue(self, title: str) -> int:
        raise Needs("an open issue, which the clean-up would take for someone else's")

    def add_team(self, slug: str, members: list[str]) -> str:
        raise Needs("a new team, and a run changes nothing outside its repository")


def _run(test: Callable[..., None], repo: Repository) -> None:
    with closing(LiveHost(repo)) as host:
        fixtures = {"host": host, "forge": host.forge()}
        test(*(fixtures[name] for name in inspect.signature(test).parameters))


TRIALS = [
    Trial(f"contract/{name.removeprefix('test_').replace('_', '-')}", "", partial(_run, test))
    for name, test in vars(forge_contract).items()
    if name.startswith("test_")
]
