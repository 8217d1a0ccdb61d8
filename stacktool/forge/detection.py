"""What a host answers without a token, and so which kind of forge it runs.

That answer decides which token may go there, so the question is asked without one. It is asked once
for each clone, and never of a host that GitHub runs.
"""

from contextlib import closing
from pathlib import Path

import msgspec

from stacktool.errors import StacktoolError
from stacktool.forge.http import Response, Transport
from stacktool.forge.pacing import Pacer, Setback
from stacktool.forge.remote import ForgeKind, Remote
from stacktool.progress import Progress
from stacktool.state_files import Cache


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
            raise Setback(f"{remote.authority} answered {response.status}")
        return response

    with closing(Transport(url, None, progress)) as transport:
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
    with closing(Transport(url, None, progress)) as transport:
        try:
            return transport.visit(url).status
        except (Setback, StacktoolError):
            return None
