"""YAML as nodes and not as values: nodes know their line, and `no` or `007` stays text."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from stacktool.errors import UsageError
from stacktool.policy.files import broken, tidy

if TYPE_CHECKING:
    from yaml import Node

T = TypeVar("T")


def read_yaml(text: str, path: str, interpret: "Callable[[Node | None], T]") -> T:
    """YAML forbids indenting with tabs, so those are read at the first width that makes sense."""
    text = tidy(text)
    errors = []
    for width in (2, 4, 8) if "\t" in text else (2,):
        try:
            return interpret(_compose(text.expandtabs(width), path))
        except UsageError as error:
            errors.append(error)
    raise errors[0]


def _compose(text: str, path: str) -> "Node | None":
    import yaml

    try:
        root: Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        is_glob = error.context == "while scanning an alias"
        problem = "a value that starts with `*` needs quotes" if is_glob else error.problem
        raise broken(path, line, f"this is not valid YAML: {problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise broken(path, None, "this is not valid YAML.") from None
    return root
