"""Parses TOML into typed structs, with errors that name the line.

Neither tomllib nor msgspec knows where a value stood, so this walks the tables itself and keeps the
path of keys. A struct's `__post_init__` may raise `BadValue` to blame one of its keys.
"""

import re
import tomllib
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec

from stacktool.policy.files import NOT_UTF_8, STRAY_BYTE, broken, tidy, unknown_key

T = TypeVar("T", bound=msgspec.Struct)

_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


class BadValue(Exception):
    """A setting has a wrong value. `keys` lead to it, from the struct that raises this."""

    def __init__(self, problem: str, *keys: str) -> None:
        super().__init__(problem)
        self.problem = problem
        self.keys = keys


def parse_tables(text: str, kind: type[T], path: str) -> T:
    """Parse TOML `text` into the struct `kind`. Raise `UsageError` with `path` and a mistake's
    line.
    """
    text = tidy(text)
    try:
        return cast(T, _convert(tomllib.loads(text), kind, "the file"))
    except tomllib.TOMLDecodeError as error:
        problem, _, place = str(error).rpartition(" (at ")
        found = re.search(r"line (\d+)", place)
        line = int(found[1]) if found else text.rstrip().count("\n") + 1
        is_garbled = STRAY_BYTE in text.split("\n")[line - 1].partition("#")[0]
        problem = NOT_UTF_8 if is_garbled else f"this is not valid TOML. {problem}."
        raise broken(path, line, problem) from None
    except RecursionError:
        raise broken(path, None, "its values are nested too deeply.") from None
    except BadValue as error:
        raise broken(path, _line_of(error.keys, text), error.problem) from None


def _convert(value: object, kind: Any, name: str) -> object:
    """Convert a parsed TOML value to the type `kind`, or raise `BadValue` about `name`."""
    kind = _without_none(kind)
    is_struct = isinstance(kind, type) and issubclass(kind, msgspec.Struct)
    if not is_struct and not _is_mapping(kind):
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            wanted = _describe(kind)
            problem = f"must be {wanted}" if wanted else f"is wrong: {error}"
            raise BadValue(f"`{name}` {problem}.") from None
    if not isinstance(value, dict):
        raise BadValue(f"`{name}` must be a table{_example_table(kind) if is_struct else ''}.")
    if not is_struct:
        return {key: _convert_entry(key, item, get_args(kind)[1]) for key, item in value.items()}
    fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
    for key in value:
        if key not in fields:
            raise BadValue(_misplaced(key, kind) or unknown_key(key, fields), key)
    for key, field in fields.items():
        if field.required and key not in value:
            raise BadValue(f"`{name}` lacks the key `{key}`.")
    return kind(
        **{fields[key].name: _convert_entry(key, value[key], fields[key].type) for key in value}
    )


def _example_table(kind: type[msgspec.Struct]) -> str:
    """Return the end of an error that shows a struct's required keys as an inline table.

    It helps where a setting stands below a table of named entries, and so is taken for one of them.
    """
    keys = [f"{field.encode_name} = …" for field in msgspec.structs.fields(kind) if field.required]
    return f", as in `{{ {', '.join(keys)} }}`, or else be moved above this table" if keys else ""


def _convert_entry(key: str, value: object, kind: Any) -> object:
    """Convert the value of one key to `kind`, and add that key to the path of any `BadValue`."""
    texts = [key, *(value if isinstance(value, list) else [value])]
    if any(isinstance(text, str) and STRAY_BYTE in text for text in texts):
        raise BadValue(NOT_UTF_8, key)
    try:
        return _convert(value, kind, key)
    except BadValue as error:
        raise BadValue(error.problem, key, *error.keys) from None


def _misplaced(key: str, kind: type[msgspec.Struct]) -> str | None:
    """Say which table of `kind` an unknown key really belongs in, or return None if none has it."""
    for table in msgspec.structs.fields(kind):
        if key in getattr(_without_none(table.type), "__struct_encode_fields__", ()):
            return f"`{key}` belongs in the table `{table.encode_name}`."
    return None


def _without_none(kind: Any) -> Any:
    """Return `X` for the type `X | None`, and any other type as it is. TOML has no null."""
    if get_origin(kind) in (Union, UnionType):
        members = [member for member in get_args(kind) if member is not NoneType]
        return members[0] if len(members) == 1 else kind
    return kind


def _is_mapping(kind: Any) -> bool:
    """Tell whether a type is a mapping with key and value types, such as `Mapping[str, X]`."""
    origin = get_origin(kind)
    return isinstance(origin, type) and issubclass(dict, origin) and len(get_args(kind)) == 2


def _describe(kind: Any) -> str | None:
    """Say in words what a value of this type looks like in TOML, or else return None."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return cast(str | None, getattr(arguments[1], "description", None))
    if origin is Literal:
        return " or ".join(f'"{choice}"' for choice in arguments)
    if origin in (tuple, list, frozenset) and (item := _describe(arguments[0])):
        return f"a list in square brackets, and each item {item}"
    return _NOUNS.get(kind)


def _line_of(keys: tuple[str, ...], text: str) -> int | None:
    """Return the line of the first statement in `text` that defines the path `keys`, if any."""
    lines = text.split("\n")
    start = 1
    for end in range(1, len(lines) + 1):
        try:
            table: Any = tomllib.loads("\n".join(lines[:end]))
        except tomllib.TOMLDecodeError:
            continue  # The cut fell inside a value of several lines.
        for key in keys:
            table = table.get(key) if isinstance(table, dict) else None
        if table is not None:
            return start
        start = end + 1
    return None
