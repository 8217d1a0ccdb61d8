"""What all commands share: one result or one error, as text or JSON, and an exit status."""

import json
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import typer

from stacktool.cli.terminal import Terminal
from stacktool.errors import Interrupted, Refused, StacktoolError, UsageError

if TYPE_CHECKING:
    from stacktool.workspace.context import Context

JSON_VERSION = 1
INTERRUPTED = 130

Result = TypeVar("Result")


@dataclass(slots=True)
class Invocation:
    """One run of a command: its name, its shared flags and the user's terminal."""

    command: str
    as_json: bool = False
    dry_run: bool = False
    yes: bool = False
    verbose: bool = False
    no_verify: bool = False
    terminal: Terminal = field(init=False)

    def __post_init__(self) -> None:
        self.terminal = Terminal(verbose=self.verbose)

    @property
    def can_ask(self) -> bool:
        """Whether to put questions: there is a terminal, and neither `--yes` nor `--json`."""
        return self.terminal.is_interactive and not (self.yes or self.as_json)

    def context(
        self, *, writes: bool = True, in_worktree: bool = True
    ) -> "AbstractContextManager[Context]":
        """Open the clone and connect to its forge.

        A command that `writes` locks this worktree, unless it changes nothing `in_worktree`.
        """
        from stacktool.workspace.context import open_context

        saves, verify = writes and not self.dry_run, not self.no_verify
        lock = saves and in_worktree
        return open_context(Path.cwd(), self.terminal, lock=lock, saves=saves, verify=verify)

    def confirm(self, question: str, show_plan: Callable[[], None], *, unasked: str = "") -> None:
        """Show the plan and ask. Where nobody can be asked, `unasked` is the refusal, if any."""
        if self.can_ask:
            show_plan()
            if not self.terminal.ask(question):
                raise Declined("you said no, so nothing was changed")
        elif unasked and not self.yes:
            raise Refused(unasked, hint="See the plan with `--dry-run`, and go ahead with `--yes`.")

    def run(self, work: Callable[[], Result], show: Callable[[Result], None]) -> None:
        """Call `work` and print its result, or print its error and exit with that one's status."""
        try:
            _check_current_folder()
            result = work()
        except StacktoolError as error:
            self._report(error, show)
            raise typer.Exit(error.exit_status) from None
        except KeyboardInterrupt as stop:
            again = "Run the same command again to finish."
            hint = stop.hint if isinstance(stop, Interrupted) else again
            self._report(StacktoolError("interrupted", hint=hint), show)
            raise typer.Exit(INTERRUPTED) from None
        except OSError as error:
            self._report(StacktoolError(str(error), hint="Fix that, and try again."), show)
            raise typer.Exit(1) from None
        finally:
            self.terminal.rest()
        if self.as_json:
            self.print_json(result)
        else:
            show(result)

    def print_json(self, result: object, error: StacktoolError | None = None) -> None:
        """Print the command's one JSON document, with its result and any error."""
        document: dict[str, Any] = {
            "version": JSON_VERSION,
            "command": self.command,
            "ok": error is None,
            "dry_run": self.dry_run,
        }
        if result is not None:
            from msgspec import to_builtins

            document |= to_builtins(result)
        if error:
            document["error"] = {
                "kind": error.kind,
                "status": error.exit_status,
                "message": error.message,
                "details": error.details,
                "hint": error.hint,
            }
        self.terminal.rest()
        sys.stdout.write(json.dumps(document, indent=2) + "\n")

    def _report(self, error: StacktoolError, show: Callable[[Result], None]) -> None:
        """Print an error, after any partial result that it carries."""
        if self.as_json:
            self.print_json(error.result, error)
            return
        if error.result is not None and not isinstance(error, Declined):
            show(cast("Result", error.result))
        self.terminal.fail(error)


def _check_current_folder() -> None:
    """Raise if the current folder has been deleted.

    The nearest folder that is left may belong to another clone, so we do not guess.
    """
    try:
        Path.cwd()
    except FileNotFoundError:
        raise UsageError(
            "the folder that you are in has been deleted",
            hint="Change to your clone by its full path, and try again.",
        ) from None


class Declined(Refused):
    """The user saw the plan and said no."""
