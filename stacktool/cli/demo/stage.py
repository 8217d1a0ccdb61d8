"""A scratch clone of a sandbox repository, cut off from the user's own settings and tokens."""

import base64
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stacktool.cli.terminal import Line, Span, Terminal
from stacktool.errors import StacktoolError
from stacktool.sandbox import Repository, Sandbox

_README = "# Widgets\n\nA project to try stacktool on.\n"


@dataclass(frozen=True, slots=True)
class Stage:
    """The demo's scratch clone and sandbox, and the means to show what happens in them."""

    terminal: Terminal
    sandbox: Sandbox
    origin: Repository
    path: Path
    env: Mapping[str, str]
    on_stderr: bool

    def say(self, line: Line = "") -> None:
        (self.terminal.tell if self.on_stderr else self.terminal.say)(line)

    def narrate(self, text: str) -> None:
        """Print a line of the demo's commentary."""
        self.say()
        self.say(Span(f"# {text}", "bold"))

    def quote(self, text: str) -> None:
        """Print the text of a page on the forge, without the comments that a browser hides."""
        lines = [line for line in text.splitlines() if not line.startswith("<!--")]
        for previous, line in zip(["", *lines], lines, strict=False):
            if line or previous:
                self.say([Span("  | ", "dim"), line])

    def type(self, command: str, *, expect: tuple[int, ...] = (0,), who: str = "ann") -> None:
        """Show a command, and run it where the user can see what it prints."""
        self.say([Span("$ ", "dim"), Span(command, "cyan")])
        token = {"STACKTOOL_TOKEN": self.sandbox.add_user(who).token}
        self._run(shlex.split(command), expect, token, quietly=False)

    def git(self, *args: str) -> None:
        """Run git in the scratch clone without showing it."""
        self._run(["git", *args], (0,), {}, quietly=True)

    def write(self, name: str, text: str) -> None:
        """Write a file in the scratch clone, and stage it."""
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text, encoding="utf-8")
        self.git("add", "--", name)

    def commit(self, message: str, name: str, text: str) -> None:
        self.write(name, text)
        self.git("commit", "--message", message)

    def _run(
        self, args: list[str], expect: tuple[int, ...], env: Mapping[str, str], *, quietly: bool
    ) -> None:
        """Run a command in the scratch clone, and raise unless its status is in `expect`."""
        program = [sys.executable, "-m", "stacktool"] if args[0] == "stacktool" else args[:1]
        shown = sys.stderr.fileno() if self.on_stderr else None
        done = subprocess.run(
            [*program, *args[1:]],
            cwd=self.path,
            env={**self.env, "GIT_PAGER": "", **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if quietly else shown,
            stderr=subprocess.STDOUT if quietly else None,
        )
        if done.returncode not in expect:
            raise StacktoolError(
                f"the demo's `{shlex.join(args)}` left with status {done.returncode}",
                details=(done.stdout or b"").decode(errors="replace").splitlines(),
                hint="Check that `git --version` is 2.38 or newer, and run the demo again.",
            )


@contextmanager
def open_stage(terminal: Terminal, *, on_stderr: bool = False) -> Iterator[Stage]:
    """Start a sandbox with one repository, clone it as Ann, and delete both afterwards."""
    with (
        tempfile.TemporaryDirectory(prefix="stacktool-demo-", ignore_cleanup_errors=True) as root,
        Sandbox(Path(root, "forge")) as sandbox,
    ):
        yield set_stage(terminal, sandbox, Path(root), on_stderr=on_stderr)


def set_stage(
    terminal: Terminal, sandbox: Sandbox, root: Path, *, on_stderr: bool = False
) -> Stage:
    """Add a repository to the sandbox, and clone it as Ann into a new folder in `root`."""
    origin = sandbox.add_repository("acme/widgets", files={"README.md": _README}, private=False)
    for login in ("ann", "bob"):
        origin.grant(login, "write")
    ann = sandbox.add_user("ann")
    path = root / "widgets"
    path.mkdir()
    stage = Stage(terminal, sandbox, origin, path, _environment(root, ann.token), on_stderr)
    secret = base64.b64encode(f"ann:{ann.token}".encode()).decode()
    stage.git(
        *("clone", "--config", "user.name=Ann", "--config", f"user.email={ann.email}"),
        *("--config", f"http.{sandbox.url}/.extraHeader=Authorization: Basic {secret}"),
        *(origin.clone_url, "."),
    )
    stage.git("switch", "--create", "greeting")
    return stage


def _environment(root: Path, token: str) -> dict[str, str]:
    """Return the environment for the demo's commands, without the user's own git settings."""
    nowhere = str(root / "no-settings")
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
        "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]),
        "GIT_CONFIG_GLOBAL": nowhere,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GHSTACKRC_PATH": nowhere,
        "STACKTOOL_TOKEN": token,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
