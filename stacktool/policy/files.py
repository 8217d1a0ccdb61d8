"""What the readers of trunk's files share: one way to tidy their text, and one to complain."""

import codecs
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

import webencodings

from stacktool.errors import UsageError

if TYPE_CHECKING:
    from yaml import Node


def _as_latin_1(error: UnicodeError) -> tuple[str, int]:
    """Settings files rely on how the first release read a byte that is not UTF-8."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error("latin-1", _as_latin_1)


def file_text(data: bytes) -> str:
    """Every file is decoded here, whether git or an API brought it."""
    return plain_lines(webencodings.decode(data, "utf-8", errors="latin-1")[0])


def plain_lines(text: str) -> str:
    """Without a byte order mark, and with line feeds for whatever ended its lines."""
    return re.sub(r"\r*\n|\r", "\n", text.removeprefix("\ufeff"))


def tidy(text: str) -> str:
    """Also undo the no-break spaces that come with text copied from a web page."""
    return plain_lines(text).replace("\u00a0", " ")


def broken(path: str, line: int | None, problem: str) -> UsageError:
    return UsageError(
        f"{path}:{line}: {problem}" if line else f"{path}: {problem}",
        hint=f"Fix {path} on trunk. It is always read from there, never from your branch.",
    )


def nearest(word: str, choices: Iterable[str]) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(word.lower(), list(choices), n=1)), None)


def unknown_key(key: str, known: Iterable[str]) -> str:
    known = list(known)
    guess = nearest(key, known)
    advice = f"Did you mean `{guess}`?" if guess else f"The keys are {', '.join(known)}."
    return f"unknown key `{key}`. {advice}"


# YAML as nodes and not as values: nodes know their line, and `no` or `007` stays text.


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
