"""`split`: some paths or hunks of a change become a change of their own."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from stacktool.commands.reshape import begin_editing
from stacktool.errors import UsageError
from stacktool.git.diffs import paths_matching
from stacktool.git.text_editor import keeping_message
from stacktool.rewrite.git_editor import GitEditor
from stacktool.rewrite.hunks import Hunks, ListedHunk
from stacktool.stack.rewording import typed_text
from stacktool.stack.rewrites import RewriteResult
from stacktool.values import Value


class HunkList(Value, frozen=True):
    hunks: tuple[ListedHunk, ...]


class SplitOptions(Value, frozen=True):
    message: Callable[[], str]
    pick: Callable[[Sequence[ListedHunk]], set[str]]
    """Asked if there are neither `paths` nor `hunks`."""
    paths: Sequence[str] = ()
    hunks: Sequence[str] = ()
    above: bool = False


def list_hunks(editor: GitEditor, name: str) -> HunkList:
    """Return the hunks of a change, with the ids by which `split` selects them."""
    editing, (change,) = begin_editing(editor, name)
    return HunkList(tuple(Hunks(editor.repo, editing.patch(change)).listed))


def split(editor: GitEditor, name: str, options: SplitOptions) -> RewriteResult:
    """Move the chosen paths or hunks of a change into a new change below or above it."""
    editing, (change,) = begin_editing(editor, name)
    patch, title = editing.patch(change), editing.draft(change).title
    hunks, chosen = Hunks(editor.repo, patch), set(options.hunks)
    see = f"`stacktool split {change[:7]} --list` shows what it has."
    if unknown := chosen - {hunk.id for hunk in hunks.listed}:
        raise UsageError(f'"{title}" has no hunk {min(unknown)}', hint=see)
    for pathspec in options.paths:
        if not (paths := paths_matching(editor.repo, patch, pathspec)):
            raise UsageError(f'"{title}" changes nothing in {pathspec}', hint=see)
        chosen |= hunks.in_paths(set(paths))
    between = hunks.between(chosen or options.pick(hunks.listed), above=options.above)
    editing.check_splits(change, between)
    message = options.message()
    editing.split(change, between, typed_text(message), above=options.above)
    with nullcontext() if editor.dry_run else keeping_message(editor.repo, message):
        return editor.edit(editing.plan("split"))
