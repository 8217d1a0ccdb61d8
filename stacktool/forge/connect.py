"""From a remote's URL to a forge, without making a request."""

from collections.abc import Mapping
from dataclasses import dataclass

from stacktool.errors import UsageError
from stacktool.forge.github.client import GitHub
from stacktool.forge.protocol import Forge
from stacktool.forge.remote import Remote, parse_remote
from stacktool.forge.tokens import Credential, Token, find_token
from stacktool.progress import Progress

_FORGES = {"github": GitHub}


@dataclass(frozen=True, slots=True)
class Connection:
    forge: Forge
    remote: Remote
    token: Token


def connect(
    url: str, *, settings: Mapping[str, str], credential: Credential, progress: Progress
) -> Connection:
    """`settings` is the user's git config, with keys in lower case."""
    kind = settings.get("stacktool.forge") or "github"
    if kind.lower() not in _FORGES:
        raise UsageError(
            f"stacktool.forge is {kind!r}, which is not a forge that stacktool supports",
            hint=f"Set it to {' or '.join(_FORGES)}, or unset it.",
        )
    remote = parse_remote(
        url,
        api_url=settings.get("stacktool.apiurl"),
        allow_http=settings.get("stacktool.allowhttp", "").lower() in ("true", "yes", "on", "1"),
    )
    token = find_token(remote, credential)
    return Connection(_FORGES[kind.lower()](remote, lambda: token, progress), remote, token)
