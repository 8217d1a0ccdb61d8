"""Turns a plan's drafts into real commits."""

from collections.abc import Iterable

from stacktool.git.objects import Objects
from stacktool.stack.commits import Commit
from stacktool.stack.drafts import COMMITTER
from stacktool.stack.records import Record
from stacktool.stack.updates import Update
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
                author=None if draft.author is COMMITTER else draft.author,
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
