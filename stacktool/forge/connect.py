"""Connects to the forge behind a remote's URL.

Which forge a host runs decides which token may go there, so that question is asked without one. It
is asked once for each clone, and never of a host that a forge's own makers run.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from stacktool.errors import Denied, StacktoolError, UsageError
from stacktool.forge.guarded import Forge, guard_client
from stacktool.forge.http import HttpClient, Response
from stacktool.forge.pacing import Pacer, TransientError
from stacktool.forge.registry import AnyKind, default_kind, kind_hosting, kinds
from stacktool.forge.remote import Address, Remote
from stacktool.forge.sites import Site
from stacktool.forge.tokens import Credential, NoToken, Token, find_token
from stacktool.forge.urls import locate
from stacktool.progress import Progress
from stacktool.stack.scope import Scope
from stacktool.state_files import Cache
from stacktool.values import Value


class Connection(Value, frozen=True):
    """A forge, with the repository and the token that it was opened for."""

    forge: Forge
    remote: Remote
    get_token: Callable[[], Token]

    @property
    def token(self) -> Token:
        return self.get_token()

    def token_for_git(self) -> str | None:
        """Return the token for git to send, or None if `stacktool.apiUrl` is on another host."""
        return None if self.remote.git_site else self.token.value

    def git_denial(self, action: str, said: Sequence[str], need: str) -> Denied:
        """Return the error for a fetch or push that the server refused to this token."""
        return self.remote.git_denial(self.get_token, action, said, need)


def connect(
    url: str,
    *,
    settings: Mapping[str, str],
    credential: Credential,
    progress: Progress,
    state_dir: Path | None = None,
    scope: Scope | None = None,
    token: Callable[[], Token] | None = None,
) -> Connection:
    """Work out which forge a remote's URL leads to, find a token for it, and open its client.

    `settings` is the user's git config, with keys in lower case. Writes are held to `scope`, which
    is empty by default. `token` replaces the user's own, and may renew itself.

    With a `state_dir` to keep the answer in, a host that is not known yet is asked what it runs.
    Nothing else here makes a request.
    """
    kind, remote = identify_forge(url, settings, progress, state_dir)
    token = token or _users_token(remote, credential)
    forge = guard_client(remote, kind.open_client(remote, token, progress), scope or Scope())
    return Connection(forge, remote, token)


def identify_forge(
    url: str, settings: Mapping[str, str], progress: Progress, state_dir: Path | None
) -> tuple[AnyKind, Remote]:
    """Return the kind of forge that a remote's URL leads to, and the repository there.

    This needs no token. The arguments are those of `connect`.
    """
    named = settings.get("stacktool.forge", "").lower()
    if named and named not in kinds():
        raise UsageError(
            f"stacktool.forge is {named!r}, which stacktool does not support",
            hint=f"Set it to {' or '.join(kinds())}, or unset it.",
        )
    address = locate(
        url,
        api_url=settings.get("stacktool.apiurl"),
        allow_http=settings.get("stacktool.allowhttp", "").lower() in ("true", "yes", "on", "1"),
    )
    kind = kind_hosting(address.site) or kinds().get(named) or _infer(address, state_dir, progress)
    return kind, kind.remote.parse(address)


def _users_token(remote: Remote, credential: Credential) -> Callable[[], Token]:
    """Find the user's token for the remote now, and return a function that gives it."""
    token = find_token(remote.web_url, remote.token_sources(), credential)
    if token is None:
        raise NoToken(f"no token found for {remote.authority}", hint=remote.login_hint)
    return lambda: token


def _infer(address: Address, state_dir: Path | None, progress: Progress) -> AnyKind:
    """Tell which forge runs at the address, by its API's URL or else by asking the host."""
    if api_url := address.api_url:
        claiming = (kind for kind in kinds().values() if kind.remote.is_api_url(api_url))
        return next(claiming, default_kind())
    if not state_dir:
        return default_kind()
    # A URL that names no repository is refused before its host is asked anything.
    address.split_path()
    return detect_forge(address.site, state_dir, progress)


class _Detected(msgspec.Struct):
    """The contents of `forges.json`: the name of the forge that runs at each origin."""

    sites: dict[str, str] = {}


def detect_forge(site: Site, state_dir: Path, progress: Progress) -> AnyKind:
    """Ask the site which forge it runs, without a token, unless `state_dir` has the answer."""
    cache = Cache(state_dir / "forges.json", _Detected)
    sites = cache.value.sites
    if sites.get(site.origin) not in kinds():
        sites[site.origin] = _probe(site, progress).remote.forge
        cache.offer()
    return kinds()[sites[site.origin]]


def _probe(site: Site, progress: Progress) -> AnyKind:
    """Send each forge's probe to the site, and return the forge that recognises its response."""
    for kind in kinds().values():
        if path := kind.remote.probe_path:
            response = _get_anonymously(site, path, progress)
            if kind.remote.answers_probe(response.status, response.body):
                return kind
    return default_kind()


def _get_anonymously(site: Site, path: str, progress: Progress) -> Response:
    """GET a path without a token, trying again while the server is busy or failing."""

    def attempt() -> Response:
        """Send the GET once, and raise for a response that is worth another try."""
        response = http.visit(site.origin + path)
        if response.status >= 500 or response.status in (408, 429):
            raise TransientError(f"{site.authority} answered {response.status}")
        return response

    with closing(HttpClient(site.origin, None, progress)) as http:
        return Pacer(progress).retry(attempt)


def anonymous_status(url: str, progress: Progress) -> int | None:
    """None if there is no answer."""
    with closing(HttpClient(url, None, progress)) as http:
        try:
            return http.visit(url).status
        except (TransientError, StacktoolError):
            return None
