"""What this clone last saw. It saves requests and settles doubts; losing it loses no work."""

from pathlib import Path

import msgspec

from stacktool.stack.commits import Identity
from stacktool.stack.descriptions import Text
from stacktool.stack.links import PULL_URL
from stacktool.stack.rewrites import Ending
from stacktool.state_files import Cache


class ForkRevision(msgspec.Struct, frozen=True):
    """A revision of a fork's pull request that was made into a local commit."""

    patch: tuple[str, str]
    author: Identity
    files: dict[str, str]
    """The object id of each file that it changes, by path."""


class SeenPull(msgspec.Struct, omit_defaults=True):
    head: str = ""
    trunk: str = ""
    text: Text | None = None
    """The message that this clone last submitted or pulled."""
    source: str | None = None
    """The tree that this clone last submitted, for a commit that loses its trailers."""
    unconfirmed: list[str] = []
    """Trees that a submit set out to push, until the local trailer says so too."""
    native: bool = False
    """It was last submitted as a native stack, which the heads of a stack of one cannot show."""
    unregistered: bool = False
    """A submit set out to put it in a native stack, and has not got that far."""
    related: list[int] = []
    """The other pull requests that reading its stack turned out to need."""
    outdated: list[Text] = []
    """Messages that a pull or a checkout replaced. Another branch may still hold one."""
    left_out: bool = False
    """It was above what this clone checked out, so a pull does not take it for a new change."""
    imported: bool = False
    """Until its first submit, only this clone knows. From then on its `orig` says so too."""
    former: list[tuple[str, int, str]] = []
    """The fingerprints of the commits that it had when it was imported."""
    adopted: bool = False
    """It is someone else's, and `submit --adopt` has taken it over."""
    from_fork: list[ForkRevision] = []
    """What this clone has taken from it since `submit --trust` last named it."""
    approved: bool = False
    """When `status` last looked."""
    closed: bool = False
    ending: Ending | None = None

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


class Memory(Cache[_File]):
    def __init__(self, state_dir: Path, repository: str) -> None:
        super().__init__(state_dir / "seen.json", _File)
        self.repository = repository
        self.seen = self.value.repositories.setdefault(repository, Seen())

    def pull_at(self, url: str) -> SeenPull:
        """For the commands that have no forge. A renamed repository is known by its numbers."""
        match = PULL_URL.fullmatch(url.lower())
        if not match:
            return SeenPull()
        site, number = match[1].rsplit("/", 2)[0], match[2]
        every = self.value.repositories
        knowing = (seen for seen in every.values() if int(number) in seen.pulls)
        seen = every.get(site) or next(knowing, None) or every.setdefault(site, Seen())
        return seen.pull(int(number))

    def ended_on(self, branch: str | None) -> set[int]:
        """The pull requests that a submit of this branch is still to close."""
        pulls = (pair for seen in self.value.repositories.values() for pair in seen.pulls.items())
        return {n for n, p in pulls if p.ending and p.ending.branch == branch and not p.closed}

    def trunks(self) -> set[str]:
        """Every branch that this clone has seen as a trunk, on any remote."""
        every = self.value.repositories.values()
        names = {pull.trunk for seen in every for pull in seen.pulls.values()}
        return set(filter(None, names.union(seen.default_branch or "" for seen in every)))
