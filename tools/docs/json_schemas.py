"""schemas/: a JSON Schema of what each command prints with `--json`, from its result's type."""

import json
from typing import Any

from stacktool.cli.invocation import INTERRUPTED, JSON_VERSION
from stacktool.errors import StacktoolError
from tools.docs.interface import Schema, command_line, commands, required_by_type, result_schema


def schemas() -> dict[str, str]:
    """Each file's text, by its name."""
    return {
        _file_name(name): _laid_out(_document(name, command)) + "\n"
        for name, command in commands(command_line())
        if _prints_json(command)
    }


def _prints_json(command: Any) -> bool:
    return any("--json" in one.opts for one in command.params)


def _file_name(command: str) -> str:
    return f"{command.replace(' ', '-')}.json"


def _document(name: str, command: Any) -> Schema:
    """A command's own fields are all there when it succeeds, and can be missing when it fails."""
    result, text = result_schema(command), {"type": "string"}
    errors = [StacktoolError, *StacktoolError.__subclasses__()]
    error = {
        "kind": {"enum": sorted({kind.kind for kind in errors})},
        "status": {"enum": sorted({INTERRUPTED, *(kind.exit_status for kind in errors)})},
        "message": text,
        "details": {"type": "array", "items": text},
        "hint": text,
    }
    always = {
        "version": {"const": JSON_VERSION},
        "command": {"const": name},
        "ok": {"type": "boolean"},
        "dry_run": {"type": "boolean"},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"stacktool {name} --json",
        "type": "object",
        "properties": {
            **always,
            "error": {"type": "object", "properties": error, "required": list(error)},
            **result["properties"],
        },
        "required": list(always),
        "if": {"properties": {"ok": {"const": True}}},
        "then": {"required": result["required"]}
        if result["required"] or not result["properties"]
        else {"anyOf": [{"required": names} for names in required_by_type(command)]},
        "else": {"required": ["error"]},
    }


def _laid_out(node: Any, indent: str = "") -> str:
    """JSON with each short value on one line, so that a field reads as one."""
    flat = json.dumps(node)
    if len(flat) <= 70 or not isinstance(node, dict | list):
        return flat
    inner = indent + "  "
    if isinstance(node, dict):
        lines = [f"{inner}{json.dumps(key)}: {_laid_out(one, inner)}" for key, one in node.items()]
    else:
        lines = [inner + _laid_out(one, inner) for one in node]
    return f"{flat[0]}\n" + ",\n".join(lines) + f"\n{indent}{flat[-1]}"
