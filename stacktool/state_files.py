"""State files that hold a version, and are replaced in one step.

The standard library writes them, because messages and paths can hold bytes that are not UTF-8,
which msgspec will not encode. msgspec still checks what is read.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from stacktool.errors import Refused
from stacktool.values import Value

VERSION = 1

T = TypeVar("T", bound=Value)


class Newer(Refused):
    """A later release wrote the file."""


class Damaged(Refused):
    """The file is not one that stacktool wrote."""


def decode_state(data: bytes, kind: type[T], name: str, if_damaged: str = "") -> T:
    """Parse a state file's JSON as `kind`, or raise `Newer` or `Damaged`."""
    try:
        document = json.loads(data)
        if (version := document["version"]) > VERSION:
            raise Newer(
                f"a newer release of stacktool wrote {name}",
                details=[f"It has version {version}, and this stacktool reads {VERSION}."],
                hint="Upgrade stacktool, or delete that file.",
            )
        return msgspec.convert(document, kind, str_keys=True)
    except (ValueError, TypeError, KeyError, RecursionError, msgspec.ValidationError) as error:
        hint = f"Delete it. Your branches are as they were. {if_damaged}"
        cause = "It has no version." if isinstance(error, KeyError) else str(error)
        raise Damaged(f"{name} is damaged", details=[cause], hint=hint) from None


def encode_state(state: Value | dict[str, object]) -> str:
    """Return the JSON of a state file, with the format's version."""
    return json.dumps({"version": VERSION, **msgspec.to_builtins(state)}, indent=2) + "\n"


def load_state(path: Path, kind: type[T], *, if_damaged: str = "") -> T | None:
    """Read a state file as `kind`, or return None if it does not exist."""
    try:
        return decode_state(path.read_bytes(), kind, str(path), if_damaged)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise Damaged(
            f"{path} cannot be read",
            details=[error.strerror or str(error)],
            hint=f"Make it a file that you can read, or delete it. {if_damaged}",
        ) from None


def save_state(path: Path, state: Value) -> None:
    """Write a state file in one step, so that no reader sees half of it."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.tmp")
    draft.write_text(encode_state(state), encoding="ascii")
    draft.replace(path)


class Cache(Generic[T]):
    """A file that only saves work. A damaged one starts anew, and a newer one is left alone."""

    def __init__(self, path: Path, kind: type[T]) -> None:
        self._path, self._is_newer = path, False
        self._stamp, self.value = self._modified(), kind()
        try:
            self.value = load_state(path, kind) or self.value
        except (Newer, Damaged) as error:
            self._is_newer = isinstance(error, Newer)
        self._saved = self._contents()

    def save(self) -> None:
        """Write the value if it has changed, unless a newer release wrote the file."""
        if not self._is_newer and (state := self._contents()) != self._saved:
            save_state(self._path, self.value)
            self._saved, self._stamp = state, self._modified()

    def offer(self) -> None:
        """Save without the clone's lock, unless the file has changed meanwhile. Ignore errors."""
        with suppress(OSError):
            if self._modified() == self._stamp:
                self.save()

    def _contents(self) -> str:
        """Return the value as compact JSON, which is quicker to compare than the file's form."""
        return json.dumps(msgspec.to_builtins(self.value))

    def _modified(self) -> int | None:
        return self._path.stat().st_mtime_ns if self._path.is_file() else None
