"""Parses `.github/merge_rules.yaml`, with the meanings that PyTorch's merge bot gives it."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from stacktool.errors import UsageError
from stacktool.policy.files import broken, read_yaml, unknown_key
from stacktool.policy.globs import Glob, Wild, matches
from stacktool.values import Value

if TYPE_CHECKING:
    from yaml import Node

MERGE_RULES_PATH = ".github/merge_rules.yaml"

_REQUIRED = ("name", "patterns", "approved_by")
_KEYS = (*_REQUIRED, "mandatory_checks_name", "ignore_flaky_failures")


class Approver(Value, frozen=True):
    """One name under `approved_by`, and the line that it stands on."""

    name: str
    """A login or `org/team`."""
    line: int


class MergeRule(Value, frozen=True):
    """Who may approve a change that touches only certain files, and which checks it then needs."""

    name: str
    included: tuple[Glob, ...]
    excluded: tuple[Glob, ...]
    approvers: tuple[Approver, ...]
    """With none listed, any writer's approval will do."""
    checks: tuple[str, ...]
    """The checks that must pass, as parts of their names."""

    def uncovered(self, paths: Iterable[str]) -> list[str]:
        """Return those of `paths` that the rule's patterns do not cover."""
        return [
            path
            for path in paths
            if not any(matches(glob, path) for glob in self.included)
            or any(matches(glob, path) for glob in self.excluded)
        ]


def parse_merge_rules(text: str) -> tuple[MergeRule, ...]:
    """Parse the text of `merge_rules.yaml`. Raise `UsageError` with the line of a mistake.

    Most repositories have no such file, and an empty text does not wait for PyYAML's import.
    """
    return _rules(read_yaml(text, MERGE_RULES_PATH)) if text else ()


def _rules(root: "Node | None") -> tuple[MergeRule, ...]:
    """Turn the root node of `merge_rules.yaml`, which must be a list, into its rules."""
    if root and root.tag.endswith(":map"):
        raise _fault(root, "the file must be a list of rules, each starting with `- name:`.")
    return tuple(_rule(node) for node in _items(root))


def _rule(node: "Node") -> MergeRule:
    """Turn one item of `merge_rules.yaml` into a rule, and refuse it if it lacks a required key."""
    fields = _fields(node)
    for key in _REQUIRED:
        if key not in fields or _is_null(fields[key]):
            raise _fault(node, f"this rule lacks `{key}`.")
    patterns = [_text(item) for item in _items(fields["patterns"])]
    return MergeRule(
        name=_text(fields["name"]),
        included=tuple(_glob(pattern) for pattern in patterns if pattern[0] != "-"),
        excluded=tuple(_glob(pattern[1:]) for pattern in patterns if pattern[0] == "-"),
        approvers=tuple(
            Approver(_text(item).removeprefix("@"), item.start_mark.line + 1)
            for item in _items(fields["approved_by"])
        ),
        checks=tuple(_text(item) for item in _items(fields.get("mandatory_checks_name"))),
    )


def _fields(node: "Node") -> dict[str, "Node"]:
    """Return the values of a rule's YAML mapping by key, and refuse an unknown or repeated key."""
    if not node.tag.endswith(":map") or isinstance(node.value, str):
        raise _fault(node, f"a rule must have the keys {', '.join(_REQUIRED)}.")
    fields: dict[str, Node] = {}
    for key, value in node.value:
        if _text(key) not in _KEYS:
            raise _fault(key, unknown_key(_text(key), _KEYS))
        if _text(key) in fields:
            raise _fault(key, f"this rule has `{_text(key)}` twice.")
        fields[_text(key)] = value
    return fields


def _items(node: "Node | None") -> list["Node"]:
    """Return the items of a YAML list. A null node has none, and any other is an error."""
    if node is None or _is_null(node):
        return []
    if not node.tag.endswith(":seq") or isinstance(node.value, str):
        raise _fault(node, "a list belongs here, with `- ` before each item.")
    return list(node.value)


def _text(node: "Node") -> str:
    """Return the text of a YAML scalar, and raise an error for a blank one or any other node."""
    if not isinstance(node.value, str) or not node.value.strip():
        raise _fault(node, "a name or a pattern belongs here. Put it in quotes.")
    return node.value.strip()


def _is_null(node: "Node") -> bool:
    """Tell whether a YAML node is null, as a key without a value is."""
    return bool(node.tag.endswith(":null"))


def _glob(pattern: str) -> Glob:
    """Parse a merge rule's file pattern into a glob that is anchored only at its start."""
    tokens = [
        Wild.SEGMENT if token == "*" else Wild.ANYTHING if token[0] == "*" else token
        for token in re.findall(r"\*+|[^*]+", pattern)
    ]
    return (*tokens, Wild.ANYTHING)


def _fault(node: "Node", problem: str) -> UsageError:
    """Return the error for a mistake in `merge_rules.yaml`, at the line of `node`."""
    return broken(MERGE_RULES_PATH, node.start_mark.line + 1, problem)
