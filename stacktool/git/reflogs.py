"""The reflogs of many refs, read with one git process."""

from collections.abc import Iterable
from typing import NamedTuple

from stacktool.git.repository import Repository

CREATED = "branch: Created from "
_STORED = ": storing head"


class Entry(NamedTuple):
    """One move of a ref: the commit that it went to, and the message that git logged."""

    commit: str
    reason: str


class Reflogs:
    """The reflogs of some refs, as they were when this was made. Refs go by their full names."""

    def __init__(self, repo: Repository, refs: Iterable[str]) -> None:
        self._repo = repo
        self._entries: dict[str, list[Entry]] = {ref: [] for ref in refs}
        self._first_tips: dict[str, list[str]] = {}
        if present := "".join(f"{ref}\n" for ref in self._entries if repo.objects.tip_of(ref)):
            options = ("--no-show-signature", "--format=%gD %H %gs", "--ignore-missing", "--stdin")
            for line in repo.git.attempt("log", "-g", *options, stdin=present).stdout.split("\n")[
                :-1
            ]:
                selector, sha, reason = line.split(" ", 2)
                self._entries.get(selector.rpartition("@{")[0], []).append(Entry(sha, reason))

    def entries(self, ref: str) -> list[Entry]:
        """Return the entries of a ref's reflog, newest first."""
        return self._entries[ref]

    def first_reason(self, ref: str) -> str:
        """Return the message of the oldest entry in a ref's reflog, or nothing if it has none."""
        return next((entry.reason for entry in reversed(self._entries[ref])), "")

    def former_tips(self, ref: str) -> list[str]:
        """Return the commits that a ref has pointed at, newest first."""
        return [*(entry.commit for entry in self._entries[ref]), *self._first_tip(ref)]

    def was_created_by_push(self, tracking_ref: str) -> bool:
        """Return whether this clone first knew of a remote branch by pushing it."""
        if self.first_reason(tracking_ref) != "update by push":
            return False
        logged = {entry.commit for entry in self._entries[tracking_ref]}
        return logged.issuperset(self._first_tip(tracking_ref))

    def _first_tip(self, ref: str) -> list[str]:
        """Return where a ref was before its oldest entry, if it existed then.

        A clone logs nothing, so the tip that it brought is only that entry's old value.
        """
        if ref not in self._first_tips:
            count, reason = len(self._entries[ref]), self.first_reason(ref)
            is_new = reason.startswith(CREATED) or reason.endswith(_STORED)
            sha = None if is_new else self._repo.resolve(f"{ref}@{{{count}}}" if count else ref)
            self._first_tips[ref] = [sha] if sha else []
        return self._first_tips[ref]


def former_tips(repo: Repository, *refs: str) -> list[str]:
    """Return the commits that these refs have pointed at by their reflogs, each newest first."""
    reflogs = Reflogs(repo, refs)
    return [sha for ref in refs for sha in reflogs.former_tips(ref)]
