"""What `status` last showed of each pull request, kept for `status --offline`."""

from collections.abc import Iterable

from stacktool import clock
from stacktool.commands.status.result import ChangeStatus
from stacktool.git.repository import Repository
from stacktool.stack.links import read_source
from stacktool.state_files import Cache
from stacktool.values import Value, field

_KEPT = 500


class Sighting(Value, frozen=True):
    """One change as `status` showed it, and when."""

    at: float
    source: str | None
    """The tree that the local commit had last submitted then. A later submit outdates the rest."""
    change: ChangeStatus


class _File(Value):
    pulls: dict[str, Sighting] = field(default_factory=dict)
    """By the pull request's URL."""


def read_sightings(repo: Repository) -> dict[str, Sighting]:
    """Return what `status` last showed of each pull request, by its URL."""
    return _cache(repo).value.pulls


def note_sightings(repo: Repository, changes: Iterable[ChangeStatus]) -> None:
    """Keep what `status` is about to show of the changes that have local commits."""
    cache, now = _cache(repo), clock.now()
    for change in changes:
        if change.url and change.commit:
            source = read_source(repo.objects.commit(change.commit).message)
            cache.value.pulls[change.url] = Sighting(now, source, change)
    newest = sorted(cache.value.pulls.items(), key=lambda item: item[1].at)[-_KEPT:]
    cache.value.pulls = dict(newest)
    cache.offer()


def _cache(repo: Repository) -> Cache[_File]:
    return Cache(repo.state_dir / "status.json", _File)
