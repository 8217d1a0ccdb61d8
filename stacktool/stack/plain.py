"""Other people's text, made safe to show: it cannot move the cursor or retitle the window."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def printable(text: str) -> str:
    """One line, with each control character made visible."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def uncoloured(text: str) -> str:
    """For a program's output, whose colours are expected and mean nothing."""
    return _COLOUR.sub("", text)
