"""Editing a description that its author may be editing too.

GitHub has no guard for this write. So the text is read just before it, and the edit history just
after: if another edit fell between the two, the rewrite is done again on top of that one.
"""

from collections.abc import Callable

from stacktool.errors import StacktoolError
from stacktool.forge.github import writes
from stacktool.forge.github.documents import Field
from stacktool.forge.github.nodes import Node, Page, items
from stacktool.forge.github.reader import Question, Reader
from stacktool.forge.github.replies import with_lf
from stacktool.forge.protocol import PullEdit
from stacktool.stack.pulls import PullRequest
from stacktool.values import Value

_ATTEMPTS = 4
_TEXT = "pullRequest(number: $n) { body userContentEdits(first: 5) { nodes { id diff } } }"


class _Edit(Node):
    id: str
    diff: str | None = None
    """Despite its name, the whole text after the edit."""


class _Pull(Node):
    body: str
    user_content_edits: Page[_Edit] | None = None


class _Versions(Value, frozen=True):
    body: str
    history: dict[str, str]
    """The text after each of the last edits, by id, newest first."""


def rewrite_body(reader: Reader, pull: PullRequest, rewrite: Callable[[str], str]) -> None:
    before = _read(reader, pull.number)
    source = before.body
    for _ in range(_ATTEMPTS):
        body = rewrite(source)
        if body == before.body:
            return
        writes.edit_pulls(reader, [PullEdit(pull, body=body)])
        after = _read(reader, pull.number)
        news = [text for key, text in after.history.items() if key not in before.history]
        # A first edit also puts the original text into the history.
        overwritten = [text for text in news if text not in (body, before.body)]
        if news[:1] != [body] or not overwritten:
            return
        before, source = after, overwritten[0]
    raise StacktoolError(
        f"the description of #{pull.number} keeps changing",
        hint="Look in its edit history for an edit that was overwritten.",
    )


def _read(reader: Reader, number: int) -> _Versions:
    found: list[_Pull] = []
    reader.ask([Question(Field(_TEXT, {"n": ("Int!", number)}), _Pull, found.append)])
    if not found:
        raise StacktoolError(f"#{number} no longer exists")
    edits = items(found[0].user_content_edits)
    history = {edit.id: with_lf(edit.diff) for edit in edits if edit.diff is not None}
    return _Versions(with_lf(found[0].body), history)
