"""`move`, `fold` and `drop`: one edit of the stack's shape each, made in memory."""

from typing import Literal

from stacktool.errors import Refused, UsageError
from stacktool.read.naming import find_change
from stacktool.read.offline import number_in, read_offline_stack
from stacktool.rewrite.edit_list import EditList
from stacktool.rewrite.editor import Editor
from stacktool.stack.rewrites import Rewrite, RewriteCommand, RewriteResult
from stacktool.values import replace
from stacktool.workspace.memory import Memory

Where = Literal["above", "below", "top", "bottom"]


def begin_editing(editor: Editor, *names: str | None) -> tuple[EditList, list[str]]:
    """Return an edit list of the current stack, and the commit id for each of `names`.

    A name that is None gives an empty id.
    """
    start = editor.start()
    stack = read_offline_stack(editor.repo, editor.memory, start)
    shas = ["" if n is None else find_change(editor.repo, stack, n).commit.sha for n in names]
    return EditList.of(editor.repo.objects, start, stack, editor.memory), shas


def move(editor: Editor, name: str, where: Where, other_name: str | None) -> RewriteResult:
    """Move a change above or below another, or to the top or the bottom of the stack."""
    editing, (change, other) = begin_editing(editor, name, other_name)
    _check_differ(change, other)
    rest: list[str | None] = [None, *(sha for sha in editing.live if sha != change)]
    if other:
        editing.move(change, above=rest[rest.index(other) - (where == "below")])
    else:
        editing.move(change, above=rest[-1 if where == "top" else 0])
    return editor.edit(editing.plan("move"))


def fold(editor: Editor, name: str, into_name: str | None) -> RewriteResult:
    """Squash a change into another, by default into the one below it."""
    editing, (change, into) = begin_editing(editor, name, into_name)
    _check_differ(change, into)
    hint = "Name the change to fold it into, with `--into OTHER`."
    editing.fold(change, into or change_below(editing, change, hint=hint))
    return editor.edit(editing.plan("fold"))


def change_below(editing: EditList, change: str, *, hint: str) -> str:
    """Return the commit below `change` in the edit list, or refuse at the bottom."""
    if change == editing.live[0]:
        raise Refused(f'there is no change below "{editing.draft(change).title}"', hint=hint)
    return editing.live[editing.live.index(change) - 1]


def drop(editor: Editor, name: str, *, is_closed: bool = False) -> RewriteResult:
    """Take a change out of the stack.

    The next `submit` closes its pull request, unless `is_closed` says that this is done already.
    """
    editing, (change,) = begin_editing(editor, name)
    editing.drop(change)
    if is_closed:
        editing.endings.clear()
    return editor.edit(plan_of(editor.memory, editing, "drop"))


def plan_of(memory: Memory, editing: EditList, command: RewriteCommand) -> Rewrite:
    """Turn an edit list into a rewrite that does not close what is closed already.

    If no change is left to submit, its notes say how to close the pull requests instead.
    """
    endings = {url: why for url, why in editing.endings.items() if not memory.pull_at(url).closed}
    editing = editing.copy()
    editing.endings = endings
    plan = editing.plan(command)
    if editing.live:
        return plan
    numbers = set(filter(None, map(number_in, [*editing.earlier, *endings])))
    notes = (
        f"Nothing is left to submit. `stacktool abandon {number}` closes #{number}."
        for number in sorted(numbers, reverse=True)
    )
    return replace(plan, notes=tuple(notes))


def _check_differ(change: str, other: str) -> None:
    if change == other:
        raise UsageError("both names refer to the same change", hint="Name two different ones.")
