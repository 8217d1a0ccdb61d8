"""Reads the public interface off the code: the commands, and the JSON that each prints.

tests/released also runs this on earlier releases, so it names no module that has moved since.
"""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import msgspec
import typer

from stacktool.cli.main import build_app

Schema = dict[str, Any]


def command_line() -> Any:
    return typer.main.get_command(build_app())


def commands(group: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each command that can be run, by its full name, such as `bot run`."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        elif not command.hidden:
            yield " ".join([*path, name]), command


def result_types(command: Any) -> list[type]:
    """The types that a command returns, and then their subtypes that its file names.

    A command imports its result for type checkers only, to start fast. So this reads the source.
    In the releases that tests/released reads, an inner `work` or `begin` returns the result.
    """
    function = inspect.unwrap(command.callback)
    body = ast.parse(textwrap.dedent(inspect.getsource(function)))
    inner = {node.name: node for node in ast.walk(body) if isinstance(node, ast.FunctionDef)}
    work = inner.get("work") or inner.get("begin") or inner[function.__name__]
    if not work.returns:
        raise LookupError(f"`{command.name}` must declare what it returns")
    imported = {
        alias.asname or alias.name: getattr(import_module(node.module), alias.name, None)
        for node in ast.walk(ast.parse(inspect.getsource(import_module(function.__module__))))
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
    }
    if (name := ast.unparse(work.returns).strip("'")) == "None":
        return []
    if not all(results := [imported.get(one) for one in name.split(" | ")]):
        raise LookupError(f"`{command.name}` must return types that its file imports: {name}")
    subtypes = (kind for result in results for kind in result.__subclasses__())
    return [*results, *(kind for kind in subtypes if kind in imported.values())]


def result_schema(command: Any) -> Schema:
    """The fields of a command's own. Those that only some of its results have are optional."""
    schemas = [schema_of(kind, is_output=True) for kind in result_types(command)]
    return {
        "type": "object",
        "properties": {name: one for s in schemas for name, one in s["properties"].items()},
        "required": [
            name
            for first in schemas[:1]
            for name in first["required"]
            if all(name in schema["required"] for schema in schemas)
        ],
    }


def required_by_type(command: Any) -> list[list[str]]:
    """For a command whose flags choose between results that share no field."""
    return [schema_of(kind, is_output=True)["required"] for kind in result_types(command)]


def schema_of(kind: type, *, is_output: bool) -> Schema:
    """In one piece, and without the names and docstrings of the classes, which are private."""
    [root], definitions = msgspec.json.schema_components([kind], ref_template="{name}")
    sparse = {struct.__name__ for struct in _structs() if struct.__struct_config__.omit_defaults}

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        node = definitions.get(node.get("$ref"), {}) | node
        private = {"$ref", "title", "description", *(["default"] if is_output else [])}
        schema = {
            key: {name: inlined(one) for name, one in value.items()}
            if key == "properties"
            else inlined(value)
            for key, value in node.items()
            if key not in private
        }
        if is_output and "properties" in node and node["title"] not in sparse:
            # msgspec describes what it accepts. It also writes the fields that have a default.
            schema["required"] = list(node["properties"])
        return schema

    schema: Schema = inlined(root)
    return schema


def _structs(base: type[msgspec.Struct] = msgspec.Struct) -> Iterator[type[msgspec.Struct]]:
    for struct in base.__subclasses__():
        yield struct
        yield from _structs(struct)
