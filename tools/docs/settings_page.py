"""settings.md: every setting, from the code that reads it."""

import ast
import inspect
import json
from collections.abc import Iterator, Mapping
from typing import Any, get_args, get_origin

import msgspec

from stacktool.policy.config import Policy
from stacktool.workspace.settings import GIT_SETTINGS

_HEADING = """\
<!-- Written by `make docs` from the settings' own code. Change that, and not this page. -->

# Settings

## Your git config

Set these with `git config`. A flag overrides them.

{personal}
Where these are not set, `remote_name`, `reviewer`, `label` and `proxy` are read from ghstack's
`~/.ghstackrc`, or from the file that `GHSTACKRC_PATH` names.

## The team's policy

The optional file `.github/stacktool.toml` is always read from trunk. Save it as UTF-8. If it has
an unknown key or a wrong value, nothing lands until that is fixed.

In the names of checks and labels, `*` and `?` are wildcards. A job of GitHub Actions can be named
as `JOB` or as `WORKFLOW / JOB`.
"""


def settings_page() -> str:
    rows = [f"| `{key}` | {text} |" for key, text in GIT_SETTINGS.items()]
    personal = "\n".join(["| Key | Means |", "|---|---|", *rows, ""])
    return "\n".join([_HEADING.format(personal=personal), *_tables(Policy, ())])


def _tables(kind: type[msgspec.Struct], path: tuple[str, ...]) -> Iterator[str]:
    """The section of the TOML table at `path`, and then those of the tables inside it."""
    meanings = _meanings(kind)
    fields = sorted(msgspec.structs.fields(kind), key=lambda one: list(meanings).index(one.name))
    if path:
        yield f"### [{'.'.join(path)}]\n"
        rows = [f"| `{one.name}` | {_default(one)} | {meanings[one.name]} |" for one in fields]
        yield "\n".join(["| Key | Default | Means |", "|---|---|---|", *rows, ""])
    for one in fields:
        name = (one.name, "NAME") if get_origin(one.type) is Mapping else (one.name,)
        for inner in (one.type, *get_args(one.type)):
            if isinstance(inner, type) and issubclass(inner, msgspec.Struct):
                yield from _tables(inner, (*path, *name))


def _meanings(kind: type[msgspec.Struct]) -> dict[str, str]:
    """The docstring of each field, with a class's own fields before those that it inherits."""
    found = {}
    for base in kind.__mro__[: kind.__mro__.index(msgspec.Struct)]:
        [definition] = ast.parse(inspect.getsource(base)).body
        for field, after in zip(definition.body, [*definition.body[1:], None], strict=True):
            if isinstance(field, ast.AnnAssign):
                if not isinstance(after, ast.Expr):
                    raise LookupError(f"{base.__name__}.{field.target.id} needs a docstring")
                found[field.target.id] = " ".join(after.value.value.split())
    return found


def _default(field: Any) -> str:
    if field.required:
        return "required"
    is_shown = isinstance(field.default, str | int)
    return f"`{json.dumps(field.default)}`" if is_shown else ""
