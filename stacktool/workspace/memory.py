"""What this clone last saw. It saves requests and settles doubts; losing it loses no work."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from stacktool.stack.descriptions import Text

VERSION = 1


class SeenPull(msgspec.Struct, omit_defaults=True):
    head: str = ""
    trunk: str = ""
    text: Text | None = None
    """The message that this clone last submitted or pulled."""
    source: str | None = None
    """The tree that this clone last submitted, for a commit that loses its trailers."""
    unconfirmed: list[str] = []
    """Trees that a submit set out to push, until the local trailer says so too."""
    native: bool = False
    """It was last submitted as a native stack, which the heads of a stack of one cannot show."""
    unregistered: bool = False
    """A submit set out to put it in a native stack, and has not got that far."""
    related: list[int] = []
    """The other pull requests that reading its stack turned out to need."""
    outdated: list[Text] = []
    """Messages that a pull or a checkout replaced. Another branch may still hold one."""
    left_out: bool = False
    """It was above what this clone checked out, so a pull does not take it for a new change."""

    def last_text(self, local: Text) -> Text | None:
        """`text`, unless `local` is an older copy, which would pass for a new edit beside it."""
        last = self.text
        is_stale = last and any(
            old.title == local.title != last.title
            or old.description == local.description != last.description
            for old in self.outdated
        )
        return None if is_stale else last


class Seen(msgspec.Struct, omit_defaults=True):
    viewer: str | None = None
    default_branch: str | None = None
    former_defaults: list[str] = []
    branch_prefix: str = "gh"
    pulls: dict[int, SeenPull] = {}
    own: list[int] = []
    """The pull requests that reading all the user's stacks last turned out to need."""

    def note_default(self, branch: str) -> None:
        if self.default_branch not in (None, branch, *self.former_defaults):
            self.former_defaults = [*self.former_defaults, self.default_branch or ""]
        self.default_branch = branch

    def pull(self, number: int) -> SeenPull:
        return self.pulls.setdefault(number, SeenPull())


class _Header(msgspec.Struct):
    version: int


class _File(_Header):
    repositories: dict[str, Seen] = {}


class Memory:
    def __init__(self, state_dir: Path, repository: str) -> None:
        self.repository = repository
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

    def trunks(self) -> set[str]:
        """Every branch that this clone has seen as a trunk, on any remote."""
        every = self._file.repositories.values()
        names = {pull.trunk for seen in every for pull in seen.pulls.values()}
        return set(filter(None, names.union(seen.default_branch or "" for seen in every)))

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

    def offer(self) -> None:
        """Save without the clone's lock: only if nobody else has since, and only if that works."""
        with suppress(OSError):
            if not self._path.exists() or self._path.read_bytes() == self._saved:
                self.save()
