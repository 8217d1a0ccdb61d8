"""GitHub and GitHub Enterprise."""

from collections.abc import Callable

from stacktool.forge.github.remote import GitHubRemote
from stacktool.forge.protocol import Client
from stacktool.forge.registry import ForgeKind
from stacktool.forge.tokens import Token
from stacktool.progress import Progress


def _open_client(remote: GitHubRemote, token: Callable[[], Token], progress: Progress) -> Client:
    """Import and build the client for GitHub. This makes no request."""
    from stacktool.forge.github.client import GitHub

    return GitHub(remote, token, progress)


KIND = ForgeKind(GitHubRemote, _open_client)
