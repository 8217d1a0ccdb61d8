"""What the readers of trunk's files share: one way to tidy their text, and one to complain."""

import re
from collections.abc import Iterable

from stacktool.errors import UsageError
from stacktool.stack.commits import encode, readable


def file_text(data: bytes) -> str:
    """Decode a file as editors save it. Windows PowerShell writes UTF-16 unasked."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", "replace")
    return readable(data.decode("utf-8", "surrogateescape"))


def tidy(text: str) -> str:
    """Undo what editors and web pages add: a byte order mark, CRs and no-break spaces."""
    text = file_text(encode(text)).removeprefix("\ufeff").replace("\u00a0", " ")
    return re.sub(r"\r+\n?", "\n", text)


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
