"""What this clone last saw. It saves requests and settles doubts; losing it loses no work."""

import os
from pathlib import Path

import msgspec

from stacktool.stack.descriptions import Text

VERSION = 1


class SeenPull(msgspec.Struct, omit_defaults=True):
    head: str = ""
    trunk: str = ""
    text: Text | None = None
    """The message that this clone last submitted or pulled."""
    unconfirmed: list[str] = []
    """Trees that a submit set out to push, until the local trailer says so too."""
    related: list[int] = []
    """The other pull requests that reading its stack turned out to need."""


class Seen(msgspec.Struct, omit_defaults=True):
    viewer: str | None = None
    default_branch: str | None = None
    branch_prefix: str = "gh"
    pulls: dict[int, SeenPull] = {}

    def pull(self, number: int) -> SeenPull:
        return self.pulls.setdefault(number, SeenPull())


class _Header(msgspec.Struct):
    version: int


class _File(_Header):
    repositories: dict[str, Seen] = {}


class Memory:
    def __init__(self, state_dir: Path, repository: str) -> None:
        self._path = state_dir / "seen.json"
        self._file = _File(VERSION)
        self._is_newer = False
        self._saved = b""
        try:
            self._saved = self._path.read_bytes()
            self._is_newer = msgspec.json.decode(self._saved, type=_Header).version > VERSION
            if not self._is_newer:
                self._file = msgspec.json.decode(self._saved, type=_File)
        except (OSError, ValueError, msgspec.DecodeError):
            pass
        self.seen = self._file.repositories.setdefault(repository, Seen())

    def save(self) -> None:
        """Replace the file in one step, unless a later release wrote it."""
        data = msgspec.json.encode(self._file)
        if self._is_newer or data == self._saved:
            return
        self._path.parent.mkdir(exist_ok=True)
        draft = self._path.with_suffix(f".{os.getpid()}.tmp")
        draft.write_bytes(data)
        draft.replace(self._path)
        self._saved = data
