"""The words in a commit message that keep CI from starting, such as `[skip ci]`.

GitHub and Gitea obey them anywhere in a commit's message, and never in a description. So a
description that only quotes one, as release notes do, must not carry it into a commit.
"""

import re

SKIP_CI = "[skip ci]"

_MARKER = re.compile(r"\[(skip ci|ci skip|no ci|skip actions|actions skip)\]", re.IGNORECASE)
_TRAILER = re.compile(r"^skip-checks: ?true$", re.IGNORECASE | re.MULTILINE)


def skip_marker(message: str) -> str | None:
    """Return the words in a commit message that would keep CI from starting, if it has any."""
    found = _MARKER.search(message) or _TRAILER.search(message)
    return found[0] if found else None


def without_skip_markers(text: str) -> str:
    """Return `text` with each such marker in a form that CI ignores: bracketed, or quoted."""
    return _TRAILER.sub(r"> \g<0>", _MARKER.sub(r"(\1)", text))
