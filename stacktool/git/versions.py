"""What files have held over a stretch of history."""

import re
from collections.abc import Iterator, Sequence

from stacktool.git.repository import Repository


def versions(repo: Repository, since: str, tip: str, pathspecs: Sequence[str]) -> Iterator[bytes]:
    """Yield each content that the matching files had in `since..tip`, newest first."""
    commits = repo.git.run("rev-list", "--first-parent", tip, f"^{since}")
    if not commits:
        return
    options = "--stdin", "-r", "--diff-merges=first-parent"
    changes = repo.git.run("diff-tree", *options, "--", *pathspecs, stdin=commits)
    pairs = re.findall(r"^:\d+ \d+ (\w+) (\w+)", changes, re.MULTILINE)
    for blob in dict.fromkeys(blob for old, new in pairs for blob in (new, old)):
        if blob.strip("0") and (data := repo.objects.read(blob, "blob")):
            yield data
