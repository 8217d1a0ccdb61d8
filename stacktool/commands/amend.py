"""`amend`: fold the staged edits into one commit of the stack, or reword it."""

import re
from contextlib import nullcontext

from stacktool.commands.reshape import begin_editing
from stacktool.errors import Refused
from stacktool.git.text_editor import edit_message, keeping_message
from stacktool.rewrite.git_editor import GitEditor
from stacktool.stack.commits import Commit, short
from stacktool.stack.credits import CREDIT_LINE
from stacktool.stack.descriptions import Text, commit_text
from stacktool.stack.rewording import typed_text
from stacktool.stack.rewrites import RewriteResult
from stacktool.values import Value, replace


class AmendOptions(Value, frozen=True):
    message: str | None = None
    title: str | None = None
    edit: bool = False
    every: bool = False
    """Also take the edits to tracked files that are not staged, even with new words."""


def amend(editor: GitEditor, name: str, options: AmendOptions) -> RewriteResult:
    """Fold the staged edits into the change `name` or reword it, and rebase what is above.

    A rewording takes the staged edits along only with `-a`.
    """
    editing, (change,) = begin_editing(editor, name)
    start, commit = editing.start, editing.draft(change)
    del editing.steps[: editing.live.index(change)]
    editing.onto = commit.parents[0]
    staged, unstaged = editor.edits(every=options.every)
    edits = editor.repo.objects.tree(start.head), staged
    rewords = options.edit or options.message is not None or options.title is not None
    folds, notes = edits[0] != edits[1] and (options.every or not rewords), []
    if not (folds or rewords):
        raise Refused(
            "no tracked file has been edited" if options.every else "nothing is staged",
            hint="`git add` your edits first, or pass `-m` to reword the commit.",
        )
    if folds and start.head not in editing.live:
        raise Refused(
            f'"{commit.title}" is above the change that you have checked out',
            hint=f"Run `stacktool goto {short(change)}`, which takes your edits along.",
        )
    if rewords:
        text, old = _new_text(editor, commit, options), commit_text(commit)
        editing.reword(change, text)
        if (
            options.message
            and not text.description
            and re.sub(CREDIT_LINE, "", old.description).strip()
        ):
            notes.append("`-m` has removed the description. `--title` changes the title alone.")
    if folds:
        editing.amend(change, edits)
    elif edits[0] != edits[1]:
        notes.append("The staged edits stay staged: without `-a`, this only rewords.")
    plan = replace(editing.plan("amend"), notes=tuple(notes))
    is_typed = rewords and not editor.dry_run
    with keeping_message(editor.repo, editing.draft(change).text) if is_typed else nullcontext():
        return editor.edit(replace(plan, staged=staged, unstaged=unstaged) if folds else plan)


def _new_text(editor: GitEditor, commit: Commit, options: AmendOptions) -> Text:
    """Return the commit's new title and description, from the options or the text editor."""
    text = commit_text(commit) if options.message is None else typed_text(options.message)
    if options.title is not None:
        text = Text(typed_text(" ".join(options.title.split())).title, text.description)
    if options.edit:
        text = typed_text(edit_message(editor.repo, f"{text.title}\n\n{text.description}"))
    return text
