"""State files that hold a version, and are replaced in one step.

The standard library writes them, because messages and paths can hold bytes that are not UTF-8,
which msgspec will not encode. msgspec still checks what is read.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
from filelock import FileLock

from stacktool.errors import Refused
from stacktool.values import Value, asdict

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


def save_changes(
    path: Path, loaded: T, changed: T, load: Callable[[], T], *, yields: bool = False
) -> None:
    """Write what this command has changed in a file that other commands may have changed too.

    `loaded` is the content that it started from, and `load` reads the present one. Where both have
    changed the same field, this command wins unless it `yields`.
    """
    path.parent.mkdir(exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        winner, loser = (load(), changed) if yields else (changed, load())
        save_state(path, _merged(loaded, winner, loser))


def _merged(base: Any, winner: Any, loser: Any) -> Any:
    """Merge two versions of `base` key by key, through dicts and structs that are not frozen.

    None stands for a key that is absent.
    """
    if winner == base or loser == base:
        return loser if winner == base else winner
    kind = type(loser if winner is None else winner)
    is_record = issubclass(kind, Value) and not kind.__struct_config__.frozen
    if not (is_record or issubclass(kind, dict)):
        return winner
    sides = [kind() if side is None else side for side in (base, winner, loser)]
    if is_record:
        fields = [asdict(side) for side in sides]
        return kind(**{name: _merged(*(one[name] for one in fields)) for name in fields[0]})
    pairs = ((key, _merged(*(side.get(key) for side in sides))) for key in sides[2] | sides[1])
    return {key: value for key, value in pairs if value is not None}


class Cache(Generic[T]):
    """A file that only saves work. A damaged one starts anew, and a newer one is left alone."""

    def __init__(self, path: Path, kind: type[T]) -> None:
        self._path, self._kind, self._is_newer = path, kind, False
        self.value = self._load()
        self._saved = msgspec.to_builtins(self.value)

    def save(self, *, yields: bool = False) -> None:
        """Write what has changed in `value`, and keep what other commands have written since."""
        if not self._is_newer and (now := msgspec.to_builtins(self.value)) != self._saved:
            loaded = msgspec.convert(self._saved, self._kind)
            save_changes(self._path, loaded, self.value, self._load, yields=yields)
            self._saved = now

    def offer(self) -> None:
        """Save what a command that only reads has seen. It yields to others, and never fails."""
        with suppress(OSError):
            self.save(yields=True)

    def _load(self) -> T:
        """Read the file. One that is absent or cannot be read counts as empty."""
        try:
            return load_state(self._path, self._kind) or self._kind()
        except (Newer, Damaged) as error:
            self._is_newer = isinstance(error, Newer)
            return self._kind()
