"""Holds requests and replies to GitHub's published schemas.

Nobody can try GitHub itself in a test, so both the client and the sandbox answer to these.
"""

import json
import os
import re
from functools import cache
from pathlib import Path

import graphql
import jsonschema
import pytest

SOURCES = {
    "schema.graphql": "the npm package @octokit/graphql-schema",
    "openapi.json": "the npm package @octokit/openapi",
}
# Real routes that the copy of the description leaves out.
UNDESCRIBED = re.compile(
    r"/installation/repositories|/search/users|/repos/.+/git/blobs/[^/]+"
    r"|/repos/[^/]+/[^/]+/(environments.*|actions/(organization-)?secrets)"
)


def published(name):
    """The text of one of GitHub's schemas. Skips the test without it."""
    folder = os.environ.get("STACKTOOL_TEST_DATA")
    path = Path(folder or "", "github", name)
    if not (folder and path.exists()):
        pytest.skip(f"needs $STACKTOOL_TEST_DATA/github/{name}, from {SOURCES[name]}")
    return path.read_text("utf-8")


@cache
def github_schema():
    return graphql.build_schema(published("schema.graphql"), assume_valid=True, no_location=True)


@cache
def openapi():
    description = json.loads(published("openapi.json"))
    # It says that an installation's account is a user *and* an enterprise.
    account = description["components"]["schemas"]["installation"]["properties"]["account"]
    account["anyOf"] = account.pop("allOf", None) or account["anyOf"]
    return _plain_json_schema(description)


def check_call(call):
    """Checks one entry of `sandbox.traffic`, in both directions."""
    if call.kind == "graphql":
        check_document(call.document, call.variables)
    elif call.kind == "rest" and not UNDESCRIBED.fullmatch(call.path):
        check_request(call.method, call.path, call.query, call.body)
        if call.applied and not call.faulted and call.status is not None:
            check_reply(call.method, call.path, call.status, call.reply)


def check_traffic(traffic):
    for call in traffic:
        check_call(call)


def check_document(text, variables=None):
    """Checks a GraphQL document, and its variables if they are given."""
    operation = _valid_operation(text)
    if variables is not None:
        definitions = operation.variable_definitions or ()
        values = graphql.execution.get_variable_values(github_schema(), definitions, variables)
        assert not isinstance(values, list), f"{values} in {variables}"


def check_request(method, path, query=(), body=None):
    _, operation = find_operation(method, path)
    parameters = [_resolve(parameter) for parameter in operation.get("parameters", [])]
    known = {parameter["name"]: parameter for parameter in parameters if parameter["in"] == "query"}
    for name, value in dict(query).items():
        assert name in known, f"{method} {path} has no parameter {name}"
        choices = _resolve(known[name]["schema"]).get("enum")
        assert not choices or value in choices, f"{method} {path}: {name}={value}"
    described = _resolve(operation.get("requestBody", {}))
    if body is None:
        assert not described.get("required"), f"{method} {path} needs a body"
    elif body or described:
        assert described, f"{method} {path} takes no body"
        schema = described["content"]["application/json"]["schema"]
        _validate(body, schema, f"{method} {path}")
        if isinstance(body, dict) and (names := _resolve(schema).get("properties")):
            assert body.keys() <= names.keys(), f"{method} {path} has no {body.keys() - names}"


def check_reply(method, path, status, body):
    _, operation = find_operation(method, path)
    described = operation["responses"].get(str(status))
    label = f"{status} from {method} {path}"
    if described is None:
        # The description lists only some of the ways in which each route can fail.
        assert status >= 300, f"{label} is not described"
        assert status == 304 or isinstance(body["message"], str)
    elif content := _resolve(described).get("content", {}).get("application/json"):
        if body is not None:
            _validate(body, content["schema"], label)
    else:
        assert status >= 300 or body is None, f"{label} has no body"


def find_operation(method, path):
    """The path's template and its description. Of several, the most literal one."""
    path = re.sub(r"^/repositories/\d+", "/repos/owner/name", path.removeprefix("/api/v3"))
    for template, pattern in _templates():
        operation = openapi()["paths"][template].get(method.lower())
        if operation and pattern.fullmatch(path):
            return template, operation
    raise AssertionError(f"GitHub has no route {method} {path}")


@cache
def _valid_operation(text):
    document = graphql.parse(text)
    errors = graphql.validate(github_schema(), document)
    assert not errors, f"{[error.message for error in errors]} in\n{text}"
    return graphql.get_operation_ast(document)


@cache
def _templates():
    def part(match):
        # A workflow can also be named by its file.
        if match[1].endswith(("_id", "_number")) and match[1] != "workflow_id":
            return r"\d+"
        return ".+" if match[1] in ("branch", "ref", "path", "name", "basehead") else "[^/]+"

    templates = sorted(openapi()["paths"], key=lambda t: -len(re.sub(r"\{\w+\}", "", t)))
    return [(t, re.compile(re.sub(r"\{(\w+)\}", part, t.replace(".", r"\.")))) for t in templates]


def _resolve(node):
    while "$ref" in node:
        _, *steps = node["$ref"].split("/")
        node = openapi()
        for step in steps:
            node = node[step]
    return node


def _validate(value, schema, label):
    validator = jsonschema.Draft4Validator({**schema, "components": openapi()["components"]})
    error = jsonschema.exceptions.best_match(validator.iter_errors(value))
    assert error is None, f"{label}: {error.message[:300]} at {error.json_path}"


def _plain_json_schema(node):
    """Spells out `nullable`, and reads `oneOf` as `anyOf`, since GitHub's alternatives overlap."""
    if isinstance(node, list):
        return [_plain_json_schema(item) for item in node]
    if not isinstance(node, dict):
        return node
    plain = {
        "anyOf" if key == "oneOf" else key: _plain_json_schema(value) for key, value in node.items()
    }
    if plain.pop("nullable", None) is True:
        return {**_names(plain), "anyOf": [plain, {"type": "null"}]}
    return plain


def _names(schema):
    return (
        {"properties": {name: {} for name in schema["properties"]}}
        if "properties" in schema
        else {}
    )
