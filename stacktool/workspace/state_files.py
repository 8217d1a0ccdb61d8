"""State files that hold a version, and are replaced in one step.

The standard library writes them, because messages and paths can hold bytes that are not UTF-8,
which msgspec will not encode. msgspec still checks what is read.
"""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from stacktool.errors import Refused
from stacktool.values import Value

VERSION = 1

State = TypeVar("State")


class Damaged(Refused):
    """The file is not one that stacktool wrote."""


def load_state(path: Path, kind: type[State], *, if_damaged: str) -> State | None:
    try:
        document = json.loads(path.read_bytes())
        if document["version"] > VERSION:
            raise Refused(
                f"a newer release of stacktool wrote {path}",
                hint="Upgrade stacktool, or delete that file.",
            )
        return msgspec.convert(document, kind, str_keys=True)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError, msgspec.ValidationError) as error:
        raise Damaged(
            f"{path} is damaged",
            details=[str(error)],
            hint=f"Delete it. Your branches are as they were. {if_damaged}",
        ) from None


def save_state(path: Path, state: Value) -> None:
    path.parent.mkdir(exist_ok=True)
    draft = path.with_suffix(".tmp")
    document = {"version": VERSION, **msgspec.to_builtins(state)}
    draft.write_text(json.dumps(document, indent=1), encoding="ascii")
    draft.replace(path)
