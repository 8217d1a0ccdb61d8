"""From a remote's URL to a forge.

What a host runs decides which token may go there, so that question is asked without one. It is
asked once for each clone, and never of a host that GitHub runs.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from stacktool.errors import Denied, StacktoolError, UsageError
from stacktool.forge.github.client import GitHub
from stacktool.forge.github.permissions import denial, forbidden
from stacktool.forge.http import HttpClient, Response
from stacktool.forge.pacing import Pacer, TransientError
from stacktool.forge.protocol import Forge
from stacktool.forge.remote import ForgeKind, Remote, parse_remote
from stacktool.forge.tokens import Credential, Token, find_token, login_hint
from stacktool.progress import Progress
from stacktool.state_files import Cache
from stacktool.values import Value

_FORGES = ("github", "gitea")


class Connection(Value, frozen=True):
    forge: Forge
    remote: Remote
    token: Token


def connect(
    url: str,
    *,
    settings: Mapping[str, str],
    credential: Credential,
    progress: Progress,
    state_dir: Path | None = None,
) -> Connection:
    """`settings` is the user's git config, with keys in lower case.

    With a `state_dir` to keep the answer in, a host that is not known yet is asked what it runs.
    Nothing else here makes a request.
    """
    kind = settings.get("stacktool.forge", "").lower()
    if kind and kind not in _FORGES:
        raise UsageError(
            f"stacktool.forge is {kind!r}, which stacktool does not support",
            hint=f"Set it to {' or '.join(_FORGES)}, or unset it.",
        )
    remote = parse_remote(
        url,
        api_url=settings.get("stacktool.apiurl"),
        allow_http=settings.get("stacktool.allowhttp", "").lower() in ("true", "yes", "on", "1"),
    )
    if (kind or _implied(remote, state_dir, progress)) == "gitea" and not remote.is_cloud:
        # GitHub's users need not wait for this import.
        from stacktool.forge.gitea.client import Gitea

        remote = remote.on_gitea()
        token = find_token(remote, credential)
        return Connection(Gitea(remote, lambda: token, progress), remote, token)
    token = find_token(remote, credential)
    return Connection(GitHub(remote, lambda: token, progress), remote, token)


def git_denial(
    remote: Remote, token: Callable[[], Token], action: str, said: Sequence[str], need: str
) -> Denied:
    """The error for what git was refused with that token."""
    if remote.forge != "gitea":
        return forbidden(remote, token(), action, said, need)
    error = denial(remote, token(), action, said, need)
    error.hint = login_hint(remote)
    return error


def _implied(remote: Remote, state_dir: Path | None, progress: Progress) -> str:
    if remote.api_override:
        return "gitea" if remote.api_override.endswith("/api/v1") else "github"
    if remote.is_cloud or not state_dir:
        return "github"
    return detect_forge(remote, state_dir, progress)


class _Known(msgspec.Struct):
    sites: dict[str, ForgeKind] = {}


class _Version(msgspec.Struct):
    version: str = ""
    message: str = ""


def detect_forge(remote: Remote, state_dir: Path, progress: Progress) -> ForgeKind:
    cache = Cache(state_dir / "forges.json", _Known)
    sites = cache.value.sites
    if remote.origin not in sites:
        sites[remote.origin] = "gitea" if _is_gitea(_probe(remote, progress)) else "github"
        cache.offer()
    return sites[remote.origin]


def _probe(remote: Remote, progress: Progress) -> Response:
    url = f"{remote.origin}{remote.root}/api/v1/version"

    def attempt() -> Response:
        response = transport.visit(url)
        if response.status >= 500 or response.status in (408, 429):
            raise TransientError(f"{remote.authority} answered {response.status}")
        return response

    with closing(HttpClient(url, None, progress)) as transport:
        return Pacer(progress).retry(attempt)


def _is_gitea(response: Response) -> bool:
    try:
        reply = msgspec.json.decode(response.body, type=_Version)
    except (ValueError, msgspec.DecodeError):
        return False
    # A server that shows nothing to visitors still refuses in words of its own.
    return bool(reply.version) if response.status == 200 else "signed in user" in reply.message


def anonymous_status(url: str, progress: Progress) -> int | None:
    """None if there is no answer."""
    with closing(HttpClient(url, None, progress)) as transport:
        try:
            return transport.visit(url).status
        except (TransientError, StacktoolError):
            return None
