"""Signs in as a GitHub App: its key signs a JWT, which buys a token for an installation."""

import threading
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from functools import partial
from itertools import count

import jwt
import msgspec

from stacktool import clock
from stacktool.errors import UsageError
from stacktool.forge.github.api import Api
from stacktool.forge.github.remote import GitHubRemote
from stacktool.forge.tokens import Token
from stacktool.progress import Progress

_RENEW_BEFORE = 600
"""A token with fewer seconds left is renewed, since git's copy must outlast a long fetch."""
_PAGE = 100


class _Grant(msgspec.Struct):
    token: str
    expires_at: datetime


class _Installation(msgspec.Struct):
    id: int
    suspended_at: str | None = None


class _Repository(msgspec.Struct):
    full_name: str
    archived: bool = False


class _Repositories(msgspec.Struct):
    repositories: list[_Repository]


class App:
    """A GitHub App, which lists where it is installed and gets tokens for those installations."""

    def __init__(self, remote: GitHubRemote, app_id: str, key: bytes, progress: Progress) -> None:
        """Check the private key, without a request. Only the host of `remote` is used."""
        self._remote, self._id, self._key, self._progress = remote, app_id, key, progress
        self._api = Api(remote, self._jwt, progress)
        self._grants: dict[int, _Grant] = {}
        self._lock = threading.Lock()
        self._jwt()

    def token(self, installation: int) -> Token:
        """Return a token for the installation, from the cache unless that is about to expire."""
        with self._lock:
            grant = self._grants.get(installation)
            if not grant or grant.expires_at.timestamp() - clock.now() < _RENEW_BEFORE:
                reply = self._api.call("POST", f"/app/installations/{installation}/access_tokens")
                grant = self._api.expect(reply, _Grant, f"sign in to installation {installation}")
                self._grants[installation] = grant
        return Token(grant.token, "the App's installation")

    def forget(self, installation: int) -> None:
        """Drop the installation's cached token, which may be revoked or lack a new permission."""
        with self._lock:
            self._grants.pop(installation, None)

    def installations(self) -> list[int]:
        """Return the ids of the App's installations that are not suspended."""
        first = self._api.call("GET", f"/app/installations?per_page={_PAGE}")
        found = self._api.items(first, _Installation, "list the App's installations")
        return [installation.id for installation in found if not installation.suspended_at]

    def repositories(self, installation: int) -> Iterator[str]:
        """Yield `OWNER/NAME` for each repository of the installation that is not archived."""
        with closing(Api(self._remote, partial(self.token, installation), self._progress)) as api:
            for page in count(1):
                reply = api.call("GET", f"/installation/repositories?per_page={_PAGE}&page={page}")
                listed = api.expect(reply, _Repositories, "list the App's repositories")
                yield from (one.full_name for one in listed.repositories if not one.archived)
                if reply.next_page is None:
                    return

    def close(self) -> None:
        self._api.close()

    def _jwt(self) -> Token:
        """Sign a new short-lived JWT, with which the App itself makes requests."""
        # The JWT is backdated, and short of the ten minutes allowed, in case the clocks disagree.
        claims = {"iss": self._id, "iat": int(clock.now()) - 60, "exp": int(clock.now()) + 480}
        try:
            return Token(jwt.encode(claims, self._key, "RS256"), "the App's id and private key")
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise UsageError(
                "the App's private key is not an unencrypted RSA key in PEM form",
                hint="Generate one on the App's settings page, and give that file as it is.",
            ) from None
