"""The forges that stacktool knows. Each is a folder beside this file, which exports `KIND`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Generic, TypeVar

from stacktool.forge.protocol import Client
from stacktool.forge.remote import Remote
from stacktool.forge.sites import Site
from stacktool.forge.tokens import Token
from stacktool.progress import Progress

_FOLDERS = ("github", "gitea")
"""The first is assumed of a host that no other forge recognises."""

R = TypeVar("R", bound=Remote)


@dataclass(frozen=True)
class ForgeKind(Generic[R]):
    """What a forge's folder registers. Local commands load it too, so it imports no client yet."""

    remote: type[R]
    open_client: Callable[[R, Callable[[], Token], Progress], Client]
    """Imports and builds the client. That calls the token's function before each request."""


AnyKind = ForgeKind[Remote]


@cache
def kinds() -> Mapping[str, AnyKind]:
    """Return every known forge, by the name that `stacktool.forge` takes."""
    return {name: import_module(f"stacktool.forge.{name}").KIND for name in _FOLDERS}


def default_kind() -> AnyKind:
    """Return the forge that a host is taken to run if nothing shows another, which is GitHub."""
    return kinds()[_FOLDERS[0]]


def kind_hosting(site: Site) -> AnyKind | None:
    """Return the forge whose makers run this site, as for github.com. None for any other site."""
    return next((kind for kind in kinds().values() if kind.remote.hosted_site(site)), None)
