"""What files have held over a stretch of history."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from stacktool.git.repository import Repository
from stacktool.git.runner import Git


def versions(repo: Repository, since: str, tip: str, pathspecs: Sequence[str]) -> Iterator[bytes]:
    """Yield each content that the matching files had between two commit ids, newest first."""
    for blob in _blobs(repo.git, since, tip, tuple(pathspecs)) if since != tip else ():
        if data := repo.objects.read(blob, "blob"):
            yield data


@lru_cache(maxsize=4)
def _blobs(git: Git, since: str, tip: str, pathspecs: tuple[str, ...]) -> list[str]:
    """Return the id of each such content. The changes of one stack mostly ask the same."""
    commits = git.run("rev-list", "--first-parent", tip, f"^{since}")
    options = "--stdin", "-r", "--diff-merges=first-parent"
    changes = git.run("diff-tree", *options, "--", *pathspecs, stdin=commits) if commits else ""
    pairs = re.findall(r"^:\d+ \d+ (\w+) (\w+)", changes, re.MULTILINE)
    return list(dict.fromkeys(blob for old, new in pairs for blob in (new, old) if blob.strip("0")))
