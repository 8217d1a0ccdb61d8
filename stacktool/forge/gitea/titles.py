"""Gitea has no draft flag: a draft is a pull request whose title starts with `WIP:`.

The prefix is added and removed here, so that no other code ever sees it.
"""

import re

_PREFIX = "WIP: "
_MARK = re.compile(r"(?:(?:WIP:|\[WIP\])\s*)+(?=\S)", re.IGNORECASE)

MAX_TITLE = 255 - len(_PREFIX)
"""Gitea cuts a longer one short without a word, and any title may become a draft's."""


def bare(title: str) -> str:
    mark = _MARK.match(title)
    return title[mark.end() :] if mark else title


def marked(title: str, draft: bool) -> str:
    """A title that has a mark of its own keeps it, and so makes a draft."""
    return _PREFIX + title if draft and bare(title) == title else title
