"""Gitea, and Forgejo as far as it kept the same API."""

from collections.abc import Callable

from stacktool.forge.gitea.remote import GiteaRemote
from stacktool.forge.protocol import Client
from stacktool.forge.registry import ForgeKind
from stacktool.forge.tokens import Token
from stacktool.progress import Progress


def _open_client(remote: GiteaRemote, token: Callable[[], Token], progress: Progress) -> Client:
    """Import and build the client for Gitea. This makes no request."""
    from stacktool.forge.gitea.client import Gitea

    return Gitea(remote, token, progress)


KIND = ForgeKind(GiteaRemote, _open_client)
