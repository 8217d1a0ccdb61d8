"""The editor that git would open."""

import subprocess

from stacktool.errors import Refused, UsageError
from stacktool.git.repository import Repository
from stacktool.stack.commits import encode

_SCISSORS = "# ------------------------ >8 ------------------------"


def edit_message(repo: Repository, text: str) -> str:
    """Only what is below the scissors is cut, since a line of Markdown can start with `#`."""
    editor = repo.git.attempt("var", "GIT_EDITOR").stdout.strip()
    if not editor:
        raise UsageError("git knows no editor", hint="Run `git config --global core.editor NAME`.")
    path = repo.git_dir / "COMMIT_EDITMSG"
    help_ = "# Everything from the line above is ignored. An empty message changes nothing."
    path.write_bytes(encode(f"{text.strip()}\n\n{_SCISSORS}\n{help_}\n"))
    if subprocess.call(["sh", "-c", f'{editor} "$@"', editor, str(path)], cwd=repo.root):
        raise Refused("the editor failed, so nothing was changed", hint=f"The text is in {path}.")
    return path.read_text(encoding="utf-8-sig", errors="surrogateescape").partition(_SCISSORS)[0]
