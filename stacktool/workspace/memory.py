"""What a clone remembers: the cache of what it last saw, and beside it the user's decisions."""

from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import msgspec

from stacktool.stack.descriptions import Text
from stacktool.stack.links import PULL_URL
from stacktool.stack.rewrites import PendingClose
from stacktool.state_files import Cache
from stacktool.workspace.decisions import Decision, Decisions


class SeenPull(msgspec.Struct, omit_defaults=True):
    head: str = ""
    trunk: str = ""
    text: Text | None = None
    """The message that this clone last submitted or pulled."""
    source: str | None = None
    """The tree that this clone last submitted, for a commit that loses its trailers."""
    unconfirmed: list[str] = []
    """Trees that a submit set out to push, until the local trailer says so too."""
    related: list[int] = []
    """The other pull requests that reading its stack turned out to need."""
    outdated: list[Text] = []
    """Messages that a pull or a checkout replaced. Another branch may still hold one."""
    approved: bool = False
    """When `status` last looked."""
    closed: bool = False

    def last_text(self, local: Text) -> Text | None:
        """`text`, unless `local` is an older copy, which would pass for a new edit beside it."""
        last = self.text
        is_stale = last and any(
            old.title == local.title != last.title
            or old.description == local.description != last.description
            for old in self.outdated
        )
        return None if is_stale else last


class Seen(msgspec.Struct, omit_defaults=True):
    viewer: str | None = None
    default_branch: str | None = None
    former_defaults: list[str] = []
    branch_prefix: str = "gh"
    pulls: dict[int, SeenPull] = {}
    own: list[int] = []
    """The pull requests that reading all the user's stacks last turned out to need."""

    def note_default(self, branch: str) -> None:
        if self.default_branch not in (None, branch, *self.former_defaults):
            self.former_defaults = [*self.former_defaults, self.default_branch or ""]
        self.default_branch = branch

    def pull(self, number: int) -> SeenPull:
        return self.pulls.setdefault(number, SeenPull())


class _File(msgspec.Struct):
    repositories: dict[str, Seen] = {}


class Memory:
    def __init__(self, state_dir: Path, repository: str, *, disposable: bool = False) -> None:
        """`disposable` is for the bot's cache, where no person decides anything."""
        self._cache = Cache(state_dir / "seen.json", _File)
        self._decisions = Decisions(state_dir, disposable=disposable)
        self.repository, self.repositories = repository, self._cache.value.repositories
        self.seen = self.repositories.setdefault(repository, Seen())
        self.decided = self._decisions.of(repository)

    def save(self) -> None:
        self._decisions.save()
        self._cache.save()

    def offer(self) -> None:
        """Save without the clone's lock: only if nobody else has since, and only if that works."""
        with suppress(OSError):
            self._decisions.save(has_lock=False)
            self._cache.offer()

    def pull_at(self, url: str) -> SeenPull:
        """For the commands that have no forge."""
        if not (found := self._locate(url)):
            return SeenPull()
        return self.repositories.setdefault(found[0], Seen()).pull(found[1])

    def decided_at(self, url: str) -> Decision:
        """For the commands that have no forge."""
        found = self._locate(url)
        return self._decisions.of(found[0])[found[1]] if found else Decision()

    def _locate(self, url: str) -> tuple[str, int] | None:
        """The repository and the number. A renamed repository is known by its numbers."""
        if not (match := PULL_URL.fullmatch(url.lower())):
            return None
        site, number = match[1].rsplit("/", 2)[0], int(match[2])
        known: list[tuple[str, Container[int]]] = [
            *self._decisions.repositories.items(),
            *((name, seen.pulls) for name, seen in self.repositories.items()),
        ]
        if site not in dict(known):
            site = next((name for name, pulls in known if number in pulls), site)
        return site, number

    def endings_on(self, branch: str | None) -> dict[str, PendingClose]:
        """By URL, the pull requests that a submit of this branch is still to close."""
        return {
            f"{name}/pull/{number}": decision.ending
            for name, pulls in self._decisions.repositories.items()
            for number, decision in pulls.items()
            if decision.ending and decision.ending.branch == branch
            if not self.repositories.get(name, Seen()).pull(number).closed
        }

    def trunks(self) -> set[str]:
        """Every branch that this clone has seen as a trunk, on any remote."""
        every = self.repositories.values()
        names = {pull.trunk for seen in every for pull in seen.pulls.values()}
        return set(filter(None, names.union(seen.default_branch or "" for seen in every)))
