"""Opens the editor that git would open, for text that is to be sent."""

import os
from collections.abc import Callable
from pathlib import Path

from stacktool.cli.terminal import Terminal
from stacktool.errors import UsageError
from stacktool.git.repository import Repository
from stacktool.git.text_editor import edit_file


def editor(terminal: Terminal, repo: Repository, instead: str) -> Callable[[Path], None]:
    """Return a function that opens a file in the user's text editor.

    Without a terminal or `GIT_EDITOR` it raises, with `instead` as the hint.
    """
    if not (terminal.is_interactive or os.environ.get("GIT_EDITOR")):
        raise UsageError("there is no terminal to open an editor in", hint=instead)

    def edit(path: Path) -> None:
        terminal.rest()
        edit_file(repo, path)

    return edit
