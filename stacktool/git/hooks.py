"""Runs the user's hooks where git itself does not, and keeps git from running them.

From git 2.54 a hook can be a setting as well as a file, so git is asked to find and to run them.
"""

import os
import shlex
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from stacktool.errors import Refused
from stacktool.git.config import Config
from stacktool.git.runner import Git, GitFailed
from stacktool.stack.commits import encode

_CHECKS = ("pre-commit", "commit-msg", "pre-push", "pre-ghstack")
"""The hooks that can refuse a command, and that `--no-verify` skips."""
_RUN_BY_GIT = ("reference-transaction", "post-index-change", "post-checkout", "pre-auto-gc")
"""The hooks that git runs by itself during the commands that we give it."""
_ANY_NAME = "--allow-unknown-hook-name"
_USAGE_STATUS = 129


class HookRefused(Refused):
    """One of the user's hooks has exited with a failure."""


class Hooks:
    """Finds, runs and turns off the hooks of one clone."""

    def __init__(
        self,
        gits: Sequence[Git],
        config: Config,
        folder: Path,
        output: Callable[[str], None],
        *,
        verify: bool,
    ) -> None:
        """`gits` are all the runners of one clone, and the first works in its top folder."""
        self.verify = verify
        """False under `--no-verify`."""
        self._gits, self._git = gits, gits[0]
        self._config, self._folder, self._output = config, folder, output
        self._is_off = False
        self._git_can_list = True
        self._found: dict[str, bool] = {}

    def will_run(self, event: str) -> bool:
        """Return whether this event has a hook that was not skipped or turned off."""
        if self._is_off or (event in _CHECKS and not self.verify):
            return False
        if event not in self._found:
            self._found[event] = self._exists(event)
        return self._found[event]

    def run(
        self, event: str, *args: str, stdin: str = "", env: Mapping[str, str] | None = None
    ) -> bool:
        """Run the hooks for an event and show their output. Return False if one has failed."""
        if not self.will_run(event):
            return True
        with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
            source = Path(folder, "stdin") if stdin else None
            if source:
                source.write_bytes(encode(stdin))
            command = self._command(event, source)
            return not self._git.stream(*command, *args, on_line=self._output, env=env)

    def turn_off(self) -> None:
        """Run no hook from now on, neither here nor in any git command of this clone."""
        self._is_off = True
        for git in self._gits:
            git.env |= self.disabling_env()

    def disabling_env(self) -> dict[str, str]:
        """Return the environment in which a git command runs no hook."""
        return without_hooks(self._config)

    def _exists(self, event: str) -> bool:
        """Return whether the clone has a hook for this event, as a file or as a setting."""
        names = (event, f"{event}.exe") if os.name == "nt" else (event,)
        files = [path for name in names if (path := self._folder / name).exists()]
        # With neither a setting nor a file, git has nothing to find, and we save a process.
        if not (files or any(map(_names_an_event, self._config))):
            return False
        if self._git_can_list:
            listed = self._git.attempt("hook", "list", _ANY_NAME, event)
            if listed.status in (0, 1):
                return not listed.status
            if listed.status != _USAGE_STATUS:
                raise GitFailed("hook", listed)
            self._git_can_list = False
        # A git that cannot list hooks is older than 2.54, and knows no hook but the file.
        return any(os.access(path, os.X_OK) for path in files)

    def _command(self, event: str, stdin: Path | None) -> list[str]:
        """Return the arguments by which this git runs a hook, with the file `stdin`."""
        if self._git_can_list:
            options = [_ANY_NAME, *([f"--to-stdin={stdin}"] if stdin else [])]
            return ["hook", "run", "--ignore-missing", *options, event, "--"]
        if not stdin:
            return ["hook", "run", "--ignore-missing", event, "--"]
        # Before git 2.40, `git hook run` gives a hook no input. An alias gets git's own shell.
        hook, source = (shlex.quote(path.as_posix()) for path in (self._folder / event, stdin))
        return ["-c", f"alias.stacktool-hook=!{hook} <{source}", "stacktool-hook"]


def without_hooks(config: Config) -> dict[str, str]:
    """Return the environment in which a git command that has these settings runs no hook."""
    names = (key.removesuffix(".event") for key in config if _names_an_event(key))
    # From git 2.55 a whole event can be disabled. That also covers hooks in an included
    # settings file that has changed since the settings were read.
    events = (f"hook.{event}" for event in _RUN_BY_GIT)
    settings = {f"{section}.enabled": "false" for section in (*names, *events)}
    settings["core.hooksPath"] = os.devnull
    # Any other value than git's own monitor names a program, which git runs as a hook.
    if config.get("core.fsmonitor") != "true":
        settings["core.fsmonitor"] = "false"
    # git passes `-c` to its children in this variable. Unlike `-c`, it allows `=` in a key.
    ours = (f"{_quoted(key)}={_quoted(value)}" for key, value in settings.items())
    inherited = os.environ.get("GIT_CONFIG_PARAMETERS", "")
    return {"GIT_CONFIG_PARAMETERS": " ".join([inherited, *ours]).strip()}


def _names_an_event(key: str) -> bool:
    """Return whether a config key is of the form `hook.NAME.event`, which defines a hook."""
    return key.startswith("hook.") and key.endswith(".event") and key != "hook.event"


def _quoted(text: str) -> str:
    """Quote a key or a value as `GIT_CONFIG_PARAMETERS` needs it."""
    return "'" + text.replace("'", r"'\''") + "'"
