"""Makes other people's text safe to print, so that it cannot control the terminal."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def printable(text: str) -> str:
    """Return `text` as one line, with each control character replaced by a visible mark."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def uncoloured(text: str) -> str:
    """Return a program's output without its ANSI colour codes."""
    return _COLOUR.sub("", text)
