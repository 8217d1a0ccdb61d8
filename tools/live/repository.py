"""The repository under trial: its accounts, its clones, and what people would do on the web."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from tools.live.account import Account
from tools.live.clone import Clone
from tools.live.recording import OBJECTS, Json, Recording
from tools.live.verdicts import Needs

T = TypeVar("T")


class Repository:
    def __init__(
        self, accounts: Sequence[Account], recording: Recording, scratch: Path, *, small: bool
    ) -> None:
        self.accounts, self.recording, self.small = accounts, recording, small
        self.ann, self.remote = accounts[0], accounts[0].remote
        self.second = accounts[1] if accounts[1:] else None
        self.is_github = self.remote.forge == "github"
        self.facts: Json = self.ann.call("GET", "")
        self.default_branch: str = self.facts["default_branch"]
        self.url: str = self.facts["html_url"]
        self.patience = 2 if small else 120
        """How many seconds the forge gets for something that may never come."""
        self._scratch = scratch
        self.own = Clone(self, self.ann, scratch / "own")
        """The run's own clone, for setting up, looking and cleaning."""
        self.own.git("init", "-q", "--template=")
        self.own.git("remote", "add", "origin", f"{self.remote.web_url}.git")
        self._clones = [self.own]

    def account(self, name: str) -> Account:
        """The tests' people: ann is the first token, bob can write and eve can only read."""
        if name == "ann":
            return self.ann
        role = {"bob": "write", "eve": "read"}[name]
        if self.second and not self.second.is_app and self.second.role == role:
            return self.second
        raise Needs(f"LIVE_SECOND_TOKEN, of another user whose role is {role}")

    def count(self, full: int, small: int = 2) -> int:
        return small if self.small else full

    def clone(self, account: Account | None = None, layout: str = "chain") -> Clone:
        clone = Clone(self, account or self.ann, self._scratch / f"clone-{len(self._clones)}")
        self._clones.append(clone)
        settings = ["-c", f"stacktool.layout={layout}"]
        clone.git("clone", "-q", "--template=", *settings, f"{self.remote.web_url}.git", ".")
        return clone

    def submit(
        self, count: int, title: str = "Change", layout: str = "chain"
    ) -> tuple[Clone, list[int]]:
        """A new clone with a submitted stack, in which "Change 1" adds `change-1.txt`."""
        clone = self.clone(layout=layout)
        clone.stack(*(f"{title} {number}" for number in range(1, count + 1)))
        return clone, clone.numbers()

    # Branches

    def refs(self) -> dict[str, str]:
        lines = self.own.git("ls-remote", "--heads", "--tags", "--refs", "origin").splitlines()
        return {name: sha for sha, name in map(str.split, lines)}

    def branches(self) -> dict[str, str]:
        return {name.removeprefix("refs/heads/"): sha for name, sha in self.refs().items()}

    def tip(self, branch: str) -> str | None:
        return self.branches().get(branch)

    def commit(
        self, branch: str, files: Mapping[str, str], start: str = "", by: Account | None = None
    ) -> str:
        """Pushes one commit. A new branch begins at `start`, or else at trunk."""
        clone = self.clone(by) if by else self.own
        clone.git("fetch", "-q", "--prune", "origin")
        exists = clone.git("for-each-ref", f"refs/remotes/origin/{branch}")
        parent = branch if exists else start or self.default_branch
        clone.git("checkout", "-q", "--force", "--detach", f"origin/{parent}")
        # Two trials within one second would otherwise make the same commit, and share its checks.
        clone.commit(f"Update {branch}\n\n{uuid4()}", files)
        clone.git("push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return clone.git("rev-parse", "HEAD")

    # Pull requests

    def newest_pull(self) -> int:
        pulls = self.ann.page("pulls?state=all", 5)
        return max((int(pull["number"]) for pull in pulls), default=0)

    def pull(self, number: int) -> Json:
        return dict(self.ann.call("GET", f"pulls/{number}"))

    def current(self, number: int) -> Json:
        """The pull request, once it shows its branch's tip."""
        tip = self.tip(self.pull(number)["head"]["ref"])
        shown = until(lambda: (pull := self.pull(number))["head"]["sha"] == tip and pull, 60)
        assert shown, f"after a minute, #{number} does not show its branch's tip"
        return shown

    def states(self, numbers: Sequence[int]) -> list[str]:
        return ["merged" if pull["merged"] else pull["state"] for pull in map(self.pull, numbers)]

    def review(self, number: int, name: str = "bob", *, approve: bool = True) -> None:
        reviewer, head = self.account(name), self.current(number)["head"]["sha"]
        event = "REQUEST_CHANGES" if not approve else "APPROVE" if self.is_github else "APPROVED"
        review = {"event": event, "body": "Seen.", "commit_id": head}
        reviewer.call("POST", f"pulls/{number}/reviews", review)

    def report_status(self, sha: str, name: str, state: str) -> None:
        self.ann.call("POST", f"statuses/{sha}", {"context": name, "state": state})

    def save_objects(self, folder: Path) -> None:
        """One pack of every commit that the recording names as pushed, for a replay."""
        events = self.recording.events
        tips = {sha for event in events for sha in event.get("refs", {}).values() if sha.strip("0")}
        stores = (clone.path / ".git" / "objects" for clone in self._clones)
        others = os.pathsep.join(str(store) for store in stores if store.exists())
        name = self.own.git(
            *("pack-objects", "-q", "--revs", self._scratch / "all"),
            stdin="".join(f"{sha}\n" for sha in tips),
            env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": others},
        )
        (folder / OBJECTS).write_bytes((self._scratch / f"all-{name}.pack").read_bytes())


def until(look: Callable[[], T], seconds: float, longest_pause: float = 2) -> T:
    """What `look` returns once that is true, or when the time is up."""
    end, pause = time.monotonic() + seconds, 0.1
    while not (seen := look()) and time.monotonic() < end:
        time.sleep(pause)
        pause = min(pause * 2, longest_pause)
    return seen
