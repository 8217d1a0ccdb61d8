"""Matches wildcards, by tracking every position in the text that the pattern so far can end at.

A regular expression would backtrack without bound on `*a*a*a*b`, and costs more to compile than a
large CODEOWNERS file can afford. Brackets are always literal: job names are full of them.
"""

import re
from collections.abc import Collection, Iterable
from enum import Enum
from functools import lru_cache


class Wild(Enum):
    """The kinds of wildcard in a glob."""

    CHARACTER = "?"
    SEGMENT = "*"
    """Matches any run of characters that holds no slash."""
    ANYTHING = "**"


Glob = tuple[str | Wild, ...]

_TOKEN = re.compile(r"(\*+)|(\?)|\\([*?\\ ])|([^*?\\]+|\\)")


@lru_cache(maxsize=1024)
def name_glob(pattern: str) -> Glob:
    """Parse a glob in which `*` is any run, `?` any character, and a backslash escapes either."""
    return tuple(
        Wild.ANYTHING if stars else Wild.CHARACTER if mark else escaped or literal
        for stars, mark, escaped, literal in _TOKEN.findall(pattern)
    )


def matches(glob: Glob, text: str) -> bool:
    """Tell whether a parsed glob matches the whole of `text`."""
    ends = {0}
    for token in glob:
        if not (ends := ends_after(token, text, ends)):
            return False
    return len(text) in ends


def ends_after(token: str | Wild, text: str, starts: set[int]) -> set[int]:
    """Return the positions in `text` at which a token can end, if it begins at any of `starts`."""
    if isinstance(token, str):
        return {at + len(token) for at in starts if text.startswith(token, at)}
    if token is Wild.CHARACTER:
        return {at + 1 for at in starts if at < len(text)}
    first = min(starts, default=len(text) + 1)
    if token is Wild.ANYTHING:
        return set(range(first, len(text) + 1))
    ends = set(starts)
    for index in range(first, len(text)):
        if index in ends and text[index] != "/":
            ends.add(index + 1)
    return ends


def names(pattern: str, name: str) -> bool:
    """Tell whether `pattern` is `name` itself, or a glob that matches the whole of it."""
    return pattern == name or matches(name_glob(pattern), name)


def labels_matching(patterns: Collection[str], labels: Iterable[str]) -> list[str]:
    """Return the labels that any of these names or globs matches, in any letter case."""
    return [one for one in labels if any(names(p.casefold(), one.casefold()) for p in patterns)]
