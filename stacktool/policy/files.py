"""Decodes the text files that stacktool reads, and words the error for a faulty settings file."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import webencodings

from stacktool.errors import UsageError

if TYPE_CHECKING:
    from yaml import Node


STRAY_BYTE = "\ufffd"
"""What `file_text` puts in place of a byte that is not UTF-8."""
NOT_UTF_8 = "this has a byte that is not UTF-8. Save the file as UTF-8."


def file_text(data: bytes) -> str:
    """Decode a file as UTF-8, or as UTF-16 if it has that byte order mark, with LF line ends.

    A stray byte becomes `STRAY_BYTE`, so one in a comment does no harm. The parsers of settings
    files refuse one anywhere else.
    """
    return plain_lines(webencodings.decode(data, "utf-8")[0])


def own_text(data: bytes, name: object) -> str:
    """Decode the file `name` that the user has typed, as `file_text` does, but refuse a stray byte.

    This text is about to be sent or committed, where a replaced letter would be lost for good.
    """
    try:
        return plain_lines(webencodings.decode(data, "utf-8", "strict")[0])
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"{name}:{line} has a byte that is not UTF-8", hint="Save it as UTF-8, and try again."
        ) from None


def plain_lines(text: str) -> str:
    """Return the text without a byte order mark, and with a line feed at the end of each line."""
    return re.sub(r"(?<!\r)\r++\n", "\n", text.removeprefix("\ufeff")).replace("\r", "\n")


def tidy(text: str) -> str:
    """Return the text with LF line ends, and spaces for the no-break ones that web pages have."""
    return plain_lines(text).replace("\u00a0", " ")


def broken(path: str, line: int | None, problem: str) -> UsageError:
    """Return the error for a `problem` in a settings file on trunk, at `line` if that is known."""
    return UsageError(
        f"{path}:{line}: {problem}" if line else f"{path}: {problem}",
        hint=f"Fix {path} on trunk. It is always read from there, never from your branch.",
    )


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """Return the choice that a mistyped `word` most resembles, or None if none is close."""
    import difflib

    return next(iter(difflib.get_close_matches(word.lower(), list(choices), n=1)), None)


def unknown_key(key: str, known: Iterable[str]) -> str:
    """Word the complaint about an unknown key, with the nearest known one or a list of them."""
    known = list(known)
    guess = nearest(key, known)
    advice = f"Did you mean `{guess}`?" if guess else f"The keys are {', '.join(known)}."
    return f"unknown key `{key}`. {advice}"


def read_yaml(text: str, path: str) -> "Node | None":
    """Parse a YAML settings file into nodes, or raise an error with the line and the cause.

    Unlike values, nodes know their line, and `no` or `007` stays text. None is an empty file.
    """
    import yaml

    text = tidy(text)
    if tab := re.search(r"(?m)^ *\t[ \t]*[^\s#]", text):
        line = text.count("\n", 0, tab.start()) + 1
        raise broken(path, line, "YAML does not allow a tab in the indentation. Use spaces.")
    # YAML allows a tab between the words of a line, and PyYAML does not.
    text = text.replace("\t", " ")
    try:
        root: Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark, is_glob = error.problem_mark, error.context == "while scanning an alias"
        problem = "a value that starts with `*` needs quotes" if is_glob else error.problem
        raise broken(
            path, mark.line + 1 if mark else None, f"this is not valid YAML: {problem}."
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise broken(path, line, f"this is not valid YAML: {error.reason}.") from None
    except RecursionError:
        raise broken(path, None, "this is not valid YAML: it is nested too deeply.") from None
    for token in yaml.scan(text) if STRAY_BYTE in text else ():
        if isinstance(token, yaml.ScalarToken) and STRAY_BYTE in token.value:
            raise broken(path, token.start_mark.line + 1, NOT_UTF_8)
    return root
