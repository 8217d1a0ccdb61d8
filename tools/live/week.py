"""The week of the tests, in each layout."""

from collections.abc import Mapping
from functools import partial

from tools.harness.week import play_the_week
from tools.live.repository import Repository, until
from tools.live.verdicts import Needs, Trial


class LiveWeb:
    def __init__(self, repo: Repository) -> None:
        self._repo, self._numbers = repo, set[int]()
        self.branches = repo.branches
        try:
            self.bob = repo.account("bob")
        except Needs:
            self.bob = repo.ann

    def approve(self, number: int, name: str) -> None:
        self._numbers.add(number)
        if self.bob is not self._repo.ann:
            self._repo.review(number, name)

    def suggest(self, number: int, name: str, files: Mapping[str, str]) -> None:
        self._repo.commit(self._repo.pull(number)["head"]["ref"], files, by=self.bob)
        self._repo.current(number)

    def merge(self, number: int, name: str) -> None:
        """The button, which is off until the forge has looked for conflicts."""
        title = f"{self._repo.current(number)['title']} (#{number})"
        method, request = "POST", {"Do": "squash", "MergeTitleField": title}
        if self._repo.is_github:
            method, request = "PUT", {"merge_method": "squash", "commit_title": title}
        press = partial(self.bob.send, method, f"pulls/{number}/merge", request)
        assert until(lambda: press().is_success, 60), f"the button does not merge #{number}"

    def states(self) -> list[str]:
        return self._repo.states(sorted(self._numbers))


def _play(layout: str, repo: Repository) -> str | None:
    web = LiveWeb(repo)
    ann, bob = repo.clone(layout=layout), repo.clone(web.bob, layout)
    play_the_week(ann, bob, lambda name: repo.clone(repo.account(name), layout), web, layout)
    return "without approvals, which need a second writer" if web.bob is repo.ann else None


TRIALS = [
    Trial(f"week/{layout}", "A week of review ends with the right trunk.", partial(_play, layout))
    for layout in ("chain", "isolated")
]
