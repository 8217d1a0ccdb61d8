"""From a remote's URL to a forge."""

from collections.abc import Callable, Mapping
from pathlib import Path

from stacktool.errors import Denied, UsageError
from stacktool.forge.detection import detect_forge
from stacktool.forge.github.client import GitHub
from stacktool.forge.github.permissions import denial
from stacktool.forge.protocol import Forge
from stacktool.forge.remote import Remote, parse_remote
from stacktool.forge.tokens import Credential, Token, find_token, login_hint
from stacktool.progress import Progress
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
            f"stacktool.forge is {kind!r}, which is not a forge that stacktool supports",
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


def git_denial(remote: Remote, token: Callable[[], Token], action: str, need: str) -> Denied:
    """The error for what git was refused with that token."""
    error = denial(remote, token(), action, (), need)
    if remote.forge == "gitea":
        error.hint = login_hint(remote)
    return error


def _implied(remote: Remote, state_dir: Path | None, progress: Progress) -> str:
    if remote.api_override:
        return "gitea" if remote.api_override.endswith("/api/v1") else "github"
    if remote.is_cloud or not state_dir:
        return "github"
    return detect_forge(remote, state_dir, progress)
