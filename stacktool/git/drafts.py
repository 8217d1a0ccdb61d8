"""Turns the draft commits of a pure plan, which have stand-in ids, into real commits."""

from collections.abc import Iterable

from stacktool.git.objects import Objects
from stacktool.stack.commits import Commit, Identity
from stacktool.stack.drafts import COMMITTER, SignOffs
from stacktool.stack.revisions import Record
from stacktool.stack.scope import Update
from stacktool.values import replace


class Written:
    """Writes a plan's draft commits. Indexing it translates a stand-in id into the real one."""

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
        """Return the ref updates with real ids.

        A lease can name a draft too, from an earlier push.
        """
        return [
            replace(one, old=one.old and self[one.old], new=one.new and self[one.new])
            for one in updates
        ]


def _author(draft: Commit, objects: Objects) -> Identity:
    """Return the author that a draft is to have.

    A generated commit is by the user, unless all its sign-offs are other people's.
    """
    if draft.author.date:
        return draft.author
    me = objects.me
    is_mine = any(f"<{me.email}>".lower() in one.lower() for one in SignOffs.of(draft).signers)
    return me if is_mine or draft.author == COMMITTER else replace(draft.author, date=me.date)
