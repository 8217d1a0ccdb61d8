"""The one error hierarchy. Each class fixes an exit status, and each error names the next step."""

from collections.abc import Iterable
from typing import ClassVar


class StacktoolError(Exception):
    """Something failed. Whatever was written so far is safe, and a rerun carries on from there."""

    exit_status: ClassVar[int] = 1
    kind: ClassVar[str] = "failed"

    def __init__(
        self,
        message: str,
        *,
        details: Iterable[str] = (),
        hint: str = "",
        rerun: str = "",
        command: str = "",
    ) -> None:
        """`rerun` is a hint to run the command again, which the bot keeps to itself."""
        super().__init__(message)
        self.message = message
        self.details = tuple(details)
        self.hint, self.is_for_terminal = hint or rerun, bool(rerun)
        self.command = command
        """The step in `hint` that `status` names when it foresees this error."""
        self.result: object = None
        """What the command had done or found by then, for the caller to show."""

    @property
    def sentence(self) -> str:
        """The message with a capital letter and a full stop."""
        return f"{self.message[0].upper()}{self.message[1:]}."


class UsageError(StacktoolError):
    """The command line, the settings or the credentials are wrong."""

    exit_status = 2
    kind = "usage"


class Denied(UsageError):
    """The token lacks a permission. The message names its source, and the hint how to grant it."""

    @property
    def advice(self) -> str:
        """The message and the hint as one text, for a command that carries on."""
        return f"{self.sentence} {self.hint}"


class NoClone(UsageError):
    """The current folder is in no git repository."""


class WrongRemote(UsageError):
    """The remote's URL leads to no repository."""


class Refused(StacktoolError):
    """The command would break a promise or a rule, and so was not carried out."""

    exit_status = 3
    kind = "refused"


class NotYet(StacktoolError):
    """The command waits on checks, a queue or a conflict."""

    exit_status = 4
    kind = "not-yet"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C in a command that is not safe to repeat, and so has to say how far it came."""

    def __init__(self, hint: str) -> None:
        super().__init__(hint)
        self.hint = hint
