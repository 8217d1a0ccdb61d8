"""Keeping the user's own git configuration and tokens out of a run."""

import os
import re
from pathlib import Path

from tools.live.clone import EMAIL

_DROPPED = re.compile(r"(GIT(?!_SSL_|_EXEC_PATH)|GH|GITHUB|GHSTACKRC|XDG|STACKTOOL|LIVE)_.*|EMAIL")
_GITCONFIG = f"""\
[user]
name = stacktool live
email = {EMAIL}
[core]
fsync = none
[maintenance]
auto = false
"""


def isolate(home: Path) -> None:
    """Proxies and certificates that the environment names still apply."""
    for name in filter(_DROPPED.fullmatch, list(os.environ)):
        del os.environ[name]
    (home / ".gitconfig").write_text(_GITCONFIG)
    # The real gh would offer its token from the system's keyring, whatever the home.
    (programs := home / "programs").mkdir()
    (programs / "gh").write_text("#!/bin/sh\nexit 1\n")
    (programs / "gh").chmod(0o755)
    os.environ.update(
        HOME=str(home),
        PATH=f"{programs}{os.pathsep}{os.environ['PATH']}",
        GIT_CONFIG_NOSYSTEM="1",
        GIT_TERMINAL_PROMPT="0",
        GIT_EDITOR="true",
    )
