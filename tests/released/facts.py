"""Prints what users can rely on in the stacktool of the current folder, one fact to a line.

A later release may add facts, and may lose none. Everything is read off the code, and what has
moved between releases is found by its name, wherever it is.
"""

import ast
import contextlib
import io
import json
import re
from importlib import import_module
from itertools import combinations
from pathlib import Path

import stacktool
from stacktool.cli.invocation import INTERRUPTED, Invocation
from stacktool.errors import StacktoolError
from tools.docs.interface import command_line, commands, required_by_type, result_schema, schema_of

PACKAGE = Path(stacktool.__file__).parent
SOURCES = {
    path: path.read_text()
    for path in PACKAGE.rglob("*.py")
    if "sandbox" not in path.relative_to(PACKAGE).parts
}


def module_with(name):
    pattern = re.compile(rf"^(?:class|def) {name}\(", re.MULTILINE)
    [path] = [path for path, text in SOURCES.items() if pattern.search(text)]
    module = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    return import_module(module)


def command_facts(name, command):
    yield f"command {name}"
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        if one in arguments:
            where = f"argument {arguments.index(one) + 1} of {name}"
            yield from parameter_facts(where, one)
            continue
        for flags in (one.opts, one.secondary_opts):
            yield from (f"flag {name} {a} is {b}" for a, b in combinations(sorted(flags), 2))
            for flag in flags:
                where = f"flag {name} {flag}"
                yield f"{where} takes {'no' if one.is_flag else 'a'} value"
                yield from parameter_facts(where, one)
    needed = sum(one.required for one in command.params)
    yield from (f"command {name} needs at most {count} values" for count in range(needed, 4))


def parameter_facts(where, parameter):
    yield where
    yield from (f"{where} takes {choice}" for choice in getattr(parameter.type, "choices", ()))
    if parameter.multiple or parameter.nargs == -1:
        yield f"{where} can be repeated"
    if parameter.default:
        yield f"{where} defaults to {parameter.default}"
    if parameter.envvar:
        yield f"{where} reads {parameter.envvar}"


def schema_facts(where, schema, is_output):
    """A reader of JSON counts on what a field never is, and a writer of settings does not."""
    yield where
    choices = schema.get("anyOf", [schema])
    if is_output and all(choice.get("type") != "null" for choice in choices):
        yield f"{where} is never null"
    if "default" in schema:
        yield f"{where} defaults to {json.dumps(schema['default'])}"
    for choice in choices:
        yield from (f"{where} can be {json.dumps(value)}" for value in choice.get("enum", ()))
        if choice.get("type", "null") != "null":
            yield f"{where} can be any {choice['type']}"
        parts = {f".{name}": one for name, one in choice.get("properties", {}).items()}
        parts |= {f"[{index}]": one for index, one in enumerate(choice.get("prefixItems", ()))}
        parts |= {"[]": choice.get("items"), ".*": choice.get("additionalProperties")}
        for step, part in parts.items():
            if part:
                yield from schema_facts(where + step, part, is_output)
        if is_output:
            yield from (f"{where}.{name} is always there" for name in choice.get("required", ()))


def error_facts(kind=StacktoolError):
    yield f"exit status {kind.exit_status} is {kind.kind}"
    for subclass in kind.__subclasses__():
        yield from error_facts(subclass)


def envelope_facts():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        Invocation("any", as_json=True).print_json(None, StacktoolError("any"))
    document = json.loads(printed.getvalue())
    yield f"json version {document['version']}"
    yield f"exit status {INTERRUPTED} is Ctrl-C"
    for prefix, fields in (("", document), ("error.", document["error"])):
        for name, value in fields.items():
            yield f"json {prefix}{name} is a {type(value).__name__}"


def bot_facts():
    syntax = module_with("parse_command")
    for verb in syntax._VERBS:
        yield f"comment {verb}"
        for action in syntax._parser(verb)._actions:
            for flag in action.option_strings or ["with words"]:
                yield f"comment {verb} {flag} takes {1 if action.nargs is None else action.nargs}"
                if not action.required:
                    yield f"comment {verb} {flag} is optional"
    web_app = module_with("web_app").web_app
    for route in web_app(*[None] * web_app.__code__.co_argcount).routes:
        yield from (f"route {method} {route.path}" for method in route.methods)


def spelled_facts():
    """Personal settings and variables are declared nowhere but in the strings that read them."""
    for text in SOURCES.values():
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                if re.fullmatch(r"stacktool\.[a-z]+", node.value):
                    yield f"git config {node.value}"
                elif re.fullmatch(r"(STACKTOOL|GH|GITHUB|GHSTACKRC|SSL)_[A-Z_]+", node.value):
                    yield f"variable {node.value}"


def facts():
    yield from command_facts("stacktool", command_line())
    for name, command in commands(command_line()):
        yield from command_facts(name, command)
        # A flag that asks for another kind of result takes nothing from the usual one.
        usual = {**result_schema(command), "required": [*required_by_type(command), []][0]}
        yield from schema_facts(f"json {name} $", usual, is_output=True)
    policy = schema_of(module_with("Policy").Policy, is_output=False)
    yield from schema_facts("policy $", policy, is_output=False)
    yield from envelope_facts()
    yield from bot_facts()
    yield from spelled_facts()
    yield from error_facts()


if __name__ == "__main__":
    assert PACKAGE.parent == Path.cwd(), f"{PACKAGE} was imported instead"
    print(*sorted(set(facts())), sep="\n")  # noqa: T201
