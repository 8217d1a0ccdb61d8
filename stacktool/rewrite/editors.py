"""Picks the editor that suits a clone. This is the only place that tells git's from Jujutsu's."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from stacktool.errors import Interrupted
from stacktool.git.jujutsu import Jujutsu
from stacktool.git.repository import Repository
from stacktool.progress import Progress
from stacktool.rewrite.editor import Editor
from stacktool.rewrite.git_editor import GitEditor
from stacktool.rewrite.jj_editor import JujutsuEditor, left_to_jj
from stacktool.workspace.memory import Memory

if TYPE_CHECKING:
    # The offline edits have no use for a forge or a transport, which that module loads.
    from stacktool.workspace.context import Context


def editor_for(context: "Context", *, dry_run: bool, update_refs: bool | None = None) -> Editor:
    """Return the editor for a command that has the clone open already, to talk to the server."""
    return _editor(context.repo, context.memory, context.progress, dry_run, update_refs)


@contextmanager
def open_editor(
    directory: Path,
    progress: Progress,
    command: str,
    *,
    dry_run: bool,
    update_refs: bool | None = None,
    verify: bool = True,
) -> Iterator[Editor]:
    """Open the clone and lock this worktree, for a command that needs no server.

    A dry run takes no lock. After Ctrl-C, the error says whether the command was carried out.
    """
    with ExitStack() as resources:
        repo = resources.enter_context(closing(Repository(directory, progress, verify=verify)))
        if not dry_run:
            resources.enter_context(repo.locks.worktree())
        editor = _editor(repo, Memory(repo.state_dir, ""), progress, dry_run, update_refs)
        try:
            yield editor
        except KeyboardInterrupt:
            if dry_run:
                raise
            if editor.has_arrived():
                raise Interrupted(
                    f"`stacktool {command}` was done by then. Do not repeat it."
                ) from None
            raise Interrupted("It was not carried out. Run the same command again.") from None


def git_only(editor: Editor, command: str) -> GitEditor:
    """Return the editor if it is git's. Under jj, refuse `command` and name jj's counterpart."""
    if isinstance(editor, GitEditor):
        return editor
    raise left_to_jj(command)


def _editor(
    repo: Repository, memory: Memory, progress: Progress, dry_run: bool, update_refs: bool | None
) -> Editor:
    if isinstance(repo.frontend, Jujutsu):
        return JujutsuEditor(repo, memory, progress, dry_run, update_refs, jj=repo.frontend)
    return GitEditor(repo, memory, progress, dry_run, update_refs)
