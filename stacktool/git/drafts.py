"""Turns a plan's drafts into real commits."""

from collections.abc import Iterable

from stacktool.git.objects import Objects
from stacktool.stack.commits import Commit, Identity
from stacktool.stack.drafts import COMMITTER, SignOffs
from stacktool.stack.revisions import Record
from stacktool.stack.scope import Update
from stacktool.values import replace


class Written:
    """Writes the drafts, and then translates their stand-in ids."""

    def __init__(self, objects: Objects, drafts: Iterable[Commit]) -> None:
        self._real: dict[str, str] = {}
        for draft in drafts:
            message = draft.message
            if record := Record.parse(message):
                message = message.replace(record.base, self[record.base])
            self._real[draft.sha] = objects.create(
                draft.tree,
                [self[parent] for parent in draft.parents],
                message,
                author=_author(draft, objects),
                encoding=draft.encoding,
            )

    def __getitem__(self, sha: str) -> str:
        return self._real.get(sha, sha)

    def updates(self, updates: Iterable[Update]) -> list[Update]:
        """A lease is on a draft too where one push builds on another."""
        return [
            replace(one, old=one.old and self[one.old], new=one.new and self[one.new])
            for one in updates
        ]


def _author(draft: Commit, objects: Objects) -> Identity:
    """A generated commit is by whoever makes it, unless it carries only others' sign-offs."""
    if draft.author.date:
        return draft.author
    me = objects.me
    is_mine = any(f"<{me.email}>".lower() in one.lower() for one in SignOffs.of(draft).signers)
    return me if is_mine or draft.author == COMMITTER else replace(draft.author, date=me.date)
