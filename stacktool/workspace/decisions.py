"""What the user has decided about pull requests, and the forge does not know yet.

Nothing can rebuild this record. Without it a dropped change would land, so a command stops if
`decisions.json` cannot be read.
"""

from collections import defaultdict
from copy import deepcopy
from pathlib import Path

import msgspec

from stacktool.stack.commits import Identity
from stacktool.stack.rewrites import PendingClose
from stacktool.state_files import Damaged, Newer, load_state, save_changes
from stacktool.values import asdict

_IF_DAMAGED = (
    "This clone then forgets which pull requests you dropped, folded, imported or adopted, and "
    "which commits came from forks. So look at `stacktool status` before you submit or land, and "
    "close what you had dropped with `stacktool abandon PR`."
)


class ForkRevision(msgspec.Struct, frozen=True):
    """A revision of a fork's pull request that was made into a local commit."""

    patch: tuple[str, str]
    author: Identity
    files: dict[str, str]
    """The object id of each file that the revision changes, by path."""


class Decision(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What the user has decided about one pull request."""

    ending: PendingClose | None = None
    """Set if the change was dropped or folded, so that the next submit closes its pull request."""
    imported: bool = False
    """Whether `import` took the pull request in. After a submit, its `orig` branch says so too."""
    former: list[tuple[str, int, str]] = []
    """The fingerprints of the commits that the pull request had when it was imported."""
    adopted: bool = False
    """Whether the pull request is someone else's, and `submit --adopt` has taken it over."""
    from_fork: list[ForkRevision] = []
    """The fork's revisions that this clone has taken since `submit --trust` last named it."""
    left_out: bool = False
    """Whether the change was above what was checked out, so that `pull` does not add it."""
    native: bool = False
    """Whether the last submit was of a native stack, which a stack of one cannot show."""
    unregistered: bool = False
    """Whether a submit set out to put the pull request in a native stack, and did not finish."""


class _File(msgspec.Struct):
    repositories: dict[str, dict[int, Decision]]


class Decisions:
    """The clone's `decisions.json`, for all the repositories that its remotes lead to."""

    def __init__(self, state_dir: Path, *, disposable: bool = False) -> None:
        """With `disposable`, as in the bot's cache, a file that cannot be read starts anew."""
        self._path = state_dir / "decisions.json"
        self._every: dict[str, dict[int, Decision]] = {}
        self._disposable, saved = disposable, None
        try:
            saved = self._load()
            found = saved or _from_seen_json(state_dir / "seen.json")
        except (Damaged, Newer):
            if not disposable:
                raise
            found = _File({})
        self._loaded, self._has_file = found, saved is not None
        for repository, pulls in deepcopy(found).repositories.items():
            self.of(repository).update(pulls)

    def of(self, repository: str) -> dict[int, Decision]:
        """Return one repository's decisions by number.

        Indexing with a new number adds a blank one.
        """
        return self._every.setdefault(repository, defaultdict(Decision))

    @property
    def repositories(self) -> dict[str, dict[int, Decision]]:
        """The decisions that are not blank, by repository and number."""
        made = {
            repository: {number: one for number, one in pulls.items() if one != Decision()}
            for repository, pulls in self._every.items()
        }
        return {repository: pulls for repository, pulls in made.items() if pulls}

    def save(self, *, yields: bool = False) -> None:
        """Write what has changed, and keep what other commands have decided since."""
        now, loaded = _File(self.repositories), self._loaded
        if now != loaded or not self._has_file:
            save_changes(self._path, loaded, now, lambda: self._present(loaded), yields=yields)
            self._loaded, self._has_file = deepcopy(now), True

    def _present(self, loaded: _File) -> _File:
        """Return what the file holds now, or `loaded` if there is no file to keep."""
        return (None if self._disposable else self._load()) or loaded

    def _load(self) -> _File | None:
        return load_state(self._path, _File, if_damaged=_IF_DAMAGED)


class _SeenPull(Decision, forbid_unknown_fields=False):
    """Reads a decision's fields, and passes over the rest."""


class _SeenRepository(msgspec.Struct):
    pulls: dict[int, _SeenPull] = {}


class _SeenFile(msgspec.Struct):
    repositories: dict[str, _SeenRepository] = {}


def _from_seen_json(path: Path) -> _File:
    """Migrate the decisions that earlier releases kept in the cache, `seen.json`.

    `decisions.json` is always saved before the cache, even if it is empty. So a damaged cache
    without it may have held decisions, and stops the command too.
    """
    seen = load_state(path, _SeenFile, if_damaged=_IF_DAMAGED) or _SeenFile()
    return _File(
        {
            name: {number: Decision(**asdict(pull)) for number, pull in repository.pulls.items()}
            for name, repository in seen.repositories.items()
        }
    )
