"""Opens the text editor that git would open, and keeps what was typed if the command fails."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stacktool.errors import Refused, StacktoolError, UsageError
from stacktool.git.repository import Repository
from stacktool.policy.files import own_text
from stacktool.stack.commits import encode

_SCISSORS = "# ------------------------ >8 ------------------------"


def edit_file(repo: Repository, path: Path) -> None:
    """Open `path` in the user's editor, and wait for it to close.

    The clone's locks are let go meanwhile. Refuses if the editor fails.
    """
    editor = repo.git.attempt("var", "GIT_EDITOR").stdout.strip()
    if not editor:
        raise UsageError("git knows no editor", hint="Run `git config --global core.editor NAME`.")
    # What the editor prints must not end up in a result that a program reads.
    screen = None if sys.stdout.isatty() else sys.__stderr__
    # An alias runs in git's own shell, which on Windows is not on the PATH. Without the `:;`,
    # git would skip the shell for a single word, such as the editor `:`.
    alias = ("-c", f"alias.stacktool-editor=!:; {editor}", "stacktool-editor")
    with repo.locks.released():
        status = repo.git.run_on_terminal(*alias, str(path), stdout=screen)
    if status:
        raise Refused("the editor failed, so nothing was changed")


@contextmanager
def keeping(draft: Path) -> Iterator[None]:
    """If the block fails, add to the error that the user's text is kept in the file `draft`."""
    try:
        yield
    except StacktoolError as error:
        if draft.exists():
            error.hint = f"{error.hint} Your text is kept in {draft}.".strip()
        raise


@contextmanager
def keeping_message(repo: Repository, text: str) -> Iterator[None]:
    """If the block is refused, save the message that the user typed where git would save it."""
    try:
        yield
    except Refused as error:
        path = repo.git_dir / "COMMIT_EDITMSG"
        path.write_bytes(encode(f"{text.strip()}\n"))
        error.hint = f"{error.hint} Your message is kept in {path}.".strip()
        raise


def edit_message(repo: Repository, text: str) -> str:
    """Let the user edit a commit message, and return it.

    Only what stands below the scissors line is cut, since a line of Markdown can start with `#`.
    """
    path = repo.git_dir / "COMMIT_EDITMSG"
    help_ = "# Everything from the line above is ignored. An empty message changes nothing."
    path.write_bytes(encode(f"{text.strip()}\n\n{_SCISSORS}\n{help_}\n"))
    with keeping(path):
        edit_file(repo, path)
        return own_text(path.read_bytes(), path).partition(_SCISSORS)[0]
