"""Which kind of forge a host runs.

The answer decides which token may go there, so the question is asked without one. It is asked once
for each clone, and never of a host that GitHub runs.
"""

import os
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from stacktool.forge.http import Response, Transport
from stacktool.forge.pacing import Pacer, Setback
from stacktool.forge.remote import ForgeKind, Remote
from stacktool.progress import Progress

VERSION = 1


class _Header(msgspec.Struct):
    version: int


class _Known(_Header):
    sites: dict[str, ForgeKind] = {}


class _Version(msgspec.Struct):
    version: str = ""
    message: str = ""


def detect_forge(remote: Remote, state_dir: Path, progress: Progress) -> ForgeKind:
    path = state_dir / "forges.json"
    known, is_newer = _Known(VERSION), False
    with suppress(OSError, ValueError, msgspec.DecodeError):
        saved = path.read_bytes()
        is_newer = msgspec.json.decode(saved, type=_Header).version > VERSION
        known = known if is_newer else msgspec.json.decode(saved, type=_Known)
    if remote.origin not in known.sites:
        known.sites[remote.origin] = "gitea" if _is_gitea(_probe(remote, progress)) else "github"
        if not is_newer:
            _save(path, known)
    return known.sites[remote.origin]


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


def _save(path: Path, known: _Known) -> None:
    """A clone that cannot be written to asks again."""
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.tmp")
        draft.write_bytes(msgspec.json.encode(known))
        draft.replace(path)
