"""What a clone remembers: the cache of what it last saw, and beside it the user's decisions."""

from collections.abc import Container
from contextlib import suppress
from pathlib import Path

import msgspec

from stacktool.forge.urls import split_pull_url
from stacktool.stack.descriptions import Text
from stacktool.stack.rewrites import PendingClose
from stacktool.state_files import Cache
from stacktool.workspace.decisions import Decision, Decisions


class SeenPull(msgspec.Struct, omit_defaults=True):
    """What this clone last saw of one pull request, and last sent to it."""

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
    """Whether the pull request was approved when `status` last looked."""
    closed: bool = False

    def last_text(self, local: Text) -> Text | None:
        """Return the message last submitted or pulled, to merge `local` against.

        Returns None if `local` is an outdated copy from another branch, which would pass for a new
        edit.
        """
        last = self.text
        is_stale = last and any(
            old.title == local.title != last.title
            or old.description == local.description != last.description
            for old in self.outdated
        )
        return None if is_stale else last


class Seen(msgspec.Struct, omit_defaults=True):
    """What this clone last saw of one repository."""

    viewer: str | None = None
    default_branch: str | None = None
    former_defaults: list[str] = []
    branch_prefix: str = "gh"
    pulls: dict[int, SeenPull] = {}
    labels: list[str] = []
    """The names of the repository's labels, as far as this clone has come across them."""
    own: list[int] = []
    """The pull requests that reading all the user's stacks last turned out to need."""

    def note_default(self, branch: str) -> None:
        """Record the default branch, and keep its earlier name if that was another."""
        if self.default_branch not in (None, branch, *self.former_defaults):
            self.former_defaults = [*self.former_defaults, self.default_branch or ""]
        self.default_branch = branch

    def pull(self, number: int) -> SeenPull:
        """Return the record of a pull request, which is made blank if there is none."""
        return self.pulls.setdefault(number, SeenPull())


class _File(msgspec.Struct):
    repositories: dict[str, Seen] = {}


class Memory:
    """The cache (`seen`) and the decisions (`decided`) of one repository, named by its URL."""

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
        """Save what a command that only reads has seen. It yields to others, and never fails."""
        with suppress(OSError):
            self._decisions.save(yields=True)
            self._cache.offer()

    def pull_at(self, url: str) -> SeenPull:
        """Return the cached record of the pull request at a URL, for commands with no forge."""
        if not (found := self._locate(url)):
            return SeenPull()
        return self.repositories.setdefault(found[0], Seen()).pull(found[1])

    def decided_at(self, url: str) -> Decision:
        """Return the decision on the pull request at a URL, for commands that have no forge."""
        found = self._locate(url)
        return self._decisions.of(found[0])[found[1]] if found else Decision()

    def _locate(self, url: str) -> tuple[str, int] | None:
        """Return the repository and the number in a pull request's URL, or None for another URL.

        A repository that was renamed is recognised by having a record of that number.
        """
        if not (found := split_pull_url(url.lower())):
            return None
        site, number = found.repository, found.number
        known: list[tuple[str, Container[int]]] = [
            *self._decisions.repositories.items(),
            *((name, seen.pulls) for name, seen in self.repositories.items()),
        ]
        if site not in dict(known):
            site = next((name for name, pulls in known if number in pulls), site)
        return site, number

    def endings_on(self, branch: str | None) -> dict[str, PendingClose]:
        """Return the drops and folds that the next submit of this branch carries out, by URL."""
        return {
            f"{name}/pull/{number}": decision.ending
            for name, pulls in self._decisions.repositories.items()
            for number, decision in pulls.items()
            if decision.ending and decision.ending.branch == branch
            if not self.repositories.get(name, Seen()).pull(number).closed
        }

    def trunks(self) -> set[str]:
        """Return every branch that this clone has seen as a trunk, on any remote."""
        every = self.repositories.values()
        names = {pull.trunk for seen in every for pull in seen.pulls.values()}
        return set(filter(None, names.union(seen.default_branch or "" for seen in every)))
